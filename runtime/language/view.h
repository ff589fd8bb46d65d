// Tensors and their views. A view exists only at compile time: it maps its own dimensions onto the
// axes of a tensor, and an access through it is one `ir::Bound` for each of those axes.
#pragma once

#include "runtime/language/object.h"

namespace tilebound::language {

/// Example: `x.at[lo:hi:2, h]` has the axes {origin lo} and {origin h}, and one dimension, with
/// {axis 0, step 2, stop hi}. Positions are the tensor's own throughout.
struct View {
  struct Axis {
    ir::Value stride;
    ir::Value origin;  ///< The position of the view's first element.
    /// What the tensor and this view's parents allow. The view's own range joins them once it is
    /// subscripted; an access to all of it cannot leave that range.
    ir::Value lower;
    ir::Value upper;
    ir::Value indices;           ///< An index tile to add to the origin, if there is one.
    std::vector<int> index_ids;  ///< The dimension that each axis of `indices` runs along.
    bool faults = false;
  };

  struct Dimension {
    ir::Value length;
    int axis = ir::kNoAxis;  ///< None for a dimension of index tiles, or one that `None` made.
    int64_t step = 1;
    bool has_start = false;
    ir::Value stop;  ///< The position that its slice stops at, if that was given.
    int id = -1;     ///< Of a dimension of index tiles, which keeps it through permutations.
  };

  int tensor = 0;
  bool is_whole = false;  ///< The tensor itself.
  ir::Value offset;       ///< Once reshaped, when the axes are no longer the tensor's.
  std::vector<Axis> axes;
  std::vector<Dimension> dimensions;
  int next_id = 0;
};

Object make_view(View view);
View whole_view(Emitter& emitter, int tensor);

/// `view.at[items]`
View subscript_view(Emitter& emitter, const View& view, const std::vector<Object>& items);
View permute_view(const View& view, const std::vector<int64_t>& order);
/// A length with no value is worked out from the others.
View reshape_view(Emitter& emitter, const View& view, std::vector<ir::Value> lengths);

std::vector<ir::Value> lengths_of(const View& view);
std::vector<ir::Value> strides_of(Emitter& emitter, const View& view);

/// The access to every element of a view, whose shape must be constant.
ir::Access access_to(Emitter& emitter, const View& view);

/// Replaces `...`, or the missing last subscripts, by whole slices. `what` has `rank` axes.
std::vector<Object> complete_subscripts(const std::vector<Object>& items, size_t rank,
                                        std::string_view what);
int64_t step_of(Emitter& emitter, const Slice& slice);

}  // namespace tilebound::language

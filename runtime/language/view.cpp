#include "runtime/language/view.h"

#include <algorithm>

#include "runtime/language/difference.h"

namespace tilebound::language {
namespace {

using ir::OpKind;
using ir::Value;

/// Leaves room for any tile's lanes to be counted in such steps.
constexpr int64_t kLongestStep = int64_t{1} << 40;

int64_t checked_step(WideInteger step) {
  if (step >= -kLongestStep && step <= kLongestStep) return static_cast<int64_t>(step);
  throw Error(ErrorCode::Limit, "a slice's step is at most {}", kLongestStep);
}

Value advanced(Emitter& emitter, Value origin, int64_t step, Value count) {
  return emitter.binary(OpKind::Add, origin,
                        emitter.binary(OpKind::Mul, count, emitter.integer(step)));
}

/// Makes the dimension's own range part of its axis's bound. Positions between those that a step
/// reaches are never formed, so an interval says it exactly.
void confine(Emitter& emitter, View::Axis& axis, const View::Dimension& dimension) {
  const auto after = [&](Value position) {
    return advanced(emitter, position, 1, emitter.integer(1));
  };
  const auto raise = [&](Value to) { axis.lower = emitter.binary(OpKind::Max, axis.lower, to); };
  const auto drop = [&](Value to) { axis.upper = emitter.binary(OpKind::Min, axis.upper, to); };
  if (dimension.step > 0) {
    if (dimension.has_start) raise(axis.origin);
    if (dimension.stop) drop(dimension.stop);
  } else {
    if (dimension.has_start) drop(after(axis.origin));
    if (dimension.stop) raise(after(dimension.stop));
  }
}

Value slice_length(Emitter& emitter, Value start, Value stop, int64_t step) {
  if (step < 0) return slice_length(emitter, stop, start, -step);
  const std::optional<int64_t> constant = constant_difference(emitter, stop, start);
  const Value span =
      constant ? emitter.integer(*constant) : emitter.binary(OpKind::Sub, stop, start);
  Value count = span;
  if (step > 1) {
    const Value last = emitter.binary(OpKind::Sub, span, emitter.integer(1));
    count = advanced(emitter, emitter.binary(OpKind::FloorDiv, last, emitter.integer(step)), 1,
                     emitter.integer(1));
  }
  return emitter.binary(OpKind::Max, count, emitter.integer(0));
}

class Subscripter {
 public:
  Subscripter(Emitter& emitter, const View& parent) : emitter_(emitter), view_(parent) {
    view_.is_whole = false;
    view_.dimensions.clear();
  }

  /// `tiles` is the shape that the index tiles broadcast to.
  void apply(const Object& item, const View::Dimension& dimension, const ir::Shape& tiles) {
    const Slice* slice = item.as<Slice>();
    if (slice != nullptr && *slice == Slice{}) return view_.dimensions.push_back(dimension);
    if (dimension.axis == ir::kNoAxis) {
      throw Error(ErrorCode::Type, "a view's axis from an index tile or `None` takes only `:`")
          .with_fix("subscript the tensor once, with all the positions");
    }
    View::Axis& axis = view_.axes[dimension.axis];
    confine(emitter_, axis, dimension);
    if (slice != nullptr) return apply_slice(*slice, dimension, axis);

    const Number* number = item.as<Number>();
    if (number == nullptr) {
      refuse_object(emitter_, item, "a subscript", "an integer, a slice or an integer tile");
    }
    Value index = as_index(emitter_, *number, "a subscript");
    axis.faults = emitter_.is_loaded(index);
    if (axis.faults && std::abs(dimension.step) > 1) index = kept_from_wrapping(index, dimension);
    if (!emitter_.is_tile(index)) {
      axis.origin = advanced(emitter_, axis.origin, dimension.step, index);
      return;
    }
    if (index_ids_.empty()) add_index_dimensions(tiles);
    axis.indices = emitter_.binary(OpKind::Mul, index, emitter_.integer(dimension.step));
    axis.index_ids.assign(index_ids_.end() - emitter_.type_of(index).rank(), index_ids_.end());
  }

  void add_unit_dimension() { view_.dimensions.push_back({.length = emitter_.integer(1)}); }

  View finish() {
    if (view_.dimensions.size() > ir::kMaxRank) {
      throw Error(ErrorCode::Limit, "a view has at most {} axes", ir::kMaxRank);
    }
    return std::move(view_);
  }

 private:
  void apply_slice(const Slice& slice, const View::Dimension& dimension, View::Axis& axis) {
    const int64_t step = step_of(emitter_, slice);
    const Value zero = emitter_.integer(0);
    const Value before = emitter_.integer(-1);
    const Value start = slice.start ? slice.start
                        : step > 0  ? zero
                                    : advanced(emitter_, dimension.length, 1, before);
    const Value stop = slice.stop ? slice.stop : step > 0 ? dimension.length : before;
    view_.dimensions.push_back({
        .length = slice_length(emitter_, start, stop, step),
        .axis = dimension.axis,
        .step = checked_step(WideInteger{dimension.step} * step),
        .has_start = static_cast<bool>(slice.start),
        .stop = slice.stop ? advanced(emitter_, axis.origin, dimension.step, stop) : Value{},
    });
    axis.origin = advanced(emitter_, axis.origin, dimension.step, start);
  }

  /// A huge loaded index must stay outside the view once it is multiplied by the step.
  Value kept_from_wrapping(Value index, const View::Dimension& dimension) {
    const int64_t far = (int64_t{1} << 61) / std::abs(dimension.step);
    return emitter_.binary(OpKind::Min, emitter_.binary(OpKind::Max, index, emitter_.integer(-far)),
                           emitter_.integer(far));
  }

  void add_index_dimensions(const ir::Shape& tiles) {
    for (const int64_t extent : tiles) {
      index_ids_.push_back(view_.next_id++);
      view_.dimensions.push_back({.length = emitter_.integer(extent), .id = index_ids_.back()});
    }
  }

  Emitter& emitter_;
  View view_;
  std::vector<int> index_ids_;
};

int64_t extent_of(Emitter& emitter, const View::Dimension& dimension, size_t number) {
  const bool is_slice = dimension.has_start || dimension.stop;
  const auto extent = constant_difference(emitter, dimension.length, emitter.integer(0));
  if (!extent) {
    throw Error(ErrorCode::Type, "a tile's extent must be a constant, and axis {} {}", number,
                is_slice ? "has a run-time extent" : "is a whole axis of run-time length")
        .with_fix(
            "slice a constant number of lanes, as in `i:i+B` or `0:const(next_pow2(n))`: "
            "those outside the tensor, or outside a view `x.at[lo:hi]`, are absent");
  }
  if (*extent > 0) return *extent;
  if (!is_slice) return 1;  // An empty axis is one absent lane.
  throw Error(ErrorCode::Type, "a tile's extent must be positive, and axis {} is empty", number)
      .with_note("a negative position lies before the tensor, and never counts from its end");
}

/// The axis's index tile, turned so that it lies along its dimensions of the view.
Value arranged_indices(Emitter& emitter, const View& view, const View::Axis& axis) {
  const ir::Shape own = emitter.shape_of(axis.indices);
  ir::Permutation permutation;
  ir::Shape permuted;
  ir::Shape spread;
  for (const View::Dimension& dimension : view.dimensions) {
    const auto found = std::ranges::find(axis.index_ids, dimension.id);
    spread.push_back(1);
    if (found == axis.index_ids.end()) continue;
    permutation.order.push_back(found - axis.index_ids.begin());
    spread.back() = permuted.emplace_back(own[permutation.order.back()]);
  }
  const Value turned =
      std::ranges::is_sorted(permutation.order)
          ? axis.indices
          : emitter.pure(OpKind::Permute, {axis.indices}, {ir::DType::I64, permuted}, permutation);
  return emitter.reshape(emitter.binary(OpKind::Add, axis.origin, turned), spread);
}

}  // namespace

Object make_view(View view) { return {std::make_shared<const View>(std::move(view))}; }

View whole_view(Emitter& emitter, int tensor) {
  const Value zero = emitter.integer(0);
  const ir::Tensor& source = emitter.tensors[tensor];
  View view{.tensor = tensor, .is_whole = true};
  const int first = emitter.batch.rank_of(tensor);
  for (int axis = first; axis < source.rank(); ++axis) {
    view.axes.push_back({source.strides[axis], zero, zero, source.lengths[axis]});
    view.dimensions.push_back({.length = source.lengths[axis], .axis = axis - first});
  }
  return view;
}

std::vector<Object> complete_subscripts(const std::vector<Object>& items, size_t rank,
                                        std::string_view what) {
  const auto is_ellipsis = [](const Object& item) { return item.as<Ellipsis>() != nullptr; };
  const size_t ellipses = std::ranges::count_if(items, is_ellipsis);
  const size_t given = items.size() - ellipses - std::ranges::count_if(items, &Object::is_none);
  if (ellipses > 1) throw Error(ErrorCode::Type, "subscripts have at most one `...`");
  if (given > rank) {
    throw Error(ErrorCode::Type, "{} has rank {}, and {} subscripts were given", what, rank, given);
  }
  std::vector<Object> complete = items;
  auto gap = std::ranges::find_if(complete, is_ellipsis);
  if (gap != complete.end()) gap = complete.erase(gap);
  complete.insert(gap, rank - given, Object{Slice{}});
  return complete;
}

int64_t step_of(Emitter& emitter, const Slice& slice) {
  if (!slice.step) return 1;
  const int64_t step = expect_constant(emitter, {Number{slice.step}}, "a slice's step");
  if (step == 0) throw Error(ErrorCode::Type, "a slice's step cannot be 0");
  return checked_step(step);
}

View subscript_view(Emitter& emitter, const View& view, const std::vector<Object>& items) {
  std::vector<Number> indices;
  for (const Object& item : items) {
    if (const Number* number = item.as<Number>()) indices.push_back(*number);
  }
  const ir::Shape tiles = common_shape(emitter, indices);
  const std::string name = fmt::format("{}`{}`", view.is_whole ? "" : "this view of ",
                                       emitter.tensors[view.tensor].name);
  Subscripter subscripter(emitter, view);
  auto dimension = view.dimensions.begin();
  for (const Object& item : complete_subscripts(items, view.dimensions.size(), name)) {
    if (item.is_none()) {
      subscripter.add_unit_dimension();
    } else {
      subscripter.apply(item, *dimension++, tiles);
    }
  }
  return subscripter.finish();
}

View permute_view(const View& view, const std::vector<int64_t>& order) {
  View permuted = view;
  permuted.is_whole = false;
  for (size_t k = 0; k < order.size(); ++k) permuted.dimensions[k] = view.dimensions[order[k]];
  return permuted;
}

std::vector<Value> lengths_of(const View& view) {
  std::vector<Value> lengths;
  for (const View::Dimension& dimension : view.dimensions) lengths.push_back(dimension.length);
  return lengths;
}

std::vector<Value> strides_of(Emitter& emitter, const View& view) {
  std::vector<Value> strides;
  for (const View::Dimension& dimension : view.dimensions) {
    if (dimension.id >= 0)
      throw Error(ErrorCode::Type, "a view through index tiles has no strides");
    strides.push_back(dimension.axis == ir::kNoAxis
                          ? emitter.integer(0)
                          : emitter.binary(OpKind::Mul, view.axes[dimension.axis].stride,
                                           emitter.integer(dimension.step)));
  }
  return strides;
}

ir::Access access_to(Emitter& emitter, const View& view) {
  ir::Access access{.tensor = view.tensor, .offset = view.offset};
  for (const View::Dimension& dimension : view.dimensions) {
    access.shape.push_back(extent_of(emitter, dimension, access.shape.size()));
  }
  check_tile_shape(access.shape);
  for (const View::Axis& axis : view.axes) {
    const Value start = axis.indices
                            ? emitter.broadcast(arranged_indices(emitter, view, axis), access.shape)
                            : axis.origin;
    access.axes.push_back(
        {{.start = start, .lower = axis.lower, .upper = axis.upper}, axis.stride, axis.faults});
  }
  for (size_t k = 0; k < view.dimensions.size(); ++k) {
    const View::Dimension& dimension = view.dimensions[k];
    if (dimension.axis == ir::kNoAxis) continue;
    access.axes[dimension.axis].bound.lane_axis = static_cast<int>(k);
    access.axes[dimension.axis].bound.step = dimension.step;
  }
  emitter.batch.place(emitter, access);
  return access;
}

}  // namespace tilebound::language

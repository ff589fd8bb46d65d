// Whether a loop's step is only a way of cutting the work, so that any other gives the same result.
//
// Say that the coordinate `i` steps by S. Each tile is then either the same for every `i`, or has
// one *stretched* axis, along which successive values of `i` would lay its lanes end to end. With
// another step such an axis changes its extent in proportion, and each lane keeps its place in that
// long row. The result is the same if every lane's value depends on that place alone.
//
// What a value gains from one step, at a fixed place in the row, is its *drift*. That of `i` is S.
// A stretched `arange(S)` starts again at each step, so its drift is -S, and `i + arange(S)` has
// none. Drifts add up through sums and constant multiples, and cancel in comparisons. A slice has
// none if its start drifts by as much as it spans. All else must take operands with no drift, and
// must treat the lanes of the stretched axis separately. But any scalar that is computed from a
// grid's coordinate may bound a loop or decide a branch, on the terms of `uneven.h`.
//
// For a range of a grid, the stores say which axes are stretched. For a loop that only adds
// products to its sums, the contracted axes are, since a sum may be reassociated.
#pragma once

#include <map>
#include <set>

#include "runtime/plan/structure.h"

namespace tilebound::compile::retile {

/// Whether the op itself does more than give values.
bool has_effect(const ir::Op& op);
/// A subscript or a bound that was loaded may fault, as a `check` may.
bool may_fault(const plan::Structure& structure, const ir::Op& op);

class LaneFlow {
 public:
  /// An axis of an access that runs along a stretched axis of its tile.
  struct Slice {
    const ir::Op* op;
    size_t axis;

    const ir::Bound& bound() const { return op->as<ir::Access>().axes[axis].bound; }
    auto operator<=>(const Slice&) const = default;
  };

  /// `loop` is a block loop, or a `For` with a `range` of 0. The program is lowered and normalised,
  /// and has no dead code.
  LaneFlow(const plan::Structure& structure, const ir::Op& loop, size_t range);

  const plan::Structure& structure() const { return structure_; }
  const ir::Op& loop() const { return loop_; }
  const ir::Range& range() const { return range_; }
  ir::Value coordinate() const { return coordinate_; }
  /// Whether some slice's start is made from the coordinate.
  bool places_slices() const { return places_slices_; }
  /// Why the step must stay, such as "line 9 prints". Only if it is empty does the rest hold.
  const std::string& obstacle() const { return obstacle_; }

  int64_t step() const { return step_; }
  /// Any multiple of this will do as the step.
  int64_t unit() const { return unit_; }
  const std::vector<Slice>& slices() const { return slices_; }
  /// The products that a `For` adds to its sums.
  const std::set<const ir::Op*>& summed() const { return summed_; }
  /// The loops and branches whose bounds or conditions drift, in order.
  const std::vector<const ir::Op*>& uneven() const { return uneven_; }
  bool is_uneven(const ir::Op& op) const;

  /// Its stretched axis, or `kNoAxis`. One `arange` may serve in several ways; this is the last.
  int axis_of(ir::Value value) const;
  /// Each way in which the op is needed: with one of its axes stretched, or `kNoAxis` for as it is.
  std::vector<int> axes_of(const ir::Op& op) const;
  /// The stretched axis of `operand`, which `ir::for_each_operand` visits as number `place`.
  int operand_axis(const ir::Op& op, int axis, size_t place, ir::Value operand) const;
  int64_t drift(ir::Value value, int axis = ir::kNoAxis) const;

 private:
  const ir::Shape& shape_of(ir::Value value) const;
  void find_stores();
  void find_sums();
  void find_needs();
  void need(ir::Value value, int axis);
  void need_operands(const ir::Op& op, int axis);
  void need_sources(ir::Value value, int axis);
  int source_axis(const ir::Op& op, int axis, size_t place, ir::Value operand) const;

  void find_drifts(const ir::Op& op);
  void check_control(const ir::Op& op);
  int64_t drift_of_result(const ir::Op& op, int axis) const;
  void check_access(const ir::Op& op, int axis);
  bool selects_lanes(const ir::Access& access, int axis) const;

  const plan::Structure& structure_;
  const ir::Op& loop_;
  const ir::Range& range_;
  ir::Value coordinate_;
  int64_t step_ = 0;
  int64_t unit_ = 1;
  bool places_slices_ = false;
  std::string obstacle_;

  std::map<const ir::Op*, int> store_axes_;
  std::set<const ir::Op*> summed_;
  std::vector<uint16_t> needs_;  ///< By value: bit 0 for as it is, and then a bit for each axis.
  std::vector<std::pair<ir::Value, int>> pending_;
  std::map<std::pair<ir::Value, int>, int64_t> drifts_;
  std::vector<Slice> slices_;
  std::vector<const ir::Op*> uneven_;
};

}  // namespace tilebound::compile::retile

#include "backends/cpu/placement.h"

#include <algorithm>
#include <numeric>

#include "backends/llvm/arithmetic.h"

namespace tilebound::cpu {
namespace {

using enum ir::OpKind;

/// Up to this cost, computing a tile again beats storing and reloading it.
constexpr int kCheap = 5;
/// Bounds the recursion through a lazy tile.
constexpr int kDeepestExpression = 48;
constexpr int kCostCeiling = 1 << 20;

std::vector<int> reshaped_axes(const ir::Shape& from, const ir::Shape& to) {
  std::vector<int> axes(to.size(), ir::kNoAxis);
  size_t next = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (next < from.size() && from[next] == 1) ++next;
    if (next == from.size() || from[next] != to[axis]) return {};
    axes[axis] = static_cast<int>(next++);
  }
  return axes;
}

class Placer {
 public:
  Placer(const ir::Program& program, const Timeline& timeline)
      : program_(program), timeline_(timeline), placements_(program.types.size()) {}

  std::vector<Placement> run() {
    buffer_what_cannot_be_lazy();
    buffer_costly(find_repeated());
    find_last_uses();
    return std::move(placements_);
  }

 private:
  bool is_tile(ir::Value value) const { return value && !program_.type_of(value).is_scalar(); }
  int step_count() const { return static_cast<int>(timeline_.steps.size()); }

  /// The lazy tile that `step` defines, if any.
  ir::Value lazy_result(const Step& step) const {
    if (step.ending != nullptr || step.op->results.size() != 1) return {};
    const ir::Value result = step.op->result();
    return is_tile(result) && !placements_[result.id].is_buffered ? result : ir::Value{};
  }

  void for_each_tile_used(const Step& step, const std::function<void(ir::Value)>& visit) const {
    const auto visit_tile = [&](ir::Value value) {
      if (is_tile(value)) visit(value);
    };
    if (step.ending == nullptr) return ir::for_each_operand(*step.op, visit_tile);
    std::ranges::for_each(step.ending->yields, visit_tile);
  }

  bool can_be_lazy(const ir::Op* op) const {
    if (op == nullptr) return false;
    if (op->kind == Reshape) return !operand_axes(program_, *op).empty();
    return (op->kind <= Take && op->kind != Concat) || op->kind == Pad || op->kind == Load;
  }

  /// A lazy tile is only ever asked for consecutive lanes.
  static bool skips_lanes(const ir::Op& op) {
    if (op.kind != Slice) return op.kind == Take;
    return std::ranges::any_of(op.as<ir::Window>().steps, [](int64_t step) { return step != 1; });
  }

  void buffer_what_cannot_be_lazy() {
    for (uint32_t id = 1; id < placements_.size(); ++id) {
      const ir::Op* op = timeline_.origins[id].op;
      if (is_tile({id}) && !can_be_lazy(op)) placements_[id].is_buffered = true;
      if (op != nullptr && skips_lanes(*op)) placements_[op->operands[0].id].is_buffered = true;
    }
  }

  /// The tiles of which some lane would be computed more than once. Each loop nest is a *context*,
  /// as is each op that moves lanes; uses within one context share their work.
  std::vector<bool> find_repeated() const {
    std::vector<bool> is_repeated(placements_.size());
    std::vector<int> contexts(placements_.size(), kNoStep);
    for (int at = step_count() - 1; at >= 0; --at) {
      const Step& step = timeline_.steps[at];
      const ir::Value lazy = lazy_result(step);
      const bool shares = lazy && !is_repeated[lazy.id] && operand_axes(program_, *step.op).empty();
      const int context = shares ? contexts[lazy.id] : at;
      // Each yield and each initial value has a nest to itself.
      const bool has_many_nests = !step.op->regions.empty();
      for_each_tile_used(step, [&](ir::Value used) {
        const int earlier = std::exchange(contexts[used.id], context);
        if ((earlier != kNoStep && (earlier != context || has_many_nests)) ||
            (lazy && step.op->kind == Broadcast) || step.loop != timeline_.origin(used).loop) {
          is_repeated[used.id] = true;
        }
      });
    }
    return is_repeated;
  }

  void buffer_costly(const std::vector<bool>& is_repeated) {
    std::vector<int> costs(placements_.size(), 1);
    std::vector<int> depths(placements_.size(), 0);
    for (const Step& step : timeline_.steps) {
      const ir::Value lazy = lazy_result(step);
      if (!lazy) continue;
      int cost = cost_of(program_, *step.op);
      int depth = 1;
      for_each_tile_used(step, [&](ir::Value used) {
        // What a broadcast repeats is cheap by now, and mostly leaves the innermost loop.
        if (step.op->kind != Broadcast) cost += costs[used.id];
        depth = std::max(depth, depths[used.id] + 1);
      });
      if ((is_repeated[lazy.id] && cost > kCheap) || depth > kDeepestExpression) {
        placements_[lazy.id].is_buffered = true;
      } else {
        costs[lazy.id] = std::min(cost, kCostCeiling);
        depths[lazy.id] = depth;
      }
    }
  }

  /// Going backwards, a load's last use is known by the time it is reached. It cannot stay lazy
  /// past a write to its tensor, nor past a barrier that such a write comes after.
  void find_last_uses() {
    std::vector<int> next_writes(program_.tensors.size(), step_count());
    int next_barrier = step_count();
    for (int at = step_count() - 1; at >= 0; --at) {
      const Step& step = timeline_.steps[at];
      if (step.op->kind == Barrier) next_barrier = at;
      if (ir::is_access(step.op->kind)) {
        int& next_write = next_writes[program_.tensors[step.op->as<ir::Access>().tensor].storage];
        if (step.op->kind != Load) next_write = at;
        if (const ir::Value lazy = lazy_result(step)) {
          Placement& load = placements_[lazy.id];
          load.is_buffered = next_write < load.last_use ||
                             (next_write == load.last_use && next_barrier < next_write);
        }
      }
      const ir::Value lazy = lazy_result(step);
      const int until = lazy ? placements_[lazy.id].last_use : at;
      for_each_tile_used(step, [&](ir::Value used) { extend_use(used, step, until); });
    }
  }

  void extend_use(ir::Value value, const Step& user, int until) {
    int& last_use = placements_[value.id].last_use;
    last_use = std::max(last_use, until);
    for (int loop = user.loop; loop != timeline_.origin(value).loop;
         loop = timeline_.steps[loop].loop) {
      last_use = std::max(last_use, timeline_.steps[loop].last);
    }
  }

  const ir::Program& program_;
  const Timeline& timeline_;
  std::vector<Placement> placements_;
};

}  // namespace

std::vector<Placement> place_tiles(const ir::Program& program, const Timeline& timeline) {
  return Placer(program, timeline).run();
}

int cost_of(const ir::Program& program, const ir::Op& op) {
  constexpr int kGather = 16;
  if (ir::is_elementwise(op.kind)) {
    return llvm::cost_of(op.kind, program.type_of(op.operands.back()).dtype,
                         program.type_of(op.result()).dtype);
  }
  if (ir::is_access(op.kind)) return op.as<ir::Access>().vector_axis == ir::kNoAxis ? kGather : 1;
  if (op.kind == Take) return kGather;
  return op.kind == Arange || (op.kind > Take && op.kind <= Pad) ? 1 : 0;
}

std::vector<int> operand_axes(const ir::Program& program, const ir::Op& op) {
  if (op.kind < Broadcast || op.kind > Slice) return {};
  const ir::Shape& from = program.type_of(op.operands[0]).shape;
  const ir::Shape& to = program.type_of(op.result()).shape;
  if (op.kind == Reshape) return reshaped_axes(from, to);
  if (op.kind == Permute) {
    const auto& order = op.as<ir::Permutation>().order;
    return {order.begin(), order.end()};
  }
  std::vector<int> axes(to.size());
  std::iota(axes.begin(), axes.end(), 0);
  for (size_t axis = 0; op.kind == Broadcast && axis < to.size(); ++axis) {
    if (from.empty() || from[axis] == 1) axes[axis] = ir::kNoAxis;
  }
  return axes;
}

}  // namespace tilebound::cpu

// Tiles that meet lane by lane form a family, which has one layout. Memory decides it: the largest
// family goes first, with the layout that suits its accesses, and passes it on through reshapes,
// transposes, broadcasts and folds, so that those move no lane between threads. It stops at a
// family whose own accesses run along another axis; there, and only there, lanes cross through
// shared memory.
#include <algorithm>
#include <numeric>

#include "backends/gpu/placement.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu {
namespace {

using ir::OpKind;
using ir::Value;

/// Below this many lanes, a scattered access costs less than a trip through shared memory.
constexpr int64_t kLeastLanesToCross = 256;

struct Family {
  ir::Shape shape;
  std::vector<const ir::Op*> accesses;
  std::vector<const ir::Op*> links;  ///< The ops that lead to other families.
  bool needs_lane_order = false;     ///< So it cannot be rotated.
  bool suits_any_access = false;
  std::optional<Layout> layout;
};

class LayoutAssigner {
 public:
  LayoutAssigner(const Dataflow& dataflow, const Target& target, Schedule& schedule)
      : dataflow_(dataflow),
        target_(target),
        schedule_(schedule),
        parents_(dataflow.program().types.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void run(const ir::Region& body) {
    ir::for_each_op(body, [&](const ir::Op& op) { join_operands(op); });
    ir::for_each_op(body, [&](const ir::Op& op) { enrol(op); });

    std::vector<Family*> pinned;
    for (const auto& [value, layout] : schedule_.pinned) {
      if (!dataflow_.is_held(value) || family_of(value).layout) continue;
      family_of(value).layout = layout;
      family_of(value).suits_any_access = schedule_.pins_suit_accesses;
      pinned.push_back(&family_of(value));
    }
    for (Family* family : pinned) spread(*family, *family->layout);

    std::vector<Family*> order;
    for (auto& [root, family] : families_) order.push_back(&family);
    std::ranges::stable_sort(order, std::greater{},
                             [&](const Family* family) { return priority(*family); });
    for (Family* family : order) {
      if (!family->layout) spread(*family, preferred_layout(*family));
    }
    for (const Value value : held_) schedule_.layouts.emplace(value, *family_of(value).layout);
    ir::for_each_op(body, [&](const ir::Op& op) { place(op); });
  }

 private:
  uint32_t root_of(Value value) {
    uint32_t id = value.id;
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  Family& family_of(Value value) { return families_[root_of(value)]; }

  const ir::Tensor& tensor_of(const ir::Access& access) const {
    return dataflow_.program().tensors[access.tensor];
  }

  std::optional<Layout> authors_layout(const ir::Op& op) const {
    return placed_layout(op.as<ir::Access>(), schedule_.threads, target_.wave_size,
                         kMaxLanesPerThread);
  }

  void join(Value a, Value b) {
    if (dataflow_.is_held(a) && dataflow_.is_held(b)) parents_[root_of(a)] = root_of(b);
  }

  /// The held tiles of `op` whose lanes line up.
  std::vector<Value> aligned_tiles(const ir::Op& op) const {
    std::vector<Value> tiles = op.results;
    if (op.kind == OpKind::Dot || op.kind == OpKind::Take) {
      tiles.push_back(op.operands.back());
    } else if (ir::is_elementwise(op.kind) || ir::is_access(op.kind) || op.kind == OpKind::Pad ||
               op.kind == OpKind::Scan || op.kind == OpKind::Report || op.kind == OpKind::Print) {
      ir::for_each_operand(op, [&](Value operand) { tiles.push_back(operand); });
    } else {
      return {};
    }
    std::erase_if(tiles, [&](Value tile) { return !dataflow_.is_held(tile); });
    // The edges of a `Pad` or an index tile's may come from tiles of other shapes.
    const ir::Shape shape = ir::is_access(op.kind) ? op.as<ir::Access>().shape
                            : tiles.empty()        ? ir::Shape{}
                                                   : dataflow_.shape_of(tiles[0]);
    std::erase_if(tiles, [&](Value tile) { return dataflow_.shape_of(tile) != shape; });
    return tiles;
  }

  void join_operands(const ir::Op& op) {
    const std::vector<Value> tiles = aligned_tiles(op);
    for (const Value tile : tiles) join(tile, tiles[0]);
    for (const ir::Region& region : op.regions) {
      for (size_t k = 0; k < op.results.size(); ++k) {
        if (op.kind == OpKind::If) {
          join(op.results[k], region.yields[k]);
          continue;
        }
        const Value carried = region.arguments[k + (op.kind == OpKind::For ? 1 : 0)];
        join(carried, region.yields[k]);
        join(op.results[k], op.operands[k]);
        if (!schedule_.is_dealt(op)) join(op.results[k], carried);
      }
    }
  }

  void enrol(const ir::Op& op) {
    std::vector<Value> defined = op.results;
    for (const ir::Region& region : op.regions) {
      defined.insert(defined.end(), region.arguments.begin(), region.arguments.end());
    }
    for (const Value value : defined) {
      if (!dataflow_.is_held(value)) continue;
      held_.push_back(value);
      family_of(value).shape = dataflow_.shape_of(value);
    }
    if (ir::is_access(op.kind)) {
      const std::vector<Value> tiles = aligned_tiles(op);
      if (!tiles.empty()) family_of(tiles[0]).accesses.push_back(&op);
      if (op.kind == OpKind::Store && is_odd_row(op) && !schedule_.phase_source) {
        schedule_.phase_source = &op;
      }
    }
    folds_ |= op.kind == OpKind::Reduce;
    stores_packed_ |=
        op.kind == OpKind::Store && ir::is_packed(tensor_of(op.as<ir::Access>()).dtype);
    if (op.kind == OpKind::Scan || op.kind == OpKind::Dot) {
      family_of(op.result()).needs_lane_order = true;
    }
    if ((moves_lanes(op.kind) || op.kind == OpKind::Reduce) && dataflow_.is_held(op.operands[0]) &&
        dataflow_.is_held(op.result())) {
      family_of(op.operands[0]).links.push_back(&op);
      family_of(op.result()).links.push_back(&op);
    }
  }

  bool is_odd_row(const ir::Op& op) const {
    const auto& access = op.as<ir::Access>();
    const bool is_packed_store = op.kind == OpKind::Store && ir::is_packed(tensor_of(access).dtype);
    return op.kind != OpKind::Atomic && !is_packed_store && access.align < kVectorBytes &&
           is_long_row(access, tensor_of(access));
  }

  /// Among families of one size, an odd store needs its rotation most. Then come the widest
  /// elements, whose runs are the shortest, and so suit the others too.
  std::tuple<int64_t, bool, int> priority(const Family& family) const {
    bool stores_odd_row = false;
    int bits = 0;
    for (const ir::Op* op : family.accesses) {
      stores_odd_row |= op->kind == OpKind::Store && is_odd_row(*op);
      bits = std::max(bits, ir::bits_of(tensor_of(op->as<ir::Access>()).dtype));
    }
    return {ir::lane_count(family.shape), stores_odd_row, bits};
  }

  /// The axis along which the family's accesses are consecutive. A store has the last word.
  static int memory_axis(const Family& family) {
    int axis = ir::kNoAxis;
    for (const ir::Op* op : family.accesses) {
      const int own = op->as<ir::Access>().vector_axis;
      if (own == ir::kNoAxis || family.shape[own] == 1) continue;
      if (axis == ir::kNoAxis || op->kind == OpKind::Store) axis = own;
    }
    return axis;
  }

  /// The runs are as long as the narrowest access can move at once: with longer ones, a wave would
  /// touch only a part of each line that it reaches.
  Layout preferred_layout(const Family& family) const {
    int axis = memory_axis(family);
    int64_t run = 2 * kVectorBytes;
    bool has_odd_row = false;
    for (const ir::Op* op : family.accesses) {
      const auto& access = op->as<ir::Access>();
      if (std::optional<Layout> own = authors_layout(*op); own && own->is_linear()) return *own;
      if (access.vector_axis != axis) continue;
      const bool is_found_at_run_time =
          is_odd_row(*op) && (op->kind == OpKind::Load || !family.needs_lane_order);
      const ir::DType dtype = tensor_of(access).dtype;
      const bool is_realigned = is_found_at_run_time || is_stored_by_address(dataflow_, *op);
      int longest = is_realigned ? 8 * kVectorBytes / ir::bits_of(dtype) : access.vector;
      if (ir::is_packed(dtype)) longest = std::max(longest, 2);
      run = std::min<int64_t>(run, op->kind == OpKind::Atomic ? 1 : longest);
      has_odd_row |= is_found_at_run_time;
    }
    // Quantising is bound by its instructions, and each run pays for its group's fold and scale.
    const auto is_load = [](const ir::Op* op) { return op->kind == OpKind::Load; };
    if (stores_packed_ && folds_ && std::ranges::all_of(family.accesses, is_load) && run >= 4 &&
        run < kVectorBytes && ir::lane_count(family.shape) >= 2 * run * schedule_.threads) {
      run *= 2;
    }
    if (axis == ir::kNoAxis) {
      axis = Layout{family.shape}.fastest_axis();
      const bool has_lanes_to_spare = ir::lane_count(family.shape) >= 4 * schedule_.threads;
      run = family.accesses.empty() && has_lanes_to_spare ? 4 : 1;
    }
    Layout layout = blocked_layout(family.shape, axis, run, schedule_.threads, target_.wave_size);
    layout.is_rotated = has_odd_row && schedule_.phase_source && !family.needs_lane_order;
    return layout;
  }

  static bool suits(const Family& family, const Layout& layout) {
    if (layout.is_rotated && family.needs_lane_order) return false;
    const int axis = memory_axis(family);
    return axis == ir::kNoAxis || axis == layout.fastest_axis() || layout.replica_mask() != 0 ||
           ir::lane_count(family.shape) < kLeastLanesToCross;
  }

  void spread(Family& start, Layout layout) {
    start.layout = std::move(layout);
    std::vector<const Family*> pending = {&start};
    while (!pending.empty()) {
      const Family& from = *pending.back();
      pending.pop_back();
      for (const ir::Op* link : from.links) {
        const bool is_forward = &family_of(link->operands[0]) == &from;
        Family& to = family_of(is_forward ? link->result() : link->operands[0]);
        if (to.layout) continue;
        std::optional<Layout> passed;
        if (link->kind != OpKind::Reduce) {
          const auto pass = is_forward ? result_layout : operand_layout;
          passed = pass(*link, *from.layout, to.shape);
          if (!passed && !is_forward && from.layout->is_rotated) {
            passed = pass(*link, {from.shape, from.layout->threads}, to.shape);
          }
        } else if (is_forward) {
          passed = without_axis(*from.layout, link->as<ir::Fold>().axis);
        }
        if (!passed || !(from.suits_any_access || suits(to, *passed))) continue;
        to.suits_any_access = from.suits_any_access;
        to.layout = std::move(passed);
        pending.push_back(&to);
      }
    }
  }

  void place(const ir::Op& op) {
    const bool is_access = ir::is_access(op.kind);
    if (!is_access && op.kind != OpKind::Report && op.kind != OpKind::Print) return;
    Family alone{is_access ? op.as<ir::Access>().shape : dataflow_.shape_of(op.operands[0])};
    if (is_access) {
      if (std::optional<Layout> own = authors_layout(op)) {
        schedule_.op_layouts.emplace(&op, std::move(*own));
        return;
      }
      alone.accesses = {&op};
    }
    const std::vector<Value> tiles = aligned_tiles(op);
    const bool follows = !tiles.empty() && (family_of(tiles[0]).suits_any_access ||
                                            suits(alone, *family_of(tiles[0]).layout));
    schedule_.op_layouts.emplace(&op,
                                 follows ? *family_of(tiles[0]).layout : preferred_layout(alone));
  }

  const Dataflow& dataflow_;
  const Target& target_;
  Schedule& schedule_;
  std::vector<uint32_t> parents_;  ///< A union-find forest over value numbers.
  std::map<uint32_t, Family> families_;
  std::vector<Value> held_;
  bool folds_ = false;  ///< Anywhere in the block.
  bool stores_packed_ = false;
};

}  // namespace

void assign_layouts(const Dataflow& dataflow, const ir::Region& body, const Target& target,
                    Schedule& schedule) {
  LayoutAssigner(dataflow, target, schedule).run(body);
}

}  // namespace tilebound::gpu

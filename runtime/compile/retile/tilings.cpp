#include "runtime/compile/retile/tilings.h"

#include <algorithm>

#include "runtime/compile/retile/overhang.h"
#include "runtime/compile/retile/uneven.h"
#include "runtime/ir/uses.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;

/// What a tile is taken to lose beside a listed one: for other rows or columns, and another depth.
constexpr double kUnlistedShape = 0.6;
constexpr double kUnlistedDepth = 0.9;
/// Beside the operands of a listed tile, what a block may stage.
constexpr int64_t kMostStaged = 2;
/// For that reckoning, where a listed tile has no depth.
constexpr int32_t kUsualDepth = 128;
/// Beside a listed tile that is only a least one, what a block may grow to.
constexpr int64_t kMostOverLeast = 8;
/// Beside the sums of the largest listed tile, what still fits the registers.
constexpr double kMostInRegisters = 1.25;
/// What a tile is taken to lose where they do not.
constexpr double kSpilling = 0.6;
/// Each is analysed over the whole program, so this keeps the time linear.
constexpr size_t kMostContractions = 8;

bool serves(const tb_plugin_tile& tile, const ir::Program& program, const ir::Op& dot) {
  const char* name = dot.as<ir::Product>().allow_tf32
                         ? "tf32"
                         : ir::name_of(program.type_of(dot.operands[0]).dtype);
  return tile.dtypes != nullptr && tile.rows > 0 && tile.columns > 0 && tile.speed > 0 &&
         fmt::format(" {} ", tile.dtypes).find(fmt::format(" {} ", name)) != std::string::npos;
}

/// Multiply-adds for each lane of an operand that is read.
double reuse(int64_t rows, int64_t columns) {
  return static_cast<double>(rows * columns) / static_cast<double>(rows + columns);
}

bool outgrows(int64_t lanes, int64_t listed_sums) {
  return static_cast<double>(lanes) > kMostInRegisters * static_cast<double>(listed_sums);
}

bool is_least(const tb_plugin_tile& tile) {
  return (tile.features & TB_PLUGIN_TILE_OR_LARGER) != 0;
}

bool is_special(const tb_plugin_tile& tile) {
  return (tile.features & TB_PLUGIN_TILE_SPECIAL) != 0;
}

/// A transcendental function, a root or a division: many instructions for each lane.
bool is_costly(ir::OpKind kind) {
  return (kind >= Exp && kind <= Erf) || kind == Div || kind == Pow;
}

}  // namespace

std::string Tile::to_string() const { return fmt::format("{} x {} x {}", rows, columns, depth); }

Tilings::Tilings(const plan::Structure& structure, const ir::Op& block_loop,
                 std::span<const tb_plugin_tile> listed)
    : structure_(structure), block_loop_(block_loop) {
  const auto work = [&](const ir::Op& dot) {
    return ir::lane_count(shape_of(dot.result(), {})) * shape_of(dot.operands[0], {})[1];
  };
  ir::for_each_op(block_loop.regions[0], [&](const ir::Op& op) {
    if (op.kind == Dot && (products_++ == 0 || work(op) > work(*product_))) product_ = &op;
  });
  for (const tb_plugin_tile& tile : listed) {
    if (serves(tile, structure.program(), *product_))
      (is_special(tile) ? special_ : listed_).push_back(tile);
  }
  if (listed_.empty()) return;
  std::ranges::stable_sort(listed_, std::greater(), &tb_plugin_tile::speed);
  why_kept_ = find_why_kept();
  if (why_kept_.empty()) find_flows();
  if (!is_plain()) special_.clear();
  written_ = tiling_of({});
  for (const tb_plugin_tile& tile : listed_) consider(tile, false);
  for (const tb_plugin_tile& tile : special_) consider(tile, false);
  consider(listed_[0], true);
  std::ranges::stable_sort(others_, std::greater(), &Tiling::speed);
  others_.resize(std::min(others_.size(), kMostOthers));
}

/// An author who has placed threads or memory has done so for this tile.
std::string Tilings::find_why_kept() const {
  const auto& grid = block_loop_.as<ir::Grid>();
  if (grid.threads != 0) return "`threads` is given";
  if (grid.cluster > 1) return "`cluster` is given";
  // The backend may well refuse it, and that should not depend on a launch's sizes.
  if (!is_least(listed_[0]) && !is_within(footprint_of({}), 2)) return "it is far too large";
  std::string obstacle;
  ir::for_each_op(block_loop_.regions[0], [&](const ir::Op& op) {
    if (!ir::is_access(op.kind) || !obstacle.empty()) return;
    const auto& access = op.as<ir::Access>();
    const ir::Tensor& tensor = structure_.program().tensors[access.tensor];
    const char* cause = access.placement != ir::Placement{}       ? "places its lanes"
                        : tensor.kind == ir::Tensor::Kind::Shared ? "uses `shared`"
                        : ir::is_packed(tensor.dtype)             ? "moves packed elements"
                                                                  : nullptr;
    if (cause != nullptr) obstacle = fmt::format("line {} {}", op.location.line, cause);
  });
  return obstacle;
}

void Tilings::find_flows() {
  const auto note = [&](const LaneFlow& flow, const std::string& why) {
    if (flow.places_slices())
      obstacles_.push_back(fmt::format("`{}` keeps its step, because {}", flow.range().name, why));
  };
  for (size_t range = 0; range < block_loop_.as<ir::Grid>().ranges.size(); ++range) {
    const LaneFlow& flow = flows_.emplace_back(structure_, block_loop_, range);
    const std::string why = flow.obstacle().empty() ? find_uneven_obstacle(flow) : flow.obstacle();
    if (!why.empty()) {
      note(flow, why);
    } else if (const int axis = flow.axis_of(product_->result()); axis != ir::kNoAxis) {
      if (free_axes_.at(axis) == nullptr) free_axes_.at(axis) = &flow;
    }
  }
  size_t count = 0;
  ir::for_each_op(block_loop_.regions[0], [&](const ir::Op& op) {
    if (op.kind != For || std::ranges::count(op.regions[0].ops, Dot, &ir::Op::kind) == 0 ||
        ++count > kMostContractions)
      return;
    const LaneFlow& flow = flows_.emplace_back(structure_, op, 0);
    if (!flow.obstacle().empty()) return note(flow, flow.obstacle());
    if (!can_cut_overhang(flow)) return note(flow, "lanes past its end would not add 0");
    contractions_.push_back(&flow);
  });
}

std::vector<std::string> Tilings::obstacles(const Tiling& tiling) const {
  std::vector<std::string> lines = obstacles_;
  for (const LaneFlow* contraction : contractions_) {
    for (const auto [flow, step] : tiling.steps) {
      if (!flow->is_uneven(contraction->loop())) continue;
      lines.push_back(fmt::format("`{}` keeps its step, because its bounds depend on `{}`",
                                  contraction->range().name, flow->range().name));
    }
  }
  return lines;
}

const LaneFlow* Tilings::uneven_under(const ir::Op& loop) const {
  for (const LaneFlow* flow : free_axes_) {
    if (flow != nullptr && flow->is_uneven(loop)) return flow;
  }
  return nullptr;
}

std::vector<Tiling::Step> Tilings::steps_toward(const tb_plugin_tile& wanted,
                                                bool only_depth) const {
  std::vector<Tiling::Step> steps;
  // Once a range has changed, its uneven loops and branches are no longer the author's.
  const LaneFlow* uneven = nullptr;
  // An extent between the listed ones may be far slower than either.
  const auto aim = [&](const LaneFlow* flow, int64_t from, int64_t to) {
    if (flow == nullptr) return;
    const int64_t step = flow->step() * to / from / flow->unit() * flow->unit();
    const bool suits = is_least(wanted) ? step > flow->step() : step * from == flow->step() * to;
    if (!suits || step <= 0 || step == flow->step()) return;
    if (!flow->uneven().empty()) {
      if (uneven != nullptr || step > kMostBlocksMerged * flow->step()) return;
      uneven = flow;
    }
    steps.push_back({flow, step});
  };
  if (!only_depth) {
    aim(free_axes_[0], written_.tile.rows, wanted.rows);
    aim(free_axes_[1], written_.tile.columns, wanted.columns);
  }
  const auto is_served = [&](const ir::Op* dot) {
    return serves(wanted, structure_.program(), *dot);
  };
  for (const LaneFlow* flow : contractions_) {
    if (uneven != nullptr && uneven->is_uneven(flow->loop())) continue;
    if (std::ranges::all_of(flow->summed(), is_served))
      aim(flow, shape_of((*flow->summed().begin())->operands[0], {})[1], wanted.depth);
  }
  return steps;
}

void Tilings::consider(const tb_plugin_tile& wanted, bool only_depth) {
  Tiling tiling = tiling_of(steps_toward(wanted, only_depth));
  const Tile whole = {wanted.rows, wanted.columns, wanted.depth};
  // A special tile may be a little larger than all the others.
  const bool has_room = is_special(wanted)
                            ? tiling.tile == whole && is_within(footprint_of(tiling.steps), 2)
                            : fits(tiling);
  if (!tiling.steps.empty() && has_room &&
      std::ranges::count(others_, tiling.steps, &Tiling::steps) == 0)
    others_.push_back(std::move(tiling));
}

bool Tilings::is_plain() const {
  if (products_ != 1 || std::ranges::count(free_axes_, nullptr) != 0) return false;
  if (!free_axes_[0]->uneven().empty() || !free_axes_[1]->uneven().empty()) return false;
  const auto is_like_sums = [&](ir::Value tile) {
    return std::ranges::all_of(
        free_axes_, [&](const LaneFlow* flow) { return flow->axis_of(tile) != ir::kNoAxis; });
  };
  bool holds = ir::load_behind(structure_, product_->operands[0]) != nullptr &&
               ir::load_behind(structure_, product_->operands[1]) != nullptr;
  ir::for_each_op(block_loop_.regions[0], [&](const ir::Op& op) {
    if (op.kind == Store) {
      holds = holds && ir::bits_of(structure_.program().type_of(op.operands[0]).dtype) <= 16;
    } else if (ir::is_access(op.kind) || is_costly(op.kind)) {
      holds = holds && !is_like_sums(op.result());
    }
  });
  return holds;
}

Tiling Tilings::tiling_of(std::vector<Tiling::Step> steps) const {
  const ir::Shape sums = shape_of(product_->result(), steps);
  const Tile tile = {sums[0], sums[1], shape_of(product_->operands[0], steps)[1]};
  const tb_plugin_tile* listed = find_listed(tile);
  // A backend cuts only a block whose columns are independent.
  const int parts = listed != nullptr && free_axes_[1] != nullptr ? std::max(listed->parts, 1) : 1;
  const Tile part = {tile.rows, std::max<int64_t>(tile.columns / parts, 1), tile.depth};
  const bool spills = !is_least(listed_[0]) && outgrows(footprint_of(steps).sums, room().sums);
  return {std::move(steps),
          tile,
          speed_of(tile) * (spills ? kSpilling : 1),
          parts,
          speed_of(part),
          listed != nullptr && is_special(*listed)};
}

ir::Shape Tilings::shape_of(ir::Value value, std::span<const Tiling::Step> steps) const {
  ir::Shape shape = structure_.program().type_of(value).shape;
  for (const auto [flow, step] : steps) {
    const int axis = flow->axis_of(value);
    if (axis != ir::kNoAxis) shape[axis] = shape[axis] * step / flow->step();
  }
  return shape;
}

Tilings::Footprint Tilings::footprint_of(std::span<const Tiling::Step> steps) const {
  Footprint footprint;
  std::set<ir::Value> counted;
  std::set<ir::Value> from_sums;
  const auto lanes = [&](ir::Value value) { return ir::lane_count(shape_of(value, steps)); };
  ir::for_each_op(block_loop_.regions[0], [&](const ir::Op& op) {
    const bool takes_sums =
        std::ranges::any_of(op.operands, [&](ir::Value each) { return from_sums.contains(each); });
    for (const ir::Value result : op.results) {
      footprint.largest = std::max(footprint.largest, lanes(result));
      if (takes_sums || op.kind == Dot) from_sums.insert(result);
    }
    if (std::ranges::any_of(steps, [&](const auto& step) { return has_odd_trips(step, op); })) {
      // The largest is the one whose new value is under way for long.
      for (const ir::Value result : op.results)
        footprint.saved = std::max(footprint.saved, lanes(result));
    }
    if (op.kind != Dot) return;
    const ir::Op* addend = structure_.definition(op.operands[2]);
    if (addend == nullptr || addend->kind != Dot) footprint.sums += lanes(op.result());
    for (const ir::Value operand : {op.operands[0], op.operands[1]}) {
      // An operand that is made from sums, as attention's weights are, takes their place.
      if (from_sums.contains(operand) || !counted.insert(operand).second) continue;
      (ir::load_behind(structure_, operand) != nullptr ? footprint.staged : footprint.held) +=
          lanes(operand);
    }
  });
  footprint.held += footprint.sums;
  return footprint;
}

bool Tilings::has_odd_trips(const Tiling::Step& step, const ir::Op& loop) const {
  if (loop.kind != For || !step.flow->is_uneven(loop)) return false;
  const auto [entry, is_new] = odd_trips_.try_emplace({step.flow, step.step, &loop});
  if (is_new) {
    const OddTrips odd = find_odd_trips(*step.flow, loop, step.step);
    entry->second = odd.before || odd.after;
  }
  return entry->second;
}

Tilings::Footprint Tilings::room() const {
  Footprint most;
  for (const tb_plugin_tile& tile : listed_) {
    most.sums = std::max(most.sums, int64_t{tile.rows} * tile.columns);
    most.staged = std::max(most.staged, (tile.rows + tile.columns) *
                                            int64_t{tile.depth > 0 ? tile.depth : kUsualDepth});
  }
  return most;
}

bool Tilings::is_within(const Footprint& footprint, int64_t times) const {
  const Footprint most = room();
  return std::max(footprint.held, footprint.largest) <= times * most.sums &&
         footprint.staged <= times * kMostStaged * most.staged;
}

/// A block with a second accumulator, say, has room only for a smaller tile.
bool Tilings::fits(const Tiling& tiling) const {
  const Footprint before = footprint_of({});
  const Footprint after = footprint_of(tiling.steps);
  const bool is_no_worse = tiling.tile.area() == written_.tile.area() &&
                           after.held <= before.held && after.staged <= before.staged &&
                           after.largest <= before.largest;
  if (is_least(listed_[0])) return is_no_worse || is_within(after, kMostOverLeast);
  // Threads share out the rows, so fewer rows leave no more room for each.
  const int64_t widest = std::ranges::max(listed_, {}, &tb_plugin_tile::columns).columns;
  const int64_t sums = std::min(room().sums, tiling.tile.rows * widest);
  if (after.saved != 0 && outgrows(after.held + after.saved, sums)) return false;
  return is_no_worse || is_within(after, 1);
}

const tb_plugin_tile* Tilings::find_listed(const Tile& tile) const {
  for (const auto* tiles : {&listed_, &special_}) {
    for (const tb_plugin_tile& each : *tiles) {
      if (each.rows == tile.rows && each.columns == tile.columns) return &each;
    }
  }
  return nullptr;
}

/// From the listed tile of its shape, or else the fastest within it, or else the slowest of all.
double Tilings::speed_of(const Tile& tile) const {
  const tb_plugin_tile* own = find_listed(tile);
  const auto is_inside = [&](const tb_plugin_tile& each) {
    return each.rows <= tile.rows && each.columns <= tile.columns;
  };
  const tb_plugin_tile& model =
      own != nullptr ? *own : *std::find_if(listed_.begin(), listed_.end() - 1, is_inside);
  double speed = model.speed *
                 std::min(1.0, reuse(tile.rows, tile.columns) / reuse(model.rows, model.columns));
  if (own == nullptr && !is_least(model)) speed *= kUnlistedShape;
  if (model.depth != 0 && (is_least(model) ? tile.depth < model.depth : tile.depth != model.depth))
    speed *= kUnlistedDepth;
  return speed;
}

}  // namespace tilebound::compile::retile

#include "backends/gpu/matrix/teams.h"

#include <algorithm>

#include "backends/gpu/pairs.h"
#include "backends/gpu/shared_tile.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

constexpr int kWave = kWaveGroupThreads / kTeams;
/// Of a team's sums together. A product's result takes as many registers again.
constexpr int64_t kMaxSumsPerThread = 64;

/// Whether a trip does nothing with carried value `k` but add to it.
bool is_sum(const ir::Region& region, size_t k) {
  for (Value sum = region.arguments[k + 1];;) {
    auto uses = std::ranges::count(region.yields, sum);
    const ir::Op* user = nullptr;
    for (const ir::Op& op : region.ops) {
      ir::for_each_operand(op, [&](Value operand) {
        if (operand != sum) return;
        ++uses;
        user = &op;
      });
    }
    if (uses != 1) return false;
    if (user == nullptr) return region.yields[k] == sum;
    const bool is_addend =
        (user->kind == OpKind::Dot || user->kind == OpKind::Fma) && user->operands[2] == sum;
    const bool is_minuend = user->kind == OpKind::Sub && user->operands[0] == sum;
    if (user->kind != OpKind::Add && !is_addend && !is_minuend) return false;
    sum = user->result();
  }
}

bool can_be_dealt(const Dataflow& dataflow, const ir::Op* loop, int team_threads) {
  if (loop == nullptr || loop->kind != OpKind::For || loop->regions[0].leave) return false;
  const ir::Region& region = loop->regions[0];
  const auto only_reads = [](const ir::Op& op) {
    return op.regions.empty() && (ir::is_pure(op.kind) || op.kind == OpKind::Load);
  };
  if (!std::ranges::all_of(region.ops, only_reads)) return false;
  int64_t lanes = 0;
  for (size_t k = 0; k < loop->results.size(); ++k) {
    if (!dataflow.is_held(loop->results[k]) || !is_sum(region, k)) return false;
    lanes += ir::lane_count(dataflow.shape_of(loop->results[k]));
  }
  return lanes <= kMaxSumsPerThread * team_threads;
}

/// Half a wave reads 32 bytes of each of four rows at once. In a stage with rows of 64 bytes, rows
/// 0 to 3 would meet in the banks, and rows 0, 1, 4 and 5 do not. Any order of a free axis will do.
void spread_over_banks(WaveInstruction& instruction, int free_axis) {
  for (LaneMap* map : {&instruction.operands.at(free_axis), &instruction.sums}) {
    for (LaneBit& each : map->threads) {
      if (each.axis == free_axis && (each.bit == 1 || each.bit == 2)) each.bit ^= 3;
    }
  }
}

}  // namespace

std::optional<Widening> find_widening(const Dataflow& dataflow, const ir::Op& dot) {
  std::optional<Widening> found;
  int narrowest = ir::bits_of(dataflow.dtype_of(dot.operands[0]));
  for (const int operand : {1, 0}) {
    const auto [load, k_axis] = source_of(dataflow, dot, operand);
    if (load == nullptr || load->as<ir::Access>().vector_axis != k_axis) continue;
    const int bits = ir::bits_of(dataflow.dtype_of(load->result()));
    if (bits >= narrowest) continue;
    found = {operand, bits};
    narrowest = bits;
  }
  return found;
}

// Runs of 16 are long enough to read narrow elements in vectors. With longer ones, the threads that
// read the other operand would meet in a bank.
void lengthen_runs(ProductShape& shape, const Widening& widening) {
  for (const int64_t run : {16, 8}) {
    if (shape.depth % (shape.threads_along_depth() * run) != 0) continue;
    shape.run = run;
    if (widening.bits != 4 || ir::bits_of(shape.element) != 16) return;
    shape.spacing = kPairedCodeDistance;
    if (run == 16) spread_over_banks(shape.instruction, widening.operand);
    return;
  }
}

void form_teams(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                const Target& target, Schedule& schedule) {
  const auto& grid = block_loop.as<ir::Grid>();
  if (!target.has_roles) return;
  const bool wants_few = grid.threads > 0 && grid.threads <= kWaveGroupThreads;
  const int threads = wants_few ? kWaveGroupThreads : 2 * kWaveGroupThreads;
  std::set<Value> loops;
  for (const ir::Op* op : nesting.ops()) {
    if (op->kind != OpKind::Dot) continue;
    const ir::Op* loop = nesting.parent(op);
    if (!find_widening(dataflow, *op) || !can_be_dealt(dataflow, loop, threads / kTeams) ||
        !why_no_product(dataflow, *op, target, threads / kTeams).empty()) {
      return;
    }
    loops.insert(loop->regions[0].arguments[0]);
  }
  schedule.threads = threads;
  schedule.teams = kTeams;
  schedule.dealt_loops = std::move(loops);
}

Layout team_layout(const ProductShape& shape, const Widening& widening, const Schedule& schedule) {
  Layout layout = accumulator_layout(shape, kWave, false);
  const std::array<LaneBit, 2> next_products = {LaneBit{0, 4}, LaneBit{1, 3}};
  for (const int axis : {widening.operand, 1 - widening.operand}) {
    const bool has_spare_wave = std::ssize(layout.threads) < bits_for(schedule.threads / kTeams);
    if (has_spare_wave && layout.shape[axis] % (2 << next_products[axis].bit) == 0) {
      layout.threads.push_back(next_products[axis]);
    }
  }
  layout.threads.resize(bits_for(schedule.threads));
  return layout;
}

void pin_totals(const Dataflow& dataflow, const ir::Op& loop, const Widening& widening,
                Schedule& schedule) {
  for (const Value total : loop.results) {
    const ir::Shape& shape = dataflow.shape_of(total);
    const int axis = shape.size() == 2 ? widening.operand : Layout{shape}.fastest_axis();
    schedule.pinned.emplace_back(
        total, blocked_layout(shape, axis, kRunOfTeamSums, schedule.threads, kWave));
  }
}

}  // namespace tilebound::gpu::matrix

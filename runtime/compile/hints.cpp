#include "runtime/compile/hints.h"

#include <algorithm>

namespace tilebound::compile {
namespace {

bool is_open(const ir::Op& op, const HintKind& kind) {
  const auto* grid = std::get_if<ir::Grid>(&op.attribute);
  if (grid == nullptr || grid->is_helper || grid->*kind.member != 0) return false;
  return !kind.needs_product || ir::has_product(op.regions.at(0));
}

}  // namespace

bool is_open(const ir::Program& program, const HintKind& kind) {
  return std::ranges::any_of(program.body.ops, [&](const ir::Op& op) { return is_open(op, kind); });
}

void fill_open_hints(ir::Program& program, const Hints& hints) {
  for (size_t k = 0; k < hints.size(); ++k) {
    if (hints[k] == 0) continue;
    for (ir::Op& op : program.body.ops) {
      if (is_open(op, kHintKinds[k])) op.as<ir::Grid>().*kHintKinds[k].member = hints[k];
    }
  }
}

ClusterCheck::ClusterCheck(const ir::Program& program) {
  for (const ir::Op& op : program.body.ops) {
    const auto* grid = std::get_if<ir::Grid>(&op.attribute);
    if (grid == nullptr || grid->cluster <= 1) continue;
    std::vector<ir::Value> counts;
    for (const ir::Range& range : grid->ranges) counts.push_back(range.count);
    loops_.push_back({{program, counts}, static_cast<uint64_t>(grid->cluster), op.location});
  }
}

void ClusterCheck::check(const Loop& loop, std::span<const ir::Bits> launch_inputs) {
  std::array<ir::Bits, ir::kMaxGridRank> room;
  const std::span<ir::Bits> counts(room.data(), loop.counts.output_count());
  loop.counts.run(launch_inputs, counts);
  uint64_t left_over = 1;
  for (const ir::Bits count : counts) left_over = left_over * (count % loop.cluster) % loop.cluster;
  if (left_over == 0) return;

  std::string blocks;
  for (const ir::Bits count : counts)
    blocks += fmt::format("{}{}", blocks.empty() ? "" : " x ", count);
  throw Error(ErrorCode::Contract, "a grid of {} blocks cannot be split into clusters of {}",
              blocks, loop.cluster)
      .at(loop.location)
      .with_fix("round the grid up to whole clusters, or leave `cluster=` out");
}

}  // namespace tilebound::compile

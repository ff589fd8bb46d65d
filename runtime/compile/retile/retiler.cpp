#include "runtime/compile/retile/retiler.h"

#include <algorithm>

#include "runtime/compile/retile/estimate.h"
#include "runtime/compile/retile/stretch.h"
#include "runtime/compile/retile/uneven.h"
#include "runtime/ir/dead_code.h"
#include "runtime/plan/normalize.h"
#include "runtime/plan/outline.h"

namespace tilebound::compile::retile {
namespace {

ir::Program prepared(const ir::Program& lowered) {
  ir::Program program = plan::normalize(lowered);
  ir::remove_dead_code(program);
  return program;
}

std::vector<const ir::Op*> loops_of(const ir::Program& program) {
  std::vector<const ir::Op*> loops;
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    if (op.kind == ir::OpKind::For || op.kind == ir::OpKind::BlockLoop) loops.push_back(&op);
  });
  return loops;
}

}  // namespace

Retiler::Retiler(const ir::Program& lowered, const tb_plugin& backend)
    : program_(prepared(lowered)), structure_(program_) {
  const std::span listed(backend.product_tiles, backend.product_tile_count);
  for (const ir::Op& op : program_.body.ops) {
    if (op.kind == ir::OpKind::BlockLoop && ir::has_product(op.regions[0]) &&
        loops_.size() < kMaxRetiledLoops)
      loops_.emplace_back(structure_, op, listed);
  }
  savings_ = estimate_savings(structure_, loops_);
  flat_savings_ = ir::ScalarProgram(savings_, savings_.body.yields);
}

Retiler::Picks Retiler::choose(const Occasion& occasion) const {
  std::array<double, kMostSavings> savings;
  run_estimate(flat_savings_, occasion, {savings.data(), flat_savings_.output_count()});
  Picks picks{};
  const double* saved = savings.data();
  for (size_t loop = 0; loop < loops_.size(); ++loop) {
    const std::vector<Tiling>& others = loops_[loop].others();
    double best = 0;
    for (size_t place = 0; place < others.size(); ++place, ++saved) {
      const double gain = occasion.when == When::Always
                              ? others[place].speed - loops_[loop].written().speed
                              : *saved;
      const bool is_typical = occasion.is_typical || occasion.when == When::Always;
      if (!(gain > best) || (is_typical && others[place].is_special)) continue;
      best = gain;
      picks[loop] = static_cast<uint8_t>(place + 1);
    }
  }
  return picks;
}

bool Retiler::has_slow_tile() const { return std::ranges::any_of(loops_, &Tilings::is_slow); }

// One range changes at a time, and the argument is made again for the program that this leaves.
// Loops are found again by their numbers, which an uneven one upsets for those after it.
ir::Program Retiler::rewrite(const Picks& picks) const {
  const std::vector<const ir::Op*> loops = loops_of(program_);
  ir::Program program = program_;
  for (size_t loop = loops_.size(); loop-- > 0;) {
    if (picks[loop] == 0) continue;
    std::vector<Tiling::Step> steps = loops_[loop].others()[picks[loop] - 1].steps;
    std::ranges::stable_partition(steps,
                                  [](const auto& each) { return each.flow->uneven().empty(); });
    for (const auto [first, step] : steps) {
      const size_t number = std::ranges::find(loops, &first->loop()) - loops.begin();
      const plan::Structure structure(program);
      const LaneFlow flow(structure, *loops_of(program).at(number),
                          structure_.position_of(first->coordinate()));
      if (!flow.obstacle().empty() || step % flow.unit() != 0 ||
          !find_uneven_obstacle(flow).empty()) {
        throw Error(ErrorCode::Contract, "`{}` cannot change its step along with the others",
                    flow.range().name);
      }
      program = stretch(flow, step);
    }
  }
  return program;
}

ir::Program Retiler::savings(const Picks& picks) const {
  std::vector<ir::Value> chosen;
  size_t first = 0;
  for (size_t loop = 0; loop < loops_.size(); first += loops_[loop++].others().size()) {
    if (picks[loop] != 0) chosen.push_back(savings_.body.yields[first + picks[loop] - 1]);
  }
  return plan::host_part(savings_, std::move(chosen));
}

std::vector<std::string> Retiler::describe(const Picks& picks) const {
  std::vector<std::string> lines;
  for (size_t loop = 0; loop < loops_.size(); ++loop) {
    const Tilings& tilings = loops_[loop];
    if (picks[loop] == 0 && !tilings.is_slow()) continue;
    std::string heading = fmt::format("line {}: the tile {} ", tilings.block_loop().location.line,
                                      tilings.written().tile.to_string());
    const Tiling& tiling = picks[loop] != 0 ? tilings.others()[picks[loop] - 1] : tilings.written();
    const std::vector<std::string> obstacles = tilings.obstacles(tiling);
    if (picks[loop] != 0) {
      heading += "is retiled as " + tiling.tile.to_string();
      for (const auto [flow, step] : tiling.steps)
        heading += fmt::format(", `{}` steps by {}", flow->range().name, step);
    } else if (!tilings.why_kept().empty()) {
      heading += "stays as written, because " + tilings.why_kept();
    } else if (!tilings.others().empty()) {
      heading += "stays as written, because no other pays at these sizes";
    } else if (obstacles.empty()) {
      heading += "stays as written, because no faster one suits the block";
    } else {
      heading += "stays as written";
    }
    lines.push_back(std::move(heading));
    for (const std::string& obstacle : obstacles) lines.push_back("  " + obstacle);
  }
  return lines;
}

}  // namespace tilebound::compile::retile

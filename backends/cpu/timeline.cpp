#include "backends/cpu/timeline.h"

namespace tilebound::cpu {
namespace {

void lay_out(Timeline& timeline, const ir::Region& region, int loop) {
  auto& steps = timeline.steps;
  for (const ir::Op& op : region.ops) {
    const int start = static_cast<int>(steps.size());
    steps.push_back({.op = &op, .loop = loop});
    const int inner_loop = op.kind == ir::OpKind::If ? loop : start;
    for (const ir::Value result : op.results) timeline.origins[result.id] = {start, loop, &op};
    for (const ir::Region& inner : op.regions) {
      for (const ir::Value argument : inner.arguments) {
        timeline.origins[argument.id] = {start, inner_loop};
      }
      lay_out(timeline, inner, inner_loop);
      steps.push_back({&op, &inner, inner_loop, static_cast<int>(steps.size())});
    }
    steps[start].last = static_cast<int>(steps.size()) - 1;
  }
}

}  // namespace

Timeline::Timeline(const ir::Program& program) : origins(program.types.size()) {
  lay_out(*this, program.body, kNoStep);
}

std::vector<ir::Value> carried_arguments(const ir::Op& loop) {
  const auto& arguments = loop.regions[0].arguments;
  return {arguments.end() - std::ssize(loop.results), arguments.end()};
}

}  // namespace tilebound::cpu

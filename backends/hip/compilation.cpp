#include "backends/hip/compilation.h"

#include <algorithm>
#include <optional>

#include "backends/gpu/host/arguments.h"

namespace tilebound::hip {
namespace {

Compilation compile_as_hinted(ir::Program program, const Architecture& architecture) {
  gpu::Lowered lowered = gpu::lower(program, architecture.target());
  for (const gpu::Recipe& recipe : lowered.recipes) gpu::Arguments::check_count(recipe);
  CodeObject code = compile(program, lowered, architecture);
  return {std::move(program), std::move(lowered), std::move(code)};
}

bool spills_vectors(const Entry& entry) { return entry.resources.spilled_vector_registers > 0; }

bool places_lanes_itself(const ir::Op& block_loop) {
  bool places = false;
  ir::for_each_op(block_loop.regions[0], [&](const ir::Op& op) {
    places |= ir::is_access(op.kind) && op.as<ir::Access>().placement != ir::Placement{};
  });
  return places;
}

/// None unless every loop that spills can have them.
std::optional<ir::Program> with_more_threads(const Compilation& first, const gpu::Target& target) {
  ir::Program program = first.program;
  size_t next = 0;
  for (ir::Op& op : program.body.ops) {
    if (op.kind != ir::OpKind::BlockLoop) continue;
    const size_t number = next++;
    if (!spills_vectors(first.code.entries[number])) continue;
    const gpu::Recipe& recipe = first.lowered.recipes[number];
    const int threads = recipe.threads / recipe.blocks_per_group;
    if (threads == 1 || threads == target.max_threads || places_lanes_itself(op)) return {};
    op.as<ir::Grid>().threads = 2 * threads;
  }
  return program;
}

}  // namespace

Compilation compile_to_fit(ir::Program program, const Architecture& architecture) {
  Compilation first = compile_as_hinted(std::move(program), architecture);
  if (std::ranges::none_of(first.code.entries, spills_vectors)) return first;
  std::optional<ir::Program> wider = with_more_threads(first, architecture.target());
  if (!wider) return first;
  try {
    Compilation second = compile_as_hinted(std::move(*wider), architecture);
    if (std::ranges::any_of(second.code.entries, spills_vectors)) return first;
    second.lowered.report += "to save registers, a block that would spill has twice the threads\n";
    return second;
  } catch (const Error& error) {
    if (error.code != ErrorCode::Limit) throw;
    return first;  // More threads can need more shared memory.
  }
}

}  // namespace tilebound::hip

#include "backends/gpu/lower.h"

#include "backends/gpu/body.h"
#include "backends/gpu/grid.h"
#include "backends/gpu/layout_report.h"
#include "backends/gpu/matrix/early_loads.h"
#include "backends/gpu/matrix/late_padding.h"
#include "backends/gpu/matrix/late_scaling.h"
#include "backends/gpu/matrix/lower.h"
#include "backends/gpu/matrix/turning.h"
#include "backends/gpu/matrix/unseen_padding.h"

namespace tilebound::gpu {
namespace {

struct LoweredLoop {
  Kernel kernel;
  Recipe recipe;
  std::string report;
  std::string layouts;
  int64_t shared_bytes = 0;  ///< Of one block.
  Location largest_shared_use;
};

bool has(const Kernel& kernel, Code code) {
  bool found = false;
  for_each_instruction(kernel.body, [&](const Instruction& each) { found |= each.code == code; });
  return found;
}

/// Renumbers the parameters that the kernel still reads, and returns their slots.
std::vector<Slot> keep_used_slots(Kernel& kernel, const std::vector<Slot>& slots) {
  std::vector<Slot> used;
  for (Instruction& instruction : kernel.body) {
    if (instruction.code != Code::Parameter) continue;
    used.push_back(slots[instruction.immediate]);
    instruction.immediate = std::ssize(used) - 1;
  }
  return used;
}

/// Blocks that share a hardware block have their shared memory `shared_stride` bytes apart.
LoweredLoop lower_loop(const Dataflow& dataflow, const ir::Op& block_loop, const Schedule& schedule,
                       const Target& target, bool follows_fault_site, int64_t shared_stride) {
  Block block(schedule.threads, target.wave_size);
  block.builder.location = block_loop.location;
  // Tiles that suit the other GPUs would not fit the shared memory of these.
  if (!target.has_roles) block.shared.set_limit(target.max_shared_bytes);
  block.builder.has_pair_arithmetic = target.has_pair_arithmetic;
  Values values(block, dataflow, schedule);
  if (follows_fault_site) {
    const Register skips = block.builder.emit({.code = Code::HasFaulted}, {ir::DType::Bool})[0];
    block.builder.leave_if(skips, Code::Return);
  }
  LoweredLoop loop;
  loop.recipe = {.threads = schedule.threads * schedule.blocks_per_group,
                 .blocks_per_group = schedule.blocks_per_group,
                 .max_grid = target.max_grid};
  enter_block(block, values, block_loop, schedule, shared_stride, loop.recipe);
  loop.report = lower_body(block, values, dataflow, schedule, block_loop.regions[0]);
  loop.kernel = block.builder.finish();
  loop.recipe.slots = values.slots();
  loop.shared_bytes = block.shared.size();
  loop.largest_shared_use = block.shared.largest_use();
  return loop;
}

/// How much shared memory a block needs is known only once it is lowered, so blocks that share a
/// hardware block are lowered again, and fewer of them share it if they need much.
LoweredLoop fit_loop(const Dataflow& dataflow, const ir::Op& block_loop, Schedule& schedule,
                     const Target& target, bool follows_fault_site) {
  LoweredLoop loop = lower_loop(dataflow, block_loop, schedule, target, follows_fault_site, 0);
  if (loop.shared_bytes > 0 && schedule.blocks_per_group > 1) {
    while (loop.shared_bytes * schedule.blocks_per_group > target.max_shared_bytes &&
           loop.recipe.threads > target.wave_size) {
      schedule.blocks_per_group /= 2;
      loop.recipe.threads /= 2;
    }
    loop =
        lower_loop(dataflow, block_loop, schedule, target, follows_fault_site, loop.shared_bytes);
  }
  const int64_t needed = loop.shared_bytes * schedule.blocks_per_group;
  if (needed > target.max_shared_bytes) {
    throw Error(ErrorCode::Limit, "a block needs {} bytes of shared memory, and {} are available",
                needed, target.max_shared_bytes)
        .at(loop.largest_shared_use)
        .with_fix("use smaller tiles");
  }
  loop.recipe.shared_bytes = static_cast<int>(needed);
  return loop;
}

void check_cluster(const ir::Op& block_loop, const Target& target) {
  const int size = block_loop.as<ir::Grid>().cluster;
  if (target.max_cluster == 1 || size <= target.max_cluster) return;
  throw Error(ErrorCode::Limit, "a cluster of {} blocks is more than the {} that this GPU takes",
              size, target.max_cluster)
      .at(block_loop.location)
      .with_fix("leave `cluster=` out");
}

/// The storage that block loops reach, and whether they write it.
class Footprint {
 public:
  /// Returns whether the loop could run beside those that were added before.
  bool add(const ir::Program& program, const ir::Op& block_loop) {
    const std::map<int, bool> earlier = is_written_;
    bool is_independent = true;
    ir::for_each_op(block_loop.regions[0], [&](const ir::Op& op) {
      if (!ir::is_access(op.kind)) return;
      const int storage = program.tensors[op.as<ir::Access>().tensor].storage;
      const bool writes = op.kind != ir::OpKind::Load;
      const auto found = earlier.find(storage);
      is_independent &= found == earlier.end() || !(writes || found->second);
      is_written_[storage] |= writes;
    });
    return is_independent;
  }

 private:
  std::map<int, bool> is_written_;
};

}  // namespace

Lowered lower(const ir::Program& proved, const Target& target) {
  ir::Program program = proved;
  matrix::drop_unseen_padding(program);
  matrix::pad_after_folds(program);
  matrix::scale_after_maxima(program);
  std::map<size_t, std::string> turned = matrix::turn_products(program, target);
  matrix::load_vectors_early(program, target);
  const Dataflow dataflow(program);
  Lowered lowered;
  bool follows_fault_site = false;
  Footprint footprint;
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != ir::OpKind::BlockLoop) continue;
    check_cluster(op, target);
    const matrix::Verdict verdict = matrix::examine(dataflow, op, target);
    LoweredLoop loop;
    if (verdict.uses_tensor_cores) {
      auto [kernel, recipe, report, layouts] =
          matrix::lower_loop(dataflow, op, target, follows_fault_site);
      loop = {std::move(kernel), std::move(recipe), std::move(report), std::move(layouts)};
    } else {
      Schedule schedule = make_schedule(dataflow, op, target);
      loop = fit_loop(dataflow, op, schedule, target, follows_fault_site);
      loop.layouts = report_layouts(dataflow, op.regions[0], schedule);
      loop.report.insert(
          0, describe_grid(op, schedule, loop.recipe, "have an effect only with the tensor cores"));
    }
    loop.recipe.slots = keep_used_slots(loop.kernel, loop.recipe.slots);
    follows_fault_site |= has(loop.kernel, Code::Fault);
    loop.recipe.uses_faults = follows_fault_site;
    loop.recipe.is_independent =
        footprint.add(program, op) && !follows_fault_site && !has(loop.kernel, Code::Print);
    if (!op.as<ir::Grid>().is_helper) {
      lowered.report += loop.report + turned[lowered.kernels.size()] + verdict.report;
      lowered.layouts += loop.layouts;
    }
    lowered.kernels.push_back(std::move(loop.kernel));
    lowered.recipes.push_back(std::move(loop.recipe));
  }
  lowered.layouts = join_layouts(lowered.layouts);
  return lowered;
}

}  // namespace tilebound::gpu

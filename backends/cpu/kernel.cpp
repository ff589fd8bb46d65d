#include "backends/cpu/kernel.h"

#include <algorithm>

#include "backends/cpu/linkage.h"
#include "backends/cpu/statements.h"

namespace tilebound::cpu {
namespace {

using enum Element;
using llvm::Function;

/// The code is already vectorised and unrolled, so it only needs tidying.
constexpr char kTidy[] =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";
/// A body with no tiles can only be vectorised across blocks, which are the trips of a plain loop.
constexpr char kAcrossBlocks[] = "loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg";

/// Allocating registers well takes time that grows with the square of this: here, about a second.
constexpr size_t kMostOptimizedBlocks = 3000;

/// A guess, which only decides how many blocks are worth handing to another thread.
Val estimate_nanoseconds(Block& block, const ir::Region& region) {
  constexpr double kInstruction = 0.3;
  constexpr double kUnknownTrips = 32;
  double straight = 0;
  Val total = like(block.code.constant(F64, 0), kInstruction);
  for (const ir::Op& op : region.ops) {
    Val trips = like(total, op.kind == ir::OpKind::If ? 1 : kUnknownTrips);
    if (op.kind == ir::OpKind::For &&
        block.schedule.timeline.origin(op.as<ir::Range>().count).loop == kNoStep) {
      trips = cast(block.scalar(op.as<ir::Range>().count), F64);
    }
    for (const ir::Region& inner : op.regions) {
      total = total + trips * estimate_nanoseconds(block, inner);
    }
    if (op.kind > ir::OpKind::Atomic) continue;
    const ir::Type& type = block.type_of(
        op.results.empty() || op.kind == ir::OpKind::Reduce ? op.operands[0] : op.result());
    const int64_t repeats = op.kind == ir::OpKind::Dot ? block.type_of(op.operands[0]).shape[1] : 1;
    const double vectors =
        static_cast<double>(ir::lane_count(type.shape) * repeats) / block.isa.lanes();
    straight += vectors * cost_of(block.schedule.program, op) * kInstruction;
  }
  return total + straight;
}

/// Steps through the blocks like an odometer, so that a block of scalar code costs no more than a
/// trip of the innermost loop.
void emit_grid(Block& block, const ir::Op& op, Val run, Val first, Val end) {
  Function& code = block.code;
  const auto& ranges = op.as<ir::Grid>().ranges;
  const int last = static_cast<int>(ranges.size()) - 1;
  const auto count = [&](int axis) { return block.scalar(ranges[axis].count); };
  const auto define_coordinate = [&](int axis, Val n) {
    block.define(op.regions[0].arguments[axis],
                 block.scalar(ranges[axis].start) + n * block.scalar(ranges[axis].step));
  };

  std::vector<llvm::Variable> digits;
  Val rest = first;
  for (int axis = last; axis >= 0; --axis) {
    digits.emplace(digits.begin(), axis == 0 ? rest : unsigned_remainder(rest, count(axis)));
    rest = unsigned_quotient(rest, count(axis));
  }
  const llvm::Variable remaining(end - first);
  code.loop_until([&] {
    for (int axis = 0; axis < last; ++axis) define_coordinate(axis, digits[axis].get());
    const Val start = digits[last].get();
    const Val length = lesser(count(last) - start, remaining.get());
    code.count(start, start + length, 1, [&](Val n) {
      define_coordinate(last, n);
      emit_body(block, op, run);
    });
    digits[last].set(code.integer(0));
    Val carries = code.boolean(true);
    for (int axis = last - 1; axis >= 0; --axis) {
      const Val next = digits[axis].get() + unsigned_cast(carries, I64);
      carries = equal(next, count(axis));
      digits[axis].set(select(~carries, next, 0));
    }
    remaining.set(remaining.get() - length);
    return equal(remaining.get(), 0);
  });
}

/// Writes a `Blocks` function, and returns the size of its arena.
int64_t emit_blocks(const Schedule& schedule, llvm::Module& module, const std::string& name,
                    int step, std::string& report) {
  Function code(module, name, {Pointer, Pointer, Pointer, I64, I64}, Function::Linkage::Private);
  code.mark_unaliased(2);
  code.set_attribute("tune-cpu", schedule.isa.tuning);
  code.set_attribute("prefer-vector-width", std::to_string(schedule.isa.vector_bytes * 8));
  Block block(schedule, code, code.parameter(1), code.parameter(2));
  block.step = step;
  block.allocate_shared_tensors();
  const ir::Op& op = *schedule.timeline.steps[step].op;
  emit_grid(block, op, code.parameter(0), code.parameter(3), code.parameter(4));
  if (!op.as<ir::Grid>().is_helper) {
    report += fmt::format("block loop at line {}: {} bytes of buffers for each thread\n{}",
                          op.location.line, block.arena.size(), block.report);
  }
  return block.arena.size();
}

void optimize(const ir::Program& program, llvm::Module& module, std::string& report) {
  if (module.most_basic_blocks() > kMostOptimizedBlocks) {
    report +=
        "the code is too long to optimise; a `range` in place of an `unroll` would shorten it\n";
    module.optimize("function(sroa)");
    module.generate_quickly();
  } else if (std::ranges::all_of(program.types, &ir::Type::is_scalar)) {
    module.optimize(fmt::format("function({},{})", kTidy, kAcrossBlocks));
  } else {
    module.optimize(fmt::format("function({})", kTidy));
  }
}

}  // namespace

std::string generate(const ir::Program& program, const Isa& isa, llvm::Module& module) {
  const Schedule schedule(program, isa);
  std::string report = fmt::format("{}: vectors of {} bytes\n", isa.name, isa.vector_bytes);
  {
    Function entry(module, kEntry, {Pointer, Pointer}, Function::Linkage::Exported);
    Block top(schedule, entry, entry.parameter(1), {});
    for (const ir::Op& op : program.body.ops) {
      if (op.kind != ir::OpKind::BlockLoop) continue;
      top.advance_to(op);
      const std::string name = fmt::format("blocks_{}", top.step);
      const int64_t arena_bytes = emit_blocks(schedule, module, name, top.step, report);
      std::vector<Val> counts;
      for (const ir::Range& range : op.as<ir::Grid>().ranges) {
        counts.push_back(top.scalar(range.count));
      }
      entry.call_host(kRunBlocks,
                      {entry.parameter(0), entry.address_of(name), entry.stack_array(counts),
                       entry.integer(std::ssize(counts)), estimate_nanoseconds(top, op.regions[0]),
                       entry.integer(arena_bytes)});
    }
  }
  optimize(program, module, report);
  return report;
}

}  // namespace tilebound::cpu

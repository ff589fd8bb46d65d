#include "backends/debug/interpreter.h"

#include <algorithm>

#include "backends/debug/memory.h"
#include "backends/debug/pure_ops.h"
#include "plugins/sdk/print.h"

namespace tilebound::debug {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Region;

/// Runs the blocks of one block loop. The `run` functions return false where the block stops.
class BlockLoop {
 public:
  BlockLoop(const Op& loop, const std::vector<sdk::TensorMemory>& tensors, Values& values)
      : body_(loop.regions[0]),
        values_(values),
        blocks_(loop.as<ir::Grid>(), values),
        memory_(tensors, blocks_, values) {}

  sdk::Fault run_blocks() {
    for (int64_t block = 0, count = blocks_.count(); block < count && fault_.site == 0; ++block) {
      const auto coordinates = blocks_.coordinates_of(block);
      std::ranges::copy(coordinates, fault_.coordinates);
      for (size_t axis = 0; axis < body_.arguments.size(); ++axis) {
        values_.scalar(body_.arguments[axis]) = coordinates[axis];
      }
      memory_.begin_block(block);
      run(body_);
    }
    return fault_.site != 0 ? fault_ : sdk::Fault{};
  }

 private:
  bool run(const Region& region) {
    return std::ranges::all_of(region.ops, [&](const Op& op) { return run(op); });
  }

  bool run(const Op& op) {
    switch (op.kind) {
      case OpKind::Load:
      case OpKind::Store:
      case OpKind::Atomic: memory_.access(op); return true;
      case OpKind::Barrier: memory_.pass_barrier(); return true;
      case OpKind::If: return run_if(op);
      case OpKind::For:
      case OpKind::Loop: return run_loop(op);
      case OpKind::Check: return holds_in_every_lane(op);
      case OpKind::Report: holds_in_every_lane(op); return true;
      case OpKind::Print: print(op); return true;
      default: evaluate_pure(op, values_); return true;
    }
  }

  bool run_if(const Op& op) {
    const Region& taken = op.regions[values_.scalar(op.operands[0]) != 0 ? 0 : 1];
    if (!run(taken)) return false;
    values_.assign(op.results, taken.yields);
    return true;
  }

  bool run_loop(const Op& op) {
    const Region& body = op.regions[0];
    const ir::Range* range = op.kind == OpKind::For ? &op.as<ir::Range>() : nullptr;
    const auto carried = std::span(body.arguments).subspan(range ? 1 : 0);
    values_.assign(carried, op.operands);
    bool leaves = false;
    for (ir::Bits trip = 0; !leaves && (!range || trip < values_.scalar(range->count)); ++trip) {
      if (range) {
        values_.scalar(body.arguments[0]) =
            values_.scalar(range->start) + values_.scalar(range->step) * trip;
      }
      if (!run(body)) return false;
      leaves = body.leave && values_.scalar(body.leave) != 0;
      values_.assign(carried, body.yields);
    }
    values_.assign(op.results, carried);
    return true;
  }

  bool holds_in_every_lane(const Op& op) {
    const std::span<ir::Bits> condition = values_[op.operands[0]];
    const int64_t lane = std::ranges::find(condition, 0) - condition.begin();
    if (lane == std::ssize(condition)) return true;
    if (fault_.site != 0) return false;
    fault_.site = op.as<ir::Message>().site;
    ensure(fault_.site != 0 && op.operands.size() <= 1 + ir::kMaxFaultValues,
           "a fault does not fit its record");
    for (size_t k = 1; k < op.operands.size(); ++k) {
      fault_.values[k - 1] = static_cast<int64_t>(values_.lane(op.operands[k], lane));
    }
    return false;
  }

  void print(const Op& op) {
    const std::span<ir::Bits> condition = values_[op.operands[0]];
    for (int64_t lane = 0; lane < std::ssize(condition); ++lane) {
      if (condition[lane] == 0) continue;
      std::vector<ir::DType> dtypes;
      std::vector<ir::Bits> shown;
      for (const ir::Value value : std::span(op.operands).subspan(1)) {
        dtypes.push_back(values_.type_of(value).dtype);
        shown.push_back(values_.lane(value, lane));
      }
      sdk::print_line(op.as<ir::Message>(), dtypes, shown);
    }
  }

  const Region& body_;
  Values& values_;
  Blocks blocks_;
  Memory memory_;
  sdk::Fault fault_{};
};

}  // namespace

sdk::Fault interpret(const ir::Program& program, const sdk::Launch& launch) {
  const std::vector<sdk::TensorMemory> tensors = sdk::tensors_of(program, launch);
  Values values(program);
  const uint64_t* slot = launch.slots + launch.slot_count - program.body.arguments.size();
  for (const ir::Value argument : program.body.arguments) values.scalar(argument) = *slot++;
  for (const Op& op : program.body.ops) {
    if (op.kind != OpKind::BlockLoop) {
      evaluate_pure(op, values);
      continue;
    }
    const sdk::Fault fault = BlockLoop(op, tensors, values).run_blocks();
    if (fault.site != 0) return fault;
  }
  return {};
}

}  // namespace tilebound::debug

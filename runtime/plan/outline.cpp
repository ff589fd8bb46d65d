#include "runtime/plan/outline.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/ir/dead_code.h"
#include "runtime/plan/structure.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

/// Past this many arguments, blocks compute even what is costly.
constexpr size_t kMostArguments = 128;

bool is_costly(const Structure& structure, const ir::Op& op) {
  if (op.kind == FloorDiv || op.kind == Mod) {
    const int64_t divisor = structure.integer_of(op.operands[1]).value_or(0);
    return divisor < 0 || !std::has_single_bit(static_cast<uint64_t>(divisor));
  }
  return op.kind == NextPow2 || ir::is_float(structure.program().type_of(op.result()).dtype);
}

class Outliner {
 public:
  Outliner(const ir::Program& program, ir::Program& device)
      : program_(program), structure_(program), device_(device), is_passed_(program.types.size()) {}

  /// Returns the host's values that the device takes.
  std::vector<ir::Value> run() {
    device_ = {.name = program_.name,
               .tensors = program_.tensors,
               .types = program_.types,
               .names = program_.names};
    for (ir::Tensor& tensor : device_.tensors) {
      tensor.address = {};
      for (const ir::Value length : tensor.lengths) pass(length);
      for (const ir::Value stride : tensor.strides) pass(stride);
    }
    std::vector<ir::Op> loops;
    for (const ir::Op& op : program_.body.ops) {
      if (op.kind != BlockLoop) continue;
      ir::Op& loop = loops.emplace_back(op);
      loop.as<ir::Grid>().condition = {};
      ir::for_each_operand(std::as_const(loop), [&](ir::Value value) { pass(value); });
      close_over(loop.regions[0]);
    }
    std::ranges::move(loops, std::back_inserter(device_.body.ops));
    return device_.body.arguments;
  }

 private:
  /// Makes `value` an argument or a constant of the device's top level.
  void pass(ir::Value value) {
    if (is_passed_[value.id]) return;
    is_passed_[value.id] = true;
    const ir::Op* op = structure_.definition(value);
    if (op != nullptr && op->kind == Constant) {
      device_.body.ops.push_back(*op);
    } else {
      device_.body.arguments.push_back(value);
    }
  }

  /// Puts a copy of each cheap op of the top level that `body` needs at its start.
  void close_over(ir::Region& body) {
    std::vector<bool> is_needed(program_.types.size());
    ir::for_each_op(std::as_const(body), [&](const ir::Op& op) {
      ir::for_each_operand(op, [&](ir::Value value) { is_needed[value.id] = true; });
      for (const ir::Region& region : op.regions) {
        for (const ir::Value value : region.yields) is_needed[value.id] = true;
        is_needed[region.leave.id] = true;
      }
    });
    std::vector<ir::Op> copies;
    for (auto op = program_.body.ops.rbegin(); op != program_.body.ops.rend(); ++op) {
      if (op->results.empty() || !is_needed[op->result().id] || is_passed_[op->result().id])
        continue;
      if (op->kind == Constant ||
          (is_costly(structure_, *op) && device_.body.arguments.size() < kMostArguments)) {
        pass(op->result());
        continue;
      }
      for (const ir::Value operand : op->operands) is_needed[operand.id] = true;
      copies.push_back(*op);
    }
    for (const ir::Value input : program_.body.arguments) {
      if (is_needed[input.id]) pass(input);
    }
    body.ops.insert(body.ops.begin(), copies.rbegin(), copies.rend());

    // Another block loop may copy the same op, so each copy gets a value of its own.
    std::vector<ir::Value> renamed(program_.types.size());
    for (size_t k = 0; k < copies.size(); ++k) {
      ir::Value& result = body.ops[k].results[0];
      result = renamed[result.id] =
          device_.add_value(program_.type_of(result), program_.names[result.id]);
    }
    const auto rename = [&](ir::Value& value) {
      if (renamed[value.id]) value = renamed[value.id];
    };
    ir::for_each_op(body, [&](ir::Op& op) {
      ir::for_each_operand(op, rename);
      for (ir::Region& region : op.regions) {
        for (ir::Value& value : region.yields) rename(value);
        rename(region.leave);
      }
    });
  }

  const ir::Program& program_;
  Structure structure_;
  ir::Program& device_;
  std::vector<bool> is_passed_;
};

std::vector<FaultSite> number_fault_sites(ir::Program& device) {
  std::vector<FaultSite> sites;
  std::vector<std::string> coordinates;
  ir::for_each_op(device.body, [&](ir::Op& op) {
    if (op.kind == BlockLoop) {
      coordinates.clear();
      for (const ir::Range& range : op.as<ir::Grid>().ranges) coordinates.push_back(range.name);
    } else if (op.kind == Check || op.kind == Report) {
      auto& message = op.as<ir::Message>();
      message.site = static_cast<int>(sites.size()) + 1;
      sites.push_back({op.location, message, coordinates});
    }
  });
  return sites;
}

}  // namespace

ir::Program host_part(const ir::Program& program, std::vector<ir::Value> scalars,
                      const std::vector<const ir::Op*>& facts) {
  ir::Program part = {.name = program.name,
                      .body = {.arguments = program.body.arguments, .yields = std::move(scalars)},
                      .types = program.types,
                      .names = program.names};
  for (const ir::Op& op : program.body.ops) {
    if (ir::is_pure(op.kind) || std::ranges::count(facts, &op) != 0) part.body.ops.push_back(op);
  }
  ir::remove_dead_code(part);
  return part;
}

void outline(ir::Program program, Plan& plan) {
  std::vector<ir::Value> passed = Outliner(program, plan.device).run();
  plan.fault_sites = number_fault_sites(plan.device);
  std::erase_if(program.body.ops, [](const ir::Op& op) { return op.kind == BlockLoop; });
  program.body.yields = std::move(passed);
  ir::remove_dead_code(program);
  plan.host = std::move(program);
}

}  // namespace tilebound::plan

#include "runtime/plan/structure.h"

#include <algorithm>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

unsigned long_axes(const ir::Shape& shape) {
  unsigned axes = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) axes |= shape[axis] > 1 ? 1U << axis : 0;
  return axes;
}

/// The origin of the op's results where all its operands are `Index` values.
Origin own_origin(const ir::Program& program, const ir::Op& op) {
  if (ir::is_access(op.kind)) return Origin::Loaded;
  if (op.results.empty() || op.kind == If) return Origin::Index;
  const ir::DType dtype = program.type_of(op.result()).dtype;
  if (dtype != ir::DType::I64 && dtype != ir::DType::Bool) return Origin::Data;
  switch (op.kind) {
    case Constant:
    case Arange:
    case Negate:
    case Abs:
    case NextPow2:
    case Add:
    case Sub:
    case Mul:
    case FloorDiv:
    case Mod:
    case Min:
    case Max:
    case Select:
    case Broadcast:
    case Reshape:
    case Permute:
    case Slice:
    case Concat: return Origin::Index;
    case Not:
    case And:
    case Or:
    case Xor: return dtype == ir::DType::Bool ? Origin::Index : Origin::Data;
    default: return ir::is_comparison(op.kind) ? Origin::Index : Origin::Data;
  }
}

struct Spelling {
  const char* symbol = nullptr;
  int binding = 0;  ///< 0 for a call.
};

Spelling spelling_of(ir::OpKind kind) {
  switch (kind) {
    case Add: return {"+", 1};
    case Sub: return {"-", 1};
    case Mul: return {"*", 2};
    case FloorDiv: return {"//", 2};
    case Mod: return {"%", 2};
    case Min: return {"min"};
    case Max: return {"max"};
    case Abs: return {"abs"};
    case Negate: return {"-"};
    case NextPow2: return {"next_pow2"};
    default: return {};
  }
}

std::string spell_within(const Structure& structure, ir::Value value, int binding, int depth) {
  constexpr int kDeepest = 6;
  if (const auto number = structure.integer_of(value)) return std::to_string(*number);
  if (const std::string& name = structure.program().names[value.id]; !name.empty()) return name;
  const ir::Op* op = structure.definition(value);
  if (op == nullptr || depth > kDeepest) return "...";
  const auto operand = [&](size_t k, int inner) {
    return spell_within(structure, op->operands[k], inner, depth + 1);
  };
  if (op->kind == Cast || op->kind == Broadcast || op->kind == Reshape) return operand(0, binding);
  if (op->kind == Load)
    return structure.program().tensors[op->as<ir::Access>().tensor].name + "[...]";
  if (op->kind == Arange)
    return fmt::format("arange({})", structure.program().type_of(value).shape[0]);
  const Spelling spelling = spelling_of(op->kind);
  if (spelling.symbol == nullptr) return "...";
  if (op->operands.size() == 1) return fmt::format("{}({})", spelling.symbol, operand(0, 0));
  if (spelling.binding == 0) {
    return fmt::format("{}({}, {})", spelling.symbol, operand(0, 0), operand(1, 0));
  }
  const std::string text = fmt::format("{} {} {}", operand(0, spelling.binding), spelling.symbol,
                                       operand(1, spelling.binding + 1));
  return spelling.binding < binding ? "(" + text + ")" : text;
}

}  // namespace

Structure::Structure(const ir::Program& program)
    : program_(program), values_(program.types.size()) {
  index(program.body, {});
  trace_origins();
}

void Structure::index(const ir::Region& region, Scope scope) {
  for (size_t k = 0; k < region.arguments.size(); ++k) {
    const ir::Value argument = region.arguments[k];
    values_[argument.id] = {
        .position = k, .scope = scope, .axes = long_axes(program_.type_of(argument).shape)};
  }
  for (const ir::Op& op : region.ops) {
    scopes_[&op] = scope;
    for (size_t k = 0; k < op.regions.size(); ++k) index(op.regions[k], {&op, static_cast<int>(k)});
    for (size_t k = 0; k < op.results.size(); ++k) {
      values_[op.results[k].id] = {
          .op = &op, .position = k, .scope = scope, .axes = varying_axes(op, op.results[k])};
    }
  }
}

unsigned Structure::varying_axes(const ir::Op& op, ir::Value result) const {
  const ir::Shape& shape = program_.type_of(result).shape;
  unsigned axes = 0;
  if (ir::is_elementwise(op.kind) || op.kind == Broadcast || op.kind == Slice) {
    for (const ir::Value operand : op.operands) axes |= values_[operand.id].axes;
  } else if (op.kind == Permute) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto source = static_cast<int>(op.as<ir::Permutation>().order[axis]);
      axes |= varies_along(op.operands[0], source) ? 1U << axis : 0;
    }
  } else if (op.kind == Reshape) {
    const ir::Type& from = program_.type_of(op.operands[0]);
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (!varies_along(op.operands[0], axis)) continue;
      const int target = ir::axis_after_reshape(from.shape, shape, axis);
      axes |= target == ir::kNoAxis ? ~0U : 1U << target;
    }
  } else {
    axes = ~0U;
  }
  return axes & long_axes(shape);
}

// Origins only rise, so following each value's dependants from a work list settles loops too.
void Structure::trace_origins() {
  std::vector<std::pair<uint32_t, uint32_t>> flows;  // From a value to one that depends on it.
  std::vector<uint32_t> pending;
  const auto raise = [&](uint32_t id, Origin origin) {
    if (origin <= values_[id].origin) return;
    values_[id].origin = origin;
    pending.push_back(id);
  };
  const auto flow_from_range = [&](const ir::Range& range, ir::Value to) {
    for (const ir::Value from : {range.start, range.stop, range.step})
      flows.emplace_back(from.id, to.id);
  };
  for (const ir::Value input : program_.body.arguments) {
    if (program_.type_of(input).dtype != ir::DType::I64) raise(input.id, Origin::Data);
  }
  ir::for_each_op(program_.body, [&](const ir::Op& op) {
    const auto* range = std::get_if<ir::Range>(&op.attribute);
    const bool is_loop = op.kind == For || op.kind == Loop;
    if (range != nullptr) flow_from_range(*range, op.regions[0].arguments[0]);
    if (const auto* grid = std::get_if<ir::Grid>(&op.attribute)) {
      for (size_t k = 0; k < grid->ranges.size(); ++k)
        flow_from_range(grid->ranges[k], op.regions[0].arguments[k]);
    }
    for (size_t k = 0; k < op.results.size(); ++k) {
      const ir::Value result = op.results[k];
      raise(result.id, is_loop ? Origin::Data : own_origin(program_, op));
      for (const ir::Region& region : op.regions) {
        flows.emplace_back(region.yields[op.kind == If || is_loop ? k : 0].id, result.id);
        if (region.leave) flows.emplace_back(region.leave.id, result.id);
      }
      if (!is_loop) {
        ir::for_each_operand(op, [&](ir::Value from) { flows.emplace_back(from.id, result.id); });
        continue;
      }
      flows.emplace_back(op.operands[k].id, result.id);
      flows.emplace_back(result.id, op.regions[0].arguments[k + (range != nullptr ? 1 : 0)].id);
      if (range != nullptr) flow_from_range(*range, result);
    }
  });
  std::ranges::sort(flows);
  while (!pending.empty()) {
    const uint32_t from = pending.back();
    pending.pop_back();
    auto flow = std::ranges::lower_bound(flows, std::pair{from, 0U});
    for (; flow != flows.end() && flow->first == from; ++flow)
      raise(flow->second, values_[from].origin);
  }
}

const ir::Op* Structure::loop_around(Scope scope) const {
  while (scope.owner != nullptr && (scope.owner->kind < For || scope.owner->kind > BlockLoop)) {
    scope = scope_of(*scope.owner);
  }
  return scope.owner;
}

const ir::Op& Structure::block_loop_around(const ir::Op& op) const {
  const ir::Op* outer = &op;
  while (outer->kind != BlockLoop) outer = scope_of(*outer).owner;
  return *outer;
}

std::optional<int64_t> Structure::integer_of(ir::Value value) const {
  const ir::Op* op = definition(value);
  if (op != nullptr && op->kind == Broadcast) op = definition(op->operands[0]);
  if (op == nullptr || op->kind != Constant || ir::is_float(program_.type_of(value).dtype))
    return std::nullopt;
  return static_cast<int64_t>(op->as<ir::Literal>().bits);
}

const ir::Range* Structure::range_of(ir::Value value) const {
  const ir::Op* owner = scope_of(value).owner;
  if (definition(value) != nullptr || owner == nullptr) return nullptr;
  if (owner->kind == BlockLoop) return &owner->as<ir::Grid>().ranges[position_of(value)];
  return owner->kind == For && position_of(value) == 0 ? &owner->as<ir::Range>() : nullptr;
}

std::string Structure::spell(ir::Value value) const { return spell_within(*this, value, 0, 0); }

}  // namespace tilebound::plan

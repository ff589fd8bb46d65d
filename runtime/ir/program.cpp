#include "runtime/ir/program.h"

#include "runtime/ir/fields.h"

namespace tilebound::ir {
namespace {

template <typename T, typename Visit>
void visit_values(T& item, const Visit& visit) {
  if constexpr (std::same_as<std::remove_const_t<T>, Value>) {
    if (item) visit(item);
  } else if constexpr (HasFields<T>) {
    for_each_field<T>([&](const char*, auto member) { visit_values(item.*member, visit); });
  } else if constexpr (IsList<T>) {
    for (auto& element : item) visit_values(element, visit);
  }
}

template <typename OpType, typename Visit>
void visit_operands(OpType& op, const Visit& visit) {
  visit_values(op.operands, visit);
  std::visit([&](auto& attribute) { visit_values(attribute, visit); }, op.attribute);
}

template <typename RegionType, typename Visit>
void visit_ops(RegionType& region, const Visit& visit) {
  for (auto& op : region.ops) {
    visit(op);
    for (auto& inner : op.regions) visit_ops(inner, visit);
  }
}

}  // namespace

Value Program::add_value(Type type, std::string value_name) {
  types.push_back(std::move(type));
  names.push_back(std::move(value_name));
  return {static_cast<uint32_t>(types.size() - 1)};
}

void for_each_operand(const Op& op, const std::function<void(Value)>& visit) {
  visit_operands(op, visit);
}

void for_each_operand(Op& op, const std::function<void(Value&)>& visit) {
  visit_operands(op, visit);
}

void for_each_op(const Region& region, const std::function<void(const Op&)>& visit) {
  visit_ops(region, visit);
}

void for_each_op(Region& region, const std::function<void(Op&)>& visit) {
  visit_ops(region, visit);
}

Attribute default_attribute(OpKind kind) {
  using enum OpKind;
  switch (kind) {
    case Constant: return Literal{};
    case Permute: return Permutation{};
    case Slice: return Window{};
    case Concat:
    case Take:
    case ArgMax:
    case ArgMin:
    case ReduceWith:
    case ScanWith: return Along{};
    case Reduce:
    case Scan: return Fold{};
    case Sort: return Order{};
    case Dot: return Product{};
    case Pad: return Padding{};
    case Load:
    case Store:
    case Atomic: return Access{};
    case For: return Range{};
    case BlockLoop: return Grid{};
    case Check:
    case Report:
    case Print:
    case Require: return Message{};
    case Content: return ContentFact{};
    default: return std::monostate{};
  }
}

bool has_product(const Region& region) {
  bool found = false;
  for_each_op(region, [&](const Op& op) { found |= op.kind == OpKind::Dot; });
  return found;
}

int axis_after_reshape(const Shape& from, const Shape& to, int axis) {
  const int64_t before = lane_count({from.begin(), from.begin() + axis});
  int64_t passed = 1;
  for (size_t target = 0; target < to.size(); passed *= to[target++]) {
    if (passed == before && to[target] == from[axis]) return static_cast<int>(target);
  }
  return kNoAxis;
}

}  // namespace tilebound::ir

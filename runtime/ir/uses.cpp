#include "runtime/ir/uses.h"

namespace tilebound::ir {

std::map<Value, int> count_uses(const Region& region) {
  std::map<Value, int> uses;
  const auto count_ending = [&](const Region& each) {
    for (const Value yield : each.yields) ++uses[yield];
    if (each.leave) ++uses[each.leave];
  };
  count_ending(region);
  for_each_op(region, [&](const Op& op) {
    for_each_operand(op, [&](Value operand) { ++uses[operand]; });
    for (const Region& inner : op.regions) count_ending(inner);
  });
  return uses;
}

}  // namespace tilebound::ir

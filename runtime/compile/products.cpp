#include "runtime/compile/products.h"

namespace tilebound::compile {

using enum ir::OpKind;

bool has_product(const ir::Region& region) {
  bool found = false;
  ir::for_each_op(region, [&](const ir::Op& op) { found |= op.kind == Dot; });
  return found;
}

const ir::Op* load_behind(const plan::Structure& structure, ir::Value operand) {
  const ir::Op* op = structure.definition(operand);
  while (op != nullptr && (op->kind == Permute || op->kind == Pad || op->kind == Reshape)) {
    op = structure.definition(op->operands[0]);
  }
  return op != nullptr && op->kind == Load ? op : nullptr;
}

}  // namespace tilebound::compile

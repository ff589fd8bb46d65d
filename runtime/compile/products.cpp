#include "runtime/compile/products.h"

namespace tilebound::compile {

bool has_product(const ir::Region& region) {
  bool found = false;
  ir::for_each_op(region, [&](const ir::Op& op) { found |= op.kind == ir::OpKind::Dot; });
  return found;
}

}  // namespace tilebound::compile

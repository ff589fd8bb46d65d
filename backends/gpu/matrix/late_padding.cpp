#include "backends/gpu/matrix/late_padding.h"

#include <algorithm>
#include <map>

#include "runtime/ir/arithmetic.h"
#include "runtime/ir/uses.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

class Rewriter {
 public:
  explicit Rewriter(ir::Program& program) : program_(program), uses_(ir::count_uses(program.body)) {
    ir::for_each_op(std::as_const(program.body), [&](const ir::Op& op) {
      if (op.kind == OpKind::Constant) constants_[op.result()] = op.as<ir::Literal>().bits;
    });
  }

  void rewrite(ir::Region& region) {
    const bool has_product = std::ranges::count(region.ops, OpKind::Dot, &ir::Op::kind) != 0;
    std::vector<ir::Op> ops;
    for (ir::Op& op : region.ops) {
      for (ir::Region& inner : op.regions) rewrite(inner);
      ops.push_back(std::move(op));
      if (has_product && ops.size() > 1 && pads_for_fold(ops[ops.size() - 2], ops.back()))
        split(ops);
    }
    region.ops = std::move(ops);
  }

 private:
  bool pads_for_fold(const ir::Op& pad, const ir::Op& fold) const {
    if (pad.kind != OpKind::Pad || fold.kind != OpKind::Reduce) return false;
    if (fold.operands[0] != pad.result() || uses_.at(pad.result()) != 1) return false;
    const auto filler = constants_.find(pad.operands[1]);
    const ir::DType dtype = program_.type_of(pad.result()).dtype;
    return filler != constants_.end() &&
           filler->second == ir::identity_of(fold.as<ir::Fold>().combiner, dtype);
  }

  /// The last two ops are the padding and the fold.
  void split(std::vector<ir::Op>& ops) {
    ir::Op& fold = ops.back();
    ir::Op& pad = ops[ops.size() - 2];
    const int axis = fold.as<ir::Fold>().axis;
    ir::Mask& early = pad.as<ir::Padding>().mask;
    ir::Padding late;
    for (ir::Interval interval : early.intervals) {
      if (interval.axis == axis) continue;
      if (interval.axis > axis) --interval.axis;
      late.mask.intervals.push_back(interval);
    }
    if (late.mask.is_whole()) return;
    std::erase_if(early.intervals, [&](const ir::Interval& each) { return each.axis != axis; });
    const Value folded = program_.add_value(ir::Type(program_.type_of(fold.result())));
    ir::Op after{OpKind::Pad,  {folded, pad.operands[1]}, fold.results, std::move(late), {},
                 fold.location};
    fold.results = {folded};
    if (early.is_whole()) {
      fold.operands[0] = pad.operands[0];
      ops.erase(ops.end() - 2);
    }
    ops.push_back(std::move(after));
  }

  ir::Program& program_;
  std::map<Value, ir::Bits> constants_;
  std::map<Value, int> uses_;
};

}  // namespace

void pad_after_folds(ir::Program& program) { Rewriter(program).rewrite(program.body); }

}  // namespace tilebound::gpu::matrix

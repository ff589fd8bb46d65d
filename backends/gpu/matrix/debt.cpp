#include "backends/gpu/matrix/debt.h"

#include <algorithm>
#include <bit>

namespace tilebound::gpu::matrix {

using ir::DType;
using ir::OpKind;

Debt::Debt(Block& block, Values& values, const Pipeline& pipeline, const Task& task,
           const Overlap& overlap, GroupProduct product)
    : block_(block),
      values_(values),
      task_(task),
      overlap_(overlap),
      product_(std::move(product)),
      plan_(pipeline.products.at(overlap.last)),
      feed_(*std::ranges::find(pipeline.feeds, plan_.operands[1].load, &Transfer::op)) {
  ThreadBuilder& builder = block.builder;
  const auto variables = [&](size_t count, DType dtype) {
    return builder.copy(Registers(count, builder.constant(dtype, 0)));
  };
  is_owed_ = variables(1, DType::Bool)[0];
  address_ = variables(1, DType::I32)[0];
  handover_ = variables(1, DType::I32)[0];
  const ProductShape& shape = plan_.shape;
  const int bytes = ir::bytes_of(shape.element);
  words_ = variables(shape.rows * shape.depth * bytes / 4 / block.threads,
                     bytes < 4 ? DType::U32 : shape.element);
  if (overlap.factor) factors_ = variables(Slots(plan_.layout).along(0).size(), DType::F32);
}

void Debt::incur(const Tile& a, const Stage& b) {
  ThreadBuilder& builder = block_.builder;
  builder.assign({is_owed_, address_, handover_}, {builder.boolean(true), b.address, b.handover});
  builder.assign(words_, product_.words_of(a));
  if (!overlap_.factor) return;
  const Registers slots = values_.tile(overlap_.factor, plan_.layout).slots;
  for (size_t row = 0; row < factors_.size(); ++row)
    builder.assign({factors_[row]}, {slots[row * slots.size() / factors_.size()]});
}

void Debt::start(ir::Value sums) const {
  const PanelTile b(block_, feed_.panels, block_.builder.copy({address_})[0]);
  Registers slots = values_.tile(sums).slots;
  if (overlap_.factor) rescale(slots);
  product_.start(nullptr, words_, plan_.operands[1].is_transposed ? b.transposed() : b, slots, 0,
                 plan_.shape.columns);
}

// A softmax's factor is 1 unless its row has a new maximum, which grows rarer with every trip.
void Debt::rescale(const Registers& sums) const {
  ThreadBuilder& builder = block_.builder;
  const Registers factors = builder.copy(factors_);
  const Register one = builder.constant(DType::F32, std::bit_cast<uint32_t>(1.0F));
  Register changes = builder.boolean(false);
  for (const Register factor : factors)
    changes = builder.binary(OpKind::Or, changes, builder.binary(OpKind::NotEqual, factor, one));
  builder.branch(builder.any_in_wave(changes), [&] {
    Registers scaled = builder.copy(sums);
    for (size_t slot = 0; slot < sums.size(); ++slot) {
      const Register factor = factors[slot * factors.size() / sums.size()];
      scaled[slot] = builder.binary(OpKind::Mul, scaled[slot], factor);
    }
    builder.assign(sums, scaled);
  });
}

void Debt::await(ir::Value sums) const {
  product_.await(values_.tile(sums).slots, words_, 0);
  hand_over(block_, task_, feed_, handover_);
}

void Debt::pay(ir::Value sums) const {
  block_.builder.branch(is_owed_, [&] {
    start(sums);
    await(sums);
  });
}

}  // namespace tilebound::gpu::matrix

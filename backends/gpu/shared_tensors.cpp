#include "backends/gpu/shared_tensors.h"

#include <algorithm>

namespace tilebound::gpu {
namespace {

using ir::OpKind;

int64_t constant_of(const ir::Program& program, ir::Value value) {
  const auto defines = [&](const ir::Op& op) {
    return op.kind == OpKind::Constant && op.result() == value;
  };
  const auto found = std::ranges::find_if(program.body.ops, defines);
  ensure(found != program.body.ops.end(), "a shared tensor's shape is not constant");
  return static_cast<int64_t>(found->as<ir::Literal>().bits);
}

/// A store of half a byte reads the other half, which must not be one that nothing has written.
void clear(Block& block, int64_t start, int64_t bytes) {
  ThreadBuilder& builder = block.builder;
  const Register zero = builder.constant(ir::DType::U32, 0);
  const Register own = builder.binary(OpKind::Mul, block.thread, kVectorBytes);
  for (int64_t done = 0; done < bytes; done += int64_t{block.threads} * kVectorBytes) {
    builder.emit({.code = Code::Store,
                  .operands = {builder.add(block.shared_base, own), zero, zero, zero, zero},
                  .when = builder.binary(OpKind::Less, own, bytes - done),
                  .immediate = start + done,
                  .space = Space::Shared});
  }
  block.shared.barrier();
}

}  // namespace

Register SharedPlace::address(Block& block, Register offset) const {
  ThreadBuilder& builder = block.builder;
  const Register flips =
      builder.binary(OpKind::And, builder.binary(OpKind::ShiftRight, offset, shift), mask);
  return builder.add(builder.binary(OpKind::Add, block.shared_base, start),
                     builder.binary(OpKind::Xor, offset, flips));
}

std::map<int, SharedPlace> place_shared_tensors(Block& block, const ir::Program& program,
                                                const Schedule& schedule) {
  std::map<int, int64_t> widest;
  for (const auto& [op, layout] : schedule.op_layouts) {
    if (!ir::is_access(op->kind)) continue;
    const auto& access = op->as<ir::Access>();
    const ir::Tensor& tensor = program.tensors[access.tensor];
    if (tensor.kind != ir::Tensor::Kind::Shared) continue;
    const int64_t run = std::min<int64_t>(layout.run(access.vector_axis), access.vector);
    int64_t& bytes = widest.try_emplace(access.tensor, kBankBytes).first->second;
    bytes = std::max(bytes, run * ir::bits_of(tensor.dtype) / 8);
  }

  std::map<int, SharedPlace> places;
  for (const auto& [number, unit] : widest) {
    const ir::Tensor& tensor = program.tensors[number];
    ir::Shape shape;
    for (const ir::Value length : tensor.lengths) shape.push_back(constant_of(program, length));
    // Far past any GPU's shared memory, and far from overflow.
    const int64_t elements = std::min(ir::lane_count(shape), ir::kSizeLimit);
    const int64_t periods = (elements * ir::bits_of(tensor.dtype) - 1) / (8 * kBankPeriod) + 1;
    const int64_t row_bytes =
        std::min(shape.empty() ? 1 : shape.back(), elements) * ir::bits_of(tensor.dtype) / 8;
    // Rows that are an odd number of periods long differ in the lowest bit above the period.
    const int64_t row_unit = std::max<int64_t>(row_bytes & -row_bytes, kBankPeriod);
    const SharedPlace place{block.shared.set_aside(periods * kBankPeriod),
                            bits_for(row_unit) - bits_for(unit), kBankPeriod - unit};
    if (ir::is_packed(tensor.dtype)) clear(block, place.start, periods * kBankPeriod);
    places.emplace(number, place);
  }
  return places;
}

}  // namespace tilebound::gpu

// Runs one elementwise op over arrays, in code for a chosen instruction set.
#pragma once

#include <gtest/gtest.h>

#include <cstring>

#include "backends/cpu/backend.h"
#include "backends/cpu/isa.h"
#include "runtime/ir/arithmetic.h"
#include "runtime/ir/builder.h"
#include "runtime/ir/text.h"

namespace tilebound::cpu {

/// out[k] = kind(x[k], ...), in tiles of `shape`, which has rank 1 or 0. The argument is the
/// length.
inline std::string elementwise_program(ir::OpKind kind, ir::DType operand, int arity,
                                       ir::DType result, const ir::Shape& shape) {
  using enum ir::OpKind;
  ir::Program program{.name = "map"};
  ir::Builder b(program);
  const ir::Value length = b.input(ir::DType::I64, "N");
  const ir::Value zero = b.integer(0);
  const ir::Value one = b.integer(1);
  for (int k = 0; k <= arity; ++k) {
    program.tensors.push_back({.name = "t" + std::to_string(k),
                               .dtype = k < arity ? operand : result,
                               .kind = k < arity ? ir::Tensor::Kind::In : ir::Tensor::Kind::Out,
                               .lengths = {length},
                               .strides = {one},
                               .storage = k});
  }
  const ir::Value n = b.open({ir::Type{}})[0];
  const ir::Value extent = b.integer(ir::lane_count(shape));
  const ir::Value start = b.binary(Mul, n, extent);
  ir::Access access{.shape = shape, .axes = {{{start, ir::kNoAxis, 0, zero, length}, one}}};
  if (!shape.empty()) {
    access.axes[0].bound.lane_axis = access.vector_axis = 0;
    access.axes[0].bound.step = 1;
    access.mask.intervals = {{.end = b.binary(Min, b.binary(Sub, length, start), extent)}};
  }
  std::vector<ir::Value> operands;
  for (; access.tensor < arity; ++access.tensor) {
    operands.push_back(b.add(Load, {}, {{operand, shape}}, access)[0]);
  }
  b.add(Store, b.add(kind, operands, {{result, shape}}), {}, access);
  ir::Region body = b.close({});
  const ir::Value blocks = b.input(ir::DType::I64, "blocks");
  b.add(BlockLoop, {}, {}, ir::Grid{.ranges = {{"n", zero, blocks, one, blocks}}},
        {std::move(body)});
  return ir::print_program(program);
}

using Column = std::vector<ir::Bits>;

class Memory {
 public:
  /// Each element is or-ed in as a word, so there is room for a word after the last.
  Memory(ir::DType dtype, const Column& values)
      : dtype_(dtype),
        bits_(ir::bits_of(dtype)),
        bytes_(values.size() * bits_ / 8 + sizeof(ir::Bits)) {
    for (size_t k = 0; k < values.size(); ++k) {
      const ir::Bits word = word_at(k) | (values[k] & ~ir::Bits{0} >> (64 - bits_))
                                             << k * bits_ % 8;
      std::memcpy(&bytes_[k * bits_ / 8], &word, sizeof word);
    }
  }

  uint64_t address() {
    return reinterpret_cast<uint64_t>(bytes_.data()) * (ir::is_packed(dtype_) ? 2 : 1);
  }
  ir::Bits operator[](size_t k) const {
    return ir::from_memory(dtype_, word_at(k) >> k * bits_ % 8);
  }

 private:
  ir::Bits word_at(size_t k) const {
    ir::Bits word = 0;
    std::memcpy(&word, &bytes_[k * bits_ / 8], sizeof word);
    return word;
  }

  ir::DType dtype_;
  size_t bits_;
  std::vector<char> bytes_;
};

/// A test for each instruction set, which is skipped where the host lacks it.
class OnEachIsa : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!runs_on_host(isa_named(GetParam()))) GTEST_SKIP() << "the host lacks " << GetParam();
  }

  Column map(ir::OpKind kind, ir::DType operand, ir::DType result,
             const std::vector<Column>& inputs, const ir::Shape& shape = {250}) {
    const size_t length = inputs[0].size();
    std::vector<Memory> tensors;
    for (const Column& input : inputs) tensors.emplace_back(operand, input);
    tensors.emplace_back(result, Column(length));

    std::vector<uint64_t> slots;
    for (Memory& tensor : tensors) slots.push_back(tensor.address());
    slots.insert(slots.end(), {length, (length - 1) / ir::lane_count(shape) + 1});
    const std::string program =
        elementwise_program(kind, operand, static_cast<int>(inputs.size()), result, shape);
    device_->load(backend_.compile({program, GetParam()}).artifact, 1)
        ->launch({.slots = slots.data()});

    Column output;
    for (size_t k = 0; k < length; ++k) output.push_back(tensors.back()[k]);
    return output;
  }

 private:
  Backend backend_{sdk::Context()};
  std::unique_ptr<sdk::Device> device_ = backend_.open_device(0);
};

inline auto every_isa() {
  std::vector<const char*> names;
  for (const Isa& isa : all_isas()) names.push_back(isa.name);
  return testing::ValuesIn(names);
}

inline std::string isa_name(const testing::TestParamInfo<const char*>& info) { return info.param; }

}  // namespace tilebound::cpu

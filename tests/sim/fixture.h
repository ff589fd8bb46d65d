#pragma once

#include <gmock/gmock.h>

#include "backends/sim/simulator.h"

namespace tilebound::sim {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using gpu::Space;
using ir::DType;
using ir::OpKind;
using testing::AllOf;
using testing::HasSubstr;

class Device final : public sdk::HostDevice {
  std::unique_ptr<sdk::Executable> load(std::string_view, uint64_t) override { return {}; }
};

/// Two waves, over `y: InOut[i32, 1]` with an element and a shared word for each thread.
class Simulator : public testing::TestWithParam<int> {
 protected:
  Register add(Instruction instruction, DType dtype = DType::I32) {
    instruction.results = {Register{static_cast<uint32_t>(kernel.dtypes.size())}};
    kernel.dtypes.push_back(dtype);
    kernel.body.push_back(instruction);
    return instruction.results[0];
  }
  Register constant(int64_t value, DType dtype = DType::I32) {
    return add({.code = Code::Constant, .immediate = value}, dtype);
  }
  Register compute(OpKind kind, std::vector<Register> operands, DType dtype = DType::I32) {
    return add({.code = Code::Compute, .operands = std::move(operands), .operation = kind}, dtype);
  }
  Register below(Register value, int limit) {
    return compute(OpKind::Less, {value, constant(limit)}, DType::Bool);
  }
  Register flipped(int bits) { return compute(OpKind::Xor, {thread, constant(bits)}); }
  Register address(Space space, Register element) {
    const Register bytes = compute(OpKind::Mul, {element, constant(4)});
    if (space == Space::Shared) return bytes;
    const Register base = add({.code = Code::Parameter}, DType::I64);
    return compute(OpKind::Add, {base, compute(OpKind::Cast, {bytes}, DType::I64)}, DType::I64);
  }
  Register load(Space space, Register element) {
    return add({.code = Code::Load, .operands = {address(space, element)}, .space = space});
  }
  void store(Space space, Register element, std::vector<Register> values) {
    values.insert(values.begin(), address(space, element));
    kernel.body.push_back({.code = Code::Store, .operands = values, .space = space});
  }
  void barrier(gpu::Scope scope = gpu::Scope::Block) {
    kernel.body.push_back({.code = Code::Barrier, .scope = scope});
  }
  /// Moves the instructions from `first` on into a new one.
  void enclose(size_t first, Instruction outer) {
    outer.body.assign(kernel.body.begin() + first, kernel.body.end());
    kernel.body.resize(first);
    kernel.body.push_back(outer);
  }
  void enclose_last(Register condition) {
    enclose(kernel.body.size() - 1, {.code = Code::If, .operands = {condition}});
  }

  /// The error's message, or nothing.
  std::string run(int64_t length = 0, int64_t stride = 1) {
    const std::vector<sdk::TensorMemory> tensors = {
        {declared, reinterpret_cast<uintptr_t>(y.data()), {length ? length : threads}, {stride}}};
    try {
      simulate(kernel, recipe, wave, {{}, tensors, device, 9});
    } catch (const Error& error) {
      return error.render("", "");
    }
    return "";
  }

  int wave = GetParam();
  int threads = 2 * wave;
  gpu::Kernel kernel;
  gpu::Recipe recipe{.threads = threads,
                     .shared_bytes = 4 * threads,
                     .slots = {{gpu::Slot::Kind::Address, 0}},
                     .max_grid = {3, 1, 1}};
  Register thread = add({.code = Code::ThreadId});
  ir::Tensor declared{"y", DType::I32, ir::Tensor::Kind::InOut};
  alignas(16) std::array<int32_t, 256> y = {};
  Device device;
};

}  // namespace tilebound::sim

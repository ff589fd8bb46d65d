// What the AMDGPU intrinsics do, by AMD's instruction set manuals. It shares nothing with the
// lowering or with `sim`, so that a mistake in their lane maps shows.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>

namespace tilebound::amdgpu {

/// One thread's call. Each value lies as it would in memory.
struct Call {
  using Value = std::array<uint8_t, 32>;

  template <typename T>
  T argument(size_t index) const {
    T value;
    std::memcpy(&value, arguments[index].data(), sizeof value);
    return value;
  }
  template <typename T>
  void give(T value, size_t item = 0) {
    std::memcpy(&result[item * sizeof value], static_cast<const void*>(&value), sizeof value);
  }

  Value result;
  std::array<Value, 6> arguments;
};

/// Where a thread is.
struct Position {
  uint32_t thread = 0;
  std::array<uint32_t, 3> workgroup = {};
  const uint64_t* arguments = nullptr;  ///< Of its kernel.
};

/// One of the two functions is set, unless it `is_barrier`.
struct Intrinsic {
  std::function<void(Call&, const Position&)> of_thread;
  std::function<void(std::span<Call* const> lanes)> of_wave;
  bool is_barrier = false;
};

/// `name` follows "llvm.amdgcn.". Throws for one that is not modelled.
Intrinsic intrinsic_named(const std::string& name);

}  // namespace tilebound::amdgpu

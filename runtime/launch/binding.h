// A launch's arguments, read against the kernel's parameters.
#pragma once

#include "runtime/launch/module.h"
#include "runtime/launch/view.h"

namespace tilebound::launch {

/// A vector on the stack, whose room is left uninitialised. Its user knows that it has enough.
template <typename T, size_t Capacity>
class StackVector {
 public:
  StackVector() {}  // NOLINT(modernize-use-equals-default): that would let it be zeroed

  /// Adds `count` items, and returns the first.
  T* extend(size_t count = 1) { return items_.data() + std::exchange(size_, size_ + count); }
  void push_back(const T& item) { items_[size_++] = item; }

  void clear() { size_ = 0; }

  size_t size() const { return size_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  std::span<const T> items() const { return {items_.data(), size_}; }

 private:
  size_t size_ = 0;
  std::array<T, Capacity> items_;
};

/// An explanation touches no memory, so it takes placeholders, and tensors on any one device.
enum class Purpose : uint8_t { Run, Explain };

/// The trips of one range of the grid that lie between two fractions of them all.
struct Share {
  size_t axis;
  double from;
  double to;
};

struct Binding {
  /// Checks each argument by itself. Throws `type` or `limit`.
  Binding(const Kernel& kernel, Arguments arguments, Purpose purpose) {
    read(kernel, arguments, purpose);
  }
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  void read(const Kernel& kernel, Arguments arguments, Purpose purpose);
  /// Gives each open constant its value.
  void take(const Choice& choice) {
    for (const OpenConstant& open : open_constants.items()) {
      constants[open.number] = open.parameter->tune_keys[choice.picks[open.number]];
    }
  }
  /// A hash that is shared by launches with the same dtypes, given constants and unit axes, and
  /// whose lengths and `Index` arguments lie between the same powers of two.
  uint64_t size_class(const Kernel& kernel) const;

  /// A `tune(...)` parameter that was given no argument.
  struct OpenConstant {
    const Parameter* parameter;
    size_t number;  ///< Its place in `constants`.
  };

  struct Tensor {
    const Parameter* parameter;
    const tb_tensor* descriptor;
    /// What is in memory. Its strides lie in `inputs`, right after the whole tensor's lengths.
    View view;
    const int64_t* start;  ///< Where `view` lies in the whole tensor.

    /// As the kernel sees it, and as if it all were in memory. It is not measured.
    View whole() const {
      const uint64_t origin = view.is_empty ? 0 : view.origin - view.distance_to(start);
      return {origin, view.strides - view.rank, view.strides, view.rank, view.width};
    }

    const std::string& name() const { return parameter->declared.name; }
    bool is_placeholder() const { return (descriptor->flags & TB_TENSOR_PLACEHOLDER) != 0; }
  };

  StackVector<compile::TensorKey, compile::kMaxParameters> keys;
  StackVector<Tensor, compile::kMaxParameters> tensors;
  StackVector<compile::ConstantKey, compile::kMaxParameters> constants;
  StackVector<OpenConstant, compile::kMaxParameters> open_constants;
  StackVector<ir::Bits, compile::kMaxInputs> inputs;

  /// It has a share, or a tensor that holds only a region.
  bool is_confined;
  StackVector<Share, ir::kMaxGridRank> shares;
  StackVector<int64_t, compile::kMaxParameters * 2 * ir::kMaxRank> regions;

 private:
  void confine();
};

/// Throws if there are more arguments than parameters.
void check_count(const Kernel& kernel, Arguments arguments);
/// Throws unless a tensor parameter takes `dtype`.
ir::DType read_dtype(const Parameter& parameter, tb_dtype dtype);
/// The value of a `Const` parameter.
compile::ConstantKey read_constant(const Parameter& parameter, const tb_arg& argument);

inline host::Memory from_public(const tb_memory& memory) {
  return {memory.kind == 0 ? host::Memory::Host : memory.kind, memory.index};
}

}  // namespace tilebound::launch

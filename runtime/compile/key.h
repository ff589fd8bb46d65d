// What tells one specialisation of a kernel from another.
#pragma once

#include "runtime/compile/hints.h"
#include "runtime/language/module.h"

namespace tilebound::host {
class Device;
}

namespace tilebound::compile {

struct TensorKey {
  ir::DType dtype;
  uint8_t storage;  ///< As in `ir::Tensor`.

  bool operator==(const TensorKey&) const = default;
};

/// A `language::Constant` that needs no allocation. No argument is a string, so one is
/// known by its place in the parameter's `tune(...)`, or is its default.
struct ConstantKey {
  enum class Kind : uint8_t { Integer, Real, Bool, DType, String };

  Kind kind;
  uint64_t bits;

  bool operator==(const ConstantKey&) const = default;
};

ConstantKey key_of_candidate(const language::Parameter& parameter, size_t place);
language::Constant constant_of(const ConstantKey& key, const language::Parameter& parameter);

/// What decides a launch's specialisation.
struct Request {
  std::span<const TensorKey> tensors;
  std::span<const ConstantKey> constants;
  bool is_for_reference = false;
  /// The launch inputs, which decide each `const(e)`. With none, sizes get stand-ins.
  std::optional<std::span<const ir::Bits>> inputs;
  Hints hints{};
  /// Chooses among a bundle's targets. With none, the kernel's source is used.
  const host::Device* device = nullptr;
  /// For one share of the grid, or for tensors that hold only a region.
  bool is_confined = false;
  /// The inputs serve only `const(e)`, so they need not keep the stated facts.
  bool has_made_up_inputs = false;
};

/// All that a specialisation keeps of its request, but for the values of `const(e)`.
struct Key {
  std::vector<TensorKey> tensors;
  std::vector<ConstantKey> constants;
  Hints hints{};
  bool is_for_reference = false;
  bool is_confined = false;

  static Key of(const Request& request);
  bool matches(const Request& request) const;
};

/// Each `const(e)` of a kernel, with the value that it was lowered for.
class Pins {
 public:
  struct Pin {
    std::string text;  ///< The `e`, as it was written.
    std::optional<int64_t> value;

    /// Such as "const(next_pow2(N)) is 128".
    std::string to_string() const;
  };

  Pins() = default;
  /// `program` is lowered or checked.
  explicit Pins(const ir::Program& program);

  bool hold(std::span<const ir::Bits> launch_inputs) const;
  const std::vector<Pin>& list() const { return list_; }

  /// The `Require`s of `program` that pin a value, each condition once.
  static std::vector<const ir::Op*> find(const ir::Program& program);

 private:
  ir::ScalarProgram conditions_;
  std::vector<Pin> list_;
};

/// As `--instance` takes it, such as "matmul a=bf16 b=bf16 out=f32 BK=32".
std::string describe_instance(const language::Kernel& kernel, const Key& key);
/// What else sets it apart, such as "`out` is `x`" and "threads=128".
std::vector<std::string> describe_form(const language::Kernel& kernel, const Key& key);

}  // namespace tilebound::compile

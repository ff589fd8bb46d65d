// A kernel with its dtypes, constants and in-place pattern fixed.
#pragma once

#include <exception>

#include "runtime/compile/hints.h"
#include "runtime/compile/repack.h"
#include "runtime/compile/variant.h"
#include "runtime/language/module.h"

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
};

class Specialisation {
 public:
  /// Throws if the kernel cannot be lowered.
  Specialisation(const language::Module& module, const language::Kernel& kernel,
                 const Request& request, SharedSource source);

  /// `plain`, with some inputs repacked.
  Specialisation(const Specialisation& plain, std::span<const Repack> repacks);

  bool serves(const Request& request) const;

  /// The one to use on a backend with this `product_row_alignment`, which is often this one.
  const Specialisation& with_paying_repacks(std::span<const ir::Bits> inputs,
                                            size_t row_alignment) const {
    return row_alignment == 0 || operands_.empty() ? *this : find_repacked(inputs, row_alignment);
  }
  /// By tensor parameter, or empty.
  const std::vector<Repack>& repacks() const { return repacks_; }
  const Hints& hints() const { return hints_; }

  /// Throws why no launch could be safe, if that is so. Nothing below may be used until it passes.
  void raise_refusal() const {
    if (refusal_) [[unlikely]]
      std::rethrow_exception(refusal_);
  }
  /// Throws unless a launch with these inputs is safe.
  void check_launch(std::span<const ir::Bits> inputs) const;
  const plan::Checked& checked() const { return checked_; }
  std::span<const ir::Tensor> scratch() const {
    return std::span(checked_.program.tensors).subspan(tensors_.size(), scratch_count_);
  }
  /// Each `const(e)` that it is for, as it was written.
  const std::vector<std::string>& pins() const { return pin_texts_; }

  /// From the launch inputs to each size fact, and then each scratch tensor's lengths and strides.
  const ir::ScalarProgram& sizes() const { return sizes_; }
  /// The axes of a tensor parameter, as bits, whose stride serves only to step along that axis.
  /// Where such an axis has no second position, no value of the stride changes anything.
  unsigned private_strides(size_t tensor) const { return private_strides_[tensor]; }

  /// Whether anything about a launch depends on more of an address than `address % kAddressPeriod`.
  bool reads_whole_addresses() const { return reads_whole_addresses_; }
  static constexpr uint64_t kAddressPeriod = 256;

  Facts no_facts() const { return Facts(tensors_.size() + scratch_count_); }
  /// The variant for `facts`, or once there are `kMaxVariants`, for some of them.
  const Variant& variant_for(const Facts& facts) const {
    const Variant* variant = find_variant(facts);
    return variant != nullptr ? *variant : add_or_share_variant(facts);
  }

 private:
  void keep_pins(const ir::Program& lowered);
  void prove(ir::Program lowered);
  void check(ir::Program lowered);
  const Specialisation& find_repacked(std::span<const ir::Bits> inputs, size_t row_alignment) const;
  const Variant* find_variant(const Facts& facts) const {
    return variants_.find([&](const Variant& variant) { return variant.facts() == facts; });
  }
  const Variant& add_or_share_variant(const Facts& facts) const;

  std::vector<TensorKey> tensors_;
  std::vector<ConstantKey> constants_;
  bool is_for_reference_;
  Hints hints_;
  ir::ScalarProgram pins_;
  std::exception_ptr refusal_;
  ir::ScalarProgram sizes_;
  size_t scratch_count_ = 0;
  std::vector<uint8_t> private_strides_;
  bool reads_whole_addresses_ = false;
  ClusterCheck clusters_;
  ProductOperands operands_;
  mutable host::AppendList<Variant> variants_;
  mutable std::atomic<size_t> variant_count_ = 0;
  mutable std::mutex mutex_;
  plan::Checked checked_;
  std::vector<std::string> pin_texts_;
  SharedSource source_;

  std::vector<Repack> repacks_;
  ir::Program lowered_;  ///< Kept only where there are `operands_`.
  mutable host::AppendList<Specialisation> repacked_;
};

/// All of one kernel's. Finding one that exists neither allocates nor locks.
class Specialisations {
 public:
  Specialisations(const language::Module& module, const language::Kernel& kernel,
                  SharedSource source)
      : module_(module), kernel_(kernel), source_(std::move(source)) {}

  const Specialisation& find(const Request& request) const {
    const Specialisation* found = latest_.load(std::memory_order_acquire);
    if (found == nullptr || !found->serves(request)) found = &find_or_add(request);
    found->raise_refusal();
    return *found;
  }

 private:
  const Specialisation& find_or_add(const Request& request) const;

  const language::Module& module_;
  const language::Kernel& kernel_;
  SharedSource source_;
  mutable std::atomic<const Specialisation*> latest_ = nullptr;
  mutable host::AppendList<Specialisation> all_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::compile

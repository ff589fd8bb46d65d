// A kernel with its dtypes, constants and in-place pattern fixed.
#pragma once

#include <exception>

#include "runtime/compile/variant.h"
#include "runtime/plan/reach.h"

namespace tilebound::compile {

namespace bundle {
class Bundle;
class HeldKernel;
}  // namespace bundle
namespace retile {
class Forms;
}

/// It is proved from the source, or read from a bundle. A launch cannot tell which.
class Specialisation {
 public:
  /// Throws if the kernel cannot be lowered.
  Specialisation(const Source& source, const language::Kernel& kernel, const Request& request);

  /// `plain`, with some inputs repacked, or with blocks that share their tiles.
  Specialisation(const Specialisation& plain, std::span<const Repack> repacks, bool shares_tiles);

  using Retiling = std::shared_ptr<const bundle::Retiling>;
  /// `plain` with other tiles, as `rewrite` gives or refuses it.
  Specialisation(const Specialisation& plain, Retiling retiling,
                 const std::function<ir::Program()>& rewrite);

  /// Where in a bundle it lies.
  struct Origin {
    const bundle::HeldKernel* kernel = nullptr;
    const bundle::StoredSpecialisation* stored = nullptr;
    const bundle::Form* form = nullptr;
  };
  Specialisation(const Origin& origin, Pins pins, Retiling retiling = {});
  ~Specialisation();

  const Key& key() const { return key_; }
  const Hints& hints() const { return key_.hints; }
  const Pins& pins() const { return pins_; }
  bool serves(const Request& request) const {
    return key_.matches(request) && (!request.inputs || pins_.hold(*request.inputs));
  }

  /// The one to use on a backend with this preference, which is often this one.
  const Specialisation& with_paying_repacks(std::span<const ir::Bits> inputs,
                                            RowPreference preference) const {
    return preference.alignment == 0 || operands_.empty() ? *this
                                                          : find_repacked(inputs, preference);
  }
  /// By tensor parameter, or empty.
  const std::vector<Repack>& repacks() const { return repacks_; }

  /// Its forms with other tiles. Null if it can have none.
  const retile::Forms* retiled_forms() const { return retiled_forms_.get(); }
  /// Null if it has the author's tiles.
  const bundle::Retiling* retiling() const { return retiling_.get(); }

  /// Throws why no launch could be safe, if that is so. Nothing below may be used until it passes.
  void raise_refusal() const {
    if (refusal_) [[unlikely]]
      std::rethrow_exception(refusal_);
  }
  /// Throws unless a launch with these inputs is safe.
  void check_launch(std::span<const ir::Bits> inputs) const;
  const bundle::Proof& proof() const { return proof_; }
  const plan::Checked& checked() const { return proof_.checked; }
  std::span<const ir::Tensor> scratch() const {
    return std::span(checked().program.tensors).subspan(key_.tensors.size(), scratch_count_);
  }

  /// What its blocks touch. It is worked out when it is first asked for.
  const plan::Reach& reach() const {
    std::call_once(has_reach_, [this] { reach_.emplace(checked().program); });
    return *reach_;
  }

  /// From the launch inputs to each size fact, and then each scratch tensor's lengths and strides.
  const ir::ScalarProgram& sizes() const { return sizes_; }
  /// The axes of a tensor parameter, as bits, whose stride serves only to step along that axis.
  /// Where such an axis has no second position, no value of the stride changes anything.
  unsigned private_strides(size_t tensor) const { return proof_.private_strides[tensor]; }

  /// Whether anything about a launch depends on more of an address than `address % kAddressPeriod`.
  bool reads_whole_addresses() const { return proof_.reads_whole_addresses; }
  static constexpr uint64_t kAddressPeriod = 256;

  Facts no_facts() const { return Facts(key_.tensors.size() + scratch_count_); }
  /// The variant for `facts`. In a bundle, or once there are `kMaxVariants`, it is the one for the
  /// most of them.
  const Variant& variant_for(const Facts& facts) const {
    const Variant* variant = find_variant(facts);
    return variant != nullptr ? *variant : add_or_share_variant(facts);
  }

 private:
  void take(ir::Program lowered);
  void prove(ir::Program lowered);
  void check(ir::Program lowered);
  void flatten_sizes();
  const Specialisation& find_repacked(std::span<const ir::Bits> inputs,
                                      RowPreference preference) const;
  const Variant* find_variant(const Facts& facts) const {
    return variants_.find([&](const Variant& variant) { return variant.facts() == facts; });
  }
  const Variant& add_or_share_variant(const Facts& facts) const;
  const Variant* find_held_variant(const Facts& facts) const;

  Key key_;
  Pins pins_;
  std::exception_ptr refusal_;
  ir::ScalarProgram sizes_;
  size_t scratch_count_ = 0;
  ClusterCheck clusters_;
  ProductOperands operands_;
  bundle::Proof proof_;
  mutable host::AppendList<Variant> variants_;
  mutable std::atomic<size_t> variant_count_ = 0;
  mutable std::mutex mutex_;
  mutable std::once_flag has_reach_;
  mutable std::optional<plan::Reach> reach_;
  SharedSource source_;

  std::vector<Repack> repacks_;
  bool shares_tiles_ = false;
  mutable host::AppendList<Specialisation> repacked_;

  Retiling retiling_;
  std::unique_ptr<const retile::Forms> retiled_forms_;

  Origin origin_;
  std::vector<Facts> held_facts_;  ///< Of each of `origin_.form`'s variants.
};

/// All of one kernel's. Finding one that exists neither allocates nor locks.
class Specialisations {
 public:
  /// `held` is null unless the kernel is a bundle's.
  Specialisations(const Source& source, const language::Kernel& kernel,
                  const bundle::HeldKernel* held)
      : source_(source), kernel_(kernel), held_(held) {}

  const Specialisation& find(const Request& request) const {
    const Entry* found = latest_.load(std::memory_order_acquire);
    if (found == nullptr || !serves(*found, request)) found = &find_or_add(request);
    found->specialisation->raise_refusal();
    if (found->gap) [[unlikely]]
      std::rethrow_exception(found->gap);
    return *found->specialisation;
  }

 private:
  struct Entry {
    const host::Device* device;
    std::unique_ptr<const Specialisation> specialisation;
    std::exception_ptr gap;  ///< The bundle lacks it, and the device's backend has no compiler.
  };

  bool serves(const Entry& entry, const Request& request) const {
    return (held_ == nullptr || entry.device == request.device) &&
           entry.specialisation->serves(request);
  }
  const Entry& find_or_add(const Request& request) const;
  Entry make(const Request& request) const;

  const Source& source_;
  const language::Kernel& kernel_;
  const bundle::HeldKernel* held_;
  mutable std::atomic<const Entry*> latest_ = nullptr;
  mutable host::AppendList<Entry> all_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::compile

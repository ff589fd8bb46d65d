// A bundle that is open, and the kernels of it that have been asked for.
#pragma once

#include <mutex>

#include "runtime/compile/bundle/records.h"
#include "runtime/host/append_list.h"

namespace tilebound::compile::bundle {

class Bundle {
 public:
  /// Reads the index and the source's text, and decodes nothing of any kernel.
  explicit Bundle(const std::filesystem::path& path);

  const host::BundleFile file;
  const Index index;
  const std::shared_ptr<const host::SourceFile> source;

  /// The place in `index.targets` of the best that `device` can run. A diagnostic device may have
  /// none, since it works from the source; for any other that is a `target` error.
  std::optional<size_t> target_for(const host::Device& device) const;
};

/// Whatever it reads is checked against its parameters, and throws `io` if it does not fit them.
class HeldKernel {
 public:
  HeldKernel(const Bundle& owner, size_t number);

  const Bundle& bundle() const { return bundle_; }
  const language::Kernel& declared() const { return record_.declared; }

  Shelf read_shelf(size_t target) const;
  /// Null where `Bundle::target_for` gives none. After the first time, no lock.
  const Shelf* shelf_for(const host::Device& device) const;

  Pins read_pins(const StoredSpecialisation& specialisation) const;
  Retiling read_retiling(const Form& form) const;
  Proof read_proof(const Form& form) const;
  HostSide read_host_side(const Key& key, const StoredVariant& variant) const;

  /// Says that `shelf` has nothing for `key`, and that the backend cannot compile it.
  Error describe_gap(const Shelf& shelf, const Key& key, const Pins& pins,
                     std::string_view why_no_compiler) const;

 private:
  struct Chosen {
    const host::Device* device;
    std::optional<Shelf> shelf;
  };

  void expect(bool holds, std::string_view what) const;
  void check(const Key& key) const;
  void check(const Form& form, bool is_first) const;
  void check_inputs(const ir::Program& program) const;

  const Bundle& bundle_;
  KernelRecord record_;
  std::vector<const language::Parameter*> tensors_;
  std::vector<const language::Parameter*> constants_;
  size_t input_count_ = 0;
  mutable host::AppendList<Chosen> chosen_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::compile::bundle

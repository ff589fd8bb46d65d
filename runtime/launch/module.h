// A module and its kernels, ready to be launched.
#pragma once

#include <tilebound.h>

#include "runtime/compile/retile/occasion.h"
#include "runtime/compile/specialisation.h"
#include "runtime/launch/tunings.h"
#include "runtime/support/memo.h"

namespace tilebound::launch {

using Arguments = std::span<const tb_arg>;

inline tb_dtype to_public(ir::DType dtype) { return static_cast<tb_dtype>(dtype) + 1; }
inline bool is_dtype(tb_dtype dtype) { return dtype >= 1 && dtype <= ir::kDTypeCount; }
/// `dtype` must be one.
inline ir::DType from_public(tb_dtype dtype) { return static_cast<ir::DType>(dtype - 1); }

/// A parameter, with what a launch needs to know of it at hand.
struct Parameter {
  const language::Parameter& declared;
  language::Parameter::Kind kind;
  int rank;
  /// By `tb_dtype`, the half bytes of an element, or 0 where a tensor may not have that dtype.
  std::array<uint8_t, ir::kDTypeCount + 1> widths;
  std::vector<tb_arg> tune_values;
  std::vector<compile::ConstantKey> tune_keys;
  tb_param_info info;

  bool accepts(tb_dtype dtype) const { return is_dtype(dtype) && widths[dtype] != 0; }
};

class Kernel {
 public:
  /// `held` is null unless it is a bundle's.
  Kernel(const host::Host& owner, const compile::Source& text, const language::Kernel& kernel,
         const compile::bundle::HeldKernel* held = nullptr);

  const host::Host& host;
  const compile::Source& module;
  const language::Kernel& declared;
  const compile::SharedSource source;
  const std::vector<Parameter> parameters;
  const bool stays_ragged;  ///< `runtime.ragged` names it.
  const compile::retile::When retiles;
  const compile::Specialisations specialisations;
  const Tunings tunings;
  mutable Memo decisions;  ///< Of `CheckedLaunch`, as the next is.
  mutable Memo misfits;

  /// As `language::Kernel::batched`. Each form is made once, and lives as long as this kernel.
  const Kernel& batched(uint64_t along) const;

 private:
  struct Batched;
  mutable std::mutex batched_mutex_;
  mutable std::map<uint64_t, std::shared_ptr<const Batched>> batched_;
};

/// Its kernels are made as they are asked for, so a bundle costs only what is used of it.
class Module {
 public:
  Module(const host::Host& host, const std::string& name, std::string_view text,
         uint32_t first_line = 1);
  /// From a source file or a bundle.
  Module(const host::Host& host, const std::filesystem::path& path);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  const host::Host& host() const { return host_; }
  const compile::Source& source() const { return source_; }

  size_t kernel_count() const { return kernels_.size(); }
  const std::string& kernel_name(size_t number) const;
  /// Both throw `io` where the kernel's part of a bundle is damaged.
  const Kernel& kernel_at(size_t number) const;
  const Kernel& find_kernel(std::string_view name) const;

 private:
  struct Made;

  const host::Host& host_;
  std::unique_ptr<const compile::bundle::Bundle> bundle_;
  compile::Source source_;
  mutable std::vector<std::unique_ptr<const Made>> kernels_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::launch

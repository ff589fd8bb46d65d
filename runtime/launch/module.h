// A module and its kernels, ready to be launched.
#pragma once

#include <tilebound.h>

#include <deque>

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
  Kernel(const host::Host& owner, const language::Module& parsed, const language::Kernel& kernel,
         const compile::SharedSource& file);

  const host::Host& host;
  const language::Module& module;
  const language::Kernel& declared;
  const compile::SharedSource source;
  const std::vector<Parameter> parameters;
  const compile::Specialisations specialisations;
  const Tunings tunings;
  mutable Memo decisions;  ///< Of `CheckedLaunch`.

  /// As `language::Kernel::batched`. Each form is made once, and lives as long as this kernel.
  const Kernel& batched(uint64_t along) const;

 private:
  struct Batched;
  mutable std::mutex batched_mutex_;
  mutable std::map<uint64_t, std::shared_ptr<const Batched>> batched_;
};

class Module {
 public:
  Module(const host::Host& host, const std::string& name, std::string_view text,
         uint32_t first_line = 1);

  const std::deque<Kernel>& kernels() const { return kernels_; }
  const Kernel& find_kernel(std::string_view name) const;

 private:
  language::Module parsed_;
  std::deque<Kernel> kernels_;
};

}  // namespace tilebound::launch

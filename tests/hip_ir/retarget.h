// Compiles LLVM IR that was written for AMDGPU for the host instead.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "backends/llvm/loader.h"
#include "tests/hip_ir/intrinsics.h"

namespace tilebound::amdgpu {

/// The kernels' instructions stay as they are. Only the intrinsics and the LDS are replaced.
class HostCode {
 public:
  struct Kernel {
    void (*run)(const uint64_t* arguments) = nullptr;
    size_t argument_count = 0;
  };

  /// Every kernel has `lds`, which must outlive this, as its LDS.
  HostCode(const std::string& source, void* lds);

  /// In the order of the source.
  const std::vector<Kernel>& kernels() const { return kernels_; }

 private:
  std::deque<Intrinsic> intrinsics_;
  std::optional<llvm::LoadedObject> object_;
  std::vector<Kernel> kernels_;
};

}  // namespace tilebound::amdgpu

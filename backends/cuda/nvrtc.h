// NVIDIA's run-time compiler, declared here so that building needs no toolkit.
#pragma once

#include "backends/gpu/host/shared_library.h"

namespace tilebound::cuda {

struct Code {
  std::string cubin;
  std::string ptx;  ///< For devices of a later generation, whose driver compiles it.
};

class Nvrtc {
 public:
  /// With no `path`, it asks the loader, then looks in the toolkit and in NVIDIA's wheels.
  /// Of those it prefers one whose code a driver of `driver_version` can load.
  explicit Nvrtc(const std::string& path, int driver_version = 0);

  /// Such as "13.0".
  std::string version() const;
  /// As the driver counts, such as 13000.
  uint32_t version_number() const { return 1000 * major_ + 10 * minor_; }
  /// Such as "sm_90", the lowest first.
  std::vector<std::string> archs() const;
  Code compile(const std::string& source, std::string_view arch) const;

 private:
  using Program = struct ProgramState*;

  void check(int result) const;
  /// What `nvrtcGet<what>` gives.
  std::string output_of(Program program, std::string_view what) const;

  gpu::SharedLibrary library_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace tilebound::cuda

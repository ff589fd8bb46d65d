#pragma once

#include "runtime/launch/checked_launch.h"

namespace tilebound::launch {

/// What would be done for a launch, or for any launch that keeps the stated facts.
struct Explanation {
  struct Tensor {
    const language::Parameter* parameter = nullptr;
    ir::DType dtype = ir::DType::F32;
    /// Known only where there are arguments.
    std::optional<std::vector<int64_t>> shape;
    std::optional<std::vector<int64_t>> strides;
  };

  const Kernel* kernel = nullptr;
  plan::Report report;
  std::string ir_text;
  std::vector<Tensor> tensors;
  std::vector<std::string> stand_ins;  ///< What was taken for want of an argument.
  std::optional<host::Target> target;
  std::vector<std::string> schedule;  ///< The target's report, by line.

  /// Such as "cuda:sm_90a". There must be a target.
  std::string target_name() const;
  /// "ir", or with a target one of the backend's stages.
  std::string emit(const std::string& stage) const;
};

/// With no tensor among `arguments` it rests on the stated facts alone. Constants may still be
/// given then, and a dtype in a tensor's place.
Explanation explain(const Kernel& kernel, Arguments arguments, std::optional<host::Target> target);

std::string to_text(const Explanation& explanation);

}  // namespace tilebound::launch

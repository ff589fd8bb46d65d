// Launches that are made up, to find what real ones would need.
#pragma once

#include "runtime/launch/binding.h"

namespace tilebound::launch {

/// A launch on dense tensors that have no memory.
struct Sample {
  struct Tensor {
    tb_dtype dtype = 0;
    std::vector<int64_t> shape;
    bool is_transposed = false;  ///< The last two axes have changed strides.
  };

  /// Completes `given`, which may have a dtype in a tensor's place. A tensor that is left out is
  /// like the first that is given, as far as its type allows. Any other size is `size`.
  Sample(const Kernel& kernel, Arguments given, int64_t size);

  std::vector<Tensor> tensors;
  std::vector<tb_arg> arguments;  ///< By parameter. Those of tensors are not used.
};

class BoundSample {
 public:
  BoundSample(const Kernel& kernel, const Sample& sample, const Choice& choice = {});

  const Binding& binding() const { return binding_; }
  std::span<const ir::Bits> inputs() const { return binding_.inputs.items(); }

 private:
  std::vector<tb_arg> describe(const Kernel& kernel, const Sample& sample);

  std::vector<std::vector<int64_t>> sizes_;
  std::vector<tb_tensor> descriptors_;
  Binding binding_;
};

}  // namespace tilebound::launch

// GPT-2's weights on a device, and the launches that apply them.
#pragma once

#include "array.h"
#include "checkpoint.h"

namespace gpt2 {

/// One sequence, on the device.
struct Sequence {
  Array position;  ///< How many tokens the model has seen.
  Array tokens;
  std::vector<Array> histories;  ///< For each layer, every token's query, key and value.
};

/// Reads the next tokens of a sequence, and appends the likeliest one to follow them.
struct Pass {
  std::vector<Array> activations;
  std::vector<tb::Launch> launches;

  void operator()(tb_stream stream) const {
    for (const tb::Launch& launch : launches) launch(stream);
  }
};

class Model {
 public:
  Model(const tb::Runtime& runtime, tb::Device device, const Checkpoint& checkpoint);

  /// With room for `length` tokens in all.
  Sequence start(const std::vector<int32_t>& prompt, int64_t length) const;
  /// Checks and compiles a pass over `count` tokens. `sequence` and the model must outlive it.
  Pass record(const Sequence& sequence, int64_t count) const;

 private:
  struct Affine {
    Array weight;
    Array bias;
  };
  struct Layer {
    Affine attention_norm, attention_in, attention_out, network_norm, network_in, network_out;
  };

  tb::Kernel kernel(const std::string& name) const { return module_.kernel(name).on(device_); }
  Array load(const Checkpoint& checkpoint, const std::string& name, const Shape& shape) const;
  Affine load_norm(const Checkpoint& checkpoint, const std::string& name) const;
  Affine load_linear(const Checkpoint& checkpoint, const std::string& name, int64_t inputs,
                     int64_t outputs) const;

  tb::Device device_;
  tb::Module module_;
  Config config_;
  Array words_;
  Array places_;
  Affine final_norm_;
  Array head_;
  std::vector<Layer> layers_;
};

}  // namespace gpt2

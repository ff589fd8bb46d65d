#include "model.h"

namespace gpt2 {
namespace {

constexpr std::string_view kKernels =
#include "gpt2.inc"
    ;

}  // namespace

Model::Model(const tb::Runtime& runtime, tb::Device device, const Checkpoint& checkpoint)
    : device_(std::move(device)),
      module_(runtime.compile("gpt2.tb", kKernels)),
      config_(checkpoint.config()),
      words_(load(checkpoint, "wte.weight", {config_.vocabulary, config_.width})),
      places_(load(checkpoint, "wpe.weight", {config_.context, config_.width})),
      final_norm_(load_norm(checkpoint, "ln_f")),
      head_(config_.ties_embeddings
                ? words_
                : load(checkpoint, "lm_head.weight", {config_.vocabulary, config_.width})) {
  const int64_t width = config_.width;
  for (int64_t n = 0; n < config_.layers; ++n) {
    const std::string layer = "h." + std::to_string(n) + ".";
    layers_.push_back({load_norm(checkpoint, layer + "ln_1"),
                       load_linear(checkpoint, layer + "attn.c_attn", width, 3 * width),
                       load_linear(checkpoint, layer + "attn.c_proj", width, width),
                       load_norm(checkpoint, layer + "ln_2"),
                       load_linear(checkpoint, layer + "mlp.c_fc", width, config_.inner_width),
                       load_linear(checkpoint, layer + "mlp.c_proj", config_.inner_width, width)});
  }
}

Array Model::load(const Checkpoint& checkpoint, const std::string& name, const Shape& shape) const {
  const StoredTensor stored = checkpoint.read(name, shape);
  Array array(device_, stored.dtype, shape);
  array.buffer().write(stored.bytes.data(), stored.bytes.size());
  return array;
}

Model::Affine Model::load_norm(const Checkpoint& checkpoint, const std::string& name) const {
  return {load(checkpoint, name + ".weight", {config_.width}),
          load(checkpoint, name + ".bias", {config_.width})};
}

// A decode step is fastest where the weights of one output are neighbours, so they are transposed.
Model::Affine Model::load_linear(const Checkpoint& checkpoint, const std::string& name,
                                 int64_t inputs, int64_t outputs) const {
  const Array stored = load(checkpoint, name + ".weight", {inputs, outputs});
  const Array weight(device_, stored.dtype(), {outputs, inputs});
  kernel("transpose")(stored, weight);
  device_.synchronize();
  return {weight, load(checkpoint, name + ".bias", {outputs})};
}

Sequence Model::start(const std::vector<int32_t>& prompt, int64_t length) const {
  Sequence sequence{{device_, TB_I32, {1}}, {device_, TB_I32, {length}}, {}};
  const int32_t none = 0;
  sequence.position.buffer().write(&none, sizeof none);
  sequence.tokens.buffer().write(prompt.data(), prompt.size() * sizeof(int32_t));
  for (int64_t n = 0; n < config_.layers; ++n) {
    sequence.histories.emplace_back(device_, words_.dtype(), Shape{length, 3 * config_.width});
  }
  return sequence;
}

Pass Model::record(const Sequence& sequence, int64_t count) const {
  const int64_t width = config_.width, heads = config_.heads;
  const int64_t length = sequence.tokens.get().shape[0];
  const double eps = config_.epsilon;
  const auto& [position, tokens, histories] = sequence;
  const Array x(device_, TB_F32, {count, width});
  const Array attended(device_, TB_F32, {count, width});
  const Array inner(device_, TB_F32, {count, config_.inner_width});
  const Array logits(device_, TB_F32, {1, config_.vocabulary});

  Pass pass{{x, attended, inner, logits}, {}};
  const auto then = [&](const std::string& name, const auto&... values) {
    pass.launches.push_back(kernel(name).record(tb::args(values...)));
  };
  then("embed", position, tokens, words_, places_, x);
  for (size_t n = 0; n < layers_.size(); ++n) {
    const auto& [norm_1, in_1, out_1, norm_2, in_2, out_2] = layers_[n];
    const Array& history = histories[n];
    then("remember", position, x, norm_1.weight, norm_1.bias, eps, in_1.weight, in_1.bias, history);
    then("attend", position, history.view({length, 3, heads, width / heads}),
         attended.view({count, heads, width / heads}));
    then("project", attended, out_1.weight, out_1.bias, x);
    then("expand", x, norm_2.weight, norm_2.bias, eps, in_2.weight, in_2.bias, inner);
    then("project", inner, out_2.weight, out_2.bias, x);
  }
  const tb::Tensor last = x.view({1, width}, (count - 1) * width);
  then("score", last, final_norm_.weight, final_norm_.bias, eps, head_, logits);
  then("choose", logits, count, position, tokens);
  return pass;
}

}  // namespace gpt2

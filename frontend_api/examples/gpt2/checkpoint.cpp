#include "checkpoint.h"

#include "files.h"

namespace gpt2 {
namespace {

using nlohmann::json;

constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.
constexpr int64_t kLargestSize = 1 << 24;

int64_t size_in(const json& config, const std::string& key) {
  const int64_t size = config.at(key);
  require(size >= 1 && size <= kLargestSize, "`" + key + "` cannot be " + std::to_string(size));
  return size;
}

Config read_config(std::istream& file) {
  const json config = json::parse(file);
  const json as_in_gpt2 = {{"model_type", "gpt2"},
                           {"activation_function", "gelu_new"},
                           {"scale_attn_weights", true},
                           {"scale_attn_by_inverse_layer_idx", false}};
  for (const auto& [key, wanted] : as_in_gpt2.items()) {
    require(config.value(key, wanted) == wanted, "`" + key + "` must be " + wanted.dump());
  }
  const int64_t width = size_in(config, "n_embd");
  const int64_t heads = size_in(config, "n_head");
  require(width % heads == 0, "`n_head` must divide `n_embd`");
  const bool has_inner = !config.value("n_inner", json()).is_null();
  const json end_token = config.value("eos_token_id", json());
  return {.layers = size_in(config, "n_layer"),
          .heads = heads,
          .width = width,
          .inner_width = has_inner ? size_in(config, "n_inner") : 4 * width,
          .context = size_in(config, "n_positions"),
          .vocabulary = size_in(config, "vocab_size"),
          .epsilon = config.value("layer_norm_epsilon", 1e-5),
          .end_token = end_token.is_null() ? -1 : end_token.get<int32_t>(),
          .ties_embeddings = config.value("tie_word_embeddings", true)};
}

tb_dtype float_dtype(const std::string& name) {
  if (name == "F32") return TB_F32;
  if (name == "F16") return TB_F16;
  if (name == "BF16") return TB_BF16;
  throw std::runtime_error("the weights are " + name + ", not F32, F16 or BF16");
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& folder)
    : config_(read_file(folder / "config.json", read_config)), path_(folder / "model.safetensors") {
  read_file(path_, [this](std::istream& file) { read_header(file); });
}

// The file is a little-endian length, so many bytes of JSON, and then the tensors' bytes.
void Checkpoint::read_header(std::istream& file) {
  const uint64_t file_size = std::filesystem::file_size(path_);
  uint64_t length = 0;
  file.read(reinterpret_cast<char*>(&length), sizeof length);
  require(file && length <= kLongestHeader && sizeof length + length <= file_size,
          "this is not a safetensors file (a Git LFS pointer, or cut short?)");
  std::string text(length, ' ');
  file.read(text.data(), static_cast<std::streamsize>(length));

  const uint64_t data = sizeof length + length;
  const json header = json::parse(text);
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [begin, end] = entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
    require(begin <= end && end <= file_size - data, "the file ends before `" + name + "` does");
    constexpr std::string_view kPrefix = "transformer.";
    entries_[name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0)] = {
        entry.at("dtype"), entry.at("shape"), data + begin, data + end};
  }
}

StoredTensor Checkpoint::read(const std::string& name, const Shape& shape) const {
  return read_file(path_, [&](std::istream& file) {
    require(entries_.contains(name), "there is no tensor `" + name + "`");
    const Entry& entry = entries_.at(name);
    require(entry.shape == shape, "`" + name + "` is " + json(entry.shape).dump() +
                                      ", but config.json makes it " + json(shape).dump());
    const tb_dtype dtype = float_dtype(entry.dtype);
    uint64_t size = tb_dtype_bits(dtype) / 8;
    for (const int64_t length : shape) size *= length;
    require(entry.end - entry.begin == size, "the bytes of `" + name + "` do not fit its shape");

    StoredTensor tensor{dtype, std::vector<char>(size)};
    file.exceptions(std::ios::failbit);
    file.seekg(static_cast<std::streamoff>(entry.begin));
    file.read(tensor.bytes.data(), static_cast<std::streamsize>(size));
    return tensor;
  });
}

}  // namespace gpt2

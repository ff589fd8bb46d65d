// A model's folder, as `transformers` saves it: config.json and model.safetensors.
#pragma once

#include <tilebound.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gpt2 {

using Shape = std::vector<int64_t>;

struct Config {
  int64_t layers;
  int64_t heads;
  int64_t width;
  int64_t inner_width;
  int64_t context;
  int64_t vocabulary;
  double epsilon;
  int32_t end_token;
  bool ties_embeddings;
};

struct StoredTensor {
  tb_dtype dtype;
  std::vector<char> bytes;
};

class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& folder);

  const Config& config() const { return config_; }
  /// `name` is such as "h.0.ln_1.weight". Throws unless it holds floats of this shape.
  StoredTensor read(const std::string& name, const Shape& shape) const;

 private:
  struct Entry {
    std::string dtype;
    Shape shape;
    uint64_t begin;  ///< In the file.
    uint64_t end;
  };

  void read_header(std::istream& file);

  Config config_;
  std::filesystem::path path_;
  std::map<std::string, Entry> entries_;
};

}  // namespace gpt2

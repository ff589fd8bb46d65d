// GPT-2's byte-pair encoding, from a model's tokenizer.json.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpt2 {

class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& folder);

  /// `text` is UTF-8.
  std::vector<int32_t> encode(std::string_view text) const;
  /// Its bytes, which may be part of a character.
  const std::string& decode(int32_t token) const;

 private:
  struct Merge {
    size_t rank;
    int32_t result;
  };

  void read(std::istream& file);
  void encode_word(std::string_view word, std::vector<int32_t>& out) const;

  std::unordered_map<std::string, int32_t> tokens_;
  std::unordered_map<int32_t, std::string> texts_;
  std::map<std::pair<int32_t, int32_t>, Merge> merges_;
  std::map<std::string, int32_t> markers_;  ///< Such as <|endoftext|>, which is never split.
};

}  // namespace gpt2

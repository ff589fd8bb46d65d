#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "files.h"

namespace gpt2 {
namespace {

using nlohmann::json;

/// The vocabulary writes a printable Latin-1 byte as that character, and the others, in order, as
/// the characters from U+0100 on. All of these take one or two bytes of UTF-8.
std::string bytes_of(std::string_view spelling) {
  static const std::string kBytes = [] {
    std::string table;
    for (int byte = 0; byte < 256; ++byte) table += static_cast<char>(byte);
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 0x7F && byte <= 0xA0) || byte == 0xAD) table += table[byte];
    }
    return table;
  }();
  std::string bytes;
  for (size_t i = 0; i < spelling.size(); ++i) {
    size_t character = static_cast<unsigned char>(spelling[i]);
    if (character >= 0x80) character = (character & 0x3F) << 6 | (spelling.at(++i) & 0x3F);
    require(character < kBytes.size(), "this is not a byte-level vocabulary");
    bytes += kBytes[character];
  }
  return bytes;
}

/// No token reaches across two of these.
std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view kWord =
      R"('(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  int error = 0;
  size_t error_offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(kWord.data()), kWord.size(), PCRE2_UTF | PCRE2_UCP,
                    &error, &error_offset, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);

  std::vector<std::string_view> words;
  for (size_t at = 0; at < text.size(); at += words.back().size()) {
    const int found =
        pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                    at == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    require(found > 0, "the prompt is not UTF-8");
    words.push_back(text.substr(at, pcre2_get_ovector_pointer(match.get())[1] - at));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder) {
  read_file(folder / "tokenizer.json", [this](std::istream& file) { read(file); });
}

void Tokenizer::read(std::istream& file) {
  const json root = json::parse(file);
  for (const auto& [spelling, token] : root.at("model").at("vocab").items()) {
    tokens_[texts_[token] = bytes_of(spelling)] = token;
  }
  for (const json& added : root.at("added_tokens")) {
    markers_[texts_[added.at("id")] = added.at("content")] = added.at("id");
  }
  for (const json& merge : root.at("model").at("merges")) {
    // Older files have "a b", and newer ones ["a", "b"].
    const std::string both =
        merge.is_string() ? merge.get<std::string>()
                          : merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>();
    const std::string left = bytes_of(both.substr(0, both.find(' ')));
    const std::string right = bytes_of(both.substr(both.find(' ') + 1));
    merges_.insert(
        {{tokens_.at(left), tokens_.at(right)}, {merges_.size(), tokens_.at(left + right)}});
  }
}

std::vector<int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int32_t> tokens;
  while (!text.empty()) {
    size_t plain = text.size();
    const std::pair<const std::string, int32_t>* next_marker = nullptr;
    for (const auto& marker : markers_) {
      if (const size_t at = text.find(marker.first); at < plain && !marker.first.empty()) {
        plain = at;
        next_marker = &marker;
      }
    }
    for (const std::string_view word : words_of(text.substr(0, plain))) encode_word(word, tokens);
    if (next_marker == nullptr) break;
    tokens.push_back(next_marker->second);
    text.remove_prefix(plain + next_marker->first.size());
  }
  return tokens;
}

// Starts from the bytes, and joins the pair that was learnt first, until no pair is known.
void Tokenizer::encode_word(std::string_view word, std::vector<int32_t>& out) const {
  std::vector<int32_t> parts;
  for (const char byte : word) parts.push_back(tokens_.at({byte}));
  while (true) {
    auto first = merges_.end();
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
      const auto merge = merges_.find({parts[i], parts[i + 1]});
      if (merge == merges_.end()) continue;
      if (first == merges_.end() || merge->second.rank < first->second.rank) first = merge;
    }
    if (first == merges_.end()) break;

    std::vector<int32_t> joined;
    for (size_t i = 0; i < parts.size(); ++i) {
      const bool joins = i + 1 < parts.size() && std::pair(parts[i], parts[i + 1]) == first->first;
      joined.push_back(joins ? first->second.result : parts[i]);
      if (joins) ++i;
    }
    parts = std::move(joined);
  }
  out.insert(out.end(), parts.begin(), parts.end());
}

const std::string& Tokenizer::decode(int32_t token) const {
  require(texts_.contains(token), "tokenizer.json has no token " + std::to_string(token));
  return texts_.at(token);
}

}  // namespace gpt2

#include "backends/hip/emit/print_buffer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "plugins/sdk/print.h"

namespace tilebound::hip {
namespace {

size_t words_for(size_t bytes) {
  return bytes / sizeof(uint64_t) + (bytes % sizeof(uint64_t) != 0);
}

void append(std::vector<uint64_t>& words, const std::string& text) {
  words.push_back(text.size());
  const size_t start = words.size();
  words.resize(start + words_for(text.size()));
  std::memcpy(words.data() + start, text.data(), text.size());
}

class Reader {
 public:
  explicit Reader(std::span<const uint64_t> words) : rest_(words) {}

  bool has_line() const { return !rest_.empty() && rest_[0] != 0; }

  void write_line() {
    word();
    ir::Message message;
    std::vector<ir::DType> dtypes;
    for (uint64_t values = word(); values > 0; --values) {
      dtypes.push_back(static_cast<ir::DType>(word()));
      message.labels.push_back(text());
    }
    message.text = text();
    sdk::print_line(message, dtypes, take(dtypes.size()));
  }

 private:
  std::span<const uint64_t> take(size_t count) {
    ensure(count <= rest_.size(), "the print buffer is damaged");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  uint64_t word() { return take(1)[0]; }
  std::string text() {
    const size_t size = word();
    return {reinterpret_cast<const char*>(take(words_for(size)).data()), size};
  }

  std::span<const uint64_t> rest_;
};

}  // namespace

std::vector<uint64_t> line_heading(const ir::Message& message, std::span<const ir::DType> dtypes) {
  std::vector<uint64_t> words = {0, dtypes.size()};
  for (size_t k = 0; k < dtypes.size(); ++k) {
    words.push_back(static_cast<uint64_t>(dtypes[k]));
    append(words, message.labels.at(k));
  }
  append(words, message.text);
  words[0] = words.size() + dtypes.size();
  return words;
}

bool write_lines(std::span<const uint64_t> buffer) {
  const uint64_t claimed = buffer[0];
  Reader reader(buffer.subspan(1, std::min<uint64_t>(claimed, buffer.size() - 1)));
  while (reader.has_line()) reader.write_line();
  return claimed < kPrintWords;
}

}  // namespace tilebound::hip

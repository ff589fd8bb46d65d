// Records as bytes. One function, `transfer(archive, record)`, lists a record's members for both
// the writer and the reader, so that the two cannot disagree.
//
// An integer is LEB128, a signed one after the zigzag mapping. A string or a list is its length and
// then its items, and an optional is a list of at most one.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <span>

#include "runtime/host/bundle_file.h"

namespace tilebound::compile::bundle {

class Writer {
 public:
  static constexpr bool kIsReader = false;

  template <typename... Members>
  void operator()(const Members&... members) {
    (item(members), ...);
  }

  /// Stores the place of `value` in `choices`, which frees the format from an enumeration's order.
  template <typename Enum>
  void one_of(const Enum& value, std::initializer_list<Enum> choices) {
    const auto* found = std::ranges::find(choices, value);
    ensure(found != choices.end(), "a bundle has no number for a value");
    number(found - choices.begin());
  }

  void expect(bool holds, std::string_view what) const { ensure(holds, what); }

  static uint64_t version() { return host::kBundleVersion; }

  std::string bytes;

 private:
  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }

  template <typename T>
  void item(const T& value) {
    if constexpr (std::unsigned_integral<T>) {
      number(value);
    } else if constexpr (std::signed_integral<T>) {
      const int64_t wide = value;  // NOLINT(bugprone-signed-char-misuse): an int8_t is a number
      number(static_cast<uint64_t>(wide) << 1U ^ static_cast<uint64_t>(wide >> 63));
    } else {
      transfer(*this, const_cast<T&>(value));
    }
  }
  void item(const std::string& text) {
    number(text.size());
    bytes += text;
  }
  template <typename T>
  void item(const std::vector<T>& list) {
    number(list.size());
    for (const T& each : list) item(each);
  }
  template <typename T>
  void item(const std::optional<T>& value) {
    number(value.has_value() ? 1 : 0);
    if (value) item(*value);
  }
};

/// Refuses the file as damaged for any bytes that a writer could not have given.
class Reader {
 public:
  static constexpr bool kIsReader = true;

  Reader(const host::BundleFile& file, host::Section section)
      : file_(file), bytes_(file.read(section)), rest_(bytes_) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  template <typename... Members>
  void operator()(Members&... members) {
    (item(members), ...);
  }

  template <typename Enum>
  void one_of(Enum& value, std::initializer_list<Enum> choices) {
    const uint64_t place = number();
    expect(place < choices.size(), "each choice is a known one");
    value = choices.begin()[place];
  }

  void expect(bool holds, std::string_view what) const {
    if (!holds) file_.refuse_as_damaged(fmt::format("it breaks the rule that {}", what));
  }
  void finish() const { expect(rest_.empty(), "a section ends with its record"); }

  const host::BundleFile& file() const { return file_; }
  uint64_t version() const { return file_.version(); }

 private:
  uint64_t number() {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      expect(!rest_.empty() && shift < 64, "each number ends");
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
  }

  template <typename T>
  void item(T& value) {
    if constexpr (std::integral<T>) {
      uint64_t bits = number();
      if (std::signed_integral<T>) bits = bits >> 1U ^ -(bits & 1U);
      value = static_cast<T>(bits);
      expect(static_cast<uint64_t>(value) == bits, "each number fits its member");
    } else {
      transfer(*this, value);
    }
  }
  void item(std::string& text) {
    const uint64_t size = number();
    expect(size <= rest_.size(), "each string ends");
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }
  /// Grows only as items are found, whatever length is claimed.
  template <typename T>
  void item(std::vector<T>& list) {
    for (uint64_t left = number(); left > 0; --left) item(list.emplace_back());
  }
  template <typename T>
  void item(std::optional<T>& value) {
    bool is_present = false;
    item(is_present);
    if (is_present) item(value.emplace(T{}));
  }

  const host::BundleFile& file_;
  std::string bytes_;
  std::string_view rest_;
};

}  // namespace tilebound::compile::bundle

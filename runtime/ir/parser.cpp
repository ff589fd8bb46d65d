// Reads the text that printer.cpp describes.
#include <algorithm>
#include <charconv>
#include <utility>

#include "runtime/ir/fields.h"
#include "runtime/ir/text.h"
#include "runtime/ir/verifier.h"

namespace tilebound::ir {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Program parse() {
    expect("tilebound-ir");
    const int version = number<int>();
    if (version != kTextVersion) fail(fmt::format("version {}, not {}", kTextVersion, version));
    item(program_.name);
    end_line();
    while (accept("tensor")) {
      item(program_.tensors.emplace_back());
      end_line();
    }
    program_.body = region(0);
    while (accept("\n")) {
    }
    if (!rest_.empty()) fail("the end");
    return std::move(program_);
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    const auto line = 1 + std::count(text_.begin(), rest_.begin(), '\n');
    throw Error(ErrorCode::Syntax, "line {} of the IR: expected {}", line, expected);
  }

  bool sees(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!sees(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("`{}`", token));
  }

  void end_line() {
    if (!accept("\n")) fail("the end of the line");
  }

  std::string_view word() {
    sees("");
    const std::string_view found =
        rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
    rest_.remove_prefix(found.size());
    return found;
  }

  template <typename T>
  T number() {
    sees("");
    T value{};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) fail("a number");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  std::string quoted() {
    expect("\"");
    std::string value;
    while (!rest_.starts_with('"')) {
      const size_t width = rest_.starts_with('\\') ? 3 : 1;
      if (rest_.size() < width) fail("a closing quote");
      auto byte = static_cast<unsigned char>(rest_[0]);
      if (width == 3 && std::from_chars(&rest_[1], &rest_[1] + 2, byte, 16).ptr != &rest_[1] + 2) {
        fail("two hexadecimal digits");
      }
      value += static_cast<char>(byte);
      rest_.remove_prefix(width);
    }
    rest_.remove_prefix(1);
    return value;
  }

  Value value() {
    expect("%");
    const auto id = number<uint32_t>();
    if (id == 0 || id > text_.size()) fail("the number of a value");
    while (program_.types.size() <= id) program_.add_value({});
    return {id};
  }

  template <typename T>
  T known(std::optional<T> found, const char* what) const {
    if (!found) fail(what);
    return *found;
  }

  template <typename T>
  void item(T& out) {
    if constexpr (std::same_as<T, Value>) {
      out = value();
    } else if constexpr (std::same_as<T, std::string>) {
      out = quoted();
    } else if constexpr (std::same_as<T, DType>) {
      out = known(dtype_named(word()), "a dtype");
    } else if constexpr (std::same_as<T, OpKind>) {
      out = known(op_kind_named(word()), "an operation");
    } else if constexpr (std::is_enum_v<T>) {
      const auto found = std::ranges::find(kEnumNames<T>, word());
      if (found == kEnumNames<T>.end()) fail("one of the field's values");
      out = static_cast<T>(found - kEnumNames<T>.begin());
    } else if constexpr (std::integral<T>) {
      out = static_cast<T>(number<int64_t>());
    } else if constexpr (IsList<T>) {
      expect("[");
      while (!accept("]")) item(out.emplace_back());
    } else if constexpr (HasFields<T>) {
      record(out);
    }
  }

  template <HasFields T>
  void record(T& out) {
    expect("{");
    while (!accept("}")) {
      const std::string_view wanted = word();
      bool found = false;
      expect("=");
      for_each_field<T>([&](const char* name, auto member) {
        if (wanted != name) return;
        item(out.*member);
        found = true;
      });
      if (!found) fail("the name of a field");
    }
  }

  std::vector<Value> definitions() {
    std::vector<Value> values;
    if (!sees("%")) return values;
    do {
      const Value defined = values.emplace_back(value());
      expect(":");
      Type type;
      item(type.dtype);
      if (accept("[")) {
        do {
          type.shape.push_back(number<int64_t>());
        } while (accept(","));
        expect("]");
      }
      program_.types[defined.id] = std::move(type);
      if (sees("\"")) program_.names[defined.id] = quoted();
    } while (accept(","));
    return values;
  }

  std::vector<Value> uses() {
    std::vector<Value> values;
    while (sees("%")) values.push_back(value());
    return values;
  }

  Op op(int depth) {
    Op parsed;
    parsed.results = definitions();
    if (!parsed.results.empty()) expect("=");
    item(parsed.kind);
    parsed.operands = uses();
    parsed.attribute = default_attribute(parsed.kind);
    std::visit([&](auto& attribute) { item(attribute); }, parsed.attribute);
    if (accept("@")) {
      parsed.location.line = number<uint32_t>();
      expect(":");
      parsed.location.column = number<uint32_t>();
      expect(":");
      parsed.location.length = number<uint32_t>();
    }
    while (sees("(")) parsed.regions.push_back(region(depth + 1));
    return parsed;
  }

  Region region(int depth) {
    if (depth > kMaxRegionDepth) fail("less nesting");
    Region parsed;
    expect("(");
    parsed.arguments = definitions();
    expect(")");
    expect("{");
    end_line();
    while (!accept("}")) {
      if (accept("yield")) {
        parsed.yields = uses();
      } else if (accept("leave")) {
        parsed.leave = value();
      } else {
        parsed.ops.push_back(op(depth));
      }
      end_line();
    }
    return parsed;
  }

  std::string_view text_;
  std::string_view rest_;
  Program program_;
};

}  // namespace

Program parse_program(std::string_view text) {
  Program program = Parser(text).parse();
  verify(program);
  return program;
}

}  // namespace tilebound::ir

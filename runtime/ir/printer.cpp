// A program prints as
//     tilebound-ir 1 "scale"
//     tensor {name="x" kind=inout lengths=[%1] strides=[%2]}
//     (%1: i64 "N", %2: i64) {
//       %3: i64 = constant {bits=128}
//       %4: i64 = add %1 %3 @4:17:7
//       ...
//     }
// An attribute lists the fields that differ from their defaults; `@` is line, column and length.
#include <fmt/format.h>

#include "runtime/ir/fields.h"
#include "runtime/ir/text.h"

namespace tilebound::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program), numbers_(program.types.size()) {}

  std::string print() {
    write("tilebound-ir {} ", kTextVersion);
    item(program_.name);
    for (const Tensor& tensor : program_.tensors) {
      text_ += "\ntensor ";
      record(tensor);
    }
    text_ += '\n';
    region(program_.body, 0);
    text_ += '\n';
    return std::move(text_);
  }

 private:
  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  template <typename T>
  void item(const T& value) {
    if constexpr (std::same_as<T, Value>) {
      uint32_t& number = numbers_.at(value.id);
      if (number == 0 && value) number = ++value_count_;
      write("%{}", number);
    } else if constexpr (std::same_as<T, std::string>) {
      quoted(value);
    } else if constexpr (std::same_as<T, DType> || std::same_as<T, OpKind>) {
      text_ += name_of(value);
    } else if constexpr (std::is_enum_v<T>) {
      text_ += kEnumNames<T>.at(static_cast<size_t>(value));
    } else if constexpr (std::integral<T>) {
      write("{}", static_cast<int64_t>(value));
    } else if constexpr (IsList<T>) {
      text_ += '[';
      for (const auto& element : value) {
        if (&element != value.data()) text_ += ' ';
        item(element);
      }
      text_ += ']';
    } else {
      record(value);
    }
  }

  template <HasFields T>
  void record(const T& value) {
    const T defaults{};
    text_ += '{';
    for_each_field<T>([&](const char* name, auto member) {
      if (value.*member == defaults.*member) return;
      write("{}{}=", text_.back() == '{' ? "" : " ", name);
      item(value.*member);
    });
    text_ += '}';
  }
  void record(std::monostate /*none*/) {}

  void quoted(std::string_view value) {
    text_ += '"';
    for (const char letter : value) {
      const auto byte = static_cast<unsigned char>(letter);
      if (byte < ' ' || letter == '"' || letter == '\\') {
        write("\\{:02x}", byte);
      } else {
        text_ += letter;
      }
    }
    text_ += '"';
  }

  void definitions(const std::vector<Value>& values) {
    for (const Value& value : values) {
      if (&value != values.data()) text_ += ", ";
      item(value);
      text_ += ": " + to_string(program_.type_of(value));
      if (program_.names[value.id].empty()) continue;
      text_ += ' ';
      quoted(program_.names[value.id]);
    }
  }

  void uses(const std::vector<Value>& values) {
    for (const Value value : values) {
      text_ += ' ';
      item(value);
    }
  }

  void op(const Op& op, int indent) {
    definitions(op.results);
    write("{}{}", op.results.empty() ? "" : " = ", name_of(op.kind));
    uses(op.operands);
    if (op.attribute.index() != 0) text_ += ' ';
    std::visit([&](const auto& attribute) { record(attribute); }, op.attribute);
    if (op.location) write(" @{}:{}:{}", op.location.line, op.location.column, op.location.length);
    for (const Region& inner : op.regions) {
      text_ += ' ';
      region(inner, indent);
    }
  }

  void region(const Region& region, int indent) {
    const auto new_line = [&](int depth) { write("\n{:{}}", "", 2 * depth); };
    text_ += '(';
    definitions(region.arguments);
    text_ += ") {";
    for (const Op& inner : region.ops) {
      new_line(indent + 1);
      op(inner, indent + 1);
    }
    if (!region.yields.empty()) {
      new_line(indent + 1);
      text_ += "yield";
      uses(region.yields);
    }
    if (region.leave) {
      new_line(indent + 1);
      text_ += "leave ";
      item(region.leave);
    }
    new_line(indent);
    text_ += '}';
  }

  const Program& program_;
  std::vector<uint32_t> numbers_;
  uint32_t value_count_ = 0;
  std::string text_;
};

}  // namespace

std::string print_program(const Program& program) { return Printer(program).print(); }

}  // namespace tilebound::ir

// The syntax tree. Its views point into the source, which must outlive it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/error.h"

namespace tilebound::language {

enum class Operator : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  Mod,
  Pow,
  MatMul,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  In,
  NotIn,
  Is,
  IsNot,
  And,
  Or,
  Not,
  Negate,
  Plus,
  Invert,
};

/// As it is written, such as "//" or "not in".
std::string_view spelling_of(Operator op);

struct Function;

struct Expression {
  enum class Kind : uint8_t {
    Absent,  ///< An omitted part, such as the step of a slice.
    None,
    Ellipsis,
    Bool,
    Integer,
    Float,
    String,  ///< One child for each further literal that is joined to it.
    Name,
    Tuple,
    Unary,
    Binary,
    Logical,      ///< `and` or `or`, of two or more children.
    Comparison,   ///< A chain: each child but the first has its `joined_by`.
    Conditional,  ///< (condition, if true, if false)
    Attribute,    ///< (object)
    Subscript,    ///< (object, items...)
    Slice,        ///< (start, stop, step)
    Call,         ///< (callee, arguments...)
    Lambda,
  };

  Kind kind = Kind::Absent;
  Operator op = Operator::Add;
  Operator joined_by = Operator::Equal;
  int height = 1;
  uint64_t integer = 0;
  double real = 0;
  std::string_view word;     ///< A name, an attribute's name or a string with its quotes.
  std::string_view keyword;  ///< Of an argument that is passed by name.
  std::string_view text;     ///< The whole expression as it was written.
  Location location;
  std::vector<Expression> children;
  std::shared_ptr<const Function> function;

  explicit operator bool() const { return kind != Kind::Absent; }
  /// What a `String` stands for.
  std::string string() const;
  /// `text` on one line, for messages.
  std::string quoted() const;
};

/// Sorted, with no repeats.
using Names = std::vector<std::string_view>;

struct Statement {
  enum class Kind : uint8_t {
    Pass,
    Evaluate,
    Assign,   ///< To each of `targets`.
    Augment,  ///< `targets[0] op= value`
    If,
    For,  ///< `for targets[0] in value`
    While,
    Break,
    Continue,
    Return,
    Define,
  };

  Kind kind = Kind::Pass;
  Operator op = Operator::Add;
  Location location;
  std::vector<Expression> targets;
  Expression value;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
  std::shared_ptr<const Function> function;
  /// Of a loop: the names that a trip may assign, and those that it may read before it does.
  Names assigned;
  Names read_first;
};

using Statements = std::span<const Statement>;

struct Function {
  struct Parameter {
    std::string_view name;
    Expression annotation;
    Expression default_value;
    Location location;
  };

  std::string_view name;
  bool is_kernel = false;
  std::vector<Parameter> parameters;
  std::vector<Statement> body;
  Location location;
};

/// A module's source with its tree.
struct Definitions {
  std::string source;
  std::vector<Statement> statements;
};

/// Fills in `assigned` and `read_first`. The loops inside `loop` must have theirs.
void summarize_loop(Statement& loop);

/// Whether every path through `statements` ends in `break`, `continue` or `return`.
bool always_exits(Statements statements);

}  // namespace tilebound::language

#pragma once

#include <optional>

#include "runtime/language/lexer.h"
#include "runtime/language/syntax.h"

namespace tilebound::language {

/// A cursor over tokens that reads Python's expressions, by precedence climbing.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Expression expression();
  /// One expression, or a tuple without brackets.
  Expression expression_list();
  /// The same, stopping before the `in` of a `for`.
  Expression target_list();
  /// Up to `closer`, which is consumed. Only a `def` has annotations.
  std::vector<Function::Parameter> parameters(std::string_view closer);

 protected:
  /// Counts one level of nesting for as long as it lives.
  class Level {
   public:
    Level(int& depth, Location location);
    Level(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  const Token& peek(size_t ahead = 0) const;
  const Token& take();
  /// Whether the next token is this keyword or symbol.
  bool sees(std::string_view text, size_t ahead = 0) const;
  bool sees(Token::Kind kind) const { return peek().kind == kind; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Token& expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail_expecting(std::string_view what) const;
  bool sees_expression() const;

  int depth_ = 0;

 private:
  /// Gives `node` its text, from the token `first` to the last one taken.
  Expression finish(Expression node, size_t first) const;
  Expression list_of(int precedence);
  Expression lambda();
  Expression binary(int precedence);
  Expression chain(Expression head, size_t first, int precedence);
  std::optional<Operator> sees_operator() const;
  void take_operator(Operator op);
  Expression prefixed(int precedence);
  Expression postfixed();
  void arguments(Expression& call);
  Expression subscript();
  Expression atom();
  Expression bracketed();

  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace tilebound::language

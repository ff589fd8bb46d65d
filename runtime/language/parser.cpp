#include "runtime/language/parser.h"

#include <set>
#include <utility>

#include "runtime/language/expression_parser.h"

namespace tilebound::language {
namespace {

using Kind = Statement::Kind;

constexpr std::pair<std::string_view, std::string_view> kMissingStatements[] = {
    {"assert", "use `require(...)` at the top level, or `check(...)` in a block"},
    {"raise", "use `require(...)` at the top level, or `check(...)` in a block"},
    {"global", "return the value instead"},
    {"nonlocal", "return the value instead"},
    {"class", ""},
    {"try", ""},
    {"with", ""},
    {"del", ""},
    {"yield", ""},
    {"async", ""},
};

void check_assignable(const Expression& target) {
  if (target.kind == Expression::Kind::Tuple) {
    for (const Expression& item : target.children) check_assignable(item);
  } else if (target.kind != Expression::Kind::Name && target.kind != Expression::Kind::Subscript) {
    throw Error(ErrorCode::Syntax, "`{}` cannot be assigned to", target.quoted())
        .at(target.location);
  }
}

class Parser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  std::vector<Statement> module() {
    std::vector<Statement> statements;
    while (!sees(Token::Kind::End)) line(statements);
    std::set<std::string_view> functions;
    for (const Statement& statement : statements) {
      if (statement.kind == Kind::Define && !functions.insert(statement.function->name).second) {
        throw Error(ErrorCode::Syntax, "`{}` is defined twice", statement.function->name)
            .at(statement.location);
      }
      if (!belongs_in_module(statement)) {
        throw Error(ErrorCode::Syntax, "a module holds only constants and functions")
            .at(statement.location)
            .with_fix("move this into a function under `@kernel`");
      }
    }
    return statements;
  }

 private:
  static bool belongs_in_module(const Statement& statement) {
    if (statement.kind == Kind::Evaluate) return statement.value.kind == Expression::Kind::String;
    return statement.kind == Kind::Define || statement.kind == Kind::Assign ||
           statement.kind == Kind::Pass;
  }

  void line(std::vector<Statement>& into) {
    if (sees("@") || sees("def")) return into.push_back(definition());
    if (sees("if")) return into.push_back(branch());
    if (sees("for") || sees("while")) return into.push_back(loop());
    simple_statements(into);
  }

  std::vector<Statement> body() {
    expect(":");
    std::vector<Statement> statements;
    if (!sees(Token::Kind::Newline)) {
      simple_statements(statements);
      return statements;
    }
    take();
    expect(Token::Kind::Indent, "an indented body");
    while (!sees(Token::Kind::Dedent)) line(statements);
    take();
    return statements;
  }

  bool kernel_decorator() {
    if (!accept("@")) return false;
    const Expression decorator = expression();
    if (decorator.word != "kernel") {
      throw Error(ErrorCode::Syntax, "the only decorator is `@kernel`").at(decorator.location);
    }
    if (in_function_) {
      throw Error(ErrorCode::Syntax, "a kernel cannot stand inside a function")
          .at(decorator.location);
    }
    expect(Token::Kind::Newline, "the end of the line");
    return true;
  }

  Statement definition() {
    const Level level(depth_, peek().location);
    auto function = std::make_shared<Function>();
    function->is_kernel = kernel_decorator();
    expect("def");
    const Token& name = expect(Token::Kind::Name, "the function's name");
    function->name = name.text;
    function->location = name.location;
    expect("(");
    function->parameters = parameters(")");
    if (accept("->")) expression();

    const bool was_in_function = std::exchange(in_function_, true);
    const bool was_in_loop = std::exchange(in_loop_, false);
    function->body = body();
    in_function_ = was_in_function;
    in_loop_ = was_in_loop;
    return {.kind = Kind::Define, .location = name.location, .function = std::move(function)};
  }

  Statement branch() {
    const Level level(depth_, peek().location);
    Statement statement{.kind = Kind::If, .location = take().location};
    statement.value = expression();
    statement.body = body();
    if (sees("elif")) {
      statement.otherwise.push_back(branch());
    } else if (accept("else")) {
      statement.otherwise = body();
    }
    return statement;
  }

  Statement loop() {
    const Level level(depth_, peek().location);
    Statement statement{.kind = sees("for") ? Kind::For : Kind::While};
    statement.location = take().location;
    if (statement.kind == Kind::For) {
      check_assignable(statement.targets.emplace_back(target_list()));
      expect("in");
    }
    statement.value = expression_list();
    const bool was_in_loop = std::exchange(in_loop_, true);
    statement.body = body();
    in_loop_ = was_in_loop;
    if (sees("else")) throw Error(ErrorCode::Syntax, "a loop has no `else`").at(peek().location);
    summarize_loop(statement);
    return statement;
  }

  void simple_statements(std::vector<Statement>& into) {
    do into.push_back(simple_statement());
    while (accept(";") && !sees(Token::Kind::Newline));
    expect(Token::Kind::Newline, "the end of the line");
  }

  Statement simple_statement() {
    const Token& first = peek();
    Statement statement{.location = first.location};
    for (const auto& [keyword, fix] : kMissingStatements) {
      if (!sees(keyword)) continue;
      throw Error(ErrorCode::Syntax, "the language has no `{}`", keyword)
          .at(first.location)
          .with_fix(std::string(fix));
    }
    if (accept("import") || accept("from")) {
      // Ignored, so that one file can be both a module of kernels and Python.
      while (!sees(Token::Kind::Newline) && !sees(";")) take();
    } else if (accept("break") || accept("continue")) {
      statement.kind = first.text == "break" ? Kind::Break : Kind::Continue;
      if (!in_loop_) {
        throw Error(ErrorCode::Syntax, "`{}` is outside a loop", first.text).at(first.location);
      }
    } else if (accept("return")) {
      statement.kind = Kind::Return;
      if (sees_expression()) statement.value = expression_list();
    } else if (!accept("pass")) {
      if (!sees_expression()) fail_expecting("a statement");
      assignment(statement);
    }
    return statement;
  }

  /// Or an expression by itself.
  void assignment(Statement& statement) {
    statement.kind = Kind::Evaluate;
    statement.value = expression_list();
    statement.location = statement.value.location;
    const auto assign_next = [&](Kind kind) {
      check_assignable(statement.value);
      statement.kind = kind;
      statement.targets.push_back(std::exchange(statement.value, expression_list()));
    };
    if (statement.value.kind == Expression::Kind::Name && accept(":")) {
      expression();  // As in Python, a variable's annotation has no effect.
      if (!sees("=")) fail_expecting("`=`");
    }
    if (const auto op = sees_augmentation();
        op && statement.value.kind != Expression::Kind::Tuple) {
      take();
      statement.op = *op;
      return assign_next(Kind::Augment);
    }
    while (accept("=")) assign_next(Kind::Assign);
  }

  std::optional<Operator> sees_augmentation() const {
    const std::string_view text = peek().text;
    if (!sees(Token::Kind::Symbol) || !text.ends_with('=')) return std::nullopt;
    for (uint8_t code = 0; code <= static_cast<uint8_t>(Operator::ShiftRight); ++code) {
      if (text.substr(0, text.size() - 1) == spelling_of(Operator{code})) return Operator{code};
    }
    return std::nullopt;
  }

  bool in_function_ = false;
  bool in_loop_ = false;
};

}  // namespace

std::shared_ptr<const Definitions> parse_definitions(std::string source, uint32_t first_line) {
  auto definitions = std::make_shared<Definitions>();
  definitions->source = std::move(source);
  definitions->statements = Parser(tokenize(definitions->source, first_line)).module();
  return definitions;
}

}  // namespace tilebound::language

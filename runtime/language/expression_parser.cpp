#include "runtime/language/expression_parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/language/limits.h"

namespace tilebound::language {
namespace {

using Kind = Expression::Kind;

enum Precedence : int {
  kConditional,
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
  kPower,
};

int precedence_of(Operator op) {
  switch (op) {
    case Operator::Or: return kOr;
    case Operator::And: return kAnd;
    case Operator::BitOr: return kBitOr;
    case Operator::BitXor: return kBitXor;
    case Operator::BitAnd: return kBitAnd;
    case Operator::ShiftLeft:
    case Operator::ShiftRight: return kShift;
    case Operator::Add:
    case Operator::Sub: return kSum;
    case Operator::Pow: return kPower;
    default: return op >= Operator::Equal ? kComparison : kProduct;
  }
}

[[noreturn]] void refuse_nesting(Location location) {
  throw Error(ErrorCode::Limit, "this is nested more than {} deep", kMaxNesting)
      .at(location)
      .with_fix("split it into several statements or functions");
}

void read_number(const Token& token, Expression& node) {
  std::string digits(token.text);
  std::erase(digits, '_');
  int base = 10;
  if (digits.size() > 2 && digits[0] == '0') {
    const char prefix = static_cast<char>(digits[1] | ' ');
    base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
  }
  const bool is_float = base == 10 && digits.find_first_of(".eE") != std::string::npos;
  const char* begin = digits.data() + (base == 10 ? 0 : 2);
  const char* end = digits.data() + digits.size();
  node.kind = is_float ? Kind::Float : Kind::Integer;
  const auto [stop, status] = is_float ? std::from_chars(begin, end, node.real)
                                       : std::from_chars(begin, end, node.integer, base);
  const bool looks_octal = base == 10 && digits[0] == '0' && node.integer != 0;
  if (stop != end || looks_octal) {
    throw Error(ErrorCode::Syntax, "`{}` is not a number", token.text).at(token.location);
  }
  if (status != std::errc{}) {
    throw Error(ErrorCode::Syntax, "`{}` does not fit 64 bits", token.text).at(token.location);
  }
}

Expression parent_of(Kind kind, Expression child) {
  Expression node{.kind = kind};
  node.children.push_back(std::move(child));
  return node;
}

}  // namespace

ExpressionParser::Level::Level(int& depth, Location location) : depth_(depth) {
  if (++depth_ > kMaxNesting) refuse_nesting(location);
}

const Token& ExpressionParser::peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::take() {
  const Token& token = peek();
  if (token.kind != Token::Kind::End) ++next_;
  return token;
}

bool ExpressionParser::sees(std::string_view text, size_t ahead) const {
  return peek(ahead).text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

const Token& ExpressionParser::expect(Token::Kind kind, std::string_view what) {
  if (!sees(kind)) fail_expecting(what);
  return take();
}

void ExpressionParser::fail_expecting(std::string_view what) const {
  const std::string found = sees(Token::Kind::Newline)  ? "the end of the line"
                            : sees(Token::Kind::Indent) ? "an indented line"
                            : sees(Token::Kind::Dedent) ? "the end of the body"
                            : sees(Token::Kind::End)    ? "the end of the source"
                            : sees(Token::Kind::String) ? "a string"
                                                        : fmt::format("`{}`", peek().text);
  const Token& shown = sees(Token::Kind::End) && next_ > 0 ? tokens_[next_ - 1] : peek();
  throw Error(ErrorCode::Syntax, "expected {}, found {}", what, found)
      .at(shown.location)
      .with_fix(sees("for") ? "the language has no comprehensions: use `for ... in unroll(...)`"
                            : "");
}

bool ExpressionParser::sees_expression() const {
  constexpr std::string_view kStarts[] = {"(",   "[",      "-",    "+",    "~",    "...",
                                          "not", "lambda", "None", "True", "False"};
  return sees(Token::Kind::Name) || sees(Token::Kind::Number) || sees(Token::Kind::String) ||
         std::ranges::count(kStarts, peek().text) > 0;
}

Expression ExpressionParser::finish(Expression node, size_t first) const {
  const Token& last = tokens_[next_ - 1];
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): both ends are given
  node.text = {tokens_[first].text.data(), last.text.data() + last.text.size()};
  node.location = tokens_[first].location;
  node.location.length = static_cast<uint32_t>(
      last.location.line == node.location.line ? node.text.size() : node.text.find('\n'));
  for (const Expression& child : node.children) {
    node.height = std::max(node.height, child.height + 1);
  }
  if (node.height > kMaxNesting) refuse_nesting(node.location);
  return node;
}

Expression ExpressionParser::expression_list() { return list_of(kConditional); }

Expression ExpressionParser::target_list() { return list_of(kBitOr); }

Expression ExpressionParser::list_of(int precedence) {
  const auto item = [&] { return precedence == kConditional ? expression() : binary(precedence); };
  const size_t first = next_;
  Expression head = item();
  if (!sees(",")) return head;
  Expression tuple = parent_of(Kind::Tuple, std::move(head));
  while (accept(",") && sees_expression()) tuple.children.push_back(item());
  return finish(std::move(tuple), first);
}

Expression ExpressionParser::expression() {
  if (sees("lambda")) return lambda();
  const size_t first = next_;
  Expression value = binary(kOr);
  if (!accept("if")) return value;
  const Level level(depth_, peek().location);
  Expression node = parent_of(Kind::Conditional, binary(kOr));
  node.children.push_back(std::move(value));
  expect("else");
  node.children.push_back(expression());
  return finish(std::move(node), first);
}

Expression ExpressionParser::lambda() {
  const Level level(depth_, peek().location);
  const size_t first = next_;
  auto function = std::make_shared<Function>();
  function->name = "lambda";
  function->location = take().location;
  function->parameters = parameters(":");
  Statement& result = function->body.emplace_back();
  result.kind = Statement::Kind::Return;
  result.value = expression();
  result.location = result.value.location;
  int height = result.value.height;
  for (const auto& parameter : function->parameters) {
    height = std::max(height, parameter.default_value.height);
  }
  return finish({.kind = Kind::Lambda, .height = height + 1, .function = std::move(function)},
                first);
}

std::vector<Function::Parameter> ExpressionParser::parameters(std::string_view closer) {
  std::vector<Function::Parameter> list;
  while (!accept(closer)) {
    const Token& name = expect(Token::Kind::Name, "a parameter's name");
    if (std::ranges::count(list, name.text, &Function::Parameter::name) > 0) {
      throw Error(ErrorCode::Syntax, "there are two parameters named `{}`", name.text)
          .at(name.location);
    }
    if (list.size() == kMaxParameters) {
      throw Error(ErrorCode::Limit, "a function has at most {} parameters", kMaxParameters)
          .at(name.location);
    }
    Function::Parameter parameter{.name = name.text, .location = name.location};
    if (closer != ":" && accept(":")) parameter.annotation = expression();
    if (accept("=")) parameter.default_value = expression();
    list.push_back(std::move(parameter));
    if (!sees(closer) && !accept(",")) fail_expecting(fmt::format("`,` or `{}`", closer));
  }
  return list;
}

std::optional<Operator> ExpressionParser::sees_operator() const {
  if (!sees(Token::Kind::Symbol) && !sees(Token::Kind::Keyword)) return std::nullopt;
  if (sees("not") && sees("in", 1)) return Operator::NotIn;
  if (sees("is") && sees("not", 1)) return Operator::IsNot;
  for (uint8_t code = 0; code <= static_cast<uint8_t>(Operator::Or); ++code) {
    if (sees(spelling_of(Operator{code}))) return Operator{code};
  }
  return std::nullopt;
}

void ExpressionParser::take_operator(Operator op) {
  take();
  if (op == Operator::NotIn || op == Operator::IsNot) take();
}

/// An expression whose operators bind at least as tightly as `precedence`.
Expression ExpressionParser::binary(int precedence) {
  const Level level(depth_, peek().location);
  const size_t first = next_;
  Expression left = prefixed(precedence);
  for (auto op = sees_operator(); op && precedence_of(*op) >= precedence; op = sees_operator()) {
    const int own = precedence_of(*op);
    if (own <= kComparison) {
      left = chain(std::move(left), first, own);
      continue;
    }
    take_operator(*op);
    Expression node = parent_of(Kind::Binary, std::move(left));
    node.op = *op;
    node.children.push_back(binary(own == kPower ? kSign : own + 1));
    left = finish(std::move(node), first);
  }
  return left;
}

Expression ExpressionParser::chain(Expression head, size_t first, int precedence) {
  Expression node =
      parent_of(precedence == kComparison ? Kind::Comparison : Kind::Logical, std::move(head));
  for (auto op = sees_operator(); op && precedence_of(*op) == precedence; op = sees_operator()) {
    take_operator(*op);
    node.op = *op;
    node.children.push_back(binary(precedence + 1));
    node.children.back().joined_by = *op;
  }
  return finish(std::move(node), first);
}

Expression ExpressionParser::prefixed(int precedence) {
  const size_t first = next_;
  for (const Operator op : {Operator::Not, Operator::Negate, Operator::Plus, Operator::Invert}) {
    const int own = op == Operator::Not ? kNot : kSign;
    if (precedence > own || !accept(spelling_of(op))) continue;
    Expression node = parent_of(Kind::Unary, binary(own));
    node.op = op;
    return finish(std::move(node), first);
  }
  return postfixed();
}

Expression ExpressionParser::postfixed() {
  const size_t first = next_;
  Expression node = atom();
  while (true) {
    if (accept(".")) {
      node = parent_of(Kind::Attribute, std::move(node));
      node.word = expect(Token::Kind::Name, "an attribute's name").text;
    } else if (accept("(")) {
      node = parent_of(Kind::Call, std::move(node));
      arguments(node);
    } else if (accept("[")) {
      node = parent_of(Kind::Subscript, std::move(node));
      do node.children.push_back(subscript());
      while (accept(",") && !sees("]"));
      expect("]");
    } else {
      return node;
    }
    node = finish(std::move(node), first);
  }
}

void ExpressionParser::arguments(Expression& call) {
  while (!accept(")")) {
    std::string_view keyword;
    if (sees(Token::Kind::Name) && sees("=", 1)) {
      keyword = take().text;
      take();
    } else if (!call.children.back().keyword.empty()) {
      fail_expecting("an argument by name, after another by name");
    }
    call.children.push_back(expression());
    call.children.back().keyword = keyword;
    if (!sees(")") && !accept(",")) fail_expecting("`,` or `)`");
  }
}

Expression ExpressionParser::subscript() {
  const size_t first = next_;
  Expression start = sees(":") ? Expression{} : expression();
  if (!accept(":")) return start;
  Expression slice = parent_of(Kind::Slice, std::move(start));
  slice.children.push_back(sees_expression() ? expression() : Expression{});
  slice.children.push_back(accept(":") && sees_expression() ? expression() : Expression{});
  return finish(std::move(slice), first);
}

Expression ExpressionParser::atom() {
  if (sees("(") || sees("[")) return bracketed();
  const size_t first = next_;
  Expression node{.word = peek().text};
  if (sees(Token::Kind::Name)) {
    node.kind = Kind::Name;
  } else if (sees(Token::Kind::Number)) {
    read_number(peek(), node);
  } else if (sees(Token::Kind::String)) {
    node.kind = Kind::String;
    for (; peek(1).kind == Token::Kind::String; take()) {
      node.children.push_back({.kind = Kind::String, .word = peek(1).text});
    }
  } else if (sees("True") || sees("False")) {
    node.kind = Kind::Bool;
    node.integer = sees("True") ? 1 : 0;
  } else if (sees("None") || sees("...")) {
    node.kind = sees("None") ? Kind::None : Kind::Ellipsis;
  } else {
    fail_expecting("an expression");
  }
  take();
  return finish(std::move(node), first);
}

/// A list is a tuple by another spelling.
Expression ExpressionParser::bracketed() {
  const size_t first = next_;
  const std::string_view closer = take().text == "(" ? ")" : "]";
  Expression tuple{.kind = Kind::Tuple};
  while (!accept(closer)) {
    tuple.children.push_back(expression());
    if (tuple.children.size() == 1 && accept(")")) return std::move(tuple.children[0]);
    if (!sees(closer) && !accept(",")) fail_expecting(fmt::format("`,` or `{}`", closer));
  }
  return finish(std::move(tuple), first);
}

}  // namespace tilebound::language

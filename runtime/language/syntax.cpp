#include "runtime/language/syntax.h"

#include <algorithm>
#include <array>
#include <set>

#include "runtime/language/lexer.h"

namespace tilebound::language {
namespace {

/// Follows one trip of a loop in order, to tell the variables that it carries from its temporaries.
class TripScanner {
 public:
  std::set<std::string_view> assigned;
  std::set<std::string_view> read_first;

  void read(const Expression& expression) {
    if (expression.kind == Expression::Kind::Name) read(expression.word);
    for (const Expression& child : expression.children) read(child);
  }

  void assign(const Expression& target) {
    if (target.kind == Expression::Kind::Name) return assign(target.word);
    if (target.kind != Expression::Kind::Tuple) return read(target);
    for (const Expression& item : target.children) assign(item);
  }

  void scan(Statements statements) {
    for (const Statement& statement : statements) {
      read(statement.value);
      if (statement.kind == Statement::Kind::If) {
        scan_branches(statement);
      } else if (!statement.body.empty()) {
        for (const std::string_view name : statement.read_first) read(name);
        assigned.insert(statement.assigned.begin(), statement.assigned.end());
      } else {
        if (statement.kind == Statement::Kind::Augment) read(statement.targets[0]);
        if (statement.function) assign(statement.function->name);
        for (const Expression& target : statement.targets) assign(target);
      }
    }
  }

 private:
  void read(std::string_view name) {
    if (!certain_.contains(name)) read_first.insert(name);
  }
  void assign(std::string_view name) {
    assigned.insert(name);
    certain_.insert(name);
  }

  void scan_branches(const Statement& statement) {
    std::array<TripScanner, 2> sides;
    sides[0].scan(statement.body);
    sides[1].scan(statement.otherwise);
    for (const TripScanner& side : sides) {
      for (const std::string_view name : side.read_first) read(name);
      assigned.insert(side.assigned.begin(), side.assigned.end());
    }
    for (const std::string_view name : sides[0].certain_) {
      if (sides[1].certain_.contains(name)) certain_.insert(name);
    }
  }

  std::set<std::string_view> certain_;  ///< Assigned on every path so far.
};

}  // namespace

std::string_view spelling_of(Operator op) {
  static constexpr auto kSpellings = std::to_array<std::string_view>(
      {"+",      "-",  "*",      "/",   "//", "%",   "**", "@", "&",  "|",
       "^",      "<<", ">>",     "==",  "!=", "<",   "<=", ">", ">=", "in",
       "not in", "is", "is not", "and", "or", "not", "-",  "+", "~"});
  return kSpellings[static_cast<size_t>(op)];
}

std::string Expression::string() const {
  std::string joined = unquote(word);
  for (const Expression& part : children) joined += unquote(part.word);
  return joined;
}

std::string Expression::quoted() const {
  std::string line;
  for (std::string_view rest = text;;) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return line += rest;
    const std::string_view code = rest.substr(0, std::min(end, rest.find('#')));
    line += code.substr(0, code.find_last_not_of(" \t\\") + 1);
    if (!line.ends_with(' ')) line += ' ';
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t", end + 1), rest.size()));
  }
}

void summarize_loop(Statement& loop) {
  TripScanner trip;
  if (loop.kind == Statement::Kind::For) {
    trip.assign(loop.targets[0]);
  } else {
    trip.read(loop.value);
  }
  trip.scan(loop.body);
  loop.assigned.assign(trip.assigned.begin(), trip.assigned.end());
  loop.read_first.assign(trip.read_first.begin(), trip.read_first.end());
}

bool always_exits(Statements statements) {
  if (statements.empty()) return false;
  const Statement& last = statements.back();
  if (last.kind == Statement::Kind::If) {
    return always_exits(last.body) && always_exits(last.otherwise);
  }
  return last.kind == Statement::Kind::Break || last.kind == Statement::Kind::Continue ||
         last.kind == Statement::Kind::Return;
}

}  // namespace tilebound::language

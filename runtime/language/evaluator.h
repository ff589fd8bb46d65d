// Lowers a kernel by evaluating it: whatever is known at compile time is computed, and the rest is
// emitted as IR.
#pragma once

#include <deque>
#include <map>

#include "runtime/language/lower.h"
#include "runtime/language/object.h"
#include "runtime/language/syntax.h"

namespace tilebound::language {

using Variables = std::map<std::string_view, Object>;

/// What the statements so far have done to one call of a function. The IR has no jumps, so an
/// early exit is a bool that guards what follows.
struct Flow {
  Variables variables;
  ir::Value skips;    ///< The rest of the trip, after `continue`, `break` or `return`.
  ir::Value breaks;   ///< After `break` or `return`.
  ir::Value returns;  ///< The value is the variable `kReturned`.
};

inline constexpr std::string_view kReturned = "return";

/// One call of a function, or the module.
struct Frame {
  const Frame* scope = nullptr;  ///< Where the function was defined.
  const Function* function = nullptr;
  Location call_site;
  /// Code of the prelude, whose ops stand where the author's code called it.
  bool is_prelude = false;
  Flow flow;
  /// While in a block loop that this function opened: the variables that it had before.
  const Variables* top_level = nullptr;
  int loops_in_block = 0;
  /// The variables that an enclosing loop carries, and that keep their dtype.
  std::map<std::string_view, ir::DType> carried;

  const Object* find(std::string_view name) const;
};

struct Argument {
  std::string_view keyword;  ///< Empty for one that is passed by position.
  Object object;
  const Expression* syntax = nullptr;
};

/// A part of a condition with its value, to show when the condition fails.
struct Mention {
  std::string label;
  Object object;
};

class Evaluator {
 public:
  /// Evaluates the module's constants.
  Evaluator(Emitter& emitter, const Definitions& definitions, const Bindings& bindings);

  Emitter& emitter;
  const Bindings& bindings;
  /// While the prelude checks a fact about contents: the fact as it was written.
  std::string checked_fact;

  // expressions.cpp
  Object evaluate(const Expression& expression);
  /// Evaluates `condition` and lists the named values in it.
  Object evaluate_mentioning(const Expression& condition, std::vector<Mention>& mentions);
  void locate(Location location);

  // calls.cpp
  Object call(const Object& callee, const std::vector<Argument>& arguments);
  Object call_prelude(std::string_view name, const std::vector<Argument>& arguments);
  Object run_function(const Closure& closure, Variables parameters);
  Closure closure_of(const Function& function) const { return {&function, &frames_.front()}; }
  /// Gives an error that has just been thrown its position, and names the calls that led there.
  void explain(Error& error) const;

 private:
  using Action = std::function<void()>;

  /// Counts one step, and one level of depth for as long as it lives.
  class Step {
   public:
    explicit Step(Evaluator& evaluator);
    Step(const Step&) = delete;
    ~Step() { --depth_; }

   private:
    int& depth_;
  };

  Frame& frame() const { return *calls_.back(); }
  Flow& flow() const { return frame().flow; }

  // expressions.cpp
  Object dispatch(const Expression& expression);
  Object look_up(const Expression& name);
  std::vector<Object> evaluate_all(std::span<const Expression> expressions);
  Object evaluate_operator(Operator op, const Object& a, const Object& b);
  /// As `evaluate_operator`, but a product that was written in place takes the sum into itself.
  Object evaluate_binary(Operator op, const Expression& left, const Object& a,
                         const Expression& right, const Object& b);
  ir::Value evaluate_condition(const Expression& condition);
  ir::Value truth_of_object(const Object& object);
  Object either_of(ir::Value condition, const std::function<Object()>& first,
                   const std::function<Object()>& second);
  Object evaluate_logical(const Expression& chain);
  Object evaluate_comparison(const Expression& chain);
  Object evaluate_slice(const Expression& slice);
  std::vector<Object> evaluate_subscripts(const Expression& subscript, const Object& base);

  // calls.cpp
  Object evaluate_call(const Expression& call);
  Frame& push_frame(const Frame* scope);

  // statements.cpp
  void run(Statements statements) { run_pending({statements}); }
  void run_pending(std::vector<Statements> pending);
  void execute(const Statement& statement);
  void execute_exit(const Statement& statement);
  void augment(const Statement& statement);
  void assign(const Expression& target, const Object& object);
  void assign_name(std::string_view name, Object object);
  void store(const Object& base, const std::vector<Object>& subscripts, const Object& value);
  void branch(ir::Value condition, const Action& first, const Action& second);
  void unless_skipped(const Action& action);
  void set_exits(ir::Value happened);

  // loops.cpp
  void execute_for(const Statement& loop);
  void unroll(const Statement& loop, const std::vector<Object>& items);
  void execute_block_loop(const Statement& loop, const Iteration& iteration);
  /// A `for` over `range`, or with no range a `while`.
  void execute_loop(const Statement& loop, const ir::Range* range);
  void run_trip(const Statement& loop, ir::Value coordinate);

  std::deque<Frame> frames_;  ///< All that there have been, since a closure may outlive its call.
  std::vector<Frame*> calls_;
  const Frame* prelude_ = nullptr;
  std::vector<Mention>* mentions_ = nullptr;

  int depth_ = 0;
};

}  // namespace tilebound::language

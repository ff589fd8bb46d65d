// The variables that a run-time loop carries from trip to trip.
#pragma once

#include "runtime/language/evaluator.h"

namespace tilebound::language {

/// A trip's types are known only once it is lowered: a variable that starts as a literal, or as a
/// scalar, takes the dtype or the shape that the body gives it, and one may come to depend on
/// loaded data. So the body is lowered until `finish_trip` finds nothing to change. Types only
/// widen, so that ends.
class Carried {
 public:
  /// `before` is the frame as the loop starts.
  Carried(Emitter& emitter, const Statement& loop, const Frame& before);

  std::vector<ir::Type> types() const;
  /// Gives the variables of `frame` the region's `arguments`.
  void start_trip(Frame& frame, std::span<const ir::Value> arguments);
  /// The region's yields, or nothing if the trip must be lowered again.
  std::optional<std::vector<ir::Value>> finish_trip(const Flow& flow);

  std::vector<ir::Value> initial_values();
  /// Gives `flow` the loop's `results`: its variables, and whether it has returned.
  void finish_loop(Flow& flow, std::span<const ir::Value> results, bool are_trips_loaded);

 private:
  struct Slot {
    Number start;
    NumberType type;
    bool is_loaded = false;
    Number argument;
    bool is_unchanged = false;
  };
  struct Variable {
    std::string_view name;
    Object start;
    std::vector<Slot> slots;  ///< One for each number of `start`.
    /// Otherwise only the code after the loop can see what a trip leaves in it.
    bool is_read_first = false;
  };

  void add(std::string_view name, const Object& start, bool is_read_first);
  std::optional<std::string> find_mismatch(const Variable& variable, const Object& end) const;
  bool widen(Slot& slot, const Number& end);
  Object rebuild(const Variable& variable,
                 const std::function<Number(const Slot&)>& number_of) const;

  Emitter& emitter_;
  const Statement& loop_;
  std::vector<Variable> variables_;
  bool may_return_ = false;
};

}  // namespace tilebound::language

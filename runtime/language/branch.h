// A choice on a run-time condition, and the merging of what its two sides computed.
#pragma once

#include "runtime/language/object.h"

namespace tilebound::language {

/// Used in this order: construct, lower the first side, `otherwise`, lower the second, `close`,
/// `merge`. In a block the choice is an `If`. Elsewhere code has no effects but facts and block
/// loops, so both sides are evaluated, under the emitter's `condition`, and selected from.
class Branch {
 public:
  Branch(Emitter& emitter, ir::Value condition);
  void otherwise();
  void close();

  /// A counterpart for an object of one side, where the other side's will never be used.
  Object stand_in(const Object& object);
  /// For each pair, the first where the condition holds and else the second. A pair that no one
  /// object can stand for gives an `Unusable`.
  std::vector<Object> merge(const std::vector<std::pair<Object, Object>>& pairs);

 private:
  struct Choice {
    Number first;
    Number second;
    NumberType type;
    enum class Way : uint8_t { Selected, Yielded, Converted } way = Way::Selected;
    Number merged;
  };

  void open_side(ir::Value condition);
  bool is_outside(const Number& number) const;
  bool can_merge(const Object& first, const Object& second) const;
  void plan(Choice& choice);
  void yield(const Number& first, const Number& second);
  Number select(const Choice& choice);
  Number restate(Choice choice, const Number& result);
  Number convert_inside(const Choice& choice);

  Emitter& emitter_;
  ir::Value condition_;
  ir::Value outer_condition_;
  Location location_;
  int depth_;
  bool has_regions_;
  std::vector<ir::Region> sides_;
  std::vector<ir::Type> result_types_;
  std::vector<bool> is_result_loaded_;
};

/// Zeros in the place of the numbers that `keeps` rejects. Views, ranges and functions may hold
/// values that are out of reach, so an object with one gives an `Unusable`.
Object placeholder_for(Emitter& emitter, const Object& object,
                       const std::function<bool(const Number&)>& keeps);

}  // namespace tilebound::language

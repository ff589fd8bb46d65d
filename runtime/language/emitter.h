// The IR builder, with what the language must remember about the values that it has built.
#pragma once

#include <map>

#include "runtime/ir/builder.h"
#include "runtime/language/batch.h"

namespace tilebound::language {

/// Where the code that is being lowered will run.
enum class Site : uint8_t {
  TopLevel,  ///< On the host.
  Block,
  Point,    ///< In a block loop over `points`, where every value is a scalar.
  Formula,  ///< In the function given to `reduce`, `scan` or `layout`, which only computes.
};

class Emitter : public ir::Builder {
 public:
  explicit Emitter(ir::Program& program) : Builder(program), tensors(program.tensors) {}

  std::vector<ir::Tensor>& tensors;
  Batch batch;
  Site site = Site::TopLevel;
  /// What the top level's run-time `if`s demand of the code being lowered; no value if nothing.
  ir::Value condition;
  int threads = 0;  ///< Of the block loop being lowered, or 0 where its author left that open.

  /// Counts steps of evaluation against the limit, which it also holds the ops to.
  void spend(size_t steps);

  bool is_in_block() const { return site == Site::Block || site == Site::Point; }
  /// Throws unless `is_in_block`. `what` is the subject of the message.
  void expect_block(std::string_view what) const;
  void expect_top_level(std::string_view what) const;

  ir::Shape shape_of(ir::Value value) const { return program().type_of(value).shape; }
  bool is_tile(ir::Value value) const { return !program().type_of(value).is_scalar(); }
  bool is_true(ir::Value value) const { return constant_of(value) == ir::Bits{1}; }
  bool is_false(ir::Value value) const { return constant_of(value) == ir::Bits{0}; }
  ir::Value zeros(const ir::Type& type) { return broadcast(constant(type.dtype, 0), type.shape); }
  ir::Value both(ir::Value a, ir::Value b) { return binary(ir::OpKind::And, a, b); }
  ir::Value either(ir::Value a, ir::Value b) { return binary(ir::OpKind::Or, a, b); }
  ir::Value negation(ir::Value a) { return unary(ir::OpKind::Not, a); }

  /// `open` and `close`, within the limit on nesting.
  std::vector<ir::Value> enter(const std::vector<ir::Type>& arguments);
  ir::Region leave(std::vector<ir::Value> yields = {}, ir::Value last_trip = {});
  /// `add`, for an op with one region.
  std::vector<ir::Value> add_around(ir::Region body, ir::OpKind kind,
                                    std::vector<ir::Value> operands, std::vector<ir::Type> results,
                                    ir::Attribute attribute);

  /// Whether `value` depends on loaded data. Pure ops inherit that; other results are marked.
  bool is_loaded(ir::Value value);
  void mark_loaded(ir::Value value);

  /// Loads a scalar of an `In` tensor only once, so that what is known of it holds at each mention.
  ir::Value load(const ir::Access& access);
  /// Forgets the loads that a store to `tensor` could change, were the two used in place.
  void forget_loads_aliasing(const ir::Tensor& tensor);

  /// Emits a `Require`, under the top level's `condition`.
  void require(ir::Value fact, std::vector<ir::Value> shown, ir::Message message);
  /// Records that `value` is `number` at every launch of this program.
  void pin(ir::Value value, int64_t number, std::string text);
  /// Emits the `Require`s of the pins that were made inside a block.
  void flush_pins();
  /// The constant, or else the earliest value, that is required to equal `value`.
  ir::Value representative(ir::Value value) const;

 private:
  struct KnownLoad {
    ir::Access access;
    ir::Value value;
  };
  struct Pin {
    ir::Value fact;
    ir::Value value;
    std::string text;
    Location location;
  };

  void propagate_loaded();
  void learn_equalities(ir::Value fact);

  std::vector<bool> loaded_;  ///< By value number, up to the last value that was looked at.
  std::vector<KnownLoad> known_loads_;
  std::vector<Pin> pins_;
  std::map<ir::Value, ir::Value> equal_to_;
  size_t steps_ = 0;
};

}  // namespace tilebound::language

// The integers and bools of a program as the prover's terms, and the facts that hold at each op.
#pragma once

#include <map>

#include "runtime/plan/structure.h"
#include "runtime/prover/term.h"

namespace tilebound::plan {

/// A lane of a tile: a term for each axis. A scalar's is empty.
using Lane = std::vector<prover::Term>;

struct Facts {
  std::vector<prover::Formula> formulas;
  /// For each formula, the text of a stated or observed fact; for one of control flow, empty.
  std::vector<std::string_view> texts;

  void add(prover::Formula formula, std::string_view text = {});
};

/// What a variable of the prover stands for.
struct Variable {
  enum class Kind : uint8_t {
    Input,   ///< A launch input.
    Half,    ///< The lowest bit of the launch input that is a packed tensor's address.
    Trip,    ///< The `n` of the coordinate `start + step * n`; with a step of 1, the coordinate.
    Lane,    ///< From `new_lane`.
    Loaded,  ///< What a `Load` gave: the element at `position` where `present`, else 0.
    Opaque,  ///< Any other value, of which only the dtype is known.
  };

  Kind kind = Kind::Opaque;
  ir::Value value;  ///< None for a lane, or for the trip of a `Loop`.
  /// The innermost loop whose trips may change it. With none it is the same all through a launch,
  /// and, unless it belongs to a lane, the host can compute it as `value`.
  const ir::Op* loop = nullptr;
  Lane lane;  ///< Which lane of `value`.
  int tensor = -1;
  std::vector<prover::Term> position;
  prover::Formula present;
};

/// An `Index` becomes its exact term, because every use that counts is checked not to overflow.
/// Other integers keep their exact term only where it fits their dtype, and are opaque elsewhere.
/// Asking twice gives the same term.
class Symbolic {
 public:
  Symbolic(const ir::Program& program, prover::Context& context);

  const ir::Program& program() const { return structure_.program(); }
  const Structure& structure() const { return structure_; }
  prover::Context& context() const { return context_; }

  /// New variables that range over the lanes of `shape`.
  Lane new_lane(const ir::Shape& shape);
  /// The lane of its operand that a broadcast, reshape, permutation or slice puts in `lane`.
  Lane source_lane(const ir::Op& op, const Lane& lane);
  /// A new variable with the same name, range and description, for another trip of a loop.
  prover::Term copy_of(prover::Term variable);

  /// A bool counts as 0 or 1. A scalar ignores `lane`.
  prover::Term integer(ir::Value value, const Lane& lane = {});
  prover::Formula truth(ir::Value value, const Lane& lane = {});

  prover::Term position(const ir::Bound& bound, const Lane& lane);
  prover::Formula inside(const ir::Bound& bound, const Lane& lane);
  /// Whether the author's `where` lets the lane through and no inherited edge leaves it out.
  prover::Formula is_wanted(const ir::Access& access, const Lane& lane);
  /// Whether the lane touches memory: it is wanted, and inside on every axis.
  prover::Formula takes_part(const ir::Access& access, const Lane& lane);
  /// In elements.
  prover::Term offset(const ir::Access& access, const Lane& lane);

  /// How many trips of a `Loop` came before this one.
  prover::Term trip_of(const ir::Op& loop);
  /// Which half of its byte the origin of a packed tensor is in: 0 or 1.
  prover::Term half_of_origin(int tensor);

  /// Every `Require` of the top level, and what was assumed.
  const Facts& launch_facts() const { return launch_facts_; }
  /// Those, and the ranges, conditions, `Check`s and `Require`s that every path to `op` passes.
  Facts facts_at(const ir::Op& op);
  /// The same, for the yields of region `region` of `op`.
  Facts facts_at_end(const ir::Op& op, int region);
  /// Adds a launch fact. `text` must outlive this object.
  void assume(prover::Formula fact, std::string_view text) { launch_facts_.add(fact, text); }

  /// `variable` was made by this object.
  const Variable& describe(prover::Term variable) const { return variables_.at(variable); }

 private:
  /// One of a chain of facts: entering a region of `op`, or passing `op`.
  struct Step {
    const ir::Op* op;
    int region;
    int previous;
  };
  using Key = std::vector<uint32_t>;

  int chain_facts(const ir::Region& region, int last);
  Facts facts_of_chain(int last);
  void add_range_facts(const ir::Range& range, ir::Value coordinate, Facts& facts);

  Key key_of(ir::Value value, const Lane& lane) const;
  prover::Term translate_integer(ir::Value value, const Lane& lane);
  prover::Term arithmetic(const ir::Op& op, const Lane& lane);
  prover::Formula translate_truth(const ir::Op& op, ir::Value value, const Lane& lane);
  prover::Term gain(const ir::Op* op, ir::Value carried);
  prover::Term counted(ir::Value carried);
  prover::Formula counter_facts(const ir::Op& loop);
  prover::Term unless_wrapped(prover::Term exact, ir::Value value, const Lane& lane);
  prover::Term coordinate(ir::Value value, const ir::Range& range);
  prover::Term loaded(const ir::Op& op, const Lane& lane);
  prover::Term opaque(ir::Value value, const Lane& lane);
  prover::Term new_variable(Variable variable, prover::Interval range);
  prover::Interval range_of(ir::Value value) const;

  Structure structure_;
  prover::Context& context_;
  Facts launch_facts_;
  std::vector<Step> steps_;
  std::unordered_map<const ir::Op*, int> last_step_before_;
  std::unordered_map<const ir::Region*, int> last_step_in_;
  std::map<Key, prover::Term> integers_;
  std::map<Key, prover::Formula> truths_;
  std::map<Key, prover::Term> elements_;
  std::map<int, prover::Term> halves_;
  std::unordered_map<const ir::Op*, prover::Term> trips_;
  std::unordered_map<const ir::Op*, prover::Formula> counter_facts_;
  std::unordered_map<prover::Term, Variable> variables_;
  int depth_ = 0;
};

/// Whether nothing writes the tensor, under its own name or another.
bool is_only_read(const ir::Program& program, int tensor);

/// The values of `bool` or an integer dtype.
prover::Interval interval_of(ir::DType dtype);

}  // namespace tilebound::plan

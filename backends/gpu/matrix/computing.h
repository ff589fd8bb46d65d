// The role of the threads that hold the tiles.
#pragma once

#include "backends/gpu/body.h"
#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/debt.h"
#include "backends/gpu/matrix/ring.h"
#include "backends/gpu/matrix/trip_tests.h"

namespace tilebound::gpu::matrix {

/// Takes over the feeds, the drains and the products, and leaves the other ops to the plain
/// lowering. A feed is awaited at its `Load`, so nothing is still on its way when a fault or the
/// end of the grid stops the block.
class Computing final : public Role {
 public:
  /// Makes its variables, so it belongs outside the loop over the blocks. `group` is the number of
  /// the thread's wave group. Two of them may take turns only if no barrier joins them.
  Computing(Block& block, Values& values, const Dataflow& dataflow, const Pipeline& pipeline,
            Register group, bool may_take_turns);

  void begin(const Task& task) { task_ = task; }
  bool lower(const ir::Op& op, std::string& note) override;
  void finish(const ir::Op& op) override;
  Register trip_count(Register count) override;
  void lower_trip(const ir::Op& loop, const ThreadBuilder::Body& trip) override;

 private:
  /// Of the code for a trip.
  enum class Form : uint8_t {
    Plain,       ///< No debt is owed when it starts.
    Overlapped,  ///< The debt runs beside its work.
    Steady,      ///< Likewise, with every shortcut taken, and no fence for a feed that
                 ///< `is_always_boxed`.
  };

  bool take_shortcut(const ir::Op& op, std::string& note);
  bool is_rough_exponential(const ir::Op& op) const;
  void begin_epilogue(std::span<const ir::Op> ops);
  void take_refill(const ir::Op& load);
  void take_feed(const ir::Op& load);
  std::string give_drain(const ir::Op& store);
  std::string multiply(const ir::Op& dot);
  Operand operand(const ir::Op& dot, int number);
  PanelTile stage_own_b(const ir::Op& dot);
  GroupProduct group_product(const ir::Op& dot) const;

  void open_debt(const ir::Op& loop);
  void postpone(const ir::Op& dot, const Tile& a);
  void meet_deadline();
  void take_turn();
  void pass_turn();

  Block& block_;
  ThreadBuilder& builder_;
  Values& values_;
  const Dataflow& dataflow_;
  const Pipeline& pipeline_;
  Register group_;
  std::map<const ir::Op*, Ring> rings_;
  /// By access: the one that a load got last, or that a store is yet to fill.
  std::map<const ir::Op*, Stage> stages_;
  Shortcuts shortcuts_;  ///< Of the epilogue that is being lowered, or the trip if it has no edge.

  Task task_;
  std::optional<Accumulator> accumulator_;
  std::optional<Debt> debt_;
  Form form_ = Form::Plain;  ///< Of the trip that is being lowered.
  Register is_unsteady_;     ///< A variable.
  Register next_is_steady_;

  Register turn_parity_;  ///< A variable, where the wave groups take turns.
};

}  // namespace tilebound::gpu::matrix

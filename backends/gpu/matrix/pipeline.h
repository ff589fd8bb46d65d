// The stages and roles of a block loop that uses the tensor cores.
//
// A hardware block has up to three roles, each of which walks through the same blocks:
//     loaders  --feeds-->  computing threads  --drains-->  storers
//                  computing threads  <--refills--  storers
// A feed or a drain is one access of the program, with a ring of stages in shared memory. Each role
// meets the accesses in the program's order, and a stage is given back before its access comes
// round again. So whoever is furthest behind can always go on, and nothing deadlocks.
// On a target with no roles there are only the computing threads; lockstep.h has that plan.
#pragma once

#include <map>
#include <set>
#include <span>

#include "backends/gpu/matrix/product.h"
#include "backends/gpu/matrix/slice.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu::matrix {

inline constexpr int kSignalBytes = 8;

/// The front of a feed's tile, which is all that a block far over an edge must fetch again.
struct Sliver {
  int axis;
  int64_t lanes;
  int map;
};

/// An access whose tile passes from one role to another.
struct Transfer {
  const ir::Op* op = nullptr;
  Panels panels;
  bool is_in_loop = false;
  int stages = 1;       ///< For each team.
  int64_t offset = 0;   ///< Of its stages.
  int64_t signals = 0;  ///< For each stage, one that says it is full and one that it is empty.

  /// Threads reach its stages by plain loads or stores, and each then arrives for itself. One
  /// arrival for a wave would be right too, but compute-sanitizer does not always follow it.
  /// The short trips of teams arrive by waves all the same.
  bool is_touched_by_threads = true;

  /// The axis of the tile along which a part of a block needs only its own columns, if any.
  int parted_axis = ir::kNoAxis;

  // Of a feed.
  /// The tensor's axes in the order of a tensor map; none if the copy engine cannot follow it.
  std::vector<int> map_axes;
  int map = 0;
  std::optional<Sliver> sliver;
  /// A `GroupProduct` reads it as tf32, to which a NaN with only low bits would be an infinity.
  bool is_tf32 = false;
  int sharers = 1;  ///< The whole cluster, where it multicasts the tile.
  /// The op of its own region after which no product reads it.
  const ir::Op* last_use = nullptr;

  // Of a refill.
  const ir::Op* store = nullptr;  ///< That of the drain whose stage it has.

  bool is_refill() const { return store != nullptr; }
  const ir::Access& access() const { return op->as<ir::Access>(); }
};

/// A tile that a feed leaves in shared memory.
struct Staged {
  const ir::Op* load = nullptr;
  bool is_transposed = false;
};

struct ProductPlan {
  ProductShape shape;
  Layout layout;
  std::string why_not_group;
  /// Where an operand has no load here, it comes from registers.
  std::array<Staged, 2> operands;
  /// With no roles, the threads that hold it give it to the other waves through shared memory.
  std::array<bool, 2> is_shared = {};

  bool is_group() const { return why_not_group.empty(); }
  /// A `GroupProduct` needs `b` in shared memory, so the computing threads put it there.
  bool stages_own_b() const { return is_group() && operands[1].load == nullptr; }
};

/// A product that only adds to sums, which `loop` and the loops inside it carry. Where no loop
/// does, that is the product itself.
struct Accumulation {
  const ir::Op* dot = nullptr;
  const ir::Op* loop = nullptr;
  ir::Value first;  ///< The sums before that loop, and after it.
  ir::Value last;
  std::vector<ir::Value> carried;  ///< The sums in between.
};

/// What a hardware block does in one round, besides its block's coordinates.
struct Task {
  Register is_abreast;  ///< With the rest of its cluster.
  Register is_alone;    ///< The other of its pair has run out of blocks.
  Register is_part;
  Register first_column;  ///< Of a part; an i32.
};

struct Pipeline {
  bool has_roles = true;
  Schedule schedule;  ///< Of the computing threads, which come first in the hardware block.
  int loaders = 0;    ///< Threads.
  int storers = 0;
  int cluster = 1;
  int parts = 1;  ///< Into which a block of the last round may be cut.
  /// No column past the end of the fastest range is stored, so a last block may be a single part.
  bool has_edge_parts = false;
  std::optional<Accumulation> accumulation;

  std::map<const ir::Op*, ProductPlan> products;
  /// The tiles from which an operand is computed lane by lane.
  std::set<ir::Value> operand_sources;
  std::vector<Transfer> feeds;  ///< Both are in the program's order.
  std::vector<Transfer> drains;
  /// Loads that the storers make into the stage of a drain, once they have emptied it.
  std::vector<Transfer> refills;
  /// By the last op of a region that holds a product, the ops that follow it there.
  std::map<const ir::Op*, std::span<const ir::Op>> epilogues;
  /// Feeds and their transposes that no thread ever holds.
  std::set<ir::Value> only_staged;
  /// Those that put zeros only where a load has them already.
  std::set<const ir::Op*> idle_pads;
  /// The storers make every access that a `Barrier` could order.
  bool has_idle_barriers = false;
  /// Why an op did not get the fast path.
  std::map<const ir::Op*, std::string> remarks;

  int64_t own_b_offset = 0;
  int64_t turn_signals = 0;  ///< One for each wave group.
  int64_t bytes = 0;         ///< Of all that is planned here.

  int threads() const { return schedule.threads + (loaders + storers > 0 ? kWaveGroupThreads : 0); }
};

/// With one stage, and nothing else decided.
Transfer transfer_of(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& op);

/// The computing threads that suit the products of `block_loop`.
int computing_threads(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target);

/// Takes as many stages as fit in `budget` bytes. It goes past that only where a product cannot do
/// with less.
Pipeline plan_pipeline(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                       const Target& target, int64_t budget, bool may_form_teams);

}  // namespace tilebound::gpu::matrix

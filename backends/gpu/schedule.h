// The choices for one block loop that decide its speed, and never its result.
#pragma once

#include <map>
#include <set>

#include "backends/gpu/dataflow.h"
#include "backends/gpu/layout.h"
#include "backends/gpu/target.h"

namespace tilebound::gpu {

/// The widest access of one thread.
inline constexpr int kVectorBytes = 16;
/// The code of a thread grows with its slots, and far below this they no longer fit in registers.
inline constexpr int64_t kMaxLanesPerThread = 256;

struct Schedule {
  /// The threads that run one block: 1, a wave, or a power of two above that.
  int threads = 1;
  /// Blocks of at most a wave share a hardware block.
  int blocks_per_group = 1;
  /// The grid's ranges, from the one that neighbouring hardware blocks differ in.
  std::vector<int> order;

  /// The threads form this many teams, which the highest bits of their numbers tell apart.
  int teams = 1;
  /// The loops, by their coordinates, whose trips are dealt out to the teams in turn. They carry
  /// only sums, and each team holds whole tiles.
  std::set<ir::Value> dealt_loops;

  bool is_dealt(const ir::Op& op) const {
    return op.kind == ir::OpKind::For && dealt_loops.contains(op.regions[0].arguments[0]);
  }

  /// Layouts that instructions ask for, which spread before any other. The first to reach a family
  /// has its way.
  std::vector<std::pair<ir::Value, Layout>> pinned;
  /// Whichever way an access runs, it keeps a layout that comes from those.
  bool pins_suit_accesses = false;
  /// Of each tile that is held.
  std::map<ir::Value, Layout> layouts;
  /// Of each access, `Report` and `Print`, whose tiles are brought to it.
  std::map<const ir::Op*, Layout> op_layouts;
  /// The store whose address gives the phase of the rotated layouts, if any is.
  const ir::Op* phase_source = nullptr;
};

/// Throws `limit` for a tile that the threads cannot hold.
Schedule make_schedule(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target);

/// Gives `Schedule::order`.
std::vector<int> choose_order(const Dataflow& dataflow, const ir::Op& block_loop);

/// Fills in the layouts, once the threads are chosen.
void assign_layouts(const Dataflow& dataflow, const ir::Region& body, const Target& target,
                    Schedule& schedule);

/// Whether the access is one long row of consecutive elements, for which finding the aligned
/// vectors at run time pays. In shorter rows, heads and tails would be most of the work.
bool is_long_row(const ir::Access& access, const ir::Tensor& tensor);

/// Whether the access `op` stores packed rows that may not start on a word, and are long enough for
/// `store_by_address` to pay.
bool is_stored_by_address(const Dataflow& dataflow, const ir::Op& op);

}  // namespace tilebound::gpu

// The hints of a block loop: filling in those that its author left open, and checking `cluster`.
#pragma once

#include <array>
#include <string_view>

#include "runtime/ir/scalar_program.h"

namespace tilebound::compile {

struct HintKind {
  std::string_view name;
  int ir::Grid::* member;
  bool needs_product;  ///< It can matter only in a block loop that has a `@`.
};

inline constexpr std::array kHintKinds = {
    HintKind{"threads", &ir::Grid::threads, false}, HintKind{"stages", &ir::Grid::stages, true},
    HintKind{"group", &ir::Grid::group, true}, HintKind{"cluster", &ir::Grid::cluster, true}};

/// A value for each of `kHintKinds`. 0 leaves it to the backend.
using Hints = std::array<int32_t, kHintKinds.size()>;

/// Whether some block loop leaves the hint open, and might be changed by it.
bool is_open(const ir::Program& program, const HintKind& kind);
void fill_open_hints(ir::Program& program, const Hints& hints);

/// A cluster is a group of blocks that run together, so a grid must be made of whole ones.
class ClusterCheck {
 public:
  ClusterCheck() = default;
  explicit ClusterCheck(const ir::Program& program);

  /// Throws `contract`.
  void run(std::span<const ir::Bits> launch_inputs) const {
    for (const Loop& loop : loops_) check(loop, launch_inputs);
  }

 private:
  struct Loop {
    ir::ScalarProgram counts;
    uint64_t cluster;
    Location location;
  };

  static void check(const Loop& loop, std::span<const ir::Bits> launch_inputs);

  std::vector<Loop> loops_;
};

}  // namespace tilebound::compile

// Which part of each tensor some of a kernel's blocks read and write.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "runtime/plan/confinement.h"

namespace tilebound::plan {

/// The positions `start[k] <= p < start[k] + lengths[k]` of each axis. An empty one is all zeros.
struct Box {
  std::array<int64_t, ir::kMaxRank> start;
  std::array<int64_t, ir::kMaxRank> lengths;
  int64_t is_used;  ///< Not empty, which the lengths cannot say at rank 0.

  /// Grows to the smallest box that holds `other` too.
  void include(const Box& other);
};

/// The smallest boxes that could be proved to hold every element that is read, or written.
struct Footprint {
  Box reads;
  Box writes;

  Box hull() const;
};

class Reach {
 public:
  explicit Reach(const ir::Program& checked);
  Reach(const Reach&) = delete;
  Reach& operator=(const Reach&) = delete;
  ~Reach();

  /// Throws `race`, with the reason, unless shares of the grid together equal one launch.
  void require_divisible() const;

  /// That of the sole block loop; 0 if there is none.
  size_t grid_rank() const;
  /// All the trips of each of its ranges.
  void find_whole_grid(std::span<const ir::Bits> launch_inputs, std::span<Trips> trips) const;

  /// For a launch that has passed its checks, in which the sole block loop makes only `trips`.
  /// Any number of threads may call it. It neither allocates nor locks for sizes that it remembers.
  void find_footprints(std::span<const ir::Bits> launch_inputs, std::span<const Trips> trips,
                       std::span<Footprint> by_parameter) const;

 private:
  class Solver;
  std::unique_ptr<const Solver> solver_;
};

}  // namespace tilebound::plan

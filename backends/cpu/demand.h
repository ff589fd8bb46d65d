// Finds the lanes of each tile that matter, so that a row of 768 in a tile of 1024 costs 768.
#pragma once

#include "backends/cpu/timeline.h"

namespace tilebound::cpu {

/// The lanes of one axis from the least of `firsts` to the greatest of `ends`. A side with no
/// values, or with an absent one, reaches the tile's own.
struct Hull {
  std::vector<ir::Value> firsts;
  std::vector<ir::Value> ends;
};

/// One hull for each axis. Whatever the lanes outside hold changes no result, and no address.
using Demand = std::vector<Hull>;

Demand demand_of(const std::vector<ir::Interval>& intervals, int rank);

class Demands {
 public:
  Demands(const ir::Program& program, const Timeline& timeline);

  /// Its scalars are known where `tile` is defined, or follow from known ones by a few operations.
  const Demand& of(ir::Value tile) const { return demands_[tile.id]; }
  /// The lanes of a `Reduce`'s operand that can change a lane of its result that matters.
  Demand of_reduced(const ir::Op& reduce) const;

 private:
  /// Outside these intervals, every lane of a tile holds `bits`.
  struct Margin {
    std::vector<ir::Interval> intervals;
    ir::Bits bits = 0;

    bool operator==(const Margin&) const = default;
  };
  struct Scalar {
    int known_after = kNoStep;
    int operations = 0;
  };

  void find_margin(const ir::Op& op);
  void find_when_known(ir::Value scalar);
  void pass_back(const Step& step);
  void pass_through_pure(const ir::Op& op);
  void widen(ir::Value value, const Demand& wanted);
  void widen_fully(ir::Value value);
  void widen(std::vector<ir::Value>& side, const std::vector<ir::Value>& wanted, int step);

  const ir::Program& program_;
  const Timeline& timeline_;
  std::vector<Demand> demands_;
  std::vector<Margin> margins_;
  std::vector<Scalar> scalars_;
  bool has_grown_ = false;
};

}  // namespace tilebound::cpu

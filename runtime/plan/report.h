// What `explain` says about a plan.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::plan {

struct AxisReport {
  ir::Check low = ir::Check::Proven;
  ir::Check high = ir::Check::Proven;
  /// Source text that would prove the side, where one is known.
  std::string low_fix;
  std::string high_fix;
  std::string position;  ///< Of the first lane, as the author would write it.
  int64_t extent = 1;    ///< The lanes along it; 0 for an index tile.
  int64_t step = 0;
  int lane_axis = ir::kNoAxis;  ///< The tile's axis that runs along it.
  /// Where the first lane lies at `origin + pitch * n` on trip `n` of one loop.
  struct Tiling {
    int64_t origin = 0;
    int64_t pitch = 0;
  };
  std::optional<Tiling> tiling;
};

struct AccessReport {
  std::string tensor;
  ir::DType dtype = ir::DType::F32;
  ir::OpKind kind = ir::OpKind::Load;
  Location location;
  ir::Shape shape;
  std::vector<AxisReport> axes;
  bool is_reshaped = false;  ///< The axes are those of a reshaped view, not the tensor's.
  ir::Placement placement;
  int index_bits = 64;
  int vector = 1;
  int vector_axis = ir::kNoAxis;  ///< An axis of the tensor.
  int align = 1;
  std::vector<std::string> facts_used;

  bool is_proven() const;
  /// "index32", "placed" or "masked".
  const char* form() const;
};

struct Report {
  std::string kernel;
  std::vector<AccessReport> accesses;  ///< In the order of the program.
  std::vector<std::string> launch_checks;
  std::vector<std::string> device_checks;
  std::vector<std::string> assumed;
  std::vector<std::string> observed;
};

/// A table with one line for each side of each axis.
std::string to_text(const Report& report);
/// One JSON object.
std::string to_json(const Report& report);

}  // namespace tilebound::plan

// What `explain` says about a plan.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::plan {

struct AxisReport {
  ir::Check low = ir::Check::Proven;
  ir::Check high = ir::Check::Proven;
  std::string fix;       ///< Source text that would prove what is left, where one is known.
  std::string position;  ///< Of the first lane, as the author would write it.
  int64_t extent = 1;    ///< The lanes along it; 0 for an index tile.
  int64_t step = 0;
};

struct AccessReport {
  std::string tensor;
  ir::OpKind kind = ir::OpKind::Load;
  Location location;
  ir::Shape shape;
  std::vector<AxisReport> axes;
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

// Launch checks as bytes.
#pragma once

#include "runtime/compile/bundle/archive.h"
#include "runtime/plan/plan.h"

namespace tilebound::compile::bundle {

void transfer(Writer& archive, std::shared_ptr<const plan::LaunchChecks>& checks);
void transfer(Reader& archive, std::shared_ptr<const plan::LaunchChecks>& checks);

// What they share with the other records.

/// As the IR's text, which has a version of its own.
void transfer(Writer& archive, ir::Program& program);
void transfer(Reader& archive, ir::Program& program);

template <typename Archive>
void transfer(Archive& archive, Location& location) {
  archive(location.line, location.column, location.length);
}

}  // namespace tilebound::compile::bundle

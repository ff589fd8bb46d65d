// Failed facts, in words.
#pragma once

#include <span>

#include "runtime/host/device.h"
#include "runtime/plan/plan.h"

namespace tilebound::compile {

Error describe_fault(std::string_view kernel, const plan::FaultSite& site,
                     const host::Fault& fault);

/// Throws `contract` for the first `Require` of the top level that `inputs` break. This is for a
/// program that is still being lowered, and so has no launch checks.
void check_stated_facts(const ir::Program& program, std::span<const ir::Bits> inputs);

}  // namespace tilebound::compile

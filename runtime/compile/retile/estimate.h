#pragma once

#include "runtime/compile/limits.h"
#include "runtime/compile/retile/occasion.h"
#include "runtime/compile/retile/tilings.h"
#include "runtime/ir/scalar_program.h"

namespace tilebound::compile::retile {

inline constexpr size_t kMostSavings = kMaxRetiledLoops * Tilings::kMostOthers;

/// A program from the launch inputs, and then the device's parallel blocks, to an f64 for each of
/// the `others` of each of `loops`, in order: the time that it would save, in no unit. Where that
/// is not positive it does not pay.
ir::Program estimate_savings(const plan::Structure& structure, const std::deque<Tilings>& loops);

/// Runs such a program, or a part of one.
void run_estimate(const ir::ScalarProgram& estimate, const Occasion& occasion,
                  std::span<double> savings);

}  // namespace tilebound::compile::retile

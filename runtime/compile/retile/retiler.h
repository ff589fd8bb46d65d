// Gives a kernel's products the tiles that a backend runs fastest, where that changes no result.
#pragma once

#include <memory>

#include "runtime/compile/limits.h"
#include "runtime/compile/retile/occasion.h"
#include "runtime/compile/retile/tilings.h"
#include "runtime/ir/scalar_program.h"

namespace tilebound::compile::retile {

class Retiler {
 public:
  /// For each block loop with a product, 0 for the author's tile, or the place of another, from 1.
  using Picks = std::array<uint8_t, kMaxRetiledLoops>;

  Retiler(const ir::Program& lowered, const tb_plugin& backend);

  /// It neither allocates nor locks.
  Picks choose(const Occasion& occasion) const;
  /// Whether the backend has a faster tile than the author's for some block loop.
  bool has_slow_tile() const;

  /// A lowered program, to be proved like any other. Throws a refusal if it might differ.
  ir::Program rewrite(const Picks& picks) const;
  /// The part of `estimate_savings` that is about `picks`.
  ir::Program savings(const Picks& picks) const;
  /// Lines for `explain`: what changes, and why the rest does not.
  std::vector<std::string> describe(const Picks& picks) const;

 private:
  ir::Program program_;
  plan::Structure structure_;
  std::deque<Tilings> loops_;
  ir::Program savings_;
  ir::ScalarProgram flat_savings_;
};

}  // namespace tilebound::compile::retile

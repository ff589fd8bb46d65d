// The ordinary launches of a specialisation: those on dense tensors, with whole or ragged sizes.
#pragma once

#include "runtime/launch/build/sample.h"

namespace tilebound::launch {

struct DenseLaunch {
  Sample sample;
  /// Otherwise it stands for all sizes with its alignments, whichever tiles they make whole.
  bool has_whole_tiles = false;
  /// It differs from another only in what would be repacked.
  bool is_only_for_repacking = false;
};

/// `base` is a launch that `specialisation` serves. `is_brief` keeps only the aligned and the odd.
std::vector<DenseLaunch> dense_launches(const Kernel& kernel,
                                        const compile::Specialisation& specialisation,
                                        const Sample& base, bool is_brief);

}  // namespace tilebound::launch

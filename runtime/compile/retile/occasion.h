#pragma once

#include <span>

#include "plugins/abi/tilebound_plugin.h"
#include "runtime/ir/program.h"

namespace tilebound::compile::retile {

/// When a kernel is given other tiles: the values of `runtime.retile`.
enum class When : uint8_t {
  Never,
  Auto,    ///< Where the launch's sizes make it pay.
  Always,  ///< The fastest tile at any size, for tests.
};

/// All that decides a launch's tiles, but for its kernel.
struct Occasion {
  std::span<const ir::Bits> inputs;
  const tb_plugin& backend;
  When when;
  size_t parallel_blocks = 0;  ///< The device's. With 0 it is the backend's.
  /// It stands for launches of many sizes, so a special tile is not taken.
  bool is_typical = false;
};

}  // namespace tilebound::compile::retile

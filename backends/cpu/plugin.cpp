#include "backends/cpu/backend.h"

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"threads", TB_PLUGIN_OPTION_INTEGER}};
  // Below this, packing the operands takes much of a product's time.
  static constexpr tb_plugin_tile kTiles[] = {
      {"f16 bf16 f32 tf32 f64", 64, 64, 32, 1, 0, TB_PLUGIN_TILE_OR_LARGER}};
  // It is not this machine's count, so that no result depends on the number of threads.
  constexpr size_t kManyCores = 64;
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::cpu::Backend>(
      kOptions, {.product_tiles = kTiles, .parallel_blocks = kManyCores});
  return &table;
}

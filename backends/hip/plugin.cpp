#include "backends/hip/backend.h"

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"runtime", TB_PLUGIN_OPTION_TEXT}};
  static constexpr int32_t kThreads[] = {128, 256, 512};
  static constexpr tb_plugin_hint kHints[] = {{"threads", kThreads, std::size(kThreads)}};
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::hip::Backend>(
      kOptions, {.product_row_alignment = 32, .hints = kHints});
  return &table;
}

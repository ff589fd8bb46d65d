#include "backends/cpu/backend.h"

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"threads", TB_PLUGIN_OPTION_INTEGER}};
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::cpu::Backend>(kOptions);
  return &table;
}

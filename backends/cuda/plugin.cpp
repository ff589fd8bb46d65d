#include "backends/cuda/backend.h"

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"nvrtc", TB_PLUGIN_OPTION_TEXT},
                                                  {"driver", TB_PLUGIN_OPTION_TEXT}};
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::cuda::Backend>(kOptions);
  return &table;
}

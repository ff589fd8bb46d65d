// Shared objects that the runtime must turn away. Being C, it also shows that the header is.
#include "plugins/abi/tilebound_plugin.h"

#if defined(FLAW_nameless)
int some_other_function(void) { return 0; }
#else
const tb_plugin* tb_plugin_entry(void) {
#if defined(FLAW_future)
  static const tb_plugin table = {.size = sizeof(tb_plugin), .version = 99};
#else
  static const tb_plugin table = {.size = 16, .version = TB_PLUGIN_VERSION};
#endif
  return &table;
}
#endif

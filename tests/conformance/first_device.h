// For a plugin that wraps another, and passes its first device off as its own.
#pragma once

#include "plugins/abi/tilebound_plugin.h"

namespace tilebound {

/// What the wrapper lists.
inline tb_plugin_device_info first_device;

inline tb_plugin_error* list_first_device(const tb_plugin& wrapped, const char* name,
                                          tb_plugin_backend* backend,
                                          const tb_plugin_device_info* const** out,
                                          size_t* out_count) {
  static const tb_plugin_device_info* const list = &first_device;
  if (tb_plugin_error* error = wrapped.list_devices(backend, out, out_count)) return error;
  first_device = ***out;
  first_device.name = name;
  *out = &list;
  *out_count = 1;
  return nullptr;
}

}  // namespace tilebound

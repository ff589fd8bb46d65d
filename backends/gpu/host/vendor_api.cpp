#include "backends/gpu/host/vendor_api.h"

#include "runtime/support/error.h"

namespace tilebound::gpu {

void VendorApi::fail(const char* call, int result) const {
  const bool is_limit = result == kErrorOutOfMemory || result == kErrorLaunchOutOfResources;
  throw Error(is_limit ? ErrorCode::Limit : ErrorCode::Plugin, "{} failed with {}", call,
              describe(result));
}

}  // namespace tilebound::gpu

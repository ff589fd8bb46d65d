#include "runtime/api/boundary.h"
#include "runtime/launch/share.h"

using namespace tilebound;
using namespace tilebound::api;
using launch::Kernel;

struct tb_regions {
  struct Entry {
    plan::Footprint footprint;
    plan::Box hull = footprint.hull();
    tb_regions_info info;
  };

  std::map<size_t, Entry> by_parameter;
};

namespace {

tb_region region_of(const plan::Box& box) { return {box.start.data(), box.lengths.data()}; }

}  // namespace

tb_error* tb_kernel_find_regions(const tb_kernel* kernel, const tb_arg* args, size_t arg_count,
                                 tb_regions** out) {
  return guard(unwrap(kernel), [&](const Kernel& self) {
    tb_regions*& result = need(out, "out");
    const std::vector<plan::Footprint> footprints =
        launch::find_footprints(self, need(args, arg_count, "args"));
    auto regions = std::make_unique<tb_regions>();
    for (size_t k = 0; k < self.parameters.size(); ++k) {
      if (!self.parameters[k].declared.is_tensor()) continue;
      const plan::Footprint& next = footprints[regions->by_parameter.size()];
      auto& [footprint, hull, info] =
          regions->by_parameter.emplace(k, tb_regions::Entry{next}).first->second;
      info = {self.parameters[k].rank,       footprint.reads.is_used != 0,
              footprint.writes.is_used != 0, region_of(footprint.reads),
              region_of(footprint.writes),   region_of(hull)};
    }
    result = regions.release();
  });
}

const tb_regions_info* tb_regions_at(const tb_regions* regions, size_t param_index) {
  if (regions == nullptr) return nullptr;
  const auto found = regions->by_parameter.find(param_index);
  return found != regions->by_parameter.end() ? &found->second.info : nullptr;
}

void tb_regions_destroy(tb_regions* regions) { delete regions; }

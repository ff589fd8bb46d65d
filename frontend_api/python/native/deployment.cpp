#include "frontend_api/python/native/deployment.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "frontend_api/python/native/arguments.h"

namespace tilebound::python {
namespace {

using Extents = std::vector<int64_t>;

nb::tuple slices_of(const tb::Region& region) {
  nb::list slices;
  for (size_t axis = 0; axis < region.start.size(); ++axis) {
    slices.append(nb::slice(region.start[axis], region.start[axis] + region.shape[axis]));
  }
  return nb::tuple(slices);
}

nb::dict find_regions(const tb::Kernel& kernel, const nb::tuple& positional,
                      const nb::dict& named) {
  const Arguments arguments(kernel, positional, named);
  const auto all = without_gil([&] { return kernel.regions(arguments.get()); });
  nb::dict by_name;
  for (size_t i = 0; i < all.size(); ++i) {
    if (kernel.param(i).kind > TB_PARAM_INOUT) continue;
    by_name[kernel.param(i).name] =
        nb::make_tuple(slices_of(all[i].reads), slices_of(all[i].writes), slices_of(all[i].needs),
                       all[i].is_read, all[i].is_written);
  }
  return by_name;
}

HeldRegion make_region(nb::object held, Extents shape, Extents start) {
  if (start.size() != shape.size()) refuse("a region needs a start for each axis");
  if (nb::isinstance<HeldRegion>(held)) refuse("a region must hold a tensor that is in memory");
  return {std::move(held), std::move(shape), std::move(start)};
}

HeldRegion make_placeholder(const std::string& dtype, Extents shape) {
  const tb_dtype element = tb_dtype_from_name(dtype.c_str());
  if (element == 0) refuse("there is no dtype `" + dtype + "`");
  return {nb::none(), std::move(shape), {}, element};
}

}  // namespace

void bind_configuration(nb::module_& module) {
  module.def("configure", [](const nb::bytes& file,
                             const std::vector<std::pair<std::string, std::string>>& texts) {
    std::vector<tb::Setting> settings;
    settings.reserve(texts.size());
    for (const auto& [key, value] : texts) settings.push_back({key, value, "tb.configure"});
    const std::string path(file.c_str(), file.size());
    return without_gil([&] { return create_runtime(path, settings); });
  });
  module.def("report_config", [] { return without_gil([] { return runtime().report_config(); }); });
}

void bind_shares(nb::module_& module) {
  nb::class_<HeldShare>(module, "Share", "One part of a grid, made by `tb.share`.")
      .def(nb::init<size_t, size_t, std::vector<double>, size_t>())
      .def("__repr__", [](const HeldShare& self) {
        return nb::str("<share {} of {}, along axis {}>")
            .format(self.share.index, self.share.count, self.share.axis);
      });
  nb::class_<HeldRegion>(module, "Region", "A tensor that is not all in memory.")
      .def_ro("held", &HeldRegion::held)
      .def_prop_ro("shape", [](const HeldRegion& self) { return nb::tuple(nb::cast(self.shape)); })
      .def_prop_ro("start", [](const HeldRegion& self) { return nb::tuple(nb::cast(self.start)); });
  module.def("region", make_region);
  module.def("placeholder", make_placeholder);
  module.def("regions", find_regions);
}

}  // namespace tilebound::python

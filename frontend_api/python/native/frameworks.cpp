#include "frontend_api/python/native/frameworks.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <span>

#include "frontend_api/python/native/arguments.h"

namespace tilebound::python {
namespace {

/// A tensor with no memory: its parameter's position, its dtype, shape and strides, and an address
/// that places it among the others. With no address it is dense, and apart from them all.
using Outline = std::tuple<size_t, std::string, std::vector<int64_t>, std::vector<int64_t>,
                           std::optional<uintptr_t>>;

nb::object to_python(const tb_arg& arg) {
  switch (arg.kind) {
    case TB_ARG_INT: return nb::int_(arg.as.integer);
    case TB_ARG_FLOAT: return nb::float_(arg.as.real);
    case TB_ARG_BOOL: return nb::bool_(arg.as.boolean);
    case TB_ARG_DTYPE:
      return nb::module_::import_("tilebound.language").attr(tb_dtype_name(arg.as.dtype));
    default: return nb::none();
  }
}

nb::list describe_parameters(const tb::Kernel& kernel) {
  nb::list parameters;
  for (size_t k = 0; k < kernel.param_count(); ++k) {
    const tb_param_info& info = kernel.param(k);
    parameters.append(nb::make_tuple(info.name, info.kind, info.type, info.has_default,
                                     to_python(info.default_value)));
  }
  return parameters;
}

std::vector<EncodedArgument> encode(const tb::Kernel& kernel, const nb::dict& named) {
  const Arguments arguments(kernel, nb::tuple(), named);
  std::vector<EncodedArgument> encoded;
  for (const tb_arg& arg : std::span(arguments.get().data, arguments.get().size)) {
    if (arg.kind == TB_ARG_TENSOR) {
      refuse("`" + std::string(kernel.param(encoded.size()).name) +
             "` takes a number, but was given a tensor");
    }
    encoded.push_back({arg.kind, std::bit_cast<int64_t>(arg.as)});
  }
  return encoded;
}

/// Refuses what a launch would refuse. An explanation makes every check, and touches no memory.
void check_outlines(const tb::Kernel& kernel, const std::vector<EncodedArgument>& scalars,
                    const std::vector<Outline>& outlines) {
  std::vector<tb_arg> args;
  for (const EncodedArgument& scalar : scalars) args.push_back(decode(scalar));
  std::vector<tb::Tensor> tensors;
  for (const auto& [position, dtype, shape, strides, address] : outlines) {
    args.at(position) = tb::arg(tensors.emplace_back(
        reinterpret_cast<void*>(address.value_or(0)), tb_dtype_from_name(dtype.c_str()), shape,
        strides, tb_memory{}, address ? 0 : TB_TENSOR_PLACEHOLDER));
  }
  without_gil([&] { kernel.on({}).explain(args); });
}

/// A launch on the host has finished on return, so its fault need not wait for the next one.
void launch_and_poll(const tb::Kernel& kernel, const nb::tuple& positional, const nb::dict& named) {
  const Arguments arguments(kernel, positional, named);
  without_gil([&] {
    kernel.launch(arguments.get(), arguments.stream());
    if (!arguments.stream_source()) device_of(kernel, {}).poll_fault();
  });
}

}  // namespace

tb_arg decode(const EncodedArgument& encoded) {
  return {static_cast<tb_arg_kind>(encoded[0]), std::bit_cast<decltype(tb_arg::as)>(encoded[1])};
}

tb::Device device_of(const tb::Kernel& kernel, tb_memory memory) {
  return kernel.device() ? kernel.device() : runtime().device_for(memory);
}

void bind_frameworks(nb::module_& module) {
  module.def("identity", [](const tb::Kernel& kernel) {
    return kernel.digest() + (kernel.device() ? kernel.device().info().name : "");
  });
  module.def("describe_parameters", describe_parameters);
  module.def("encode", encode);
  module.def("check_outlines", check_outlines);
  module.def("launch_and_poll", launch_and_poll);
  bind_xla_handler(module);
}

}  // namespace tilebound::python

// The extension module tilebound._native. Launching is native from the call on; whatever is not on
// that path is written in Python, around these classes.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <deque>

#include "frontend_api/python/native/arguments.h"
#include "frontend_api/python/native/deployment.h"
#include "frontend_api/python/native/frameworks.h"

namespace tilebound::python {
namespace {

/// The base of tilebound.Kernel. A decorated function's is empty until its first use.
struct Launcher {
  tb::Kernel kernel;
};

void require_initialised(nb::handle self) {
  if (!nb::inst_ready(self)) refuse("the object's __init__ has not run");
}

const tb::Kernel& kernel_of(nb::handle self) {
  require_initialised(self);
  tb::Kernel& kernel = nb::inst_ptr<Launcher>(self)->kernel;
  if (!kernel) {
    auto found = nb::cast<tb::Kernel>(self.attr("_resolve")());
    // Another thread may have got here first, and be launching it.
    if (!kernel) kernel = std::move(found);
  }
  return kernel;
}

PyObject* launch_kernel(PyObject* self, PyObject* positional, PyObject* named) {
  return as_slot([&] {
    const tb::Kernel& kernel = kernel_of(self);
    Arguments arguments(kernel, positional, named);
    without_gil([&] { kernel.launch(arguments.get(), arguments.stream()); });
  });
}

/// A recorded launch, with the values whose memory it uses.
struct Recording {
  Recording(const tb::Kernel& kernel, nb::dict named)
      : values(std::move(named)),
        arguments(kernel, nb::tuple(), values),
        launch(without_gil([&] { return kernel.record(arguments.get()); })) {}

  nb::dict values;
  Arguments arguments;
  tb::Launch launch;
};

/// The base of tilebound.Launch. A change makes a new recording, so that a thread that is running
/// the old one keeps it and its tensors.
struct Replayer {
  std::shared_ptr<const Recording> recording;
};

PyObject* replay(PyObject* self, PyObject* positional, PyObject* named) {
  return as_slot([&] {
    require_initialised(self);
    if (PyTuple_GET_SIZE(positional) > 0 || (named && PyDict_Size(named) > 0)) {
      refuse("a recorded launch takes no arguments", "change them with `launch.set(name=value)`");
    }
    std::shared_ptr<const Recording> recording = nb::inst_ptr<Replayer>(self)->recording;
    tb_stream stream = recording->arguments.stream_source().current();
    without_gil([&] { recording->launch(stream); });
  });
}

size_t first_supported(const std::vector<tb::Kernel>& kernels, const nb::tuple& positional,
                       const nb::dict& named) {
  std::deque<Arguments> arguments;
  std::vector<tb_candidate> candidates;
  for (const tb::Kernel& kernel : kernels) {
    candidates.push_back(kernel.candidate(arguments.emplace_back(kernel, positional, named).get()));
  }
  return without_gil([&] { return tb::first_supported(candidates); });
}

std::vector<std::string> parameter_names(const tb::Kernel& kernel) {
  std::vector<std::string> names;
  for (size_t i = 0; i < kernel.param_count(); ++i) names.emplace_back(kernel.param(i).name);
  return names;
}

nb::dict name_arguments(const tb::Kernel& kernel, const nb::tuple& positional,
                        const nb::dict& named) {
  Arguments arguments(kernel, positional, named);
  nb::dict values;
  for (size_t i = 0; i < kernel.param_count(); ++i) {
    if (arguments.value(i).is_valid()) values[kernel.param(i).name] = arguments.value(i);
  }
  if (arguments.shares().is_valid()) values["share"] = arguments.shares();
  return values;
}

template <auto kTrials>
std::string run_trials(const tb::Kernel& kernel, const nb::tuple& positional,
                       const nb::dict& named) {
  Arguments arguments(kernel, positional, named);
  return without_gil([&] { return (kernel.*kTrials)(arguments.get(), arguments.stream(), {}); });
}

tb::Plan explain(const tb::Kernel& kernel, const std::string& target, const nb::tuple& positional,
                 const nb::dict& named) {
  Arguments arguments(kernel, positional, named);
  return without_gil([&] { return kernel.explain(arguments.get(), target); });
}

void bind_kernels(nb::module_& module) {
  nb::class_<tb::Plan>(module, "PlanHandle")
      .def("text", &tb::Plan::text)
      .def("json", &tb::Plan::json)
      .def("emit", [](const tb::Plan& plan, const std::string& stage) {
        return without_gil([&] { return plan.emit(stage); });
      });

  nb::class_<tb::Kernel>(module, "KernelHandle")
      .def_prop_ro("name", &tb::Kernel::name)
      .def_prop_ro("doc", &tb::Kernel::doc)
      .def_prop_ro("parameters", parameter_names)
      .def("on", &tb::Kernel::on)
      .def("batched", &tb::Kernel::batched)
      .def("name_arguments", name_arguments)
      .def("prepare", run_trials<&tb::Kernel::prepare>)
      .def("measure", run_trials<&tb::Kernel::measure>)
      .def("explain", explain);

  static const PyType_Slot kLauncherSlots[] = {{Py_tp_call, reinterpret_cast<void*>(launch_kernel)},
                                               {0, nullptr}};
  nb::class_<Launcher>(module, "Launcher", nb::type_slots(kLauncherSlots))
      .def(nb::init<>())
      .def_prop_ro("_handle", [](nb::handle_t<Launcher> self) { return kernel_of(self); });

  static const PyType_Slot kReplayerSlots[] = {{Py_tp_call, reinterpret_cast<void*>(replay)},
                                               {0, nullptr}};
  nb::class_<Replayer>(module, "Replayer", nb::type_slots(kReplayerSlots))
      .def("__init__",
           [](Replayer* self, const tb::Kernel& kernel, const nb::dict& values) {
             new (self) Replayer{std::make_shared<Recording>(kernel, values)};
           })
      .def_prop_ro("_values", [](const Replayer& self) { return self.recording->values; })
      .def("_record", [](Replayer& self, const tb::Kernel& kernel, const nb::dict& values) {
        self.recording = std::make_shared<Recording>(kernel, values);
      });

  module.def("first_supported", first_supported);
}

void build(const tb::Module& module, const nb::bytes& path, std::vector<std::string> targets,
           const std::vector<tb::Kernel>& kernels, const nb::list& values, bool with_shares) {
  std::deque<Arguments> arguments;
  tb::Build build = {.targets = std::move(targets), .with_shares = with_shares};
  for (const tb::Kernel& kernel : kernels) {
    const tb::Args args =
        arguments.emplace_back(kernel, nb::tuple(), values[arguments.size()]).get();
    build.instances.push_back({kernel, {args.data, args.data + args.size}});
  }
  without_gil([&, file = std::string(path.c_str())] { module.build(file, build); });
}

void bind_modules(nb::module_& module) {
  nb::class_<tb::Module>(module, "ModuleHandle")
      .def("kernel_names", &tb::Module::kernel_names)
      .def("kernel", &tb::Module::kernel)
      .def("build", build);

  module.def("compile", [](const nb::bytes& source, const std::string& name, uint32_t first_line) {
    std::string_view text(source.c_str(), source.size());
    return without_gil([&] { return runtime().compile(name, text, first_line); });
  });
  module.def("load", [](const nb::bytes& path) {
    return without_gil([file = std::string(path.c_str())] { return runtime().load(file); });
  });
  module.def("report_bundle", [](const nb::bytes& path) {
    return without_gil([file = std::string(path.c_str())] { return tb::report_bundle(file); });
  });
}

nb::object make_packed(nb::object storage, const std::string& dtype, std::vector<int64_t> shape,
                       std::vector<int64_t> strides, int64_t offset) {
  const tb_dtype element = tb_dtype_from_name(dtype.c_str());
  if (tb_dtype_bits(element) != 4) refuse("`" + dtype + "` is not i4, u4 or f4e2m1");
  if (strides.size() != shape.size()) refuse("a packed view needs one stride for each axis");
  if (std::ranges::any_of(shape, [](int64_t length) { return length < 0; })) {
    refuse("a packed view cannot have a negative length");
  }
  nb::object view = nb::cast(
      PackedView{std::move(storage), element, std::move(shape), std::move(strides), offset});
  ImportedTensor().import("packed(...)", view, kind_of(view), nullptr);
  return view;
}

void bind_packed(nb::module_& module) {
  nb::class_<PackedView>(module, "Packed", "A view of 4-bit elements, made by `tb.packed`.")
      .def_ro("storage", &PackedView::storage)
      .def_prop_ro("dtype", [](const PackedView& self) { return tb_dtype_name(self.dtype); })
      .def_prop_ro("shape", [](const PackedView& self) { return nb::tuple(nb::cast(self.shape)); })
      .def_prop_ro("strides",
                   [](const PackedView& self) { return nb::tuple(nb::cast(self.strides)); })
      .def_ro("offset", &PackedView::offset);
  module.def("packed", make_packed, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

void bind_devices(nb::module_& module) {
  nb::class_<tb::Device>(module, "Device", "Something that runs kernels.")
      .def_prop_ro("name", [](const tb::Device& self) { return self.info().name; })
      .def_prop_ro("backend", [](const tb::Device& self) { return self.info().backend; })
      .def_prop_ro("arch", [](const tb::Device& self) { return self.info().arch; })
      .def_prop_ro("description", [](const tb::Device& self) { return self.info().description; })
      .def("synchronize", [](const tb::Device& self) { without_gil([&] { self.synchronize(); }); })
      .def("poll_fault", &tb::Device::poll_fault)
      .def(
          "__eq__", [](const tb::Device& a, const tb::Device& b) { return a.get() == b.get(); },
          nb::is_operator())
      .def("__hash__", [](const tb::Device& self) { return std::hash<const void*>()(self.get()); })
      .def("__repr__", [](const tb::Device& self) {
        return "<device " + std::string(self.info().name) + ", " + self.info().arch + ">";
      });

  module.def("devices", [] { return without_gil([] { return runtime().devices(); }); });
  module.def("find_device", [](const std::string& name) {
    return without_gil([&] { return runtime().device(name); });
  });
  module.def("best_device", [] { return without_gil([] { return runtime().best_device(); }); });
  module.def("synchronize", [] { without_gil([] { runtime().synchronize(); }); });
  module.def(
      "resolve_arch", [](const std::string& wanted, const std::vector<std::string>& supported,
                         const std::string& device) {
        return without_gil([&] { return runtime().resolve_arch(wanted, supported, device); });
      });
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const tb::Error& error) {
    set_python_error(error);
  }
}

}  // namespace
}  // namespace tilebound::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  // Kernels that sit in other modules' globals are still alive when the interpreter ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(tilebound::python::translate);
  module.attr("version") = tb_version();
  tilebound::python::bind_devices(module);
  tilebound::python::bind_kernels(module);
  tilebound::python::bind_modules(module);
  tilebound::python::bind_packed(module);
  tilebound::python::bind_frameworks(module);
  tilebound::python::bind_configuration(module);
  tilebound::python::bind_shares(module);
}

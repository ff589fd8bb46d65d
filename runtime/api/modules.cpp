#include "runtime/api/boundary.h"

using namespace tilebound;
using namespace tilebound::api;

namespace {

const tb_kernel* handle_of(const launch::Kernel& kernel) {
  return reinterpret_cast<const tb_kernel*>(&kernel);
}

}  // namespace

tb_error* tb_module_compile(const tb_runtime* runtime, const char* name, const char* source,
                            size_t length, tb_module** out) {
  return tb_module_compile_with_options(runtime, name, source, length, nullptr, out);
}

tb_error* tb_module_compile_with_options(const tb_runtime* runtime, const char* name,
                                         const char* source, size_t length,
                                         const tb_module_options* options, tb_module** out) {
  return guard([&] {
    tb_module*& result = need(out, "out");
    need(source, length, "source");
    result = new tb_module{{need(runtime, "runtime").host,
                            std::string(need_text(name, "name")),
                            {source, length},
                            std::max(read_options(options).first_line, 1U)}};
  });
}

tb_error* tb_module_load(const tb_runtime* runtime, const char* path, tb_module** out) {
  return guard([&] {
    tb_module*& result = need(out, "out");
    result = new tb_module{{need(runtime, "runtime").host, need_text(path, "path")}};
  });
}

void tb_module_destroy(tb_module* module) { delete module; }

size_t tb_module_kernel_count(const tb_module* module) {
  return module != nullptr ? module->module.kernel_count() : 0;
}

const tb_kernel* tb_module_kernel_at(const tb_module* module, size_t index) {
  if (index >= tb_module_kernel_count(module)) return nullptr;
  const tb_kernel* kernel = nullptr;
  tb_error_destroy(guard([&] { kernel = handle_of(module->module.kernel_at(index)); }));
  return kernel;
}

const char* tb_module_kernel_name(const tb_module* module, size_t index) {
  return index < tb_module_kernel_count(module) ? module->module.kernel_name(index).c_str() : "";
}

const char* tb_module_name(const tb_module* module) {
  return module != nullptr ? module->module.source().file()->name.c_str() : "";
}

const char* tb_module_source(const tb_module* module) {
  return module != nullptr ? module->module.source().file()->text.c_str() : "";
}

tb_error* tb_module_find_kernel(const tb_module* module, const char* name, const tb_kernel** out) {
  return guard([&] {
    need(out, "out") =
        handle_of(need(module, "module").module.find_kernel(need_text(name, "name")));
  });
}

const char* tb_kernel_name(const tb_kernel* kernel) {
  return kernel != nullptr ? unwrap(kernel)->declared.name.c_str() : "";
}

const char* tb_kernel_doc(const tb_kernel* kernel) {
  return kernel != nullptr ? unwrap(kernel)->declared.docstring.c_str() : "";
}

size_t tb_kernel_param_count(const tb_kernel* kernel) {
  return kernel != nullptr ? unwrap(kernel)->parameters.size() : 0;
}

const tb_param_info* tb_kernel_param_at(const tb_kernel* kernel, size_t index) {
  if (index >= tb_kernel_param_count(kernel)) return nullptr;
  return &unwrap(kernel)->parameters[index].info;
}

tb_error* tb_kernel_digest(const tb_kernel* kernel, tb_string** out) {
  return guard(unwrap(kernel), [&](const launch::Kernel& self) {
    tb_string*& result = need(out, "out");
    std::string place = std::to_string(self.source->first_line);
    for (const uint64_t along : self.declared.batch_axes) place += fmt::format(" {}", along);
    const host::Digest digest =
        host::digest_of({self.source->name, self.source->text, self.declared.name, place});
    result = wrap(fmt::format("{:016x}{:016x}", digest.high, digest.low));
  });
}

tb_error* tb_kernel_batch(const tb_kernel* kernel, const bool* is_shared, size_t count,
                          const tb_kernel** out) {
  return guard(unwrap(kernel), [&](const launch::Kernel& self) {
    const tb_kernel*& result = need(out, "out");
    need(is_shared, count, "is_shared");
    if (count > self.parameters.size()) {
      throw Error(ErrorCode::Type, "`{}` has {} parameters, but `is_shared` has {} entries",
                  self.declared.name, self.parameters.size(), count);
    }
    uint64_t along = 0;
    for (size_t k = 0; k < self.parameters.size(); ++k) {
      if (!self.parameters[k].declared.is_tensor() || (k < count && is_shared[k])) continue;
      along |= uint64_t{1} << k;
    }
    result = handle_of(self.batched(along));
  });
}

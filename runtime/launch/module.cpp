#include "runtime/launch/module.h"

#include "runtime/compile/bundle/bundle.h"
#include "runtime/host/files.h"
#include "runtime/launch/checked_launch.h"
#include "runtime/launch/view.h"

namespace tilebound::launch {
namespace {

tb_arg to_arg(const language::Constant& constant) {
  if (const auto* value = std::get_if<int64_t>(&constant)) return tb_arg_int(*value);
  if (const auto* value = std::get_if<double>(&constant)) return tb_arg_float(*value);
  if (const auto* value = std::get_if<bool>(&constant)) return tb_arg_bool(*value);
  if (const auto* value = std::get_if<ir::DType>(&constant)) return tb_arg_dtype(to_public(*value));
  return tb_arg_default();
}

const char* type_name(const language::Parameter& declared) {
  if (!declared.is_tensor() && declared.kind != language::Parameter::Kind::Scalar) return "";
  switch (declared.dtype_class) {
    case language::DTypeClass::Float: return "Float";
    case language::DTypeClass::Int: return "Int";
    case language::DTypeClass::Any: return "Any";
    case language::DTypeClass::Exact: break;
  }
  return ir::name_of(declared.dtype);
}

bool is_named_ragged(const host::Config& config, const std::string& name) {
  const auto& names = std::get<host::Setting::List>(config.settings().at("runtime.ragged").value);
  return std::ranges::count(names, name) != 0;
}

compile::retile::When when_to_retile(const host::Config& config) {
  using enum compile::retile::When;
  const auto& when = std::get<std::string>(config.settings().at("runtime.retile").value);
  return when == "never" ? Never : when == "always" ? Always : Auto;
}

Parameter describe(const language::Parameter& declared) {
  Parameter parameter = {declared, declared.kind, declared.rank};
  for (tb_dtype dtype = 1; is_dtype(dtype) && declared.is_tensor(); ++dtype) {
    if (declared.accepts(from_public(dtype))) {
      parameter.widths[dtype] = width_of(from_public(dtype));
    }
  }
  for (const language::Constant& value : declared.candidates) {
    parameter.tune_keys.push_back(compile::key_of_candidate(declared, parameter.tune_keys.size()));
    parameter.tune_values.push_back(to_arg(value));
  }
  parameter.info = {
      .name = declared.name.c_str(),
      .kind = static_cast<tb_param_kind>(declared.kind) + 1,
      .rank = declared.rank,
      .type = type_name(declared),
      .has_default = declared.default_value.has_value(),
      .default_value = declared.default_value ? to_arg(*declared.default_value) : tb_arg_default(),
      .tune_values = parameter.tune_values.data(),
      .tune_count = parameter.tune_values.size(),
  };
  return parameter;
}

std::vector<Parameter> describe(const language::Kernel& kernel) {
  ensure(kernel.parameters.size() <= compile::kMaxParameters, "a kernel has too many parameters");
  std::vector<Parameter> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const language::Parameter& each : kernel.parameters) parameters.push_back(describe(each));
  return parameters;
}

language::Module parse(const std::string& name, std::string_view text, uint32_t first_line) {
  try {
    return language::parse_module(name, text, first_line);
  } catch (const Error& error) {
    const std::string cited = error.location ? language::normalize_source(text) : "";
    throw host::FileError(
        error, std::make_shared<host::SourceFile>(host::SourceFile{name, cited, first_line}));
  }
}

language::Module parse(const std::filesystem::path& path) {
  // Far past the language's limit, which the parser states; it only ends an endless input.
  constexpr size_t kMostToRead = 64 * language::kMaxSourceBytes;
  return parse(path.string(), host::read_file(path, kMostToRead), 1);
}

}  // namespace

Kernel::Kernel(const host::Host& owner, const compile::Source& text, const language::Kernel& kernel,
               const compile::bundle::HeldKernel* held)
    : host(owner),
      module(text),
      declared(kernel),
      source(text.file()),
      parameters(describe(kernel)),
      stays_ragged(is_named_ragged(owner.config(), kernel.name)),
      retiles(when_to_retile(owner.config())),
      specialisations(text, kernel, held),
      tunings(owner.cache(), *source, kernel, held),
      decisions(CheckedLaunch::make_decisions(parameters)),
      misfits(CheckedLaunch::make_misfits(parameters)) {}

struct Module::Made {
  Made(const Module& module, size_t number)
      : held(module.bundle_ ? std::make_unique<compile::bundle::HeldKernel>(*module.bundle_, number)
                            : nullptr),
        kernel(module.host_, module.source_,
               held ? held->declared() : module.source_.parsed().kernels[number], held.get()) {}

  const std::unique_ptr<const compile::bundle::HeldKernel> held;
  const Kernel kernel;
};

Module::Module(const host::Host& host, const std::string& name, std::string_view text,
               uint32_t first_line)
    : host_(host),
      source_(parse(name, text, first_line)),
      kernels_(source_.parsed().kernels.size()) {}

Module::Module(const host::Host& host, const std::filesystem::path& path)
    : host_(host),
      bundle_(host::is_bundle(path) ? std::make_unique<compile::bundle::Bundle>(path) : nullptr),
      source_(bundle_ ? compile::Source(bundle_->source) : compile::Source(parse(path))),
      kernels_(bundle_ ? bundle_->index.kernels.size() : source_.parsed().kernels.size()) {}

Module::~Module() = default;

const std::string& Module::kernel_name(size_t number) const {
  return bundle_ ? bundle_->index.kernels.at(number).name
                 : source_.parsed().kernels.at(number).name;
}

const Kernel& Module::kernel_at(size_t number) const {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<const Made>& made = kernels_.at(number);
  if (!made) made = std::make_unique<Made>(*this, number);
  return made->kernel;
}

const Kernel& Module::find_kernel(std::string_view name) const {
  for (size_t number = 0; number < kernel_count(); ++number) {
    if (kernel_name(number) == name) return kernel_at(number);
  }
  source_.parsed().find_kernel(name);
  bundle_->file.refuse_as_damaged(fmt::format("its index lacks the kernel `{}`", name));
}

}  // namespace tilebound::launch

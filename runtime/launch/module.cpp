#include "runtime/launch/module.h"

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

}  // namespace

Kernel::Kernel(const host::Host& owner, const language::Module& parsed,
               const language::Kernel& kernel, const compile::SharedSource& file)
    : host(owner),
      module(parsed),
      declared(kernel),
      source(file),
      parameters(describe(kernel)),
      specialisations(parsed, kernel, file),
      tunings(owner.cache(), parsed, kernel),
      decisions(CheckedLaunch::make_decisions(parameters)) {}

Module::Module(const host::Host& host, const std::string& name, std::string_view text,
               uint32_t first_line)
    : parsed_(parse(name, text, first_line)) {
  const compile::SharedSource source =
      std::make_shared<host::SourceFile>(host::SourceFile{name, parsed_.source, first_line});
  for (const language::Kernel& kernel : parsed_.kernels) {
    kernels_.emplace_back(host, parsed_, kernel, source);
  }
}

const Kernel& Module::find_kernel(std::string_view name) const {
  return kernels_.at(&parsed_.find_kernel(name) - parsed_.kernels.data());
}

}  // namespace tilebound::launch

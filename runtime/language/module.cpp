#include "runtime/language/module.h"

#include <algorithm>

#include "runtime/language/evaluator.h"
#include "runtime/language/limits.h"
#include "runtime/language/parser.h"
#include "runtime/support/spelling.h"

namespace tilebound::language {
namespace {

using Kind = Parameter::Kind;

constexpr const char* kParameterTypes =
    "a tensor is `In[f32, 2]`, `Out[...]` or `InOut[...]`; a scalar is `Index`, `Const` or a dtype";

void read_annotation(Evaluator& evaluator, const Expression& syntax, Parameter& parameter) {
  const Object type = syntax ? evaluator.evaluate(syntax) : Object{};
  const Annotation* annotation = type.as<Annotation>();
  if (const auto* dtype = type.as<ir::DType>()) {
    parameter.kind = Kind::Scalar;
    parameter.dtype = *dtype;
  } else if (annotation != nullptr && (annotation->rank || annotation->kind > Kind::InOut)) {
    parameter.kind = annotation->kind;
    parameter.dtype_class = annotation->dtype_class;
    parameter.dtype = annotation->dtype;
    parameter.rank = annotation->rank.value_or(0);
  } else {
    throw Error(ErrorCode::Type, "`{}` needs a parameter's type", parameter.name)
        .with_fix(kParameterTypes);
  }
  if (!parameter.is_tensor() && ir::is_packed(parameter.dtype)) {
    throw Error(ErrorCode::Type, "a scalar parameter cannot have a packed dtype");
  }
}

/// The default of a run-time scalar, in the kind of its dtype.
Constant scalar_default(Emitter& emitter, const Object& object, const Parameter& parameter) {
  const Number number = expect_number(emitter, object, "a scalar's default");
  convert_filler(emitter, number, parameter.dtype);
  const ir::DType dtype = ir::is_float(parameter.dtype) ? ir::DType::F64 : parameter.dtype;
  const Object converted = {Number{convert(emitter, number, dtype)}};
  if (std::optional<Constant> constant = to_constant(emitter, converted)) return *constant;
  refuse_object(emitter, object, "a scalar's default", "a constant that fits an i64 or an f64");
}

void read_default(Evaluator& evaluator, const Expression& syntax, Parameter& parameter) {
  const Object object = evaluator.evaluate(syntax);
  if (parameter.is_tensor()) throw Error(ErrorCode::Type, "a tensor has no default");
  if (parameter.kind != Kind::Const) {
    parameter.default_value = scalar_default(evaluator.emitter, object, parameter);
  } else if (const Tuning* tuning = object.as<Tuning>()) {
    parameter.candidates = *tuning->candidates;
    parameter.default_value = parameter.candidates[0];
  } else {
    parameter.default_value = to_constant(evaluator.emitter, object);
  }
  if (!parameter.default_value) {
    refuse_object(evaluator.emitter, object, "a `Const`", "a number, a bool, a dtype or a string");
  }
}

Kernel signature_of(Evaluator& evaluator, const Function& function) {
  Kernel kernel{.name = std::string(function.name), .location = function.location};
  const Statement& first = function.body[0];
  if (first.kind == Statement::Kind::Evaluate && first.value.kind == Expression::Kind::String) {
    kernel.docstring = first.value.string();
  }
  for (const Function::Parameter& syntax : function.parameters) {
    Parameter parameter{.name = std::string(syntax.name), .location = syntax.location};
    evaluator.locate(syntax.location);
    read_annotation(evaluator, syntax.annotation, parameter);
    if (syntax.default_value) read_default(evaluator, syntax.default_value, parameter);
    kernel.parameters.push_back(std::move(parameter));
  }
  return kernel;
}

}  // namespace

std::string to_string(const Constant& constant) {
  if (const auto* integer = std::get_if<int64_t>(&constant)) return std::to_string(*integer);
  if (const auto* flag = std::get_if<bool>(&constant)) return *flag ? "True" : "False";
  if (const auto* dtype = std::get_if<ir::DType>(&constant)) return ir::name_of(*dtype);
  if (const auto* text = std::get_if<std::string>(&constant)) return fmt::format("\"{}\"", *text);
  const std::string real = fmt::format("{}", std::get<double>(constant));
  return real.find_first_not_of("-0123456789") == std::string::npos ? real + ".0" : real;
}

bool Parameter::accepts(ir::DType given) const {
  switch (dtype_class) {
    case DTypeClass::Float: return ir::is_float(given);
    case DTypeClass::Int: return ir::is_integer(given);
    case DTypeClass::Any: return true;
    default: return given == dtype;
  }
}

std::string Parameter::annotation() const {
  constexpr const char* kKinds[] = {"In", "Out", "InOut", "Index", nullptr, "Const"};
  const char* const classes[] = {ir::name_of(dtype), "Float", "Int", "Any"};
  if (kind == Kind::Scalar) return ir::name_of(dtype);
  const char* head = kKinds[static_cast<int>(kind)];
  if (!is_tensor()) return head;
  return fmt::format("{}[{}, {}]", head, classes[static_cast<int>(dtype_class)], rank);
}

const Kernel& Module::find_kernel(std::string_view kernel_name) const {
  std::vector<std::string_view> names;
  for (const Kernel& kernel : kernels) {
    if (kernel.name == kernel_name) return kernel;
    names.push_back(kernel.name);
  }
  throw Error(ErrorCode::Type, "there is no kernel `{}` in {}", kernel_name, name)
      .with_note(names.empty() ? "no function there has `@kernel`" : "it has " + list_names(names))
      .with_fix(suggest_spelling(kernel_name, names));
}

std::string normalize_source(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  std::string text;
  text.reserve(source.size() + 1);
  for (size_t k = 0; k < source.size(); ++k) {
    if (source.substr(k, 2) != "\r\n") text += source[k] == '\r' ? '\n' : source[k];
  }
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

Module parse_module(std::string name, std::string_view source, uint32_t first_line) {
  if (source.size() > kMaxSourceBytes) {
    throw Error(ErrorCode::Limit, "a source has at most {} bytes, and this one has {}",
                kMaxSourceBytes, source.size());
  }
  Module module{
      .name = std::move(name), .source = normalize_source(source), .first_line = first_line};
  module.definitions = parse_definitions(module.source, first_line);

  // Annotations and defaults are expressions, which may use the module's constants.
  ir::Program unused;
  Emitter emitter(unused);
  const Bindings bindings;
  Evaluator evaluator(emitter, *module.definitions, bindings);
  try {
    for (const Statement& statement : module.definitions->statements) {
      if (statement.function && statement.function->is_kernel) {
        module.kernels.push_back(signature_of(evaluator, *statement.function));
      }
    }
  } catch (Error& error) {
    evaluator.explain(error);
    throw;
  }
  return module;
}

}  // namespace tilebound::language

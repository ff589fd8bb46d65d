#include "frontend_api/python/native/arguments.h"

namespace tilebound::python {
namespace {

std::string quoted(const char* name) { return "`" + std::string(name) + "`"; }

std::string parameter_list(const tb::Kernel& kernel) {
  std::string list;
  for (size_t i = 0; i < kernel.param_count(); ++i) {
    list += i > 0 ? ", " : "";
    list += kernel.param(i).name;
  }
  return "call it as " + std::string(kernel.name()) + "(" + list + ")";
}

tb_arg integer_argument(const char* name, nb::handle value) {
  nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
  if (!integer.is_valid()) nb::raise_python_error();
  if (int64_t fits = 0; nb::try_cast(integer, fits)) return tb_arg_int(fits);
  if (uint64_t fits = 0; nb::try_cast(integer, fits)) return tb_arg_uint(fits);
  refuse("the integer given for " + quoted(name) + " does not fit 64 bits");
}

tb_arg float_argument(nb::handle value) {
  double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred()) nb::raise_python_error();
  return tb_arg_float(real);
}

}  // namespace

Arguments::Arguments(const tb::Kernel& kernel, nb::handle positional, nb::handle named)
    : slots_(kernel.param_count()), args_(slots_.size()) {
  const size_t given = PyTuple_GET_SIZE(positional.ptr());
  if (given > slots_.size()) {
    refuse(quoted(kernel.name()) + " has " + std::to_string(slots_.size()) +
               " parameters, and was given " + std::to_string(given) + " arguments",
           parameter_list(kernel));
  }
  for (size_t i = 0; i < given; ++i) slots_[i].value = PyTuple_GET_ITEM(positional.ptr(), i);
  if (named.is_valid()) place_named(kernel, named);

  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].value.is_valid()) continue;
    slots_[i].kind = kind_of(slots_[i].value);
    slots_[i].storage_kind = kind_of_storage(slots_[i].value, slots_[i].kind);
    if (slots_[i].storage_kind.tag != ValueKind::CapsuleTensor) convert(kernel.param(i).name, i);
  }
  // A capsule's producer is told the stream, which the other tensors decide.
  stream_ = stream_source_.current();
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].storage_kind.tag == ValueKind::CapsuleTensor) convert(kernel.param(i).name, i);
  }
}

void Arguments::place_named(const tb::Kernel& kernel, nb::handle named) {
  for (auto [key, value] : nb::borrow<nb::dict>(named)) {
    Py_ssize_t length = 0;
    const char* name = PyUnicode_AsUTF8AndSize(key.ptr(), &length);
    if (!name) nb::raise_python_error();
    size_t i = 0;
    while (i < slots_.size() && std::string_view(name, length) != kernel.param(i).name) ++i;
    if (i == slots_.size() && std::string_view(name, length) == "share") {
      add_shares(value);
      continue;
    }
    if (i == slots_.size()) {
      refuse(quoted(kernel.name()) + " has no parameter " + quoted(name), parameter_list(kernel));
    }
    if (slots_[i].value.is_valid()) refuse(quoted(name) + " is given both by position and by name");
    slots_[i].value = value;
  }
}

// Only a tuple may hold them, since a list could drop one while the GIL is released.
void Arguments::add_shares(nb::handle shares) {
  shares_ = shares;
  if (shares.is_none()) return;
  for (nb::handle each :
       nb::isinstance<nb::tuple>(shares) ? nb::borrow<nb::tuple>(shares) : nb::make_tuple(shares)) {
    if (!nb::isinstance<HeldShare>(each)) {
      refuse("`share` takes what `tb.share` gives, or a tuple of those");
    }
    args_.push_back(tb::arg(nb::cast<const HeldShare&>(each).share));
  }
}

void Arguments::convert(const char* name, size_t index) {
  auto& [value, kind, storage_kind, tensor] = slots_[index];
  tb_arg& arg = args_[index];
  switch (kind.tag) {
    case ValueKind::Unsupported:
      refuse(quoted(name) + " was given a " + quoted(Py_TYPE(value.ptr())->tp_name) +
             ", which is not a tensor, a real number or one of tilebound's dtypes");
    case ValueKind::Bool: arg = tb_arg_bool(static_cast<bool>(nb::bool_(value))); return;
    case ValueKind::Int: arg = integer_argument(name, value); return;
    case ValueKind::Float: arg = float_argument(value); return;
    case ValueKind::DType:
      arg = tb_arg_dtype(tb_dtype_from_name(nb::str(value.attr("name")).c_str()));
      return;
    default: break;
  }
  tensor.import(name, value, kind, stream_);
  arg = tb::arg(tensor.get());
  const tb_memory memory = tensor.get().memory;
  if (!stream_source_ && memory.kind != TB_MEMORY_HOST &&
      storage_kind.tag != ValueKind::CapsuleTensor) {
    stream_source_ = {storage_kind, memory};
  }
}

}  // namespace tilebound::python

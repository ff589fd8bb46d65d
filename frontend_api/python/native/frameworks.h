// What the PyTorch and JAX bindings need beyond a plain launch.
#pragma once

#include <array>

#include "frontend_api/python/native/process.h"

namespace tilebound::python {

/// An argument that is no tensor, as two words: its `tb_arg_kind` and the bytes of its value. In
/// this form it can be hashed, and written into a compiled graph.
using EncodedArgument = std::array<int64_t, 2>;

tb_arg decode(const EncodedArgument& encoded);

/// Where `kernel` runs on tensors in `memory`.
tb::Device device_of(const tb::Kernel& kernel, tb_memory memory);

void bind_frameworks(nb::module_& module);
void bind_xla_handler(nb::module_& module);

}  // namespace tilebound::python

// A kernel's arguments as they are written on the command line.
#pragma once

#include <optional>
#include <tilebound.hpp>

#include "frontend_api/cli/array_type.h"

namespace tilebound::cli {

/// One `name=value`. A value is a number, `true`, `false` or a dtype; or for a tensor parameter
///     in.npy     in.npy:bf16     out.npy:f32[64,100]     f32[64,100]     f32
struct Operand {
  std::string name;
  size_t index = 0;  ///< Of its parameter.
  bool is_written = false;

  tb_arg value{};                 ///< Unless it is a tensor.
  std::string path;               ///< To read, or with `type` to create.
  tb_dtype file_dtype = 0;        ///< Stated for a file that is read.
  std::optional<ArrayType> type;  ///< Of a new tensor.

  bool is_tensor() const { return !path.empty() || type; }
};

/// Only the form is checked here; whether the values suit the kernel is for the runtime to say.
std::vector<Operand> parse_operands(const tb::Kernel& kernel,
                                    const std::vector<std::string>& words);

}  // namespace tilebound::cli

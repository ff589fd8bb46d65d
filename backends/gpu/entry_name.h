#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace tilebound::gpu {

/// The symbol of the kernel of a program's block loop `number`, which is a C identifier.
inline std::string entry_name(std::string_view program, size_t number) {
  constexpr size_t kLongest = 64;
  std::string name(program.substr(0, kLongest));
  const auto is_other = [](char c) {
    return !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') && !(c >= '0' && c <= '9');
  };
  std::ranges::replace_if(name, is_other, '_');
  return fmt::format("tb_{}_{}", name, number);
}

}  // namespace tilebound::gpu

#include "plugins/sdk/print.h"

#include <cstdio>

#include "runtime/ir/arithmetic.h"

namespace tilebound::sdk {
namespace {

std::string to_text(ir::DType dtype, ir::Bits value) {
  if (dtype == ir::DType::Bool) return value != 0 ? "True" : "False";
  if (ir::is_float(dtype)) return fmt::format("{:g}", ir::to_double(dtype, value));
  if (dtype == ir::DType::U64) return std::to_string(value);
  return std::to_string(static_cast<int64_t>(value));
}

}  // namespace

void print_line(const ir::Message& message, std::span<const ir::DType> dtypes,
                std::span<const ir::Bits> values) {
  std::string line;
  for (size_t k = 0; k < values.size(); ++k) {
    line += message.labels.at(k) + to_text(dtypes[k], values[k]);
  }
  line += message.text + '\n';
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fflush(stdout);
}

}  // namespace tilebound::sdk

#include "backends/cpu/isa.h"

#include <ranges>

#include "runtime/support/error.h"

namespace tilebound::cpu {
namespace {

std::string_view family_of(std::string_view triple) { return triple.substr(0, triple.find('-')); }

}  // namespace

std::span<const Isa> all_isas() {
  // Each lists every feature that it may use, so the same code suits any host that has them.
  static const std::string x86 = "x86_64-pc-linux-gnu";
  static const std::string sse4 = "+sse4.2,+popcnt";
  static const std::string avx2 = sse4 + ",+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt";
  static const std::string avx512 = avx2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl";
  static const Isa isas[] = {
      {"sse4", {x86, "x86-64", sse4}, "generic", 16, 16, 0, {.converts_f16 = false}},
      {"avx2", {x86, "x86-64", avx2}, "x86-64-v3", 32, 16, 32, {.converts_f16 = true}},
      {"avx512", {x86, "x86-64", avx512}, "x86-64-v4", 64, 32, 8, {.converts_f16 = true}},
      {"neon",
       {"aarch64-unknown-linux-gnu", "generic", "+neon"},
       "generic",
       16,
       32,
       0,
       {.converts_f16 = true}},
  };
  return isas;
}

const Isa& isa_named(std::string_view name) {
  std::string known;
  for (const Isa& isa : all_isas()) {
    if (isa.name == name) return isa;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", isa.name);
  }
  throw Error(ErrorCode::Target, "`cpu` has no architecture `{}`", name)
      .with_fix("name one of " + known);
}

bool runs_on_host(const Isa& isa) {
  const llvm::Machine& host = llvm::host_machine();
  if (family_of(host.triple) != family_of(isa.machine.triple)) return false;
  const std::string present = host.features + ',';
  for (const auto feature : std::views::split(isa.machine.features, ',')) {
    if (present.find(std::string(feature.begin(), feature.end()) + ',') == std::string::npos) {
      return false;
    }
  }
  return true;
}

const Isa& host_isa() {
  for (const Isa& isa : std::views::reverse(all_isas())) {
    if (runs_on_host(isa)) return isa;
  }
  throw Error(ErrorCode::Target, "this processor ({}) has neither SSE4.2 nor NEON",
              llvm::host_machine().cpu);
}

}  // namespace tilebound::cpu

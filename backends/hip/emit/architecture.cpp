#include "backends/hip/emit/architecture.h"

#include <algorithm>
#include <array>

#include "backends/gpu/amd_target.h"
#include "runtime/support/error.h"
#include "runtime/support/spelling.h"

namespace tilebound::hip {
namespace {

using enum gpu::MatrixCores;

struct Processor {
  std::string_view name;
  gpu::MatrixCores matrix_cores;
  bool has_features = false;  ///< Both of `kFeatures`.
};

constexpr std::array<std::string_view, 2> kFeatures = {"sramecc", "xnack"};

constexpr auto kProcessors = std::to_array<Processor>({
    {"gfx90a", Gfx90a, true},   {"gfx942", Gfx942, true}, {"gfx950", Gfx950, true},
    {"gfx1030", None},          {"gfx1031", None},        {"gfx1032", None},
    {"gfx1033", None},          {"gfx1034", None},        {"gfx1035", None},
    {"gfx1036", None},          {"gfx1100", Gfx1100},     {"gfx1101", Gfx1100},
    {"gfx1102", Gfx1100},       {"gfx1103", Gfx1100},     {"gfx1150", Gfx1100},
    {"gfx1151", Gfx1100},       {"gfx1152", Gfx1100},     {"gfx1153", Gfx1100},
    {"gfx1200", None},          {"gfx1201", None},        {"gfx10-3-generic", None},
    {"gfx11-generic", Gfx1100}, {"gfx12-generic", None},
});

const Processor& processor_named(std::string_view name) {
  const auto* found = std::ranges::find(kProcessors, name, &Processor::name);
  if (found != kProcessors.end()) return *found;
  std::vector<std::string_view> names;
  for (const Processor& each : kProcessors) names.push_back(each.name);
  throw Error(ErrorCode::Target, "`{}` is not an AMD processor that code can be made for", name)
      .with_fix(fmt::format("name one of {}", list_names(names)));
}

}  // namespace

Architecture::Architecture(std::string_view name) : processor(name.substr(0, name.find(':'))) {
  const Processor& known = processor_named(processor);
  matrix_cores = known.matrix_cores;
  for (std::string_view rest = name.substr(processor.size()); !rest.empty();) {
    const std::string_view setting = rest.substr(1, rest.find(':', 1) - 1);
    rest.remove_prefix(1 + setting.size());
    const std::string_view feature = setting.substr(0, setting.size() - 1);
    if (!known.has_features || std::ranges::count(kFeatures, feature) == 0 ||
        !(setting.ends_with('+') || setting.ends_with('-')) ||
        features.find(feature) != std::string::npos) {
      throw Error(ErrorCode::Target, "`{}` cannot have `{}`", name, setting)
          .with_fix(known.has_features
                        ? "give `sramecc` and `xnack` at most once, each with `+` or `-`"
                        : fmt::format("write `{}`, which has no features", processor));
    }
    features += fmt::format("{}{}{}", features.empty() ? "" : ",", setting.back(), feature);
  }
}

gpu::Target Architecture::target() const { return gpu::amd_target(matrix_cores); }

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  for (const Processor& processor : kProcessors) {
    for (const std::string_view sramecc : {"", ":sramecc+", ":sramecc-"}) {
      for (const std::string_view xnack : {"", ":xnack+", ":xnack-"}) {
        if (!processor.has_features && !(sramecc.empty() && xnack.empty())) continue;
        names.push_back(fmt::format("{}{}{}", processor.name, sramecc, xnack));
      }
    }
  }
  return names;
}

}  // namespace tilebound::hip

#include "runtime/host/arch.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <tuple>
#include <vector>

#include "runtime/support/error.h"
#include "runtime/support/spelling.h"

namespace tilebound::host {
namespace {

/// The first NVIDIA architecture that has a suffixed form.
constexpr int kFirstSuffixed = 90;

/// Such as sm_90a.
struct Sm {
  int number = 0;
  std::string_view suffix;

  bool runs_on(const Sm& device) const {
    return suffix.empty() ? number <= device.number : number == device.number;
  }
};

std::optional<Sm> parse_sm(std::string_view arch) {
  if (!arch.starts_with("sm_")) return std::nullopt;
  Sm sm;
  const char* end = arch.data() + arch.size();
  const auto [rest, problem] = std::from_chars(arch.data() + 3, end, sm.number);
  sm.suffix = {rest, end};
  const bool has_valid_suffix = sm.suffix.empty() || sm.suffix == "a" || sm.suffix == "f";
  if (problem != std::errc() || sm.number <= 0 || !has_valid_suffix) return std::nullopt;
  return sm;
}

std::string choose_sm(const Sm& wanted, std::span<const std::string> supported,
                      const std::optional<Sm>& device) {
  // The exact number, then those above it rising, then those below it falling.
  const auto rank = [&](const Sm& sm) {
    return std::tuple(sm.number < wanted.number, std::abs(sm.number - wanted.number),
                      !sm.suffix.empty());
  };
  std::optional<Sm> best;
  for (const std::string& name : supported) {
    const std::optional<Sm> sm = parse_sm(name);
    if (!sm || (device && !sm->runs_on(*device))) continue;
    if (!best || rank(*sm) < rank(*best)) best = sm;
  }
  if (!best) return {};
  const bool keeps_suffix = best->number == wanted.number && !wanted.suffix.empty() &&
                            wanted.number >= kFirstSuffixed && (!device || wanted.runs_on(*device));
  return fmt::format("sm_{}{}", best->number, keeps_suffix ? wanted.suffix : best->suffix);
}

std::string_view processor_of(std::string_view arch) { return arch.substr(0, arch.find(':')); }

bool is_family_of(std::string_view family, std::string_view processor) {
  static constexpr auto kFamilies = std::to_array<std::pair<std::string_view, const char*>>({
      {"gfx9-generic", "gfx90[02469c]"},
      {"gfx9-4-generic", "gfx942"},
      {"gfx9-4-generic", "gfx950"},
      {"gfx10-1-generic", "gfx101[0-3]"},
      {"gfx10-3-generic", "gfx103[0-6]"},
      {"gfx11-generic", "gfx11[05][0-3]"},
      {"gfx12-generic", "gfx120[01]"},
  });
  return std::ranges::any_of(kFamilies, [&](const auto& entry) {
    return entry.first == family && fnmatch(entry.second, std::string(processor).c_str(), 0) == 0;
  });
}

/// Whether code for `target` runs on `device`, which must have each flag that the target sets.
bool runs_on(std::string_view target, std::string_view device) {
  const std::string_view processor = processor_of(target);
  if (processor != processor_of(device) && !is_family_of(processor, processor_of(device))) {
    return false;
  }
  for (std::string_view flags = target.substr(processor.size()); !flags.empty();) {
    const std::string_view flag = flags.substr(0, flags.find(':', 1));
    if (device.find(flag) == std::string_view::npos) return false;
    flags.remove_prefix(flag.size());
  }
  return true;
}

std::string choose_by_name(std::string_view wanted, std::span<const std::string> supported,
                           std::string_view device) {
  // The processor itself before its family, and then the most flags.
  const auto rank = [&](std::string_view arch) {
    return std::pair(processor_of(arch) == processor_of(wanted), arch.size());
  };
  std::string best;
  for (const std::string& arch : supported) {
    if (!runs_on(arch, wanted) || (!device.empty() && !runs_on(arch, device))) continue;
    if (best.empty() || rank(arch) > rank(best)) best = arch;
  }
  if (best.empty() && !device.empty()) return choose_by_name(device, supported, {});
  return best;
}

/// Empty where nothing serves.
std::string choose(std::string_view wanted, std::span<const std::string> supported,
                   std::string_view device) {
  const std::optional<Sm> wanted_sm = parse_sm(wanted);
  const std::optional<Sm> device_sm = parse_sm(device);
  if (wanted_sm && (device_sm || device.empty())) {
    return choose_sm(*wanted_sm, supported, device_sm);
  }
  if (device_sm) return choose_sm(*device_sm, supported, device_sm);
  return choose_by_name(wanted, supported, device);
}

}  // namespace

std::string resolve_arch(std::string_view wanted, std::span<const std::string> supported,
                         std::string_view device, const Log& log) {
  std::string chosen = choose(wanted, supported, device);
  const std::string on_device = device.empty() ? "" : fmt::format(" on a `{}` device", device);
  if (chosen.empty()) {
    const std::string list = list_names({supported.begin(), supported.end()});
    throw Error(ErrorCode::Target, "no architecture serves `{}`{}: the compiler supports {}",
                wanted, on_device, list.empty() ? "none" : list);
  }
  if (chosen != wanted) {
    log.warn(fmt::format("`{}` is not available{}, so `{}` is used", wanted, on_device, chosen));
  }
  return chosen;
}

std::string resolve_own_arch(std::string_view device, std::span<const std::string> supported,
                             const Log& log) {
  if (parse_sm(device)) {
    std::string suffixed = fmt::format("{}a", device);
    if (choose(suffixed, supported, device) == suffixed) return suffixed;
  }
  return resolve_arch(device, supported, device, log);
}

}  // namespace tilebound::host

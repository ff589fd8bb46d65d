#include "runtime/host/arch.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <tuple>

#include "runtime/support/error.h"
#include "runtime/support/spelling.h"

namespace tilebound::host {
namespace {

/// An NVIDIA architecture, such as sm_90a.
struct Sm {
  int number = 0;
  std::string_view suffix;

  int generation() const { return number / 10; }
  bool has_real_suffix() const { return number >= (suffix == "f" ? 100 : 90) && !suffix.empty(); }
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

/// Whether `target` is the processor of `arch` or its family, and sets no flag that `arch` lacks.
bool matches(std::string_view target, std::string_view arch) {
  const std::string_view processor = processor_of(target);
  if (processor != processor_of(arch) && !is_family_of(processor, processor_of(arch))) return false;
  const std::string present = fmt::format("{}:", arch);
  for (std::string_view flags = target.substr(processor.size()); !flags.empty();) {
    const std::string_view flag = flags.substr(0, flags.find(':', 1));
    if (present.find(fmt::format("{}:", flag)) == std::string::npos) return false;
    flags.remove_prefix(flag.size());
  }
  return true;
}

/// How code for an architecture gets to run on a device.
enum class Form : uint8_t { None, Ptx, MachineCode };

Form form_on(const DeviceArch& device, std::string_view target) {
  const std::optional<Sm> code = parse_sm(target);
  const std::optional<Sm> card = parse_sm(device.name);
  if (code && card) {
    if (code->suffix.empty() ? code->number > card->number : code->number != card->number) {
      return Form::None;
    }
    return code->generation() == card->generation() ? Form::MachineCode : Form::Ptx;
  }
  const bool runs = device.name.empty() || matches(target, device.name) ||
                    std::ranges::count(device.also_runs, target) > 0;
  return runs ? Form::MachineCode : Form::None;
}

/// What a compiler's code can be used for on one device.
class Choices {
 public:
  Choices(const CompilerArchs& compiler, const DeviceArch& device)
      : compiler_(compiler), device_(device) {
    for (const std::string& arch : compiler.supported) {
      if (can_run(arch)) runnable_.push_back(arch);
    }
  }

  /// Empty where nothing serves.
  std::string choose(std::string_view wanted) const {
    const std::optional<Sm> sm = parse_sm(wanted);
    std::string chosen =
        sm ? choose_sm(*sm) : first_of(rank_archs(runnable_, {std::string(wanted)}));
    if (chosen.empty() && !device_.name.empty()) return first_of(rank_archs(runnable_, device_));
    return chosen;
  }

  /// The error for a `wanted` that nothing serves.
  Error refusal(std::string_view wanted) const {
    const std::string list = list_names({compiler_.supported.begin(), compiler_.supported.end()});
    Error error(ErrorCode::Target, "no architecture serves `{}`{}: the compiler supports {}",
                wanted, on_device(), list.empty() ? "none" : list);
    if (std::ranges::any_of(compiler_.supported,
                            [&](auto& arch) { return needs_newer_driver(arch); })) {
      error.notes.push_back(old_driver());
      error.fix = "update the driver, or use a compiler that is no newer than it";
    }
    return error;
  }

  std::string change(std::string_view wanted, std::string_view chosen) const {
    return fmt::format("`{}` is not available{}, so `{}` is used{}{}", wanted, on_device(), chosen,
                       form_on(device_, chosen) == Form::Ptx ? " as PTX" : "",
                       needs_newer_driver(wanted) ? ": " + old_driver() : "");
  }

 private:
  static std::string first_of(const std::vector<std::string>& archs) {
    return archs.empty() ? "" : archs.front();
  }

  bool needs_newer_driver(std::string_view arch) const {
    return form_on(device_, arch) == Form::Ptx && device_.driver_version != 0 &&
           device_.driver_version < compiler_.portable_driver_version;
  }

  bool can_run(std::string_view arch) const {
    return form_on(device_, arch) != Form::None && !needs_newer_driver(arch);
  }

  std::string choose_sm(const Sm& wanted) const {
    // The exact number, then those above it rising, then those below it falling.
    const auto distance = [&](const Sm& sm) {
      return std::tuple(sm.number < wanted.number, std::abs(sm.number - wanted.number),
                        !sm.suffix.empty());
    };
    std::optional<Sm> best;
    for (const std::string& name : runnable_) {
      const std::optional<Sm> sm = parse_sm(name);
      if (sm && (!best || distance(*sm) < distance(*best))) best = sm;
    }
    if (!best) return {};
    std::string suffixed = fmt::format("sm_{}{}", wanted.number, wanted.suffix);
    if (best->number == wanted.number && wanted.has_real_suffix() && can_run(suffixed)) {
      return suffixed;
    }
    return fmt::format("sm_{}{}", best->number, best->suffix);
  }

  std::string on_device() const {
    return device_.name.empty() ? "" : fmt::format(" on a `{}` device", device_.name);
  }

  std::string old_driver() const {
    const auto text = [](uint32_t version) {
      return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
    };
    return fmt::format("the driver, of version {}, cannot translate the PTX of version {}",
                       text(device_.driver_version), text(compiler_.portable_driver_version));
  }

  const CompilerArchs& compiler_;
  const DeviceArch& device_;
  std::vector<std::string> runnable_;
};

}  // namespace

std::string resolve_arch(std::string_view wanted, const CompilerArchs& compiler,
                         const DeviceArch& device, const Log& log) {
  const Choices choices(compiler, device);
  std::string chosen = choices.choose(wanted);
  if (chosen.empty()) throw choices.refusal(wanted);
  // Flags in another order are no change.
  if (!matches(chosen, wanted) || !matches(wanted, chosen))
    log.warn(choices.change(wanted, chosen));
  return chosen;
}

std::string resolve_own_arch(const CompilerArchs& compiler, const DeviceArch& device,
                             const Log& log) {
  if (device.name.empty()) {
    if (compiler.supported.empty()) {
      throw Error(ErrorCode::Target, "the compiler supports no architecture");
    }
    return compiler.supported.front();
  }
  if (parse_sm(device.name)) {
    std::string suffixed = device.name + 'a';
    if (Choices(compiler, device).choose(suffixed) == suffixed) return suffixed;
  }
  return resolve_arch(device.name, compiler, device, log);
}

std::vector<std::string> rank_archs(std::span<const std::string> compiled,
                                    const DeviceArch& device) {
  const auto merit = [&](const std::string& arch) {
    const Sm sm = parse_sm(arch).value_or(Sm{});
    const auto listed_after = device.also_runs.end() - std::ranges::find(device.also_runs, arch);
    return std::tuple(sm.number, sm.suffix == "a", sm.suffix == "f",
                      processor_of(arch) == processor_of(device.name), matches(arch, device.name),
                      std::ranges::count(arch, ':'), listed_after);
  };
  std::vector<std::string> ranked;
  for (const std::string& arch : compiled) {
    if (!device.name.empty() && form_on(device, arch) != Form::None) ranked.push_back(arch);
  }
  std::ranges::stable_sort(ranked, std::greater(), merit);
  return ranked;
}

}  // namespace tilebound::host

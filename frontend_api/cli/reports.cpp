#include "frontend_api/cli/reports.h"

#include <fmt/format.h>

#include "frontend_api/cli/json.h"

namespace tilebound::cli {
namespace {

void print_json(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, Json::error_handler_t::replace));
}

std::string counted(size_t count, const char* one, const char* many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string in_time_units(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

std::string in_size_units(double bytes) {
  const char* unit = "bytes";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (bytes < 1024) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{:.4g} {}", bytes, unit);
}

Json to_json(const tb_error_info& error) {
  const auto or_null = [](const char* text) { return *text ? Json(text) : Json(); };
  return {{"code", tb_error_code_name(error.code)},
          {"message", error.message},
          {"file", or_null(error.file)},
          {"line", error.line ? Json(error.line) : Json()},
          {"column", error.line ? Json(error.column) : Json()},
          {"fix", or_null(error.fix)},
          {"witness", *error.witness ? Json::parse(error.witness) : Json()},
          {"text", error.text}};
}

void print_error_text(std::string_view text) {
  std::fflush(stdout);
  fmt::print(stderr, "{}{}", text, text.ends_with('\n') ? "" : "\n");
}

/// A line for each instance, and beneath it one for each of its specialisations.
void print_instances(const Json& specialisations, size_t target_count) {
  std::string instance;
  for (const Json& each : specialisations) {
    if (each["instance"] != instance) {
      instance = each["instance"];
      fmt::print("{}\n", instance);
    }
    std::vector<std::string> traits = each["sizes"];
    traits.insert(traits.end(), each["form"].begin(), each["form"].end());
    std::vector<std::string> counts;
    const Json& variants = each["variants"];
    for (const auto& [target, count] : variants.items()) {
      counts.push_back(fmt::format("{} for {}", count.dump(), target));
    }
    const auto alike = std::count(variants.begin(), variants.end(), variants.front());
    if (target_count > 1 && static_cast<size_t>(alike) == target_count) {
      counts = {variants.front().dump() + " for each target"};
    }
    fmt::print("  {}{}variants: {}\n", fmt::join(traits, ", "), traits.empty() ? "" : "; ",
               fmt::join(counts, ", "));
  }
}

/// Each side of an access that is checked at run time.
Json bound_checks_of(const Json& plan) {
  Json checks = Json::array();
  for (const Json& access : member(plan, "accesses")) {
    const Json& axes = member(access, "axes");
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      for (const char* side : {"low", "high"}) {
        if (member(axes[axis], side) == "proven") continue;
        checks.push_back({{"tensor", member(access, "tensor")},
                          {"kind", member(access, "kind")},
                          {"line", member(access, "line")},
                          {"column", member(access, "column")},
                          {"axis", axis},
                          {"side", side},
                          {"fix", member(axes[axis], fmt::format("{}_fix", side).c_str())}});
      }
    }
  }
  return checks;
}

void print_proved(const Options& options, const std::string& kernel, const Json& plan,
                  const Json& checks) {
  fmt::print("{}: {}, {}, {}, {}\n", kernel,
             options.deny_checks && !checks.empty() ? "denied" : "ok",
             counted(member(plan, "accesses").size(), "access", "accesses"),
             counted(checks.size(), "bound check", "bound checks"),
             counted(member(plan, "launch_checks").size(), "launch check", "launch checks"));
  if (const Json& stand_ins = member(plan, "stand_ins"); !stand_ins.empty()) {
    fmt::print("  taking: {}\n", list_of(stand_ins));
  }
  if (const Json& assumed = member(plan, "assumed"); !assumed.empty()) {
    fmt::print("  assumed: {}\n", list_of(assumed));
  }
  if (!options.deny_checks) return;
  for (const Json& check : checks) {
    const std::string fix = text_of(check, "fix");
    print_error_text(
        fmt::format("error[contract]: this {} of `{}` checks the {} side of axis {} at run time\n  "
                    "--> {}:{}:{}{}",
                    text_of(check, "kind"), text_of(check, "tensor"), text_of(check, "side"),
                    text_of(check, "axis"), options.file, text_of(check, "line"),
                    text_of(check, "column"), fix.empty() ? "" : "\n  fix: " + fix));
  }
}

}  // namespace

bool print_verdicts(const Options& options, const std::vector<Verdict>& verdicts) {
  bool all_passed = true;
  Json kernels = Json::array();
  for (const auto& [kernel, plan_text, refusal] : verdicts) {
    if (refusal) {
      all_passed = false;
      kernels.push_back({{"name", kernel}, {"ok", false}, {"error", to_json(refusal->info())}});
      if (!options.json) fmt::print("{}: refused\n", kernel);
      print_error_text(refusal->what());
      continue;
    }
    const Json plan = Json::parse(plan_text);
    const Json checks = bound_checks_of(plan);
    const bool passed = !options.deny_checks || checks.empty();
    all_passed &= passed;
    kernels.push_back({{"name", kernel}, {"ok", passed}, {"bound_checks", checks}, {"plan", plan}});
    if (!options.json) print_proved(options, kernel, plan, checks);
  }
  if (options.json) print_json({{"file", options.file}, {"ok", all_passed}, {"kernels", kernels}});
  return all_passed;
}

void print_run(const Options& options, const std::string& device,
               const std::map<std::string, ArrayType>& saved) {
  Json outputs = Json::array();
  for (const auto& [path, type] : saved) {
    outputs.push_back(
        {{"path", path}, {"dtype", tb_dtype_name(type.dtype)}, {"shape", type.shape}});
    if (!options.json) fmt::print("wrote {}: {}, from {}\n", path, type.to_string(), device);
  }
  if (options.json) {
    print_json({{"kernel", options.kernel}, {"device", device}, {"outputs", outputs}});
  }
}

void print_timing(const Options& options, const std::string& report, size_t tensor_bytes) {
  Json timing = Json::parse(report);
  timing["kernel"] = options.kernel;
  timing["tensor_bytes"] = tensor_bytes;
  if (options.json) return print_json(timing);
  const double median = timing.at("median_seconds");
  fmt::print("{} on {}: {} (median of {} runs; least {})\n", options.kernel,
             text_of(timing, "device"), in_time_units(median), text_of(timing, "runs"),
             in_time_units(timing.at("min_seconds")));
  fmt::print("  tensors: {}, or {:.1f} GB/s if each byte moves once\n", in_size_units(tensor_bytes),
             median > 0 ? tensor_bytes / median / 1e9 : 0.0);
  for (const char* chosen : {"constants", "hints"}) {
    if (!member(timing, chosen).empty()) fmt::print("  {}: {}\n", chosen, list_of(timing[chosen]));
  }
  if (const double workspace = timing.at("workspace_bytes"); workspace > 0) {
    fmt::print("  workspace: {}\n", in_size_units(workspace));
  }
}

void print_devices(const Options& options, const std::string& report) {
  const Json all = Json::parse(report);
  if (options.json) return print_json(all);
  for (const Json& backend : member(all, "backends")) {
    fmt::print("{} ({})\n", text_of(backend, "name"), text_of(backend, "path"));
    for (const Json& device : member(backend, "devices")) {
      fmt::print("  {:<11} {:<14} {}\n", text_of(device, "name"), text_of(device, "arch"),
                 text_of(device, "description"));
    }
    if (const std::string reason = text_of(backend, "reason"); !reason.empty()) {
      fmt::print("  unavailable: {}\n", reason);
    }
    if (const Json& archs = member(backend, "archs"); !archs.empty()) {
      fmt::print("  compiles for: {}\n", list_of(archs));
    }
  }
  if (member(all, "backends").empty()) fmt::print("no plugin was found\n");
}

void print_config(const Options& options, const std::string& report) {
  const Json config = Json::parse(report);
  if (options.json) return print_json(config);
  const std::string file = text_of(config, "file");
  fmt::print("# {}\n", file.empty() ? "no configuration file" : file);
  for (const Json& entry : member(config, "values")) {
    const std::string key = text_of(entry, "key");
    const Json& value = entry.at("value");
    const std::string setting = value.is_null() ? "# " + key : key + " = " + value.dump();
    fmt::print("{:<56} # {}\n", setting, text_of(entry, "source"));
  }
  const Json& device = config.at("device");
  fmt::print("# on the host {}, this process takes {}\n", text_of(config, "host"),
             device.is_null() ? "no device: " + text_of(config, "reason")
                              : text_of(device, "name") + " (" + text_of(device, "arch") + ")");
  for (const auto& variable : config.at("visible_devices").items()) {
    fmt::print("# {} is {}\n", variable.key(), variable.value().dump());
  }
}

void print_cache(const Options& options, const std::string& report) {
  const Json cache = Json::parse(report);
  if (options.json) return print_json(cache);
  fmt::print("{}: {}, {} of {}\n", text_of(cache, "dir"),
             counted(cache.at("entries"), "entry", "entries"), in_size_units(cache.at("bytes")),
             in_size_units(cache.at("max_bytes")));
}

void print_bundle(const Options& options, const std::string& path, const std::string& report) {
  const Json bundle = Json::parse(report);
  if (options.json) return print_json(bundle);
  const auto texts = [](const Json& list) { return list.get<std::vector<std::string>>(); };
  fmt::print("{}: version {}, {}, from {}\ntargets: {}\n", path, bundle["version"].dump(),
             in_size_units(bundle["bytes"]), bundle["source"].get<std::string>(),
             fmt::join(texts(bundle["targets"]), ", "));
  for (const Json& kernel : bundle["kernels"]) {
    const std::string name = kernel["name"];
    if (kernel["specialisations"].empty()) fmt::print("{}: only its source\n", name);
    print_instances(kernel["specialisations"], bundle["targets"].size());
    for (const Json& tuning : kernel["tunings"]) {
      fmt::print("{} is tuned for {} on {} ({})\n", name,
                 counted(tuning["size_classes"], "size class", "size classes"),
                 tuning["target"].get<std::string>(), tuning["model"].get<std::string>());
    }
  }
}

std::function<void(size_t, size_t)> progress_bar(const char* activity) {
  return [activity](size_t done, size_t total) {
    constexpr size_t kWidth = 30;
    constexpr const char* kEraseLine = "\r\x1b[K";
    std::fputs(kEraseLine, stderr);
    if (done >= total) return;
    const std::string bar(kWidth * done / total, '#');
    std::fprintf(stderr, "%s [%-*s] %zu/%zu", activity, static_cast<int>(kWidth), bar.c_str(), done,
                 total);
  };
}

std::string stage_as_json(const std::string& stage, const std::string& text) {
  return Json{{"stage", stage}, {"text", text}}.dump(2, ' ', false, Json::error_handler_t::replace);
}

void print_error(const Options& options, const tb_error_info& error) {
  if (options.json) print_json({{"error", to_json(error)}});
  print_error_text(error.text);
}

void print_error(const Options& options, const Failure& failure) {
  const std::string text =
      fmt::format("error[{}]: {}{}", tb_error_code_name(failure.code), failure.what(),
                  failure.fix.empty() ? "" : "\n  fix: " + failure.fix);
  print_error(options, tb_error_info{.code = failure.code,
                                     .file = "",
                                     .message = failure.what(),
                                     .fix = failure.fix.c_str(),
                                     .text = text.c_str(),
                                     .witness = ""});
}

}  // namespace tilebound::cli

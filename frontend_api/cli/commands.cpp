#include "frontend_api/cli/commands.h"

#include <unistd.h>

#include "frontend_api/cli/arguments.h"
#include "frontend_api/cli/failure.h"
#include "frontend_api/cli/files.h"
#include "frontend_api/cli/page.h"
#include "frontend_api/cli/reports.h"

namespace tilebound::cli {
namespace {

tb::Kernel load_kernel(const tb::Runtime& runtime, const Options& options) {
  return runtime.load(options.file).kernel(options.kernel);
}

tb::Device choose_device(const tb::Runtime& runtime, const Options& options) {
  return options.device.empty() ? runtime.best_device() : runtime.device(options.device);
}

void require_file(const Operand& operand) {
  if (operand.type && (operand.path.empty() || !operand.is_written)) {
    const std::string suffix = operand.is_written ? ":" + operand.type->to_string() : "";
    throw wrong_call(
        fmt::format("`{}` needs a file to {}", operand.name, operand.is_written ? "write" : "read"),
        fmt::format("write {0}={0}.npy{1}", operand.name, suffix));
  }
  if (operand.type && tb_dtype_bits(operand.type->dtype) == 4 &&
      (operand.type->shape.empty() || operand.type->shape.back() % 2 != 0)) {
    throw wrong_call(fmt::format("a file holds 4-bit rows of even length, so not {}",
                                 operand.type->to_string()));
  }
  if (operand.is_written && !operand.type && !std::filesystem::exists(identity_of(operand.path))) {
    throw Failure(TB_ERROR_IO, fmt::format("{} does not exist", operand.path),
                  fmt::format("give a new output its type, as in {}={}:f32[64,100]", operand.name,
                              operand.path));
  }
}

/// Every tensor of a run is a file, and no result may replace another.
void require_files(const std::vector<Operand>& operands) {
  std::map<std::filesystem::path, const Operand*> writers;
  for (const Operand& operand : operands) {
    if (!operand.is_tensor()) continue;
    require_file(operand);
    if (!operand.is_written) continue;
    require_writable(operand.path);
    const auto [first, is_new] = writers.emplace(identity_of(operand.path), &operand);
    if (!is_new) {
      throw wrong_call(fmt::format("`{}` and `{}` would both be written to {}", first->second->name,
                                   operand.name, operand.path));
    }
  }
}

void deliver(const std::string& text, const std::string& path) {
  if (path.empty()) return fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
  Replacement file(path);
  file.write(text);
  file.commit();
}

/// Only a backend whose threads hold tiles has this stage.
std::string layouts_of(const tb::Plan& plan) {
  try {
    return plan.emit("layouts");
  } catch (const tb::Error&) {
    return {};
  }
}

/// Takes `--html page.html` to mean `--html --output page.html`.
Options with_page_as_output(Options options) {
  if (!options.html || !options.output.empty()) return options;
  for (auto word = options.operands.begin(); word != options.operands.end(); ++word) {
    if (word->ends_with(".html") && word->find('=') == std::string::npos) {
      options.output = *word;
      options.operands.erase(word);
      break;
    }
  }
  return options;
}

}  // namespace

tb::Runtime open_runtime(const Options& options, const std::vector<tb::Setting>& more) {
  std::vector<tb::Setting> settings;
  for (const std::string& word : options.settings) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      throw wrong_call(fmt::format("--set takes KEY=VALUE, and was given `{}`", word),
                       "write, say, --set backend.cpu.threads=4");
    }
    settings.push_back({word.substr(0, equals), word.substr(equals + 1), "--set"});
  }
  // The rules about the device then match the one that is named.
  if (!options.device.empty()) settings.push_back({"runtime.device", options.device, "--device"});
  settings.insert(settings.end(), more.begin(), more.end());
  return tb::Runtime(options.config, {}, settings);
}

int run(const Options& options) {
  const tb::Runtime runtime = open_runtime(options);
  const tb::Kernel kernel = load_kernel(runtime, options);
  const std::vector<Operand> operands = parse_operands(kernel, options.operands);
  require_files(operands);
  const tb::Device device = choose_device(runtime, options);
  const Arguments arguments(kernel, operands, device);
  kernel.on(device).launch(arguments.get());
  device.synchronize();
  print_run(options, device.info().name, arguments.save());
  return 0;
}

int bench(const Options& options) {
  const tb::Runtime runtime = open_runtime(options);
  const tb::Kernel kernel = load_kernel(runtime, options);
  const std::vector<Operand> operands = parse_operands(kernel, options.operands);
  const tb::Device device = choose_device(runtime, options);
  const Arguments arguments(kernel, operands, device, Arguments::Contents::Noise);
  tb::Trials trials{.seconds = options.seconds};
  if (isatty(STDERR_FILENO)) trials.progress = progress_bar("timing");
  const std::string timing = kernel.on(device).measure(arguments.get(), nullptr, trials);
  size_t bytes = 0;
  for (const auto& [name, type] : arguments.types()) bytes += type.byte_count();
  print_timing(options, timing, bytes);
  return 0;
}

int check(const Options& options) {
  const tb::Runtime runtime = open_runtime(options);
  const auto kernels = runtime.load(options.file).kernels();
  if (kernels.empty()) {
    throw Failure(TB_ERROR_TYPE, options.file + " has no kernel", "mark a function `@kernel`");
  }
  std::vector<Verdict> verdicts;
  for (const tb::Kernel& kernel : kernels) {
    Verdict& verdict = verdicts.emplace_back(Verdict{kernel.name()});
    try {
      verdict.plan = kernel.explain().json();
    } catch (const tb::Error& error) {
      verdict.refusal = error;
    }
  }
  return print_verdicts(options, verdicts) ? 0 : kRefused;
}

int explain(const Options& given) {
  const Options options = with_page_as_output(given);
  if (options.html && options.json) throw wrong_call("--html excludes --json");
  if (!options.output.empty() && identity_of(options.output) == identity_of(options.file)) {
    throw wrong_call(fmt::format("the output would replace the source, {}", options.file));
  }
  const tb::Runtime runtime = open_runtime(options);
  const tb::Module module = runtime.load(options.file);
  PageSubject subject{module.name(), options.kernel, module.source()};
  tb::Kernel kernel = module.kernel(options.kernel);
  if (!options.device.empty()) kernel = kernel.on(runtime.device(options.device));
  const Arguments arguments(kernel, parse_operands(kernel, options.operands), tb::Device());
  subject.tensors = arguments.types();
  tb::Plan plan;
  try {
    plan = kernel.explain(arguments.get(), options.target);
  } catch (const tb::Error& error) {
    if (options.html) deliver(refusal_page(subject, error.info()), options.output);
    throw;
  }
  if (options.html) {
    deliver(plan_page(subject, plan.json(), layouts_of(plan)), options.output);
  } else if (!options.stage.empty()) {
    const std::string text = plan.emit(options.stage);
    deliver(options.json ? stage_as_json(options.stage, text) : text, options.output);
  } else {
    deliver(options.json ? plan.json() : plan.text(), options.output);
  }
  return 0;
}

int devices(const Options& options) {
  print_devices(options, open_runtime(options).report_devices());
  return 0;
}

int config(const Options& options) {
  print_config(options, open_runtime(options).report_config());
  return 0;
}

int cache(const Options& options) {
  const tb::Runtime runtime = open_runtime(options);
  if (options.cache_bytes_to_keep) runtime.trim_cache(*options.cache_bytes_to_keep);
  print_cache(options, runtime.report_cache());
  return 0;
}

}  // namespace tilebound::cli

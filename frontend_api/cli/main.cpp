// The `tilebound` command: its flags, and its exit status.
#include <CLI/CLI.hpp>
#include <csignal>

#include "frontend_api/cli/reports.h"

namespace tilebound::cli {
namespace {

using Command = int (*)(const Options&);

constexpr const char* kOperandHelp =
    "name=value for each parameter: n=5, causal=true, x=in.npy, x=in.npy:bf16,\n"
    "y=out.npy:f32[64,100] (a new, zeroed output), or with no file x=f32[64,100]";

constexpr const char* kInstanceHelp =
    "A kernel with dtypes and constants: 'matmul a=bf16 out=f32 BK=32', or with\n"
    "shapes for const(): 'softmax x=f16[64,1000]'; repeat it. With none, every\n"
    "kernel is built with its defaults, f32 for Float and Any, and i32 for Int";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", tb_version());
    app_.add_option("--config", options.config, "The TOML file; else $TILEBOUND_CONFIG");
    app_.add_option("--set", options.settings, "Override a key of the configuration")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    app_.add_flag("--json", options.json, "Report as one JSON object");
    app_.require_subcommand(0, 1)->fallthrough();
    app_.footer("Exit status: 0 on success, 1 for a refusal, 2 for a wrong call.");

    add_launching("run", "Run a kernel on .npy files", run);
    add("check", "Parse and prove every kernel of a file", check, true)
        ->add_flag("--deny-checks", options.deny_checks, "Fail if a run-time bound check is left");
    add_explain();
    add_launching("bench", "Tune and time a kernel, on copies", bench)
        ->add_option("--seconds", options.seconds, "To spend on each candidate")
        ->check(CLI::Range(1e-6, 3600.0));
    add_build();
    add("list", "Check a bundle, and list what it holds", list)
        ->add_option("FILE", options.file, "A .tbb bundle")
        ->required();
    add("devices", "List plugins and devices, and why any is unavailable", devices);
    add("config", "Show the effective configuration, and each value's source", config);
    add_cache();
    add_conform();
  }

  /// Null where the words were a wrong call or a request for help; `status` then says which.
  Command parse(int argc, char** argv, int& status) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      status = app_.exit(error) == 0 ? 0 : kWrongCall;
      return nullptr;
    }
    if (!command_) {
      fmt::print(stderr, "{}", app_.help());
      status = kWrongCall;
    }
    return command_;
  }

  Options options;

 private:
  CLI::App* add(const char* name, const char* help, Command command, bool takes_file = false) {
    CLI::App* added = app_.add_subcommand(name, help);
    added->callback([this, command] { command_ = command; });
    added->footer("Every command also takes --json, --config FILE and --set KEY=VALUE.");
    if (takes_file)
      added->add_option("FILE", options.file, "A .tb file, or a .tbb bundle")->required();
    return added;
  }

  CLI::App* add_launching(const char* name, const char* help, Command command) {
    CLI::App* added = add(name, help, command, true);
    added->add_option("KERNEL", options.kernel, "One of the file's kernels")->required();
    added->add_option("ARGUMENT", options.operands, kOperandHelp);
    added->add_option("--device", options.device, "Such as cpu, cuda:0 or debug");
    return added;
  }

  void add_explain() {
    CLI::App* command = add_launching("explain", "Show a kernel's plan; run nothing", explain);
    command->add_option("--target", options.target, "Add the schedule for, say, cuda:sm_90a")
        ->excludes("--device");
    command->add_option("--emit", options.stage, "Print a stage instead")
        ->check(CLI::IsMember({"ir", "source", "asm", "layouts"}));
    command->add_flag("--html", options.html, "Draw the plan, or the refusal, as one page")
        ->excludes("--emit");
    command->add_option("-o,--output", options.output, "Write to this file");
  }

  void add_build() {
    CLI::App* command = add("build", "Compile ahead of time, into one bundle", build, true);
    command
        ->add_option("--target", options.targets,
                     "Such as cpu, cuda:sm_90a or hip:gfx942; repeat it")
        ->allow_extra_args(false)
        ->required();
    command->add_option("--instance", options.instances, kInstanceHelp)->allow_extra_args(false);
    command->add_flag("--shares", options.with_shares, "Add the code that sharded launches run");
    command->add_option("-o,--output", options.output, "The bundle, such as k.tbb")->required();
  }

  void add_cache() {
    CLI::App* command = add("cache", "Show or shrink the cache of compiled kernels", cache);
    command->require_subcommand(0, 1);
    command->add_subcommand("clear", "Remove every entry")->callback([this] {
      options.cache_bytes_to_keep = 0;
    });
    command->add_subcommand("trim", "Remove the oldest entries")
        ->add_option("SIZE", options.cache_bytes_to_keep, "To keep at most, such as 500MiB")
        ->transform(CLI::AsSizeValue(true))
        ->required();
  }

  void add_conform() {
    CLI::App* command = add("conform", "Test a backend against the plugin contracts", conform);
    command->add_option("PLUGIN", options.plugin, "A backend's name, or its libtilebound_NAME.so")
        ->required();
    command->add_option("--device", options.device, "Run on this one of its devices alone");
    command->add_option("--target", options.target, "Only compile, for this architecture")
        ->excludes("--device");
    command->add_option("--only", options.only, "Run the checks whose names contain this");
    command->add_option("--timeout", options.timeout_seconds, "Seconds for each check")
        ->capture_default_str()
        ->check(CLI::Range(1, 86400));
  }

  CLI::App app_{"Tile kernels, proved in bounds and free of races.", "tilebound"};
  Command command_ = nullptr;
};

int execute(Command command, const Options& options) {
  try {
    const int status = command(options);
    if (std::fflush(stdout) == 0) return status;
    print_error({}, Failure(TB_ERROR_IO, "cannot write to the standard output"));
  } catch (const tb::Error& error) {
    print_error(options, error.info());
  } catch (const Failure& failure) {
    print_error(options, failure);
    return failure.status;
  } catch (const std::system_error& error) {
    print_error({}, Failure(TB_ERROR_IO, error.what()));
  } catch (const std::exception& error) {
    print_error(options, Failure(TB_ERROR_INTERNAL, error.what()));
  }
  return kRefused;
}

}  // namespace
}  // namespace tilebound::cli

int main(int argc, char** argv) {
  // A write past the size limit then fails like any other, and its temporary file is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  tilebound::cli::CommandLine line;
  int status = 0;
  const auto command = line.parse(argc, argv, status);
  return command ? tilebound::cli::execute(command, line.options) : status;
}

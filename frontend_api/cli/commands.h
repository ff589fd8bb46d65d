// The commands. Each returns its exit status, or throws a Failure or a tb::Error.
#pragma once

#include <optional>
#include <string>
#include <tilebound.hpp>
#include <vector>

namespace tilebound::cli {

struct Options {
  std::string config;
  std::vector<std::string> settings;  ///< Each is "key=value".
  bool json = false;

  std::string file;
  std::string kernel;
  std::vector<std::string> operands;
  std::string device;

  bool deny_checks = false;
  std::string target;
  std::string stage;
  bool html = false;
  std::string output;
  std::vector<std::string> targets;
  std::vector<std::string> instances;
  bool with_shares = false;
  double seconds = 0;
  std::optional<uint64_t> cache_bytes_to_keep;

  std::string plugin;
  std::string only;
  int timeout_seconds = 120;
};

/// With the file of `--config`, then the settings of `--set` and `--device`, then `more`.
tb::Runtime open_runtime(const Options& options, const std::vector<tb::Setting>& more = {});

int run(const Options& options);
int bench(const Options& options);
int check(const Options& options);
int explain(const Options& options);
int build(const Options& options);
int list(const Options& options);
int devices(const Options& options);
int config(const Options& options);
int cache(const Options& options);
int conform(const Options& options);

}  // namespace tilebound::cli

// What the commands print: text for people, or with --json one object on the standard output.
// The `report` arguments are the library's JSON.
#pragma once

#include <map>
#include <tilebound.hpp>

#include "frontend_api/cli/array_type.h"
#include "frontend_api/cli/commands.h"
#include "frontend_api/cli/failure.h"

namespace tilebound::cli {

/// What `check` found for one kernel: a plan as JSON, or a refusal.
struct Verdict {
  std::string kernel;
  std::string plan;
  std::optional<tb::Error> refusal;
};

/// Returns whether every kernel passed.
bool print_verdicts(const Options& options, const std::vector<Verdict>& verdicts);
void print_run(const Options& options, const std::string& device,
               const std::map<std::string, ArrayType>& saved);
void print_timing(const Options& options, const std::string& report, size_t tensor_bytes);
void print_devices(const Options& options, const std::string& report);
void print_config(const Options& options, const std::string& report);
void print_cache(const Options& options, const std::string& report);
void print_bundle(const Options& options, const std::string& path, const std::string& report);

/// Draws on the standard error stream, and erases itself at the end.
std::function<void(size_t done, size_t total)> progress_bar(const char* activity);

std::string stage_as_json(const std::string& stage, const std::string& text);

/// The text goes to the standard error stream, with or without --json.
void print_error(const Options& options, const tb_error_info& error);
void print_error(const Options& options, const Failure& failure);

}  // namespace tilebound::cli

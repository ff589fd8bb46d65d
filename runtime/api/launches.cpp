#include <cmath>

#include "runtime/api/boundary.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/reports.h"

using namespace tilebound;
using namespace tilebound::api;
using launch::Kernel;

struct tb_launch {
  launch::RecordedLaunch recorded;
};

namespace {

constexpr double kSecondsForEachCandidate = 0.05;
constexpr double kSecondsToMeasure = 0.5;

launch::TimingOptions read_trial_options(const tb_trial_options* given, double default_seconds) {
  const tb_trial_options options = read_options(given);
  if (!std::isfinite(options.seconds) || options.seconds < 0) {
    throw Error(ErrorCode::Type, "a trial cannot take {} seconds", options.seconds);
  }
  return {options.seconds > 0 ? options.seconds : default_seconds,
          [options](size_t done, size_t total) {
            if (options.progress != nullptr) options.progress(options.progress_user, done, total);
          }};
}

/// For a call about a recorded launch.
template <typename Body>
tb_error* guard_launch(const tb_launch* launch, const Body& body) {
  if (launch == nullptr) return guard([] { refuse_null("launch"); });
  return guard(&launch->recorded.kernel(), [&](const Kernel&) { body(); });
}

}  // namespace

tb_error* tb_kernel_launch(const tb_kernel* kernel, const tb_device* device, tb_stream stream,
                           const tb_arg* args, size_t arg_count) {
  return guard(unwrap(kernel), [&](const Kernel& self) {
    launch::launch(self, device_for(self, device), stream, need(args, arg_count, "args"));
  });
}

tb_error* tb_kernel_prepare(const tb_kernel* kernel, const tb_device* device, tb_stream stream,
                            const tb_arg* args, size_t arg_count, const tb_trial_options* options,
                            tb_string** out_json) {
  return guard(unwrap(kernel), [&](const Kernel& self) {
    const launch::Prepared prepared =
        launch::prepare(self, device_for(self, device), stream, need(args, arg_count, "args"),
                        read_trial_options(options, kSecondsForEachCandidate));
    if (out_json != nullptr) *out_json = wrap(launch::report_trial(prepared));
  });
}

tb_error* tb_kernel_measure(const tb_kernel* kernel, const tb_device* device, tb_stream stream,
                            const tb_arg* args, size_t arg_count, const tb_trial_options* options,
                            tb_string** out_json) {
  return guard(unwrap(kernel), [&](const Kernel& self) {
    tb_string*& result = need(out_json, "out_json");
    const launch::Arguments arguments = need(args, arg_count, "args");
    const auto prepared = launch::prepare(self, device_for(self, device), stream, arguments,
                                          read_trial_options(options, kSecondsForEachCandidate));
    const auto timing = launch::time_launch(self, prepared.device, stream, arguments,
                                            read_trial_options(options, kSecondsToMeasure));
    result = wrap(launch::report_trial(prepared, timing));
  });
}

tb_error* tb_launch_record(const tb_kernel* kernel, const tb_device* device, const tb_arg* args,
                           size_t arg_count, tb_launch** out) {
  return guard(unwrap(kernel), [&](const Kernel& self) {
    tb_launch*& result = need(out, "out");
    result = new tb_launch{{self, device_for(self, device), need(args, arg_count, "args")}};
  });
}

tb_error* tb_launch_set_args(tb_launch* launch, const tb_arg* args, size_t arg_count) {
  return guard_launch(launch,
                      [&] { launch->recorded.set_arguments(need(args, arg_count, "args")); });
}

tb_error* tb_launch_run(const tb_launch* launch, tb_stream stream) {
  return guard_launch(launch, [&] { launch->recorded.run(stream); });
}

bool tb_launch_can_fault(const tb_launch* launch) {
  return launch != nullptr && launch->recorded.can_fault();
}

void tb_launch_destroy(tb_launch* launch) { delete launch; }

tb_error* tb_first_supported(const tb_candidate* candidates, size_t count, size_t* out_index) {
  return guard([&] {
    size_t& result = need(out_index, "out_index");
    need(candidates, count, "candidates");
    result = launch::first_supported(count, [candidates](size_t index) {
      const tb_candidate& candidate = candidates[index];
      const Kernel& kernel = need(unwrap(candidate.kernel), "kernel");
      return launch::Candidate{kernel, device_for(kernel, candidate.device),
                               need(candidate.args, candidate.arg_count, "args")};
    });
  });
}

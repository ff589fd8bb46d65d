#include "runtime/api/boundary.h"
#include "runtime/launch/reports.h"

using namespace tilebound;
using namespace tilebound::api;
using launch::Kernel;

struct tb_plan {
  launch::Explanation explanation;
  std::string text = launch::to_text(explanation);
  std::string json = launch::report_plan(explanation);
};

namespace {

std::optional<host::Target> target_of(const Kernel& kernel, const tb_explain_options& options) {
  const host::Device* device = device_for(kernel, options.device);
  if (options.target != nullptr) return kernel.host.find_target(options.target);
  if (device == nullptr) return std::nullopt;
  const host::Backend& backend = device->backend;
  const bool has_compiler = !host::reason_unavailable([&] { backend.archs(); });
  return host::Target{&backend, has_compiler ? backend.arch_for(device) : device->arch, device};
}

}  // namespace

tb_error* tb_kernel_explain(const tb_kernel* kernel, const tb_arg* args, size_t arg_count,
                            const tb_explain_options* options, tb_plan** out) {
  return guard(unwrap(kernel), [&](const Kernel& self) {
    tb_plan*& result = need(out, "out");
    result = new tb_plan{launch::explain(self, need(args, arg_count, "args"),
                                         target_of(self, read_options(options)))};
  });
}

void tb_plan_destroy(tb_plan* plan) { delete plan; }

const char* tb_plan_text(const tb_plan* plan) { return plan != nullptr ? plan->text.c_str() : ""; }

const char* tb_plan_json(const tb_plan* plan) { return plan != nullptr ? plan->json.c_str() : ""; }

tb_error* tb_plan_emit(const tb_plan* plan, const char* stage, tb_string** out) {
  if (plan == nullptr) return guard([] { refuse_null("plan"); });
  return guard(plan->explanation.kernel, [&](const Kernel&) {
    tb_string*& result = need(out, "out");
    result = wrap(plan->explanation.emit(std::string(need_text(stage, "stage"))));
  });
}

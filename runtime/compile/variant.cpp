#include "runtime/compile/variant.h"

#include "runtime/compile/messages.h"
#include "runtime/host/backend.h"
#include "runtime/ir/text.h"

namespace tilebound::compile {

Planned plan_variant(const plan::Checked& checked, const plan::Observed& observed) {
  plan::Plan plan = plan::make_plan(checked, observed, plan::Reporting::None);
  const auto slots_of = [](const ir::Program& program) {
    return std::ranges::count_if(program.tensors, [](const ir::Tensor& tensor) {
      return tensor.kind != ir::Tensor::Kind::Shared;
    });
  };
  ensure(slots_of(plan.device) == slots_of(checked.program), "a plan changed a launch's tensors");
  ensure(plan.host.body.yields.size() <= kMaxHostValues, "a proved program has too many arguments");
  return {ir::print_program(plan.device), {std::move(plan.host), std::move(plan.fault_sites)}};
}

Variant::Variant(const plan::Checked& checked, const Facts& facts, bool distrust_proofs,
                 const SharedSource& source)
    : facts_(facts), checked_(checked), distrusts_proofs_(distrust_proofs) {
  Planned planned = plan_variant(checked, observed());
  ir_text_ = std::move(planned.ir_text);
  take(std::move(planned.host_side), source);
}

Variant::Variant(const plan::Checked& checked, const Facts& facts, const SharedSource& source,
                 bundle::HostSide host_side, std::string artifact)
    : facts_(facts), checked_(checked), artifact_(std::move(artifact)) {
  take(std::move(host_side), source);
}

plan::Observed Variant::observed() const {
  plan::Observed observed = facts_.to_observed();
  observed.distrust_proofs = distrusts_proofs_;
  return observed;
}

void Variant::take(bundle::HostSide host_side, const SharedSource& source) {
  arguments_ = ir::ScalarProgram(host_side.arguments, host_side.arguments.body.yields);
  if (host_side.fault_sites.empty()) return;
  describe_fault_ = [sites = std::move(host_side.fault_sites), kernel = checked_.program.name,
                     source](const host::Fault& fault) {
    ensure(fault.site <= sites.size(), "a device reported a fault at a site that does not exist");
    return host::FileError(describe_fault(kernel, sites[fault.site - 1], fault), source);
  };
}

const host::Program& Variant::load(const host::Device& device) const {
  const std::lock_guard lock(load_mutex_);
  if (const host::Program* program = find_program(device)) return *program;
  if (artifact_) return programs_.add(device, *artifact_, describe_fault_);
  const host::Code code = device.backend.compile(ir_text_, device.backend.arch_for(&device));
  return programs_.add(device, code.artifact, describe_fault_);
}

}  // namespace tilebound::compile

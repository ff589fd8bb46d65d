#include "runtime/compile/variant.h"

#include "runtime/compile/messages.h"
#include "runtime/host/backend.h"
#include "runtime/ir/text.h"

namespace tilebound::compile {

Variant::Variant(const plan::Checked& checked, const Facts& facts, bool distrust_proofs,
                 SharedSource source)
    : facts_(facts) {
  plan::Observed observed = facts.to_observed();
  observed.distrust_proofs = distrust_proofs;
  plan::Plan plan = plan::make_plan(checked, observed);

  arguments_ = ir::ScalarProgram(plan.host, plan.host.body.yields);
  ensure(arguments_.output_count() <= kMaxHostValues, "a proved program has too many arguments");
  const auto slots_of = [](const ir::Program& program) {
    return std::ranges::count_if(program.tensors, [](const ir::Tensor& tensor) {
      return tensor.kind != ir::Tensor::Kind::Shared;
    });
  };
  ensure(slots_of(plan.device) == slots_of(checked.program), "a plan changed a launch's tensors");
  report_ = std::move(plan.report);
  ir_text_ = ir::print_program(plan.device);
  if (plan.fault_sites.empty()) return;
  describe_fault_ = [sites = std::move(plan.fault_sites), kernel = checked.program.name,
                     source = std::move(source)](const host::Fault& fault) {
    ensure(fault.site <= sites.size(), "a device reported a fault at a site that does not exist");
    return host::FileError(describe_fault(kernel, sites[fault.site - 1], fault), source);
  };
}

const host::Program& Variant::load(const host::Device& device) const {
  const std::lock_guard lock(load_mutex_);
  if (const host::Program* program = find_program(device)) return *program;
  const host::Code code = device.backend.compile(ir_text_, device.backend.arch_for(&device));
  return programs_.add(device, code.artifact, describe_fault_);
}

}  // namespace tilebound::compile

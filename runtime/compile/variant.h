#pragma once

#include <mutex>

#include "runtime/compile/bundle/records.h"
#include "runtime/compile/facts.h"
#include "runtime/compile/source.h"
#include "runtime/host/append_list.h"
#include "runtime/host/device.h"

namespace tilebound::compile {

/// A specialisation, proved for the launches where some facts hold.
class Variant {
 public:
  /// `checked` must outlive it.
  Variant(const plan::Checked& checked, const Facts& facts, bool distrust_proofs,
          const SharedSource& source);
  /// From a bundle, with the code for the device that it was chosen for.
  Variant(const plan::Checked& checked, const Facts& facts, const SharedSource& source,
          bundle::HostSide host_side, std::string artifact);

  const Facts& facts() const { return facts_; }
  /// Decides it again, with the report that a launch has no use for.
  plan::Plan explain() const { return plan::make_plan(checked_, observed()); }
  /// From the launch inputs to the proved program's arguments.
  const ir::ScalarProgram& arguments() const { return arguments_; }

  bool can_fault() const { return static_cast<bool>(describe_fault_); }

  /// Compiles and loads it if this is the first time. After that, no lock.
  const host::Program& program_on(const host::Device& device) const {
    const host::Program* program = find_program(device);
    return program != nullptr ? *program : load(device);
  }

 private:
  plan::Observed observed() const;
  void take(bundle::HostSide host_side, const SharedSource& source);
  const host::Program* find_program(const host::Device& device) const {
    return programs_.find([&](const host::Program& other) { return &other.device() == &device; });
  }
  const host::Program& load(const host::Device& device) const;

  Facts facts_;
  ir::ScalarProgram arguments_;
  mutable host::AppendList<host::Program> programs_;
  /// Only a launch that is waiting for this very code takes it.
  mutable std::mutex load_mutex_;
  const plan::Checked& checked_;
  bool distrusts_proofs_ = false;
  std::string ir_text_;  ///< The proved program, unless there is an artifact.
  std::optional<std::string> artifact_;
  host::FaultDescriber describe_fault_;
};

/// A proved program, and what its code is launched with.
struct Planned {
  std::string ir_text;
  bundle::HostSide host_side;
};

Planned plan_variant(const plan::Checked& checked, const plan::Observed& observed);

}  // namespace tilebound::compile

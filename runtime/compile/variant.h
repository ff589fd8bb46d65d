#pragma once

#include <mutex>

#include "runtime/compile/facts.h"
#include "runtime/host/append_list.h"
#include "runtime/host/device.h"

namespace tilebound::compile {

using SharedSource = std::shared_ptr<const host::SourceFile>;

/// A specialisation, proved for the launches where some facts hold.
class Variant {
 public:
  Variant(const plan::Checked& checked, const Facts& facts, bool distrust_proofs,
          SharedSource source);

  const Facts& facts() const { return facts_; }
  const plan::Report& report() const { return report_; }
  /// The proved program.
  const std::string& ir_text() const { return ir_text_; }
  /// From the launch inputs to the proved program's arguments.
  const ir::ScalarProgram& arguments() const { return arguments_; }

  bool can_fault() const { return static_cast<bool>(describe_fault_); }

  /// Compiles and loads it if this is the first time. After that, no lock.
  const host::Program& program_on(const host::Device& device) const {
    const host::Program* program = find_program(device);
    return program != nullptr ? *program : load(device);
  }

 private:
  const host::Program* find_program(const host::Device& device) const {
    return programs_.find([&](const host::Program& other) { return &other.device() == &device; });
  }
  const host::Program& load(const host::Device& device) const;

  Facts facts_;
  ir::ScalarProgram arguments_;
  mutable host::AppendList<host::Program> programs_;
  /// Only a launch that is waiting for this very code takes it.
  mutable std::mutex load_mutex_;
  plan::Report report_;
  std::string ir_text_;
  host::FaultDescriber describe_fault_;
};

}  // namespace tilebound::compile

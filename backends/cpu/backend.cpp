#include "backends/cpu/backend.h"

#include "backends/cpu/device.h"
#include "backends/cpu/kernel.h"
#include "runtime/ir/text.h"

namespace tilebound::cpu {

Backend::Backend(const sdk::Context& context) : threads_(context.integer("threads")) {
  if (threads_ < 0) {
    throw Error(ErrorCode::Config, "`backend.cpu.threads` is {}", threads_)
        .with_fix("give a positive number, or 0 for one thread on each core");
  }
}

sdk::CompilerInfo Backend::describe_compiler() {
  sdk::CompilerInfo info{.version = llvm::version()};
  for (const Isa& isa : all_isas()) info.archs.emplace_back(isa.name);
  return info;
}

sdk::Compiled Backend::compile(const sdk::Source& source) {
  const Isa& isa = isa_named(source.arch);
  llvm::Module module(isa.machine);
  std::string report = generate(ir::parse_program(source.ir), isa, module);
  return {make_artifact(isa, module.object()), std::move(report)};
}

std::string Backend::emit(const sdk::Source& source, std::string_view stage) {
  if (stage != "source" && stage != "asm") return sdk::Backend::emit(source, stage);
  const Isa& isa = isa_named(source.arch);
  llvm::Module module(isa.machine);
  generate(ir::parse_program(source.ir), isa, module);
  return stage == "asm" ? module.assembly() : module.text();
}

std::vector<sdk::DeviceInfo> Backend::list_devices() {
  return {{.name = "cpu", .arch = host_isa().name, .description = llvm::host_machine().cpu}};
}

std::unique_ptr<sdk::Device> Backend::open_device(size_t /*index*/) {
  return make_device(threads_);
}

}  // namespace tilebound::cpu

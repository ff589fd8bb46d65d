#include "backends/cpu/backend.h"

#include <ranges>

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
  if (llvm::host_machine().triple.starts_with("x86_64")) info.bundle_archs = {"avx2", "avx512"};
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
  sdk::DeviceInfo host{
      .name = "cpu", .arch = host_isa().name, .description = llvm::host_machine().cpu};
  for (const Isa& isa : std::views::reverse(all_isas())) {
    if (isa.name != host.arch && runs_on_host(isa)) host.also_runs.emplace_back(isa.name);
  }
  return {host};
}

std::unique_ptr<sdk::Device> Backend::open_device(size_t /*index*/) {
  return make_device(threads_);
}

}  // namespace tilebound::cpu

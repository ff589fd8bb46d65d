#include "backends/hip/emit/emit.h"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "backends/gpu/entry_name.h"
#include "backends/hip/emit/kernel.h"
#include "backends/hip/emit/linker.h"
#include "backends/hip/emit/parts.h"
#include "backends/hip/emit/passes.h"
#include "backends/llvm/library.h"

namespace tilebound::hip {
namespace {

/// A kernel that spills this many has tiles that no manner would fit.
constexpr int kHopelessSpills = 256;

/// The thread IR is already unrolled and its accesses are already wide, so it only needs tidying.
/// A loop that tests at its top would copy what it carries in every trip, so it is rotated.
/// The attributor finds which of the hardware's inputs a kernel can do without.
std::string pipeline_for(Manner manner) {
  return fmt::format(
      "function(sroa,{}instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate)),"
      "amdgpu-attributor",
      manner == Manner::Generous ? "early-cse," : "");
}

std::vector<std::string_view> passes_to_skip(Manner manner) {
  if (manner == Manner::Generous) return {};
  // These would keep a repeated value in a register, or make others to keep.
  std::vector<std::string_view> names = {"early-cse",
                                         "machine-cse",
                                         "slsr",
                                         "nary-reassociate",
                                         "separate-const-offset-from-gep",
                                         "consthoist",
                                         "Loop Invariant Code Motion",
                                         "Loop Strength Reduction",
                                         "early-machinelicm",
                                         "machinelicm"};
  if (manner == Manner::ThriftyInOrder) names.emplace_back("machine-scheduler");
  return names;
}

void register_amdgpu() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    // The general measure of register pressure undercounts bools, sinking moves a product away from
    // the loads of its operands, and a loop with a long test is not rotated. Each of them spills.
    // The options are this plugin's own LLVM's.
    const std::array options = {"tilebound", "-amdgpu-use-amdgpu-trackers", "-disable-machine-sink",
                                "-rotation-max-header-size=64"};
    LLVMParseCommandLineOptions(options.size(), options.data(), nullptr);
  });
}

/// A program as optimised LLVM IR.
struct Translation {
  Translation(const ir::Program& program, const gpu::Lowered& lowered,
              const Architecture& architecture, Manner manner)
      : module(
            {"amdgcn-amd-amdhsa", architecture.processor, architecture.features, register_amdgpu}),
        gate(skip_passes(module, passes_to_skip(manner))) {
    module.set_flag("amdhsa_code_object_version", 100 * architecture.code_object_version());
    for (size_t k = 0; k < lowered.kernels.size(); ++k) {
      add_kernel(module, gpu::entry_name(program.name, k), lowered.kernels[k], lowered.recipes[k],
                 architecture.target(),
                 manner == Manner::Generous ? Upkeep::Generous : Upkeep::Thrifty);
    }
    define_library(module);
    module.optimize(pipeline_for(manner));
  }

  llvm::Module module;
  std::shared_ptr<void> gate;
};

/// What a program spills, the costliest first: a scalar register goes to a lane of a vector one.
struct Spills {
  explicit Spills(const CodeObject& code) {
    for (const Entry& entry : code.entries) {
      vector_registers += entry.resources.spilled_vector_registers;
      scalar_registers += entry.resources.spilled_scalar_registers;
      scratch_bytes += entry.resources.scratch_bytes;
    }
  }

  bool any() const { return vector_registers + scalar_registers + scratch_bytes > 0; }
  auto operator<=>(const Spills&) const = default;

  int vector_registers = 0;
  int scalar_registers = 0;
  int scratch_bytes = 0;
};

std::string describe(const Entry& entry, bool is_in_parts) {
  const Resources& used = entry.resources;
  std::string spills = "no spills";
  if (is_in_parts) {
    // The metadata counts the spills of the kernel's own function alone, but all of the memory.
    spills = fmt::format(
        "{} bytes of scratch memory a thread; the code is so long that it is cut into functions, "
        "which smaller tiles or a `range` in place of an `unroll` would avoid",
        used.scratch_bytes);
  } else if (used.spilled_vector_registers + used.spilled_scalar_registers + used.scratch_bytes >
             0) {
    spills = fmt::format(
        "{} vector and {} scalar registers spilled, {} bytes of scratch memory a thread",
        used.spilled_vector_registers, used.spilled_scalar_registers, used.scratch_bytes);
  }
  return fmt::format("{}: {} vector and {} scalar registers, {} bytes of LDS, {}\n", entry.name,
                     used.vector_registers, used.scalar_registers, used.shared_bytes, spills);
}

CodeObject compile_in(Manner manner, const ir::Program& program, const gpu::Lowered& lowered,
                      const Architecture& architecture) {
  CodeObject code{
      .bytes = link(Translation(program, lowered, architecture, manner).module.object()),
      .manner = manner};
  if (manner != Manner::Generous) {
    code.report =
        fmt::format("to save registers, addresses and tests are computed where they are used{}\n",
                    manner == Manner::ThriftyInOrder ? ", and instructions keep their order" : "");
  }
  for (const gpu::Kernel& kernel : lowered.kernels) {
    const std::string name = gpu::entry_name(program.name, code.entries.size());
    code.entries.push_back({name, prints(kernel), resources_of(code.bytes, name)});
    code.report += describe(code.entries.back(), is_long(kernel));
  }
  return code;
}

}  // namespace

std::string compiler_version() { return llvm::version(); }

CodeObject compile(const ir::Program& program, const gpu::Lowered& lowered,
                   const Architecture& architecture) {
  // Few values cross between thrifty parts, whose spills could not be compared anyway.
  if (std::ranges::any_of(lowered.kernels, is_long)) {
    return compile_in(Manner::Thrifty, program, lowered, architecture);
  }
  // Only the register allocator knows whether a kernel fits, so it is asked.
  CodeObject best = compile_in(Manner::Generous, program, lowered, architecture);
  for (const Manner manner : {Manner::Thrifty, Manner::ThriftyInOrder}) {
    if (!Spills(best).any()) break;
    CodeObject next = compile_in(manner, program, lowered, architecture);
    if (Spills(next) < Spills(best)) best = std::move(next);
    if (Spills(best).vector_registers >= kHopelessSpills) break;
  }
  return best;
}

std::string emit_source(const ir::Program& program, const gpu::Lowered& lowered,
                        const Architecture& architecture, Manner manner) {
  return Translation(program, lowered, architecture, manner).module.text();
}

std::string emit_assembly(const ir::Program& program, const gpu::Lowered& lowered,
                          const Architecture& architecture, Manner manner) {
  return Translation(program, lowered, architecture, manner).module.assembly();
}

}  // namespace tilebound::hip

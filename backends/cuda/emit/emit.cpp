#include "backends/cuda/emit/emit.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/emit/early_start.h"
#include "backends/cuda/emit/expressions.h"
#include "backends/cuda/emit/matrix.h"
#include "backends/cuda/emit/memory.h"
#include "backends/cuda/emit/prelude.h"
#include "backends/cuda/emit/ptx_block.h"
#include "backends/cuda/emit/ptx_integers.h"
#include "backends/cuda/emit/resident_sums.h"
#include "backends/gpu/entry_name.h"
#include "plugins/abi/tilebound_plugin.h"

namespace tilebound::cuda {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using ir::DType;

/// With more uses than this, compiling each copy costs more than the calls will.
constexpr int kMostInlinedBulkyOps = 64;
constexpr size_t kMostPrintedValues = 32;

class KernelPrinter {
 public:
  KernelPrinter(const gpu::Kernel& kernel, const gpu::Recipe& recipe, int architecture,
                std::string& out)
      : kernel_(kernel),
        recipe_(recipe),
        architecture_(architecture),
        out_(out),
        names_(kernel.dtypes.size()) {}

  void print(const std::string& name, bool is_first, bool is_last) {
    const gpu::Recipe& recipe = recipe_;
    std::string parameters;
    for (size_t k = 0; k < recipe.tensor_maps.size(); ++k) {
      parameters += fmt::format("const __grid_constant__ TensorMap map{}, ", k);
    }
    for (size_t k = 0; k < recipe.slots.size(); ++k) parameters += fmt::format("u64 slot{}, ", k);
    parameters += "i64 origin_x, i64 origin_y, i64 origin_z";
    if (recipe.uses_faults) parameters += ", volatile i64* fault, u32* claim, i64 tag";
    if (!recipe.tensor_maps.empty()) parameters += ", u64 has_maps";
    // Registers pass between wave groups only where the compiler knows how many there are.
    out_ += fmt::format("\nextern \"C\" __global__ void __launch_bounds__({}{}) {}({}) {{\n",
                        recipe.threads, recipe.is_persistent ? ", 1" : "", name, parameters);
    if (recipe.shared_bytes > 0) {
      out_ += "  extern __shared__ __align__(1024) u8 shared_bytes[];\n";
      // Without the shuffle, a role would read it from a special register again in every trip.
      out_ += recipe.is_persistent
                  ? "  const u32 shared = __shfl_sync(~0u, "
                    "(u32)__cvta_generic_to_shared(shared_bytes), 0);\n"
                  : "  const u32 shared = __cvta_generic_to_shared(shared_bytes);\n";
    }
    for (size_t k = 0; k < kernel_.tables.size(); ++k) {
      out_ += fmt::format("  static const i32 table{}[] = {{", k);
      for (const int32_t entry : kernel_.tables[k]) out_ += fmt::format("{},", entry);
      out_ += "};\n";
    }
    if (starts_early(architecture_)) print_handshake(is_first, is_last);
    const bool overlaps =
        starts_early(architecture_) && is_first && is_last && overlaps_earlier_launch(recipe);
    if (overlaps) print_early_start();
    const size_t start = out_.size();
    print(kernel_.body);
    if (overlaps) line("  {}", Statement().finish(std::string(kAwaitEarlierLaunch)));
    if (!declarations_.empty())
      out_.insert(start, fmt::format("  asm volatile(\"{}\");\n", declarations_));
    out_ += "}\n";
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    out_.append(2 * depth_, ' ');
    out_ += fmt::format(format, std::forward<Args>(args)...);
    out_ += '\n';
  }

  /// An independent kernel still may not end before those ahead of it do, as the next one waits
  /// only for it. Its last block, which starts last, sees to that.
  void print_handshake(bool is_first, bool is_last) {
    if (!is_last) out_ += "  asm volatile(\"griddepcontrol.launch_dependents;\");\n";
    if (is_first) return;
    if (recipe_.is_independent) {
      out_ +=
          "  if (blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y && "
          "blockIdx.z + 1 == gridDim.z)\n  ";
    }
    out_ += "  asm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n";
  }

  void print_early_start() {
    waits_ = places_to_wait(kernel_);
    const size_t maps = recipe_.tensor_maps.size();
    if (maps == 0) return;
    // For a single thread, the assembler would move each address to the wave's registers.
    line("  if (__shfl_sync(~0u, threadIdx.x, 0) == 0 && has_maps == {}) {{", (1U << maps) - 1);
    for (size_t k = 0; k < maps; ++k) {
      line(R"(    asm volatile("prefetch.tensormap [%0];" :: "l"(&map{}));)", k);
    }
    line("  }}");
  }

  const std::string& name(Register value) const { return names_[value.id]; }
  std::string condition(const Instruction& instruction) const {
    return instruction.when ? name(instruction.when) : "true";
  }

  std::vector<Operand> operands(const Instruction& instruction) const {
    std::vector<Operand> all;
    for (const Register value : instruction.operands) {
      all.push_back({name(value), kernel_.dtype_of(value)});
    }
    return all;
  }

  void write(Register result, const std::string& value) {
    if (!name(result).empty()) return line("{} = {};", name(result), value);
    names_[result.id] = fmt::format("r{}", result.id);
    line("{} {} = {};", type_name(kernel_.dtype_of(result)), name(result), value);
  }

  void print(const std::vector<Instruction>& list) {
    ++depth_;
    if (!print_as_ptx(list)) print_each(list);
    --depth_;
  }

  void print_each(const std::vector<Instruction>& list) {
    std::vector<Named> batch;
    const auto end_batch = [&] {
      if (!batch.empty())
        line("{}", batch_statement(std::exchange(batch, {}), resident_, architecture_));
    };
    for (const Instruction& instruction : list) {
      if (is_batch_code(instruction.code)) {
        batch.push_back(declare(instruction));
        continue;
      }
      if (instruction.code != Code::Constant) end_batch();
      print(instruction);
    }
    end_batch();
  }

  /// Without the copy engine, a kernel's speed hangs on its threads' address arithmetic, which the
  /// optimiser does shorten.
  bool print_as_ptx(std::span<const Instruction> list) {
    if (recipe_.tensor_maps.empty() || !resident_.empty() || !suits_ptx_block(kernel_, list))
      return false;
    line("{}", ptx_block({kernel_, architecture_, names_, waits_, depth_}, list));
    return true;
  }

  void print(const Instruction& instruction) {
    if (instruction.code == Code::Loop && print_as_ptx({&instruction, 1})) return;
    if (waits_.contains(&instruction))
      line("{}", Statement().finish(std::string(kAwaitEarlierLaunch)));
    if (is_matrix_code(instruction.code)) return print_matrix(instruction);
    if (recipe_.is_persistent && is_wide_division(instruction)) return print_division(instruction);
    switch (instruction.code) {
      case Code::Constant:
        names_[instruction.results[0].id] = literal(kernel_.dtype_of(instruction.results[0]),
                                                    static_cast<ir::Bits>(instruction.immediate));
        return;
      case Code::Load:
      case Code::Store: return print_access(instruction);
      case Code::Atomic: return print_atomic(instruction);
      case Code::Barrier: return print_barrier(instruction);
      case Code::If:
        line("if ({}) {{", name(instruction.operands[0]));
        print(instruction.body);
        if (!instruction.otherwise.empty()) line("}} else {{");
        print(instruction.otherwise);
        return line("}}");
      case Code::Loop: return print_loop(instruction);
      case Code::Break: return line("break;");
      case Code::Return: return line("return;");
      case Code::Fault: return print_fault(instruction);
      case Code::Print: return print_printf(instruction);
      default: return write(instruction.results[0], expression(instruction));
    }
  }

  void print_loop(const Instruction& loop) {
    std::vector<Operand> sums;
    for (const Register sum :
         resident_.empty() ? sums_only_added_to(loop) : std::vector<Register>{}) {
      sums.push_back({name(sum), kernel_.dtype_of(sum)});
      declarations_ +=
          fmt::format(".reg .{} {}{};", sums.back().dtype == DType::F32 ? "f32" : "s32",
                      kResidentPrefix, name(sum));
    }
    if (!sums.empty()) line("{}", move_statement(resident_ = sums, true));
    // Each role has few registers to spare, and its loops are long already.
    if (recipe_.is_persistent) line("#pragma unroll 1");
    line("while (true) {{");
    print(loop.body);
    line("}}");
    if (!sums.empty()) line("{}", move_statement(std::exchange(resident_, {}), false));
  }

  std::string expression(const Instruction& instruction) const {
    const DType dtype = kernel_.dtype_of(instruction.results[0]);
    const std::vector<Operand> in = operands(instruction);
    const int64_t immediate = instruction.immediate;
    switch (instruction.code) {
      case Code::Copy: return in[0].text;
      case Code::Lookup: return fmt::format("table{}[{}]", immediate, in[0].text);
      case Code::Compute: return compute(instruction, dtype, in);
      case Code::Pack: return pack(instruction.element, in);
      case Code::FmaPairs:
        return fmt::format("fma_{}_pairs({}, {}, {})", ir::name_of(instruction.element), in[0].text,
                           in[1].text, in[2].text);
      case Code::AndXor:
        return fmt::format("and_xor({}, {}, {})", in[0].text, in[1].text, in[2].text);
      case Code::PickBytes:
        return fmt::format("__byte_perm({}, {}, {:#x})", in[0].text, in[1].text, immediate);
      case Code::Unpack:
        return from_bits(dtype,
                         fmt::format("({} >> {})", in[0].text, immediate * ir::bits_of(dtype)));
      case Code::Shuffle: return fmt::format("__shfl_sync(~0u, {}, {})", in[0].text, in[1].text);
      case Code::ShuffleXor:
        return fmt::format("__shfl_xor_sync(~0u, {}, {})", in[0].text, immediate);
      case Code::AnyInWave: return fmt::format("__any_sync(~0u, {})", in[0].text);
      case Code::Elect: return "is_elected()";
      case Code::HasFaulted: return "__syncthreads_or(*(volatile u32*)claim)";
      default: return launch_value(instruction, dtype);
    }
  }

  bool is_wide_division(const Instruction& instruction) const {
    return instruction.code == Code::Compute &&
           (instruction.operation == ir::OpKind::FloorDiv ||
            instruction.operation == ir::OpKind::Mod) &&
           kernel_.dtype_of(instruction.results[0]) == DType::U64;
  }

  /// Such a kernel finds its blocks by them, and this form compiles sooner.
  void print_division(const Instruction& division) {
    Named named = declare(division);
    Statement code;
    named.results[0].text = code.output(named.results[0], '=');
    for (Operand& operand : named.operands) operand.text = code.input(operand);
    line("{}", code.finish(integer_ptx(named), {}, false));
  }

  void print_barrier(const Instruction& barrier) {
    if (barrier.scope == gpu::Scope::Wave) return line("__syncwarp();");
    if (barrier.scope == gpu::Scope::Block) return line("__syncthreads();");
    line("{}", Statement().finish(barrier_ptx(barrier)));
  }

  void print_matrix(const Instruction& instruction) {
    Statement code;
    line("{}", code.finish(matrix_ptx(code, declare(instruction), architecture_),
                           name(instruction.when), instruction.code != Code::WaveProduct));
  }

  Named declare(const Instruction& instruction) {
    std::vector<Operand> results;
    for (const Register result : instruction.results) {
      if (name(result).empty()) write(result, "0");
      results.push_back({name(result), kernel_.dtype_of(result)});
    }
    return {instruction, std::move(results), operands(instruction)};
  }

  /// A narrow result arrives in a word.
  void print_access(const Instruction& access) {
    const auto is_narrow = [&](Register value) {
      return ir::bits_of(kernel_.dtype_of(value)) < 32;
    };
    Named named{access, {}, operands(access)};
    for (const Register result : access.results) {
      if (is_narrow(result)) {
        line("u32 word{} = 0;", result.id);
        named.results.push_back({fmt::format("word{}", result.id), DType::U32});
      } else {
        write(result, "0");
        named.results.push_back({name(result), kernel_.dtype_of(result)});
      }
    }
    Statement code;
    line("{}", code.finish(access_ptx(code, kernel_, named), name(access.when)));
    for (const Register result : access.results) {
      if (!is_narrow(result)) continue;
      write(result, from_bits(kernel_.dtype_of(result), fmt::format("word{}", result.id)));
    }
  }

  void print_atomic(const Instruction& update) {
    using enum ir::AtomicKind;
    std::vector<Operand> in = operands(update);
    const DType dtype = in.back().dtype;
    if ((update.atomic != Max && update.atomic != Min) || !ir::is_float(dtype)) {
      return print_access(update);
    }
    if (update.space == gpu::Space::Shared) {
      in[0].text = fmt::format("(i64)(shared_bytes + {})", in[0].text);
    }
    write(update.results[0],
          fmt::format("{} ? atomic_update<u{}>({}, {}, {}_{}) : 0", condition(update),
                      ir::bits_of(dtype), in[0].text, in[1].text,
                      update.atomic == Max ? "max" : "min", ir::name_of(dtype)));
  }

  /// The site goes last, because the host takes it as the sign that the record is whole.
  void print_fault(const Instruction& fault) {
    const auto set = [&](size_t field, int64_t k, const std::string& value) {
      line("  fault[{}] = {};", field / sizeof(int64_t) + k, value);
    };
    line("if ({} && atomicCAS(claim, 0, 1) == 0) {{", condition(fault));
    for (int64_t k = 0; k < std::ssize(fault.operands); ++k) {
      if (k < fault.immediate) {
        set(offsetof(tb_plugin_fault, coordinates), k, name(fault.operands[k]));
      } else {
        set(offsetof(tb_plugin_fault, values), k - fault.immediate, name(fault.operands[k]));
      }
    }
    set(offsetof(tb_plugin_fault, program_id), 0, "tag");
    line("  __threadfence_system();");
    set(offsetof(tb_plugin_fault, site), 0, std::to_string(kernel_.messages[fault.message].site));
    line("}}");
  }

  void print_printf(const Instruction& print) {
    const std::vector<Operand> values = operands(print);
    if (values.size() > kMostPrintedValues) {
      throw Error(ErrorCode::Limit, "a `print` has {} values, and CUDA takes at most {}",
                  values.size(), kMostPrintedValues)
          .at(print.location)
          .with_fix("split it into several");
    }
    line("if ({}) {};", condition(print), printf_call(kernel_.messages[print.message], values));
  }

  const gpu::Kernel& kernel_;
  const gpu::Recipe& recipe_;
  int architecture_;
  std::string& out_;
  /// How to write each register that is declared. A constant stands for itself.
  std::vector<std::string> names_;
  std::vector<Operand> resident_;  ///< The sums that are in PTX registers at present.
  std::string declarations_;       ///< Of all such registers.
  size_t depth_ = 0;
  std::set<const Instruction*> waits_;  ///< For the launch before, ahead of these.
};

int count_bulky_ops(const gpu::Kernel& kernel) {
  int count = 0;
  gpu::for_each_instruction(kernel.body, [&](const Instruction& each) {
    count +=
        each.code == Code::Compute && is_bulky(each.operation, kernel.dtype_of(each.results[0]));
  });
  return count;
}

}  // namespace

gpu::Target target_for(int architecture, bool is_specific) {
  int shared_kibibytes = 99;
  if (architecture < 80) shared_kibibytes = 64;
  if (architecture == 80 || architecture == 87) shared_kibibytes = 163;
  if (architecture >= 90 && architecture < 120) shared_kibibytes = 227;
  return {.max_shared_bytes = shared_kibibytes * 1024,
          .matrix_cores = architecture >= 89   ? gpu::MatrixCores::Sm89
                          : architecture >= 80 ? gpu::MatrixCores::Sm80
                                               : gpu::MatrixCores::None,
          .has_roles = architecture >= 80,
          .has_pair_arithmetic = architecture >= 80,
          .has_copy_engine = architecture >= 90,
          .has_group_products = architecture == 90 && is_specific,
          // More than 8 blocks is not portable between devices.
          .max_cluster = architecture >= 90 ? 8 : 1};
}

std::string emit_source(const ir::Program& program, const gpu::Lowered& lowered, int architecture) {
  std::string kernels;
  int bulky_ops = 0;
  for (size_t k = 0; k < lowered.kernels.size(); ++k) {
    KernelPrinter(lowered.kernels[k], lowered.recipes[k], architecture, kernels)
        .print(gpu::entry_name(program.name, k), k == 0, k + 1 == lowered.kernels.size());
    bulky_ops += count_bulky_ops(lowered.kernels[k]);
  }
  return prelude_for(kernels, architecture, bulky_ops > kMostInlinedBulkyOps) + kernels;
}

}  // namespace tilebound::cuda

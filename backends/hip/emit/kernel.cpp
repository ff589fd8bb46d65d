#include "backends/hip/emit/kernel.h"

#include <llvm-c/Core.h>

#include <bit>

#include "backends/hip/emit/numbers.h"
#include "backends/hip/emit/parts.h"
#include "backends/hip/emit/records.h"
#include "backends/hip/emit/registers.h"
#include "backends/hip/emit/wave.h"
#include "backends/llvm/arithmetic.h"

namespace tilebound::hip {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using ir::DType;
using llvm::Element;
using llvm::Function;
using llvm::Val;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr int kOriginArguments = 3;
constexpr int kFaultArguments = 3;

int count_of(const gpu::Kernel& kernel, Code code) {
  int count = 0;
  gpu::for_each_instruction(kernel.body,
                            [&](const Instruction& each) { count += each.code == code; });
  return count;
}

int argument_count(const gpu::Kernel& kernel, const gpu::Recipe& recipe) {
  return static_cast<int>(recipe.slots.size()) + kOriginArguments +
         (recipe.uses_faults ? kFaultArguments : 0) + (prints(kernel) ? 1 : 0);
}

Val vector_of(std::span<const Val> scalars) {
  Val vector = splat(like(scalars[0], 0), static_cast<int>(scalars.size()));
  for (int k = 0; k < std::ssize(scalars); ++k) vector = insert(vector, k, scalars[k]);
  return vector;
}

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const std::string& name, const gpu::Kernel& kernel,
                const gpu::Recipe& recipe, const gpu::Target& target, Upkeep upkeep, Parts* parts)
      : kernel_(kernel),
        recipe_(recipe),
        target_(target),
        upkeep_(upkeep),
        parts_(parts),
        code_(module, name, std::vector(argument_count(kernel, recipe), Element::I64),
              Function::Linkage::Exported),
        registers_(kernel, upkeep, std::bind_front(&KernelEmitter::value_of, this)) {
    describe_launch();
    declare_shared_memory(module);
    for (const std::vector<int32_t>& table : kernel.tables) {
      tables_.push_back(code_.constant_array(std::span(table)));
    }
    // The mask tells the optimiser the range. The code generator knows it, and drops the mask.
    thread_ = code_.call_intrinsic("llvm.amdgcn.workitem.id.x", {}, {}) &
              (std::bit_ceil<unsigned>(recipe.threads) - 1);
    arguments_ = code_.call_intrinsic("llvm.amdgcn.kernarg.segment.ptr", {}, {});
  }

  void emit() {
    emit(kernel_.body);
    LLVMBuildBr(code_.builder(), end_);
    LLVMAppendExistingBasicBlock(code_.handle(), end_);
    LLVMPositionBuilderAtEnd(code_.builder(), end_);
  }

 private:
  void emit(const std::vector<Instruction>& list) {
    const auto emit_each = [&](std::span<const Instruction> piece) {
      for (const Instruction& instruction : piece) {
        if (!registers_.is_repeated(instruction)) emit(instruction);
      }
    };
    registers_.nest([&] {
      if (parts_ == nullptr) return emit_each(list);
      parts_->divide(code_, list, emit_each, [&] { registers_.forget_repetitions(); });
    });
  }

  /// A `ret` would leave only the part that holds it.
  void end_thread() {
    LLVMBuildBr(code_.builder(), end_);
    LLVMPositionBuilderAtEnd(code_.builder(),
                             LLVMAppendBasicBlockInContext(code_.context(), code_.handle(), ""));
  }

  void describe_launch() {
    LLVMSetFunctionCallConv(code_.handle(), LLVMAMDGPUKERNELCallConv);
    LLVMSetVisibility(code_.handle(), LLVMProtectedVisibility);
    code_.set_attribute("amdgpu-flat-work-group-size", fmt::format("{0},{0}", recipe_.threads));
    code_.set_attribute("uniform-work-group-size", "true");
    code_.annotate({&code_, code_.handle()}, "reqd_work_group_size",
                   {i32(recipe_.threads), i32(1), i32(1)});
    // Atomics reach only the device's own ordinary memory. Otherwise most would be retry loops.
    code_.set_atomic_scope("agent", {"amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory"});
  }

  void declare_shared_memory(llvm::Module& module) {
    const int bytes =
        std::max(recipe_.shared_bytes, count_of(kernel_, Code::HasFaulted) > 0 ? 4 : 0);
    if (bytes == 0) return;
    LLVMTypeRef type = LLVMArrayType2(code_.type(Element::I8), bytes);
    shared_ = {&code_, LLVMAddGlobalInAddressSpace(module.handle(), type, "shared", kSharedSpace)};
    LLVMSetInitializer(shared_.handle, LLVMGetPoison(type));
    LLVMSetLinkage(shared_.handle, LLVMInternalLinkage);
    LLVMSetAlignment(shared_.handle, gpu::kChunkBytes);
  }

  Val i32(int64_t value) { return code_.constant(Element::I32, static_cast<uint64_t>(value)); }
  Val argument(int64_t index) {
    return upkeep_ == Upkeep::Thrifty ? rare_argument(index)
                                      : code_.parameter(static_cast<int>(index));
  }
  Val global_pointer(Val address) {
    return {&code_, LLVMBuildIntToPtr(code_.builder(), address.handle,
                                      LLVMPointerTypeInContext(code_.context(), kGlobalSpace), "")};
  }

  /// LLVM loads every parameter at the start, so one that is seldom needed would waste registers.
  Val rare_argument(int64_t index) {
    return code_.load(code_.advance(arguments_, Element::I64, code_.integer(index)), Element::I64);
  }

  FaultChannel fault_channel() {
    const int64_t first = std::ssize(recipe_.slots) + kOriginArguments;
    return {global_pointer(rare_argument(first)), global_pointer(rare_argument(first + 1)),
            rare_argument(first + 2)};
  }

  Val condition(const Instruction& instruction) {
    return instruction.when ? registers_.read(instruction.when) : code_.boolean(true);
  }

  /// What `make` gives where the instruction's condition holds, and zeros elsewhere.
  Val or_zero(const Instruction& instruction, Element element, int width,
              const std::function<Val()>& make) {
    return code_.choose(condition(instruction), make,
                        [&] { return splat(code_.constant(element, 0), width); });
  }

  void emit(const Instruction& instruction) {
    std::vector<Val> in;
    for (const Register operand : instruction.operands) in.push_back(registers_.read(operand));
    switch (instruction.code) {
      case Code::Load: return load(instruction, in[0]);
      case Code::Store: return store(instruction, in);
      case Code::WaveProduct: return multiply(instruction, in);
      case Code::Barrier: registers_.forget_repetitions(); return barrier(code_, instruction.scope);
      case Code::If:
        return code_.branch(
            in[0], [&] { emit(instruction.body); }, [&] { emit(instruction.otherwise); });
      case Code::Loop:
        registers_.forget_repetitions();
        return code_.repeat([&] { emit(instruction.body); });
      case Code::Break: return code_.leave_loop();
      case Code::Return: return end_thread();
      case Code::Fault:
      case Code::Print:
        return code_.when(
            condition(instruction), [&] { record(instruction, in); }, Function::Odds::Rare);
      default:
        ensure(instruction.results.size() == 1, "an instruction has no form on an AMD GPU");
        return registers_.write(instruction, 0, value_of(instruction, in));
    }
  }

  Val value_of(const Instruction& instruction, std::span<const Val> in) {
    const DType dtype = kernel_.dtype_of(instruction.results[0]);
    const auto operand_dtype = [&] { return kernel_.dtype_of(instruction.operands.back()); };
    const int64_t immediate = instruction.immediate;
    switch (instruction.code) {
      case Code::Constant: return from_bits(dtype, code_.integer(immediate));
      case Code::Parameter: return from_bits(dtype, argument(immediate));
      case Code::ThreadId: return thread_;
      case Code::BlockId: return block_id(immediate);
      case Code::Copy: return in[0];
      case Code::Lookup:
        return code_.load(code_.advance(tables_[immediate], Element::I32, in[0]), Element::I32);
      case Code::Compute: return compute(instruction, operand_dtype(), dtype, in);
      case Code::Pack: return pack(operand_dtype(), instruction.element, in);
      case Code::Unpack: return unpack(dtype, in[0], static_cast<int>(immediate));
      case Code::Atomic: return atomic(instruction, dtype, in);
      case Code::Shuffle: return shuffle(in[0], in[1]);
      case Code::ShuffleXor:
        return shuffle_xor(in[0], static_cast<int>(immediate), thread_ & (target_.wave_size - 1));
      case Code::HasFaulted: return has_faulted();
      default: fail_internally("an instruction has no form on an AMD GPU");
    }
  }

  Val block_id(int64_t axis) {
    const std::string name = fmt::format("llvm.amdgcn.workgroup.id.{}", "xyz"[axis]);
    return argument(std::ssize(recipe_.slots) + axis) +
           unsigned_cast(code_.call_intrinsic(name.c_str(), {}, {}), Element::I64);
  }

  Val place_of(const Instruction& access, Val address) {
    const bool is_shared = access.space == gpu::Space::Shared;
    has_used_shared_memory_ |= is_shared;
    const Val start =
        is_shared ? code_.advance(shared_, Element::I8, address) : global_pointer(address);
    return code_.advance(start, Element::I8, like(address, access.immediate));
  }

  // An access moves whole words, and narrow elements are taken apart outside its branch. Inside,
  // that would wait for each load before the next could start.
  void load(const Instruction& access, Val address) {
    const DType dtype = kernel_.dtype_of(access.results[0]);
    const int bytes = gpu::bytes_moved(kernel_, access);
    const Element word = llvm::integer_of(std::min(8 * bytes, 32));
    const int width = std::max(bytes / 4, 1);
    // A sum over many loads would else be sunk past them all.
    if (access.when && upkeep_ == Upkeep::Thrifty) registers_.pin_results();
    const Val words = or_zero(access, word, width, [&] {
      const Val loaded = code_.load_aligned(place_of(access, address), word, width);
      // From an address that the whole wave shares, this lets the scalar unit load it.
      if (access.is_read_only) code_.annotate(loaded, "invariant.load");
      return loaded;
    });
    const Val elements = bitcast(words, llvm::stored_element_of(dtype));
    for (size_t k = 0; k < access.results.size(); ++k) {
      registers_.write(access, k, from_stored(dtype, extract(elements, k)));
    }
  }

  void store(const Instruction& access, std::span<const Val> in) {
    std::vector<Val> elements;
    for (const Val value : in.subspan(1)) {
      elements.push_back(to_stored(kernel_.dtype_of(access.operands.back()), value));
    }
    const Element word = llvm::integer_of(std::min(8 * gpu::bytes_moved(kernel_, access), 32));
    const Val words = bitcast(vector_of(elements), word);
    if (access.when) registers_.pin_results();
    code_.when(condition(access), [&] { code_.store_aligned(place_of(access, in[0]), words); });
  }

  Val atomic(const Instruction& update, DType dtype, std::span<const Val> in) {
    return or_zero(update, llvm::element_of(dtype), 1, [&] {
      const Val place = place_of(update, in[0]);
      // LLVM takes the hardware's sum where it keeps subnormals, and else retries.
      if (update.atomic == ir::AtomicKind::Add && ir::is_float(dtype)) {
        return code_.atomic_update(llvm::Rmw::FloatAdd, place, in[1]);
      }
      return apply_atomic(update.atomic, dtype, place, in.subspan(1));
    });
  }

  void multiply(const Instruction& product, std::span<const Val> in) {
    const size_t sums = product.results.size();
    const size_t words = (in.size() - sums) / 2;
    const Val d = wave_product(product, target_.matrix_cores, vector_of(in.first(sums)),
                               vector_of(in.subspan(sums, words)), vector_of(in.last(words)));
    for (size_t k = 0; k < sums; ++k) registers_.write(product, k, extract(d, k));
  }

  /// One thread looks, and tells the others through a word of shared memory that is not yet in use.
  Val has_faulted() {
    ensure(!has_used_shared_memory_, "a kernel asks for faults after it has begun");
    code_.when(equal(thread_, 0), [&] {
      code_.store(shared_, code_.atomic_load(fault_channel().claim, Element::I32));
    });
    barrier(code_, gpu::Scope::Block);
    const Val claim = code_.load(shared_, Element::I32);
    barrier(code_, gpu::Scope::Block);
    // All lanes agree, which LLVM cannot know unless it reads just one.
    return not_equal(llvm::intrinsic("llvm.amdgcn.readfirstlane", {claim}), 0);
  }

  void record(const Instruction& instruction, std::span<const Val> in) {
    const ir::Message& message = kernel_.messages[instruction.message];
    if (instruction.code == Code::Fault) {
      return record_fault(fault_channel(), message.site, in.first(instruction.immediate),
                          in.subspan(instruction.immediate));
    }
    std::vector<DType> dtypes;
    for (const Register value : instruction.operands) dtypes.push_back(kernel_.dtype_of(value));
    record_line(global_pointer(rare_argument(LLVMCountParams(code_.handle()) - 1)), message, dtypes,
                in);
  }

  const gpu::Kernel& kernel_;
  const gpu::Recipe& recipe_;
  const gpu::Target& target_;
  Upkeep upkeep_;
  Parts* parts_;  ///< Null where the kernel stays whole.
  Function code_;
  LLVMBasicBlockRef end_ = LLVMCreateBasicBlockInContext(code_.context(), "");
  Registers registers_;
  std::vector<Val> tables_;
  Val shared_;
  Val thread_;
  Val arguments_;  ///< Their address.
  bool has_used_shared_memory_ = false;
};

}  // namespace

bool prints(const gpu::Kernel& kernel) { return count_of(kernel, Code::Print) > 0; }

void add_kernel(llvm::Module& module, const std::string& name, const gpu::Kernel& kernel,
                const gpu::Recipe& recipe, const gpu::Target& target, Upkeep upkeep) {
  Parts parts;
  KernelEmitter(module, name, kernel, recipe, target, upkeep, is_long(kernel) ? &parts : nullptr)
      .emit();
  parts.outline(LLVMGetNamedFunction(module.handle(), name.c_str()));
}

}  // namespace tilebound::hip

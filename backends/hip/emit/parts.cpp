#include "backends/hip/emit/parts.h"

#include <llvm-c/Core.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/AMDGPUAddrSpace.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "runtime/support/error.h"

namespace tilebound::hip {
namespace {

// Lengths count instructions of the thread IR, and a branch takes LLVM as long as this many do.
constexpr int64_t kBranchLength = 10;
constexpr int64_t kLongestPart = 3'000;
/// A call costs registers and time, so this is twice the length of the library's longest kernels.
constexpr int64_t kLongestWhole = 12'000;
/// With more values held than this, calls would put whole tiles in memory and save no time, until
/// the kernel is far longer.
constexpr int kMostHeldAtCalls = 128;
constexpr int64_t kLongestWholeWithLargeTiles = 60'000;

int64_t length_of(std::span<const gpu::Instruction> list) {
  int64_t length = 0;
  for (const gpu::Instruction& each : list) {
    const bool branches = each.when || !each.body.empty() || !each.otherwise.empty();
    length += (branches ? kBranchLength : 1) + length_of(each.body) + length_of(each.otherwise);
  }
  return length;
}

/// The most loaded values and floats that are held at once, were each loop to make one trip.
int most_held(const gpu::Kernel& kernel) {
  std::vector<int> uses_left(kernel.dtypes.size());
  gpu::for_each_instruction(kernel.body, [&](const gpu::Instruction& each) {
    for (const gpu::Register operand : each.operands) ++uses_left[operand.id];
  });
  std::unordered_set<uint32_t> held;
  size_t most = 0;
  gpu::for_each_instruction(kernel.body, [&](const gpu::Instruction& each) {
    for (const gpu::Register operand : each.operands) {
      if (--uses_left[operand.id] == 0) held.erase(operand.id);
    }
    for (const gpu::Register result : each.results) {
      const bool is_data = each.code == gpu::Code::Load || (each.code != gpu::Code::Constant &&
                                                            ir::is_float(kernel.dtype_of(result)));
      if (is_data && uses_left[result.id] > 0) held.insert(result.id);
    }
    most = std::max(most, held.size());
  });
  return static_cast<int>(most);
}

/// For each instruction of `list`, how many registers are written before it and used from it on.
std::vector<int> count_crossings(std::span<const gpu::Instruction> list) {
  std::unordered_map<uint32_t, size_t> last_uses;
  for (size_t k = 0; k < list.size(); ++k) {
    const auto note = [&](const gpu::Instruction& user) {
      for (const gpu::Register operand : user.operands) last_uses[operand.id] = k;
      last_uses[user.when.id] = k;
    };
    note(list[k]);
    gpu::for_each_instruction(list[k].body, note);
    gpu::for_each_instruction(list[k].otherwise, note);
  }
  std::vector<int> crossings(list.size() + 1);
  for (size_t k = 0; k < list.size(); ++k) {
    if (list[k].code == gpu::Code::Constant) continue;
    for (const gpu::Register result : list[k].results) {
      const auto last = last_uses.extract(result.id);
      if (!last || last.mapped() <= k) continue;
      ++crossings[k + 1];
      --crossings[last.mapped() + 1];
    }
  }
  std::partial_sum(crossings.begin(), crossings.end(), crossings.begin());
  return crossings;
}

/// Where the part that starts at `first` ends: in the second half of what fits, at the place that
/// the fewest registers cross, since those may have to pass through memory.
size_t end_of_part(std::span<const gpu::Instruction> list, std::span<const int> crossings,
                   size_t first) {
  size_t best = first;
  int64_t length = 0;
  for (size_t next = first; next < list.size(); ++next) {
    const bool is_short = length < kLongestPart / 2;
    length += length_of(list.subspan(next, 1));
    if (length > kLongestPart) break;
    if (is_short || crossings[next + 1] <= crossings[best]) best = next + 1;
  }
  return best;
}

LLVMBasicBlockRef start_block(llvm::Function& code) {
  LLVMBasicBlockRef block = LLVMAppendBasicBlockInContext(code.context(), code.handle(), "");
  LLVMBuildBr(code.builder(), block);
  LLVMPositionBuilderAtEnd(code.builder(), block);
  return block;
}

/// The variables of the function's frame that only these blocks use.
std::vector<::llvm::AllocaInst*> own_variables(const std::vector<::llvm::BasicBlock*>& blocks) {
  const ::llvm::SmallPtrSet<::llvm::BasicBlock*, 16> inside(blocks.begin(), blocks.end());
  const auto is_inside = [&](::llvm::User* user) {
    return inside.contains(::llvm::cast<::llvm::Instruction>(user)->getParent());
  };
  ::llvm::SetVector<::llvm::AllocaInst*> used;
  for (::llvm::BasicBlock* block : blocks) {
    for (::llvm::Instruction& instruction : *block) {
      ::llvm::Value* place = ::llvm::getLoadStorePointerOperand(&instruction);
      if (auto* variable = ::llvm::dyn_cast_or_null<::llvm::AllocaInst>(place)) {
        used.insert(variable);
      }
    }
  }
  std::vector<::llvm::AllocaInst*> own;
  std::ranges::copy_if(used, std::back_inserter(own), [&](::llvm::AllocaInst* variable) {
    return ::llvm::all_of(variable->users(), is_inside);
  });
  return own;
}

void describe(::llvm::Function& part) {
  part.setConvergent();
  part.setDoesNotRecurse();
  part.addFnAttr(::llvm::Attribute::NoInline);
  part.setCallingConv(::llvm::CallingConv::C);
  auto& call = *::llvm::cast<::llvm::CallInst>(part.user_back());
  call.setCallingConv(::llvm::CallingConv::C);
  // The address of the kernel's arguments stays in scalar registers, and so does what it leads to.
  for (::llvm::Argument& argument : part.args()) {
    const ::llvm::Type& type = *argument.getType();
    if (type.isPointerTy() && type.getPointerAddressSpace() == ::llvm::AMDGPUAS::CONSTANT_ADDRESS) {
      argument.addAttr(::llvm::Attribute::InReg);
      call.addParamAttr(argument.getArgNo(), ::llvm::Attribute::InReg);
    }
  }
}

}  // namespace

bool is_long(const gpu::Kernel& kernel) {
  const int64_t length = length_of(kernel.body);
  return length > kLongestWholeWithLargeTiles ||
         (length > kLongestWhole && most_held(kernel) <= kMostHeldAtCalls);
}

void Parts::divide(llvm::Function& code, std::span<const gpu::Instruction> list, const Emit& emit,
                   const llvm::Function::Body& at_border) {
  if (is_in_part_) return emit(list);
  const std::vector<int> crossings = count_crossings(list);
  for (size_t first = 0; first < list.size();) {
    const size_t end = end_of_part(list, crossings, first);
    at_border();
    if (end == first) {
      emit(list.subspan(first++, 1));
      continue;
    }
    LLVMBasicBlockRef start = start_block(code);
    is_in_part_ = true;
    emit(list.subspan(first, end - first));
    is_in_part_ = false;
    parts_.push_back({start, start_block(code)});
    first = end;
  }
  at_border();
}

void Parts::outline(LLVMValueRef function) const {
  if (parts_.empty()) return;
  const ::llvm::CodeExtractorAnalysisCache cache(*::llvm::unwrap<::llvm::Function>(function));
  for (const auto& [first, end] : parts_) {
    std::vector<::llvm::BasicBlock*> blocks;
    for (LLVMBasicBlockRef block = first; block != end; block = LLVMGetNextBasicBlock(block)) {
      blocks.push_back(::llvm::unwrap(block));
    }
    // Only a variable at the start of its function's entry becomes a register.
    const std::vector<::llvm::AllocaInst*> variables = own_variables(blocks);
    for (::llvm::AllocaInst* variable : variables) variable->moveBefore(blocks[0]->begin());
    ::llvm::Function* part =
        ::llvm::CodeExtractor(blocks, nullptr, /*AggregateArgs=*/false, nullptr, nullptr, nullptr,
                              /*AllowVarArgs=*/false, /*AllowAlloca=*/true, nullptr, "part")
            .extractCodeRegion(cache);
    ensure(part != nullptr, "a part of a kernel has two entries");
    for (::llvm::AllocaInst* variable : variables) variable->moveBefore(part->front().begin());
    describe(*part);
  }
}

}  // namespace tilebound::hip

// The members of `Function` that reach memory.
#include <llvm-c/Core.h>

#include "backends/llvm/function.h"

namespace tilebound::llvm {
namespace {

unsigned alignment_of(Element element) { return (bits_of(element) + 7) / 8; }

unsigned scope_named(LLVMContextRef context, const std::string& name) {
  return LLVMGetSyncScopeID(context, name.data(), name.size());
}

}  // namespace

Val Function::stack(Element element, int count) {
  LLVMBasicBlockRef here = LLVMGetInsertBlock(builder_);
  LLVMPositionBuilderBefore(builder_, end_of_frame_);
  LLVMValueRef slot = LLVMBuildAlloca(builder_, type(element, count), "");
  LLVMSetAlignment(slot, 16);
  enter(here);
  return {this, slot};
}

Val Function::stack_array(const std::vector<Val>& words) {
  const Val array = stack(Element::I64, static_cast<int>(words.size()));
  for (int64_t k = 0; k < std::ssize(words); ++k)
    store(advance(array, Element::I64, integer(k)), words[k]);
  return array;
}

Val Function::advance(Val pointer, Element element, Val index) {
  if (index.is(0)) return pointer;
  return {this, LLVMBuildGEP2(builder_, type(element), pointer.handle, &index.handle, 1, "")};
}

Val Function::load(Val pointer, Element element, int width) {
  if (pointer.width() > 1) return load_masked(pointer, element, splat(boolean(true), width));
  LLVMValueRef value = LLVMBuildLoad2(builder_, type(element, width), pointer.handle, "");
  LLVMSetAlignment(value, alignment_of(element));
  return {this, value};
}

void Function::store(Val pointer, Val value) {
  if (pointer.width() > 1) return store_masked(pointer, value, splat(boolean(true), value.width()));
  LLVMSetAlignment(LLVMBuildStore(builder_, value.handle, pointer.handle),
                   alignment_of(value.element()));
}

Val Function::load_aligned(Val pointer, Element element, int width) {
  const Val value = load(pointer, element, width);
  LLVMSetAlignment(value.handle, alignment_of(element) * width);
  return value;
}

void Function::store_aligned(Val pointer, Val value) {
  LLVMSetAlignment(LLVMBuildStore(builder_, value.handle, pointer.handle),
                   alignment_of(value.element()) * value.width());
}

Val Function::load_masked(Val pointer, Element element, Val mask) {
  const Val zeros = splat(constant(element, 0), mask.width());
  const Val value = call_intrinsic(pointer.width() > 1 ? "llvm.masked.gather" : "llvm.masked.load",
                                   {LLVMTypeOf(zeros.handle), LLVMTypeOf(pointer.handle)},
                                   {pointer, mask, zeros});
  align_argument(value, 0, alignment_of(element));
  return value;
}

void Function::store_masked(Val pointer, Val value, Val mask) {
  const Val call = call_intrinsic(pointer.width() > 1 ? "llvm.masked.scatter" : "llvm.masked.store",
                                  {LLVMTypeOf(value.handle), LLVMTypeOf(pointer.handle)},
                                  {value, pointer, mask});
  align_argument(call, 1, alignment_of(value.element()));
}

void Function::store_streaming(Val pointer, Val value, int alignment) {
  LLVMValueRef store = LLVMBuildStore(builder_, value.handle, pointer.handle);
  LLVMSetAlignment(store, alignment);
  annotate({this, store}, "nontemporal", {constant(Element::I32, 1)});
}

void Function::prefetch(Val pointer) {
  const Val for_reading = constant(Element::I32, 0);
  const Val into_second_level = constant(Element::I32, 2);
  const Val as_data = constant(Element::I32, 1);
  call_intrinsic("llvm.prefetch", {LLVMTypeOf(pointer.handle)},
                 {pointer, for_reading, into_second_level, as_data});
}

void Function::set_atomic_scope(const std::string& scope,
                                const std::vector<const char*>& promises) {
  atomic_scope_ = scope;
  atomic_promises_ = promises;
}

Val Function::in_atomic_scope(LLVMValueRef instruction) {
  LLVMSetAtomicSyncScopeID(instruction, scope_named(context_, atomic_scope_));
  for (const char* promise : atomic_promises_) annotate({this, instruction}, promise);
  return {this, instruction};
}

Val Function::atomic_load(Val pointer, Element element) {
  const Val value = load(pointer, element);
  LLVMSetOrdering(value.handle, LLVMAtomicOrderingMonotonic);
  return in_atomic_scope(value.handle);
}

Val Function::atomic_update(Rmw kind, Val pointer, Val operand) {
  static constexpr LLVMAtomicRMWBinOp kOps[] = {
      LLVMAtomicRMWBinOpAdd,  LLVMAtomicRMWBinOpMax, LLVMAtomicRMWBinOpMin, LLVMAtomicRMWBinOpUMax,
      LLVMAtomicRMWBinOpUMin, LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpOr,  LLVMAtomicRMWBinOpXor,
      LLVMAtomicRMWBinOpXchg, LLVMAtomicRMWBinOpFAdd};
  return in_atomic_scope(LLVMBuildAtomicRMW(builder_, kOps[static_cast<int>(kind)], pointer.handle,
                                            operand.handle, LLVMAtomicOrderingMonotonic, 0));
}

Val Function::atomic_compare_exchange(Val pointer, Val expected, Val replacement) {
  LLVMValueRef pair =
      LLVMBuildAtomicCmpXchg(builder_, pointer.handle, expected.handle, replacement.handle,
                             LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, 0);
  return {this, LLVMBuildExtractValue(builder_, in_atomic_scope(pair).handle, 0, "")};
}

void Function::publish(Val pointer, Val value) {
  LLVMSetOrdering(LLVMBuildStore(builder_, value.handle, pointer.handle),
                  LLVMAtomicOrderingRelease);
}

void Function::fence(Ordering ordering, const std::string& scope) {
  LLVMBuildFenceSyncScope(
      builder_,
      ordering == Ordering::Acquire ? LLVMAtomicOrderingAcquire : LLVMAtomicOrderingRelease,
      scope_named(context_, scope), "");
}

}  // namespace tilebound::llvm

#include "backends/llvm/val.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <numeric>

#include "backends/llvm/function.h"

namespace tilebound::llvm {
namespace {

LLVMBuilderRef builder_of(Val a) { return a.function->builder(); }

std::pair<Val, Val> matched(Val a, Operand operand) {
  const Val b = operand.beside(a);
  const int width = std::max(a.width(), b.width());
  return {splat(a, width), splat(b, width)};
}

Val binary(LLVMOpcode of_integers, LLVMOpcode of_floats, Val left, Operand right) {
  const auto [a, b] = matched(left, right);
  const LLVMOpcode opcode = is_float(a.element()) ? of_floats : of_integers;
  return {a.function, LLVMBuildBinOp(builder_of(a), opcode, a.handle, b.handle, "")};
}

Val binary(LLVMOpcode opcode, Val a, Operand b) { return binary(opcode, opcode, a, b); }

Val compare(LLVMIntPredicate of_integers, LLVMRealPredicate of_floats, Val left, Operand right) {
  const auto [a, b] = matched(left, right);
  return {a.function, is_float(a.element())
                          ? LLVMBuildFCmp(builder_of(a), of_floats, a.handle, b.handle, "")
                          : LLVMBuildICmp(builder_of(a), of_integers, a.handle, b.handle, "")};
}

Val cast(Val a, Element element, LLVMBool is_signed) {
  if (a.element() == element) return a;
  LLVMTypeRef type = a.function->type(element, a.width());
  const LLVMOpcode opcode = LLVMGetCastOpcode(a.handle, is_signed, type, is_signed);
  return {a.function, LLVMBuildCast(builder_of(a), opcode, a.handle, type, "")};
}

}  // namespace

int bits_of(Element element) {
  static constexpr int kBits[] = {1, 8, 16, 32, 64, 16, 16, 32, 64, 64};
  return kBits[static_cast<int>(element)];
}

Element integer_of(int bits) {
  for (const Element element : {Element::I1, Element::I8, Element::I16, Element::I32}) {
    if (bits <= bits_of(element)) return element;
  }
  return Element::I64;
}

Element Val::element() const {
  LLVMTypeRef type = LLVMTypeOf(handle);
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) type = LLVMGetElementType(type);
  switch (LLVMGetTypeKind(type)) {
    case LLVMBFloatTypeKind: return Element::BF16;
    case LLVMHalfTypeKind: return Element::F16;
    case LLVMFloatTypeKind: return Element::F32;
    case LLVMDoubleTypeKind: return Element::F64;
    case LLVMPointerTypeKind: return Element::Pointer;
    default: return integer_of(static_cast<int>(LLVMGetIntTypeWidth(type)));
  }
}

int Val::width() const {
  LLVMTypeRef type = LLVMTypeOf(handle);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? static_cast<int>(LLVMGetVectorSize(type))
                                                     : 1;
}

std::optional<int64_t> Val::constant() const {
  if (LLVMIsAConstantInt(handle) == nullptr || width() != 1) return std::nullopt;
  return LLVMConstIntGetSExtValue(handle);
}

Val Operand::beside(Val other) const {
  if (value_) return value_;
  const Element element = other.element();
  if (!is_float(element)) return other.function->constant(element, static_cast<uint64_t>(integer_));
  return {other.function, LLVMConstReal(other.function->type(element), real_)};
}

Val operator+(Val a, Operand b) {
  if (a.is(0)) return b.beside(a);
  return b.beside(a).is(0) ? a : binary(LLVMAdd, LLVMFAdd, a, b);
}

Val operator*(Val a, Operand b) {
  const Val factor = b.beside(a);
  if (factor.is(1) || (a.is(0) && factor.width() == 1)) return a;
  if (a.is(1) || (factor.is(0) && a.width() == 1)) return factor;
  return binary(LLVMMul, LLVMFMul, a, factor);
}

Val operator-(Val a, Operand b) { return b.beside(a).is(0) ? a : binary(LLVMSub, LLVMFSub, a, b); }
Val operator/(Val a, Operand b) { return binary(LLVMSDiv, LLVMFDiv, a, b); }
Val operator%(Val a, Operand b) { return binary(LLVMSRem, a, b); }
Val operator&(Val a, Operand b) { return a.is(-1) ? b.beside(a) : binary(LLVMAnd, a, b); }
Val operator|(Val a, Operand b) { return binary(LLVMOr, a, b); }
Val operator^(Val a, Operand b) { return binary(LLVMXor, a, b); }
Val operator<<(Val a, Operand b) { return binary(LLVMShl, a, b); }
Val operator>>(Val a, Operand b) { return binary(LLVMAShr, a, b); }
Val operator~(Val a) { return {a.function, LLVMBuildNot(builder_of(a), a.handle, "")}; }
Val unsigned_quotient(Val a, Operand b) { return binary(LLVMUDiv, a, b); }
Val unsigned_remainder(Val a, Operand b) { return binary(LLVMURem, a, b); }
Val unsigned_shift_right(Val a, Operand b) { return binary(LLVMLShr, a, b); }

Val operator-(Val a) {
  return {a.function,
          (is_float(a.element()) ? LLVMBuildFNeg : LLVMBuildNeg)(builder_of(a), a.handle, "")};
}

Val operator<(Val a, Operand b) { return compare(LLVMIntSLT, LLVMRealOLT, a, b); }
Val operator<=(Val a, Operand b) { return compare(LLVMIntSLE, LLVMRealOLE, a, b); }
Val operator>(Val a, Operand b) { return compare(LLVMIntSGT, LLVMRealOGT, a, b); }
Val operator>=(Val a, Operand b) { return compare(LLVMIntSGE, LLVMRealOGE, a, b); }
Val equal(Val a, Operand b) { return compare(LLVMIntEQ, LLVMRealOEQ, a, b); }
Val not_equal(Val a, Operand b) { return compare(LLVMIntNE, LLVMRealUNE, a, b); }
Val unsigned_less(Val a, Operand b) { return compare(LLVMIntULT, LLVMRealOLT, a, b); }
Val is_nan(Val a) { return not_equal(a, a); }

Val select(Val condition, Val if_true, Operand if_false) {
  if (const auto known = condition.constant()) {
    return *known != 0 ? if_true : if_false.beside(if_true);
  }
  const auto [a, b] = matched(splat(if_true, condition.width()), if_false);
  return {a.function, LLVMBuildSelect(builder_of(a), condition.handle, a.handle, b.handle, "")};
}

Val lesser(Val a, Operand b) { return select(a < b, a, b); }
Val greater(Val a, Operand b) { return select(a > b, a, b); }

Val multiply_add(Val a, Operand b, Operand c) {
  return intrinsic("llvm.fmuladd", {a, b.beside(a), c.beside(a)});
}

Val intrinsic(const char* name, std::vector<Val> operands) {
  int width = 1;
  for (const Val operand : operands) width = std::max(width, operand.width());
  for (Val& operand : operands) operand = splat(operand, width);
  return operands[0].function->call_intrinsic(name, {LLVMTypeOf(operands[0].handle)}, operands);
}

Val like(Val other, Operand number) { return number.beside(other); }
Val cast(Val a, Element element) { return cast(a, element, 1); }
Val unsigned_cast(Val a, Element element) { return cast(a, element, 0); }

Val bitcast(Val a, Element element) {
  const int width = a.width() * bits_of(a.element()) / bits_of(element);
  return {a.function,
          LLVMBuildBitCast(builder_of(a), a.handle, a.function->type(element, width), "")};
}

Val raw(Val a) { return bitcast(a, integer_of(bits_of(a.element()))); }

Val splat(Val a, int width) {
  if (width <= a.width()) return a;
  const Val first = insert({a.function, LLVMGetPoison(a.function->type(a.element(), width))}, 0, a);
  return pick_lanes(first, first, std::vector<int>(width, 0));
}

Val extract(Val vector, Operand lane) {
  if (vector.width() == 1) return vector;
  const Val index = lane.beside(vector.function->integer(0));
  return {vector.function,
          LLVMBuildExtractElement(builder_of(vector), vector.handle, index.handle, "")};
}

Val insert(Val vector, int lane, Val scalar) {
  if (vector.width() == 1) return scalar;
  return {vector.function, LLVMBuildInsertElement(builder_of(vector), vector.handle, scalar.handle,
                                                  vector.function->integer(lane).handle, "")};
}

Val pick_lanes(Val a, Val b, const std::vector<int>& lanes) {
  std::vector<LLVMValueRef> mask;
  for (const int lane : lanes) mask.push_back(a.function->constant(Element::I32, lane).handle);
  return {a.function, LLVMBuildShuffleVector(builder_of(a), a.handle, b.handle,
                                             LLVMConstVector(mask.data(), mask.size()), "")};
}

Val slice(Val vector, int first, int width) {
  if (width == 1) return extract(vector, first);
  if (width == vector.width()) return vector;
  std::vector<int> lanes(width);
  std::iota(lanes.begin(), lanes.end(), first);
  return pick_lanes(vector, vector, lanes);
}

Val lane_bits(Val mask) {
  LLVMTypeRef type = LLVMIntTypeInContext(mask.function->context(), mask.width());
  LLVMValueRef bits = LLVMBuildBitCast(builder_of(mask), mask.handle, type, "");
  return {mask.function,
          LLVMBuildZExt(builder_of(mask), bits, mask.function->type(Element::I64), "")};
}

}  // namespace tilebound::llvm

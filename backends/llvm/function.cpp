#include "backends/llvm/function.h"

#include <llvm-c/Core.h>

#include <cstring>
#include <optional>
#include <utility>

#include "backends/llvm/module.h"
#include "runtime/support/error.h"

namespace tilebound::llvm {
namespace {

LLVMAttributeRef attribute(LLVMContextRef context, const char* name, uint64_t value = 0) {
  return LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(name, std::strlen(name)),
                                 value);
}

void attach(LLVMContextRef context, LLVMValueRef value, const char* kind,
            std::vector<LLVMMetadataRef> items) {
  const unsigned id = LLVMGetMDKindIDInContext(context, kind, std::strlen(kind));
  LLVMMetadataRef node = LLVMMDNodeInContext2(context, items.data(), items.size());
  if (LLVMIsAFunction(value) != nullptr) return LLVMGlobalSetMetadata(value, id, node);
  // The builder may have folded what would have been an instruction.
  if (LLVMIsAInstruction(value) != nullptr) {
    LLVMSetMetadata(value, id, LLVMMetadataAsValue(context, node));
  }
}

}  // namespace

Variable::Variable(Val initial) : element_(initial.element()), width_(initial.width()) {
  slot_ = initial.function->stack(element_, width_);
  set(initial);
}

Val Variable::get() const { return slot_.function->load(slot_, element_, width_); }
void Variable::set(Val value) const { slot_.function->store(slot_, splat(value, width_)); }

Function::Function(Module& module, const std::string& name, const std::vector<Element>& parameters,
                   Linkage linkage)
    : module_(module.handle()),
      context_(LLVMGetModuleContext(module_)),
      builder_(LLVMCreateBuilderInContext(context_)) {
  std::vector<LLVMTypeRef> types;
  for (const Element parameter : parameters) types.push_back(type(parameter));
  function_ = LLVMAddFunction(
      module_, name.c_str(),
      LLVMFunctionType(LLVMVoidTypeInContext(context_), types.data(), types.size(), 0));
  if (linkage == Linkage::Private) LLVMSetLinkage(function_, LLVMInternalLinkage);
  begin();
}

Function::Function(LLVMValueRef declaration)
    : module_(LLVMGetGlobalParent(declaration)),
      context_(LLVMGetModuleContext(module_)),
      builder_(LLVMCreateBuilderInContext(context_)),
      function_(declaration) {
  LLVMSetLinkage(function_, LLVMInternalLinkage);
  begin();
}

void Function::begin() {
  set_attribute("nounwind");
  enter(new_block());
  LLVMBasicBlockRef start = new_block();
  end_of_frame_ = LLVMBuildBr(builder_, start);
  enter(start);
}

Function::~Function() {
  const bool has_result =
      LLVMGetReturnType(LLVMGlobalGetValueType(function_)) != LLVMVoidTypeInContext(context_);
  (has_result ? LLVMBuildUnreachable : LLVMBuildRetVoid)(builder_);
  LLVMDisposeBuilder(builder_);
}

Val Function::parameter(int index) { return {this, LLVMGetParam(function_, index)}; }

void Function::mark_unaliased(int parameter) {
  LLVMAddAttributeAtIndex(function_, parameter + 1, attribute(context_, "noalias"));
}

void Function::set_attribute(const std::string& key, const std::string& value) {
  LLVMAddTargetDependentFunctionAttr(function_, key.c_str(), value.c_str());
}

void Function::set_attribute(const char* name) {
  LLVMAddAttributeAtIndex(function_, LLVMAttributeFunctionIndex, attribute(context_, name));
}

void Function::annotate(Val value, const char* kind, const std::vector<Val>& items) {
  std::vector<LLVMMetadataRef> nodes;
  for (const Val item : items) nodes.push_back(LLVMValueAsMetadata(item.handle));
  attach(context_, value.handle, kind, std::move(nodes));
}

Val Function::address_of(const std::string& name) {
  return {this, LLVMGetNamedFunction(module_, name.c_str())};
}

LLVMTypeRef Function::type(Element element, int width) const {
  if (width > 1) return LLVMVectorType(type(element), width);
  switch (element) {
    case Element::BF16: return LLVMBFloatTypeInContext(context_);
    case Element::F16: return LLVMHalfTypeInContext(context_);
    case Element::F32: return LLVMFloatTypeInContext(context_);
    case Element::F64: return LLVMDoubleTypeInContext(context_);
    case Element::Pointer: return LLVMPointerTypeInContext(context_, 0);
    default: return LLVMIntTypeInContext(context_, bits_of(element));
  }
}

Val Function::constant(Element element, uint64_t bits) {
  const int size = bits_of(element);
  LLVMValueRef value =
      LLVMConstInt(type(integer_of(size)), bits & (~uint64_t{0} >> (64 - size)), 0);
  return {this, is_float(element) ? LLVMConstBitCast(value, type(element)) : value};
}

Val Function::constant_bytes(const std::string& bytes) {
  LLVMValueRef contents = LLVMConstStringInContext2(context_, bytes.data(), bytes.size(), 1);
  LLVMValueRef global = LLVMAddGlobal(module_, LLVMTypeOf(contents), "bytes");
  LLVMSetInitializer(global, contents);
  LLVMSetGlobalConstant(global, 1);
  LLVMSetAlignment(global, sizeof(uint64_t));
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  return {this, global};
}

Val Function::ramp(Element element, int width) {
  std::vector<LLVMValueRef> lanes;
  for (int lane = 0; lane < width; ++lane) lanes.push_back(constant(element, lane).handle);
  return {this, width == 1 ? lanes[0] : LLVMConstVector(lanes.data(), width)};
}

LLVMBasicBlockRef Function::new_block() {
  return LLVMAppendBasicBlockInContext(context_, function_, "");
}

void Function::enter(LLVMBasicBlockRef block) { LLVMPositionBuilderAtEnd(builder_, block); }

void Function::when(Val condition, const Body& body, Odds odds) {
  if (const auto known = condition.constant()) {
    if (*known != 0) body();
    return;
  }
  LLVMBasicBlockRef inside = new_block();
  LLVMBasicBlockRef after = new_block();
  LLVMValueRef jump = LLVMBuildCondBr(builder_, condition.handle, inside, after);
  if (odds == Odds::Rare) {
    const std::string_view name = "branch_weights";
    attach(context_, jump, "prof",
           {LLVMMDStringInContext2(context_, name.data(), name.size()),
            LLVMValueAsMetadata(constant(Element::I32, 1).handle),
            LLVMValueAsMetadata(constant(Element::I32, 2000).handle)});
  }
  enter(inside);
  body();
  LLVMBuildBr(builder_, after);
  enter(after);
}

void Function::branch(Val condition, const Body& if_true, const Body& if_false) {
  if (const auto known = condition.constant()) return *known != 0 ? if_true() : if_false();
  LLVMBasicBlockRef first = new_block();
  LLVMBasicBlockRef second = new_block();
  LLVMBasicBlockRef after = new_block();
  LLVMBuildCondBr(builder_, condition.handle, first, second);
  enter(first);
  if_true();
  LLVMBuildBr(builder_, after);
  enter(second);
  if_false();
  LLVMBuildBr(builder_, after);
  enter(after);
}

Val Function::choose(Val condition, const std::function<Val()>& if_true,
                     const std::function<Val()>& if_false) {
  if (const auto known = condition.constant()) return *known != 0 ? if_true() : if_false();
  std::optional<Variable> result;
  branch(condition, [&] { result.emplace(if_true()); }, [&] { result->set(if_false()); });
  return result->get();
}

void Function::loop_while(const std::function<Val()>& condition, const Body& body) {
  when(condition(), [&] {
    loop_until([&] {
      body();
      return ~condition();
    });
  });
}

void Function::loop_until(const std::function<Val()>& body) {
  LLVMBasicBlockRef start = new_block();
  LLVMBuildBr(builder_, start);
  enter(start);
  const Val is_done = body();
  LLVMBasicBlockRef after = new_block();
  LLVMBuildCondBr(builder_, is_done.handle, after, start);
  enter(after);
}

void Function::count(Val first, Val end, int64_t step, const std::function<void(Val)>& body) {
  if (first.constant() && end.constant() && *end.constant() - *first.constant() <= step) {
    return when(first < end, [&] { body(first); });
  }
  const Variable counter(first);
  when(first < end, [&] {
    loop_until([&] {
      const Val index = counter.get();
      body(index);
      const Val next = index + step;
      counter.set(next);
      return next >= end;
    });
  });
}

void Function::repeat(const Body& body) {
  LLVMBasicBlockRef start = new_block();
  LLVMBasicBlockRef outer = std::exchange(after_loop_, LLVMCreateBasicBlockInContext(context_, ""));
  LLVMBuildBr(builder_, start);
  enter(start);
  body();
  LLVMBuildBr(builder_, start);
  LLVMAppendExistingBasicBlock(function_, after_loop_);
  enter(std::exchange(after_loop_, outer));
}

void Function::leave_loop() {
  LLVMBuildBr(builder_, after_loop_);
  enter(new_block());
}

void Function::leave(Val result) {
  if (result) {
    LLVMBuildRet(builder_, result.handle);
  } else {
    LLVMBuildRetVoid(builder_);
  }
  enter(new_block());
}

void Function::align_argument(Val call, int argument, unsigned bytes) {
  LLVMAddCallSiteAttribute(call.handle, argument + 1, attribute(context_, "align", bytes));
}

Val Function::call(LLVMValueRef callee, const std::vector<Val>& arguments) {
  std::vector<LLVMValueRef> handles;
  for (const Val argument : arguments) handles.push_back(argument.handle);
  return {this, LLVMBuildCall2(builder_, LLVMGlobalGetValueType(callee), callee, handles.data(),
                               handles.size(), "")};
}

Val Function::call_external(const std::string& name, LLVMTypeRef result,
                            const std::vector<Val>& arguments) {
  LLVMValueRef callee = LLVMGetNamedFunction(module_, name.c_str());
  if (callee == nullptr) {
    std::vector<LLVMTypeRef> types;
    for (const Val argument : arguments) types.push_back(LLVMTypeOf(argument.handle));
    callee = LLVMAddFunction(module_, name.c_str(),
                             LLVMFunctionType(result, types.data(), types.size(), 0));
    // LLVM would otherwise rewrite some calls, and a value computed twice might then differ.
    LLVMAddAttributeAtIndex(callee, LLVMAttributeFunctionIndex, attribute(context_, "nobuiltin"));
  }
  return call(callee, arguments);
}

void Function::call_host(const std::string& name, const std::vector<Val>& arguments) {
  call_external(name, LLVMVoidTypeInContext(context_), arguments);
}

Val Function::call_library(const std::string& name, const std::vector<Val>& arguments) {
  return call_external(name, LLVMTypeOf(arguments[0].handle), arguments);
}

Val Function::call_intrinsic(const char* name, std::vector<LLVMTypeRef> overloads,
                             const std::vector<Val>& arguments) {
  const unsigned id = LLVMLookupIntrinsicID(name, std::strlen(name));
  ensure(id != 0, "LLVM has no such intrinsic");
  return call(LLVMGetIntrinsicDeclaration(module_, id, overloads.data(), overloads.size()),
              arguments);
}

}  // namespace tilebound::llvm

// Writes one LLVM function, as structured code.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backends/llvm/val.h"

namespace tilebound::llvm {

class Module;

/// A scalar or vector that can be assigned. The pass pipeline moves it to a register.
class Variable {
 public:
  /// Takes its type from `initial`, which is assigned here.
  explicit Variable(Val initial);

  Val get() const;
  void set(Val value) const;

 private:
  Val slot_;
  Element element_;
  int width_;
};

enum class Rmw : uint8_t {
  Add,
  Max,
  Min,
  UnsignedMax,
  UnsignedMin,
  And,
  Or,
  Xor,
  Exchange,
  FloatAdd
};

enum class Ordering : uint8_t { Acquire, Release };

class Function {
 public:
  using Body = std::function<void()>;

  enum class Linkage : uint8_t { Exported, Private };
  enum class Odds : uint8_t { Even, Rare };

  /// Adds a function with no result to `module`, and starts to write it.
  Function(Module& module, const std::string& name, const std::vector<Element>& parameters,
           Linkage linkage);
  /// Starts to write a function that a call has declared, which becomes private.
  explicit Function(LLVMValueRef declaration);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  /// Ends the function.
  ~Function();

  Val parameter(int index);
  /// Promises that nothing else reaches the memory that this pointer does.
  void mark_unaliased(int parameter);
  void set_attribute(const std::string& key, const std::string& value);
  /// One of LLVM's own attributes, such as "noinline".
  void set_attribute(const char* name);
  /// Atomics are indivisible among the threads of this scope, by the target's name for it. By
  /// default that is the whole system. Each is annotated with the `promises`.
  void set_atomic_scope(const std::string& scope, const std::vector<const char*>& promises);
  /// Attaches metadata, whose items are constants, to an instruction or to the function's address.
  void annotate(Val value, const char* kind, const std::vector<Val>& items = {});
  /// The address of another function of the module.
  Val address_of(const std::string& name);

  /// The low bits of `bits`, as an integer or as a float's own bits.
  Val constant(Element element, uint64_t bits);
  Val integer(int64_t value) { return constant(Element::I64, static_cast<uint64_t>(value)); }
  Val boolean(bool value) { return constant(Element::I1, value ? 1 : 0); }
  /// The address of a constant copy of `bytes`.
  Val constant_bytes(const std::string& bytes);
  template <typename T, size_t N>
  Val constant_array(std::span<T, N> items) {
    return constant_bytes({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
  }
  /// The vector 0, 1, 2, ...
  Val ramp(Element element, int width);

  void when(Val condition, const Body& body, Odds odds = Odds::Even);
  void branch(Val condition, const Body& if_true, const Body& if_false);
  Val choose(Val condition, const std::function<Val()>& if_true,
             const std::function<Val()>& if_false);
  void loop_while(const std::function<Val()>& condition, const Body& body);
  /// Runs `body` at least once, and until it gives true.
  void loop_until(const std::function<Val()>& body);
  /// For `first`, `first + step` and so on, below `end`.
  void count(Val first, Val end, int64_t step, const std::function<void(Val)>& body);
  /// Runs `body` until it calls `leave_loop`.
  void repeat(const Body& body);
  void leave_loop();
  /// Returns from the function. One that has a result must end in this.
  void leave(Val result = {});

  /// Uninitialised memory in the function's frame.
  Val stack(Element element, int count);
  /// Memory in the frame that holds these i64 values.
  Val stack_array(const std::vector<Val>& words);
  /// The address `index` elements after `pointer`. Either may be a vector.
  Val advance(Val pointer, Element element, Val index);
  /// Memory is aligned to its element and no more. A vector of pointers gathers or scatters.
  Val load(Val pointer, Element element, int width = 1);
  void store(Val pointer, Val value);
  /// `pointer` is a multiple of the whole value's bytes.
  Val load_aligned(Val pointer, Element element, int width);
  void store_aligned(Val pointer, Val value);
  /// Lanes where `mask` is false are not touched, and load as 0.
  Val load_masked(Val pointer, Element element, Val mask);
  void store_masked(Val pointer, Val value, Val mask);
  /// Bypasses the caches. `pointer` is a multiple of `alignment`.
  void store_streaming(Val pointer, Val value, int alignment);
  void prefetch(Val pointer);

  /// Relaxed; these give the old value.
  Val atomic_load(Val pointer, Element element);
  Val atomic_update(Rmw kind, Val pointer, Val operand);
  Val atomic_compare_exchange(Val pointer, Val expected, Val replacement);
  /// Whoever sees this store in the whole system sees the thread's earlier ones too.
  void publish(Val pointer, Val value);
  /// Orders accesses among the threads of a scope, given by the target's name for it.
  void fence(Ordering ordering, const std::string& scope);

  /// Calls a function with no result, which the loader must provide.
  void call_host(const std::string& name, const std::vector<Val>& arguments);
  /// Calls a function of the C library that gives the type of its first argument.
  Val call_library(const std::string& name, const std::vector<Val>& arguments);
  Val call_intrinsic(const char* name, std::vector<LLVMTypeRef> overloads,
                     const std::vector<Val>& arguments);

  LLVMValueRef handle() const { return function_; }
  LLVMBuilderRef builder() const { return builder_; }
  LLVMContextRef context() const { return context_; }
  LLVMTypeRef type(Element element, int width = 1) const;

 private:
  void begin();
  LLVMBasicBlockRef new_block();
  Val in_atomic_scope(LLVMValueRef instruction);
  void enter(LLVMBasicBlockRef block);
  void align_argument(Val call, int argument, unsigned bytes);
  Val call(LLVMValueRef callee, const std::vector<Val>& arguments);
  Val call_external(const std::string& name, LLVMTypeRef result, const std::vector<Val>& arguments);

  LLVMModuleRef module_;
  LLVMContextRef context_;
  LLVMBuilderRef builder_;
  LLVMValueRef function_;
  LLVMValueRef end_of_frame_ = nullptr;
  LLVMBasicBlockRef after_loop_ = nullptr;  ///< Of the innermost `repeat`.
  std::string atomic_scope_;
  std::vector<const char*> atomic_promises_;
};

}  // namespace tilebound::llvm

// Appends instructions to a kernel.
#pragma once

#include <map>
#include <optional>

#include "backends/gpu/thread_ir.h"

namespace tilebound::gpu {

using Registers = std::vector<Register>;

/// The pure instruction that a register is the result of; `Copy` for any other.
struct Origin {
  Code code = Code::Copy;
  ir::OpKind operation = ir::OpKind::Add;
  Register first;  ///< Of its operands, as far as it has them.
  Register second;
  int64_t immediate = 0;
};

/// Folds constants, gives equal pure instructions one register, and tracks the range of each i32.
/// So the lowering may ask for every test of every slot, and only those that can fail are left.
class ThreadBuilder {
 public:
  using Body = std::function<void()>;

  ThreadBuilder();

  /// The position given to the instructions that follow.
  Location location;
  /// As in `Target`. It lets `pack` compute two 16-bit floats at once.
  bool has_pair_arithmetic = false;

  ir::DType dtype_of(Register value) const { return kernel_.dtype_of(value); }
  std::optional<ir::Bits> constant_of(Register value) const;
  Origin origin_of(Register value) const { return facts_[value.id].origin; }

  Register constant(ir::DType dtype, ir::Bits bits);
  Register i32(int64_t value) { return constant(ir::DType::I32, static_cast<ir::Bits>(value)); }
  Register i64(int64_t value) { return constant(ir::DType::I64, static_cast<ir::Bits>(value)); }
  Register boolean(bool value) { return constant(ir::DType::Bool, value ? 1 : 0); }

  /// An instruction, other than `Compute`, whose result depends only on these arguments.
  Register pure(Code code, ir::DType result, int64_t immediate, Registers operands = {},
                ir::DType element = ir::DType::U8);
  Register compute(ir::OpKind operation, ir::DType result, Registers operands,
                   Rounding rounding = Rounding::MayFuse);
  Register binary(ir::OpKind operation, Register a, Register b);
  /// With a constant of `a`'s integer dtype.
  Register binary(ir::OpKind operation, Register a, int64_t b);
  Register add(Register a, Register b) { return binary(ir::OpKind::Add, a, b); }
  Register sub(Register a, Register b) { return binary(ir::OpKind::Sub, a, b); }
  Register both(Register a, Register b) { return binary(ir::OpKind::And, a, b); }
  Register negation(Register a) { return compute(ir::OpKind::Not, ir::DType::Bool, {a}); }
  Register select(Register condition, Register a, Register b);
  Register cast(Register value, ir::DType dtype);
  /// States that an i32 lies within `lowest..highest`, and returns it.
  Register bounded(Register value, int64_t lowest, int64_t highest);

  Register lookup(const std::vector<int32_t>& table, Register index);

  /// Several elements narrower than a u32 travel in u32 words, or together in one u16 or u8.
  Registers pack(const Registers& elements);
  Registers unpack(const Registers& words, ir::DType element);

  /// Adds `instruction` as it is, but for a constant `when`, and returns its new results.
  Registers emit(Instruction instruction, const std::vector<ir::DType>& results = {});
  /// Loads `count` elements at once, and leaves them packed. `access` says from where.
  Registers load(Instruction access, ir::DType element, size_t count);
  Register any_in_wave(Register condition) {
    return emit({.code = Code::AnyInWave, .operands = {condition}}, {ir::DType::Bool})[0];
  }
  int add_message(const ir::Message& message);

  /// New registers that `assign` may write. Arithmetic may use them only after their last write.
  Registers copy(const Registers& values);
  void assign(const Registers& variables, const Registers& values);

  void branch(Register condition, const Body& body, const Body& otherwise = {});
  void loop(const Body& body);
  void leave_if(Register condition, Code exit);

  Kernel finish();

 private:
  struct Range {
    int64_t lowest = INT32_MIN;
    int64_t highest = INT32_MAX;
  };
  /// What is known about a register.
  struct Fact {
    Origin origin;
    Range range;
  };
  using Key = std::vector<int64_t>;
  struct Scope {
    std::vector<Instruction> list;
    std::vector<Key> keys;
  };

  Register intern(Instruction instruction, ir::DType result);
  Register simplify(ir::OpKind operation, ir::DType result, const Registers& operands);
  Register simplify_comparison(ir::OpKind operation, Register a, Register b);
  Range range_of(ir::OpKind operation, Range a, Range b) const;
  Register pack_word(Registers elements);
  std::vector<Instruction> nested(const Body& body);

  Kernel kernel_;
  std::vector<Fact> facts_ = {Fact{}};
  std::vector<Scope> scopes_;
  std::map<Key, Register> known_;
  size_t instruction_count_ = 0;
};

}  // namespace tilebound::gpu

// The thread IR: what one hardware thread does. Tiles, layouts and masks are gone; every register
// holds one scalar, and every access states its bytes. Emitters print it, and `sim` runs it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::gpu {

/// A scalar of one thread, by its number in the kernel. The default is no register.
/// It is visible from its first write to the end of the list that holds that write. Only `Copy`
/// writes it again.
struct Register {
  uint32_t id = 0;

  explicit operator bool() const { return id != 0; }
  auto operator<=>(const Register&) const = default;
};

enum class Code : uint8_t {
  Constant,   ///< `immediate` holds its `ir::Bits`.
  Parameter,  ///< Entry `immediate` of the recipe's `slots`, in the result's dtype.
  ThreadId,   ///< The thread's number in its hardware block, as i32.
  BlockId,    ///< Along hardware axis `immediate`, as i64, with the launch's origin added.
  Copy,       ///< (value).
  /// The elementwise `operation`, as `ir::apply` defines it. i32 and u32 compute too: as in 64
  /// bits, keeping the low half.
  Compute,
  /// (2 or 4 values): casts each to `element` and joins them in a u32, the first in the low bits.
  Pack,
  Unpack,  ///< (u32): its element number `immediate`, in the result's dtype.

  /// (address): the results, which have one dtype, lie one after another at `address + immediate`.
  /// Together they take 1, 2, 4, 8 or 16 bytes, and the place is a multiple of that. Where `when`
  /// is false they are 0. A global address is an i64; a shared one is an i32 that counts from 0.
  Load,
  Store,  ///< (address, values), likewise.
  /// (global address, value) or (address, expected, new): gives the old value, or 0 where `when` is
  /// false. Relaxed, and indivisible throughout the device.
  Atomic,

  // Every thread of the wave reaches these together. The value may have any dtype.
  Shuffle,     ///< (value, i32 thread of the wave): that thread's value.
  ShuffleXor,  ///< (value): that of the thread whose number differs by the bits of `immediate`.
  /// Every thread of the `scope` waits for the others. Their accesses before it, shared and
  /// global, take effect before those after it.
  Barrier,

  If,      ///< (condition): runs `body`, or else `otherwise`.
  Loop,    ///< Repeats `body`.
  Break,   ///< Leaves the innermost loop.
  Return,  ///< Ends the thread. No barrier or shuffle is left waiting for it.

  /// (`immediate` i64 coordinates, then i64 values): where `when` holds, records a fault at the
  /// site of `message` unless the device has one already. The thread goes on.
  Fault,
  /// Gives a bool, the same in the whole hardware block: whether the device has a fault on record.
  /// Every thread of the block reaches it.
  HasFaulted,
  Print,  ///< (values): where `when` holds, prints one line, as `ir::OpKind::Print` does.
};

enum class Space : uint8_t { Global, Shared };
enum class Scope : uint8_t { Wave, Block };

/// How closely a `Compute` on floats must round.
enum class Rounding : uint8_t {
  MayFuse,      ///< A product may be fused with the sum that uses it.
  Separate,     ///< It may not, so that an `Add` gives the same bits with its operands swapped.
  Approximate,  ///< An f32 `Div` may be off by two units in the last place.
};

struct Instruction {
  Code code = Code::Constant;
  std::vector<Register> results;
  std::vector<Register> operands;
  Register when;  ///< A bool. None means always.
  int64_t immediate = 0;

  ir::OpKind operation = ir::OpKind::Add;
  Rounding rounding = Rounding::MayFuse;
  ir::DType element = ir::DType::U8;
  Space space = Space::Global;
  int tensor = 0;             ///< The one that a global access reaches.
  bool is_read_only = false;  ///< Nothing writes the bytes of this load while the kernel runs.
  ir::AtomicKind atomic = ir::AtomicKind::Add;
  Scope scope = Scope::Block;
  int message = 0;  ///< An entry of the kernel's `messages`.

  std::vector<Instruction> body;
  std::vector<Instruction> otherwise;
  Location location;
};

/// The code of one block loop.
struct Kernel {
  std::vector<Instruction> body;
  std::vector<ir::DType> dtypes = {ir::DType::Bool};  ///< By register number.
  std::vector<ir::Message> messages;

  ir::DType dtype_of(Register value) const { return dtypes.at(value.id); }
};

/// Visits each instruction in order, and an instruction before those inside it.
void for_each_instruction(const std::vector<Instruction>& list,
                          const std::function<void(const Instruction&)>& visit);

/// Removes the instructions that have no effect, and whose results nothing needs.
void remove_dead_code(Kernel& kernel);

/// The bytes that a `Load` or a `Store` moves.
int bytes_moved(const Kernel& kernel, const Instruction& access);

}  // namespace tilebound::gpu

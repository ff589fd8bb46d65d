// The thread IR: what one hardware thread does. Tiles, layouts and masks are gone; every register
// holds one scalar, and every access states its bytes. Emitters print it, and `sim` runs it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "backends/gpu/matrix_form.h"
#include "runtime/ir/program.h"

namespace tilebound::gpu {

/// A scalar of one thread, by its number in the kernel. The default is no register.
/// It is visible from its first write to the end of the list that holds that write. Only `Copy`
/// and `GroupProduct` write it again.
struct Register {
  uint32_t id = 0;

  explicit operator bool() const { return id != 0; }
  auto operator<=>(const Register&) const = default;
};

enum class Code : uint8_t {
  Constant,      ///< `immediate` holds its `ir::Bits`.
  Parameter,     ///< Entry `immediate` of the recipe's `slots`, in the result's dtype.
  ThreadId,      ///< The thread's number in its hardware block, as i32.
  BlockId,       ///< Along hardware axis `immediate`, as i64, with the launch's origin added.
  BlockCount,    ///< The hardware blocks of a launch that `is_persistent`, as i64.
  ClusterSize,   ///< Of this launch, as i32: the recipe's `cluster`, or 1.
  HasTensorMap,  ///< A bool: whether the host could make the recipe's tensor map `immediate`.
  Copy,          ///< (value).
  Lookup,        ///< (i32 index): that entry of the kernel's table `immediate`.
  /// The elementwise `operation`, as `ir::apply` defines it. i32 and u32 compute too: as in 64
  /// bits, keeping the low half.
  Compute,
  /// (2 to 8 values): casts each to `element` and joins them in a u32, the first in the low bits.
  Pack,
  Unpack,  ///< (u32): its element number `immediate`, in the result's dtype.
  // These take and give u32 words, where the target `has_pair_arithmetic`.
  FmaPairs,  ///< (a, b, c): `a * b + c` for the two `element`s of each, f16 or bf16, rounded once.
  AndXor,    ///< (a, b, c): `(a & b) ^ c`, which is one instruction even with two constants.
  /// (a, b): hexadecimal digit `k` of `immediate` says which of their eight bytes becomes byte `k`.
  PickBytes,

  /// (address): the results, which have one dtype, lie one after another at `address + immediate`.
  /// Together they take 1, 2, 4, 8 or 16 bytes, and the place is a multiple of that. Where `when`
  /// is false they are 0. A global address is an i64; a shared one is an i32 that counts from 0.
  Load,
  Store,  ///< (address, values), likewise.
  /// (address, value) or (address, expected, new): gives the old value, or 0 where `when` is
  /// false. Relaxed, and indivisible throughout the device.
  Atomic,

  // Every thread of the wave reaches these together. The value may have any dtype.
  Shuffle,     ///< (value, i32 thread of the wave): that thread's value.
  ShuffleXor,  ///< (value): that of the thread whose number differs by the bits of `immediate`.
  AnyInWave,   ///< (bool): whether it is true in some thread. Only on NVIDIA's GPUs.
  /// Gives a bool that is true in one thread. Under it the vendor's compiler issues a `CopyBox`
  /// with no loop over the wave. Only where the target `has_copy_engine`.
  Elect,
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

  // A *signal* is 8 bytes of shared memory at `address + immediate`. Its phases are numbered from
  // 0, and one ends when all of its arrivals have come and no expected byte is outstanding. What a
  // thread did before it arrived takes effect before what another does after awaiting that phase.
  // These obey `when`.
  InitSignal,  ///< (address, i32 arrivals of each phase). A block barrier must precede its use.
  Arrive,      ///< (address), or (address, i32 bytes), which the phase then expects from `CopyBox`.
  /// (address, i32 rank): arrives at the signal that lies there in that hardware block of the
  /// cluster, which may not have ended. A block's rank is its `BlockId` modulo the `ClusterSize`.
  ArriveInCluster,
  /// (address, i32 parity): waits while the number of the current phase has this parity. So a wait
  /// for 1 passes a new signal.
  Await,

  // Copies to shared memory, which end at any time before the phase that waits for them does.
  /// (shared address, global address, i32 bytes): one chunk of `tensor`, at `immediate` past the
  /// shared address. It reads only that many of the chunk's bytes, and the rest become zeros.
  CopyChunk,
  /// (signal's address): its current phase does not end before this thread's earlier `CopyChunk`s
  /// have. That counts as no arrival.
  HoldForChunks,
  /// (shared address, signal's address, an i32 position for each axis of tensor map `map`): the
  /// copy engine moves the box that starts there to `immediate` past the shared address, a multiple
  /// of eight of its rows, and gives the signal the whole box's bytes. It obeys `when`.
  /// Where it `is_multicast`, it does so in every hardware block of the cluster.
  CopyBox,
  /// What `Store` and `CopyChunk` put in shared memory is visible to a `GroupProduct` only after
  /// this: in the writer ahead of its barrier, or in the reader once it has waited. Likewise a
  /// `CopyBox` may overwrite what threads have loaded only after this.
  FenceShared,

  // Every thread of the wave reaches these together. `MatrixForm` has the lanes of the products.
  /// (shared address): gives 2 or 4 u32 words, one of each 8 x 8 matrix of 16-bit elements. Thread
  /// `8 * m + r` names row `r` of matrix `m`, a chunk at `address + immediate`. Thread `4 * g + t`
  /// gets elements `2 * t` and `2 * t + 1` of row `g`, or with `transposes` those of column `g`.
  LoadMatrices,
  /// (shared address, 2 or 4 words): the reverse, where the target `has_group_products`.
  StoreMatrices,
  WaveProduct,  ///< (c, a, b): gives `d`.

  // Every thread of a wave group reaches these together.
  /// (registers): those that other instructions have written may now enter a `GroupProduct`.
  FenceProducts,
  /// (c, a or its shared address, b's shared address): starts a product of 64 rows, and of two
  /// columns for each result, up to 256. The results are the very registers of `c`, or with no
  /// addend new ones. Until it is awaited, only a later product with the same results may touch
  /// them, and neither `a` nor `b` may change.
  GroupProduct,
  CommitProducts,  ///< The products since the last commit become a batch.
  /// (the registers that are free again): waits for all but the last `immediate` batches.
  AwaitProducts,
  /// Each thread may use `immediate` registers from here on. It never changes a result.
  ShedRegisters,
  ClaimRegisters,
};

enum class Space : uint8_t { Global, Shared };
/// `Role` is the threads whose number is below the barrier's `immediate`, a multiple of a wave.
enum class Scope : uint8_t { Wave, Block, Role, Cluster };

/// How closely a `Compute` on floats must round.
enum class Rounding : uint8_t {
  MayFuse,      ///< A product may be fused with the sum that uses it.
  Separate,     ///< It may not, so that an `Add` gives the same bits with its operands swapped.
  Approximate,  ///< An f32 `Div` may be off by two units in the last place.
  /// The result only serves a sigmoid or a GELU that is rounded to 16 bits. It is a `Div` by 1 or
  /// more, or an `Erf` or `Tanh` whose sum with 1 may be off by 3e-5 of itself plus 2e-7.
  Activation,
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
  int map = 0;      ///< An entry of the recipe's `tensor_maps`.
  bool transposes = false;
  bool is_multicast = false;
  MatrixForm form;

  std::vector<Instruction> body;
  std::vector<Instruction> otherwise;
  Location location;
};

/// The code of one block loop.
struct Kernel {
  std::vector<Instruction> body;
  std::vector<ir::DType> dtypes = {ir::DType::Bool};  ///< By register number.
  std::vector<ir::Message> messages;
  std::vector<std::vector<int32_t>> tables;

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

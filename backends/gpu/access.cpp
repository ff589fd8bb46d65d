#include "backends/gpu/access.h"

#include <algorithm>

#include "backends/gpu/schedule.h"

namespace tilebound::gpu {
namespace {

using ir::DType;
using ir::OpKind;

constexpr int kWordBytes = 4;

}  // namespace

Registers drop_bits(ThreadBuilder& builder, Registers words, Register bits) {
  for (size_t k = 0; k + 1 < words.size(); ++k) {
    const Register high =
        builder.binary(OpKind::ShiftLeft, builder.cast(words[k + 1], DType::U64), 32);
    const Register pair = builder.binary(OpKind::Or, high, builder.cast(words[k], DType::U64));
    words[k] = builder.cast(
        builder.binary(OpKind::ShiftRight, pair, builder.cast(bits, DType::U64)), DType::U32);
  }
  words.pop_back();
  return words;
}

// Registers have no run-time index, so each bit of the skew takes a round of selects.
Registers drop_bytes(ThreadBuilder& builder, Registers words, Register skew, int element_bytes) {
  const size_t count = words.size() / 2;
  const int64_t unit_bits = element_bytes == 0 ? 4 : 8;
  const int64_t word = int64_t{8} * kWordBytes / unit_bits;
  for (size_t step = count / 2; step > 0; step /= 2) {
    const Register bit = builder.binary(OpKind::And, skew, static_cast<int64_t>(step) * word);
    const Register drops = builder.binary(OpKind::NotEqual, bit, 0);
    for (size_t k = 0; k < count + step; ++k) {
      words[k] = builder.select(drops, words[k + step], words[k]);
    }
  }
  words.resize(element_bytes < kWordBytes ? count + 1 : count);
  if (element_bytes >= kWordBytes) return words;
  const Register units = builder.binary(OpKind::And, skew, word - 1);
  return drop_bits(builder, std::move(words), builder.binary(OpKind::Mul, units, unit_bits));
}

AccessLowering::AccessLowering(Block& block, const ir::Op& op, const ir::Tensor& tensor,
                               const Layout& layout, Addressing addressing, MaskRegisters mask)
    : block_(block),
      builder_(block.builder),
      op_(op),
      access_(op.as<ir::Access>()),
      dtype_(tensor.dtype),
      addressing_(std::move(addressing)),
      lanes_(block, layout),
      presence_(block, lanes_, std::move(mask), access_.vector_axis) {
  const int bits = ir::bits_of(dtype_);
  const int64_t held = op.kind == OpKind::Atomic ? 1 : layout.run(access_.vector_axis);
  const int64_t aligned = layout.is_rotated ? 1 : access_.vector;
  int64_t length = std::min<int64_t>(held, 8 * kVectorBytes / bits);
  const bool is_packed_store = ir::is_packed(dtype_) && op.kind == OpKind::Store;
  finds_skew_ =
      !is_packed_store &&
      (layout.is_rotated || (op.kind == OpKind::Load && access_.align < length * bits / 8)) &&
      aligned < length && length * bits >= 8 * kWordBytes && is_long_row(access_, tensor);
  if (!finds_skew_) length = std::min(length, aligned);
  // Rows that overlap may each keep one half of a byte.
  const bool may_interleave =
      presence_.has_lanes() && single_row_axis(access_.shape) == ir::kNoAxis;
  if (is_packed_store && may_interleave) length = 1;
  run_bytes_ = length * bits / 8;
  runs_ = lanes_.slots().runs(access_.vector_axis, length);
}

AccessLowering::Place AccessLowering::place_of(size_t slot, const Lane& lane) {
  int64_t immediate = 0;
  Register address = addressing_.base;
  Register slot_offset = builder_.i64(0);
  for (size_t axis = 0; axis < lane.size(); ++axis) {
    const Register step = addressing_.steps[axis];
    const Register varying = builder_.cast(lane[axis].varying, DType::I64);
    address = builder_.add(address, builder_.binary(OpKind::Mul, varying, step));
    const Register fixed = builder_.binary(OpKind::Mul, step, lane[axis].fixed);
    const std::optional<ir::Bits> constant = builder_.constant_of(fixed);
    if (constant && *constant + (1U << 20) < 1U << 21) {  // It fits an instruction's immediate.
      immediate += static_cast<int64_t>(*constant);
    } else {
      slot_offset = builder_.add(slot_offset, fixed);
    }
  }
  if (!addressing_.offsets.empty()) address = builder_.add(address, addressing_.offsets[slot]);
  return {builder_.add(address, slot_offset), immediate};
}

Instruction AccessLowering::access_at(Place place, Register when) {
  auto& [address, immediate] = place;
  if (ir::is_packed(dtype_)) {
    address = builder_.binary(OpKind::ShiftRight,
                              builder_.binary(OpKind::Add, address, immediate & 1), 1);
    immediate >>= 1;
  }
  if (const std::optional<SharedPlace>& shared = addressing_.shared) {
    const Register offset =
        builder_.binary(OpKind::Add, builder_.cast(address, DType::I32), immediate);
    return {.operands = {shared->address(block_, offset)}, .when = when, .space = Space::Shared};
  }
  return {.operands = {address},
          .when = when,
          .immediate = immediate,
          .tensor = access_.tensor,
          .is_read_only = is_read_only_};
}

Instruction AccessLowering::access_to_run(const Run& run, Register when) {
  Place place = place_of(run[0], lanes_.unwrapped_lane(run[0]));
  if (op_.kind == OpKind::Load) {
    place.address = builder_.sub(place.address, builder_.cast(skew(), DType::I64));
  }
  return access_at(place, when);
}

Register AccessLowering::shift_in_byte(size_t slot) {
  const auto [address, immediate] = place_of(slot, lanes_.lane(slot));
  const Register half =
      builder_.binary(OpKind::Add, builder_.cast(address, DType::U32), immediate & 1);
  return builder_.binary(OpKind::Mul, builder_.binary(OpKind::And, half, 1), 4);
}

Register AccessLowering::load_lane(size_t slot, Register when) {
  Instruction access = access_at(place_of(slot, lanes_.lane(slot)), when);
  if (!ir::is_packed(dtype_)) return builder_.load(std::move(access), dtype_, 1)[0];
  const Register byte =
      builder_.cast(builder_.load(std::move(access), DType::U8, 1)[0], DType::U32);
  return builder_.pure(Code::Unpack, dtype_, 0,
                       {builder_.binary(OpKind::ShiftRight, byte, shift_in_byte(slot))});
}

void AccessLowering::store_lane(size_t slot, Register value, Register when) {
  const Instruction access = access_at(place_of(slot, lanes_.lane(slot)), when);
  if (!ir::is_packed(dtype_)) return write(access, {value});
  const auto in_place = [&](Register half) {
    return builder_.binary(OpKind::ShiftLeft, builder_.cast(half, DType::U32), shift_in_byte(slot));
  };
  const Register byte = builder_.cast(builder_.load(access, DType::U8, 1)[0], DType::U32);
  const Register others = builder_.binary(OpKind::Xor, in_place(builder_.i32(15)), 255);
  const Register own = in_place(builder_.compute(OpKind::Bitcast, DType::U4, {value}));
  const Register merged =
      builder_.binary(OpKind::Or, builder_.binary(OpKind::And, byte, others), own);
  write(access, {builder_.cast(merged, DType::U8)});
}

/// Runs lie whole vectors apart, so it is the same for all of them, in every thread.
Register AccessLowering::skew() {
  if (!finds_skew_) return builder_.i32(0);
  Register start = addressing_.base;
  if (!addressing_.offsets.empty()) start = builder_.add(start, addressing_.offsets[0]);
  start = builder_.cast(start, DType::I32);
  if (lanes_.layout().is_rotated) {
    start = builder_.sub(start, builder_.binary(OpKind::Mul, block_.phase, ir::bytes_of(dtype_)));
  }
  return builder_.binary(OpKind::And, start, std::ssize(runs_[0]) * ir::bytes_of(dtype_) - 1);
}

Register AccessLowering::is_whole(const Run& run) {
  if (!finds_skew_) return presence_.may_split(run) ? presence_.covers(run) : presence_.of(run[0]);
  if (op_.kind == OpKind::Store || presence_.has_lanes()) {
    return builder_.both(builder_.binary(OpKind::Equal, skew(), 0), presence_.covers(run));
  }
  const Register before = builder_.binary(OpKind::FloorDiv, skew(), ir::bytes_of(dtype_));
  const Register after =
      builder_.binary(OpKind::Mod, builder_.sub(builder_.i32(0), before), std::ssize(run));
  return presence_.covers(run, builder_.bounded(before, 0, std::ssize(run) - 1), after);
}

Register AccessLowering::may_cut_runs() {
  constexpr size_t kLeastRuns = 16;
  if (runs_.size() < kLeastRuns || finds_skew_) return builder_.boolean(true);
  return presence_.may_split_any(std::ssize(runs_[0]));
}

void AccessLowering::on_edge(const Run& run, Register is_whole, const ThreadBuilder::Body& body) {
  if (!finds_skew_ && !presence_.may_split(run)) return;
  builder_.branch(builder_.both(builder_.negation(is_whole), presence_.may_touch(run)), body);
}

void AccessLowering::shift_into_place(const std::vector<Registers>& loaded,
                                      const Registers& are_whole) {
  // A few at a time: all at once would double the registers of a long row.
  constexpr size_t kBatch = 4;
  for (size_t first = 0; first < runs_.size(); first += kBatch) {
    std::vector<Registers> following;
    for (size_t k = first; k < std::min(first + kBatch, runs_.size()); ++k) {
      Instruction next = access_to_run(runs_[k], are_whole[k]);
      next.immediate += run_bytes_;
      following.push_back(builder_.load(std::move(next), dtype_, runs_[k].size()));
    }
    for (size_t k = 0; k < following.size(); ++k) {
      Registers words = builder_.copy(loaded[first + k]);
      words.insert(words.end(), following[k].begin(), following[k].end());
      builder_.assign(loaded[first + k],
                      drop_bytes(builder_, words, skew(), ir::bits_of(dtype_) / 8));
    }
  }
}

Tile AccessLowering::load(bool is_read_only) {
  is_read_only_ = is_read_only;
  Tile tile{lanes_.layout(), Registers(lanes_.slots().size())};
  if (runs_[0].size() == 1) {
    for (const Run& run : runs_) tile.slots[run[0]] = load_lane(run[0], presence_.of(run[0]));
    return tile;
  }

  // Every whole run is on its way before any branch waits for memory.
  Registers are_whole;
  std::vector<Registers> loaded;
  for (const Run& run : runs_) {
    are_whole.push_back(is_whole(run));
    loaded.push_back(builder_.load(access_to_run(run, are_whole.back()), dtype_, run.size()));
    if (finds_skew_ || presence_.may_split(run)) loaded.back() = builder_.copy(loaded.back());
  }
  if (!presence_.has_lanes()) {
    builder_.branch(builder_.binary(OpKind::NotEqual, skew(), 0),
                    [&] { shift_into_place(loaded, are_whole); });
  }

  builder_.branch(may_cut_runs(), [&] {
    for (size_t r = 0; r < runs_.size(); ++r) {
      const Run& run = runs_[r];
      on_edge(run, are_whole[r], [&] {
        Registers elements;
        for (const size_t slot : run) elements.push_back(load_lane(slot, presence_.of(slot)));
        builder_.assign(loaded[r], builder_.pack(elements));
      });
    }
  });
  for (size_t r = 0; r < runs_.size(); ++r) {
    const Registers elements = builder_.unpack(loaded[r], dtype_);
    for (size_t k = 0; k < elements.size(); ++k) tile.slots[runs_[r][k]] = elements[k];
  }
  return tile;
}

void AccessLowering::write(Instruction access, const Registers& values) {
  access.code = Code::Store;
  access.operands.insert(access.operands.end(), values.begin(), values.end());
  builder_.emit(std::move(access));
}

void AccessLowering::store_halves_in_turn(const Tile& tile, Register is_writer) {
  for (const int shift : {0, 4}) {
    if (shift != 0) block_.shared.barrier();
    for (size_t slot = 0; slot < tile.slots.size(); ++slot) {
      const Register is_turn = builder_.binary(OpKind::Equal, shift_in_byte(slot), shift);
      store_lane(slot, tile.slots[slot],
                 builder_.both(builder_.both(is_writer, is_turn), presence_.of(slot)));
    }
  }
}

void AccessLowering::store(const Tile& tile) {
  const Register is_writer = block_.is_first_among(tile.layout.replica_mask());
  if (run_bytes_ == 0 && block_.threads > 1 && !access_.shape.empty()) {
    return store_halves_in_turn(tile, is_writer);
  }
  for (const Run& run : runs_) {
    const Registers words = builder_.pack(pick(tile.slots, run));
    const auto store_lanes = [&] {
      const Registers elements = builder_.unpack(words, dtype_);
      for (size_t k = 0; k < run.size(); ++k) {
        store_lane(run[k], elements[k], builder_.both(is_writer, presence_.of(run[k])));
      }
    };
    if (run.size() == 1) {
      store_lanes();
      continue;
    }
    const Register whole = is_whole(run);
    write(access_to_run(run, builder_.both(is_writer, whole)), words);
    on_edge(run, whole, store_lanes);
  }
}

Tile AccessLowering::atomic(const std::vector<Tile>& operands) {
  const Register is_writer = block_.is_first_among(lanes_.layout().replica_mask());
  Tile old{lanes_.layout()};
  for (const Run& run : runs_) {
    Instruction update = access_at(place_of(run[0], lanes_.lane(run[0])),
                                   builder_.both(is_writer, presence_.of(run[0])));
    update.code = Code::Atomic;
    update.atomic = access_.atomic;
    update.operands[0] = builder_.binary(OpKind::Add, update.operands[0], update.immediate);
    update.immediate = 0;
    for (const Tile& operand : operands) update.operands.push_back(operand.slots[run[0]]);
    old.slots.push_back(builder_.emit(std::move(update), {dtype_})[0]);
  }
  return old;
}

std::string AccessLowering::describe() const {
  std::string text = run_bytes_ == 0
                         ? fmt::format("{} x half a byte a thread", runs_.size())
                         : fmt::format("{} x {} bytes a thread", runs_.size(), run_bytes_);
  if (run_bytes_ == 0 && op_.kind == OpKind::Store) text += ", the low halves before the high ones";
  if (lanes_.layout().table) return text + "; the layout is a table, and moves lane by lane";
  if (finds_skew_) {
    text += lanes_.layout().is_rotated ? "; the row is rotated to its alignment at run time"
                                       : "; the row's alignment is found at run time";
    const bool shifts = op_.kind == OpKind::Load && !presence_.has_lanes();
    text += shifts ? ", or two aligned vectors are shifted together" : ", or moves lane by lane";
    return text + "; its head and tail move lane by lane";
  }
  if (presence_.may_split(runs_[0])) {
    text += "; a vector that crosses an edge moves lane by lane";
  } else if (!access_.mask.is_whole() && runs_[0].size() > 1) {
    text += "; no vector crosses an edge, so each takes one test";
  }
  if (run_bytes_ == kVectorBytes || access_.shape.empty()) return text;
  text += "; not wider, because ";
  if (op_.kind == OpKind::Atomic) return text + "an atomic takes one element";
  if (access_.vector_axis == ir::kNoAxis) return text + "no axis is known to be consecutive";
  if (access_.vector > std::ssize(runs_[0])) return text + "its layout has shorter runs";
  if (access_.vector * 2 > access_.shape[access_.vector_axis]) return text + "its rows are short";
  if (run_bytes_ == 0) return text + "a row may start in the middle of a byte";
  return text + fmt::format("its rows are only known to be aligned to {} bytes", access_.align);
}

}  // namespace tilebound::gpu

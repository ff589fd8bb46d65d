#include "backends/gpu/packed_rows.h"

#include "backends/gpu/schedule.h"
#include "backends/gpu/shared_tile.h"

namespace tilebound::gpu {
namespace {

using ir::DType;
using ir::OpKind;

constexpr int64_t kWordBytes = 4;
constexpr int64_t kWordLanes = 2 * kWordBytes;
constexpr int64_t kVectorLanes = 2 * int64_t{kVectorBytes};

class RowStorer {
 public:
  RowStorer(Block& block, const ir::Access& access, const Addressing& addressing,
            const MaskRegisters& mask)
      : block_(block),
        builder_(block.builder),
        access_(access),
        addressing_(addressing),
        mask_(mask),
        axis_(access.vector_axis),
        first_(mask.intervals[axis_].first),
        end_(mask.intervals[axis_].end),
        vectors_((access.shape[axis_] - 1) / kVectorLanes + 1),
        pitch_(vectors_ * kVectorBytes) {}

  void share(const Tile& tile) {
    const int64_t rows = ir::lane_count(access_.shape) / access_.shape[axis_];
    offset_ = block_.shared.reserve(rows * pitch_);
    const Lanes lanes(block_, tile.layout);
    const Register is_writer = block_.is_first_among(tile.layout.replica_mask());
    for (const Run& run :
         lanes.slots().runs(axis_, std::min(tile.layout.run(axis_), kVectorLanes))) {
      const Lane lane = lanes.lane(run[0]);
      const Register byte = builder_.binary(OpKind::FloorDiv, lane[axis_].varying, 2);
      Instruction store{.code = Code::Store,
                        .operands = {builder_.add(shared_row(lane), byte)},
                        .when = builder_.both(is_writer, lanes.exists(run[0])),
                        .immediate = offset_ + lane[axis_].fixed / 2,
                        .space = Space::Shared};
      for (const Register word : builder_.pack(pick(tile.slots, run)))
        store.operands.push_back(word);
      builder_.emit(std::move(store));
    }
    block_.shared.publish();
  }

  void store_vectors() {
    for_each_place(vectors_, [&](const Row& row, Register place) {
      const Register lane = builder_.add(past_boundary(builder_.sub(builder_.i32(0), row.half)),
                                         builder_.binary(OpKind::Mul, place, kVectorLanes));
      const Register is_whole = builder_.both(
          row.is_present, builder_.both(starts_from(builder_, {lane}, first_),
                                        ends_by(builder_, {lane}, kVectorLanes, end_)));
      write(row, lane, is_whole, read_vector(row, lane, is_whole));
    });
  }

  /// The first 16 places of a row are the bytes of the vector that its first lane cuts, and the
  /// next 16 those of the one that its end cuts.
  void store_ends(bool may_share_bytes) {
    std::vector<EndByte> high_halves;
    for_each_place(int64_t{2} * kVectorBytes, [&](const Row& row, Register place) {
      const EndByte byte = end_byte(row, place);
      write(row, byte.lane, builder_.both(byte.has_low, byte.has_high),
            {builder_.cast(byte.codes, DType::U8)});
      merge(byte, builder_.both(byte.has_low, builder_.negation(byte.has_high)), 0x0f);
      high_halves.push_back(byte);
    });
    if (may_share_bytes) block_.shared.barrier();
    for (const EndByte& byte : high_halves) {
      merge(byte, builder_.both(byte.has_high, builder_.negation(byte.has_low)), 0xf0);
    }
  }

 private:
  struct Row {
    Register is_present;
    Register start;   ///< The address of its lane 0, in half bytes.
    Register half;    ///< The low bits of that, as an i32.
    Register shared;  ///< Its address in shared memory, less `offset_`.
  };
  struct EndByte {
    Row row;
    Register lane;  ///< That of its low half.
    Register has_low;
    Register has_high;
    Register codes;
  };

  Register past_boundary(Register half) { return builder_.binary(OpKind::Mod, half, kVectorLanes); }

  Register shared_row(const Lane& lane) {
    Register number = builder_.i32(0);
    for (int axis = 0; axis < std::ssize(lane); ++axis) {
      if (axis == axis_) continue;
      number = builder_.add(builder_.binary(OpKind::Mul, number, access_.shape[axis]),
                            block_.value_of(lane[axis]));
    }
    return builder_.add(block_.shared_base, builder_.binary(OpKind::Mul, number, pitch_));
  }

  /// Deals `count` places of every row out to the threads.
  void for_each_place(int64_t count, const std::function<void(const Row&, Register)>& visit) {
    ir::Shape shape = access_.shape;
    shape[axis_] = count;
    const Lanes lanes(block_, blocked_layout(shape, axis_, 1, block_.threads, block_.wave_size));
    MaskRegisters rows = mask_;
    rows.intervals[axis_] = {builder_.i32(0), builder_.i32(count)};
    const Presence presence(block_, lanes, std::move(rows), axis_);
    const Register is_writer = block_.is_first_among(lanes.layout().replica_mask());
    for (size_t slot = 0; slot < lanes.slots().size(); ++slot) {
      const Lane lane = lanes.lane(slot);
      Register start = addressing_.base;
      for (int axis = 0; axis < std::ssize(lane); ++axis) {
        if (axis == axis_) continue;
        const Register number = builder_.cast(block_.value_of(lane[axis]), DType::I64);
        start = builder_.add(start, builder_.binary(OpKind::Mul, number, addressing_.steps[axis]));
      }
      visit({builder_.both(is_writer, presence.of(slot)), start, builder_.cast(start, DType::I32),
             shared_row(lane)},
            block_.value_of(lane[axis_]));
    }
  }

  EndByte end_byte(const Row& row, Register place) {
    // The vectors cover the lanes from `low` to `high`, if that is greater.
    const Register low = builder_.add(
        first_, past_boundary(builder_.sub(builder_.i32(0), builder_.add(row.half, first_))));
    const Register high = builder_.sub(end_, past_boundary(builder_.add(row.half, end_)));
    const Register is_head = builder_.binary(OpKind::Less, place, kVectorBytes);
    const Register from = builder_.select(is_head, first_, builder_.binary(OpKind::Max, low, high));
    const Register until = builder_.select(is_head, builder_.binary(OpKind::Min, low, end_), end_);
    const Register lane = builder_.add(
        builder_.binary(OpKind::Sub, builder_.select(is_head, low, high), kVectorLanes),
        builder_.binary(OpKind::Mul, place, 2));
    const auto has = [&](int64_t half) {
      return builder_.both(row.is_present,
                           builder_.both(starts_from(builder_, {lane, half}, from),
                                         ends_by(builder_, {lane, half}, 1, until)));
    };
    const Register high_code = read_code(row, builder_.binary(OpKind::Add, lane, 1), has(1));
    return {row, lane, has(0), has(1),
            builder_.binary(OpKind::Or, read_code(row, lane, has(0)),
                            builder_.binary(OpKind::ShiftLeft, high_code, 4))};
  }

  Register read(const Row& row, Register byte, int64_t immediate, DType dtype, Register when) {
    return builder_.load({.operands = {builder_.add(row.shared, byte)},
                          .when = when,
                          .immediate = offset_ + immediate,
                          .space = Space::Shared},
                         dtype, 1)[0];
  }

  /// As a u32.
  Register read_code(const Row& row, Register lane, Register when) {
    const Register byte = read(row, builder_.binary(OpKind::FloorDiv, lane, 2), 0, DType::U8, when);
    const Register shift = builder_.binary(OpKind::Mul, builder_.binary(OpKind::And, lane, 1), 4);
    return builder_.binary(OpKind::And,
                           builder_.binary(OpKind::ShiftRight, builder_.cast(byte, DType::U32),
                                           builder_.cast(shift, DType::U32)),
                           15);
  }

  Registers read_vector(const Row& row, Register lane, Register when) {
    const Register skew = builder_.binary(OpKind::Mod, lane, kWordLanes);
    const Register byte = builder_.binary(OpKind::FloorDiv, builder_.sub(lane, skew), 2);
    Registers words;
    for (int64_t next = 0; next <= kVectorBytes; next += kWordBytes) {
      if (next == kVectorBytes)
        when = builder_.both(when, builder_.binary(OpKind::NotEqual, skew, 0));
      words.push_back(read(row, byte, next, DType::U32, when));
    }
    return drop_bits(builder_, std::move(words), builder_.binary(OpKind::Mul, skew, 4));
  }

  Instruction access_at(const Row& row, Register lane, Register when) {
    const Register half = builder_.add(row.start, builder_.cast(lane, DType::I64));
    return {.operands = {builder_.binary(OpKind::ShiftRight, half, 1)},
            .when = when,
            .tensor = access_.tensor};
  }

  void write(const Row& row, Register lane, Register when, const Registers& values) {
    Instruction store = access_at(row, lane, when);
    store.code = Code::Store;
    store.operands.insert(store.operands.end(), values.begin(), values.end());
    builder_.emit(std::move(store));
  }

  /// Stores the `bits` of one half, and keeps the other.
  void merge(const EndByte& byte, Register when, int64_t bits) {
    const Register old = builder_.cast(
        builder_.load(access_at(byte.row, byte.lane, when), DType::U8, 1)[0], DType::U32);
    const Register merged =
        builder_.binary(OpKind::Or, builder_.binary(OpKind::And, old, bits ^ 0xff),
                        builder_.binary(OpKind::And, byte.codes, bits));
    write(byte.row, byte.lane, when, {builder_.cast(merged, DType::U8)});
  }

  Block& block_;
  ThreadBuilder& builder_;
  const ir::Access& access_;
  const Addressing& addressing_;
  const MaskRegisters& mask_;
  int axis_;
  Register first_;  ///< The mask's lanes of each row.
  Register end_;
  int64_t vectors_;  ///< The most that fit a row.
  int64_t pitch_;    ///< The bytes from row to row in shared memory.
  int64_t offset_ = 0;
};

}  // namespace

std::string store_by_address(Block& block, const ir::Access& access, const Addressing& addressing,
                             const MaskRegisters& mask, Tile tile) {
  const int axis = access.vector_axis;
  // Threads must fill whole bytes of shared memory, and whole words by the end of a row.
  const int64_t least_run = access.shape[axis] % kWordLanes == 0 ? 2 : kWordLanes;
  if (!tile.layout.is_linear() || tile.layout.run(axis) < least_run) {
    tile = redistribute(
        block, tile,
        blocked_layout(access.shape, axis, kWordLanes, block.threads, block.wave_size));
  }
  RowStorer storer(block, access, addressing, mask);
  storer.share(tile);
  storer.store_vectors();
  const bool may_share_bytes = access.vector == 1 && single_row_axis(access.shape) == ir::kNoAxis;
  storer.store_ends(may_share_bytes);
  std::string text =
      "16 bytes at a time, dealt out by address through shared memory; each byte at a row's ends "
      "has a thread";
  return may_share_bytes ? text + ", and rows that share one take turns" : text;
}

}  // namespace tilebound::gpu

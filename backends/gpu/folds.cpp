#include "backends/gpu/folds.h"

#include <algorithm>
#include <map>

#include "backends/gpu/shared_tile.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::gpu {
namespace {

using ir::OpKind;

Register identity(ThreadBuilder& builder, OpKind combiner, Register like) {
  const ir::DType dtype = builder.dtype_of(like);
  return builder.constant(dtype, ir::identity_of(combiner, dtype));
}

Register fold_in_thread(ThreadBuilder& builder, OpKind combiner, const Registers& values,
                        size_t most_chains = 4) {
  Registers chains(values.data(), values.data() + std::min(most_chains, values.size()));
  for (size_t k = chains.size(); k < values.size(); ++k) {
    Register& chain = chains[k % chains.size()];
    chain = builder.binary(combiner, chain, values[k]);
  }
  for (; chains.size() > 1; chains.pop_back()) {
    Register& chain = chains[chains.size() / 2 - 1];
    chain = builder.binary(combiner, chain, chains.back());
  }
  return chains[0];
}

/// Folds each row of a thread's slots. A run is folded as if it were whole, and again only if an
/// edge cuts it: that leaves the tile's own registers as they are, for its other uses.
Registers fold_slots(Block& block, const Tile& tile, MaskRegisters mask, const ir::Fold& fold) {
  ThreadBuilder& builder = block.builder;
  const Lanes lanes(block, tile.layout);
  const Presence presence(block, lanes, std::move(mask), fold.axis);
  const Register filler = identity(builder, fold.combiner, tile.slots[0]);
  const int64_t length = presence.run_to_test();
  Registers folded;
  for (const Run& row : lanes.slots().runs(fold.axis, std::ssize(lanes.slots().along(fold.axis)))) {
    Registers parts;
    for (auto first = row.begin(); first != row.end(); first += length) {
      const Run run(first, first + length);
      const auto fold_run = [&](const Registers& values) {
        return Registers{fold_in_thread(builder, fold.combiner, values, 1)};
      };
      parts.push_back(presence.with_filler(run, tile.slots, filler, fold_run)[0]);
    }
    folded.push_back(fold_in_thread(builder, fold.combiner, parts));
  }
  return folded;
}

Register from_partner_in_wave(ThreadBuilder& builder, Register value, size_t thread_bit) {
  return builder.emit(
      {.code = Code::ShuffleXor, .operands = {value}, .immediate = int64_t{1} << thread_bit},
      {builder.dtype_of(value)})[0];
}

/// The values of the thread whose number differs in one bit.
Registers from_partner(Block& block, const Registers& values, size_t thread_bit) {
  ThreadBuilder& builder = block.builder;
  Registers partners;
  if (1 << thread_bit < block.wave_size) {
    for (const Register value : values) {
      partners.push_back(from_partner_in_wave(builder, value, thread_bit));
    }
    return partners;
  }
  const ir::Shape shape = {std::ssize(values), block.threads};
  Layout by_thread{shape};
  for (int bit = 0; bit < bits_for(block.threads); ++bit) by_thread.threads.push_back({1, bit});
  SharedTile shared = share(block, {by_thread, values});
  const Register partner = builder.binary(OpKind::Xor, block.thread, int64_t{1} << thread_bit);
  for (int64_t k = 0; k < shape[0]; ++k) {
    partners.push_back(shared.read({{builder.i32(0), k}, {partner}}, 1, builder.boolean(true))[0]);
  }
  return partners;
}

/// Each wave has its share of every result. They become a last axis, which one thread then holds.
Tile fold_across_waves(Block& block, const Tile& partial, OpKind combiner,
                       const std::vector<size_t>& thread_bits) {
  const int axis = partial.layout.rank();
  const int64_t waves = int64_t{1} << thread_bits.size();
  Layout gathered = partial.layout;
  gathered.shape.push_back(waves);
  Layout spread = gathered;
  for (size_t k = 0; k < thread_bits.size(); ++k) {
    spread.threads[thread_bits[k]] = {axis, static_cast<int>(k)};
  }
  SharedTile shared(block, block.builder.dtype_of(partial.slots[0]), gathered.shape, axis);
  shared.place(block.shared.reserve(shared.bytes()));
  shared.write({spread, partial.slots});
  block.shared.publish();

  const Tile all = shared.read(gathered);
  Tile result{partial.layout};
  for (const std::vector<size_t>& run : Slots(gathered).runs(axis, waves)) {
    result.slots.push_back(fold_in_thread(block.builder, combiner, pick(all.slots, run)));
  }
  return result;
}

/// A scan over whole runs, by one step for each bit of the lane's number, from the lowest. Before
/// the step for a bit, `totals` has the fold of the group of runs that agree in it and above, and
/// `before` that of the group's earlier runs. Surplus lanes come last, so they reach no other.
class RunScan {
 public:
  RunScan(Block& block, OpKind combiner, Registers totals)
      : block_(block), combiner_(combiner), totals_(std::move(totals)), before_(totals_.size()) {}

  void step_between_threads(size_t thread_bit) {
    Registers distinct = totals_;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    const Registers partners = from_partner(block_, distinct, thread_bit);
    ThreadBuilder& builder = block_.builder;
    const Register is_earlier = block_.is_first_among(1 << thread_bit);
    for (size_t run = 0; run < totals_.size(); ++run) {
      const Register partner =
          partners[std::ranges::lower_bound(distinct, totals_[run]) - distinct.begin()];
      before_[run] = combine(
          builder.select(is_earlier, identity(builder, combiner_, partner), partner), before_[run]);
      totals_[run] = combine(partner, totals_[run]);
    }
  }

  /// Each pair is an earlier run and a later one.
  void step_within_thread(const std::vector<std::pair<size_t, size_t>>& pairs) {
    for (const auto& [earlier, later] : pairs) {
      before_[later] = combine(totals_[earlier], before_[later]);
      totals_[earlier] = totals_[later] = combine(totals_[earlier], totals_[later]);
    }
  }

  /// Adds to `value` everything before its run.
  Register complete(size_t run, Register value) { return combine(value, before_[run]); }

 private:
  Register combine(Register a, Register b) {
    if (!b) return a;
    return block_.builder.compute(combiner_, block_.builder.dtype_of(a), {a, b},
                                  Rounding::Separate);
  }

  Block& block_;
  OpKind combiner_;
  Registers totals_;
  Registers before_;
};

/// Contracts `depth` lanes, from `first` on.
Tile dot_of_part(Block& block, const Tile& a, const Tile& b, const Tile& addend, int64_t first,
                 int64_t depth) {
  ThreadBuilder& builder = block.builder;
  const ir::DType dtype = builder.dtype_of(addend.slots[0]);
  // Both have the contracted axis outermost, so a step of the loop reads along a row of each.
  SharedTile left(block, builder.dtype_of(a.slots[0]), {a.layout.shape[0], depth}, 0);
  SharedTile right(block, builder.dtype_of(b.slots[0]), {depth, b.layout.shape[1]}, 1);
  const int64_t left_bytes = (left.bytes() + 15) / 16 * 16;
  const int64_t offset = block.shared.reserve(left_bytes + right.bytes());
  left.place(offset);
  right.place(offset + left_bytes);
  left.write(a, 1, -first);
  right.write(b, 0, -first);
  block.shared.publish();

  const Lanes lanes(block, addend.layout);
  const Slots& slots = lanes.slots();
  /// The operand's lanes that this thread needs at step `k`, along its free axis.
  const auto read_line = [&](SharedTile& operand, int axis, Register k) {
    const int64_t length = operand.run_in(addend.layout);
    Registers line;
    for (size_t index = 0; index < slots.along(axis).size(); index += length) {
      Lane lane = lanes.lane(index * slots.stride(axis));
      lane[1 - axis] = {k};
      const Register exists =
          ends_by(builder, lane[axis], 1, builder.i32(addend.layout.shape[axis]));
      for (const Register value : operand.read(lane, length, exists)) {
        line.push_back(builder.cast(value, dtype));
      }
    }
    return line;
  };

  const Registers sums = builder.copy(addend.slots);
  const Registers step = builder.copy({builder.i32(0)});
  builder.loop([&] {
    const Register k = builder.copy(step)[0];
    const Registers rows = read_line(left, 0, k);
    const Registers columns = read_line(right, 1, k);
    Registers next = builder.copy(sums);
    for (size_t slot = 0; slot < next.size(); ++slot) {
      next[slot] = builder.compute(
          OpKind::Fma, dtype,
          {rows[slot / columns.size()], columns[slot % columns.size()], next[slot]});
    }
    builder.assign(sums, next);
    builder.assign(step, {builder.binary(OpKind::Add, k, 1)});
    builder.leave_if(builder.binary(OpKind::Equal, k, depth - 1), Code::Break);
  });
  return {addend.layout, sums};
}

}  // namespace

Tile reduce(Block& block, const Tile& tile, MaskRegisters mask, const ir::Fold& fold) {
  ThreadBuilder& builder = block.builder;
  Tile result{without_axis(tile.layout, fold.axis), fold_slots(block, tile, std::move(mask), fold)};
  std::vector<size_t> wave_bits;
  for (size_t bit = 0; bit < tile.layout.threads.size(); ++bit) {
    if (tile.layout.threads[bit].axis != fold.axis) continue;
    if (1 << bit >= block.wave_size) {
      wave_bits.push_back(bit);
      continue;
    }
    // Partners must get the same bits, or a branch on the result would part them.
    for (Register& value : result.slots) {
      value =
          builder.compute(fold.combiner, builder.dtype_of(value),
                          {value, from_partner_in_wave(builder, value, bit)}, Rounding::Separate);
    }
  }
  return wave_bits.empty() ? result : fold_across_waves(block, result, fold.combiner, wave_bits);
}

Tile scan(Block& block, const Tile& tile, const ir::Fold& fold) {
  const Layout& layout = tile.layout;
  const Slots slots(layout);
  const int64_t length = layout.run(fold.axis);
  const std::vector<std::vector<size_t>> runs = slots.runs(fold.axis, length);
  Tile result = tile;
  Registers totals;
  std::map<Position, size_t> run_at;
  for (const std::vector<size_t>& run : runs) {
    for (size_t k = 1; k < run.size(); ++k) {
      result.slots[run[k]] =
          block.builder.binary(fold.combiner, result.slots[run[k - 1]], tile.slots[run[k]]);
    }
    run_at.emplace(slots.position(run[0]), totals.size());
    totals.push_back(result.slots[run.back()]);
  }

  RunScan across(block, fold.combiner, std::move(totals));
  for (int bit = bits_for(length); bit < bits_for(layout.shape[fold.axis]); ++bit) {
    const auto thread_bit = std::ranges::find(layout.threads, LaneBit{fold.axis, bit});
    if (thread_bit != layout.threads.end()) {
      across.step_between_threads(thread_bit - layout.threads.begin());
      continue;
    }
    std::vector<std::pair<size_t, size_t>> pairs;
    for (const auto& [position, run] : run_at) {
      Position earlier = position;
      earlier[fold.axis] &= ~(int64_t{1} << bit);
      if (earlier != position) pairs.emplace_back(run_at.at(earlier), run);
    }
    across.step_within_thread(pairs);
  }
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const size_t slot : runs[run])
      result.slots[slot] = across.complete(run, result.slots[slot]);
  }
  return result;
}

Tile dot(Block& block, const Tile& a, const Tile& b, const Tile& addend) {
  constexpr int64_t kLeastPart = 8;
  const int64_t depth = a.layout.shape[1];
  const int64_t lines = a.layout.shape[0] + b.layout.shape[1];
  const int64_t part = block.shared.part_that_fits(
      depth, lines * ir::bytes_of(block.builder.dtype_of(a.slots[0])), kLeastPart);
  Tile sums = addend;
  for (int64_t first = 0; first < depth; first += part) {
    sums = dot_of_part(block, a, b, sums, first, part);
  }
  return sums;
}

}  // namespace tilebound::gpu

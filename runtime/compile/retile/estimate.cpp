// A block takes its multiply-adds over its tile's speed, absent lanes included, and a grid takes
// that for each round of blocks. So large tiles win on a large grid, and lose where they would
// leave the device idle or hang far over an edge.
#include "runtime/compile/retile/estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/compile/limits.h"
#include "runtime/compile/retile/uneven.h"
#include "runtime/plan/outline.h"
#include "runtime/plan/rewriter.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;
using ir::Value;

/// Multiply-adds. A smaller launch is over before its tile matters, and is not worth more code.
constexpr double kLeastWork = 1 << 26;
/// For a loop whose count the host does not know.
constexpr double kAssumedTrips = 8;
/// A grid that is mostly absent lanes is bound by memory, where a tile's speed means nothing.
constexpr double kMostGrowth = 1.5;
/// Another tile must win by this factor.
constexpr double kMargin = 1.02;
/// A part takes longer than a block of its shape, as it runs the whole tile's epilogue.
constexpr double kCutting = 1.05;
/// Beside a shared trip of an uneven loop, what an odd one takes.
constexpr double kOddTrip = 1.5;

/// Null if the range keeps its step.
const Tiling::Step* change_of(const ir::Range& range, const Tiling& tiling) {
  const auto found = std::ranges::find(
      tiling.steps, &range, [](const Tiling::Step& each) { return &each.flow->range(); });
  return found != tiling.steps.end() ? &*found : nullptr;
}

double growth_of(const ir::Range& range, const Tiling& tiling) {
  const Tiling::Step* change = change_of(range, tiling);
  return change == nullptr
             ? 1
             : static_cast<double>(change->step) / static_cast<double>(change->flow->step());
}

class Estimator : public plan::Rewriter {
 public:
  Estimator(const plan::Structure& structure, const std::deque<Tilings>& loops)
      : Rewriter(structure.program()), structure_(structure), loops_(loops) {}

 private:
  void enter(const ir::Op* owner) override {
    if (owner == nullptr)
      parallel_ =
          builder().cast(builder().input(ir::DType::I64, "parallel_blocks"), ir::DType::F64);
  }

  void rewrite(const ir::Op& op) override {
    if (op.kind != BlockLoop) return copy(op);
    for (const Tilings& tilings : loops_) {
      if (&tilings.block_loop() != &op) continue;
      for (const Tiling& other : tilings.others()) {
        const Value saved = saving(tilings, other);
        result().body.yields.push_back(saved);
      }
    }
  }

  Value saving(const Tilings& tilings, const Tiling& other) {
    const Tiling& written = tilings.written();
    const auto& grid = tilings.block_loop().as<ir::Grid>();
    Value work = times(depth(tilings, written), area(written));
    for (const ir::Range& range : grid.ranges) work = times(work, trips(range));
    const Value is_large = builder().binary(LessEqual, number(kLeastWork), work);

    const auto lanes = [&](const Tiling& tiling) {
      return times(blocks(grid, tiling), area(tiling));
    };
    const Value is_tight =
        builder().binary(LessEqual, lanes(other), times(lanes(written), number(kMostGrowth)));

    const auto time = [&](const Tiling& tiling) {
      return times(rounds(grid, tiling), depth(tilings, tiling));
    };
    const Value saved = builder().binary(Sub, time(written), times(time(other), number(kMargin)));
    return builder().select(builder().binary(And, is_large, is_tight), saved, number(0));
  }

  /// The time of all of them, for each lane of depth.
  Value rounds(const ir::Grid& grid, const Tiling& tiling) {
    const auto lanes = static_cast<double>(tiling.tile.area());
    const Value all = blocks(grid, tiling);
    const Value earlier = builder().binary(Sub, divided_up(all, parallel_), number(1));
    const Value left = builder().binary(Sub, all, times(earlier, parallel_));
    const Value is_cut = builder().binary(LessEqual, times(left, number(tiling.parts)), parallel_);
    const double whole = lanes / tiling.speed;
    const double part = std::min(whole, kCutting * lanes / tiling.parts / tiling.part_speed);
    return builder().binary(Add, times(earlier, number(whole)),
                            builder().select(is_cut, number(part), number(whole)));
  }

  Value blocks(const ir::Grid& grid, const Tiling& tiling) {
    Value all = number(1);
    for (const ir::Range& range : grid.ranges) all = times(all, count(range, tiling));
    return all;
  }

  /// The lanes that a block contracts in all its trips.
  Value depth(const Tilings& tilings, const Tiling& tiling) {
    Value all = number(static_cast<double>(tiling.tile.depth));
    const ir::Op* loop = &tilings.product();
    while ((loop = structure_.loop_around(structure_.scope_of(*loop)))->kind != BlockLoop) {
      const LaneFlow* flow = tilings.uneven_under(*loop);
      all = times(all, loop->kind != For ? number(kAssumedTrips)
                       : flow != nullptr ? uneven_count(*flow, loop->as<ir::Range>(), tiling)
                                         : count(loop->as<ir::Range>(), tiling));
    }
    return all;
  }

  Value count(const ir::Range& range, const Tiling& tiling) {
    const auto is_known = [&](Value part) { return structure_.is_top_level(part); };
    if (!std::ranges::all_of(std::array{range.start, range.stop, range.step, range.count},
                             is_known))
      return number(kAssumedTrips / growth_of(range, tiling));
    const Tiling::Step* change = change_of(range, tiling);
    if (change == nullptr) return real(range.count);
    return divided_up(span(range), number(static_cast<double>(change->step)));
  }

  /// The trips of the block in the middle of the grid, with more for the odd ones.
  Value uneven_count(const LaneFlow& flow, const ir::Range& range, const Tiling& tiling) {
    const double merged = std::ceil(growth_of(flow.range(), tiling));
    const double growth = growth_of(range, tiling);
    const auto own = static_cast<double>(flow.step());
    const Value half = divided_up(span(flow.range()), number(2 * merged * own));
    const Value first =
        builder().binary(Add, real(flow.range().start),
                         times(builder().binary(Sub, half, number(1)), number(merged * own)));
    const Value last = builder().binary(Add, first, number((merged - 1) * own));
    const Value pace = times(real(range.step), number(growth));
    std::vector<Value> ends;  // In trips, where the first and the last block start and stop.
    for (const Value bound : {range.start, range.stop}) {
      for (const Value origin : {first, last}) {
        const Value guessed = guess(flow, bound, builder().cast(origin, ir::DType::I64));
        if (!guessed) return number(kAssumedTrips * merged / growth);
        ends.push_back(divided_up(builder().cast(guessed, ir::DType::F64), pace));
      }
    }
    const auto apart = [&](Value a, Value b) {
      return builder().unary(Abs, builder().binary(Sub, a, b));
    };
    const Value odd = builder().binary(Add, apart(ends[0], ends[1]), apart(ends[2], ends[3]));
    const Value shared = builder().binary(Sub, builder().binary(Min, ends[2], ends[3]),
                                          builder().binary(Max, ends[0], ends[1]));
    return builder().binary(Max, builder().binary(Add, shared, times(odd, number(kOddTrip))),
                            number(1));
  }

  /// A bound in the block at `origin`, or no value. What only a block knows is left out of a sum,
  /// and is taken not to limit it.
  Value guess(const LaneFlow& flow, Value bound, Value origin) {
    std::map<Value, Value> values = {{flow.coordinate(), origin}};
    const auto find = [&](Value value) {
      return structure_.is_top_level(value) ? mapped(value) : values[value];
    };
    const std::vector<const ir::Op*> ops = drifting_ops(flow, bound).value();
    for (const ir::Op* op : ops) {
      std::vector<Value> known;
      for (const Value operand : op->operands) {
        if (find(operand)) known.push_back(find(operand));
      }
      const bool passes_on = op->kind == Add || op->kind == Min || op->kind == Max ||
                             (op->kind == Sub && find(op->operands[0]));
      if (known.size() == op->operands.size()) {
        values[op->result()] = builder().pure(op->kind, known, source().type_of(op->result()));
      } else if (passes_on && !known.empty()) {
        values[op->result()] = known[0];
      } else {
        return {};
      }
    }
    return find(bound);
  }

  /// With the last one as a fraction.
  Value trips(const ir::Range& range) {
    const Value exact = builder().binary(Div, span(range), real(range.step));
    return builder().binary(Min, builder().binary(Max, exact, number(0)), real(range.count));
  }

  Value span(const ir::Range& range) {
    return builder().binary(Sub, real(range.stop), real(range.start));
  }
  Value divided_up(Value a, Value b) { return builder().unary(Ceil, builder().binary(Div, a, b)); }
  Value area(const Tiling& tiling) { return number(static_cast<double>(tiling.tile.area())); }
  Value number(double value) {
    return builder().constant(ir::DType::F64, std::bit_cast<ir::Bits>(value));
  }
  Value real(Value integer) { return builder().cast(mapped(integer), ir::DType::F64); }
  Value times(Value a, Value b) { return builder().binary(Mul, a, b); }

  const plan::Structure& structure_;
  const std::deque<Tilings>& loops_;
  Value parallel_;
};

}  // namespace

ir::Program estimate_savings(const plan::Structure& structure, const std::deque<Tilings>& loops) {
  const ir::Program program = Estimator(structure, loops).run();
  return plan::host_part(program, program.body.yields);
}

void run_estimate(const ir::ScalarProgram& estimate, const Occasion& occasion,
                  std::span<double> savings) {
  std::array<ir::Bits, kMaxInputs + 1> inputs;
  *std::ranges::copy(occasion.inputs, inputs.begin()).out = std::max<size_t>(
      occasion.parallel_blocks != 0 ? occasion.parallel_blocks : occasion.backend.parallel_blocks,
      1);
  std::array<ir::Bits, kMostSavings> bits;
  estimate.run({inputs.data(), occasion.inputs.size() + 1}, {bits.data(), savings.size()});
  for (size_t k = 0; k < savings.size(); ++k) savings[k] = std::bit_cast<double>(bits[k]);
}

}  // namespace tilebound::compile::retile

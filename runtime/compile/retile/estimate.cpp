// A block takes its multiply-adds over its tile's speed, absent lanes included, and a grid takes
// that for each round of blocks. So large tiles win on a large grid, and lose where they would
// leave the device idle or hang far over an edge.
#include "runtime/compile/retile/estimate.h"

#include <algorithm>
#include <bit>

#include "runtime/compile/limits.h"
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
/// A part takes a little longer than a block of its shape.
constexpr double kCutting = 1.01;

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
    Value depth = number(static_cast<double>(written.tile.depth));
    for (const ir::Op* loop = structure_.loop_around(structure_.scope_of(tilings.product()));
         loop->kind != BlockLoop; loop = structure_.loop_around(structure_.scope_of(*loop))) {
      const bool is_known =
          loop->kind == For && structure_.is_top_level(loop->as<ir::Range>().count);
      depth = times(depth, is_known ? real(loop->as<ir::Range>().count) : number(kAssumedTrips));
    }
    Value work = times(depth, area(written));
    for (const ir::Range& range : grid.ranges) work = times(work, trips(range));

    const auto lanes = [&](const Tiling& tiling) {
      return times(blocks(grid, tiling), area(tiling));
    };
    const Value saved =
        builder().binary(Sub, time(grid, written), times(time(grid, other), number(kMargin)));
    const Value is_large = builder().binary(LessEqual, number(kLeastWork), work);
    const Value is_tight =
        builder().binary(LessEqual, lanes(other), times(lanes(written), number(kMostGrowth)));
    return builder().select(builder().binary(And, is_large, is_tight), times(depth, saved),
                            number(0));
  }

  /// For each lane of depth.
  Value time(const ir::Grid& grid, const Tiling& tiling) {
    const auto lanes = static_cast<double>(tiling.tile.area());
    const Value all = blocks(grid, tiling);
    const Value whole_rounds = builder().binary(
        Sub, builder().unary(Ceil, builder().binary(Div, all, parallel_)), number(1));
    const Value left = builder().binary(Sub, all, times(whole_rounds, parallel_));
    const Value is_cut = builder().binary(LessEqual, times(left, number(tiling.parts)), parallel_);
    const Value round = number(lanes / tiling.speed);
    const double part = kCutting * lanes / tiling.parts / tiling.part_speed;
    const Value last = builder().select(is_cut, builder().binary(Min, round, number(part)), round);
    return builder().binary(Add, times(whole_rounds, round), last);
  }

  Value blocks(const ir::Grid& grid, const Tiling& tiling) {
    Value all = number(1);
    for (const ir::Range& range : grid.ranges) {
      Value count = real(range.count);
      for (const auto [flow, step] : tiling.steps) {
        if (&flow->range() != &range) continue;
        const Value covered = times(trips(range), number(static_cast<double>(flow->step())));
        count = builder().unary(Ceil,
                                builder().binary(Div, covered, number(static_cast<double>(step))));
      }
      all = times(all, count);
    }
    return all;
  }

  /// With the last one as a fraction.
  Value trips(const ir::Range& range) {
    const Value span = builder().binary(Sub, real(range.stop), real(range.start));
    const Value exact =
        builder().binary(Max, builder().binary(Div, span, real(range.step)), number(0));
    return builder().binary(Min, exact, real(range.count));
  }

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

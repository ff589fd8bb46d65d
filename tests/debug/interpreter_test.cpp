// Programs that no plan would write, each of which the interpreter must catch.
#include "backends/debug/interpreter.h"

#include <gmock/gmock.h>

#include <numeric>

#include "runtime/ir/builder.h"

namespace tilebound::debug {
namespace {

using ir::Access;
using ir::DType;
using ir::OpKind;
using ir::Value;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// One block loop over `y: InOut[i32, 1]`, which has 10 elements and `i` for a coordinate.
class Interpreter : public testing::Test {
 protected:
  void open_grid(int64_t stop, int64_t step, int64_t element_stride = 1) {
    length = b.integer(10);
    stride = b.integer(element_stride);
    program.tensors.push_back({"y", DType::I32, ir::Tensor::Kind::InOut, {}, {length}, {stride}});
    grid.ranges = {b.range("i", b.integer(0), b.integer(stop), b.integer(step))};
    i = b.open({ir::Type{}})[0];
  }

  /// y[start:start+4], with the mask that it needs.
  Access tile_at(Value start) {
    const Value left = b.binary(OpKind::Max, b.binary(OpKind::Sub, length, start), b.integer(0));
    return {.shape = {4},
            .axes = {{{start, 0, 1, b.integer(0), length}, stride}},
            .mask = {.intervals = {{.end = b.binary(OpKind::Min, left, b.integer(4))}}}};
  }

  Value ones() { return b.broadcast(b.constant(DType::I32, 1), {4}); }
  void store(const Access& access) { b.add(OpKind::Store, {ones()}, {}, access); }
  void load(const Access& access) { b.add(OpKind::Load, {}, {{DType::I32, {4}}}, access); }
  void add(const Access& access) { b.add(OpKind::Atomic, {ones()}, {{DType::I32, {4}}}, access); }

  /// The error's report, or nothing.
  std::string run(int first_element = 0) {
    b.add(OpKind::BlockLoop, {}, {}, grid, {b.close({})});
    const auto address = reinterpret_cast<uint64_t>(&memory.at(first_element));
    try {
      fault = interpret(program, {.slots = &address, .slot_count = 1});
    } catch (const Error& error) {
      return error.render("k.tb", "");
    }
    return "";
  }

  ir::Program program;
  ir::Builder b{program};
  ir::Grid grid;
  Value length;
  Value stride;
  Value i;
  alignas(16) std::array<int32_t, 12> memory = {};
  sdk::Fault fault{};
};

TEST_F(Interpreter, StoresOnlyTheLanesOfTheMask) {
  open_grid(10, 4);
  store(tile_at(i));
  EXPECT_EQ(run(), "");
  EXPECT_THAT(memory, ElementsAre(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0));
}

TEST_F(Interpreter, FindsAMaskThatIsTooWide) {
  open_grid(10, 4);
  Access access = tile_at(i);
  access.mask = {};
  store(access);
  EXPECT_THAT(run(), AllOf(HasSubstr("internal"), HasSubstr("block i=8, lane [2] is outside")));
  EXPECT_EQ(memory[10], 0);
}

TEST_F(Interpreter, FindsAMaskThatIsTooNarrow) {
  open_grid(1, 1);
  Access access = tile_at(i);
  access.mask.intervals[0].first = b.integer(1);
  load(access);
  EXPECT_THAT(run(), HasSubstr("lane [0] is inside its bounds, yet the mask leaves it out"));
}

TEST_F(Interpreter, FindsAFalseProofBehindAMaskThatIsRight) {
  open_grid(10, 4);
  Access access = tile_at(i);
  access.axes[0].bound.high = ir::Check::Proven;
  load(access);
  EXPECT_THAT(run(), HasSubstr("lane [2] is outside a side that is said to be proven"));
}

TEST_F(Interpreter, FindsABoundPastTheTensor) {
  open_grid(10, 4);
  Access access = tile_at(i);
  access.axes[0].bound.upper = b.integer(12);
  access.mask = {};
  load(access);
  EXPECT_THAT(run(), HasSubstr("position 10 of axis 0, whose length is 10"));
}

TEST_F(Interpreter, FindsAReshapedViewBetweenElements) {
  open_grid(1, 1, 2);
  Access access = tile_at(i);
  access.offset = b.integer(0);
  access.axes[0].stride = b.integer(1);
  load(access);
  EXPECT_THAT(run(), HasSubstr("offset 1, where no element lies"));
}

TEST_F(Interpreter, FindsAFalseMultiple) {
  open_grid(10, 4);
  Access access = tile_at(i);
  access.mask.intervals[0].multiple = 4;
  load(access);
  EXPECT_THAT(run(), HasSubstr("ends at 2, which is not a multiple of 4"));
}

TEST_F(Interpreter, FindsFalseAlignment) {
  open_grid(10, 4);
  Access access = tile_at(i);
  access.vector_axis = 0;
  access.align = 16;
  load(access);
  EXPECT_THAT(run(2), HasSubstr("not aligned to 16 bytes"));
}

TEST_F(Interpreter, FindsAFalseVectorAxis) {
  open_grid(1, 1, -1);
  Access access = tile_at(i);
  access.vector_axis = 0;
  load(access);
  EXPECT_THAT(run(9), HasSubstr("lane [1] does not follow its neighbour"));
}

TEST_F(Interpreter, FindsAFalseIndexWidth) {
  open_grid(1, 1, int64_t{1} << 31);
  Access access = tile_at(b.integer(1));
  access.index_bits = 32;
  load(access);
  EXPECT_THAT(run(), HasSubstr("offset 2147483648, which needs over 32 bits"));
}

TEST_F(Interpreter, NamesTwoBlocksThatMeet) {
  open_grid(10, 3);
  b.location = {7, 1, 1};
  store(tile_at(i));
  EXPECT_THAT(run(), AllOf(HasSubstr("error[fault]"),
                           HasSubstr("block i=0 writes y[3] on line 7, and block i=3 writes it")));
}

TEST_F(Interpreter, RemembersAnEarlierBlocksLoadBehindItsOwn) {
  open_grid(2, 1);
  load(tile_at(b.integer(0)));
  b.add(OpKind::Barrier, {}, {});
  Access access = tile_at(b.integer(0));
  access.mask.guard = b.binary(OpKind::Equal, i, b.integer(1));
  store(access);
  EXPECT_THAT(run(), HasSubstr("block i=0 reads y[0]"));
}

TEST_F(Interpreter, LetsAtomicsMeet) {
  open_grid(3, 1);
  add(tile_at(i));
  EXPECT_EQ(run(), "");
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 3, 2, 1, 0, 0, 0, 0, 0, 0));
}

TEST_F(Interpreter, FindsTwoLanesThatMeet) {
  open_grid(1, 1, 0);
  store(tile_at(i));
  EXPECT_THAT(run(), HasSubstr("two lanes of one store meet in `y`"));
}

TEST_F(Interpreter, FindsAMissingBarrier) {
  open_grid(1, 1);
  store(tile_at(i));
  load(tile_at(b.integer(3)));
  EXPECT_THAT(run(), AllOf(HasSubstr("no barrier"), HasSubstr("y[3]")));
}

TEST_F(Interpreter, AcceptsAccessesAcrossABarrier) {
  open_grid(1, 1);
  store(tile_at(i));
  b.add(OpKind::Barrier, {}, {});
  add(tile_at(b.integer(3)));
  EXPECT_EQ(run(), "");
  EXPECT_EQ(memory[3], 2);
}

TEST_F(Interpreter, StopsAtAFailedCheck) {
  open_grid(10, 4);
  b.add(OpKind::Check, {b.binary(OpKind::NotEqual, i, b.integer(4)), length}, {},
        ir::Message{.labels = {"N"}, .site = 3});
  store(tile_at(i));
  EXPECT_EQ(run(), "");
  EXPECT_EQ(fault.site, 3);
  EXPECT_EQ(fault.coordinates[0], 4);
  EXPECT_EQ(fault.values[0], 10);
  EXPECT_EQ(std::accumulate(memory.begin(), memory.end(), 0), 4);
}

TEST_F(Interpreter, FindsAPadWhoseMaskIsNotItsEdge) {
  open_grid(10, 4);
  b.add(OpKind::Pad, {ones(), b.constant(DType::I32, 0)}, {{DType::I32, {4}}},
        ir::Padding{.edges = {tile_at(i).axes[0].bound}});
  EXPECT_THAT(run(), HasSubstr("keeps lane [2], which is absent"));
  EXPECT_THAT(memory, Each(0));
}

}  // namespace
}  // namespace tilebound::debug

#include "backends/gpu/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "backends/gpu/placement.h"

namespace tilebound::gpu {
namespace {

Position lane_of(const Layout& layout, int thread, size_t slot) {
  Position lane = Slots(layout).position(slot);
  for (size_t k = 0; k < layout.threads.size(); ++k) {
    const auto [axis, bit] = layout.threads[k];
    if (axis != ir::kNoAxis) lane[axis] ^= int64_t{thread >> k & 1} << bit;
  }
  return lane;
}

/// How many first replicas hold each lane inside the shape.
std::map<Position, int> count_holders(const Layout& layout) {
  std::map<Position, int> holders;
  for (int thread = 0; thread < 1 << layout.threads.size(); ++thread) {
    if ((thread & layout.replica_mask()) != 0) continue;
    for (size_t slot = 0; slot < Slots(layout).size(); ++slot) {
      const Position lane = lane_of(layout, thread, slot);
      if (std::ranges::equal(lane, layout.shape, std::less{})) ++holders[lane];
    }
  }
  return holders;
}

TEST(Layout, GivesEachLaneOneOwner) {
  for (const ir::Shape& shape : {ir::Shape{1}, {7}, {130}, {3, 80}, {2, 5, 12}, {16, 16}}) {
    for (const auto& [threads, wave] : {std::pair{1, 32}, {32, 32}, {128, 32}, {128, 64}}) {
      for (const int run : {1, 4}) {
        for (int axis = 0; axis < std::ssize(shape); ++axis) {
          const auto holders = count_holders(blocked_layout(shape, axis, run, threads, wave));
          ASSERT_EQ(std::ssize(holders), ir::lane_count(shape));
          for (const auto& [lane, count] : holders) ASSERT_EQ(count, 1);
        }
      }
    }
  }
}

TEST(Layout, KeepsARowInOneWaveWhileThereAreRowsForTheOthers) {
  const Layout layout = blocked_layout({4, 1024}, 1, 8, 128, 32);
  EXPECT_EQ(layout.thread_mask(0), 0b11);
  EXPECT_EQ(layout.thread_mask(1), 0b11111000);
  EXPECT_EQ(without_axis(layout, 1).replica_mask(), 31);
}

TEST(Layout, PassesThroughAReshapeOfPowersOfTwo) {
  const ir::Op reshape{.kind = ir::OpKind::Reshape};
  const Layout flat = blocked_layout({3 * 128}, 0, 4, 32, 32);
  const std::optional<Layout> rows = result_layout(reshape, flat, {6, 64});
  ASSERT_TRUE(rows);
  EXPECT_EQ(lane_of(*rows, 17, 5), (Position{3, 5}));
  EXPECT_EQ(lane_of(flat, 17, 5), Position{3 * 64 + 5});
  EXPECT_EQ(operand_layout(reshape, *rows, flat.shape), flat);
  EXPECT_FALSE(result_layout(reshape, flat, {64, 6}));
}

TEST(Placement, IsLinearWhereItCanBeAndOtherwiseATable) {
  ir::Access access{.shape = {8}};
  access.placement.threads = {0, 0, 2, 2, 1, 1, 3, 3};
  const Layout linear = *placed_layout(access, 32, 32, 256);
  ASSERT_TRUE(linear.is_linear());
  EXPECT_EQ(lane_of(linear, 2, 1), Position{3});

  access.placement.threads = {5, 5, 5, 0, 1, 2, 3, 4};
  const Layout table = *placed_layout(access, 32, 32, 256);
  ASSERT_TRUE(table.table);
  EXPECT_EQ(table.table->slots, 3);
  EXPECT_EQ(table.table->lanes[5 * 3 + 2], 2);
  EXPECT_EQ(table.table->lanes[1], 8);
}

}  // namespace
}  // namespace tilebound::gpu

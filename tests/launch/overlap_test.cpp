#include "runtime/launch/overlap.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <set>

namespace tilebound::launch {
namespace {

constexpr uint64_t kBase = 1 << 20;

struct Layout {
  std::vector<int64_t> lengths;
  std::vector<int64_t> strides;
  int width = 8;  ///< In half bytes, like `address`.
  uint64_t address = kBase;

  View view() {
    View made = {address, lengths.data(), strides.data(), static_cast<int>(lengths.size()), width};
    EXPECT_TRUE(measure(made));
    return made;
  }

  std::vector<uint64_t> addresses() const {
    std::vector<uint64_t> all = {address};
    for (size_t axis = 0; axis < lengths.size(); ++axis) {
      std::vector<uint64_t> spread;
      for (const uint64_t start : all) {
        for (int64_t k = 0; k < lengths[axis]; ++k) {
          spread.push_back(start + k * strides[axis] * width);
        }
      }
      all = std::move(spread);
    }
    return all;
  }

  /// Fails the property if `position` lies outside.
  uint64_t address_of(const std::array<int64_t, ir::kMaxRank>& position) const {
    uint64_t sum = address;
    for (size_t axis = 0; axis < lengths.size(); ++axis) {
      RC_ASSERT(position[axis] >= 0 && position[axis] < lengths[axis]);
      sum += position[axis] * strides[axis] * width;
    }
    return sum;
  }
};

int64_t pick(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

Layout pick_layout() {
  Layout layout = {.width = 1 << std::max<int64_t>(pick(-2, 4), 0)};
  layout.address += pick(0, 40) * layout.width;
  const int64_t longest_step = pick(0, 1) == 0 ? 8 : 60;
  for (int64_t axis = pick(0, 4); axis > 0; --axis) {
    layout.lengths.push_back(pick(0, 30) == 0 ? 0 : pick(1, 5));
    layout.strides.push_back(pick(-longest_step, longest_step));
  }
  return layout;
}

/// `property` returns whether its case overlapped. Both kinds of case must be common.
void check_property(bool (*property)()) {
  constexpr int kCases = 10'000;
  int overlapping = 0;
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = kCases;
  const auto result = rc::detail::checkTestable([&] { overlapping += property() ? 1 : 0; },
                                                rc::detail::TestMetadata{}, parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  ASSERT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
  EXPECT_GT(overlapping, kCases / 10);
  EXPECT_LT(overlapping, kCases * 9 / 10);
}

TEST(Overlap, OfAViewWithItselfAgreesWithBruteForce) {
  check_property([] {
    Layout layout = pick_layout();
    const std::vector<uint64_t> all = layout.addresses();
    const bool meets = std::set(all.begin(), all.end()).size() < all.size();
    const View view = layout.view();
    const Meeting meeting = find_self_overlap(view);
    RC_ASSERT(meeting.search == (meets ? Search::Found : Search::Absent));
    if (meets) {
      RC_ASSERT(!view.is_nested);
      RC_ASSERT(meeting.first != meeting.second);
      RC_ASSERT(layout.address_of(meeting.first) == layout.address_of(meeting.second));
    }
    return meets;
  });
}

TEST(Overlap, OfTwoViewsAgreesWithBruteForce) {
  check_property([] {
    Layout a = pick_layout();
    Layout b = pick_layout();
    std::set<uint64_t> bytes;
    for (const uint64_t start : a.addresses()) {
      for (int k = 0; k < a.width; ++k) bytes.insert((start + k) / 2);
    }
    const bool meets = std::ranges::any_of(b.addresses(), [&](uint64_t start) {
      return bytes.lower_bound(start / 2) != bytes.upper_bound((start + b.width - 1) / 2);
    });
    const Meeting meeting = find_overlap(a.view(), b.view());
    RC_ASSERT(meeting.search == (meets ? Search::Found : Search::Absent));
    if (meets) {
      const uint64_t in_a = a.address_of(meeting.first);
      const uint64_t in_b = b.address_of(meeting.second);
      RC_ASSERT(in_a / 2 <= (in_b + b.width - 1) / 2 && in_b / 2 <= (in_a + a.width - 1) / 2);
    }
    return meets;
  });
}

TEST(Overlap, SlicesOfAHugeTensorAreDecided) {
  const auto heads = [](uint64_t first_column) {
    return Layout{{4096, 100'000, 32, 128},
                  {int64_t{100'000} * 12288, 12288, 128, 1},
                  4,
                  kBase + 4 * first_column};
  };
  EXPECT_EQ(find_overlap(heads(0).view(), heads(4096).view()).search, Search::Absent);
  EXPECT_EQ(find_overlap(heads(0).view(), heads(4095).view()).search, Search::Found);

  Layout even_columns = {{5'000'000, 5'000'000}, {10'000'001, 2}};
  Layout odd_columns = {{5'000'000, 5'000'000}, {10'000'001, 2}, 8, kBase + 8};
  EXPECT_EQ(find_overlap(even_columns.view(), odd_columns.view()).search, Search::Absent);
}

TEST(Overlap, CoprimeStridesMeetOnlyOnceTheAxesAreLongEnough) {
  EXPECT_EQ(find_self_overlap(Layout{{1'000'033, 2'000'000}, {1'000'003, 1'000'033}}.view()).search,
            Search::Absent);
  EXPECT_EQ(find_self_overlap(Layout{{1'000'034, 2'000'000}, {1'000'003, 1'000'033}}.view()).search,
            Search::Found);
}

TEST(BoundedSum, GivesUpInsteadOfSearchingForEver) {
  // Every weight is just over 2^30, so no sum is near an odd multiple of 2^29.
  BoundedSum sum;
  for (int64_t k = 0; k < 16; ++k) sum.add((int64_t{1} << 30) + 2 * k * k + k + 1, 20);
  BoundedSum::Solution solution;
  EXPECT_EQ(sum.solve(int64_t{321} << 29, solution), Search::GaveUp);
}

}  // namespace
}  // namespace tilebound::launch

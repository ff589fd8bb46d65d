// The helpful facts that hold at a launch, in the few bytes that choose its variant.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "runtime/compile/limits.h"
#include "runtime/plan/plan.h"

namespace tilebound::compile {

/// `plan::Observed` as a set of bits, each of which only adds knowledge: a variant for some facts
/// is right for any launch that has those and more.
class Facts {
 public:
  /// None at all.
  explicit Facts(size_t tensor_count) : size_(tensor_count + 1) {
    std::fill_n(words_.begin(), size_, 0);
  }

  void set_reach_fits_32_bits() { words_[0] |= kReachFits; }
  void set_every_tile_whole() { words_[0] |= kTilesWhole; }
  void set_layout(size_t tensor, int unit_axis, bool has_aligned_rows, bool has_whole_vectors) {
    words_[tensor + 1] = (1U << unit_axis) | (has_aligned_rows ? kAlignedRows : 0) |
                         (has_whole_vectors ? kWholeVectors : 0);
  }

  bool operator==(const Facts& other) const {
    for (size_t k = 0; k < size_; ++k) {
      if (words_[k] != other.words_[k]) return false;
    }
    return true;
  }
  bool includes(const Facts& other) const;
  int count() const;

  plan::Observed to_observed() const;

 private:
  static constexpr uint16_t kReachFits = 1;
  static constexpr uint16_t kTilesWhole = 2;
  // A tensor's word has one bit for each axis that might be the unit axis, and then these.
  static constexpr uint16_t kAlignedRows = 1U << ir::kMaxRank;
  static constexpr uint16_t kWholeVectors = 2U << ir::kMaxRank;

  size_t size_;
  std::array<uint16_t, kMaxTensors + 1> words_;
};

}  // namespace tilebound::compile

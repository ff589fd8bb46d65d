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
  void set_size_fact(size_t number) { words_[0] |= kFirstSizeFact << number; }
  /// `row_alignment` is 16, 8, 4, or 0 for less.
  void set_layout(size_t tensor, int unit_axis, unsigned row_alignment, bool has_whole_vectors) {
    const unsigned alignments = row_alignment == 0 ? 0 : row_alignment / 2 - 1;
    words_[tensor + 1] =
        (1U << unit_axis) | (has_whole_vectors ? kWholeVectors : 0) | alignments * kRowsAlignedTo4;
  }

  /// The reverse of `to_observed`.
  void add(const plan::Observed& observed);

  /// Keeps only what is about strides, addresses and reach.
  void forget_lengths() {
    words_[0] &= kReachFits;
    for (size_t k = 1; k < size_; ++k) words_[k] &= ~kWholeVectors;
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
  static constexpr uint16_t kFirstSizeFact = 2;
  // A tensor's word has one bit for each axis that might be the unit axis, and then these.
  static constexpr uint16_t kWholeVectors = 1U << ir::kMaxRank;
  static constexpr uint16_t kRowsAlignedTo4 = 2U << ir::kMaxRank;  ///< Then to 8, and to 16.

  size_t size_;
  std::array<uint16_t, kMaxTensors + 1> words_;
};

}  // namespace tilebound::compile

#include "runtime/compile/facts.h"

#include <bit>

namespace tilebound::compile {

void Facts::add(const plan::Observed& observed) {
  if (observed.reach_fits_32_bits) set_reach_fits_32_bits();
  words_[0] |= observed.size_facts * kFirstSizeFact;
  for (size_t k = 0; k < observed.tensors.size(); ++k) {
    const auto [unit_axis, row_alignment, has_whole_vectors] = observed.tensors[k];
    if (unit_axis != ir::kNoAxis) set_layout(k, unit_axis, row_alignment, has_whole_vectors);
  }
}

bool Facts::includes(const Facts& other) const {
  for (size_t k = 0; k < size_; ++k) {
    if ((other.words_[k] & ~words_[k]) != 0) return false;
  }
  return true;
}

int Facts::count() const {
  int total = 0;
  for (size_t k = 0; k < size_; ++k) total += std::popcount(words_[k]);
  return total;
}

plan::Observed Facts::to_observed() const {
  plan::Observed observed = {.reach_fits_32_bits = (words_[0] & kReachFits) != 0,
                             .size_facts = unsigned{words_[0]} / kFirstSizeFact};
  for (const uint16_t word : std::span(words_).subspan(1, size_ - 1)) {
    const int alignments = word / kRowsAlignedTo4;
    observed.tensors.push_back({word == 0 ? ir::kNoAxis : std::countr_zero(word),
                                alignments == 0 ? 0 : 2 * (alignments + 1),
                                (word & kWholeVectors) != 0});
  }
  return observed;
}

}  // namespace tilebound::compile

// What elimination cannot see: that a product is the product of its factors.
#pragma once

#include "runtime/prover/relaxation.h"

namespace tilebound::prover {

/// Products of two rows that bring no new monomial, and that the model violates. From `r < M` and
/// `K >= 0` this gives `r*K + K <= M*K`.
std::vector<Row> violated_products(const Relaxation& relaxation, Fuel& fuel);

/// Products of two rows that bring one new monomial, which another of them cancels. From `r < M`
/// and `s <= K` this gives `r*s <= r*K` and `r*K <= M*K`.
std::vector<Row> bridging_products(const Relaxation& relaxation, Fuel& fuel);

/// A polynomial `P` of unknown sign, such that some row holds `x * P` and the model gets that
/// wrong. For `n*q1 - n*q2` it is `q1 - q2`: where that is 0 the products cancel, and elsewhere
/// they are at least `n` apart.
std::optional<Polynomial> undecided_cofactor(const System& system, const Relaxation& relaxation,
                                             Fuel& fuel);

}  // namespace tilebound::prover

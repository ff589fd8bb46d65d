// Fourier-Motzkin elimination, with each monomial taken as an unknown of its own.
#pragma once

#include "runtime/prover/system.h"

namespace tilebound::prover {

/// What elimination found. A conflict and an equality follow from the system. Otherwise there is a
/// model, which satisfies the rows only as far as `gap` and the products allow.
struct Relaxation {
  struct Column {
    Monomial monomial = 0;
    Bounds bounds;
    bool is_factor = false;  ///< It divides another column.
    Integer value = 0;
  };

  std::optional<Reasons> conflict;
  std::optional<Row> equality;

  std::vector<Column> columns;  ///< In rising order of monomial.
  /// The system's rows and those derived from them.
  std::vector<Row> rows;
  /// The atoms of rows between which no integer lay.
  std::vector<Atom> gap;

  const Column* find(Monomial monomial) const;
  /// In the model, where a product need not be that of its factors. An infinity if the polynomial
  /// has a monomial that is no column.
  Integer value_of(const Polynomial& polynomial) const;
};

/// Bounds beyond this are mostly the limits of a machine word. They seldom help a proof and always
/// add rows, so they are left out until a model crosses one.
inline constexpr Integer kFar = Integer{1} << 40;

Relaxation relax(const System& system, Fuel& fuel);

}  // namespace tilebound::prover

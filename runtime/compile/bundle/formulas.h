// The prover's terms and formulas as a table of plain nodes, which others refer to by number.
#pragma once

#include <unordered_map>

#include "runtime/compile/bundle/archive.h"
#include "runtime/prover/term.h"

namespace tilebound::compile::bundle {

/// Terms and formulas are numbered apart, each from 1, and 0 is none. A table stands before what
/// refers to it, so the writer takes two passes: in the first it only notes what is referred to.
class FormulaWriter {
 public:
  void refer(Writer& archive, prover::Term term);
  void refer(Writer& archive, prover::Formula formula);

  /// Ends the first pass.
  void write_table(Writer& archive);

 private:
  void note(prover::Term term);
  void note(prover::Formula formula);

  std::unordered_map<prover::Term, uint32_t> terms_;
  std::unordered_map<prover::Formula, uint32_t> formulas_;
};

class FormulaReader {
 public:
  /// Reads the table. Its nodes are rebuilt by arithmetic, so they take today's normal form.
  FormulaReader(Reader& archive, prover::Context& context);

  void refer(Reader& archive, prover::Term& term) const;
  void refer(Reader& archive, prover::Formula& formula) const;

 private:
  std::vector<prover::Term> terms_ = {prover::Term()};
  std::vector<prover::Formula> formulas_ = {prover::Formula()};
};

}  // namespace tilebound::compile::bundle

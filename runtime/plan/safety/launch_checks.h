// What must hold of a launch's sizes for a checked program to be safe.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "runtime/ir/program.h"

namespace tilebound::plan {

struct Deferred;

class LaunchChecks {
 public:
  LaunchChecks(const ir::Program& program, Deferred deferred);
  LaunchChecks(const LaunchChecks&) = delete;
  LaunchChecks& operator=(const LaunchChecks&) = delete;
  ~LaunchChecks();

  /// Throws `contract`, `race` or `overlap` unless every stated fact and every obligation holds.
  /// `launch_inputs` has one entry for each argument of the program's top level; the caller has
  /// checked that no length is negative and that lengths and strides are below `ir::kSizeLimit`.
  ///
  /// Any number of threads may call it. It neither allocates nor locks, except to refuse or to
  /// solve an obligation for sizes that it does not remember.
  ///
  /// The `witness` of a race is such as
  ///     {"tensor": "y", "shape": [1000], "element": [64], "sizes": {"N": 1000}, "parties": [
  ///       {"kind": "store", "line": 7, "block": {"i": 0}, "lane": [64],
  ///        "origin": [0], "extent": [128]}, ...]}
  void run(std::span<const ir::Bits> launch_inputs) const;

  /// Each stated fact as it was written, then each obligation in words.
  const std::vector<std::string>& descriptions() const;

  /// Where the stated facts prove that no two positions of a written tensor share an element: the
  /// facts that this needed, as they were written.
  const std::optional<std::vector<std::string>>& injectivity_proof(int tensor) const;

  /// What makes these checks again. Yield `k` of the program stands for the value of size `k`.
  const Deferred& deferred() const;
  const ir::Program& sizes() const;

 private:
  class Checker;
  std::unique_ptr<const Checker> checker_;
};

}  // namespace tilebound::plan

// Something that must hold, stated as formulas, with the words for a launch where it does not.
#pragma once

#include <array>

#include "runtime/ir/program.h"
#include "runtime/prover/prover.h"

namespace tilebound::plan {

struct Named {
  std::string name;
  prover::Term value;
};

/// Two accesses that reach one element, or one byte.
struct Collision {
  struct Party {
    ir::OpKind kind = ir::OpKind::Load;
    std::string tensor;
    Location location;
    std::vector<Named> block;
    std::vector<prover::Term> lane;
    std::vector<prover::Term> position;
    prover::Term offset;  ///< In place of `position`, through a reshaped view.
    /// The box that it covers in the tensor. Empty for an index tile or a reshaped view.
    std::vector<prover::Term> origin;
    std::vector<int64_t> extent;
  };
  enum class Between : uint8_t { Blocks, Lanes, Threads, Statements };

  Between between = Between::Blocks;
  std::vector<prover::Term> shape;
  prover::Term byte;  ///< Where bytes are what counts.
  std::array<Party, 2> parties;
  /// Between threads: the store's shape, and the thread of each lane.
  ir::Shape tile;
  std::vector<int64_t> threads;
};

/// `goal` must hold for all values of the variables that satisfy `facts`. The *sizes*, which are
/// the variables that the host knows, have one value in a launch.
struct Obligation {
  std::vector<prover::Formula> facts;
  prover::Formula goal;
  /// About the sizes alone, and implies the obligation.
  prover::Formula shortcut;

  std::string description;  ///< What holds, such as "i fits i32".
  ErrorCode code = ErrorCode::Contract;
  std::string complaint;
  std::string fix;
  Location location;
  std::vector<Named> values;
  std::vector<prover::Term> sizes;
  std::optional<Collision> collision;
  /// Some variable stands for data, so a witness shows only what might happen.
  bool involves_data = false;
};

/// What is left for the launch.
struct Deferred {
  struct Size {
    prover::Term variable;
    ir::Value value;
    bool is_lowest_bit = false;
  };

  std::unique_ptr<prover::Context> context;
  std::vector<Size> sizes;
  /// The top level's `Require`s. Each has no facts, and a goal about the sizes alone.
  std::vector<Obligation> stated;
  std::vector<Obligation> derived;
  std::vector<std::optional<std::vector<std::string>>> injectivity_proofs;  ///< By parameter.
};

/// Decides the obligation for the given sizes. A witness has the sizes too.
prover::Outcome decide(const Obligation& obligation, const prover::Assignment& sizes, int64_t fuel);

/// Throws unless the obligation holds for the given sizes.
void enforce(const Obligation& obligation, const prover::Assignment& sizes);

/// The error for an obligation that fails at `witness`; with none, for one that is undecided.
Error refusal(const Obligation& obligation, const prover::Assignment& sizes,
              const prover::Assignment* witness);

}  // namespace tilebound::plan

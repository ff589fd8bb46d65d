// From a lowered program to a proved one, in two steps: what the stated facts settle, once, and
// then what the facts observed at a launch add, once for each variant.
#pragma once

#include <memory>

#include "runtime/ir/program.h"
#include "runtime/plan/report.h"

namespace tilebound::plan {

class LaunchChecks;  // runtime/plan/safety/launch_checks.h

inline constexpr size_t kMaxSizeFacts = 12;

/// A kernel that is safe for every launch that passes `launch_checks`.
struct Checked {
  ir::Program program;
  /// Every `require`, and every obligation that had to wait for the sizes.
  std::shared_ptr<const LaunchChecks> launch_checks;
  /// It is launched on one share of its grid, or on tensors that hold only a region.
  bool is_confined = false;

  /// Bools of the top level, such as `N % 128 == 0`, that make some tile whole where they hold.
  const std::vector<ir::Value>& size_facts() const { return program.body.yields; }
};

/// Resolves edges, rules out races and places barriers. Throws where no launch could be safe.
/// Tensors used in place must have their `storage` set.
Checked check_program(ir::Program lowered);

/// The helpful facts that hold at a launch. Their combinations are the variants of a kernel.
struct Observed {
  struct Layout {
    int unit_axis = ir::kNoAxis;  ///< An axis whose stride is 1.
    /// A power of two, at most 16, that divides the address and every other stride in bytes; or 0.
    int row_alignment = 0;
    /// The unit axis's length in bytes is a multiple of 16.
    bool has_whole_vectors = false;

    bool operator==(const Layout&) const = default;
  };

  std::vector<Layout> tensors;  ///< By tensor number; missing ones have no facts.
  /// In every tensor, every element's offset fits an i32.
  bool reach_fits_32_bits = false;
  unsigned size_facts = 0;  ///< A bit for each of `Checked::size_facts` that holds.
  /// For a reference device: masks every side, proven or not.
  bool distrust_proofs = false;

  bool operator==(const Observed&) const = default;
};

/// What a `Check` or `Report` says when it faults.
struct FaultSite {
  Location location;
  ir::Message message;
  std::vector<std::string> coordinates;  ///< The names of its block loop's coordinates.
};

struct Plan {
  /// Takes the launch inputs. Its top level yields the arguments of `device`, and its tensors give
  /// the sizes of the scratch.
  ir::Program host;
  ir::Program device;                  ///< The proved program.
  std::vector<FaultSite> fault_sites;  ///< Site `n` is entry `n - 1`.
  Report report;
};

/// A report's accesses come with fixes, which take more proofs than the code does.
enum class Reporting : uint8_t { Whole, None };

/// Decides each access for the launches where `observed` holds; by default, for all.
Plan make_plan(const Checked& checked, const Observed& observed = {},
               Reporting reporting = Reporting::Whole);

}  // namespace tilebound::plan

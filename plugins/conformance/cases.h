// The kit's kernels, and the launches to try them with.
//
// Each file in cases/ is one group. A line above a kernel gives a launch of it:
//
//     # case NAME: f32[5,7] i32[5]/from=0,9 8 ~1e-6 -> fault
//
// The words are the arguments, then a relative tolerance where results may differ from the
// reference's, then whether it must fault. A tensor holds small random numbers that add and
// multiply exactly, unless it is followed by:
//
//     /from=LOW,HIGH  integers in this range     /by=STRIDE,..  these strides
//     /ramp           0, 1, 2, ...               /skew=N        N elements past an aligned address
//     /fine           floats of full precision   /kept          must not change, even in a fault
//     /odd            extremes, NaN and ties
//
// A backend may refuse the cases of a file that has the line `# optional`.
#pragma once

#include <tilebound.h>

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tilebound::conformance {

struct TensorSpec {
  enum class Values : uint8_t { Small, Range, Ramp, Fine, Odd };

  tb_dtype dtype = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t skew = 0;
  Values values = Values::Small;
  std::vector<int64_t> range;
  bool is_kept = false;
};

struct Case {
  std::string name;
  std::string kernel;
  std::vector<std::variant<TensorSpec, tb_arg>> arguments;
  double tolerance = 0;
  bool faults = false;
};

struct Group {
  std::string name;
  std::string_view source;
  bool is_optional = false;
  std::vector<Case> cases;
};

/// The required groups first.
const std::vector<Group>& all_groups();

}  // namespace tilebound::conformance

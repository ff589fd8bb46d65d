// From decided bounds to the masks that backends obey.
#pragma once

#include "runtime/ir/builder.h"
#include "runtime/plan/bounds.h"

namespace tilebound::plan {

/// Narrows `mask` to the lanes that keep to one side of `bound`, by the test that `check` names.
/// For a `Lane` test along an axis, `multiple` divides the number of lanes before the side.
void add_test(ir::Builder& builder, ir::Mask& mask, const ir::Shape& shape, const ir::Bound& bound,
              Side side, ir::Check check, int64_t multiple);

/// Adds the `Report` for an index of `axis` that falls outside in a lane of `wanted`.
/// `varying` has a bit for each axis of `shape` along which the index or `wanted` may vary.
void report_stray_index(ir::Builder& builder, const ir::Bound& bound, const ir::Mask& wanted,
                        const ir::Shape& shape, unsigned varying, std::string text);

}  // namespace tilebound::plan

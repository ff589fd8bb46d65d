#pragma once

#include "runtime/ir/builder.h"
#include "runtime/plan/bounds.h"

namespace tilebound::plan {

/// The edge of `x.at[j:j+n][0:8]` lies `n` lanes in, wherever `j` is, if the facts keep the view
/// inside `x`. Where the distance to a side of `bound` loses a moving value in that way, this
/// builds it; otherwise it gives no value. `mapped` gives the builder's value for one of the site's
/// program.
ir::Value steady_distance(Site& site, const ir::Bound& bound, Side side, ir::Builder& builder,
                          const std::function<ir::Value(ir::Value)>& mapped);

}  // namespace tilebound::plan

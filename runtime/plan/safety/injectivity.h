// Whether the stated facts keep a tensor from overlapping itself.
#pragma once

#include "runtime/plan/symbolic.h"

namespace tilebound::plan {

/// The facts, as they were written, by which no two positions of `tensor` share an element.
std::optional<std::vector<std::string>> prove_injective(Symbolic& symbolic,
                                                        const ir::Tensor& tensor);

}  // namespace tilebound::plan

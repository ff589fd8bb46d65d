// Two packed elements share a byte, which is then the unit that blocks and threads must not share.
#pragma once

#include "runtime/plan/symbolic.h"

namespace tilebound::plan {

/// What two accesses must have in common to meet.
struct Grain {
  bool is_byte = false;
  /// Takes `pairs_along` this axis for granted, so that bytes can be told apart by position.
  int paired_axis = ir::kNoAxis;
};

/// The tensor's elements; if they are packed, its bytes, with what the stated facts say of them.
Grain grain_of(Symbolic& symbolic, int tensor);

/// Says that the tensor starts a byte, that the axis has stride 1 and that the other strides are
/// even. Each byte then holds the positions `2n` and `2n + 1` of that axis: an element in a high
/// half has an odd position there, and its neighbour before it is the only one in the low half.
prover::Formula pairs_along(Symbolic& symbolic, int tensor, int axis);

/// Counted from the byte of the tensor's origin.
prover::Term byte_of(Symbolic& symbolic, const ir::Access& access, const Lane& lane);

/// By lane, a number that the lanes of one thread share. Empty if the compiler is to choose.
std::vector<int64_t> owners_of(const ir::Access& access);

/// Says that `first` comes before `second` and that they may have different owners. It is exact for
/// lanes that are neighbours on an axis or close in row-major order, and true for the rest.
prover::Formula may_differ_in_owner(const ir::Access& access, const Lane& first,
                                    const Lane& second);

}  // namespace tilebound::plan

// Moves one vector between registers and memory, touching only the lanes of a mask.
#pragma once

#include "backends/cpu/block.h"

namespace tilebound::cpu {

/// Lane `k` lies `k * stride + offsets[k]` elements after `start`.
struct Addresses {
  Val start;  ///< A pointer, or for packed elements an i64 that counts half bytes.
  Val stride;
  Val offsets;  ///< Absent unless the lanes are gathered or scattered.

  bool is_contiguous() const { return !offsets && stride.is(1); }
};

/// `mask` is absent, or has `width` lanes. Those that it leaves out load as 0.
Val load_lanes(const Isa& isa, const Addresses& from, Element element, int width, Val mask);
void store_lanes(const Isa& isa, const Addresses& to, Val value, Val mask);

Val elements_after(Val address, Element element, Val count);

bool has_masked_move(const Isa& isa, const Addresses& lanes, Element element);

/// Both masks, either of which may be absent.
inline Val both(Val a, Val b) { return a && b ? a & b : a ? a : b; }

}  // namespace tilebound::cpu

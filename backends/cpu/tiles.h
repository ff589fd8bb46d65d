// The nests that compute tiles: into buffers, into tensors, and into reductions.
#pragma once

#include "backends/cpu/block.h"

namespace tilebound::cpu {

/// Computes the lanes of `box` into `buffer`, converting them to its dtype.
void fill(Block& block, const Buffer& buffer, ir::Value tile, const Box& box);
void fill(Block& block, const Buffer& buffer, Val scalar, const Box& box);
void copy(Block& block, const Buffer& to, const Buffer& from, const Box& box);

/// Each of these defines the op's result.
void emit_buffered(Block& block, const ir::Op& op);
void emit_reduce(Block& block, const ir::Op& op);
void emit_scan(Block& block, const ir::Op& op);
void emit_dot(Block& block, const ir::Op& op);
void emit_atomic(Block& block, const ir::Op& op);

void emit_store(Block& block, const ir::Op& op);

}  // namespace tilebound::cpu

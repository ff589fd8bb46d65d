// Stores and atomics.
#include <algorithm>

#include "backends/cpu/nest.h"
#include "backends/cpu/sources.h"
#include "backends/cpu/tiles.h"
#include "backends/llvm/arithmetic.h"

namespace tilebound::cpu {
namespace {

/// The intervals of a write's mask are the bounds of its loops.
Box box_of(Block& block, const ir::Access& access) {
  return block.box(access.shape,
                   demand_of(access.mask.intervals, static_cast<int>(access.shape.size())));
}

Val guard_of(Block& block, const ir::Access& access) {
  return access.mask.guard ? block.scalar(access.mask.guard) : block.code.boolean(true);
}

/// An output this large leaves the caches before anything can read it, so a store that bypasses
/// them loses nothing, and saves fetching each line only to overwrite it.
constexpr int64_t kStreamedBytes = int64_t{24} << 20;
/// The partial lines at a row's ends cannot be streamed, and in a shorter row they cost the gain.
constexpr int64_t kStreamedRowBytes = 1024;

/// Whether whole lines of a contiguous store should bypass the caches.
Val should_stream(Block& block, const ir::Access& access, const Box& box, int width) {
  const auto& tensors = block.schedule.program.tensors;
  const ir::Tensor& tensor = tensors[access.tensor];
  const int element_bytes = ir::bytes_of(tensor.dtype);
  const bool may_be_cached = std::ranges::any_of(tensors, [&](const ir::Tensor& other) {
    return other.storage == tensor.storage && other.kind != ir::Tensor::Kind::Out;
  });
  if (may_be_cached || ir::is_packed(tensor.dtype) || access.mask.lanes ||
      width * element_bytes < kCacheLine ||
      access.shape[access.vector_axis] * element_bytes < kStreamedRowBytes) {
    return block.code.boolean(false);
  }
  Val bytes = block.code.integer(element_bytes);
  for (const ir::Value length : tensor.lengths) bytes = bytes * block.scalar(length);
  const auto [first, end] = box[access.vector_axis];
  return (bytes >= kStreamedBytes) & ((end - first) * element_bytes >= kStreamedRowBytes);
}

void store_rows(Block& block, const ir::Access& access, ir::Value value) {
  llvm::Function& code = block.code;
  const ir::Tensor& tensor = block.schedule.program.tensors[access.tensor];
  const bool has_vectors =
      access.vector_axis != ir::kNoAxis && access.shape[access.vector_axis] > 1;
  const int axis = has_vectors ? access.vector_axis : best_axis(block, value);
  const Box box = box_of(block, access);
  turn_sources(block, value, axis);
  for_each_row(block, box, axis, [&](const Place& place) {
    Row row(block);
    const Lanes& lanes = row.open(value, place);
    const Test test = row.open(ir::Mask{.lanes = access.mask.lanes}, place);
    const Path to = row.open(access, place);
    Sweep sweep(block, row, access.shape, box, axis);
    const Val streams = has_vectors && to.gathered.empty()
                            ? should_stream(block, access, box, sweep.interior_width)
                            : code.boolean(false);
    if (!streams.is(0)) sweep.align_interior(to, streams);
    sweep.note(fmt::format("store to `{}`{}", tensor.name,
                           streams.is(0) ? "" : ", past the caches if it is large"));
    sweep.run([&](Chunk& chunk) {
      const Val stored = to_stored(tensor.dtype, lanes.vector_at(chunk));
      const Addresses addresses = to.at(chunk);
      code.branch(
          chunk.is_interior ? streams : code.boolean(false),
          [&] { code.store_streaming(addresses.start, stored, kCacheLine); },
          [&] { store_lanes(block.isa, addresses, stored, both(test.at(chunk), chunk.active)); });
    });
  });
}

}  // namespace

void emit_store(Block& block, const ir::Op& op) {
  const auto& access = op.as<ir::Access>();
  block.code.when(guard_of(block, access), [&] { store_rows(block, access, op.operands[0]); });
}

void emit_atomic(Block& block, const ir::Op& op) {
  const auto& access = op.as<ir::Access>();
  const ir::Type& type = block.type_of(op.result());
  const Val zero = block.code.constant(llvm::element_of(type.dtype), 0);
  const llvm::Variable old_scalar(zero);
  std::optional<Buffer> old_tile;
  if (block.last_use(op.result()) != kNoStep) {
    old_tile = block.allocate(type);
    fill(block, *old_tile, zero, block.whole(type.shape));
  }
  const auto update_lane = [&](const Place& place) {
    Row row(block);
    const ir::Value lanes = access.mask.lanes;
    block.code.when(lanes ? row.open(lanes, place).uniform : block.code.boolean(true), [&] {
      std::vector<Val> operands;
      for (const ir::Value operand : op.operands)
        operands.push_back(row.open(operand, place).uniform);
      const Val old =
          apply_atomic(access.atomic, type.dtype, row.open(access, place).start, operands);
      old_scalar.set(old);
      if (old_tile) block.code.store(row.path(*old_tile, place).start, old);
    });
  };
  block.code.when(guard_of(block, access),
                  [&] { for_each_row(block, box_of(block, access), ir::kNoAxis, update_lane); });
  if (type.is_scalar()) block.define(op.result(), old_scalar.get());
  if (old_tile) block.define(op.result(), *old_tile);
}

}  // namespace tilebound::cpu

#include "backends/sim/block_memory.h"

#include <bit>

namespace tilebound::sim {
namespace {

using gpu::kChunkBytes;

const char* name_of(Use use) {
  return use == Use::Load ? "load" : use == Use::Store ? "store" : "atomic";
}

/// An aligned access lies within one chunk.
Touch aligned_touch(const Accessor& who, uint64_t address, int bytes) {
  if (bytes > kChunkBytes || !std::has_single_bit<unsigned>(bytes) || (address & (bytes - 1))) {
    throw Error(ErrorCode::Internal, "false alignment: thread {}'s {} of {} bytes is at {:#x}",
                who.thread, name_of(who.touch.use), bytes, address);
  }
  Touch touch = who.touch;
  touch.bytes = ((1U << bytes) - 1) << address % kChunkBytes;
  return touch;
}

uint64_t first_byte_in(uint64_t address, unsigned bytes) {
  return address - address % kChunkBytes + std::countr_zero(bytes);
}

}  // namespace

BlockMemory::BlockMemory(std::span<const sdk::TensorMemory> tensors, int shared_bytes,
                         Agents agents)
    : tensors_(tensors),
      shared_bytes_(shared_bytes),
      agents_(agents),
      shared_((shared_bytes_ + kChunkBytes - 1) / kChunkBytes * agents.blocks) {
  for (const sdk::TensorMemory& tensor : tensors) may_change_.push_back(tensor.may_change(tensors));
}

void BlockMemory::begin_block() {
  global_.clear();
  for (SharedChunk& chunk : shared_) {
    chunk.initialised = 0;
    chunk.history.clear();
  }
}

std::byte* BlockMemory::reach_global(const Accessor& who, int number, uint64_t address, int bytes) {
  const sdk::TensorMemory& tensor = tensors_[number];
  const Touch touch = aligned_touch(who, address, bytes);
  if (touch.use != Use::Load && !tensor.is_written()) {
    throw Error(ErrorCode::Internal, "stray access: thread {} writes the input `{}`", who.thread,
                tensor.name());
  }
  for (int done = 0; done < bytes; done += tensor.element_bytes()) {
    const int64_t offset = tensor.offset_at(address + done);
    if (tensor.has_element_at(offset)) continue;
    throw Error(ErrorCode::Internal,
                "stray access: thread {}'s {} reaches offset {} of `{}`, where no element lies",
                who.thread, name_of(touch.use), offset, tensor.name());
  }
  if (may_change_[number]) {
    const Touch earlier = global_[address / kChunkBytes].add(touch, who.thread, who.clock);
    if (earlier.agents != 0) {
      const uint64_t byte = first_byte_in(address, earlier.bytes & touch.bytes);
      throw unordered(who, earlier,
                      (ir::is_packed(tensor.dtype()) ? "the byte that holds " : "") +
                          tensor.describe_element(tensor.offset_at(byte)));
    }
  }
  return reinterpret_cast<std::byte*>(address);
}

std::byte* BlockMemory::reach_shared(const Accessor& who, uint64_t address, int bytes) {
  const Touch touch = aligned_touch(who, address, bytes);
  if (address >= shared_bytes_ || address + bytes > shared_bytes_) {
    throw Error(ErrorCode::Internal, "stray access: thread {}'s {} reaches shared byte {} of {}",
                who.thread, name_of(touch.use), static_cast<int64_t>(address), shared_bytes_);
  }
  SharedChunk& chunk = chunk_at(who.rank, address);
  if (const Touch earlier = chunk.history.add(touch, who.thread, who.clock); earlier.agents != 0) {
    const uint64_t byte = first_byte_in(address, earlier.bytes & touch.bytes);
    throw unordered(who, earlier, fmt::format("shared byte {}", byte));
  }
  if (touch.use != Use::Store && (touch.bytes & ~chunk.initialised)) {
    throw Error(ErrorCode::Internal,
                "uninitialised read: thread {} reads shared byte {} before any thread wrote it",
                who.thread, first_byte_in(address, touch.bytes & ~chunk.initialised));
  }
  chunk.initialised |= touch.bytes;
  return &chunk.bytes[address % kChunkBytes];
}

Error BlockMemory::unordered(const Accessor& who, const Touch& earlier,
                             std::string_view place) const {
  const int agent = earlier.first + std::countr_zero(earlier.agents);
  std::string other = fmt::format("thread {}'s {}", agent, name_of(earlier.use));
  if (earlier.stamp == Touch::kUnderWay || agent >= agents_.copies_of(0)) {
    other = "a copy that it has not awaited";
  } else if (agent >= agents_.products_of(0)) {
    other = fmt::format("a product of wave {}", agent - agents_.products_of(0));
  }
  return {ErrorCode::Internal,
          "missing barrier: thread {}'s {} of {} is not ordered with {} (line {})",
          who.thread,
          name_of(who.touch.use),
          place,
          other,
          earlier.line};
}

}  // namespace tilebound::sim

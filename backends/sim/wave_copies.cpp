// Signals and asynchronous copies. A copy moves its bytes at once, and `Signals` keeps everybody
// away from them until it is deemed to have ended.
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "backends/sim/wave.h"

namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::kChunkBytes;

Accessor as_copy(Accessor who, bool needs_fence) {
  who.touch.agents = 1;
  who.touch.stamp = Touch::kUnderWay;
  who.touch.needs_fence = needs_fence;
  return who;
}

/// To nearest even. A NaN stays one.
void round_to_tf32(std::byte* element) {
  constexpr int kDroppedBits = 13;
  uint32_t bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  const uint32_t half = (1U << (kDroppedBits - 1)) - 1 + (bits >> kDroppedBits & 1U);
  bits = std::isnan(std::bit_cast<float>(bits)) ? INT32_MAX : bits + half;
  bits = bits >> kDroppedBits << kDroppedBits;
  std::memcpy(element, &bits, sizeof bits);
}

struct BoxAxis {
  int64_t corner;
  int64_t extent;
  int64_t step;
  int64_t length;
  int64_t stride;
};

/// The offset of element `number` of a box, unless it lies outside the tensor.
std::optional<int64_t> offset_in_box(std::span<const BoxAxis> axes, int64_t number) {
  int64_t offset = 0;
  for (const auto& [corner, extent, step, length, stride] : axes) {
    const int64_t position = corner + number % extent * step;
    if (position < 0 || position >= length) return {};
    offset += position * stride;
    number /= extent;
  }
  return offset;
}

}  // namespace

void Wave::signal(const Instruction& instruction, int thread) {
  Accessor who = accessor(instruction, thread, Use::Atomic);
  const uint64_t address = address_in(instruction, thread);
  const int64_t count =
      instruction.operands.size() > 1 ? static_cast<int64_t>(operand(instruction, 1, thread)) : 0;
  if (instruction.code == Code::InitSignal) {
    block_.signals.init(who, address, count);
  } else if (instruction.code == Code::Arrive) {
    block_.signals.arrive(who, address, count, time_);
  } else if (instruction.code == Code::ArriveInCluster) {
    if (count < 0 || count >= block_.agents.blocks) {
      throw Error(ErrorCode::Internal,
                  "stray access: thread {} arrives in block {} of a cluster of {}", who.thread,
                  count, block_.agents.blocks);
    }
    who.rank = static_cast<int>(count);
    block_.signals.arrive(who, address, 0, time_);
  } else {
    block_.signals.start_copy(who, address, std::exchange(unheld_chunks_[thread], {}), 0);
  }
}

/// Returns false where the wave must wait. What one thread learns counts for its whole wave.
bool Wave::await(const Instruction& instruction, Threads waiting) {
  const Clock* last = nullptr;
  for (; waiting != 0; waiting &= waiting - 1) {
    const int thread = __builtin_ctzll(waiting);
    awaited_signal_ = address_in(instruction, thread);
    const Clock* learnt =
        block_.signals.await(accessor(instruction, thread, Use::Atomic), awaited_signal_,
                             static_cast<int64_t>(operand(instruction, 1, thread)));
    if (!learnt) return false;
    if (learnt != std::exchange(last, learnt)) clock_.join(*learnt);
  }
  return true;
}

void Wave::copy_chunk(const Instruction& instruction, int thread) {
  const uint64_t address = address_in(instruction, thread);
  std::byte* to = block_.memory.reach_shared(
      as_copy(accessor(instruction, thread, Use::Store), true), address, kChunkBytes);
  std::memset(to, 0, kChunkBytes);
  const uint64_t from = operand(instruction, 1, thread);
  const uint64_t bytes = operand(instruction, 2, thread);
  if (bytes > kChunkBytes || (bytes != 0 && from % kChunkBytes != 0)) {
    throw Error(ErrorCode::Internal, "false alignment: thread {} copies {} bytes from {:#x}",
                first_thread_ + thread, static_cast<int64_t>(bytes), from);
  }
  const Accessor reader = accessor(instruction, thread, Use::Load);
  for (uint64_t done = 0, part = 0; done < bytes; done += part) {
    part = std::bit_floor(bytes - done);
    std::memcpy(
        to + done,
        block_.memory.reach_global(reader, instruction.tensor, from + done, static_cast<int>(part)),
        part);
  }
  unheld_chunks_[thread].push_back(address);
}

void Wave::copy_box(const Instruction& instruction, int thread, int rank) {
  const gpu::TensorMap& map = block_.recipe.tensor_maps.at(instruction.map);
  const int row_bytes = map.axes[0].box * map.element_bytes;
  const uint64_t start = address_in(instruction, thread);
  if (!block_.can_follow(map)) {
    throw Error(ErrorCode::Internal, "stray access: the launch has no map {}", instruction.map);
  }
  std::vector<BoxAxis> axes;
  int64_t bytes = map.element_bytes;
  for (const gpu::TensorMap::Axis& axis : map.axes) {
    const uint64_t length = block_.launch.value_of(axis.length);
    axes.push_back({static_cast<int64_t>(operand(instruction, 2 + axes.size(), thread)), axis.box,
                    axis.step,
                    axes.empty() ? map.in_engine_units(length) : static_cast<int64_t>(length),
                    axes.empty() ? 1 : map.in_engine_units(block_.launch.value_of(axis.stride))});
    ensure(int64_t{axis.box} * axis.step <= gpu::kMaxBoxSpan && axis.step <= gpu::kMaxBoxStep &&
               std::abs(axes.back().corner) <= gpu::kMaxMapPosition,
           "a box is past the copy engine's limits");
    bytes *= axis.box;
  }
  // The engine reads whole chunks, so a box must start at one in global memory too.
  if ((row_bytes != 32 && row_bytes != 64 && row_bytes != 128) || start % (8 * row_bytes) != 0 ||
      axes[0].corner * map.element_bytes % kChunkBytes != 0) {
    throw Error(
        ErrorCode::Internal,
        "false alignment: a box with rows of {} bytes goes from column {} to shared byte {}",
        row_bytes, axes[0].corner, start);
  }

  const Accessor reader = accessor(instruction, thread, Use::Load);
  Accessor writer = as_copy(accessor(instruction, thread, Use::Store), false);
  Accessor starter = reader;
  writer.rank = starter.rank = rank;
  const int64_t origin =
      map.in_engine_units(block_.launch.value_of({gpu::Slot::Kind::Address, map.tensor}));
  Signals::Chunks chunks;
  for (int64_t done = 0; done < bytes; done += kChunkBytes) {
    chunks.push_back(gpu::swizzled(static_cast<int64_t>(start) + done, row_bytes));
    if (!block_.memory.history_at(rank, chunks.back()).is_fenced(Use::Load, clock_)) {
      throw Error(ErrorCode::Internal, "missing fence: a box replaces shared byte {}",
                  chunks.back());
    }
    std::byte* to = block_.memory.reach_shared(writer, chunks.back(), kChunkBytes);
    std::memset(to, 0, kChunkBytes);
    for (int byte = 0; byte < kChunkBytes; byte += map.element_bytes) {
      const auto offset = offset_in_box(axes, (done + byte) / map.element_bytes);
      if (!offset) continue;
      const uint64_t address = origin + *offset * map.element_bytes;
      std::memcpy(to + byte,
                  block_.memory.reach_global(reader, map.tensor, address, map.element_bytes),
                  map.element_bytes);
      if (map.rounds_to_tf32) round_to_tf32(to + byte);
    }
  }
  block_.signals.start_copy(starter, operand(instruction, 1, thread), std::move(chunks), bytes);
}

}  // namespace tilebound::sim

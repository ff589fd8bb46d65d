#include "backends/sim/block_memory.h"

#include <algorithm>
#include <bit>

namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::Instruction;

Use use_of(const Instruction& access) {
  if (access.code == Code::Atomic) return Use::Atomic;
  return access.code == Code::Load ? Use::Load : Use::Store;
}

const char* name_of(Use use) {
  return use == Use::Load ? "load" : use == Use::Store ? "store" : "atomic";
}

Error missing_barrier(const Instruction& access, int thread, const Hazard& hazard,
                      std::string_view place) {
  return Error(ErrorCode::Internal,
               "missing barrier: thread {}'s {} of {} is not ordered with thread {}'s {} (line {})",
               thread, name_of(use_of(access)), place, hazard.thread, name_of(hazard.use),
               hazard.line);
}

}  // namespace

BlockMemory::BlockMemory(std::span<const sdk::TensorMemory> tensors, int shared_bytes,
                         int wave_size, int waves)
    : tensors_(tensors),
      shared_(shared_bytes),
      global_hazards_(wave_size, waves),
      shared_hazards_(wave_size, waves) {
  for (const sdk::TensorMemory& tensor : tensors) may_change_.push_back(tensor.may_change(tensors));
}

void BlockMemory::begin_block() {
  pass_block_barrier();
  is_initialised_.assign(shared_.size(), false);
}

void BlockMemory::pass_block_barrier() {
  global_hazards_.pass_block_barrier();
  shared_hazards_.pass_block_barrier();
}

void BlockMemory::pass_wave_barrier(int wave) {
  global_hazards_.pass_wave_barrier(wave);
  shared_hazards_.pass_wave_barrier(wave);
}

void* BlockMemory::reach(const Instruction& access, int thread, uint64_t address, int bytes) {
  if (bytes > 16 || !std::has_single_bit(static_cast<unsigned>(bytes)) || address % bytes != 0) {
    throw Error(ErrorCode::Internal, "false alignment: thread {}'s {} of {} bytes is at {:#x}",
                thread, name_of(use_of(access)), bytes, address);
  }
  return access.space == gpu::Space::Global ? reach_global(access, thread, address, bytes)
                                            : reach_shared(access, thread, address, bytes);
}

void* BlockMemory::reach_global(const Instruction& access, int thread, uint64_t address,
                                int bytes) {
  const sdk::TensorMemory& tensor = tensors_[access.tensor];
  const Use use = use_of(access);
  if (use != Use::Load && !tensor.is_written()) {
    throw Error(ErrorCode::Internal, "stray access: thread {} writes the input `{}`", thread,
                tensor.name());
  }
  const int shift = std::countr_zero(static_cast<unsigned>(tensor.element_bytes()));
  const auto first = static_cast<int64_t>(address - tensor.address_of(0));
  for (int done = 0; done < bytes; done += tensor.element_bytes()) {
    const int64_t offset = static_cast<int64_t>(static_cast<uint64_t>(first) + done) >> shift;
    if (!tensor.has_element_at(offset)) {
      throw Error(ErrorCode::Internal,
                  "stray access: thread {}'s {} reaches offset {} of `{}`, where no element lies",
                  thread, name_of(use), offset, tensor.name());
    }
    if (!may_change_[access.tensor]) continue;
    // The size is part of the place, so that neighbouring elements take neighbouring cells.
    const uint64_t place = (tensor.address_of(offset) >> shift) | (uint64_t{1} << (63 - shift));
    if (const auto hazard = global_hazards_.touch(place, use, thread, access.location.line)) {
      throw missing_barrier(access, thread, *hazard, tensor.describe_element(offset));
    }
  }
  return reinterpret_cast<void*>(address);
}

void* BlockMemory::reach_shared(const Instruction& access, int thread, uint64_t address,
                                int bytes) {
  const Use use = use_of(access);
  if (address >= shared_.size() || address + bytes > shared_.size()) {
    throw Error(ErrorCode::Internal, "stray access: thread {}'s {} reaches shared byte {} of {}",
                thread, name_of(use), static_cast<int64_t>(address), shared_.size());
  }
  for (uint64_t byte = address; byte < address + bytes; ++byte) {
    if (const auto hazard = shared_hazards_.touch(byte, use, thread, access.location.line)) {
      throw missing_barrier(access, thread, *hazard, fmt::format("shared byte {}", byte));
    }
    if (use != Use::Store && !is_initialised_[byte]) {
      throw Error(ErrorCode::Internal,
                  "uninitialised read: thread {} reads shared byte {} before any thread wrote it",
                  thread, byte);
    }
    is_initialised_[byte] = true;
  }
  return &shared_[address];
}

}  // namespace tilebound::sim

#include "backends/gpu/shared_memory.h"

#include <algorithm>

namespace tilebound::gpu {
namespace {

/// Up to here, more bytes cost less than another barrier. Past it they keep other blocks out.
constexpr int64_t kCheapBytesPerThread = 64;

}  // namespace

void SharedMemory::Bytes::include(const Bytes& other) {
  begin = std::min(begin, other.begin);
  end = std::max(end, other.end);
}

void SharedMemory::State::merge(const State& other) {
  being_read.include(other.being_read);
  loops_past_barrier = std::min(loops_past_barrier, other.loops_past_barrier);
}

int64_t SharedMemory::set_aside(int64_t bytes) {
  size_ = set_aside_ += bytes;
  largest_use_ = builder_.location;
  return set_aside_ - bytes;
}

int64_t SharedMemory::reserve(int64_t bytes) {
  ++use_count_;
  bytes = (bytes + 15) / 16 * 16;
  reserved_ = {set_aside_, set_aside_ + bytes};
  if (reserved_.meets(state_.being_read)) {
    const Bytes beyond{state_.being_read.end, state_.being_read.end + bytes};
    const int64_t cheap = std::min(set_aside_ + kCheapBytesPerThread * threads_, limit_);
    if (beyond.end <= std::max(size_, cheap)) {
      reserved_ = beyond;
    } else {
      barrier();
    }
  }
  for (size_t depth = state_.loops_past_barrier; depth < written_early_.size(); ++depth) {
    written_early_[depth].include(reserved_);
  }
  if (reserved_.end > size_) {
    size_ = reserved_.end;
    largest_use_ = builder_.location;
  }
  return reserved_.begin;
}

int64_t SharedMemory::part_that_fits(int64_t lanes, int64_t bytes, int64_t least) const {
  const auto fits = [&](int64_t part) { return part * bytes <= limit_ - set_aside_; };
  int64_t part = lanes & -lanes;
  if (fits(lanes) || part < least) return lanes;
  while (part > least && !fits(part)) part /= 2;
  return part;
}

void SharedMemory::barrier() {
  if (has_other_roles_) {
    builder_.emit({.code = Code::Barrier, .immediate = threads_, .scope = Scope::Role});
  } else if (threads_ > 1) {
    builder_.emit(
        {.code = Code::Barrier, .scope = threads_ > wave_size_ ? Scope::Block : Scope::Wave});
  }
  state_ = {.loops_past_barrier = written_early_.size()};
}

void SharedMemory::publish() {
  barrier();
  state_.being_read = reserved_;
}

void SharedMemory::branch(Register condition, const ThreadBuilder::Body& body,
                          const ThreadBuilder::Body& otherwise) {
  State other = state_;
  builder_.branch(condition, body, [&] {
    std::swap(state_, other);
    otherwise();
  });
  state_.merge(other);
}

void SharedMemory::loop(const ThreadBuilder::Body& body) {
  const State before = state_;
  written_early_.emplace_back();
  builder_.loop([&] {
    body();
    // The body may leave before this barrier, so what follows the loop does not count on it.
    const State at_end = state_;
    if (state_.being_read.meets(written_early_.back())) barrier();
    state_ = at_end;
  });
  written_early_.pop_back();
  state_.merge(before);
}

}  // namespace tilebound::gpu

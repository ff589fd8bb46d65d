#include "backends/sim/hazards.h"

#include <algorithm>
#include <functional>

namespace tilebound::sim {
namespace {

Threads unknown_agents(const Touch& touch, int thread, const Clock& clock) {
  if (touch.stamp == Touch::kUnderWay) return touch.agents;
  Threads unknown = 0;
  for_each_thread(touch.agents, [&](int bit) {
    const int agent = touch.first + bit;
    if (agent != thread && !clock.knows(agent, touch.stamp)) unknown |= Threads{1} << bit;
  });
  return unknown;
}

}  // namespace

void Clock::reset() { std::ranges::fill(times_, 0); }

void Clock::join(const Clock& other) {
  for (size_t k = 0; k < times_.size(); ++k) times_[k] = std::max(times_[k], other.times_[k]);
}

bool Clock::knows_all_of(const Clock& other) const {
  return std::equal(times_.begin(), times_.begin() + agents_, other.times_.begin(),
                    std::greater_equal());
}

void Clock::fence(int first, Threads own, uint32_t time) {
  uint32_t* fenced = &times_[agents_];
  for (int agent = 0; agent < agents_; ++agent) {
    fenced[agent] = std::max(fenced[agent], times_[agent]);
  }
  for_each_thread(own, [&](int bit) { fenced[first + bit] = time; });
}

Touch ChunkHistory::add(const Touch& touch, int thread, const Clock& clock) {
  for (Touch earlier : touches_) {
    if (!(earlier.bytes & touch.bytes) || (earlier.use == touch.use && touch.use != Use::Store)) {
      continue;
    }
    const Threads unknown = unknown_agents(earlier, thread, clock);
    earlier.agents = unknown & -unknown;
    if (unknown != 0) return earlier;
  }

  Touch kept = touch;
  for (Touch& earlier : touches_) {
    if (touch.use == Use::Store) {
      earlier.bytes &= ~touch.bytes;
    } else if (earlier.use == touch.use && earlier.first == touch.first &&
               earlier.bytes == touch.bytes) {
      if (earlier.stamp == touch.stamp) kept.agents |= earlier.agents;
      earlier.agents &= ~kept.agents;
      earlier.agents = unknown_agents(earlier, thread, clock);
    }
  }
  std::erase_if(touches_, [](const Touch& earlier) { return !earlier.bytes || !earlier.agents; });
  touches_.push_back(kept);
  return {.agents = 0};
}

bool ChunkHistory::is_fenced(Use use, const Clock& clock) const {
  return std::ranges::all_of(touches_, [&](const Touch& touch) {
    if (touch.use != use || !touch.needs_fence) return true;
    bool all = true;
    for_each_thread(touch.agents,
                    [&](int bit) { all &= clock.has_fenced(touch.first + bit, touch.stamp); });
    return all;
  });
}

void ChunkHistory::end_copy(int agent, uint32_t stamp) {
  for (Touch& touch : touches_) {
    if (touch.stamp != Touch::kUnderWay) continue;
    touch.first = agent;
    touch.stamp = stamp;
  }
}

}  // namespace tilebound::sim

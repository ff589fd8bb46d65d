#include "backends/sim/signals.h"

#include <algorithm>

namespace tilebound::sim {
namespace {

constexpr int kSignalBytes = 8;
/// The hardware counts arrivals and bytes in 20 bits.
constexpr int64_t kMaxCount = (1 << 20) - 1;

Accessor as(Use use, Accessor who) {
  who.touch.use = use;
  return who;
}

}  // namespace

void Signals::begin_block() {
  signals_.clear();
  copies_.clear();
  visits_.assign(agents_.blocks, Clock(agents_.count()));
}

void Signals::init(const Accessor& who, uint64_t address, int64_t arrivals) {
  memory_.reach_shared(as(Use::Store, who), address, kSignalBytes);
  if (number_of(who.rank, address) < std::ssize(signals_) ||
      std::ranges::count(signals_, who.rank, &Signal::rank) == Agents::kMaxSignals ||
      arrivals < 1 || arrivals > kMaxCount) {
    throw Error(ErrorCode::Internal, "bad signal: number {} is made at shared byte {}, for {}",
                signals_.size(), address, arrivals);
  }
  const Clock blank(agents_.count());
  signals_.push_back({who.rank, address, arrivals, arrivals, blank, blank});
}

void Signals::arrive(const Accessor& who, uint64_t address, int64_t expected_bytes, uint32_t time) {
  const int number = use(who, address);
  Signal& signal = signals_[number];
  signal.missing_bytes += expected_bytes;
  if (signal.missing_arrivals == 0 || signal.missing_bytes > kMaxCount) {
    throw Error(ErrorCode::Internal, "bad signal: thread {} overfills {}", who.thread,
                describe(who.rank, address));
  }
  --signal.missing_arrivals;
  signal.released.join(who.clock);
  signal.released.learn(who.thread, time);
  if (who.thread / (agents_.threads / agents_.blocks) != who.rank)
    visits_[who.rank].learn(who.thread, time);
  end_phase_if_complete(number);
}

const Clock* Signals::await(const Accessor& who, uint64_t address, int64_t parity) {
  const Signal& signal = signals_[use(who, address)];
  if (parity != 0 && parity != 1) {
    throw Error(ErrorCode::Internal, "bad signal: thread {} awaits parity {}", who.thread, parity);
  }
  return signal.phase % 2 == parity ? nullptr : &signal.ended;
}

void Signals::start_copy(const Accessor& who, uint64_t address, Chunks chunks, int64_t bytes) {
  const int number = use(who, address);
  signals_[number].holds += bytes == 0;
  copies_.push_back({number, std::move(chunks), bytes});
}

bool Signals::end_copies_of_a_phase() {
  while (!copies_.empty()) {
    const Copy copy = std::move(copies_.front());
    copies_.pop_front();
    Signal& signal = signals_[copy.signal];
    for (const uint64_t chunk : copy.chunks) {
      memory_.history_at(signal.rank, chunk).end_copy(agents_.copies_of(copy.signal), signal.phase);
    }
    signal.missing_bytes -= copy.bytes;
    signal.holds -= copy.bytes == 0;
    if (end_phase_if_complete(copy.signal)) return true;
  }
  return false;
}

void Signals::end_block(int rank, const Clock& clock) const {
  if (!clock.knows_all_of(visits_[rank])) {
    throw Error(
        ErrorCode::Internal,
        "unawaited arrival: block {} of a cluster may end before another reaches its signal", rank);
  }
  for (const Copy& copy : copies_) {
    if (copy.bytes == 0) continue;
    throw Error(ErrorCode::Internal, "unawaited copy: the block ends before a copy for {}",
                describe(signals_[copy.signal].rank, signals_[copy.signal].address));
  }
}

std::string Signals::describe(int rank, uint64_t address) const {
  const Signal& signal = signals_.at(number_of(rank, address));
  return fmt::format("the signal at shared byte {} (phase {} lacks {} arrivals and {} bytes)",
                     address, signal.phase, signal.missing_arrivals, signal.missing_bytes);
}

int Signals::number_of(int rank, uint64_t address) const {
  const auto is_it = [&](const Signal& each) {
    return each.rank == rank && each.address == address;
  };
  return static_cast<int>(std::ranges::find_if(signals_, is_it) - signals_.begin());
}

/// As an atomic, so that it conflicts with an `init` that it does not know, and with a stray store.
int Signals::use(const Accessor& who, uint64_t address) {
  memory_.reach_shared(as(Use::Atomic, who), address, kSignalBytes);
  const int number = number_of(who.rank, address);
  if (number == std::ssize(signals_)) {
    throw Error(ErrorCode::Internal, "bad signal: there is none at shared byte {}", address);
  }
  return number;
}

bool Signals::end_phase_if_complete(int number) {
  Signal& signal = signals_[number];
  if (signal.missing_arrivals != 0 || signal.missing_bytes != 0 || signal.holds != 0) return false;
  signal.missing_arrivals = signal.arrivals;
  signal.released.learn(agents_.copies_of(number), ++signal.phase);
  signal.ended = signal.released;
  return true;
}

}  // namespace tilebound::sim

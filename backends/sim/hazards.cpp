#include "backends/sim/hazards.h"

namespace tilebound::sim {

std::optional<Hazard> Hazards::touch(uint64_t place, Use use, int thread, uint32_t line) {
  Cell& cell = pages_[place / kPageCells][place % kPageCells];
  for (const Use earlier : {Use::Store, Use::Atomic, Use::Load}) {
    if (earlier == use && use != Use::Store) continue;
    const Touches& touches = cell[static_cast<size_t>(earlier)];
    const int other = unordered_with(touches, thread);
    if (other != kNobody) return Hazard{earlier, other, touches.line};
  }
  record(cell[static_cast<size_t>(use)], thread, line);
  return {};
}

int Hazards::unordered_with(const Touches& earlier, int thread) const {
  if (earlier.latest == kNobody) return kNobody;
  const int wave = thread / wave_size_;
  if (earlier.latest / wave_size_ != wave) return earlier.latest;
  if (earlier.other_wave != kNobody) return earlier.other_wave;
  if (earlier.wave_barriers != wave_barriers_[wave]) return kNobody;
  return earlier.latest != thread ? earlier.latest : earlier.same_wave;
}

void Hazards::record(Touches& touches, int thread, uint32_t line) const {
  const int wave = thread / wave_size_;
  if (touches.latest != kNobody && touches.latest / wave_size_ != wave) {
    touches.other_wave = touches.latest;
    touches.same_wave = kNobody;
  } else if (touches.wave_barriers != wave_barriers_[wave]) {
    touches.same_wave = kNobody;
  } else if (touches.latest != thread) {
    touches.same_wave = touches.latest;
  }
  touches.latest = static_cast<int16_t>(thread);
  touches.wave_barriers = wave_barriers_[wave];
  touches.line = line;
}

}  // namespace tilebound::sim

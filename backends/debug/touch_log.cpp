#include "backends/debug/touch_log.h"

namespace tilebound::debug {

void TouchLog::begin_access(Use use, uint32_t line) {
  ++time_;
  use_ = use;
  line_ = line;
}

std::optional<Conflict> TouchLog::touch(uintptr_t address, int bytes, unsigned halves) {
  for (int done = 0; done < bytes; done += granule_) {
    Cell& cell = cell_at(address + done);
    for (const Use use : {Use::Store, Use::Atomic, Use::Load}) {
      if (auto conflict = conflict_with(cell[static_cast<size_t>(use)], use, halves))
        return conflict;
    }
    Touch& kept = cell[static_cast<size_t>(use_)];
    const unsigned so_far = kept.time == time_ ? kept.halves : 0;
    if (kept.time == 0 || kept.block == block_) kept = {time_, block_, so_far | halves, line_};
  }
  return {};
}

TouchLog::Cell& TouchLog::cell_at(uintptr_t address) {
  const uintptr_t cell = address / granule_;
  return pages_[cell / kPageCells][cell % kPageCells];
}

std::optional<Conflict> TouchLog::conflict_with(const Touch& earlier, Use use,
                                                unsigned halves) const {
  if (earlier.time == 0 || (use == use_ && use != Use::Store)) return {};
  if (earlier.block == block_ && earlier.time <= barrier_time_) return {};
  if (earlier.time == time_ && (earlier.halves & halves) == 0) return {};
  using enum Conflict::Between;
  const auto between = earlier.block != block_ ? Blocks
                       : earlier.time == time_ ? Lanes
                                               : Statements;
  return Conflict{between, use, earlier.block, static_cast<uint32_t>(earlier.line)};
}

}  // namespace tilebound::debug

#include "backends/debug/values.h"

#include <algorithm>

namespace tilebound::debug {
namespace {

constexpr size_t kMaxLanes = size_t{1} << 28;

}  // namespace

Values::Values(const ir::Program& program) : program_(program), starts_{0} {
  for (const ir::Type& type : program.types) {
    starts_.push_back(starts_.back() + ir::lane_count(type.shape));
  }
  if (starts_.back() > kMaxLanes) {
    throw Error(ErrorCode::Limit, "the tiles of `{}` have {} lanes in all, and `debug` holds {}",
                program.name, starts_.back(), kMaxLanes)
        .with_fix("use smaller tiles");
  }
  lanes_.resize(starts_.back());
}

void Values::assign(std::span<const ir::Value> to, std::span<const ir::Value> from) {
  in_transit_.clear();
  for (const ir::Value value : from) {
    const std::span<ir::Bits> lanes = (*this)[value];
    in_transit_.insert(in_transit_.end(), lanes.begin(), lanes.end());
  }
  const ir::Bits* next = in_transit_.data();
  for (const ir::Value value : to) {
    const std::span<ir::Bits> lanes = (*this)[value];
    std::copy_n(next, lanes.size(), lanes.begin());
    next += lanes.size();
  }
}

}  // namespace tilebound::debug

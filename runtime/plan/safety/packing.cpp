#include "runtime/plan/safety/packing.h"

#include <algorithm>
#include <set>

#include "runtime/prover/prover.h"

namespace tilebound::plan {
namespace {

using prover::Formula;
using prover::Term;

constexpr int kMaxRuns = 64;

/// The least shift that maps the flags onto themselves, by Knuth, Morris and Pratt's borders.
size_t period_of(const std::vector<bool>& flags) {
  std::vector<size_t> borders(flags.size(), 0);
  for (size_t k = 1; k < flags.size(); ++k) {
    size_t border = borders[k - 1];
    while (border > 0 && flags[k] != flags[border]) border = borders[border - 1];
    borders[k] = flags[k] == flags[border] ? border + 1 : 0;
  }
  return flags.size() - borders.back();
}

/// Implies that `flags[index]` is set. Layouts repeat, so one period has few runs.
Formula is_set(const std::vector<bool>& flags, Term index) {
  const auto period = static_cast<ptrdiff_t>(period_of(flags));
  const Term phase = floor_mod(index, period);
  Formula any = index.context().truth(false);
  auto end = flags.begin();
  for (int runs = 0; runs < kMaxRuns; ++runs) {
    const auto first = std::find(end, flags.begin() + period, true);
    end = std::find(first, flags.begin() + period, false);
    if (first == end) break;
    any = any || (phase >= first - flags.begin() && phase < end - flags.begin());
  }
  return any;
}

Term number_of(const Lane& lane, const ir::Shape& shape) {
  Term number = lane[0];
  for (size_t axis = 1; axis < shape.size(); ++axis) number = number * shape[axis] + lane[axis];
  return number;
}

}  // namespace

Formula pairs_along(Symbolic& symbolic, int tensor, int axis) {
  const std::vector<ir::Value>& strides = symbolic.program().tensors[tensor].strides;
  Formula holds = equal(symbolic.half_of_origin(tensor), 0);
  for (int k = 0; k < std::ssize(strides); ++k) {
    const Term stride = symbolic.integer(strides[k]);
    holds = holds && (k == axis ? equal(stride, 1) : equal(floor_mod(stride, 2), 0));
  }
  return holds;
}

Grain grain_of(Symbolic& symbolic, int tensor) {
  const ir::Tensor& described = symbolic.program().tensors[tensor];
  if (!ir::is_packed(described.dtype)) return {};
  for (int axis = described.rank(); axis-- > 0;) {
    if (prove(symbolic.launch_facts().formulas, pairs_along(symbolic, tensor, axis)).is_proved()) {
      return {true, axis};
    }
  }
  return {true};
}

Term byte_of(Symbolic& symbolic, const ir::Access& access, const Lane& lane) {
  return floor_div(symbolic.half_of_origin(access.tensor) + symbolic.offset(access, lane), 2);
}

std::vector<int64_t> owners_of(const ir::Access& access) {
  const int64_t width = access.placement.width;
  if (!access.placement.threads.empty() || width == 0 || access.shape.empty()) {
    return access.placement.threads;
  }
  const int64_t row = access.shape.back();
  std::vector<int64_t> owners(ir::lane_count(access.shape));
  for (int64_t lane = 0; lane < std::ssize(owners); ++lane) {
    owners[lane] = lane / row * ((row + width - 1) / width) + lane % row / width;
  }
  return owners;
}

Formula may_differ_in_owner(const ir::Access& access, const Lane& first, const Lane& second) {
  const std::vector<int64_t> owners = owners_of(access);
  const Term number = number_of(first, access.shape);
  const Term distance = number_of(second, access.shape) - number;
  if (std::ranges::count(owners, owners[0]) == std::ssize(owners)) {
    return number.context().truth(false);
  }
  std::set<size_t> distances = {1, 2, 3, 4};
  for (auto axis = access.shape.begin() + 1; axis < access.shape.end(); ++axis) {
    distances.insert(ir::lane_count({axis, access.shape.end()}));
  }
  Formula may_differ = distance > 0;
  for (const size_t apart : distances) {
    if (apart >= owners.size()) break;
    std::vector<bool> is_shared(owners.size() - apart);
    for (size_t k = 0; k < is_shared.size(); ++k) is_shared[k] = owners[k] == owners[k + apart];
    may_differ = may_differ && !(equal(distance, apart) && is_set(is_shared, number));
  }
  return may_differ;
}

}  // namespace tilebound::plan

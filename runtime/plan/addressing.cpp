#include "runtime/plan/addressing.h"

#include <algorithm>
#include <bit>

namespace tilebound::plan {
namespace {

constexpr int kWidestMove = 16;

/// Whether anything but the observed layout could bound the offset: without a stated fact about
/// the strides there is nothing to prove it from, and a launch should not pay for the attempt.
bool has_stated_strides(Symbolic& symbolic, const ir::Access& access) {
  const Facts& facts = symbolic.launch_facts();
  return std::ranges::all_of(access.axes, [&](const ir::AccessAxis& axis) {
    const prover::Term stride = symbolic.integer(axis.stride);
    return !stride.is_variable() || std::ranges::any_of(facts.formulas, [&](prover::Formula fact) {
      return mentions(fact, stride);
    });
  });
}

bool offset_fits_32_bits(Site& site, const ir::Access& access) {
  const prover::Term offset = site.symbolic().offset(access, site.lane());
  return site.proves(offset <= INT32_MAX && offset >= INT32_MIN,
                     site.symbolic().takes_part(access, site.lane()));
}

/// The tile's axis along which only one position moves, one element at a time.
int find_vector_axis(Site& site, const ir::Access& access) {
  const Structure& structure = site.symbolic().structure();
  for (auto axis = access.axes.rbegin(); axis != access.axes.rend(); ++axis) {
    const int lane_axis = axis->bound.lane_axis;
    if (lane_axis == ir::kNoAxis || access.shape[lane_axis] == 1) continue;
    const auto moves_too = [&](const ir::AccessAxis& other) {
      return other.bound.lane_axis == lane_axis ||
             structure.varies_along(other.bound.start, lane_axis);
    };
    if (std::ranges::count_if(access.axes, moves_too) == 1 &&
        site.divisor_of(site.symbolic().integer(axis->stride) * axis->bound.step - 1) == 0) {
      return lane_axis;
    }
  }
  return ir::kNoAxis;
}

}  // namespace

void decide_addressing(Site& site, ir::Access& access, bool reach_fits_32_bits) {
  Symbolic& symbolic = site.symbolic();
  const bool fits = reach_fits_32_bits ||
                    (has_stated_strides(symbolic, access) && offset_fits_32_bits(site, access));
  access.index_bits = fits ? 32 : 64;

  const ir::Tensor& tensor = symbolic.program().tensors[access.tensor];
  const int bytes = ir::bytes_of(tensor.dtype);
  access.vector_axis = find_vector_axis(site, access);
  access.align = bytes;
  access.vector = 1;
  if (access.vector_axis == ir::kNoAxis) return;

  Lane row_start = site.lane();
  row_start[access.vector_axis] = symbolic.context().constant(0);
  // An address counts bytes, or half bytes where elements are packed.
  const int per_byte = ir::is_packed(tensor.dtype) ? 2 : 1;
  prover::Term address = symbolic.offset(access, row_start) * bytes;
  if (tensor.address) address = address + symbolic.integer(tensor.address);  // Ours are aligned.
  const int units = std::max(
      bytes, static_cast<int>(prover::gcd(site.divisor_of(address), kWidestMove * per_byte)));
  const auto longest = std::bit_floor(static_cast<unsigned>(access.shape[access.vector_axis]));
  access.align = std::max(units / per_byte, 1);
  access.vector = std::min(units / bytes, static_cast<int>(longest));
}

}  // namespace tilebound::plan

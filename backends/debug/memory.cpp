#include "backends/debug/memory.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/debug/masks.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::debug {
namespace {

using ir::Access;
using ir::Bits;
using ir::Op;
using ir::OpKind;
using sdk::TensorMemory;

std::vector<bool> find_tracked(const std::vector<TensorMemory>& tensors) {
  std::vector<bool> is_tracked;
  for (const TensorMemory& tensor : tensors) is_tracked.push_back(tensor.may_change(tensors));
  return is_tracked;
}

int granule_of(const std::vector<TensorMemory>& tensors, const std::vector<bool>& is_tracked) {
  uintptr_t granule = sizeof(Bits);
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (!is_tracked[k]) continue;
    granule = std::gcd(granule, std::gcd(tensors[k].address_of(0), tensors[k].element_bytes()));
  }
  return static_cast<int>(granule);
}

Use use_of(const Op& op) {
  return op.kind == OpKind::Load ? Use::Load : op.kind == OpKind::Store ? Use::Store : Use::Atomic;
}

const char* verb_for(Use use) {
  return use == Use::Load ? "reads" : use == Use::Store ? "writes" : "atomically updates";
}

}  // namespace

Memory::Memory(const std::vector<TensorMemory>& tensors, const Blocks& blocks, Values& values)
    : tensors_(tensors),
      blocks_(blocks),
      values_(values),
      is_tracked_(find_tracked(tensors)),
      touches_(granule_of(tensors, is_tracked_)) {}

void Memory::begin_block(uint64_t number) {
  block_ = number;
  touches_.begin_block(number);
}

void Memory::access(const Op& op) {
  const auto& access = op.as<Access>();
  const TensorMemory& tensor = tensors_[access.tensor];
  ensure(op.kind == OpKind::Load || tensor.is_written(), "a proved program writes an input");
  verify_intervals(op, access.mask, access.shape, values_);
  touches_.begin_access(use_of(op), op.location.line);
  if (access.vector_axis != ir::kNoAxis) {
    row_starts_.assign(ir::lane_count(access.shape) / access.shape[access.vector_axis], {});
  }
  if (op.kind != OpKind::Store) std::ranges::fill(values_[op.result()], 0);

  for (Lane lane(access.shape); lane.exists(); lane.advance()) {
    if (!verified_takes_part(op, lane)) continue;
    const int64_t offset = verified_offset(op, lane);
    if (access.vector_axis != ir::kNoAxis) verify_vectors(op, lane, offset);
    if (is_tracked_[access.tensor]) {
      const auto conflict = touches_.touch(tensor.address_of(offset), tensor.element_bytes());
      if (conflict) throw race(op, offset, *conflict);
    }
    transfer(op, lane.number(), tensor.address_of(offset));
  }
}

bool Memory::verified_takes_part(const Op& op, const Lane& lane) {
  const auto& access = op.as<Access>();
  const bool is_present = is_inside(access.inherited, lane, values_) &&
                          std::ranges::all_of(access.axes, [&](const ir::AccessAxis& axis) {
                            return is_inside(axis.bound, lane, values_);
                          });
  if (takes_part(access.mask, lane, values_)) {
    if (!is_present) throw false_claim(op, lane, "is outside its bounds, yet the mask keeps it");
    return true;
  }
  if (!passes_conditions(access.mask, lane, values_)) return false;
  if (is_present) throw false_claim(op, lane, "is inside its bounds, yet the mask leaves it out");
  if (passes_unproven_sides(access, lane, values_)) {
    throw false_claim(op, lane, "is outside a side that is said to be proven");
  }
  return false;
}

int64_t Memory::verified_offset(const Op& op, const Lane& lane) {
  const auto& access = op.as<Access>();
  const TensorMemory& tensor = tensors_[access.tensor];
  Bits sum = access.offset ? values_.lane(access.offset, lane.number()) : 0;
  for (size_t axis = 0; axis < access.axes.size(); ++axis) {
    const int64_t position = position_of(access.axes[axis].bound, lane, values_);
    const int64_t stride = values_.integer(access.axes[axis].stride);
    sum += static_cast<Bits>(position) * static_cast<Bits>(stride);
    if (access.offset) continue;
    if (position < 0 || position >= tensor.length(axis)) {
      throw false_claim(op, lane,
                        fmt::format("reaches position {} of axis {}, whose length is {}", position,
                                    axis, tensor.length(axis)));
    }
    if (position != 0 && stride != tensor.stride(axis)) {
      throw false_claim(op, lane,
                        fmt::format("takes {} for the stride of axis {}, which is {}", stride, axis,
                                    tensor.stride(axis)));
    }
  }
  const auto offset = static_cast<int64_t>(sum);
  if (access.offset && !tensor.has_element_at(offset)) {
    throw false_claim(op, lane, fmt::format("reaches offset {}, where no element lies", offset));
  }
  if (access.index_bits == 32 && offset != static_cast<int32_t>(offset)) {
    throw false_claim(op, lane, fmt::format("has offset {}, which needs over 32 bits", offset));
  }
  return offset;
}

void Memory::verify_vectors(const Op& op, const Lane& lane, int64_t offset) {
  const auto& access = op.as<Access>();
  int64_t row = 0;
  for (int axis = 0; axis < std::ssize(access.shape); ++axis) {
    if (axis != access.vector_axis) row = row * access.shape[axis] + lane[axis];
  }
  const int64_t start = offset - lane[access.vector_axis];
  if (row_starts_[row].value_or(start) != start) {
    throw false_claim(
        op, lane, fmt::format("does not follow its neighbour along axis {}", access.vector_axis));
  }
  row_starts_[row] = start;
  if (tensors_[access.tensor].address_of(start) % access.align != 0) {
    throw false_claim(op, lane,
                      fmt::format("is in a row that is not aligned to {} bytes", access.align));
  }
}

void Memory::transfer(const Op& op, int64_t lane, uintptr_t address) {
  const auto& access = op.as<Access>();
  const TensorMemory& tensor = tensors_[access.tensor];
  const ir::DType dtype = tensor.dtype();
  auto* element = reinterpret_cast<void*>(address);
  Bits stored = op.kind == OpKind::Load ? 0 : values_.lane(op.operands[0], lane);
  if (op.kind != OpKind::Store) {
    uint64_t raw = 0;
    std::memcpy(&raw, element, tensor.element_bytes());
    const Bits old = values_[op.result()][lane] = ir::from_memory(dtype, raw);
    if (op.kind == OpKind::Load) return;
    stored =
        ir::apply_atomic(access.atomic, dtype, old, stored, values_.lane(op.operands.back(), lane));
  }
  std::memcpy(element, &stored, tensor.element_bytes());
}

Error Memory::false_claim(const Op& op, const Lane& lane, std::string_view what) const {
  return Error(ErrorCode::Internal, "the plan is wrong about this {} of `{}`", name_of(op.kind),
               tensors_[op.as<Access>().tensor].name())
      .at(op.location)
      .with_note(fmt::format("in {}, lane {} {}", blocks_.describe(block_),
                             sdk::format_index(lane.index()), what));
}

Error Memory::race(const Op& op, int64_t offset, const Conflict& conflict) const {
  const TensorMemory& tensor = tensors_[op.as<Access>().tensor];
  const std::string& name = tensor.name();
  const std::string element = tensor.describe_element(offset);
  const std::string block = blocks_.describe(block_);
  if (conflict.between == Conflict::Between::Lanes) {
    return Error(ErrorCode::Fault, "two lanes of one store meet in `{}`", name)
        .at(op.location)
        .with_note(fmt::format("in {}, both write {}", block, element));
  }
  const std::string both =
      fmt::format("{} {} {} on line {}, and {} {} it on line {}", blocks_.describe(conflict.block),
                  verb_for(conflict.use), element, conflict.line, block, verb_for(use_of(op)),
                  op.location.line);
  if (conflict.between == Conflict::Between::Statements) {
    return Error(ErrorCode::Internal, "no barrier orders two accesses to `{}`", name)
        .at(op.location)
        .with_note(both);
  }
  return Error(ErrorCode::Fault, "two blocks meet in `{}`", name)
      .at(op.location)
      .with_note(both)
      .with_fix("drop the `assume` that is false, or pass data for which it holds");
}

}  // namespace tilebound::debug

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
      touches_(granule_of(tensors, is_tracked_)),
      shared_touches_(granule_of(tensors, is_tracked_)) {}

void Memory::begin_block(uint64_t number) {
  block_ = number;
  touches_.begin_block(number);
  shared_touches_.pass_barrier();
}

void Memory::pass_barrier() {
  touches_.pass_barrier();
  shared_touches_.pass_barrier();
}

void Memory::access(const Op& op) {
  const auto& access = op.as<Access>();
  const TensorMemory& tensor = tensors_[access.tensor];
  ensure(op.kind == OpKind::Load || tensor.is_written(), "a proved program writes an input");
  verify_intervals(op, access.mask, access.shape, values_);
  const bool is_packed = ir::is_packed(tensor.dtype());
  if (is_packed) owners_.clear();
  TouchLog& touches = tensor.is_shared() ? shared_touches_ : touches_;
  touches.begin_access(use_of(op), op.location.line);
  if (access.vector_axis != ir::kNoAxis) {
    row_starts_.assign(ir::lane_count(access.shape) / access.shape[access.vector_axis], {});
  }
  if (op.kind != OpKind::Store) std::ranges::fill(values_[op.result()], 0);

  for (Lane lane(access.shape); lane.exists(); lane.advance()) {
    if (!verified_takes_part(op, lane)) continue;
    const int64_t offset = verified_offset(op, lane);
    if (access.vector_axis != ir::kNoAxis) verify_vectors(op, lane, offset);
    if (is_tracked_[access.tensor]) {
      const unsigned halves = !is_packed ? 3 : tensor.shift_of(offset) == 0 ? 1 : 2;
      const auto conflict =
          touches.touch(tensor.address_of(offset), tensor.element_bytes(), halves);
      if (conflict) throw race(op, offset, *conflict);
    }
    if (is_packed && op.kind == OpKind::Store) verify_owner(op, lane, tensor.address_of(offset));
    transfer(op, lane.number(), offset);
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
  const TensorMemory& tensor = tensors_[access.tensor];
  if (tensor.address_of(start) % access.align != 0 ||
      (access.vector > 1 && tensor.shift_of(start) != 0)) {
    throw false_claim(op, lane,
                      fmt::format("is in a row that is not aligned to {} bytes", access.align));
  }
}

void Memory::verify_owner(const Op& op, const Lane& lane, uintptr_t byte) {
  const auto& access = op.as<Access>();
  const ir::Placement& placement = access.placement;
  if (access.shape.empty() || (placement.threads.empty() && placement.width == 0)) return;
  // With only a width, a run of lanes stands for its thread.
  const int64_t owner = placement.threads.empty()
                            ? lane.number() - lane.index().back() % placement.width
                            : placement.threads[lane.number()];
  if (owners_.try_emplace(byte, owner).first->second != owner) {
    throw false_claim(op, lane, "shares a byte with a lane of another thread");
  }
}

void Memory::transfer(const Op& op, int64_t lane, int64_t offset) {
  const auto& access = op.as<Access>();
  const TensorMemory& tensor = tensors_[access.tensor];
  auto* element = reinterpret_cast<void*>(tensor.address_of(offset));
  const int shift = tensor.shift_of(offset);
  uint64_t raw = 0;
  std::memcpy(&raw, element, tensor.element_bytes());
  const Bits old = ir::from_memory(tensor.dtype(), raw >> shift);
  if (op.kind != OpKind::Store) values_[op.result()][lane] = old;
  if (op.kind == OpKind::Load) return;

  Bits stored = values_.lane(op.operands[0], lane);
  if (op.kind == OpKind::Atomic) {
    stored = ir::apply_atomic(access.atomic, tensor.dtype(), old, stored,
                              values_.lane(op.operands.back(), lane));
  }
  if (ir::is_packed(tensor.dtype())) stored = (raw & (0xF0U >> shift)) | (stored & 0xF) << shift;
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
  const std::string element = (ir::is_packed(tensor.dtype()) ? "the byte that holds " : "") +
                              tensor.describe_element(offset);
  const std::string block = blocks_.describe(block_);
  if (conflict.between == Conflict::Between::Lanes) {
    return Error(ErrorCode::Fault, "two lanes of one store meet in `{}`", name)
        .at(op.location)
        .with_note(fmt::format("in {}, both write {}", block, element));
  }
  const std::string both = fmt::format(
      "{} {} {} on line {}, and {} {} it on line {}",
      tensor.is_shared() ? block : blocks_.describe(conflict.block), verb_for(conflict.use),
      element, conflict.line, block, verb_for(use_of(op)), op.location.line);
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

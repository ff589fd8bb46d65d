#include "backends/gpu/matrix/rows.h"

#include <numeric>

#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/stacking.h"

namespace tilebound::gpu::matrix {

using ir::DType;
using ir::OpKind;

Rows::Rows(const Crew& crew, const Transfer& transfer)
    : crew_(crew),
      builder_(crew.block.builder),
      panels_(transfer.panels),
      access_(transfer.access()),
      addressing_(crew.values.addressing(access_, {access_.shape})),
      mask_(crew.values.mask(access_.mask, {access_.shape})) {}

void Rows::keep_part() {
  const Task& task = crew_.task;
  const Register after = builder_.binary(OpKind::Add, task.first_column, kPartColumns);
  auto& [first, end, multiple] = mask_.intervals.back();
  first =
      builder_.select(task.is_part, builder_.binary(OpKind::Max, first, task.first_column), first);
  end = builder_.select(task.is_part, builder_.binary(OpKind::Min, end, after), end);
  multiple = std::gcd(multiple, kPartColumns);
}

Register Rows::has_row(Register row) const {
  Register has = mask_.guard;
  for (const auto& [axis, lane] : lanes_of(row)) {
    const MaskRegisters::Interval& present = mask_.intervals[axis];
    has = builder_.both(has, builder_.both(builder_.binary(OpKind::LessEqual, present.first, lane),
                                           builder_.binary(OpKind::Less, lane, present.end)));
  }
  return has;
}

Register Rows::address(Register row, Register column) const {
  const Register start =
      builder_.binary(OpKind::FloorDiv, builder_.add(addressing_.base, distance_to(row)),
                      ir::is_packed(panels_.type.dtype) ? 2 : 1);
  return builder_.add(start, widen(panels_.bytes_in(builder_, column)));
}

Register Rows::lanes_to_alignment(Register row) const {
  if (access_.align >= kChunkBytes) return builder_.i32(0);
  const Register start = builder_.cast(address(row, builder_.i32(0)), DType::I32);
  const Register bytes =
      builder_.binary(OpKind::Mod, builder_.sub(builder_.i32(0), start), kChunkBytes);
  return builder_.binary(OpKind::FloorDiv, bytes, panels_.element_bytes());
}

Register Rows::lanes_from(Register row, Register column) const {
  const Register left = builder_.binary(OpKind::Max, builder_.sub(columns().end, column), 0);
  return builder_.select(
      builder_.both(has_row(row), builder_.binary(OpKind::LessEqual, columns().first, column)),
      builder_.binary(OpKind::Min, left, panels_.chunk_columns()), builder_.i32(0));
}

Instruction Rows::copy_chunk(const PanelTile& tile, Register row, Register place,
                             Register column) const {
  Instruction copy = tile.access_at({row}, {place});
  copy.code = Code::CopyChunk;
  copy.tensor = access_.tensor;
  copy.operands.push_back(address(row, column));
  copy.operands.push_back(panels_.bytes_in(builder_, lanes_from(row, column)));
  return copy;
}

void Rows::for_each(int64_t count, int batch,
                    const std::function<void(Register, Register)>& visit) {
  const int64_t abreast = std::gcd(count, crew_.block.wave_size);
  const Register place = builder_.binary(OpKind::Mod, crew_.thread, abreast);
  const Registers next = builder_.copy({builder_.binary(OpKind::FloorDiv, crew_.thread, abreast)});
  builder_.loop([&] {
    const Register unchecked = builder_.copy(next)[0];
    builder_.leave_if(builder_.binary(OpKind::LessEqual, builder_.i32(panels_.rows()), unchecked),
                      Code::Break);
    const Register row = builder_.bounded(builder_.copy(next)[0], 0, panels_.rows() - 1);
    const int64_t stride = crew_.threads / abreast;
    builder_.assign(next, {builder_.binary(OpKind::Add, row, batch * stride)});
    for (int64_t k = 0; k < batch; ++k) {
      for (int64_t first = 0; first < count; first += abreast) {
        visit(builder_.binary(OpKind::Add, row, k * stride),
              builder_.binary(OpKind::Add, place, first));
      }
    }
    flush();
  });
}

void Rows::store(Register row, Register column, Register when, const Registers& values) {
  Instruction store{.code = Code::Store,
                    .operands = {address(row, column)},
                    .when = builder_.both(has_row(row), when),
                    .tensor = access_.tensor};
  store.operands.insert(store.operands.end(), values.begin(), values.end());
  hold(std::move(store));
  if (std::ssize(held_) == kStoredRows) flush();
}

/// No row or column that is reached is negative, and zeros cost less to extend than a sign.
Register Rows::widen(Register natural) const {
  return builder_.cast(builder_.cast(natural, DType::U32), DType::I64);
}

std::map<int, Register> Rows::lanes_of(Register row) const {
  if (!is_stacked(access_)) return {{1 - panels_.inner_axis, row}};
  std::map<int, Register> lanes;
  for (int axis = access_.vector_axis - 1; axis > 0; --axis) {
    lanes[axis] = builder_.binary(OpKind::Mod, row, access_.shape[axis]);
    row = builder_.binary(OpKind::FloorDiv, row, access_.shape[axis]);
  }
  lanes[0] = row;
  return lanes;
}

/// The rows of a batch share the first one's product, where they are evenly spaced.
Register Rows::distance_to(Register row) const {
  const Origin sum = builder_.origin_of(row);
  if (!is_stacked(access_) && sum.code == Code::Compute && sum.operation == OpKind::Add &&
      builder_.constant_of(sum.second)) {
    return builder_.add(distance_to(sum.first), distance_to(sum.second));
  }
  Register distance = builder_.i64(0);
  for (const auto& [axis, lane] : lanes_of(row)) {
    distance =
        builder_.add(distance, builder_.binary(OpKind::Mul, widen(lane), addressing_.steps[axis]));
  }
  return distance;
}

void Rows::flush() {
  for (Instruction& store : std::exchange(held_, {})) builder_.emit(std::move(store));
}

}  // namespace tilebound::gpu::matrix

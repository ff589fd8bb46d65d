#include "backends/gpu/matrix/product.h"

#include <algorithm>
#include <set>

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;

constexpr int64_t kGroupRows = 64;
constexpr int64_t kMaxGroupColumns = 256;
/// A thread has 255 registers at most, and needs some for other things.
constexpr int64_t kMaxAccumulatorWords = 192;

DType sum_dtype(DType element) {
  return element == DType::F64 ? DType::F64 : ir::is_float(element) ? DType::F32 : DType::I32;
}

int64_t elements_in_word(DType element) { return std::max(1, 4 / ir::bytes_of(element)); }

std::vector<WaveInstruction> candidates(const Dataflow& dataflow, const ir::Op& dot,
                                        const Target& target) {
  return instructions_for(target.matrix_cores, dataflow.dtype_of(dot.operands[0]),
                          dot.as<ir::Product>().allow_tf32);
}

/// Each element of `map` in turn, as its numbers among a thread's lanes, which count from `first`.
std::vector<std::array<size_t, 2>> places_of(const LaneMap& map, std::array<size_t, 2> first) {
  std::vector<std::array<size_t, 2>> places = {first};
  std::array<size_t, 2> distance = {1, 1};
  for (const int axis : map.element_axes) {
    for (size_t k = 0, count = places.size(); k < count; ++k) {
      places.push_back(places[k]);
      places.back()[axis] += distance[axis];
    }
    distance[axis] *= 2;
  }
  return places;
}

/// The slots of `c` for a `GroupProduct`, from a thread's row number `row` on, where each of its
/// rows has `row_slots`.
std::vector<size_t> sum_slots(const LaneMap& map, size_t row_slots, size_t row) {
  std::vector<size_t> slots;
  for (size_t first = 0; first < row_slots; first += map.elements_along(1)) {
    for (const auto& [down, across] : places_of(map, {row, first})) {
      slots.push_back(down * row_slots + across);
    }
  }
  return slots;
}

/// The words of an operand for the instruction that contracts from lane `k` on, and from number
/// `line` on among a thread's lanes along the free axis.
Registers fragment(ThreadBuilder& builder, const ProductShape& shape, const Tile& tile, int operand,
                   int64_t k, size_t line) {
  const int k_axis = 1 - operand;
  const Slots slots(tile.layout);
  const auto length = static_cast<size_t>(elements_in_word(shape.instruction.element));
  const auto spacing = static_cast<size_t>(shape.spacing);
  std::array<size_t, 2> first = {line, line};
  first[k_axis] = static_cast<size_t>(k / shape.threads_along_depth());
  Registers elements;
  for (std::array<size_t, 2> place : places_of(shape.instruction.operands[operand], first)) {
    const size_t word = place[k_axis] / length;
    place[k_axis] = (word / spacing * length + place[k_axis] % length) * spacing + word % spacing;
    elements.push_back(tile.slots[place[0] * slots.stride(0) + place[1] * slots.stride(1)]);
  }
  return builder.pack(elements);
}

void append(Registers& list, const Registers& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// Adds one instruction's product to a thread's sums, from its row and column numbers `first` on.
/// Columns past the end of the tile have no slots, and their results are dropped.
void multiply(ThreadBuilder& builder, const WaveInstruction& instruction, const Registers& a,
              const Registers& b, Tile& sums, size_t row_slots, std::array<size_t, 2> first) {
  const DType dtype = sum_dtype(instruction.element);
  const std::vector<std::array<size_t, 2>> places = places_of(instruction.sums, first);
  Instruction product{
      .code = Code::WaveProduct,
      .element = instruction.element,
      .form = {.family = instruction.family, .depth = static_cast<int>(instruction.depth)}};
  for (const auto& [row, column] : places) {
    product.operands.push_back(column < row_slots ? sums.slots[row * row_slots + column]
                                                  : builder.constant(dtype, 0));
  }
  append(product.operands, instruction.swaps_operands ? b : a);
  append(product.operands, instruction.swaps_operands ? a : b);
  const Registers results = builder.emit(std::move(product), std::vector(places.size(), dtype));
  for (size_t k = 0; k < places.size(); ++k) {
    const auto [row, column] = places[k];
    if (column < row_slots) sums.slots[row * row_slots + column] = results[k];
  }
}

}  // namespace

ProductShape::ProductShape(const Dataflow& dataflow, const ir::Op& dot, const Target& target)
    : element(dataflow.dtype_of(dot.operands[0])),
      rows(dataflow.shape_of(dot.result())[0]),
      columns(dataflow.shape_of(dot.result())[1]),
      depth(dataflow.shape_of(dot.operands[0])[1]) {
  for (WaveInstruction& each : candidates(dataflow, dot, target)) {
    instruction = std::move(each);
    if (depth % step() == 0) break;
  }
  run = elements_in_word(instruction.element);
}

bool ProductShape::is_whole() const {
  const auto [least_rows, least_columns] = instruction.least_tile;
  return rows % least_rows == 0 && columns % least_columns == 0 && depth % step() == 0;
}

bool takes_dtype(const Dataflow& dataflow, const ir::Op& dot, const Target& target) {
  return !candidates(dataflow, dot, target).empty();
}

std::string why_no_product(const Dataflow& dataflow, const ir::Op& dot, const Target& target,
                           int threads) {
  if (target.matrix_cores == MatrixCores::None) {
    return "this target has none that the backend drives";
  }
  if (!takes_dtype(dataflow, dot, target)) {
    const DType element = dataflow.dtype_of(dot.operands[0]);
    if (!instructions_for(target.matrix_cores, element, true).empty()) {
      return "they have no true f32; `dot(a, b, precision=\"tf32\")` would use them";
    }
    return fmt::format("those of this target do not take {}", ir::name_of(element));
  }
  const ProductShape shape(dataflow, dot, target);
  if (!shape.is_whole()) {
    const auto [rows, columns] = shape.instruction.least_tile;
    return fmt::format("the tile is not made of whole {} x {} x {} products", rows, columns,
                       shape.step());
  }
  const auto slots = static_cast<int64_t>(Slots(accumulator_layout(shape, threads, false)).size());
  if (slots * ir::bytes_of(sum_dtype(shape.element)) / 4 > kMaxAccumulatorWords) {
    return fmt::format("the sums would not fit the registers of {} threads", threads);
  }
  return {};
}

std::string why_no_group_product(const ProductShape& shape, const Target& target, int threads) {
  if (!target.has_group_products) return "the target is not sm_90a";
  if (shape.element == DType::F64) return "it has no f64";
  const int64_t rows = kGroupRows * threads / kWaveGroupThreads;
  if (shape.rows % rows != 0) return fmt::format("the rows are no multiple of {}", rows);
  if (shape.columns > kMaxGroupColumns) {
    return fmt::format("there are more than {} columns", kMaxGroupColumns);
  }
  const int64_t columns = 2 * shape.instruction.columns;
  if (!ir::is_float(shape.element) && shape.columns % columns != 0) {
    return fmt::format("the columns are no multiple of {}", columns);
  }
  return {};
}

Layout accumulator_layout(const ProductShape& shape, int threads, bool keep_rows) {
  const WaveInstruction& instruction = shape.instruction;
  Layout layout{{shape.rows, shape.columns}, instruction.sums.threads};
  std::array<int, 2> next = {bits_for(instruction.rows), bits_for(instruction.columns)};
  std::array<int64_t, 2> part = {shape.rows, shape.columns};
  while (std::ssize(layout.threads) < bits_for(threads)) {
    const auto divides = [&](int axis) { return layout.shape[axis] % (2 << next[axis]) == 0; };
    const int axis = divides(0) && (keep_rows || part[0] >= part[1] || !divides(1)) ? 0 : 1;
    layout.threads.push_back(divides(axis) ? LaneBit{axis, next[axis]++} : LaneBit{});
    part[axis] /= 2;
  }
  return layout;
}

Layout fragment_layout(const ProductShape& shape, const Layout& accumulator, int operand,
                       int64_t depth) {
  const int k_axis = 1 - operand;
  Layout layout{accumulator.shape, shape.instruction.operands[operand].threads};
  layout.shape[k_axis] = depth;
  for (LaneBit& each : layout.threads) each.bit += each.axis == k_axis ? bits_for(shape.run) : 0;
  for (size_t bit = layout.threads.size(); bit < accumulator.threads.size(); ++bit) {
    const LaneBit own = accumulator.threads[bit];
    layout.threads.push_back(own.axis == operand ? own : LaneBit{});
  }
  return layout;
}

OperandSource source_of(const Dataflow& dataflow, const ir::Op& dot, int operand) {
  const auto last_axis = [&](ir::Value tile) {
    return static_cast<int>(dataflow.shape_of(tile).size()) - 1;
  };
  const auto bits_in = [&](const ir::Op& load) {
    return ir::bits_of(dataflow.dtype_of(load.result()));
  };
  OperandSource narrowest;
  std::set<ir::Value> seen;
  std::vector<std::pair<ir::Value, int>> pending = {{dot.operands[operand], 1 - operand}};
  for (size_t next = 0; next < pending.size(); ++next) {
    auto [value, k_axis] = pending[next];
    if (!dataflow.is_held(value) || !seen.insert(value).second) continue;
    const ir::Op& op = *dataflow.definition(value);
    if (op.kind == OpKind::Load && (!narrowest.load || bits_in(op) < bits_in(*narrowest.load))) {
      narrowest = {&op, k_axis};
    }
    if (op.kind == OpKind::Permute) {
      k_axis = static_cast<int>(op.as<ir::Permutation>().order[k_axis]);
    } else if (op.kind == OpKind::Reshape && k_axis == last_axis(value)) {
      k_axis = last_axis(op.operands[0]);
    } else if (op.kind != OpKind::Pad && op.kind != OpKind::Slice && !ir::is_elementwise(op.kind)) {
      continue;
    }
    for (const ir::Value each : op.operands) pending.emplace_back(each, k_axis);
  }
  return narrowest;
}

Tile wave_product(Block& block, const ProductShape& shape, const Operand& a, const Operand& b,
                  Tile addend, int64_t first) {
  ThreadBuilder& builder = block.builder;
  const WaveInstruction& instruction = shape.instruction;
  const Slots slots(addend.layout);
  addend.slots.resize(slots.size(), builder.constant(sum_dtype(shape.element), 0));
  const size_t rows = instruction.sums.elements_along(0);
  const size_t columns = instruction.sums.elements_along(1);
  const int64_t span = shape.span();
  std::array<Tile, 2> held;
  for (int64_t k = 0; k < shape.depth; k += shape.step()) {
    // Shared memory is read a span at a time, so that few registers wait for their product.
    const auto fragments = [&](const Operand& operand, int number) {
      const auto* shared = std::get_if<PanelTile>(&operand);
      if (shared && k % span == 0) {
        held[number] = shared->read(fragment_layout(shape, addend.layout, number, span),
                                    number == 0 ? Position{0, k} : Position{k, 0});
      }
      const Tile& tile = shared ? held[number] : std::get<Tile>(operand);
      const size_t lines = instruction.operands[number].elements_along(number);
      std::vector<Registers> all;
      for (size_t line = 0; line < Slots(tile.layout).along(number).size(); line += lines) {
        all.push_back(fragment(builder, shape, tile, number, shared ? k % span : first + k, line));
      }
      return all;
    };
    const std::vector<Registers> lefts = fragments(a, 0);
    const std::vector<Registers> rights = fragments(b, 1);
    for (size_t m = 0; m < lefts.size(); ++m) {
      for (size_t n = 0; n < rights.size(); ++n) {
        multiply(builder, instruction, lefts[m], rights[n], addend, slots.stride(0),
                 {m * rows, n * columns});
      }
    }
  }
  return addend;
}

GroupProduct::GroupProduct(Block& block, const ProductShape& shape, const Layout& layout,
                           Register group)
    : block_(block), shape_(shape), layout_(layout), group_(group) {}

Registers GroupProduct::words_of(const Tile& a) const {
  Registers words;
  for (int64_t k = 0; k < shape_.depth; k += shape_.step()) {
    for (size_t row = 0; row < Slots(layout_).along(0).size(); row += 2) {
      append(words, fragment(block_.builder, shape_, a, 0, k, row));
    }
  }
  return words;
}

void GroupProduct::start(const PanelTile* a, const Registers& words, const PanelTile& b,
                         Registers& sums, int64_t first, int64_t width) const {
  ThreadBuilder& builder = block_.builder;
  const std::vector<int64_t> rows = Slots(layout_).along(0);
  const auto row_slots = static_cast<size_t>(width / 4);
  const Register a_address =
      a ? a->address_from(0, builder.binary(OpKind::Mul, group_, kGroupRows)) : Register{};
  Instruction fence{.code = Code::FenceProducts, .operands = sums};
  append(fence.operands, words);
  builder.emit(std::move(fence));

  sums.resize(rows.size() * row_slots);
  auto word = words.begin();
  for (int64_t k = 0; k < shape_.depth; k += shape_.step()) {
    for (size_t row = 0; row < rows.size(); row += 2) {
      const std::vector<size_t> part = sum_slots(shape_.instruction.sums, row_slots, row);
      Instruction product{.code = Code::GroupProduct, .element = shape_.element};
      product.form.has_addend = bool(sums[part[0]]);
      if (product.form.has_addend) product.results = product.operands = pick(sums, part);
      if (a) {
        product.operands.push_back(a_address);
        product.form.a = a->operand_at({rows[row], k}, 1);
      } else {
        append(product.operands, {word, word + 4});
        word += 4;
      }
      product.operands.push_back(b.address_from(1, builder.i32(0)));
      product.form.b = b.operand_at({k, first}, 0);
      const std::vector fresh(product.form.has_addend ? 0 : part.size(), sum_dtype(shape_.element));
      const Registers results = builder.emit(std::move(product), fresh);
      for (size_t r = 0; r < results.size(); ++r) sums[part[r]] = results[r];
    }
  }
  builder.emit({.code = Code::CommitProducts});
}

void GroupProduct::await(const Registers& sums, const Registers& words, int later) const {
  Instruction await{.code = Code::AwaitProducts, .operands = sums, .immediate = later};
  append(await.operands, words);
  block_.builder.emit(std::move(await));
}

Tile GroupProduct::run(const Operand& a, const PanelTile& b, Tile addend,
                       const ThreadBuilder::Body& meanwhile) const {
  ThreadBuilder& builder = block_.builder;
  const auto* shared = std::get_if<PanelTile>(&a);
  const Registers words = shared ? Registers{} : builder.copy(words_of(std::get<Tile>(a)));
  if (!is_f8(shape_.element)) {
    Registers sums = builder.copy(addend.slots);
    start(shared, words, b, sums, 0, shape_.columns);
    if (meanwhile) meanwhile();
    await(sums, words, meanwhile ? 1 : 0);
    return {layout_, sums};
  }

  // The hardware sums 8-bit floats in fewer bits than f32 has, so each product starts from zero and
  // is added afterwards. That takes registers of its own, so a wide one goes in parts.
  constexpr int64_t kPartColumns = 128;
  const int64_t width = shape_.columns % kPartColumns == 0 ? kPartColumns : shape_.columns;
  const Slots slots(layout_);
  addend.slots.resize(slots.size());
  for (int64_t first = 0; first < shape_.columns; first += width) {
    Registers sums;
    start(shared, words, b, sums, first, width);
    await(sums, words, 0);
    const auto row_slots = static_cast<size_t>(width / 4);
    for (size_t k = 0; k < sums.size(); ++k) {
      Register& total = addend.slots[k / row_slots * slots.stride(0) + first / 4 + k % row_slots];
      total = total ? builder.add(total, sums[k]) : sums[k];
    }
  }
  return addend;
}

}  // namespace tilebound::gpu::matrix

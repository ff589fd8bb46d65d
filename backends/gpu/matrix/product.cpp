#include "backends/gpu/matrix/product.h"

#include <algorithm>

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;

constexpr int kWaveBits = 5;
constexpr int64_t kWaveRows = 16;
constexpr int64_t kWaveColumns = 8;
constexpr int64_t kGroupRows = 64;
constexpr int64_t kMaxGroupColumns = 256;
/// A thread has 255 registers at most, and needs some for other things.
constexpr int64_t kMaxAccumulatorWords = 192;

bool is_f8(DType dtype) { return ir::is_float(dtype) && ir::bits_of(dtype) == 8; }

DType sum_dtype(DType element) {
  return element == DType::F64 ? DType::F64 : ir::is_float(element) ? DType::F32 : DType::I32;
}

int64_t elements_in_word(DType element) { return std::max(1, 4 / ir::bytes_of(element)); }

/// The slots of `c` for one instruction: `rows` of a thread's rows from number `row`, and `columns`
/// of its columns from number `column`, where each of its rows has `row_slots`.
std::vector<size_t> sum_slots(size_t row_slots, size_t row, size_t rows, size_t column,
                              size_t columns) {
  std::vector<size_t> slots;
  for (size_t pair = column; pair < column + columns; pair += 2) {
    for (size_t r = row; r < row + rows; ++r) {
      slots.insert(slots.end(), {r * row_slots + pair, r * row_slots + pair + 1});
    }
  }
  return slots;
}

/// The words of an operand for the instruction that contracts from lane `k` on: those of `lines`
/// of a thread's lanes along the free axis, from number `line`.
Registers fragment(ThreadBuilder& builder, const ProductShape& shape, const Tile& tile, int k_axis,
                   int64_t k, size_t line, size_t lines) {
  const Slots slots(tile.layout);
  const DType element = builder.dtype_of(tile.slots[0]);
  const auto length = static_cast<size_t>(elements_in_word(element));
  const size_t first = static_cast<size_t>(k) / 4;  // Four threads share the contracted axis.
  const auto spacing = static_cast<size_t>(shape.spacing);
  Registers words;
  for (size_t half = 0; half < (element == DType::F64 ? 1U : 2U); ++half) {
    const size_t word = first / length + half;
    const size_t start = word / spacing * spacing * length + word % spacing;
    for (size_t l = line; l < line + lines; ++l) {
      Registers elements;
      for (size_t i = 0; i < length; ++i) {
        elements.push_back(tile.slots[l * slots.stride(1 - k_axis) +
                                      (start + i * spacing) * slots.stride(k_axis)]);
      }
      words.push_back(builder.pack(elements)[0]);
    }
  }
  return words;
}

void append(Registers& list, const Registers& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

ProductShape::ProductShape(const Dataflow& dataflow, const ir::Op& dot)
    : element(dataflow.dtype_of(dot.operands[0])),
      rows(dataflow.shape_of(dot.result())[0]),
      columns(dataflow.shape_of(dot.result())[1]),
      depth(dataflow.shape_of(dot.operands[0])[1]),
      run(elements_in_word(element)) {}

std::string why_no_product(const Dataflow& dataflow, const ir::Op& dot, const Target& target,
                           int threads) {
  const ProductShape shape(dataflow, dot);
  if (!target.has_roles) return "this target has none that the backend drives";
  if (shape.element == DType::F32 && !dot.as<ir::Product>().allow_tf32) {
    return "they have no true f32; `dot(a, b, precision=\"tf32\")` would use them";
  }
  if (ir::is_packed(shape.element) ||
      (is_f8(shape.element) && target.matrix_cores != MatrixCores::Sm89)) {
    return fmt::format("those of this target do not take {}", ir::name_of(shape.element));
  }
  if (shape.rows % kWaveRows != 0 || shape.columns % kWaveColumns != 0 ||
      shape.depth % shape.step() != 0) {
    return fmt::format("the tile is not made of whole {} x {} x {} products", kWaveRows,
                       kWaveColumns, shape.step());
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
  if (!ir::is_float(shape.element) && shape.columns % (2 * kWaveColumns) != 0) {
    return fmt::format("the columns are no multiple of {}", 2 * kWaveColumns);
  }
  return {};
}

Layout accumulator_layout(const ProductShape& shape, int threads, bool keep_rows) {
  Layout layout{{shape.rows, shape.columns}, {{1, 1}, {1, 2}, {0, 0}, {0, 1}, {0, 2}}};
  std::array<int, 2> next = {bits_for(kWaveRows), bits_for(kWaveColumns)};
  std::array<int64_t, 2> part = {shape.rows, shape.columns};
  while (std::ssize(layout.threads) < bits_for(threads)) {
    const auto divides = [&](int axis) { return layout.shape[axis] % (2 << next[axis]) == 0; };
    const int axis = divides(0) && (keep_rows || part[0] >= part[1] || !divides(1)) ? 0 : 1;
    layout.threads.push_back(divides(axis) ? LaneBit{axis, next[axis]++} : LaneBit{});
    part[axis] /= 2;
  }
  return layout;
}

Layout fragment_layout(const Layout& accumulator, int operand, int64_t run, int64_t depth) {
  const int k_axis = 1 - operand;
  const int run_bits = bits_for(run);
  Layout layout{
      accumulator.shape,
      {{k_axis, run_bits}, {k_axis, run_bits + 1}, {operand, 0}, {operand, 1}, {operand, 2}}};
  layout.shape[k_axis] = depth;
  for (size_t bit = kWaveBits; bit < accumulator.threads.size(); ++bit) {
    const LaneBit own = accumulator.threads[bit];
    layout.threads.push_back(own.axis == operand ? own : LaneBit{});
  }
  return layout;
}

Tile wave_product(Block& block, const ProductShape& shape, const Operand& a, const Operand& b,
                  Tile addend) {
  ThreadBuilder& builder = block.builder;
  const DType sum = sum_dtype(shape.element);
  const Slots slots(addend.layout);
  addend.slots.resize(slots.size(), builder.constant(sum, 0));
  const size_t rows = shape.element == DType::F64 ? 1 : 2;
  const int64_t span = std::max(shape.step(), 4 * shape.run);
  std::array<Tile, 2> held;
  for (int64_t k = 0; k < shape.depth; k += shape.step()) {
    // Shared memory is read a span at a time, so that few registers wait for their product.
    const auto fragments = [&](const Operand& operand, int number, size_t lines) {
      const auto* shared = std::get_if<PanelTile>(&operand);
      if (shared && k % span == 0) {
        held[number] = shared->read(fragment_layout(addend.layout, number, shape.run, span),
                                    number == 0 ? Position{0, k} : Position{k, 0});
      }
      const Tile& tile = shared ? held[number] : std::get<Tile>(operand);
      std::vector<Registers> all;
      for (size_t line = 0; line < Slots(tile.layout).along(number).size(); line += lines) {
        all.push_back(
            fragment(builder, shape, tile, 1 - number, shared ? k % span : k, line, lines));
      }
      return all;
    };
    const std::vector<Registers> lefts = fragments(a, 0, rows);
    const std::vector<Registers> rights = fragments(b, 1, 1);
    for (size_t m = 0; m < lefts.size(); ++m) {
      for (size_t n = 0; n < rights.size(); ++n) {
        const std::vector<size_t> part = sum_slots(slots.stride(0), m * rows, rows, 2 * n, 2);
        Instruction product{.code = Code::WaveProduct, .element = shape.element};
        for (const Registers& each : {pick(addend.slots, part), lefts[m], rights[n]}) {
          append(product.operands, each);
        }
        const Registers results = builder.emit(std::move(product), std::vector(part.size(), sum));
        for (size_t r = 0; r < part.size(); ++r) addend.slots[part[r]] = results[r];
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
      append(words, fragment(block_.builder, shape_, a, 1, k, row, 2));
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
      const std::vector<size_t> part = sum_slots(row_slots, row, 2, 0, row_slots);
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

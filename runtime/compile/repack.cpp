#include "runtime/compile/repack.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "runtime/ir/uses.h"
#include "runtime/plan/rewriter.h"
#include "runtime/plan/structure.h"

namespace tilebound::compile {
namespace {

using enum ir::OpKind;

constexpr int kVectorBytes = 16;
/// A twin's rows start at multiples of a cache line, or of a half, a quarter or an eighth of one:
/// the most that fits into a row this many times. So that part of a row bounds its padding.
constexpr int kLineBytes = 128;
constexpr int kLeastUnitsInRow = 16;
constexpr size_t kMostLoops = 16;

// The copy is a launch of its own, and moves each byte twice. Where rows cannot be moved in vectors
// it pays for all but tiny tensors; where they only straddle cache sectors, they must be read
// often.
constexpr double kFewestElements = 1 << 14;
constexpr double kFewestElementsInVectors = 1 << 20;
constexpr double kFewestReadsInVectors = 12;
/// Elements over the whole launch, for each byte of the rows' alignment. A shorter launch does not
/// keep the cache busy.
constexpr double kFewestReadsToShare = 1 << 20;

constexpr int64_t kLongRow = 512;
constexpr std::array<int64_t, 2> kLongRowTile = {1, 2048};
constexpr std::array<int64_t, 2> kShortRowTile = {32, 64};

/// A reshaped view depends on the strides, and loaded indices may pick a sliver of a vast tensor.
bool can_be_repacked(const ir::Program& program, int number) {
  const ir::Tensor& tensor = program.tensors[number];
  bool can = tensor.rank() <= ir::kMaxGridRank && !ir::is_packed(tensor.dtype) &&
             std::ranges::all_of(program.tensors, [&](const ir::Tensor& other) {
               return other.storage != tensor.storage || other.kind == ir::Tensor::Kind::In;
             });
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || access->tensor != number) return;
    can = can && !access->offset && std::ranges::none_of(access->axes, &ir::AccessAxis::faults);
  });
  return can;
}

/// The counts of the loops around `op`, as far as the host knows them.
std::vector<ir::Value> trips_around(const plan::Structure& structure, const ir::Op& op) {
  std::vector<ir::Value> counts;
  for (const ir::Op* loop = &op;
       (loop = structure.loop_around(structure.scope_of(*loop))) != nullptr;) {
    if (loop->kind == For) counts.push_back(loop->as<ir::Range>().count);
    if (loop->kind != BlockLoop) continue;
    for (const ir::Range& range : loop->as<ir::Grid>().ranges) counts.push_back(range.count);
  }
  std::erase_if(counts, [&](ir::Value count) { return !structure.is_top_level(count); });
  counts.resize(std::min(counts.size(), kMostLoops));
  return counts;
}

/// Whether the program has one product, of two 16-bit loads, whose trips every block takes. A fault
/// could stop one block while its neighbour waits for it.
bool is_plain_matmul(const plan::Structure& structure) {
  int products = 0;
  bool is_plain = true;
  ir::for_each_op(structure.program().body, [&](const ir::Op& op) {
    is_plain &= op.kind != Check && op.kind != Content && op.kind != Report;
    if (ir::is_access(op.kind))
      is_plain &= std::ranges::none_of(op.as<ir::Access>().axes, &ir::AccessAxis::faults);
    if (op.kind != Dot) return;
    ++products;
    for (const ir::Value tile : {op.operands[0], op.operands[1]}) {
      is_plain &= ir::load_behind(structure, tile) != nullptr &&
                  ir::bits_of(structure.program().type_of(tile).dtype) == 16;
    }
    const ir::Op* owner = structure.scope_of(op).owner;
    for (; owner->kind != BlockLoop; owner = structure.scope_of(*owner).owner)
      is_plain &= owner->kind == For && structure.is_top_level(owner->as<ir::Range>().count);
    is_plain &= owner->as<ir::Grid>().cluster == 0 && owner->as<ir::Grid>().ranges.size() > 1;
  });
  return is_plain && products == 1;
}

class Repacker : public plan::Rewriter {
 public:
  Repacker(const ir::Program& program, std::span<const Repack> by_tensor)
      : Rewriter(program), by_tensor_(by_tensor) {}

 private:
  struct Twin {
    int tensor;
    std::vector<ir::Value> strides;
  };

  void enter(const ir::Op* owner) override {
    if (owner != nullptr) return;
    for (int number = 0; number < std::ssize(by_tensor_); ++number) {
      if (!by_tensor_[number]) continue;
      builder().location = source().tensors[number].location;
      const ir::Tensor twin = make_twin(number);
      twins_[number] = {add_scratch(twin), twin.strides};
      add_copy(number, twin);
    }
  }

  ir::Tensor make_twin(int number) {
    const ir::Tensor& original = source().tensors[number];
    ir::Tensor twin{.name = original.name,
                    .dtype = original.dtype,
                    .lengths = mapped(original.lengths),
                    .starts_as_zeros = false,
                    .location = original.location};
    const auto unit_axis = by_tensor_[number].unit_axis;
    ir::Value stride = padded_length(twin.lengths[unit_axis], ir::bytes_of(twin.dtype));
    twin.lengths[unit_axis] = stride;
    twin.strides.assign(twin.lengths.size(), builder().integer(1));
    for (int axis = twin.rank() - 1; axis >= 0; --axis) {
      if (axis == unit_axis) continue;
      twin.strides[axis] = stride;
      stride = builder().binary(Mul, stride, twin.lengths[axis]);
    }
    return twin;
  }

  ir::Value padded_length(ir::Value length, int element_bytes) {
    ir::Value padded;
    for (int64_t bytes = kVectorBytes; bytes <= kLineBytes; bytes *= 2) {
      const ir::Value unit = builder().integer(bytes / element_bytes);
      const ir::Value over =
          builder().binary(Add, length, builder().integer(bytes / element_bytes - 1));
      const ir::Value rounded = builder().binary(Mul, builder().binary(FloorDiv, over, unit), unit);
      const ir::Value least = builder().integer(kLeastUnitsInRow * bytes / element_bytes);
      padded = padded ? builder().select(builder().binary(Less, length, least), padded, rounded)
                      : rounded;
    }
    return padded;
  }

  void add_copy(int number, const ir::Tensor& twin) {
    const ir::Tensor& original = source().tensors[number];
    const Repack choice = by_tensor_[number];
    const auto [rows, columns] = choice.has_short_rows ? kShortRowTile : kLongRowTile;
    std::vector<int> order;  // The unit axis last, so that blocks run along rows.
    for (int axis = 0; axis < twin.rank(); ++axis) {
      if (axis != choice.unit_axis) order.push_back(axis);
    }
    order.push_back(choice.unit_axis);
    ir::Access access{
        .tensor = number, .shape = {columns}, .axes = std::vector<ir::AccessAxis>(order.size())};
    if (rows > 1) access.shape = {rows, columns};

    ir::Grid grid{.is_helper = true};
    const ir::Value zero = builder().integer(0);
    const std::vector<ir::Value> coordinates = builder().open(std::vector<ir::Type>(order.size()));
    for (size_t k = 0; k < order.size(); ++k) {
      const int axis = order[k];
      const int lane_axis =
          std::max(static_cast<int>(std::ssize(access.shape) + k - order.size()), ir::kNoAxis);
      const int64_t extent = lane_axis == ir::kNoAxis ? 1 : access.shape[lane_axis];
      grid.ranges.push_back(
          builder().range("", zero, twin.lengths[axis], builder().integer(extent)));
      access.axes[axis] = {.bound = {.start = coordinates[k],
                                     .lane_axis = lane_axis,
                                     .step = lane_axis == ir::kNoAxis ? 0 : 1,
                                     .lower = zero,
                                     .upper = mapped(original.lengths[axis])},
                           .stride = mapped(original.strides[axis])};
    }
    const ir::Type type{twin.dtype, access.shape};
    const ir::Value tile = builder().add(Load, {}, {type}, access)[0];
    const ir::Value padded =
        builder().pure(Pad, {tile, builder().constant(twin.dtype, 0)}, type, ir::Padding{});
    redirect(access);
    access.axes[choice.unit_axis].bound.upper = twin.lengths[choice.unit_axis];
    builder().add(Store, {padded}, {}, access);
    builder().add(BlockLoop, {}, {}, std::move(grid), {builder().close({})});
  }

  void redirect(ir::Access& access) const {
    const auto found = twins_.find(access.tensor);
    if (found == twins_.end()) return;
    const auto& [tensor, strides] = found->second;
    access.tensor = tensor;
    for (size_t axis = 0; axis < strides.size(); ++axis) access.axes[axis].stride = strides[axis];
  }

  void rewrite(const ir::Op& op) override {
    ir::Op translated = translate(op);
    if (ir::is_access(op.kind)) redirect(translated.as<ir::Access>());
    add(op, std::move(translated));
  }

  std::span<const Repack> by_tensor_;
  std::map<int, Twin> twins_;  ///< By the number of the original.
};

}  // namespace

ProductOperands::ProductOperands(const ir::Program& program) {
  std::optional<plan::Structure> structure;
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    if (op.kind != Dot) return;
    if (!structure) structure.emplace(program);
    const int bytes = ir::bytes_of(program.type_of(op.operands[0]).dtype);
    if (bytes > 2 && !op.as<ir::Product>().allow_tf32) return;
    for (const ir::Value tile : {op.operands[0], op.operands[1]}) {
      const ir::Op* load = ir::load_behind(*structure, tile);
      if (load == nullptr) continue;
      const auto& access = load->as<ir::Access>();
      const ir::Tensor& tensor = program.tensors[access.tensor];
      if (std::ranges::count(operands_, access.tensor, &Operand::tensor) != 0 ||
          !can_be_repacked(program, access.tensor))
        continue;
      unsigned tile_axes = 0;
      for (int axis = 0; axis < tensor.rank(); ++axis) {
        if (access.axes[axis].bound.step == 1) tile_axes |= 1U << axis;
      }
      if (tile_axes == 0 || tensor.rank() < 2) continue;
      std::vector<ir::Value> sizes = {tensor.address};
      for (const auto& part : {tensor.lengths, tensor.strides, trips_around(*structure, *load)}) {
        sizes.insert(sizes.end(), part.begin(), part.end());
      }
      operands_.push_back({access.tensor, tensor.rank(), bytes, tile_axes,
                           ir::lane_count(access.shape), ir::ScalarProgram(program, sizes)});
    }
  });
  is_plain_matmul_ = structure && is_plain_matmul(*structure);
}

bool ProductOperands::choose(std::span<const ir::Bits> launch_inputs, RowPreference preference,
                             std::span<Repack> by_tensor) const {
  const bool can_share = preference.can_share_tiles && is_plain_matmul_;
  bool shares = false;
  for (const Operand& operand : operands_) {
    std::array<ir::Bits, 1 + 2 * ir::kMaxRank + kMostLoops> room;
    const std::span sizes(room.data(), operand.sizes.output_count());
    operand.sizes.run(launch_inputs, sizes);
    const auto [repack, alignment, elements, elements_read] =
        examine(operand, sizes,
                can_share ? kLineBytes : std::min<size_t>(preference.alignment, kLineBytes));
    const bool has_vectors = alignment >= kVectorBytes;
    if (has_vectors && can_share) {
      shares |= repack && elements_read >= kFewestReadsToShare * alignment;
    } else if (!has_vectors || (elements >= kFewestElementsInVectors &&
                                elements_read >= kFewestReadsInVectors * elements)) {
      by_tensor[operand.tensor] = repack;
    }
  }
  return shares;
}

ProductOperands::Rows ProductOperands::examine(const Operand& operand,
                                               std::span<const ir::Bits> sizes, size_t wanted) {
  const auto lengths = sizes.subspan(1, operand.rank);
  const auto strides = sizes.subspan(1 + operand.rank, operand.rank);
  int unit_axis = ir::kNoAxis;
  double elements = 1;
  double reach = 1;
  for (int axis = 0; axis < operand.rank; ++axis) {
    const auto length = static_cast<double>(lengths[axis]);
    elements *= length;
    reach += (length - 1) * std::abs(static_cast<double>(static_cast<int64_t>(strides[axis])));
    const bool is_better =
        unit_axis == ir::kNoAxis || strides[unit_axis] != 1 || strides[axis] == 1;
    if ((operand.tile_axes >> axis & 1U) != 0 && is_better) unit_axis = axis;
  }
  // Padding and repeated elements, as in a broadcast, must not make the twin much the larger.
  const auto row_bytes = static_cast<int64_t>(lengths[unit_axis]) * operand.bytes;
  if (elements < kFewestElements || elements > reach || row_bytes < kVectorBytes) return {};

  ir::Bits row_starts = strides[unit_axis] == 1 ? sizes[0] : 1;
  for (int axis = 0; axis < operand.rank; ++axis) {
    if (axis != unit_axis && lengths[axis] > 1) row_starts |= strides[axis] * operand.bytes;
  }
  auto elements_read = static_cast<double>(operand.lanes);
  for (const ir::Bits trips : sizes.subspan(1 + 2 * operand.rank))
    elements_read *= static_cast<double>(trips);
  const int alignment = 1 << std::countr_zero(row_starts | kLineBytes);
  // Rows that are too short to be padded to the next alignment are left alone.
  const int next = 2 * alignment;
  const bool straddles =
      std::cmp_less_equal(next, wanted) && row_bytes >= int64_t{kLeastUnitsInRow} * next;
  if ((alignment >= kVectorBytes && !straddles) || elements_read == 0) return {};
  return {{static_cast<int8_t>(unit_axis), static_cast<int64_t>(lengths[unit_axis]) < kLongRow},
          alignment,
          elements,
          elements_read};
}

ir::Program repack(const ir::Program& lowered, std::span<const Repack> by_tensor,
                   bool shares_tiles) {
  ir::Program program = Repacker(lowered, by_tensor).run();
  for (ir::Op& op : program.body.ops) {
    if (op.kind == BlockLoop && ir::has_product(op.regions[0]))
      op.as<ir::Grid>().shares_tiles = shares_tiles;
  }
  return program;
}

}  // namespace tilebound::compile

// Lengths that the stated facts make equal form one dimension, such as matmul's M, N and K. A
// dimension that is some tensor's last axis decides how that tensor's rows are aligned. Every
// launch here starts from one in which each dimension is a multiple of any likely tile, and
// shortens some of them. A change that would alter a `const(e)` is not made.
#include "runtime/launch/build/dense.h"

#include <algorithm>
#include <bit>

#include "runtime/plan/symbolic.h"
#include "runtime/prover/prover.h"

namespace tilebound::launch {
namespace {

constexpr int64_t kWholeLength = int64_t{1024} * 3 * 5;
/// Of a dimension that is not among the last two of any tensor.
constexpr int64_t kWholeBatch = 8;
constexpr int64_t kShortRow = 256;
constexpr int kVectorBits = 128;
/// With more row dimensions than this, they are odd only singly or all together.
constexpr size_t kMostCombined = 3;

struct Dimension {
  prover::Term length;
  std::vector<std::pair<size_t, int>> places;  ///< Tensors and their axes.
  bool is_batch = true;
  /// A tensor of rank 1 does not count: its one row is aligned whatever its length.
  bool is_row = false;
  int64_t vector = 0;  ///< The most elements in 16 bytes along it, where it is the last axis.
};

class Launches {
 public:
  Launches(const Kernel& kernel, const compile::Specialisation& specialisation, Sample base)
      : kernel_(kernel), specialisation_(specialisation), whole_(std::move(base)) {
    find_dimensions();
    for (const Dimension& dimension : dimensions_) {
      (dimension.is_row ? rows_ : others_).push_back(&dimension);
      const int64_t whole = dimension.is_batch ? kWholeBatch : kWholeLength;
      const auto rounded = static_cast<int64_t>(std::bit_ceil<uint64_t>(length(whole_, dimension)));
      Sample longer = whole_;
      const bool is_pinned = !resize(longer, dimension, 2 * std::max(whole, rounded));
      resize(whole_, dimension, is_pinned ? rounded : whole);
    }
  }

  std::vector<DenseLaunch> list(bool is_brief) const {
    const auto by = [](int64_t part) {
      return [part](const Dimension& row) { return std::max<int64_t>(row.vector / part, 1); };
    };
    const auto by_one = [](const Dimension&) { return 1; };
    const Sample ragged = shortened(whole_, others_, by_one);
    std::vector<DenseLaunch> launches = {{shortened(ragged, rows_, by(1))},
                                         {shortened(ragged, rows_, by_one)}};
    if (is_brief) return launches;

    launches.push_back({.sample = whole_, .has_whole_tiles = true});
    launches.push_back({.sample = with_only_whole_rows(), .has_whole_tiles = true});
    launches.push_back({shortened(ragged, rows_, by(2))});
    launches.push_back({shortened(ragged, rows_, by(4))});
    Sample short_rows = ragged;
    for (const Dimension* row : rows_) resize(short_rows, *row, kShortRow);
    for (const std::vector<const Dimension*>& odd : sets_of_rows()) {
      launches.push_back({shortened(ragged, odd, by_one)});
      launches.push_back(
          {.sample = shortened(short_rows, odd, by_one), .is_only_for_repacking = true});
    }
    for (const size_t tensor : matrices_of_products()) {
      launches.push_back({whole_});
      launches.back().sample.tensors[tensor].is_transposed = true;
    }
    return launches;
  }

 private:
  void find_dimensions() {
    const ir::Program& program = specialisation_.checked().program;
    plan::Symbolic symbolic(program, context_);
    for (size_t number = 0; number < whole_.tensors.size(); ++number) {
      const ir::Tensor& tensor = program.tensors[number];
      for (int axis = 0; axis < tensor.rank(); ++axis) {
        const prover::Term length = symbolic.integer(tensor.lengths[axis]);
        const std::pair<size_t, int> original(tensor.storage, axis);
        auto dimension = std::ranges::find_if(dimensions_, [&](const Dimension& other) {
          return std::ranges::count(other.places, original) != 0 ||
                 prove(symbolic.launch_facts().formulas, equal(length, other.length)).is_proved();
        });
        if (dimension == dimensions_.end()) dimension = dimensions_.insert(dimension, {length});
        dimension->places.emplace_back(number, axis);
        dimension->is_batch &= axis + 2 < tensor.rank();
        if (axis + 1 < tensor.rank()) continue;
        dimension->is_row |= axis > 0;
        dimension->vector =
            std::max<int64_t>(dimension->vector, kVectorBits / ir::bits_of(tensor.dtype));
      }
    }
  }

  static int64_t length(const Sample& sample, const Dimension& dimension) {
    const auto [tensor, axis] = dimension.places[0];
    return sample.tensors[tensor].shape[axis];
  }

  /// Returns whether it could be done.
  bool resize(Sample& sample, const Dimension& dimension, int64_t length) const {
    if (length < 2) return false;
    Sample changed = sample;
    for (const auto& [tensor, axis] : dimension.places)
      changed.tensors[tensor].shape[axis] = length;
    if (!specialisation_.pins().hold(BoundSample(kernel_, changed).inputs())) return false;
    sample = std::move(changed);
    return true;
  }

  Sample shortened(Sample sample, const std::vector<const Dimension*>& dimensions,
                   const auto& by) const {
    for (const Dimension* dimension : dimensions) {
      resize(sample, *dimension, length(sample, *dimension) - by(*dimension));
    }
    return sample;
  }

  /// As a model runs: its widths are fixed, and the number of tokens is not.
  Sample with_only_whole_rows() const {
    Sample sample = whole_;
    for (const Dimension* other : others_) resize(sample, *other, 3);
    return sample;
  }

  std::vector<std::vector<const Dimension*>> sets_of_rows() const {
    std::vector<std::vector<const Dimension*>> sets;
    for (const Dimension* row : rows_) {
      const size_t earlier = rows_.size() <= kMostCombined ? sets.size() : 0;
      for (size_t k = 0; k < earlier; ++k) {
        sets.push_back(sets[k]);
        sets.back().push_back(row);
      }
      sets.push_back({row});
    }
    if (rows_.size() > kMostCombined) sets.push_back(rows_);
    return sets;
  }

  /// The inputs that might come transposed, as the weights do in `x @ w.T`.
  std::vector<size_t> matrices_of_products() const {
    const ir::Program& program = specialisation_.checked().program;
    if (!ir::has_product(program.body)) return {};
    std::vector<size_t> matrices;
    for (size_t number = 0; number < whole_.tensors.size(); ++number) {
      const ir::Tensor& tensor = program.tensors[number];
      if (tensor.kind == ir::Tensor::Kind::In && tensor.rank() == 2) matrices.push_back(number);
    }
    return matrices;
  }

  const Kernel& kernel_;
  const compile::Specialisation& specialisation_;
  prover::Context context_;
  std::vector<Dimension> dimensions_;
  std::vector<const Dimension*> rows_;
  std::vector<const Dimension*> others_;
  Sample whole_;
};

}  // namespace

std::vector<DenseLaunch> dense_launches(const Kernel& kernel,
                                        const compile::Specialisation& specialisation,
                                        const Sample& base, bool is_brief) {
  return Launches(kernel, specialisation, base).list(is_brief);
}

}  // namespace tilebound::launch

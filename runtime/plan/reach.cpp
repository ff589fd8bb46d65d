// Each position of each access is a term over the sizes, the coordinates, the lanes and loaded
// data. With the sizes as numbers and the coordinates within the share, the term's own interval
// bounds it, and for a tile at grid coordinates that is already exact. The prover then moves each
// end inwards by bisection, under the loops, branches and masks around the access. An end moves
// only on a proof, so a box is never too small; of loaded data nothing is known, so an index that
// is data keeps its whole axis.
#include "runtime/plan/reach.h"

#include <algorithm>

#include "runtime/ir/scalar_program.h"
#include "runtime/plan/divisibility.h"
#include "runtime/plan/safety/ledger.h"
#include "runtime/support/memo.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Formula;
using prover::Integer;
using prover::Interval;
using prover::Term;

constexpr size_t kMaxSizes = 1024;
constexpr int kMemoSlotBits = 5;
constexpr prover::Effort kEffort = {.fuel = 20'000};
constexpr size_t kFootprintWords = sizeof(Footprint) / sizeof(uint64_t);

/// The least number of `range` that `term` is proved not to pass, or else the last.
Integer least_upper_bound(std::span<const Formula> facts, Term term, Interval range) {
  // The first guess is usually right already, which one question shows.
  for (Integer guess = range.high - 1; range.low < range.high;
       guess = prover::floor_div(range.low + range.high, 2)) {
    if (prover::prove(facts, term <= guess, kEffort).is_proved()) {
      range.high = guess;
    } else {
      range.low = guess + 1;
    }
  }
  return range.high;
}

/// The values within `range` that `term` may take. Ends that lie in `known` are left loose.
Interval bounds_of(std::span<const Formula> facts, Term term, Interval range, Interval known) {
  range = intersection(range, term.interval());
  if (range.is_empty()) return range;
  if (!known.contains(range.high)) range.high = least_upper_bound(facts, term, range);
  if (!known.contains(range.low)) {
    range.low = -least_upper_bound(facts, -term, {-range.high, -range.low});
  }
  return range;
}

Box box_of_whole(std::span<const int64_t> lengths) {
  Box box{};
  if (std::ranges::count(lengths, 0) > 0) return box;
  std::ranges::copy(lengths, box.lengths.begin());
  box.is_used = 1;
  return box;
}

void narrow(Box& box, size_t axis, Interval positions) {
  box.start[axis] = static_cast<int64_t>(positions.low);
  box.lengths[axis] = static_cast<int64_t>(positions.high - positions.low + 1);
  if (positions.is_empty()) box.is_used = 0;
}

/// A reshaped view has only offsets. They tell the position on the outermost axis that moves, if
/// that steps past all the others.
void narrow_by_offset(Box& box, std::span<const Formula> facts, Term offset,
                      std::span<const int64_t> strides) {
  std::optional<size_t> outermost;
  Integer rest = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (box.lengths[axis] == 1) continue;
    if (strides[axis] < 0) return;
    if (outermost) rest += Integer{box.lengths[axis] - 1} * strides[axis];
    if (!outermost) outermost = axis;
  }
  if (!outermost || strides[*outermost] <= rest) return;
  const Term position = floor_div(offset, strides[*outermost]);
  narrow(box, *outermost, bounds_of(facts, position, {0, box.lengths[*outermost] - 1}, {0, -1}));
}

}  // namespace

void Box::include(const Box& other) {
  if (other.is_used == 0) return;
  if (is_used == 0) *this = other;
  for (size_t axis = 0; axis < start.size(); ++axis) {
    const int64_t end =
        std::max(start[axis] + lengths[axis], other.start[axis] + other.lengths[axis]);
    start[axis] = std::min(start[axis], other.start[axis]);
    lengths[axis] = end - start[axis];
  }
}

Box Footprint::hull() const {
  Box both = reads;
  both.include(writes);
  return both;
}

class Reach::Solver {
 public:
  explicit Solver(const ir::Program& program)
      : obstacle(why_indivisible(program)),
        symbolic_(program, context_),
        parameter_count_(std::ranges::count_if(program.tensors, &ir::Tensor::is_parameter)) {
    const ir::Op* shared = sole_block_loop(program);
    if (shared != nullptr) list_coordinates(*shared);
    for (const ir::Op& top : program.body.ops) {
      // A reference device checks even an assumed fact, so every device needs all of the tensor.
      const auto* fact = std::get_if<ir::ContentFact>(&top.attribute);
      if (fact != nullptr && fact->kind != ir::ContentFact::Kind::Disjoint) {
        add_use({.tensor = fact->tensor, .kind = Load});
      }
      if (top.kind != BlockLoop) continue;
      ir::for_each_op(top.regions[0], [&](const ir::Op& op) {
        if (ir::is_access(op.kind)) list_access(op, &top == shared);
      });
    }
    list_sizes();
    memo_.emplace(kMemoSlotBits, size_values_.size() + 2 * coordinates_.size(),
                  parameter_count_ * kFootprintWords);
  }

  void find(std::span<const ir::Bits> inputs, std::span<const Trips> trips,
            std::span<Footprint> footprints) const {
    std::array<uint64_t, kMaxSizes + 2 * ir::kMaxGridRank> words;
    sizes_.run(inputs, words);
    size_t length = size_values_.size();
    for (const Trips& range : trips) {
      words[length++] = range.first;
      words[length++] = range.count;
    }
    const std::span key(words.data(), length);
    auto* answer = reinterpret_cast<uint64_t*>(footprints.data());
    if (memo_->find(key, answer)) return;
    solve(reinterpret_cast<const int64_t*>(words.data()), trips, footprints);
    memo_->insert(key, {answer, parameter_count_ * kFootprintWords});
  }

  const std::optional<Error> obstacle;
  ir::ScalarProgram trip_counts;

 private:
  /// An access, or with no positions and no offset, a use of the whole tensor.
  struct Use {
    int tensor = 0;
    ir::OpKind kind = Load;
    bool is_shared = false;  ///< It stands in the sole block loop.
    std::vector<Formula> facts;
    std::vector<Term> positions;
    Term offset;
    size_t first_length = 0;  ///< Among the sizes. With an offset, the strides follow the lengths.
  };

  /// The variable of a coordinate is its trip's number, plus `base` if there is one.
  struct Coordinate {
    Term variable;
    Term base;
  };

  void list_coordinates(const ir::Op& loop) {
    std::vector<ir::Value> counts;
    for (const ir::Range& range : loop.as<ir::Grid>().ranges) {
      const ir::Value value = loop.regions[0].arguments[counts.size()];
      const Term term = symbolic_.integer(value);
      Coordinate& coordinate = coordinates_.emplace_back();
      for (const Term variable : variables_of(term)) {
        if (symbolic_.describe(variable).value == value) coordinate.variable = variable;
      }
      coordinate.base =
          term == coordinate.variable ? symbolic_.integer(range.start) : context_.constant(0);
      counts.push_back(range.count);
    }
    trip_counts = ir::ScalarProgram(symbolic_.program(), counts);
  }

  void list_access(const ir::Op& op, bool is_shared) {
    const auto& access = op.as<ir::Access>();
    if (!symbolic_.program().tensors[access.tensor].is_parameter()) return;
    const Lane lane = symbolic_.new_lane(access.shape);
    Facts facts = symbolic_.facts_at(op);
    facts.add(symbolic_.takes_part(access, lane));
    // The launch's own facts are about the sizes alone, and have been checked.
    const auto first = facts.formulas.begin() + std::ssize(symbolic_.launch_facts().formulas);
    Use use = {access.tensor, op.kind, is_shared, {first, facts.formulas.end()}};
    if (access.offset) {
      use.offset = symbolic_.offset(access, lane);
    } else {
      for (const ir::AccessAxis& axis : access.axes) {
        use.positions.push_back(symbolic_.position(axis.bound, lane));
      }
    }
    add_use(std::move(use));
  }

  void add_use(Use use) {
    const ir::Tensor& tensor = symbolic_.program().tensors[use.tensor];
    std::vector<ir::Value> wanted = tensor.lengths;
    if (use.offset) wanted.insert(wanted.end(), tensor.strides.begin(), tensor.strides.end());
    const auto found = std::ranges::search(size_values_, wanted);
    use.first_length = found.begin() - size_values_.begin();
    if (found.empty()) size_values_.insert(size_values_.end(), wanted.begin(), wanted.end());
    uses_.push_back(std::move(use));
  }

  void list_sizes() {
    Deferred unused;
    const Ledger ledger(symbolic_, unused);
    const auto list = [&](auto mentioner) {
      for (const Term variable : variables_of(mentioner)) {
        if (!ledger.is_size(variable) || size_places_.contains(variable)) continue;
        size_places_[variable] = size_values_.size();
        size_values_.push_back(symbolic_.describe(variable).value);
      }
    };
    for (const Coordinate& coordinate : coordinates_) list(coordinate.base);
    for (const Use& use : uses_) {
      std::ranges::for_each(use.facts, list);
      std::ranges::for_each(use.positions, list);
      if (use.offset) list(use.offset);
    }
    if (size_values_.size() > kMaxSizes) {
      throw Error(ErrorCode::Limit, "the regions of `{}` depend on {} sizes; the limit is {}",
                  symbolic_.program().name, size_values_.size(), kMaxSizes);
    }
    sizes_ = ir::ScalarProgram(symbolic_.program(), size_values_);
  }

  /// The sizes become numbers, and the coordinates keep to `trips`.
  std::function<Term(Term)> replacer(prover::Context& context, const int64_t* sizes,
                                     std::span<const Trips> trips) const {
    prover::Assignment numbers;
    for (const auto& [variable, place] : size_places_) {
      const bool is_unsigned =
          symbolic_.program().type_of(size_values_[place]).dtype == ir::DType::U64;
      numbers.values.emplace_back(
          variable, is_unsigned ? Integer{static_cast<uint64_t>(sizes[place])} : sizes[place]);
    }
    return [=, this, &context](Term variable) {
      if (size_places_.contains(variable)) return context.constant(numbers.value_of(variable));
      const auto coordinate = std::ranges::find(coordinates_, variable, &Coordinate::variable);
      const std::optional<Integer> base =
          coordinate != coordinates_.end() ? evaluate(coordinate->base, numbers) : std::nullopt;
      if (!base) return context.variable(name_of(variable), variable.interval());
      const auto [first, count] = trips[coordinate - coordinates_.begin()];
      return context.variable(name_of(variable), {*base + first, *base + first + count - 1});
    };
  }

  void solve(const int64_t* sizes, std::span<const Trips> trips,
             std::span<Footprint> footprints) const {
    std::ranges::fill(footprints, Footprint{});
    prover::Context context;
    prover::Substitution with_numbers(context, replacer(context, sizes, trips));
    const bool has_blocks = std::ranges::count(trips, 0, &Trips::count) == 0;
    for (const Use& use : uses_) {
      if (use.is_shared && !has_blocks) continue;
      Footprint& footprint = footprints[use.tensor];
      const Box& known = use.kind == Load ? footprint.reads : footprint.writes;
      const Box box = box_of(use, with_numbers, sizes, use.kind == Atomic ? Box{} : known);
      if (use.kind != Store) footprint.reads.include(box);
      if (use.kind != Load) footprint.writes.include(box);
    }
  }

  /// It may be loose within `known`.
  Box box_of(const Use& use, prover::Substitution& with_numbers, const int64_t* sizes,
             const Box& known) const {
    const size_t rank = symbolic_.program().tensors[use.tensor].rank();
    Box box = box_of_whole({sizes + use.first_length, rank});
    std::vector<Formula> facts;
    for (const Formula fact : use.facts) facts.push_back(with_numbers(fact));
    if (box.is_used == 0 || (!facts.empty() && prove_impossible(facts, kEffort).is_proved())) {
      return {};
    }
    if (use.offset) {
      narrow_by_offset(box, facts, with_numbers(use.offset),
                       {sizes + use.first_length + rank, rank});
    }
    for (size_t axis = 0; axis < use.positions.size(); ++axis) {
      const Interval covered = {known.start[axis], known.start[axis] + known.lengths[axis] - 1};
      narrow(
          box, axis,
          bounds_of(facts, with_numbers(use.positions[axis]), {0, box.lengths[axis] - 1}, covered));
    }
    return box;
  }

  prover::Context context_;
  Symbolic symbolic_;
  size_t parameter_count_;
  std::vector<Coordinate> coordinates_;
  std::vector<Use> uses_;
  std::vector<ir::Value> size_values_;
  std::unordered_map<Term, size_t> size_places_;
  ir::ScalarProgram sizes_;
  mutable std::optional<Memo> memo_;
};

Reach::Reach(const ir::Program& checked) : solver_(std::make_unique<Solver>(checked)) {}
Reach::~Reach() = default;

void Reach::require_divisible() const {
  if (solver_->obstacle) throw Error(*solver_->obstacle);
}

size_t Reach::grid_rank() const { return solver_->trip_counts.output_count(); }

void Reach::find_whole_grid(std::span<const ir::Bits> launch_inputs, std::span<Trips> trips) const {
  std::array<ir::Bits, ir::kMaxGridRank> counts;
  solver_->trip_counts.run(launch_inputs, counts);
  for (size_t k = 0; k < trips.size(); ++k) trips[k] = {0, static_cast<int64_t>(counts[k])};
}

void Reach::find_footprints(std::span<const ir::Bits> launch_inputs, std::span<const Trips> trips,
                            std::span<Footprint> by_parameter) const {
  solver_->find(launch_inputs, trips, by_parameter);
}

}  // namespace tilebound::plan

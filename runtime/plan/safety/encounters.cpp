#include "runtime/plan/safety/encounters.h"

#include <algorithm>
#include <unordered_set>

namespace tilebound::plan {
namespace {

using prover::Formula;
using prover::Term;

/// Facts about loaded values come in pairs, so their number is limited.
constexpr size_t kMaxLoadedValues = 24;

/// What a load gave.
struct Element {
  Term value;
  int tensor = 0;
  std::vector<Term> position;
  Formula is_present;
};

/// What the contents of one tensor that nothing writes say about two of its elements. A fact is
/// about a tensor of rank 1, so any axes before the last are a batch's, with a fact for each
/// member.
Formula relation_between(Symbolic& symbolic, const Element& a, const Element& b) {
  Formula same_place = symbolic.context().truth(true);
  Formula same_member = same_place;
  for (size_t k = 0; k < a.position.size(); ++k) {
    same_member = same_place;
    same_place = same_place && equal(a.position[k], b.position[k]);
  }
  Formula known = implies(same_place, equal(a.value, b.value));
  for (const ir::Op& op : symbolic.program().body.ops) {
    const auto* fact = std::get_if<ir::ContentFact>(&op.attribute);
    if (fact == nullptr || fact->tensor != a.tensor) continue;
    if (fact->kind == ir::ContentFact::Kind::Ascending) {
      known = known &&
              implies(same_member && a.position.back() <= b.position.back(), a.value <= b.value) &&
              implies(same_member && b.position.back() <= a.position.back(), b.value <= a.value);
    } else if (fact->kind == ir::ContentFact::Kind::Distinct) {
      Formula counts = same_member && a.value >= 0;
      if (!op.operands.empty()) counts = counts && a.value < symbolic.integer(op.operands[0]);
      known = known && implies(counts && equal(a.value, b.value), same_place);
    }
  }
  return implies(a.is_present && b.is_present, known);
}

}  // namespace

bool Encounter::is_impossible() const {
  if (same_place.is_false()) return true;
  std::vector<Formula> all = facts;
  all.push_back(same_place);
  return prove_impossible(all).is_proved();
}

bool Encounters::changes_with(Term variable, const ir::Op& loop) const {
  const Structure& structure = symbolic_.structure();
  const ir::Op* inner = symbolic_.describe(variable).loop;
  while (inner != nullptr && inner != &loop) {
    inner = structure.loop_around(structure.scope_of(*inner));
  }
  return inner != nullptr;
}

prover::Substitution& Encounters::copier_for(const ir::Op& loop) {
  auto& copier = copiers_[&loop];
  if (copier) return *copier;
  copier = std::make_unique<prover::Substitution>(symbolic_.context(), [this, &loop](Term v) {
    if (!changes_with(v, loop)) return v;
    const Term copy = symbolic_.copy_of(v);
    copied_across_[copy] = &loop;
    return copy;
  });
  return *copier;
}

const Lane& Encounters::lane_of(const ir::Op& access, int side) {
  const ir::Shape& shape = access.as<ir::Access>().shape;
  const auto [entry, is_new] = lanes_.try_emplace({side, shape});
  if (is_new) entry->second = symbolic_.new_lane(shape);
  return entry->second;
}

std::vector<Term> Encounters::position_of(const ir::Op& access, const Lane& lane) {
  std::vector<Term> position;
  for (const ir::AccessAxis& axis : access.as<ir::Access>().axes) {
    position.push_back(symbolic_.position(axis.bound, lane));
  }
  return position;
}

void Encounters::add_facts(Encounter& encounter, const Facts& facts, const ir::Op* across) {
  for (const Formula original : facts.formulas) {
    const Formula fact = seen(across, original);
    if (std::ranges::count(encounter.facts, fact) == 0) encounter.facts.push_back(fact);
  }
}

/// Where swapping the sides changes nothing, one order of the blocks is enough.
void Encounters::add_different_trips(Encounter& encounter, const ir::Op& loop, bool is_symmetric) {
  if (loop.kind == ir::OpKind::Loop) {
    encounter.facts.push_back(symbolic_.trip_of(loop) < seen(&loop, symbolic_.trip_of(loop)));
    return;
  }
  const bool is_ordered = is_symmetric || loop.kind == ir::OpKind::For;
  Formula differ = symbolic_.context().truth(false);
  for (const ir::Value coordinate : loop.regions[0].arguments) {
    if (symbolic_.structure().range_of(coordinate) == nullptr) break;
    for (const Term trip : variables_of(symbolic_.integer(coordinate))) {
      if (symbolic_.describe(trip).value != coordinate) continue;
      const Term other = seen(&loop, trip);
      const Formula apart = is_ordered ? trip < other : not_equal(trip, other);
      if (!apart.is_false()) encounter.distinguishing.push_back(trip);
      differ = differ || apart;
    }
  }
  encounter.facts.push_back(differ);
}

/// No two positions of a written tensor share an element, or the launch is refused. The same then
/// holds of one reshaped view of it. Only between different views are offsets compared.
void Encounters::add_same_place(Encounter& encounter, const ir::Op& first, const ir::Op& second,
                                const ir::Op* across, Grain grain) {
  const auto& a = first.as<ir::Access>();
  const auto& b = second.as<ir::Access>();
  const auto is_same = [&](ir::Value mine, ir::Value theirs) {
    return mine == theirs && symbolic_.integer(mine) == seen(across, symbolic_.integer(mine));
  };
  const bool is_one_view = (!a.offset && !b.offset) ||
                           (is_same(a.offset, b.offset) &&
                            std::ranges::equal(a.axes, b.axes, is_same, &ir::AccessAxis::stride,
                                               &ir::AccessAxis::stride));
  const bool is_paired = grain.paired_axis != ir::kNoAxis && !a.offset && !b.offset;
  if (grain.is_byte ? is_paired : is_one_view) {
    std::vector<Term> mine = position_of(first, lane_of(first, 0));
    std::vector<Term> theirs = position_of(second, lane_of(second, 1));
    if (is_paired) {
      for (Term* index : {&mine[grain.paired_axis], &theirs[grain.paired_axis]}) {
        *index = floor_div(*index, 2);
      }
    }
    encounter.same_place = symbolic_.context().truth(true);
    for (size_t k = 0; k < mine.size(); ++k) {
      encounter.same_place = encounter.same_place && equal(mine[k], seen(across, theirs[k]));
    }
    return;
  }
  const auto place = [&](const ir::Op& op, int side) {
    const auto& access = op.as<ir::Access>();
    return grain.is_byte ? byte_of(symbolic_, access, lane_of(op, side))
                         : symbolic_.offset(access, lane_of(op, side));
  };
  encounter.same_place = equal(place(first, 0), seen(across, place(second, 1)));
  const ir::Tensor& tensor = symbolic_.program().tensors[a.tensor];
  if (tensor.rank() == 1) {
    encounter.facts.push_back(symbolic_.integer(tensor.lengths[0]) <= 1 ||
                              not_equal(symbolic_.integer(tensor.strides[0]), 0));
  }
}

Formula Encounters::in_different_threads(const ir::Op& store) {
  return may_differ_in_owner(store.as<ir::Access>(), lane_of(store, 0), lane_of(store, 1));
}

Encounter Encounters::between(const ir::Op& first, const ir::Op& second, const ir::Op* across,
                              Grain grain) {
  Encounter encounter;
  add_same_place(encounter, first, second, across, grain);
  if (encounter.same_place.is_false()) return encounter;
  for (const int side : {0, 1}) {
    const ir::Op& op = side == 0 ? first : second;
    Facts facts = symbolic_.facts_at(op);
    facts.add(symbolic_.takes_part(op.as<ir::Access>(), lane_of(op, side)));
    add_facts(encounter, facts, side == 0 ? nullptr : across);
  }
  if (across != nullptr) {
    add_different_trips(encounter, *across, &first == &second);
  } else if (&first == &second) {
    Formula differ = symbolic_.context().truth(false);
    for (size_t k = 0; k < lane_of(first, 0).size(); ++k) {
      const Term index = lane_of(first, 0)[k];
      if (index.is_variable()) encounter.distinguishing.push_back(index);
      differ = differ || index < lane_of(first, 1)[k];
    }
    encounter.facts.push_back(differ);
  }
  return encounter;
}

/// On each axis the box is the first access's first position, widened by how far any position can
/// lie from it.
bool Encounters::keep_to_their_boxes(std::span<const ir::Op* const> accesses,
                                     const ir::Op& across) {
  prover::Context& context = symbolic_.context();
  const auto is_reshaped = [](const ir::Op* op) { return bool{op->as<ir::Access>().offset}; };
  if (std::ranges::any_of(accesses, is_reshaped)) return false;
  const size_t rank = accesses[0]->as<ir::Access>().shape.size();
  const std::vector<Term> corner = position_of(*accesses[0], Lane(rank, context.constant(0)));
  std::vector<prover::Interval> reach(corner.size(), {0, 0});
  for (const ir::Op* access : accesses) {
    const std::vector<Term> position = position_of(*access, lane_of(*access, 0));
    for (size_t k = 0; k < corner.size(); ++k) {
      reach[k] = hull(reach[k], (position[k] - corner[k]).interval());
    }
  }
  Encounter encounter{.same_place = context.truth(true)};
  for (size_t k = 0; k < corner.size(); ++k) {
    const auto [low, high] = reach[k];
    if (high - low >= ir::kSizeLimit) continue;
    const Term distance = corner[k] - seen(&across, corner[k]);
    encounter.same_place = encounter.same_place && distance <= high - low && distance >= low - high;
  }
  const Facts facts = symbolic_.facts_at(across.regions[0].ops.front());
  add_facts(encounter, facts, nullptr);
  add_facts(encounter, facts, &across);
  add_different_trips(encounter, across, true);
  return encounter.is_impossible();
}

void Encounters::add_content_facts(Encounter& encounter) {
  std::vector<Element> elements;
  std::unordered_set<Term> known;
  std::vector<Formula> unread = encounter.facts;
  unread.push_back(encounter.same_place);
  while (!unread.empty() && elements.size() < kMaxLoadedValues) {
    const std::vector<Term> variables = variables_of(unread.back());
    unread.pop_back();
    for (const Term value : variables) {
      const Variable& load = symbolic_.describe(value);
      if (load.kind != Variable::Kind::Loaded || !known.insert(value).second) continue;
      const auto copy = copied_across_.find(value);
      const ir::Op* across = copy != copied_across_.end() ? copy->second : nullptr;
      Element element{value, load.tensor, {}, seen(across, load.present)};
      for (const Term index : load.position) element.position.push_back(seen(across, index));
      encounter.facts.push_back(element.is_present || equal(value, 0));
      unread.push_back(element.is_present);
      if (!is_only_read(symbolic_.program(), load.tensor)) continue;
      for (const Element& other : elements) {
        if (other.tensor != element.tensor) continue;
        encounter.facts.push_back(relation_between(symbolic_, other, element));
      }
      elements.push_back(std::move(element));
    }
  }
}

Collision::Party Encounters::party(const ir::Op& op, int side, const ir::Op* across) {
  const Structure& structure = symbolic_.structure();
  const auto& access = op.as<ir::Access>();
  Collision::Party party{.kind = op.kind,
                         .tensor = symbolic_.program().tensors[access.tensor].name,
                         .location = op.location,
                         .lane = lane_of(op, side)};
  if (access.offset) {
    party.offset = seen(across, symbolic_.offset(access, party.lane));
  } else {
    for (const Term index : position_of(op, party.lane))
      party.position.push_back(seen(across, index));
  }
  for (const ir::Value coordinate : structure.block_loop_around(op).regions[0].arguments) {
    party.block.push_back(
        {structure.range_of(coordinate)->name, seen(across, symbolic_.integer(coordinate))});
  }
  const auto is_index_tile = [&](const ir::AccessAxis& axis) {
    return !symbolic_.program().type_of(axis.bound.start).is_scalar();
  };
  if (access.offset || std::ranges::any_of(access.axes, is_index_tile)) return party;
  for (const ir::AccessAxis& axis : access.axes) {
    const ir::Bound& bound = axis.bound;
    const int64_t span =
        bound.lane_axis == ir::kNoAxis ? 0 : (access.shape[bound.lane_axis] - 1) * bound.step;
    party.origin.push_back(seen(across, symbolic_.integer(bound.start)) +
                           std::min<int64_t>(span, 0));
    party.extent.push_back(std::abs(span) + 1);
  }
  return party;
}

Collision Encounters::collision(const ir::Op& first, const ir::Op& second, const ir::Op* across,
                                Grain grain) {
  const auto& access = first.as<ir::Access>();
  Collision collision{.parties = {party(first, 0, nullptr), party(second, 1, across)}};
  for (const ir::Value length : symbolic_.program().tensors[access.tensor].lengths) {
    collision.shape.push_back(symbolic_.integer(length));
  }
  if (grain.is_byte) collision.byte = byte_of(symbolic_, access, lane_of(first, 0));
  return collision;
}

std::map<int, std::vector<const ir::Op*>> accesses_by_written_storage(const ir::Program& program,
                                                                      const ir::Region& region) {
  std::map<int, std::vector<const ir::Op*>> accesses;
  ir::for_each_op(region, [&](const ir::Op& op) {
    if (ir::is_access(op.kind)) accesses[storage_of(program, op)].push_back(&op);
  });
  std::erase_if(accesses, [](const auto& entry) {
    return std::ranges::none_of(entry.second, [](const ir::Op* op) { return writes(*op); });
  });
  return accesses;
}

}  // namespace tilebound::plan

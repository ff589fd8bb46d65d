#include "runtime/plan/safety/obligation.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tilebound::plan {
namespace {

using Between = Collision::Between;
using Json = nlohmann::ordered_json;
using prover::Assignment;
using prover::Term;

constexpr int64_t kLaunchFuel = 3'000'000;

class Explanation {
 public:
  explicit Explanation(const Assignment& witness) : witness_(witness) {}

  std::string text(Term term) const {
    const auto value = evaluate(term, witness_);
    return value ? prover::to_string(*value) : "?";
  }

  std::string text(const std::vector<Term>& terms) const {
    std::vector<std::string> parts;
    for (const Term term : terms) parts.push_back(text(term));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }

  std::string text(const std::vector<Named>& values, std::string_view equals) const {
    std::vector<std::string> parts;
    for (const auto& [name, value] : values) {
      parts.push_back(fmt::format("{}{}{}", name, equals, text(value)));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  std::string text(const Collision& collision) const {
    const auto& [first, second] = collision.parties;
    const std::string sharing = collision.byte ? ", in byte " + text(collision.byte) : "";
    if (collision.between == Between::Threads) {
      return fmt::format("thread {} writes {} and thread {} writes {}{}", thread(collision, first),
                         place(first), thread(collision, second), place(second), sharing);
    }
    if (collision.between == Between::Lanes) {
      return fmt::format("in {}, lanes {} and {} both write {}", block(first), text(first.lane),
                         text(second.lane), place(first));
    }
    const bool is_one_statement = first.location == second.location && first.kind == second.kind;
    if (is_one_statement && place(first) == place(second)) {
      return fmt::format("{} and {} both write {}", block(first), block(second), place(first));
    }
    const char* then = collision.between == Between::Statements ? "then " : "";
    return fmt::format("{}, and {}{}{}", deed(first), then, deed(second), sharing);
  }

  Json json(const Collision& collision, const std::vector<Named>& sizes) const {
    Json result = {{"tensor", collision.parties[0].tensor}, {"shape", json(collision.shape)}};
    if (collision.byte) result["byte"] = number(collision.byte);
    result["sizes"] = json(sizes);
    for (const Collision::Party& party : collision.parties) {
      Json entry = {{"kind", ir::name_of(party.kind)},
                    {"line", party.location.line},
                    {"block", json(party.block)}};
      if (!party.offset) entry["position"] = json(party.position);
      if (!party.offset && !result.contains("element")) result["element"] = entry["position"];
      if (collision.between == Between::Lanes || collision.between == Between::Threads) {
        entry["lane"] = json(party.lane);
      }
      if (collision.between == Between::Threads) entry["thread"] = thread(collision, party);
      if (!party.origin.empty()) {
        entry["origin"] = json(party.origin);
        entry["extent"] = party.extent;
      }
      result["parties"].push_back(std::move(entry));
    }
    if (collision.between == Between::Threads) {
      result["layout"] = {{"shape", collision.tile}, {"threads", collision.threads}};
    }
    return result;
  }

  int64_t thread(const Collision& collision, const Collision::Party& party) const {
    int64_t lane = 0;
    for (size_t k = 0; k < party.lane.size(); ++k) {
      lane = lane * collision.tile[k] + number(party.lane[k]);
    }
    return collision.threads.at(lane);
  }

 private:
  std::string block(const Collision::Party& party) const {
    return "block " + text(party.block, "=");
  }

  std::string place(const Collision::Party& party) const {
    return party.offset ? fmt::format("`{}` at offset {}", party.tensor, text(party.offset))
                        : party.tensor + text(party.position);
  }

  std::string deed(const Collision::Party& party) const {
    const char* verb = party.kind == ir::OpKind::Load    ? "reads"
                       : party.kind == ir::OpKind::Store ? "writes"
                                                         : "updates";
    return fmt::format("{} {} {} at line {}", block(party), verb, place(party),
                       party.location.line);
  }

  int64_t number(Term term) const {
    const prover::Interval words{INT64_MIN, INT64_MAX};
    return static_cast<int64_t>(words.nearest_to(evaluate(term, witness_).value_or(0)));
  }

  Json json(const std::vector<Term>& terms) const {
    Json array = Json::array();
    for (const Term term : terms) array.push_back(number(term));
    return array;
  }

  Json json(const std::vector<Named>& values) const {
    Json object = Json::object();
    for (const auto& [name, value] : values) object[name] = number(value);
    return object;
  }

  const Assignment& witness_;
};

/// Lanes far apart are taken to be in different threads, which the witness may belie.
bool is_real(const Obligation& obligation, const Assignment& witness) {
  const auto& collision = obligation.collision;
  if (obligation.involves_data) return false;
  if (!collision || collision->between != Between::Threads) return true;
  const Explanation explain(witness);
  return explain.thread(*collision, collision->parties[0]) !=
         explain.thread(*collision, collision->parties[1]);
}

}  // namespace

Error refusal(const Obligation& obligation, const Assignment& sizes, const Assignment* witness) {
  const bool is_certain = witness != nullptr && is_real(obligation, *witness);
  Error error(obligation.code, "{}{}", is_certain ? "" : "cannot rule out that ",
              obligation.complaint);
  error.location = obligation.location;
  error.fix = obligation.fix;
  if (witness == nullptr && sizes.values.empty()) return error;

  const Explanation explain(witness != nullptr ? *witness : sizes);
  std::vector<Named> shown;
  for (const Term size : obligation.sizes) {
    const bool is_a_value = std::ranges::count(obligation.values, size, &Named::value) != 0;
    if (!is_a_value || witness == nullptr) shown.push_back({name_of(size), size});
  }
  std::string note = "the solver reached its limit";
  if (witness != nullptr && obligation.collision) {
    note = explain.text(*obligation.collision);
    error.witness = explain.json(*obligation.collision, shown).dump();
  } else if (witness != nullptr) {
    note = explain.text(obligation.values, " = ");
  }
  if (witness != nullptr && obligation.involves_data) note = "with some data, " + note;
  if (!shown.empty()) {
    note += note.empty() ? explain.text(shown, " = ") : "  (" + explain.text(shown, "=") + ")";
  }
  if (!note.empty()) error.notes.push_back(std::move(note));
  return error;
}

prover::Outcome decide(const Obligation& obligation, const Assignment& sizes, int64_t fuel) {
  prover::Context context;
  std::vector<std::pair<Term, Term>> copies;
  prover::Substitution with_numbers(context, [&](Term variable) {
    for (const auto& [size, value] : sizes.values) {
      if (size == variable) return context.constant(value);
    }
    return copies.emplace_back(variable, context.variable({}, variable.interval())).second;
  });
  std::vector<prover::Formula> facts;
  for (const prover::Formula fact : obligation.facts) facts.push_back(with_numbers(fact));
  prover::Outcome outcome =
      prove(facts, with_numbers(obligation.goal), {.find_witness = true, .fuel = fuel});
  Assignment witness = sizes;
  for (const auto& [variable, copy] : copies) {
    witness.values.emplace_back(variable, outcome.witness.value_of(copy));
  }
  outcome.witness = std::move(witness);
  return outcome;
}

void enforce(const Obligation& obligation, const Assignment& sizes) {
  const prover::Outcome outcome = decide(obligation, sizes, kLaunchFuel);
  if (outcome.is_proved()) return;
  const bool has_witness = outcome.verdict == prover::Verdict::Refuted;
  throw refusal(obligation, sizes, has_witness ? &outcome.witness : nullptr);
}

}  // namespace tilebound::plan

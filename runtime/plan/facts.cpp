// The part of `Symbolic` that gathers facts.
#include <algorithm>

#include "runtime/plan/symbolic.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Term;

constexpr int kPassed = -1;
constexpr int kNoStep = -1;

std::string_view stated_text(const ir::Op& op) {
  const auto& message = op.as<ir::Message>();
  return message.source == ir::Message::Source::Author ? message.text : std::string_view{};
}

}  // namespace

void Facts::add(prover::Formula formula, std::string_view text) {
  for (const prover::Formula part : conjuncts_of(formula)) {
    formulas.push_back(part);
    texts.push_back(text);
  }
}

Symbolic::Symbolic(const ir::Program& program, prover::Context& context)
    : structure_(program), context_(context) {
  for (const ir::Op& op : program.body.ops) {
    if (op.kind == Require) launch_facts_.add(truth(op.operands[0]), stated_text(op));
    if (op.kind != NextPow2 || !program.type_of(op.result()).is_scalar()) continue;
    const Term size = integer(op.operands[0]);
    if (!prover::Interval{INT64_MIN, int64_t{1} << 62}.contains(size.interval())) continue;
    const Term power = integer(op.result());
    launch_facts_.add(size <= power && (power <= 1 || power < size * 2));
  }
  for (int k = 0; k < std::ssize(program.tensors); ++k) {
    const ir::Tensor& tensor = program.tensors[k];
    if (!ir::is_packed(tensor.dtype) || !tensor.address) continue;
    launch_facts_.add(equal(floor_mod(integer(tensor.address), 2), half_of_origin(k)));
  }
  chain_facts(program.body, kNoStep);
}

int Symbolic::chain_facts(const ir::Region& region, int last) {
  const auto extend = [&](const ir::Op& op, int entered) {
    steps_.push_back({&op, entered, last});
    return static_cast<int>(steps_.size()) - 1;
  };
  for (const ir::Op& op : region.ops) {
    last_step_before_[&op] = last;
    for (int k = 0; k < std::ssize(op.regions); ++k) {
      last_step_in_[&op.regions[k]] = chain_facts(op.regions[k], extend(op, k));
    }
    if (op.kind == Check || (op.kind == Require && &region != &program().body))
      last = extend(op, kPassed);
  }
  return last;
}

Facts Symbolic::facts_at(const ir::Op& op) { return facts_of_chain(last_step_before_.at(&op)); }

Facts Symbolic::facts_at_end(const ir::Op& op, int region) {
  return facts_of_chain(last_step_in_.at(&op.regions[region]));
}

Facts Symbolic::facts_of_chain(int last) {
  Facts facts = launch_facts_;
  for (; last != kNoStep; last = steps_[last].previous) {
    const ir::Op& op = *steps_[last].op;
    const int region = steps_[last].region;
    if (region == kPassed) {
      facts.add(truth(op.operands[0]), stated_text(op));
    } else if (op.kind == If) {
      facts.add(region == 0 ? truth(op.operands[0]) : !truth(op.operands[0]));
    } else if (op.kind == For) {
      add_range_facts(op.as<ir::Range>(), op.regions[0].arguments[0], facts);
    } else if (op.kind == Loop) {
      facts.add(counter_facts(op));
    } else if (op.kind == BlockLoop) {
      const auto& grid = op.as<ir::Grid>();
      if (grid.condition) facts.add(truth(grid.condition));
      for (size_t k = 0; k < grid.ranges.size(); ++k) {
        add_range_facts(grid.ranges[k], op.regions[0].arguments[k], facts);
      }
    }
  }
  return facts;
}

void Symbolic::add_range_facts(const ir::Range& range, ir::Value coordinate, Facts& facts) {
  const Term here = integer(coordinate);
  const Term start = integer(range.start);
  const Term stop = integer(range.stop);
  const Term step = integer(range.step);
  facts.add((step > 0 && start <= here && here < stop) ||
            (step < 0 && stop < here && here <= start));
}

}  // namespace tilebound::plan

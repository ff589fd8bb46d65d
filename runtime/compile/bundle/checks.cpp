#include "runtime/compile/bundle/checks.h"

#include "runtime/compile/bundle/formulas.h"
#include "runtime/ir/text.h"
#include "runtime/plan/safety/launch_checks.h"
#include "runtime/plan/safety/obligation.h"

namespace tilebound::compile::bundle {
namespace {

using plan::Collision;

/// The members of obligations, with their terms and formulas as numbers in `Table`. Where a record
/// is taken apart by name, a new member is a compile error until it is stored too.
template <typename Archive, typename Table>
class Obligations {
 public:
  Obligations(Archive& archive, Table& table) : archive_(archive), table_(table) {}

  void transfer(plan::Deferred& deferred) {
    auto& [context, sizes, stated, derived, injectivity_proofs] = deferred;
    items(sizes, stated, derived);
    archive_(injectivity_proofs);
  }

 private:
  template <typename... Members>
  void items(Members&... members) {
    (item(members), ...);
  }

  template <typename T>
  void item(std::vector<T>& list) {
    size_t size = list.size();
    archive_(size);
    for (size_t k = 0; k < size; ++k) item(k < list.size() ? list[k] : list.emplace_back());
  }

  void item(prover::Term& term) {
    table_.refer(archive_, term);
    archive_.expect(static_cast<bool>(term), "no term is missing");
  }

  void item(prover::Formula& formula) {
    table_.refer(archive_, formula);
    archive_.expect(formula.exists(), "no formula is missing");
  }

  void item(plan::Named& named) {
    archive_(named.name);
    item(named.value);
  }

  void item(plan::Deferred::Size& size) {
    item(size.variable);
    archive_(size.is_lowest_bit);
    archive_.expect(size.variable.is_variable(), "each size is a variable");
  }

  void item(Collision::Party& party) {
    auto& [kind, tensor, location, block, lane, position, offset, origin, extent] = party;
    archive_.one_of(kind, {ir::OpKind::Load, ir::OpKind::Store, ir::OpKind::Atomic});
    archive_(tensor, location, extent);
    items(block, lane, position, origin);
    table_.refer(archive_, offset);
  }

  void item(Collision& collision) {
    using enum Collision::Between;
    auto& [between, shape, byte, parties, tile, threads] = collision;
    archive_.one_of(between, {Blocks, Lanes, Threads, Statements});
    archive_(tile, threads);
    items(shape, parties[0], parties[1]);
    table_.refer(archive_, byte);
    for (const Collision::Party& party : parties) {
      archive_.expect(between != Threads || party.lane.size() == tile.size(),
                      "a lane has its tile's rank");
    }
  }

  void item(plan::Obligation& obligation) {
    using enum ErrorCode;
    auto& [facts, goal, shortcut, description, code, complaint, fix, location, values, sizes,
           collision, involves_data] = obligation;
    items(facts, goal, shortcut, values, sizes);
    archive_.expect(std::ranges::all_of(sizes, &prover::Term::is_variable),
                    "each size is a variable");
    archive_.one_of(code, {Type, Contract, Overlap, Race, Layout, Limit});
    bool has_collision = collision.has_value();
    archive_(description, complaint, fix, location, involves_data, has_collision);
    if (has_collision) item(collision ? *collision : collision.emplace());
  }

  Archive& archive_;
  Table& table_;
};

}  // namespace

void transfer(Writer& archive, std::shared_ptr<const plan::LaunchChecks>& checks) {
  auto& deferred = const_cast<plan::Deferred&>(checks->deferred());
  FormulaWriter table;
  Writer first_pass;
  Obligations(first_pass, table).transfer(deferred);
  archive(checks->sizes());
  table.write_table(archive);
  Obligations(archive, table).transfer(deferred);
}

void transfer(Reader& archive, std::shared_ptr<const plan::LaunchChecks>& checks) {
  ir::Program sizes;
  archive(sizes);
  plan::Deferred deferred{.context = std::make_unique<prover::Context>()};
  const FormulaReader table(archive, *deferred.context);
  Obligations(archive, table).transfer(deferred);
  archive.expect(deferred.sizes.size() == sizes.body.yields.size(), "each size is computed");
  for (size_t k = 0; k < deferred.sizes.size(); ++k) deferred.sizes[k].value = sizes.body.yields[k];
  checks = std::make_shared<const plan::LaunchChecks>(sizes, std::move(deferred));
}

void transfer(Writer& archive, ir::Program& program) { archive(ir::print_program(program)); }

void transfer(Reader& archive, ir::Program& program) {
  std::string text;
  archive(text);
  try {
    program = ir::parse_program(text);
  } catch (const Error& error) {
    archive.file().refuse_as_damaged(error.message);
  }
}

}  // namespace tilebound::compile::bundle

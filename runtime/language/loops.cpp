#include <algorithm>
#include <utility>

#include "runtime/language/carried.h"
#include "runtime/language/evaluator.h"

namespace tilebound::language {
namespace {

using ir::OpKind;
using ir::Value;

constexpr Unusable kLeftInBlock = {
    "has a value only inside the block loop above; blocks pass results on through tensors"};

std::string coordinate_name(const Expression& target) {
  return target.kind == Expression::Kind::Name ? std::string(target.word) : "_";
}

bool has_break(Statements statements) {
  return std::ranges::any_of(statements, [](const Statement& statement) {
    return statement.kind == Statement::Kind::Break ||
           (statement.kind == Statement::Kind::If &&
            (has_break(statement.body) || has_break(statement.otherwise)));
  });
}

/// `while True:` with no `break`, which only a `return` leaves.
bool is_endless(const Statement& loop) {
  return loop.kind == Statement::Kind::While && loop.value.integer != 0 && !has_break(loop.body);
}

}  // namespace

void Evaluator::execute_for(const Statement& loop) {
  const Object iterable = evaluate(loop.value);
  if (iterable.items() != nullptr) return unroll(loop, *iterable.items());
  const auto* iteration = iterable.as<Shared<Iteration>>();
  if (iteration == nullptr) {
    refuse_object(emitter, iterable, "what a `for` runs over",
                  "`range`, `unroll`, `grid`, `points` or a tuple");
  }
  if ((*iteration)->kind != Iteration::Kind::Range) return execute_block_loop(loop, **iteration);
  execute_loop(loop, (*iteration)->grid.ranges.data());
}

void Evaluator::unroll(const Statement& loop, const std::vector<Object>& items) {
  ++frame().loops_in_block;
  for (auto item = items.begin(); item != items.end() && !emitter.is_true(flow().skips); ++item) {
    unless_skipped([&] {
      assign(loop.targets[0], *item);
      run(loop.body);
    });
    flow().skips = flow().breaks;
  }
  --frame().loops_in_block;
  set_exits(flow().returns);
  // A later block loop may use the counter's name for a variable of its own.
  if (emitter.site == Site::TopLevel && loop.targets[0].kind == Expression::Kind::Name) {
    flow().variables[loop.targets[0].word] = {Unusable{"has a value only inside the loop above"}};
  }
}

void Evaluator::execute_block_loop(const Statement& loop, const Iteration& iteration) {
  emitter.expect_top_level("a block loop");
  const Location location = emitter.location;
  const Expression& target = loop.targets[0];
  const bool is_unpacked = target.kind == Expression::Kind::Tuple;
  ir::Grid grid = iteration.grid;
  if (is_unpacked && target.children.size() != grid.ranges.size()) {
    throw Error(ErrorCode::Type, "this grid has {} coordinates, and the loop names {}",
                grid.ranges.size(), target.children.size());
  }
  grid.is_helper = frame().is_prelude;
  grid.is_points = iteration.kind == Iteration::Kind::Points;
  grid.condition = std::exchange(emitter.condition, {});
  const Flow before = flow();
  emitter.spend(before.variables.size() / 4);

  const std::vector<Value> coordinates = emitter.batch.enter_block(emitter, grid);
  const auto own_ranges = std::span(grid.ranges).last(coordinates.size());
  emitter.site = grid.is_points ? Site::Point : Site::Block;
  emitter.threads = grid.threads;
  for (size_t k = 0; k < coordinates.size(); ++k) {
    own_ranges[k].name = is_unpacked               ? coordinate_name(target.children[k])
                         : coordinates.size() == 1 ? coordinate_name(target)
                                                   : fmt::format("{}[{}]", target.text, k);
    emitter.suggest_name(coordinates[k], own_ranges[k].name);
  }
  frame().top_level = &before.variables;
  const int outer_loops = std::exchange(frame().loops_in_block, 0);
  assign(target, is_unpacked || coordinates.size() > 1 ? make_sizes(coordinates)
                                                       : Object{Number{coordinates[0], true}});
  run(loop.body);
  frame().loops_in_block = outer_loops;
  frame().top_level = nullptr;
  emitter.location = location;
  ir::Region body = emitter.batch.leave_block(emitter);

  emitter.site = Site::TopLevel;
  emitter.condition = grid.condition;
  emitter.flush_pins();
  emitter.add_around(std::move(body), OpKind::BlockLoop, {}, {}, std::move(grid));
  flow() = before;
  for (const std::string_view name : loop.assigned)
    flow().variables.try_emplace(name, Object{kLeftInBlock});
}

void Evaluator::run_trip(const Statement& loop, Value coordinate) {
  ++frame().loops_in_block;
  if (coordinate) {
    assign(loop.targets[0], {Number{coordinate, true}});
    run(loop.body);
  } else {
    branch(
        evaluate_condition(loop.value), [&] { run(loop.body); },
        [&] { flow().skips = flow().breaks = emitter.boolean(true); });
  }
  --frame().loops_in_block;
}

void Evaluator::execute_loop(const Statement& loop, const ir::Range* range) {
  if (emitter.site == Site::TopLevel) {
    throw Error(ErrorCode::Type,
                "a run-time loop cannot stand at the top level, which the host evaluates")
        .with_fix("use `grid` to make blocks, or `unroll` to repeat top-level code");
  }
  emitter.expect_block("a run-time loop");
  const Location location = emitter.location;
  const Flow before = flow();
  const auto outer_carried = frame().carried;
  const bool is_range_loaded = range != nullptr && emitter.is_loaded(range->count);
  const bool is_coordinate_loaded =
      is_range_loaded || (range != nullptr && emitter.is_loaded(range->start));
  // A later trip's loads follow this trip's stores.
  for (const ir::Tensor& tensor : emitter.tensors) emitter.forget_loads_aliasing(tensor);

  Carried carried(emitter, loop, frame());
  std::optional<std::vector<Value>> yields;
  ir::Region body;
  while (!yields) {
    std::vector<ir::Type> types = carried.types();
    emitter.spend(types.size() + loop.assigned.size() + before.variables.size() / 4);
    const size_t first_carried = range != nullptr ? 1 : 0;
    types.insert(types.begin(), first_carried, ir::Type{});
    const std::vector<Value> arguments = emitter.enter(types);
    if (is_coordinate_loaded) emitter.mark_loaded(arguments[0]);
    carried.start_trip(frame(), std::span(arguments).subspan(first_carried));
    run_trip(loop, range != nullptr ? arguments[0] : Value{});
    emitter.location = location;
    yields = carried.finish_trip(flow());
    const bool needs_leave = range == nullptr || !emitter.is_false(flow().breaks);
    body =
        emitter.leave(yields.value_or(std::vector<Value>{}), needs_leave ? flow().breaks : Value{});
    flow() = before;
    frame().carried = outer_carried;
  }
  if (range == nullptr && emitter.is_false(body.leave)) {
    throw Error(ErrorCode::Type, "this loop never ends").with_fix("give it a `break`");
  }

  const bool are_trips_loaded = is_range_loaded || (body.leave && emitter.is_loaded(body.leave));
  ir::Attribute attribute;
  if (range != nullptr) {
    attribute.emplace<ir::Range>(*range).name = coordinate_name(loop.targets[0]);
  }
  const std::vector<Value> results =
      emitter.add_around(std::move(body), range != nullptr ? OpKind::For : OpKind::Loop,
                         carried.initial_values(), carried.types(), std::move(attribute));
  carried.finish_loop(flow(), results, are_trips_loaded);
  set_exits(is_endless(loop) ? emitter.boolean(true) : flow().returns);
}

}  // namespace tilebound::language

#include "backends/gpu/matrix/trip_tests.h"

#include <algorithm>

#include "backends/gpu/matrix/boxes.h"

namespace tilebound::gpu::matrix {

using ir::OpKind;

Shortcuts TripTests::shortcuts() const {
  Shortcuts found = find_shortcuts(block_.builder, values_, dataflow_, loop_.regions[0].ops);
  // A loop's bounds mostly leave out the trips that keep no lane.
  for (auto& [op, shortcut] : found) shortcut.opposite = {};
  return found;
}

Register TripTests::has_no_edge(const Shortcuts& shortcuts) const {
  Register test = block_.builder.boolean(true);
  for (const auto& [op, shortcut] : shortcuts) {
    const bool is_free =
        pipeline_.only_staged.contains(op->result()) || pipeline_.idle_pads.contains(op);
    if (op->kind == OpKind::Pad && !is_free) test = block_.builder.both(test, shortcut.test);
  }
  return test;
}

Register TripTests::next_is_steady() const {
  ThreadBuilder& builder = block_.builder;
  const ir::Value coordinate = loop_.regions[0].arguments[0];
  const Register now = values_.scalar(coordinate);
  values_.define(coordinate, builder.add(now, values_.scalar(loop_.as<ir::Range>().step)));
  const Shortcuts next = shortcuts();
  values_.define(coordinate, now);
  shortcuts();  // Gives the scalars this trip's values again.

  Register test = has_no_edge(next);
  for (const auto& [op, shortcut] : next) {
    if (op->kind != OpKind::Pad) test = builder.both(test, shortcut.test);
  }
  for (const ir::Op& op : loop_.regions[0].ops) {
    const auto feed = std::ranges::find(pipeline_.feeds, &op, &Transfer::op);
    if (feed != pipeline_.feeds.end() && is_always_boxed(dataflow_, *feed))
      test = builder.both(test, uses_engine(block_, values_, dataflow_, *feed));
  }
  return test;
}

}  // namespace tilebound::gpu::matrix

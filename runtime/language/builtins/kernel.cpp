// What gives a kernel its shape: loops, constants, memory of its own and layouts; and `print`.
#include <algorithm>
#include <utility>

#include "runtime/language/builtins/builtin.h"
#include "runtime/language/layout.h"
#include "runtime/language/limits.h"
#include "runtime/language/memory.h"

namespace tilebound::language {
namespace {

using ir::OpKind;
using ir::Value;

Object make_iteration(Iteration::Kind kind, ir::Grid grid) {
  return {std::make_shared<const Iteration>(Iteration{kind, std::move(grid)})};
}

const ir::Range* range_in(const Object& object) {
  const auto* iteration = object.as<Shared<Iteration>>();
  const bool is_range = iteration != nullptr && (*iteration)->kind == Iteration::Kind::Range;
  return is_range ? (*iteration)->grid.ranges.data() : nullptr;
}

/// From the arguments of Python's `range`.
ir::Range make_range(Emitter& emitter, const std::vector<Object>& arguments) {
  if (arguments.size() == 1 && range_in(arguments[0]) != nullptr) return *range_in(arguments[0]);
  if (arguments.empty() || arguments.size() > 3) {
    throw Error(ErrorCode::Type, "a range is `(stop)`, `(start, stop)` or `(start, stop, step)`");
  }
  Value parts[] = {emitter.integer(0), {}, emitter.integer(1)};
  for (size_t k = 0; k < arguments.size(); ++k) {
    parts[arguments.size() == 1 ? 1 : k] = expect_index(emitter, arguments[k], "a part of a range");
  }
  const auto [start, stop, step] = parts;
  if (emitter.integer_of(step) == 0) throw Error(ErrorCode::Type, "a range's step cannot be 0");
  return emitter.range("", start, stop, step);
}

std::vector<Object> arguments_of(const Call& call) {
  std::vector<Object> objects;
  for (const Argument* argument : call.rest) objects.push_back(argument->object);
  return objects;
}

Object range(const Call& call) {
  return make_iteration(Iteration::Kind::Range,
                        {.ranges = {make_range(call.emitter, arguments_of(call))}});
}

Object unroll(const Call& call) {
  Emitter& emitter = call.emitter;
  if (call.rest.size() == 1 && call.rest[0]->object.items() != nullptr) return call.rest[0]->object;
  const ir::Range range = make_range(emitter, arguments_of(call));
  const auto constant = [&](Value part) {
    return expect_constant(emitter, {Number{part}}, "the range of `unroll`");
  };
  const WideInteger stop = constant(range.stop);
  const int64_t step = constant(range.step);
  std::vector<Object> items;
  for (WideInteger at = constant(range.start); step > 0 ? at < stop : step < 0 && at > stop;
       at += step) {
    if (items.size() == kMaxTupleItems) {
      throw Error(ErrorCode::Limit, "`unroll` makes at most {} trips", kMaxTupleItems)
          .with_fix("use `range`");
    }
    items.push_back({weak_integer(emitter, at)});
  }
  return make_tuple(std::move(items));
}

template <Iteration::Kind kKind>
Object block_loop(const Call& call) {
  constexpr int64_t kLargestHint = 1 << 16;
  ir::Grid grid;
  for (const Object& extent : call.spread())
    grid.ranges.push_back(make_range(call.emitter, {extent}));
  if (grid.ranges.empty() || grid.ranges.size() > ir::kMaxGridRank) {
    throw Error(ErrorCode::Type, "`{}` takes 1 to {} counts or ranges, and was given {}", call.name,
                ir::kMaxGridRank, grid.ranges.size());
  }
  const auto hint = [&](std::string_view name) {
    const int64_t value = call.has(name) ? call.constant(name) : 0;
    if (call.has(name) && value < 1)
      refuse_object(call.emitter, call[name], call.subject(name), "positive");
    return static_cast<int>(std::min(value, kLargestHint));
  };
  grid.threads = hint("threads");
  grid.stages = hint("stages");
  grid.group = hint("group");
  grid.cluster = hint("cluster");
  return make_iteration(kKind, std::move(grid));
}

Object pin(const Call& call) {
  Emitter& emitter = call.emitter;
  const Expression* syntax = call.argument("size")->syntax;
  return map_numbers(call["size"], [&](const Number& number) -> Number {
    if (constant_text(emitter, number)) return number;
    const ir::DType dtype = emitter.dtype_of(number.value);
    if (emitter.depth_of(number.value) > 0 || emitter.is_tile(number.value) ||
        ir::is_float(dtype)) {
      refuse_object(emitter, {number}, "the argument of `const`",
                    "an integer or a bool made from the kernel's sizes and parameters");
    }
    const Value value =
        dtype == ir::DType::Bool ? number.value : as_index(emitter, number, "a size");
    std::optional<int64_t> known = emitter.integer_of(emitter.representative(value));
    if (!known) {
      known = call.evaluator.bindings.value_of(emitter.program(), value);
      const bool is_one_size = syntax != nullptr && call["size"].items() == nullptr;
      emitter.pin(value, *known,
                  is_one_size ? syntax->quoted() : emitter.program().names[value.id]);
    }
    return dtype == ir::DType::Bool ? Number{emitter.boolean(*known != 0)}
                                    : weak_integer(emitter, *known);
  });
}

Object scratch(const Call& call) {
  std::vector<Value> lengths;
  for (const Object& item : items_or_self(call["shape"])) {
    lengths.push_back(expect_index(call.emitter, item, "a length"));
  }
  return make_view(make_scratch(call.emitter, std::move(lengths), call.dtype("dtype")));
}

Object shared(const Call& call) {
  return make_view(make_shared(call.emitter, call.shape("shape"), call.dtype("dtype")));
}

Object layout(const Call& call) {
  const auto replicas =
      call.has("replicas") ? std::optional(call.constant("replicas")) : std::nullopt;
  const auto function = [&](const std::vector<Number>& lane) {
    const Closure* closure = call["f"].as<Closure>();
    if (closure != nullptr && closure->function->parameters.size() != lane.size()) {
      throw Error(ErrorCode::Layout,
                  "this layout's function must take {} arguments: one for each axis{}", lane.size(),
                  replicas ? ", and the replica" : "");
    }
    std::vector<Argument> arguments;
    for (const Number& position : lane) arguments.push_back({.object = {position}});
    return call.evaluator.call(call["f"], arguments);
  };
  return {std::make_shared<const Layout>(
      make_layout(call.emitter, call.shape("shape"), replicas, function))};
}

Object tune(const Call& call) {
  std::vector<Constant> candidates;
  for (const Object& item : call.spread()) {
    const std::optional<Constant> candidate = to_constant(call.emitter, item);
    if (!candidate) refuse_object(call.emitter, item, "a value to tune", "a constant");
    candidates.push_back(*candidate);
  }
  if (candidates.empty()) throw Error(ErrorCode::Type, "`tune` needs at least one value");
  return {Tuning{std::make_shared<const std::vector<Constant>>(std::move(candidates))}};
}

Object length(const Call& call) {
  Emitter& emitter = call.emitter;
  const Object& object = call["x"];
  if (object.items() != nullptr) return {weak_integer(emitter, object.items()->size())};
  const auto* view = object.as<Shared<View>>();
  if (view != nullptr && !(*view)->dimensions.empty())
    return {Number{(*view)->dimensions[0].length, true}};
  return {weak_integer(emitter, emitter.shape_of(call.tile("x").value)[0])};
}

/// Splits what Python would print into run-time values and the text before each.
void lay_out(Emitter& emitter, const Object& object, ir::Message& line,
             std::vector<Number>& values) {
  if (const std::optional<std::string> text = constant_text(emitter, object)) {
    line.text += *text;
  } else if (const std::vector<Object>* items = object.items()) {
    line.text += '(';
    for (const Object& item : *items) {
      if (&item != items->data()) line.text += ", ";
      lay_out(emitter, item, line, values);
    }
    line.text += items->size() == 1 ? ",)" : ")";
  } else {
    values.push_back(expect_number(emitter, object, "what is printed"));
    line.labels.push_back(std::exchange(line.text, {}));
  }
}

Object print(const Call& call) {
  constexpr size_t kMostValues = 16;
  constexpr size_t kLongestText = 1024;
  Emitter& emitter = call.emitter;
  emitter.expect_block("`print`");
  ir::Message line;
  std::vector<Number> values;
  for (const Argument* argument : call.rest) {
    if (argument != call.rest[0]) line.text += ' ';
    lay_out(emitter, argument->object, line, values);
    if (values.size() > kMostValues || line.text.size() > kLongestText) {
      throw Error(ErrorCode::Limit,
                  "`print` takes at most {} run-time values, with {} bytes of text between them",
                  kMostValues, kLongestText);
    }
  }
  const ir::Shape shape = common_shape(emitter, values);
  std::vector<Value> operands = {emitter.broadcast(emitter.boolean(true), shape)};
  for (const Number& value : values) {
    const ir::DType dtype = emitter.dtype_of(value.value);
    const Value wide =
        dtype == ir::DType::Bool ? value.value : convert(emitter, value, computing_dtype(dtype));
    operands.push_back(emitter.broadcast(wide, shape));
  }
  emitter.add(OpKind::Print, std::move(operands), {}, std::move(line));
  return {};
}

constexpr std::string_view kGrid = "... threads? stages? group? cluster?";

constexpr Builtin kBuiltins[] = {
    {"range", "...", range},
    {"unroll", "...", unroll},
    {"grid", kGrid, block_loop<Iteration::Kind::Grid>},
    {"points", kGrid, block_loop<Iteration::Kind::Points>},
    {"const", "size", pin},
    {"scratch", "shape dtype", scratch},
    {"tune", "...", tune},
    {"len", "x", length},
    {"print", "...", print},
    {"shared", "shape dtype", shared},
    {"layout", "shape f * replicas?", layout},
};

}  // namespace

Builtins kernel_builtins() { return kBuiltins; }

}  // namespace tilebound::language

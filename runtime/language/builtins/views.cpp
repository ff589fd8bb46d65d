// The methods of tensors and views.
#include <algorithm>

#include "runtime/language/builtins/builtin.h"
#include "runtime/language/memory.h"

namespace tilebound::language {
namespace {

using ir::AtomicKind;
using ir::Value;

const View& self_of(const Call& call) { return **call.self->as<Shared<View>>(); }

Object load(const Call& call) {
  Emitter& emitter = call.emitter;

  if (call.has("where") != call.has("other")) {
    throw Error(ErrorCode::Type, "`where=` and `other=` go together")
        .with_fix(call.has("where") ? "say what the skipped lanes hold, as in `other=0`"
                                    : "to fill the absent lanes, use `pad(t, value)`");
  }
  const Number loaded = load_view(emitter, self_of(call), {call["where"], call["layout"]});
  if (!call.has("where")) return {loaded};
  const ir::Type type = emitter.type_of(loaded.value);
  const auto fitted = [&](Value value) {
    return broadcast_to(emitter, value, type.shape, "the view");
  };
  const Value other = fitted(convert_filler(emitter, call.number("other"), type.dtype));
  return {Number{emitter.select(fitted(call.number("where").value), loaded.value, other)}};
}

Object store(const Call& call) {
  store_view(call.emitter, self_of(call), call.number("t"),
             {call["where"], call["layout"], call["width"]});
  return {};
}

template <AtomicKind kKind>
Object atomic(const Call& call) {
  const std::vector<Number> operands =
      kKind == AtomicKind::CompareExchange
          ? std::vector{call.number("expected"), call.number("new")}
          : std::vector{call.number("t")};
  return {update_atomically(call.emitter, self_of(call), kKind, operands, call["where"])};
}

Object permute(const Call& call) {
  const View& view = self_of(call);
  return make_view(
      permute_view(view, permutation_of(call, static_cast<int>(view.dimensions.size()))));
}

Object reshape(const Call& call) {
  std::vector<Value> lengths;
  for (const Object& item : call.spread()) {
    const Value length = expect_index(call.emitter, item, "a length");
    lengths.push_back(call.emitter.integer_of(length) == -1 ? Value{} : length);
  }
  if (lengths.size() > ir::kMaxRank) {
    throw Error(ErrorCode::Limit, "a view has at most {} axes", ir::kMaxRank);
  }
  if (std::ranges::count(lengths, Value{}) > 1) {
    throw Error(ErrorCode::Type, "only one length of a `reshape` can be -1");
  }
  return make_view(reshape_view(call.emitter, self_of(call), std::move(lengths)));
}

constexpr Builtin kMethods[] = {
    {"load", "* where? other? layout?", load},
    {"store", "t * where? layout? width?", store},
    {"atomic_add", "t * where?", atomic<AtomicKind::Add>},
    {"atomic_max", "t * where?", atomic<AtomicKind::Max>},
    {"atomic_min", "t * where?", atomic<AtomicKind::Min>},
    {"atomic_and", "t * where?", atomic<AtomicKind::And>},
    {"atomic_or", "t * where?", atomic<AtomicKind::Or>},
    {"atomic_xor", "t * where?", atomic<AtomicKind::Xor>},
    {"atomic_exchange", "t * where?", atomic<AtomicKind::Exchange>},
    {"atomic_cas", "expected new * where?", atomic<AtomicKind::CompareExchange>},
    {"permute", "...", permute},
    {"reshape", "...", reshape},
};

}  // namespace

Builtins view_methods() { return kMethods; }

}  // namespace tilebound::language

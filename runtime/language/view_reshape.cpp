// Reshaping a view, with no copy. The old and the new lengths are cut into groups with equal
// products. A group of one length on each side keeps its axis. In any other the old dimensions must
// be evenly spaced as a whole, and new axes take their place.
#include <algorithm>

#include "runtime/language/difference.h"
#include "runtime/language/view.h"

namespace tilebound::language {
namespace {

using ir::OpKind;
using ir::Value;
using Lengths = std::span<const Value>;

struct Group {
  size_t old_count = 0;
  size_t new_count = 0;
};

class Reshaper {
 public:
  Reshaper(Emitter& emitter, const View& view, std::vector<Value> lengths)
      : emitter_(emitter),
        old_(view),
        old_lengths_(lengths_of(view)),
        old_strides_(strides_of(emitter, view)),
        new_lengths_(std::move(lengths)),
        is_empty_(equal(product(old_lengths_), emitter.integer(0))),
        result_{.tensor = view.tensor, .offset = view.offset ? view.offset : emitter.integer(0)} {}

  View run() {
    require_inside_parent();
    for (size_t axis = 0; axis < old_.axes.size(); ++axis) {
      if (dimension_along(axis) == nullptr) result_.axes.push_back(old_.axes[axis]);
    }
    size_t old_at = 0;
    size_t new_at = 0;
    for (const Group& group : find_groups()) {
      const std::span lengths = std::span(new_lengths_).subspan(new_at, group.new_count);
      match_sizes(product(Lengths(old_lengths_).subspan(old_at, group.old_count)), lengths);
      if (group.old_count == 1 && group.new_count == 1) {
        keep(old_.dimensions[old_at]);
      } else {
        split(merge(old_at, group.old_count), lengths);
      }
      old_at += group.old_count;
      new_at += group.new_count;
    }
    return std::move(result_);
  }

 private:
  Value apply(OpKind kind, Value a, Value b) { return emitter_.binary(kind, a, b); }
  Value equal(Value a, Value b) { return apply(OpKind::Equal, a, b); }
  Value product(Lengths lengths) {
    Value result = emitter_.integer(1);
    for (const Value length : lengths) {
      if (length) result = apply(OpKind::Mul, result, length);
    }
    return result;
  }
  const View::Dimension* dimension_along(size_t axis) const {
    const auto found =
        std::ranges::find(old_.dimensions, static_cast<int>(axis), &View::Dimension::axis);
    return found == old_.dimensions.end() ? nullptr : &*found;
  }

  /// The host checks what it can know, and the device the rest.
  void demand(Value fact, std::vector<Value> shown, ir::Message message) {
    message.source = ir::Message::Source::Derived;
    if (!emitter_.is_loaded(fact)) return emitter_.require(fact, std::move(shown), message);
    shown.insert(shown.begin(), fact);
    emitter_.add(OpKind::Check, std::move(shown), {}, message);
  }

  /// The smallest group at the front, or else at the back, whose products are visibly equal.
  std::optional<Group> peel(Lengths before, Lengths after, bool at_front) {
    const auto part = [&](Lengths all, size_t n) { return at_front ? all.first(n) : all.last(n); };
    for (size_t i = 1; i <= before.size(); ++i) {
      for (size_t j = 1; j <= after.size() && std::ranges::count(part(after, j), Value{}) == 0;
           ++j) {
        if (constant_difference(emitter_, product(part(before, i)), product(part(after, j))) == 0) {
          return Group{i, j};
        }
      }
    }
    return std::nullopt;
  }

  std::vector<Group> find_groups() {
    Lengths before = old_lengths_;
    Lengths after = new_lengths_;
    std::vector<Group> groups;
    while (const std::optional<Group> group = peel(before, after, true)) {
      groups.push_back(*group);
      before = before.subspan(group->old_count);
      after = after.subspan(group->new_count);
    }
    const auto middle = static_cast<ptrdiff_t>(groups.size());
    while (const std::optional<Group> group = peel(before, after, false)) {
      groups.insert(groups.begin() + middle, *group);
      before = before.first(before.size() - group->old_count);
      after = after.first(after.size() - group->new_count);
    }
    groups.insert(groups.begin() + middle, {before.size(), after.size()});
    return groups;
  }

  /// Fills in the missing length, and demands that `lengths` hold `size` elements.
  void match_sizes(Value size, std::span<Value> lengths) {
    const Value zero = emitter_.integer(0);
    const Value one = emitter_.integer(1);
    if (const auto missing = std::ranges::find(lengths, Value{}); missing != lengths.end()) {
      *missing = apply(OpKind::FloorDiv, size, apply(OpKind::Max, product(lengths), one));
    }
    const Value new_size = product(lengths);
    Value fact = constant_difference(emitter_, new_size, size) == 0 ? emitter_.boolean(true)
                                                                    : equal(new_size, size);
    Value room = size;
    for (const Value length : lengths) {
      if (std::ranges::count(old_lengths_, length) == 0) {
        fact = emitter_.both(fact, apply(OpKind::LessEqual, zero, length));
      }
      if (emitter_.depth_of(new_size) > 0 && emitter_.is_loaded(new_size)) {
        // A product of loaded lengths could wrap round to the right size.
        fact =
            emitter_.both(fact, emitter_.either(is_empty_, apply(OpKind::LessEqual, length, room)));
        room = apply(OpKind::FloorDiv, room, apply(OpKind::Max, length, one));
      }
    }
    if (emitter_.is_false(fact)) {
      throw Error(ErrorCode::Type, "`reshape` must keep the number of elements");
    }
    demand(fact, {size, new_size},
           {.text = "`reshape` must keep the number of elements", .labels = {"before", "after"}});
  }

  void require_inside_parent() {
    for (size_t k = 0; k < old_.axes.size(); ++k) {
      const View::Axis& axis = old_.axes[k];
      const View::Dimension* dimension = dimension_along(k);
      const Value length = dimension != nullptr ? dimension->length : emitter_.integer(1);
      const int64_t step = dimension != nullptr ? dimension->step : 1;
      if (step == 1 && axis.origin == axis.lower && emitter_.integer_of(axis.lower) == 0 &&
          length == axis.upper) {
        continue;
      }
      const Value one = emitter_.integer(1);
      const Value ahead = step > 0
                              ? apply(OpKind::Sub, apply(OpKind::Sub, axis.upper, one), axis.origin)
                              : apply(OpKind::Sub, axis.origin, axis.lower);
      const Value steps = apply(OpKind::FloorDiv, ahead, emitter_.integer(std::abs(step)));
      Value inside = emitter_.both(apply(OpKind::LessEqual, axis.lower, axis.origin),
                                   apply(OpKind::Less, axis.origin, axis.upper));
      inside =
          emitter_.both(inside, apply(OpKind::LessEqual, apply(OpKind::Sub, length, one), steps));
      demand(emitter_.either(equal(length, emitter_.integer(0)), inside),
             {axis.origin, length, axis.upper},
             {.text = "`reshape` needs a view that lies inside its parent",
              .labels = {"the view's start", "its length", "the parent's end"},
              .fix = "reshape the tensor first, and slice the result"});
    }
  }

  void keep(View::Dimension dimension) {
    if (dimension.axis != ir::kNoAxis) {
      result_.axes.push_back(old_.axes[dimension.axis]);
      dimension.axis = static_cast<int>(result_.axes.size()) - 1;
    }
    result_.dimensions.push_back(dimension);
  }

  /// Takes `count` old dimensions as one, and returns its stride.
  Value merge(size_t first, size_t count) {
    const Value one = emitter_.integer(1);
    Value stride = one;
    Value expected;
    for (size_t k = first + count; k-- > first;) {
      const View::Dimension& dimension = old_.dimensions[k];
      if (dimension.axis == ir::kNoAxis) continue;
      const View::Axis& axis = old_.axes[dimension.axis];
      result_.offset =
          apply(OpKind::Add, result_.offset, apply(OpKind::Mul, axis.origin, axis.stride));
      if (dimension.length == one) continue;
      if (!expected) expected = stride = old_strides_[k];
      const Value is_free = emitter_.either(is_empty_, equal(dimension.length, one));
      demand(emitter_.either(equal(old_strides_[k], expected), is_free),
             {old_strides_[k], expected},
             {.text = fmt::format("the strides of `{}` do not allow this `reshape`",
                                  emitter_.tensors[old_.tensor].name),
              .labels = {fmt::format("the stride of axis {}", k), "the stride that it needs"},
              .fix = "pass a contiguous tensor"});
      expected = apply(OpKind::Mul, expected, dimension.length);
    }
    return stride;
  }

  void split(Value stride, Lengths lengths) {
    const Value zero = emitter_.integer(0);
    for (size_t k = 0; k < lengths.size(); ++k) {
      result_.dimensions.push_back({lengths[k], static_cast<int>(result_.axes.size())});
      result_.axes.push_back(
          {apply(OpKind::Mul, stride, product(lengths.subspan(k + 1))), zero, zero, lengths[k]});
    }
    if (result_.axes.size() > ir::kMaxRank) {
      throw Error(ErrorCode::Limit, "a reshaped view has at most {} axes, fixed ones included",
                  ir::kMaxRank);
    }
  }

  Emitter& emitter_;
  const View& old_;
  std::vector<Value> old_lengths_;
  std::vector<Value> old_strides_;
  std::vector<Value> new_lengths_;
  Value is_empty_;
  View result_;
};

}  // namespace

View reshape_view(Emitter& emitter, const View& view, std::vector<Value> lengths) {
  return Reshaper(emitter, view, std::move(lengths)).run();
}

}  // namespace tilebound::language

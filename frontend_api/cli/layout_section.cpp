#include "frontend_api/cli/layout_section.h"

#include <fmt/core.h>

#include <numeric>

#include "frontend_api/cli/html.h"
#include "frontend_api/cli/layout_figure.h"

namespace tilebound::cli {
namespace {

using Numbers = std::vector<int64_t>;

/// The position along `axis` of the lane with this row-major number.
uint64_t position_of(const Numbers& shape, size_t lane, int64_t axis) {
  if (axis < 0 || axis >= std::ssize(shape)) return 0;
  return lane / std::reduce(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies{}) %
         shape[axis];
}

/// The first thread that holds each lane.
Numbers holders_in(const Json& thread_bits, const Numbers& shape) {
  Numbers threads(std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{}));
  for (size_t bit = 0; bit < thread_bits.size(); ++bit) {
    if (thread_bits[bit].is_null()) continue;
    const auto [axis, lane_bit] = thread_bits[bit].get<std::pair<int64_t, int64_t>>();
    for (size_t lane = 0; lane < threads.size(); ++lane) {
      threads[lane] |= static_cast<int64_t>(position_of(shape, lane, axis) >> lane_bit & 1) << bit;
    }
  }
  return threads;
}

/// The element that each lane of an access's first tile reaches. Empty where an index tile or a
/// run-time position decides that.
Numbers lane_offsets(const Json& access, const Numbers& strides, size_t lane_count) {
  const auto shape = member(access, "shape").get<Numbers>();
  Numbers offsets(lane_count);
  for (size_t k = 0; k < strides.size(); ++k) {
    const Json& axis = member(access, "axes")[k];
    if (member(axis, "origin").is_null()) return {};
    const int64_t lane_axis = integer(member(axis, "lane_axis"), -1);
    const int64_t origin = integer(member(axis, "origin"), 0);
    const int64_t step = integer(member(axis, "step"), 0);
    for (size_t lane = 0; lane < lane_count; ++lane) {
      const uint64_t position = origin + position_of(shape, lane, lane_axis) * step;
      offsets[lane] = static_cast<int64_t>(offsets[lane] + position * strides[k]);
    }
  }
  return offsets;
}

std::string draw_owners(const Json& access, const ArrayType* type, const Numbers& threads) {
  const bool is_packed = tb_dtype_bits(tb_dtype_from_name(text_of(access, "dtype").c_str())) == 4;
  if (!is_packed || member(access, "kind") != "store") return {};
  if (!type && member(access, "axes").size() != 1) {
    return element("p", "Which lanes share a byte depends on the tensor's strides.");
  }
  const Numbers offsets = lane_offsets(access, type ? type->strides() : Numbers{1}, threads.size());
  return offsets.empty() ? "" : draw_byte_owners(offsets, threads);
}

std::string chosen_section(const Json& access, const Json& chosen, const ArrayType* type) {
  const std::string note = text_of(chosen, "note");
  const Json& bits = member(chosen, "thread_bits");
  if (bits.is_null()) return note.empty() ? "" : element("p", note);
  std::string text =
      fmt::format("The compiler's layout, over {} threads. ", int64_t{1} << bits.size());
  if (const auto replica_bits = std::ranges::count(bits, Json()); replica_bits > 0) {
    text += fmt::format("{} of them have the same lanes, and the first is shown. ",
                        int64_t{1} << replica_bits);
  }
  const auto shape = member(access, "shape").get<Numbers>();
  const Numbers threads = holders_in(bits, shape);
  return element("p", text + note) + draw_lane_holders(shape, threads) +
         (member(chosen, "holders_move") == true ? draw_owners(access, type, threads) : "");
}

}  // namespace

Json take_layout(Json& layouts, const Json& access) {
  for (auto entry = layouts.begin(); entry != layouts.end(); ++entry) {
    const auto agrees = [&](const char* key) { return member(*entry, key) == member(access, key); };
    if (!std::ranges::all_of(std::array{"kind", "line", "column", "shape"}, agrees)) continue;
    Json found = std::move(*entry);
    layouts.erase(entry);
    return found;
  }
  return {};
}

std::string layout_section(const Json& access, const Json& chosen, const ArrayType* type) {
  const Json& layout = member(access, "layout");
  if (layout.is_null()) return chosen_section(access, chosen, type);
  const auto threads = member(layout, "threads").get<Numbers>();
  if (threads.empty()) {
    return element("p", "Each thread holds " + text_of(layout, "width") + " consecutive lanes.") +
           chosen_section(access, chosen, type);
  }
  return draw_lane_holders(member(access, "shape").get<Numbers>(), threads) +
         draw_owners(access, type, threads);
}

}  // namespace tilebound::cli

#include <fmt/core.h>

#include <algorithm>

#include "frontend_api/cli/figure.h"
#include "frontend_api/cli/html.h"
#include "frontend_api/cli/json.h"
#include "frontend_api/cli/layout_figure.h"
#include "frontend_api/cli/page.h"

namespace tilebound::cli {
namespace {

const Json& item(const Json& array, size_t index) {
  static const Json null;
  return array.is_array() && index < array.size() ? array[index] : null;
}

/// Where a party of a witness starts: a block's tile has an origin, a single element a position.
const Json& origin_of(const Json& party) {
  return member(party, party.contains("origin") ? "origin" : "position");
}

std::string draw_witness(const Json& witness, const Json& shape) {
  const Json& parties = member(witness, "parties");
  const Json& meeting = member(witness, "element");
  const Json &first = origin_of(item(parties, 0)), &second = origin_of(item(parties, 1));
  std::vector<bool> differs(std::max(meeting.size(), first.size()));
  for (size_t axis = 0; axis < differs.size(); ++axis) {
    differs[axis] = item(first, axis) != item(second, axis);
  }
  const std::vector<size_t> axes = axes_to_draw(differs);
  if (axes.empty()) return {};

  Figure figure;
  const auto add_box = [&](const Json& origin, const Json& extent, const char* style) {
    const auto along = [&](size_t axis) {
      const int64_t start = integer(item(origin, axis), 0);
      return Interval{start, start + std::max<int64_t>(integer(item(extent, axis), 1), 1)};
    };
    if (origin.empty()) return;
    figure.boxes.push_back(
        {axes.size() == 2 ? along(axes[0]) : Interval{}, along(axes.back()), style});
  };
  add_box(first, member(item(parties, 0), "extent"), "first");
  add_box(second, member(item(parties, 1), "extent"), "second");
  add_box(meeting, {}, "meeting");
  const auto describe = [&](size_t axis, Interval Box::* side) {
    int64_t reach = 0;
    for (const Box& box : figure.boxes) reach = std::max(reach, (box.*side).stop);
    return FigureAxis{fmt::format("axis {}", axis), integer(item(shape, axis), reach)};
  };
  figure.columns = describe(axes.back(), &Box::columns);
  if (axes.size() == 2) figure.rows = describe(axes[0], &Box::rows);
  return to_svg(figure);
}

std::string describe_party(const Json& party, const std::string& tensor, const char* style) {
  Json who = Json::array();
  if (!member(party, "block").empty()) who.push_back("block " + list_of(party["block"]));
  if (party.contains("thread")) who.push_back("thread " + text_of(party, "thread"));
  if (party.contains("lane")) who.push_back("lane [" + list_of(party["lane"]) + "]");
  if (party.contains("position")) {
    const std::string own_tensor = party.contains("tensor") ? text_of(party, "tensor") : tensor;
    who.push_back(own_tensor + "[" + list_of(party["position"]) + "]");
  }
  std::string what = party.contains("kind") ? ", with the " + text_of(party, "kind") : "";
  if (party.contains("line")) what += " on line " + text_of(party, "line");
  return "<li>" + element("b", who.empty() ? "a block" : list_of(who), style) + escape_html(what) +
         "</li>";
}

std::string draw_refused_layout(const Json& witness) {
  const Json& layout = member(witness, "layout");
  if (member(layout, "shape").is_null() || member(layout, "threads").empty()) return {};
  const auto shape = layout["shape"].get<std::vector<int64_t>>();
  std::vector<int64_t> marked;
  for (const Json& party : member(witness, "parties")) {
    int64_t lane = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      lane = lane * shape[axis] + integer(item(member(party, "lane"), axis), 0);
    }
    if (party.contains("lane")) marked.push_back(lane);
  }
  return draw_lane_holders(shape, layout["threads"].get<std::vector<int64_t>>(), marked);
}

std::string witness_section(const PageSubject& subject, const Json& witness) {
  const std::string tensor = text_of(witness, "tensor");
  Json shape = member(witness, "shape");
  if (shape.empty() && subject.tensors.contains(tensor)) shape = subject.tensors.at(tensor).shape;
  std::string list;
  const char* style = "first";
  for (const Json& party : member(witness, "parties")) {
    list += describe_party(party, tensor, std::exchange(style, "second"));
  }
  if (list.empty()) return {};
  if (witness.contains("byte") || witness.contains("element")) {
    const std::string place = witness.contains("byte")
                                  ? "byte " + text_of(witness, "byte")
                                  : tensor + "[" + list_of(witness["element"]) + "]";
    list += "<li>both reach " + element("b", place, "meeting") + "</li>";
  }
  if (const Json& sizes = member(witness, "sizes"); !sizes.empty()) {
    list += element("li", "where " + list_of(sizes));
  }
  return element("h2", "Where they meet in " + tensor) + "<section>" +
         draw_witness(witness, shape) + "<ul>" + list + "</ul></section>\n" +
         draw_refused_layout(witness);
}

}  // namespace

std::string refusal_page(const PageSubject& subject, const tb_error_info& error) {
  const Json witness = *error.witness ? Json::parse(error.witness) : Json();
  return html_page(subject.kernel, subject.file + ": refused",
                   element("pre", error.text) + witness_section(subject, witness));
}

}  // namespace tilebound::cli

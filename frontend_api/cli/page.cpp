#include "frontend_api/cli/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "frontend_api/cli/figure.h"
#include "frontend_api/cli/json.h"

namespace tilebound::cli {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2530; background: #fff;
       max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0 } h2 { border-bottom: 1px solid #d5dae1; margin-top: 1.6em }
code, pre, svg { font-family: ui-monospace, "DejaVu Sans Mono", monospace; font-size: 13px }
pre { background: #f4f6f8; padding: .6em .8em; overflow-x: auto }
small { color: #5a6573; font-weight: normal }
section { display: flex; flex-wrap: wrap; gap: 0 2em; align-items: flex-start }
table { border-collapse: collapse } td, th { padding: .15em 1em .15em 0; text-align: left }
svg { max-width: 100%; font-size: 11px } text { fill: #1d2530 }
.centred { text-anchor: middle } .right { text-anchor: end } .title { fill: #5a6573 }
.tensor { fill: #eef1f4 } .absent { fill: url(#hatch) }
.tile { fill: #4c8dd633; stroke: #4c8dd6 } .edge { fill: #e8923a33; stroke: #c9701a }
.first { fill: #4c8dd644; stroke: #2768b2; stroke-width: 2 }
.second { fill: #9b59b644; stroke: #7d3c98; stroke-width: 2; stroke-dasharray: 6 3 }
.meeting { fill: #d7263d }
.side { stroke: #8b95a1 } .proven, .scalar, .lane { stroke-width: 3.5 }
.proven { stroke: #1f8a4c; color: #1f8a4c } .lane { stroke: #d7263d; color: #d7263d }
.scalar { stroke: #b87800; color: #b87800 } line.scalar { stroke-dasharray: 9 4 }
line.lane { stroke-dasharray: 3 3 }
b.first { color: #2768b2 } b.second { color: #7d3c98 } b.meeting { color: #d7263d }
)";

constexpr std::string_view kHatch =
    R"svg(<svg width="0" height="0" style="position: absolute"><pattern id="hatch" width="6" )svg"
    R"svg(height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">)svg"
    R"svg(<rect width="2" height="6" fill="#aab2bc"/></pattern></svg>)svg";

constexpr std::string_view kLegend =
    R"(<p>A side of a tensor is <b class="proven">proven</b> (solid: nothing to do), checked once )"
    R"(for the whole tile, <b class="scalar">scalar</b> (dashed), or checked for each )"
    R"(<b class="lane">lane</b> (dotted). Blue tiles are whole; orange ones have an edge, and )"
    R"(their absent lanes are hatched. Tiles are drawn as if their loop ran across the )"
 R"(tensor, and distances are not to scale.</p>)";

/// Every text of the user's or of the library's reaches the page through here or `to_svg`.
std::string element(std::string_view tag, std::string_view text, std::string_view style = {}) {
  const std::string attribute = style.empty() ? "" : " class=\"" + escape_html(style) + "\"";
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escape_html(text));
}

std::string page(const PageSubject& subject, std::string_view what, const std::string& body) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "{}<style>{}</style></head>\n<body>{}\n{}{}\n{}</body></html>\n",
      element("title", fmt::format("{}: {}", subject.kernel, what)), kStyle, kHatch,
      element("h1", subject.kernel), element("small", fmt::format("{}: {}", subject.file, what)),
      body);
}

std::string list_section(std::string_view title, const Json& items) {
  if (items.empty()) return {};
  if (items.is_string()) return element("h2", title) + element("pre", text_of(items));
  std::string list;
  for (const Json& item : items) list += "<li>" + element("code", text_of(item)) + "</li>";
  return element("h2", title) + "<ul>" + list + "</ul>\n";
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line.erase(0, line.find_first_not_of(" \t")));
  }
  return lines;
}

/// Bounded, so that sums of a few of them cannot overflow.
int64_t integer(const Json& value, int64_t otherwise) {
  constexpr int64_t kBound = int64_t{1} << 60;
  return value.is_number_integer() ? std::clamp(value.get<int64_t>(), -kBound, kBound) : otherwise;
}

/// The one or two axes to draw: the last ones among those that are wanted, or else among all.
std::vector<size_t> axes_to_draw(const std::vector<bool>& is_wanted) {
  std::vector<size_t> axes;
  for (bool wanted : {true, false}) {
    for (size_t axis = is_wanted.size(); axis-- > 0 && axes.size() < 2;) {
      if (is_wanted[axis] == wanted) axes.push_back(axis);
    }
  }
  std::ranges::sort(axes);
  return axes;
}

// ---- Plans ----

struct Tiling {
  FigureAxis axis;
  std::vector<Interval> tiles;
};

/// The first and last tiles that reach the tensor along one axis of an access. Where the position
/// is not a steady step, one tile stands for all, over the side that is checked.
Tiling tile_axis(const Json& report, size_t number, std::optional<int64_t> length) {
  constexpr int64_t kAtEachEnd = 2;
  const int64_t lanes = std::max<int64_t>(integer(member(report, "extent"), 1), 1);
  const int64_t step = std::clamp<int64_t>(integer(member(report, "step"), 1), -65536, 65536);
  const int64_t span = (lanes - 1) * std::max<int64_t>(std::abs(step), 1) + 1;
  const int64_t pitch = integer(member(report, "pitch"), -1);
  const int64_t origin = integer(member(report, "origin"), 0) - (step < 0 ? span - 1 : 0);
  const std::string position = text_of(report, "position");

  Tiling tiling{{.title = fmt::format("axis {}{}{}", number, position.empty() ? "" : ": ", position),
                 .is_to_scale = length && pitch >= 0,
                 .low_side = text_of(report, "low"),
                 .high_side = text_of(report, "high")}};
  const int64_t overhang = tiling.axis.high_side == "lane" ? span / 2 : 0;
  if (pitch < 0) {
    tiling.axis.length = 3 * span;
    tiling.axis.title += " (anywhere)";
    const int64_t start = overhang ? 2 * span + overhang : span;
    tiling.tiles = {{start, start + span}};
    return tiling;
  }
  const int64_t made_up = std::max<int64_t>(origin + 3 * pitch + span - overhang, 1);
  tiling.axis.length = length.value_or(made_up);
  // No tile crosses a proven side.
  const int64_t room = tiling.axis.high_side == "proven"
                           ? tiling.axis.length - origin - span + 1
                           : tiling.axis.length - std::max<int64_t>(origin, 0);
  const int64_t count = pitch == 0 ? 1 : std::max<int64_t>((room + pitch - 1) / pitch, 1);
  for (int64_t trip = 0; trip < count; ++trip) {
    if (trip == kAtEachEnd && count > 2 * kAtEachEnd + 1) {
      trip = count - kAtEachEnd;
      tiling.axis.left_out = {tiling.tiles.back().stop, origin + trip * pitch};
    }
    tiling.tiles.push_back({origin + trip * pitch, origin + trip * pitch + span});
  }
  return tiling;
}

std::string draw_access(const Json& axes, const ArrayType* type) {
  std::vector<bool> is_tiled;
  for (const Json& axis : axes) is_tiled.push_back(member(axis, "extent") != 1);
  std::vector<Tiling> tilings;
  for (size_t axis : axes_to_draw(is_tiled)) {
    const auto length = type ? std::optional(type->shape[axis]) : std::nullopt;
    tilings.push_back(tile_axis(axes[axis], axis, length));
  }
  if (tilings.empty()) return {};
  const Tiling rows = tilings.size() == 2 ? tilings.front() : Tiling{.tiles = {Interval{}}};
  const Tiling& columns = tilings.back();
  Figure figure{.columns = columns.axis};
  if (tilings.size() == 2) figure.rows = rows.axis;
  for (Interval row : rows.tiles) {
    for (Interval column : columns.tiles) {
      const bool is_whole = row.start >= 0 && row.stop <= rows.axis.length && column.start >= 0 &&
                            column.stop <= columns.axis.length;
      figure.boxes.push_back({row, column, is_whole ? "tile" : "edge"});
    }
  }
  return to_svg(figure);
}

std::string describe_access(const Json& access) {
  std::string table = "<tr><th>axis<th>lanes<th>side<th>check<th>to prove it";
  size_t number = 0;
  for (const Json& axis : member(access, "axes")) {
    const auto side = [&](const char* name, const char* fix) {
      return element("td", name) + element("td", text_of(axis, name), text_of(axis, name)) +
             "<td>" + element("code", text_of(axis, fix));
    };
    table += "<tr>" + element("td", std::to_string(number++)) +
             element("td", member(axis, "extent") == 0 ? "gathered" : text_of(axis, "extent")) +
             side("low", "low_fix") + "<tr><td><td>" + side("high", "high_fix");
  }
  const std::string facts = list_of(member(access, "facts_used"));
  return "<div><table>" + table + "</table>" +
         element("p", fmt::format("{}; {}-bit offsets; vectors of {}; rows aligned to {} bytes",
                                  text_of(access, "form"), text_of(access, "index_bits"),
                                  text_of(access, "vector"), text_of(access, "align"))) +
         (facts.empty() ? "" : "<p>Facts used: " + element("code", facts) + "</p>") + "</div>";
}

std::string access_section(const Json& access, const ArrayType* type,
                           const std::vector<std::string>& source) {
  const Json& axes = member(access, "axes");
  const bool is_view = member(access, "view") == true || (type && type->shape.size() != axes.size());
  const size_t line = integer(member(access, "line"), 0);
  return element("h3", fmt::format("{}{}, line {}", text_of(access, "kind"),
                                   is_view ? " through a view" : "", line)) +
         (line - 1 < source.size() ? element("pre", source[line - 1]) : "") + "<section>" +
         draw_access(axes, is_view ? nullptr : type) + describe_access(access) + "</section>\n";
}

// ---- Refusals ----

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

std::string describe_party(const Json& party, const char* style) {
  std::string who;
  if (!member(party, "block").empty()) who += "block " + list_of(party["block"]) + " ";
  if (party.contains("lane")) who += "lane [" + list_of(party["lane"]) + "] ";
  if (party.contains("position")) {
    who += text_of(party, "tensor") + "[" + list_of(party["position"]) + "]";
  }
  std::string what = party.contains("kind") ? "with the " + text_of(party, "kind") : "";
  if (party.contains("line")) what += " on line " + text_of(party, "line");
  return "<li>" + element("b", who.empty() ? "a block " : who, style) + escape_html(what) + "</li>";
}

std::string witness_section(const PageSubject& subject, const Json& witness) {
  const std::string tensor = text_of(witness, "tensor");
  Json shape = member(witness, "shape");
  if (shape.empty() && subject.tensors.contains(tensor)) shape = subject.tensors.at(tensor).shape;
  std::string list;
  const char* style = "first";
  for (const Json& party : member(witness, "parties")) {
    list += describe_party(party, std::exchange(style, "second"));
  }
  if (list.empty()) return {};
  if (witness.contains("element")) {
    const std::string place = tensor + "[" + list_of(witness["element"]) + "]";
    list += "<li>both reach " + element("b", place, "meeting") + "</li>";
  }
  if (const Json& sizes = member(witness, "sizes"); !sizes.empty()) {
    list += element("li", "where " + list_of(sizes));
  }
  return element("h2", "Where they meet in " + tensor) + "<section>" +
         draw_witness(witness, shape) + "<ul>" + list + "</ul></section>\n";
}

}  // namespace

std::string plan_page(const PageSubject& subject, const std::string& plan_json) {
  const Json plan = Json::parse(plan_json);
  const std::vector<std::string> source = lines_of(subject.source);
  Json by_tensor = Json::object();
  for (const Json& access : member(plan, "accesses")) {
    by_tensor[text_of(access, "tensor")].push_back(access);
  }
  std::string body(kLegend);
  for (const auto& [tensor, accesses] : by_tensor.items()) {
    const auto given = subject.tensors.find(tensor);
    const ArrayType* type = given == subject.tensors.end() ? nullptr : &given->second;
    body += "<h2>" + escape_html(tensor) + " " +
            element("small", type ? type->to_string() : "of any size") + "</h2>\n";
    for (const Json& access : accesses) body += access_section(access, type, source);
  }
  body += list_section("Checked at launch", member(plan, "launch_checks"));
  body += list_section("Checked on the device", member(plan, "device_checks"));
  body += list_section("Assumed", member(plan, "assumed"));
  body += list_section("Observed in the arguments", member(plan, "observed"));
  body += list_section("Taken for what was not given", member(plan, "stand_ins"));
  body += list_section("Schedule for " + text_of(plan, "target"), member(plan, "schedule"));
  return page(subject, "the plan", body);
}

std::string refusal_page(const PageSubject& subject, const tb_error_info& error) {
  const Json witness = *error.witness ? Json::parse(error.witness) : Json();
  return page(subject, "refused", element("pre", error.text) + witness_section(subject, witness));
}

}  // namespace tilebound::cli

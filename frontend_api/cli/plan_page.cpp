#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "frontend_api/cli/figure.h"
#include "frontend_api/cli/html.h"
#include "frontend_api/cli/json.h"
#include "frontend_api/cli/layout_section.h"
#include "frontend_api/cli/page.h"

namespace tilebound::cli {
namespace {

constexpr std::string_view kLegend =
    R"(<p>A side of a tensor is <b class="proven">proven</b> (solid: nothing to do), checked once )"
    R"(for the whole tile, <b class="scalar">scalar</b> (dashed), or checked for each )"
    R"(<b class="lane">lane</b> (dotted). Blue tiles are whole; orange ones have an edge, and )"
    R"(their absent lanes are hatched. Tiles are drawn as if their loop ran across the )"
    R"(tensor, and distances are not to scale.</p>)";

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

  Tiling tiling{
      {.title = fmt::format("axis {}{}{}", number, position.empty() ? "" : ": ", position),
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
         element("p", fmt::format("{}; {}-bit offsets; vectors of {}; {}-byte row alignment",
                                  text_of(access, "form"), text_of(access, "index_bits"),
                                  text_of(access, "vector"), text_of(access, "align"))) +
         (facts.empty() ? "" : "<p>Facts used: " + element("code", facts) + "</p>") + "</div>";
}

std::string access_section(const Json& access, const ArrayType* type,
                           const std::vector<std::string>& source) {
  const Json& axes = member(access, "axes");
  const bool is_view =
      member(access, "view") == true || (type && type->shape.size() != axes.size());
  const size_t line = integer(member(access, "line"), 0);
  return element("h3", fmt::format("{}{}, line {}", text_of(access, "kind"),
                                   is_view ? " through a view" : "", line)) +
         (line - 1 < source.size() ? element("pre", source[line - 1]) : "") + "<section>" +
         draw_access(axes, is_view ? nullptr : type) + describe_access(access) + "</section>\n" +
         layout_section(access, member(access, "chosen"), is_view ? nullptr : type);
}

}  // namespace

std::string plan_page(const PageSubject& subject, const std::string& plan_json,
                      const std::string& layouts_json) {
  const Json plan = Json::parse(plan_json);
  const std::vector<std::string> source = lines_of(subject.source);
  Json layouts = Json::parse(layouts_json, nullptr, false);
  if (!layouts.is_array()) layouts = Json::array();
  Json by_tensor = Json::object();
  for (Json access : member(plan, "accesses")) {
    access["chosen"] = take_layout(layouts, access);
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
  return html_page(subject.kernel, subject.file + ": the plan", body);
}

}  // namespace tilebound::cli

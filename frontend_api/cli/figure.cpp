#include "frontend_api/cli/figure.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "frontend_api/cli/html.h"

namespace tilebound::cli {
namespace {

constexpr double kLeftMargin = 84;
constexpr double kTopMargin = 48;
constexpr double kStripHeight = 64;

/// The pixel of each border along one axis.
class Scale {
 public:
  /// Lays out the borders of the tensor and of the boxes' `side`, from the pixel `origin` on.
  Scale(const FigureAxis& axis, const std::vector<Box>& boxes, Interval Box::* side, double origin,
        double longest, double shortest) {
    pixels_ = {{0, 0}, {axis.length, 0}};
    double widest_box = 1;
    for (const Box& box : boxes) {
      const auto [start, stop] = box.*side;
      pixels_.insert({{start, 0}, {stop, 0}});
      widest_box = std::max(widest_box, distance(start, stop));
    }
    int64_t previous = pixels_.begin()->first;
    for (auto& [position, pixel] : pixels_) {
      if (position != previous) {
        origin +=
            std::clamp(longest * distance(previous, position) / widest_box, shortest, longest);
      }
      pixel = origin;
      previous = position;
    }
  }

  double operator()(int64_t border) const { return pixels_.at(border); }
  double start() const { return pixels_.begin()->second; }
  double end() const { return pixels_.rbegin()->second; }
  const std::map<int64_t, double>& borders() const { return pixels_; }

 private:
  static double distance(int64_t from, int64_t to) {
    return static_cast<double>(static_cast<uint64_t>(to) - static_cast<uint64_t>(from));
  }

  std::map<int64_t, double> pixels_;
};

std::string rectangle(std::string_view style, double left, double top, double right,
                      double bottom) {
  return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                     escape_html(style), left, top, right - left, bottom - top);
}

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="side {}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)",
                     escape_html(style), x1, y1, x2, y2);
}

std::string label(std::string_view style, double x, double y, std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", escape_html(style), x,
                     y, escape_html(text));
}

/// The borders that get a number: the tensor's own two first, then those that have room.
std::map<int64_t, double> ticks(const FigureAxis& axis, const Scale& scale, bool is_horizontal) {
  if (!axis.is_to_scale) return {};
  const double digits = std::to_string(scale.borders().rbegin()->first).size();
  const double room = is_horizontal ? 7 * digits + 4 : 12;
  std::map<int64_t, double> chosen = {{0, scale(0)}, {axis.length, scale(axis.length)}};
  for (const auto& border : scale.borders()) {
    const auto is_near = [&](const auto& tick) {
      return std::abs(tick.second - border.second) < room;
    };
    if (std::ranges::none_of(chosen, is_near)) chosen.insert(border);
  }
  return chosen;
}

}  // namespace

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

std::string to_svg(const Figure& figure) {
  const FigureAxis& columns = figure.columns;
  const FigureAxis rows = figure.rows.value_or(FigureAxis{.is_to_scale = false});
  const Scale x(columns, figure.boxes, &Box::columns, kLeftMargin, 84, 16);
  const Scale y(rows, figure.boxes, &Box::rows, kTopMargin, figure.rows ? 34 : kStripHeight, 14);
  const double left = x(0), right = x(columns.length), top = y(0), bottom = y(rows.length);

  // Boxes are hatched first, so that the tensor hides all but their absent lanes.
  std::string absent, present, labels;
  for (const Box& box : figure.boxes) {
    const double x1 = x(box.columns.start), x2 = x(box.columns.stop);
    const double y1 = y(box.rows.start), y2 = y(box.rows.stop);
    absent += rectangle("absent", x1, y1, x2, y2);
    present += rectangle(box.style, x1, y1, x2, y2);
    if (!box.label.empty()) labels += label("centred", (x1 + x2) / 2, (y1 + y2) / 2 + 4, box.label);
  }
  std::string body = absent + rectangle("tensor", left, top, right, bottom) + present + labels;
  body += line(columns.low_side, left, top, left, bottom);
  body += line(columns.high_side, right, top, right, bottom);
  body += line(rows.low_side, left, top, right, top);
  body += line(rows.high_side, left, bottom, right, bottom);

  for (const auto& [position, pixel] : ticks(columns, x, true)) {
    body += label("centred", pixel, y.start() - 8, std::to_string(position));
  }
  for (const auto& [position, pixel] : ticks(rows, y, false)) {
    body += label("right", x.start() - 8, pixel + 4, std::to_string(position));
  }
  if (const auto& gap = columns.left_out) {
    body += label("centred", (x(gap->start) + x(gap->stop)) / 2, top + 12, "…");
  }
  if (const auto& gap = rows.left_out) {
    body += label("centred", left + 12, (y(gap->start) + y(gap->stop)) / 2 + 4, "⋮");
  }
  body += label("title", x.start(), 16, columns.title + " →");
  if (figure.rows) body += label("title", 4, y.end() + 22, rows.title + " ↓");
  return fmt::format(R"(<svg role="img" width="{0:.0f}" viewBox="0 0 {0:.0f} {1:.0f}">{2}</svg>)",
                     std::max(x.end() + 40, 420.0), y.end() + 32, body);
}

}  // namespace tilebound::cli

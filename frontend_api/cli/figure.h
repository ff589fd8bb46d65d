// Draws a tensor, with boxes laid over it, as SVG.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tilebound::cli {

/// The positions [start, stop) along an axis. They may lie outside the tensor.
struct Interval {
  int64_t start = 0;
  int64_t stop = 1;
};

struct FigureAxis {
  std::string title;
  int64_t length = 1;
  bool is_to_scale = true;  ///< Otherwise the length is made up, and positions get no numbers.
  /// Style classes for the tensor's two sides.
  std::string low_side;
  std::string high_side;
  std::optional<Interval> left_out;  ///< Tiles that are not drawn.
};

struct Box {
  Interval rows;
  Interval columns;
  std::string style;  ///< A class of the page's.
  std::string label;
};

/// What lies outside the tensor is hatched. With no `rows`, the tensor is a single strip.
struct Figure {
  std::optional<FigureAxis> rows;
  FigureAxis columns;
  std::vector<Box> boxes;
};

/// The one or two axes to draw: the last ones among those that are wanted, or else among all.
std::vector<size_t> axes_to_draw(const std::vector<bool>& is_wanted);

/// Distances are not linear: every stretch between two borders stays visible, whether it is one
/// element among millions or nearly all of them.
std::string to_svg(const Figure& figure);

}  // namespace tilebound::cli

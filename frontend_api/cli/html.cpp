#include "frontend_api/cli/html.h"

#include <fmt/core.h>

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
.layout { margin: .6em 0; font: 11px ui-monospace, monospace; border-collapse: separate }
.layout caption { text-align: left; font: 15px system-ui, sans-serif; white-space: nowrap }
.layout td { padding: .3em 0; min-width: 2.5em; text-align: center }
.layout th { text-align: right; font-weight: normal } .marked { outline: 2px solid #d7263d }
b.first { color: #2768b2 } b.second { color: #7d3c98 } b.meeting { color: #d7263d }
)";

constexpr std::string_view kHatch =
    R"svg(<svg width="0" height="0" style="position: absolute"><pattern id="hatch" width="6" )svg"
    R"svg(height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">)svg"
    R"svg(<rect width="2" height="6" fill="#aab2bc"/></pattern></svg>)svg";

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (char c : text) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

std::string element(std::string_view tag, std::string_view text, std::string_view style) {
  const std::string attribute = style.empty() ? "" : " class=\"" + escape_html(style) + "\"";
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escape_html(text));
}

std::string html_page(std::string_view title, std::string_view subtitle, const std::string& body) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "{}<style>{}</style></head>\n<body>{}\n{}{}\n{}</body></html>\n",
      element("title", fmt::format("{}: {}", title, subtitle)), kStyle, kHatch,
      element("h1", title), element("small", subtitle), body);
}

}  // namespace tilebound::cli

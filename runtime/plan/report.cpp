#include "runtime/plan/report.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "runtime/ir/fields.h"

namespace tilebound::plan {
namespace {

using Json = nlohmann::ordered_json;

const char* name_of(ir::Check check) {
  return ir::kEnumNames<ir::Check>.at(static_cast<size_t>(check));
}

using Row = std::array<std::string, 7>;

std::string aligned(const std::vector<Row>& rows) {
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      text += fmt::format("  {:<{}}", row[column], widths[column]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string joined(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

std::string access_name(const AccessReport& access) {
  return fmt::format("{} {}", ir::name_of(access.kind), access.tensor);
}

std::string sides_table(const Report& report) {
  std::vector<Row> rows = {{"line", "access", "axis", "at", "side", "check", "fix"}};
  for (const AccessReport& access : report.accesses) {
    for (size_t k = 0; k < access.axes.size(); ++k) {
      const AxisReport& axis = access.axes[k];
      rows.push_back({k == 0 ? std::to_string(access.location.line) : "",
                      k == 0 ? access_name(access) : "", std::to_string(k), axis.position, "low",
                      name_of(axis.low), axis.low_fix});
      rows.push_back({"", "", "", "", "high", name_of(axis.high), axis.high_fix});
    }
  }
  return aligned(rows);
}

std::string moves_table(const Report& report) {
  std::vector<Row> rows = {{"line", "access", "form", "index", "vector", "align", "facts used"}};
  for (const AccessReport& access : report.accesses) {
    rows.push_back({std::to_string(access.location.line), access_name(access), access.form(),
                    fmt::format("{}-bit", access.index_bits), std::to_string(access.vector),
                    fmt::format("{} B", access.align), joined(access.facts_used)});
  }
  return aligned(rows);
}

Json to_json(const AxisReport& axis) {
  const std::string& fix = axis.high_fix.empty() ? axis.low_fix : axis.high_fix;
  const auto optional = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"low", name_of(axis.low)},
          {"high", name_of(axis.high)},
          {"fix", optional(fix)},
          {"low_fix", optional(axis.low_fix)},
          {"high_fix", optional(axis.high_fix)},
          {"position", axis.position},
          {"extent", axis.extent},
          {"step", axis.step},
          {"lane_axis", axis.lane_axis == ir::kNoAxis ? Json() : Json(axis.lane_axis)},
          {"origin", axis.tiling ? Json(axis.tiling->origin) : Json()},
          {"pitch", axis.tiling ? Json(axis.tiling->pitch) : Json()}};
}

Json to_json(const ir::Placement& placement) {
  if (placement == ir::Placement{}) return {};
  return {{"threads", placement.threads},
          {"registers", placement.registers},
          {"width", placement.width}};
}

Json to_json(const AccessReport& access) {
  Json axes = Json::array();
  for (const AxisReport& axis : access.axes) axes.push_back(to_json(axis));
  return {{"tensor", access.tensor},
          {"dtype", ir::name_of(access.dtype)},
          {"kind", ir::name_of(access.kind)},
          {"line", access.location.line},
          {"column", access.location.column},
          {"shape", access.shape},
          {"view", access.is_reshaped},
          {"axes", std::move(axes)},
          {"layout", to_json(access.placement)},
          {"form", access.form()},
          {"index_bits", access.index_bits},
          {"vector", access.vector},
          {"vector_axis", access.vector_axis == ir::kNoAxis ? Json() : Json(access.vector_axis)},
          {"align", access.align},
          {"facts_used", access.facts_used}};
}

}  // namespace

bool AccessReport::is_proven() const {
  return std::ranges::all_of(axes, [](const AxisReport& axis) {
    return axis.low == ir::Check::Proven && axis.high == ir::Check::Proven;
  });
}

const char* AccessReport::form() const {
  if (!is_proven()) return "masked";
  return index_bits == 32 ? "index32" : "placed";
}

std::string to_text(const Report& report) {
  std::string text =
      fmt::format("kernel {}\n\n{}\n{}", report.kernel, sides_table(report), moves_table(report));
  const auto list = [&](const char* title, const std::vector<std::string>& items) {
    if (!items.empty()) text += fmt::format("\n{}:\n", title);
    for (const std::string& item : items) text += "  " + item + "\n";
  };
  list("checked at launch", report.launch_checks);
  list("checked on the device", report.device_checks);
  list("assumed", report.assumed);
  if (!report.observed.empty()) list("observed", {joined(report.observed)});
  return text;
}

std::string to_json(const Report& report) {
  Json accesses = Json::array();
  for (const AccessReport& access : report.accesses) accesses.push_back(to_json(access));
  const Json json = {{"kernel", report.kernel},
                     {"accesses", std::move(accesses)},
                     {"launch_checks", report.launch_checks},
                     {"device_checks", report.device_checks},
                     {"assumed", report.assumed},
                     {"observed", report.observed}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilebound::plan

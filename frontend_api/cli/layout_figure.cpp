#include "frontend_api/cli/layout_figure.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace tilebound::cli {
namespace {

constexpr size_t kColumns = 32;
constexpr size_t kRows = 16;

/// Neighbouring threads get hues that are far apart.
std::string cell(int64_t thread, const std::string& text, const std::string& hint, bool is_marked) {
  return fmt::format(R"html(<td{} title="{}" style="background: hsl({} 70% 85%)">{})html",
                     is_marked ? R"( class="marked")" : "", hint, thread % 360 * 137 % 360, text);
}

std::string table(const std::string& caption, const std::string& rows, bool is_partial) {
  return fmt::format(R"(<table class="layout"><caption>{}{}</caption>{}</table>)", caption,
                     is_partial ? " (the first part)" : "", rows);
}

/// How many lanes a cell stands for: as many as every thread has side by side, in a row too long to
/// draw lane by lane.
size_t run_of(const std::vector<int64_t>& shape, const std::vector<int64_t>& threads) {
  size_t run = shape.empty() ? 1 : shape.back();
  if (run <= kColumns) return 1;
  for (size_t lane = 1; lane < threads.size(); ++lane) {
    if (threads[lane] != threads[lane - 1]) run = std::gcd(run, lane);
  }
  return run;
}

}  // namespace

std::string draw_lane_holders(const std::vector<int64_t>& shape,
                              const std::vector<int64_t>& threads,
                              const std::vector<int64_t>& marked) {
  const size_t run = marked.empty() ? run_of(shape, threads) : 1;
  // A single row is folded into several.
  const size_t last = shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
  const bool is_folded = last == threads.size();
  const size_t row_length = is_folded ? kColumns * run : last;
  std::string rows;
  size_t drawn = 0;
  for (size_t first = 0; first < std::min(threads.size(), kRows * row_length);
       first += row_length) {
    rows += fmt::format("<tr><th>{}", is_folded ? first : first / row_length);
    const size_t end = std::min(first + std::min(row_length, kColumns * run), threads.size());
    for (size_t lane = first; lane < end; lane += run, drawn += run) {
      rows += cell(threads[lane], std::to_string(threads[lane]), fmt::format("lane {}", lane),
                   std::ranges::count(marked, static_cast<int64_t>(lane)) > 0);
    }
  }
  return table(run == 1 ? "The thread that holds each lane"
                        : fmt::format("The thread that holds each run of {} lanes", run),
               rows, drawn < threads.size());
}

std::string draw_byte_owners(const std::vector<int64_t>& offsets,
                             const std::vector<int64_t>& threads) {
  std::map<int64_t, std::set<int64_t>> writers;
  for (size_t lane = 0; lane < offsets.size(); ++lane) {
    writers[offsets[lane] >> 1].insert(threads[lane]);
  }
  std::string rows;
  size_t row_count = 0;
  size_t column = 0;
  int64_t previous = 0;
  for (const auto& [byte, owners] : writers) {
    if (rows.empty() || byte - 1 != previous || column == kColumns / 2) {
      if (++row_count > kRows) break;
      rows += fmt::format("<tr><th>{}", byte);
      column = 0;
    }
    const bool is_split = owners.size() > 1;
    const std::string text =
        std::to_string(*owners.begin()) + (is_split ? fmt::format("/{}", *owners.rbegin()) : "");
    rows += cell(*owners.begin(), text, fmt::format("byte {}", byte), is_split);
    previous = byte;
    ++column;
  }
  return table("The thread that owns each byte of the first tile", rows, row_count > kRows);
}

}  // namespace tilebound::cli

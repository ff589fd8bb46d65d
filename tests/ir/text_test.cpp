#include "runtime/ir/text.h"

#include <gmock/gmock.h>

namespace tilebound::ir {
namespace {

const std::string kProgram = R"(tilebound-ir 1 "odd \22name\22\0a"
tensor {name="x" kind=inout lengths=[%1] strides=[%2]}
(%1: i64 "N", %2: i64) {
  %3: i64 = constant {}
  %4: i64 = constant {bits=-1}
  block_loop {ranges=[{name="i" start=%3 stop=%1 step=%2 count=%1}]} @3:5:3 (%5: i64) {
    %6: f32[8] = load {shape=[8] axes=[{bound={start=%5 lane_axis=0 step=1 lower=%3 upper=%1 low=proven} stride=%2}] mask={intervals=[{end=%1}]}}
    %7: f32 = reduce %6 {combiner=max} @4:9:6
    %8: bool = less %7 %7
    %9: i64 = loop %4 (%10: i64) {
      yield %10
      leave %8
    }
  }
}
)";

std::string refusal_with(const std::string& from, const std::string& to) {
  std::string text = kProgram;
  text.replace(text.find(from), from.size(), to);
  try {
    parse_program(text);
  } catch (const Error& error) {
    return error.message;
  }
  return "accepted";
}

TEST(Text, PrintsWhatItRead) { EXPECT_EQ(print_program(parse_program(kProgram)), kProgram); }

TEST(Text, RefusesEveryTruncation) {
  for (size_t size = 0; size + 1 < kProgram.size(); ++size) {
    EXPECT_THROW(parse_program(kProgram.substr(0, size)), Error) << size;
  }
}

TEST(Text, RefusesMalformedPrograms) {
  using testing::HasSubstr;
  EXPECT_THAT(refusal_with("ir 1", "ir 99"), HasSubstr("version"));
  EXPECT_THAT(refusal_with("combiner", "combine"), HasSubstr("line 8"));
  EXPECT_THAT(refusal_with("less %7 %7", "less %7 %9"), HasSubstr("before its use"));
  EXPECT_THAT(refusal_with("less %7 %7", "less %7 %6"), HasSubstr("one type"));
  EXPECT_THAT(refusal_with("lane_axis=0", "lane_axis=1"), HasSubstr("axis exists"));
  EXPECT_THAT(refusal_with("{shape", "{tensor=1 shape"), HasSubstr("tensor exists"));
  EXPECT_THAT(refusal_with("      leave %8\n", ""), HasSubstr("can leave"));
}

}  // namespace
}  // namespace tilebound::ir

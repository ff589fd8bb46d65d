#include "runtime/support/error.h"

#include <gtest/gtest.h>

namespace tilebound {
namespace {

TEST(Error, RendersPositionExcerptNotesAndFix) {
  const Error error = Error(ErrorCode::Race, "two blocks write `{}`", "y")
                          .at({.line = 8, .column = 3, .length = 4})
                          .with_note("both write y[64]")
                          .with_fix("step by 128");
  EXPECT_EQ(error.render("blur.tb", "first\r\n\t y[i] = t\r\n", 7),
            "error[race]: two blocks write `y`\n"
            "  --> blur.tb:8:3\n"
            " 8 | \t y[i] = t\n"
            "   | \t ^^^^\n"
            "  both write y[64]\n"
            "  fix: step by 128");
}

TEST(Error, CaretsCountCharactersNotBytes) {
  const Error error = Error(ErrorCode::Type, "no").at({.line = 1, .column = 11, .length = 1});
  EXPECT_TRUE(error.render("k", "größe = x").ends_with("\n   |         ^"));
}

}  // namespace
}  // namespace tilebound

#include "backends/gpu/host/archive.h"

#include <gmock/gmock.h>

namespace tilebound::gpu {
namespace {

using testing::HasSubstr;

constexpr Slot kLength{Slot::Kind::Argument, 1};

LaunchPlan example() {
  return {1,
          2,
          {{"k",
            {.threads = 128,
             .slots = {{Slot::Kind::Address, 0}, kLength},
             .counts = {{{kLength, {.value = -3}}}},
             .max_grid = {100, 2, 1},
             .uses_faults = true,
             .tensor_maps = {{0, 2, {{kLength, {.value = 1}, 64}}, true, true}}}}}};
}

std::string write(LaunchPlan plan, uint8_t version = 5) {
  Archive archive("NAME", version);
  archive.plan(plan);
  return archive.finish();
}

LaunchPlan read(std::string_view bytes, std::string_view name = "NAME") {
  LaunchPlan plan;
  Archive archive(name, 5, bytes);
  archive.plan(plan);
  archive.finish();
  return plan;
}

std::string refusal_of(std::string_view bytes, std::string_view name = "NAME") {
  try {
    read(bytes, name);
  } catch (const Error& error) {
    return error.message;
  }
  return "accepted";
}

TEST(Archive, ReadsWhatItWrote) {
  EXPECT_EQ(read(write(example())).entries.at(0).recipe, example().entries[0].recipe);
}

TEST(Archive, SaysWhoMadeWhatItCannotRead) {
  EXPECT_THAT(refusal_of(write(example(), 6)), HasSubstr("made by a newer release"));
  EXPECT_THAT(refusal_of(write(example()), "OTHER"), HasSubstr("from another backend"));
}

TEST(Archive, RefusesTooFewBytesAndTooMany) {
  const std::string bytes = write(example());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(refusal_of(bytes.substr(0, size)), HasSubstr("damaged"));
  }
  EXPECT_THAT(refusal_of(bytes + '\0'), HasSubstr("damaged"));
}

TEST(Archive, RefusesAPlanThatCouldNotBeLaunched) {
  LaunchPlan plan = example();
  plan.argument_count = 1;
  EXPECT_THAT(refusal_of(write(plan)), HasSubstr("damaged"));
  plan = example();
  plan.entries[0].recipe.max_grid[1] = 0;
  EXPECT_THAT(refusal_of(write(plan)), HasSubstr("damaged"));
}

}  // namespace
}  // namespace tilebound::gpu

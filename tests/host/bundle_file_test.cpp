#include "runtime/host/bundle_file.h"

#include "tests/host/fixtures.h"

namespace tilebound::host {
namespace {

TEST(BundleFile, OneOfANewerVersionIsNotCalledDamaged) {
  BundleWriter writer;
  const Section index = writer.add("index");
  std::string bytes = std::move(writer).finish(index);
  bytes[8] = kBundleVersion + 1;
  seal_bundle(bytes);
  const ScratchFolder folder;
  EXPECT_THAT(
      [&] { BundleFile(folder.write("k.tbb", bytes)); },
      testing::ThrowsMessage<Error>(HasSubstr(fmt::format(
          "has version {}, and this release reads up to {}", kBundleVersion + 1, kBundleVersion))));
}

TEST(BundleFile, EachSectionIsCheckedByItself) {
  BundleWriter writer;
  const Section small = writer.add("small");
  const Section large = writer.add(std::string(1 << 20, 'x'));
  EXPECT_EQ(writer.add("small"), small);
  std::string bytes = std::move(writer).finish(small);
  bytes.back() ^= 1;
  const ScratchFolder folder;
  const BundleFile file(folder.write("k.tbb", bytes));
  EXPECT_EQ(file.read(small), "small");
  const auto is_refused = testing::ThrowsMessage<Error>(HasSubstr("wrong checksum"));
  EXPECT_THAT([&] { file.read(large); }, is_refused);
  EXPECT_THAT([&] { file.verify_all(); }, is_refused);
}

}  // namespace
}  // namespace tilebound::host

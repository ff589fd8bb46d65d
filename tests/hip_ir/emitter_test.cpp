// What LLVM or lld would answer by ending the process is an error here.
#include <gmock/gmock.h>

#include "backends/hip/emit/emit.h"
#include "backends/hip/emit/linker.h"

namespace tilebound::hip {
namespace {

using gpu::Code;
using testing::HasSubstr;
using testing::ThrowsMessage;

CodeObject compile_one(const gpu::Kernel& kernel, const std::string& arch, int shared_bytes = 0) {
  return compile({.name = "k"}, {{kernel}, {{.threads = 64, .shared_bytes = shared_bytes}}},
                 Architecture(arch));
}

TEST(HipEmitter, EveryListedTargetCompilesUnderItsOwnName) {
  for (const std::string& name : architecture_names()) {
    EXPECT_THAT(compile_one({}, name).bytes, HasSubstr("amdgcn-amd-amdhsa--" + name));
  }
}

TEST(HipEmitter, AWrongTargetIsRefused) {
  for (const char* name : {"", "gfx908", "gfx942:", "gfx942:xnack", "gfx942:xnack+:xnack-",
                           "gfx942:tgsplit+", "gfx1100:xnack+"}) {
    EXPECT_THROW(Architecture{name}, Error) << name;
  }
}

TEST(HipEmitter, AFailedLinkIsAnErrorAndTheNextOneWorks) {
  const std::string good = compile_one({}, "gfx942").bytes;
  for (const std::string& object : {std::string("text"), good.substr(0, 40), good.substr(0, 900)}) {
    EXPECT_THAT([&] { link(object); }, ThrowsMessage<Error>(HasSubstr("ld.lld")));
    EXPECT_EQ(compile_one({}, "gfx942").bytes, good);
  }
}

TEST(HipEmitter, ADiagnosticIsAnError) {
  gpu::Kernel kernel{.dtypes = {ir::DType::Bool, ir::DType::I32, ir::DType::I32}};
  kernel.body = {{.code = Code::ThreadId, .results = {{1}}},
                 {.code = Code::Atomic,
                  .results = {{2}},
                  .operands = {{1}, {1}},
                  .space = gpu::Space::Shared}};
  EXPECT_EQ(compile_one(kernel, "gfx950", 100'000).entries[0].resources.shared_bytes, 100'000);
  EXPECT_THAT([&] { compile_one(kernel, "gfx942", 100'000); },
              ThrowsMessage<Error>(HasSubstr("local memory")));
}

TEST(HipEmitter, AMatrixInstructionThatTheTargetLacksIsAnError) {
  gpu::Kernel kernel{.dtypes = {ir::DType::Bool, ir::DType::F32, ir::DType::U32}};
  kernel.dtypes.resize(7, ir::DType::F32);
  kernel.body = {{.code = Code::Constant, .results = {{1}}},
                 {.code = Code::Constant, .results = {{2}}},
                 {.code = Code::WaveProduct,
                  .results = {{3}, {4}, {5}, {6}},
                  .operands = {{1}, {1}, {1}, {1}, {2}, {2}, {2}, {2}},
                  .element = ir::DType::F8E4M3,
                  .form = {.family = gpu::MatrixFamily::Mfma, .depth = 32}}};
  EXPECT_NO_THROW(compile_one(kernel, "gfx950"));
  for (const char* arch : {"gfx90a", "gfx942", "gfx1100"}) {
    EXPECT_THAT([&] { compile_one(kernel, arch); }, ThrowsMessage<Error>(HasSubstr("lacks")));
  }
}

}  // namespace
}  // namespace tilebound::hip

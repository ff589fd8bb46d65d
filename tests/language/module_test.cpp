#include <gmock/gmock.h>

#include "runtime/language/limits.h"
#include "runtime/language/lower.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using testing::ElementsAre;

ir::Program lower(const std::string& source, const Bindings& bindings = {}) {
  const Module module = parse_module("test.tb", source);
  return lower_kernel(module, module.kernels.at(0), bindings);
}

std::vector<ir::Op> ops_of(const ir::Program& program, OpKind kind) {
  std::vector<ir::Op> ops;
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    if (op.kind == kind) ops.push_back(op);
  });
  return ops;
}

std::string in_block(const std::string& statements) {
  return "@kernel\ndef k(ids: In[i32, 1], y: Out[i64, 1], n: Index):\n for i in grid(1):\n" +
         statements;
}

std::string repeated(const std::string& text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string refusal_of(const std::string& source) {
  try {
    lower(source);
  } catch (const Error& error) {
    return name_of(error.code);
  }
  return "none";
}

TEST(Module, ReadsSignatures) {
  const Module module = parse_module("test.tb", R"(
@kernel
def k(x: InOut[Int, 3], n: Index = -2, eps: f32 = 1, B: Const = tune(64, 2 * 64), T: Const = bf16):
    "Does " 'nothing.'
)");
  const Kernel& kernel = module.find_kernel("k");
  EXPECT_EQ(kernel.docstring, "Does nothing.");
  ASSERT_EQ(kernel.parameters.size(), 5);
  EXPECT_EQ(kernel.parameters[0].annotation(), "InOut[Int, 3]");
  EXPECT_TRUE(kernel.parameters[0].accepts(DType::U8));
  EXPECT_FALSE(kernel.parameters[0].accepts(DType::Bool));
  EXPECT_EQ(kernel.parameters[1].default_value, Constant(int64_t{-2}));
  EXPECT_EQ(kernel.parameters[2].default_value, Constant(1.0));
  EXPECT_THAT(kernel.parameters[3].candidates,
              ElementsAre(Constant(int64_t{64}), Constant(int64_t{128})));
  EXPECT_EQ(kernel.parameters[4].default_value, Constant(DType::BF16));
  EXPECT_THROW(module.find_kernel("j"), Error);
}

TEST(Module, TakesSourceAsEditorsSaveIt) {
  const Module module = parse_module(
      "test.tb", "\xEF\xBB\xBF\t@kernel \r\n\tdef k():\r\n\r\n  # größe\r\n\t\tpass", 40);
  EXPECT_EQ(module.kernels.at(0).location, (Location{41, 6, 1}));
  EXPECT_EQ(refusal_of("# gr\xF6\xDF\n"), "syntax");
  EXPECT_EQ(refusal_of(std::string("A = 1\0", 6)), "syntax");
}

TEST(Lowering, PinsWhatTheOracleSays) {
  const ir::Program program = lower(in_block("  y[0:const(n + 1)] = 0"),
                                    {.value_of = [](const ir::Program&, ir::Value) { return 24; }});
  EXPECT_THAT(ops_of(program, OpKind::Store).at(0).as<ir::Access>().shape, ElementsAre(24));
  const auto message = ops_of(program, OpKind::Require).at(0).as<ir::Message>();
  EXPECT_EQ(message.source, ir::Message::Source::Pinned);
  EXPECT_EQ(message.text, "n + 1");
}

TEST(Lowering, LabelsTheSizesOfAFact) {
  const ir::Program program = lower(R"(
@kernel
def k(x: In[f32, 2], n: Index):
    require(x.shape ==  # Both.
            (n, 2 * n))
)");
  const auto message = ops_of(program, OpKind::Require).at(0).as<ir::Message>();
  EXPECT_EQ(message.text, "x.shape == (n, 2 * n)");
  EXPECT_THAT(message.labels, ElementsAre("x.shape[0]", "x.shape[1]", "n"));
}

TEST(Lowering, ChecksContentsAheadOfEveryOwnBlockLoop) {
  const std::string source = in_block("  y[0] = 1\n assume(ascending(ids))");
  EXPECT_EQ(ops_of(lower(source), OpKind::BlockLoop).size(), 1);
  const auto loops = ops_of(lower(source, {.check_assumptions = true}), OpKind::BlockLoop);
  ASSERT_EQ(loops.size(), 2);
  EXPECT_TRUE(loops[0].as<ir::Grid>().is_helper);
  EXPECT_EQ(loops[0].location.line, 5);
}

TEST(Lowering, FaultsOnlyAtIndicesThatDependOnLoadedData) {
  const auto faults = [](const std::string& statements) {
    return ops_of(lower(in_block(statements)), OpKind::Store)
        .at(0)
        .as<ir::Access>()
        .axes.at(0)
        .faults;
  };
  EXPECT_TRUE(faults("  y[ids[0] + 1] = 0"));
  EXPECT_TRUE(faults("  y[ids[0:4]] = 0"));
  EXPECT_TRUE(faults("  y[1 if ids[0] > 0 else 2] = 0"));
  EXPECT_TRUE(faults("  y[y.at[0:ids[0]].shape[0]] = 0"));
  EXPECT_TRUE(faults("  for j in range(ids[0]): y[j] = 0"));
  EXPECT_TRUE(faults("  j = 0\n  for _ in range(n):\n   y[j] = 0\n   j = ids[j]"));
  EXPECT_TRUE(faults("  j = 0\n  while ids[j] > 0: j += 1\n  y[j] = 0"));
  EXPECT_FALSE(faults("  y[ids[0]:ids[0] + 4] = 0"));
  EXPECT_FALSE(faults("  y.at[ids[0]:][3] = 0"));
  EXPECT_FALSE(faults("  if ids[0] > 0: y[n] = 0"));
  EXPECT_FALSE(faults("  j = 0\n  for _ in range(n):\n   y[j] = 0\n   j += 2"));
}

TEST(Limits, RefuseWhatWouldExhaustTheStack) {
  constexpr size_t kDeep = 20'000;
  for (const std::string& expression :
       {repeated("(", kDeep) + "1" + repeated(")", kDeep), repeated("-", kDeep) + "1",
        repeated("1 + ", kDeep) + "1", repeated("1 ** ", kDeep) + "1",
        repeated("not ", kDeep) + "1", repeated("1 <= ", kDeep) + "1",
        repeated("1 if 1 else ", kDeep) + "1", repeated("lambda: ", kDeep) + "1",
        "ids" + repeated(".T", kDeep)}) {
    EXPECT_EQ(refusal_of(in_block("  a = " + expression)), "limit") << expression.substr(0, 20);
  }
  EXPECT_EQ(refusal_of(in_block("  if n: pass\n" + repeated("  elif n: pass\n", kDeep))), "limit");
  EXPECT_EQ(refusal_of(in_block("  for j in unroll(2):\n" +
                                repeated("   if ids[0:1][0]: continue\n", 500))),
            "limit");
  EXPECT_EQ(refusal_of(in_block("  y[0] = " + repeated("n + ", 100) + "1")), "none");
}

TEST(Limits, RefuseWhatWouldExhaustTimeOrMemory) {
  EXPECT_EQ(refusal_of(std::string(kMaxSourceBytes + 1, '\n')), "limit");
  EXPECT_EQ(refusal_of(in_block("  t = zeros((2048, 1024))")), "limit");
  EXPECT_EQ(refusal_of(in_block("  t = arange(2048)[:, None] + arange(1024)")), "limit");
  EXPECT_EQ(refusal_of(in_block("  for j in unroll(1 << 40): pass")), "limit");
  EXPECT_EQ(refusal_of(in_block("  t = 0\n  for j in unroll(64): t = (t, t)")), "limit");
  EXPECT_EQ(refusal_of(in_block("  for j in unroll(999):\n   for m in unroll(999): y[j] = m")),
            "limit");
  std::string doubling = "def f0(): pass\n";
  for (int k = 1; k < 30; ++k)
    doubling += fmt::format("def f{}(): f{}(); f{}()\n", k, k - 1, k - 1);
  EXPECT_EQ(refusal_of(doubling + in_block("  f29()")), "limit");
}

}  // namespace
}  // namespace tilebound::language

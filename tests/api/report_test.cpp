#include "tests/api/fixtures.h"

namespace tilebound {
namespace {

using Report = ApiTest;
using testing::Not;

tb::Tensor placeholder(tb::Tensor::Extents shape) {
  return {nullptr, TB_F16, std::move(shape), {}, {}, TB_TENSOR_PLACEHOLDER};
}

TEST_F(Report, APlanWithNoArgumentsNamesItsStandIns) {
  const tb::Kernel kernel = compile(R"(@kernel
def k(x: In[Float, 1], ids: In[Int, 1], y: Out[f32, 1], B: Const):
    W = const(x.shape[0])
    for _ in grid(1):
        y[0:W] = x[0:W] + f32(sum(ids[0:B]))
)")
                                .on({});
  EXPECT_THAT(kernel.explain().text(), AllOf(HasSubstr("x is f32"), HasSubstr("ids is i32"),
                                             HasSubstr("B is 128"), HasSubstr("x.shape[0]")));
  EXPECT_THAT(kernel.explain(tb::args(tb_arg_dtype(TB_F16))).text(), Not(HasSubstr("x is")));
}

TEST_F(Report, APlanForPlaceholdersIsCheckedAndHasTheirShapes) {
  const tb::Kernel kernel = compile(kDouble).on({});
  const tb::Tensor whole = placeholder({5, 8});
  const tb::Tensor ragged = placeholder({5, 7});
  EXPECT_THAT(kernel.explain(tb::args(whole, whole)).json(),
              AllOf(HasSubstr(R"("shape":[5,8])"), Not(HasSubstr(R"("masked")"))));
  EXPECT_THAT(kernel.explain(tb::args(ragged, ragged)).json(), HasSubstr(R"("masked")"));
  EXPECT_THAT(refusal_of([&] { kernel.explain(tb::args(whole, ragged)); }), is_error("contract"));
  EXPECT_EQ(compilations(), 0);
}

TEST_F(Report, ATargetAddsItsSchedule) {
  const tb::Kernel kernel = compile(kDouble).on({});
  EXPECT_THAT(kernel.explain({}, "stub:sm_88").json(),
              HasSubstr(R"("target":"stub:sm_90","schedule":["made for sm_90"])"));
  EXPECT_THAT(refusal_of([&] { kernel.explain({}, "nowhere"); }), is_error("target"));
  EXPECT_THAT(refusal_of([&] { kernel.explain().emit("asm"); }), is_error("target"));
  EXPECT_THAT(refusal_of([&] { kernel.explain().emit("poem"); }), is_error("type"));
}

TEST_F(Report, TheConfigurationGivesEachValuesSource) {
  EXPECT_THAT(start("backend.stub.trace = true").report_config(),
              AllOf(HasSubstr(R"("key":"backend.stub.trace","value":true)"), HasSubstr("a.toml:3"),
                    HasSubstr(R"("source":"default")")));
  EXPECT_THAT(refusal_of([&] { start("backend.stub.trace = 1").report_config(); }),
              is_error("config", "3 | backend.stub.trace = 1"));
}

TEST_F(Report, DevicesGiveTheReasonsOfThoseThatAreMissing) {
  EXPECT_THAT(start("backend.stub.fail = 'devices'").report_devices(),
              AllOf(HasSubstr(R"("reason":"asked to fail at devices","archs":["sm_80","sm_90"])"),
                    HasSubstr("version 99"), HasSubstr(R"("devices":[{"name":"debug")")));
}

}  // namespace
}  // namespace tilebound

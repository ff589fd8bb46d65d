#include "tests/api/fixtures.h"

namespace tilebound {
namespace {

class BadInput : public ApiTest {
 protected:
  /// Spoils the descriptor of `y`, and expects one refusal from every way to launch.
  void expect_refusal(const std::string& code, const std::string& words,
                      const std::function<void(tb_tensor&)>& spoil) {
    SCOPED_TRACE(words);
    tb::Launch recorded = kernel.record(tb::args(x, y));
    tb_tensor spoilt = y.get();
    spoil(spoilt);
    const auto args = tb::args(x, spoilt);
    EXPECT_THAT(refusal_of([&] { kernel.launch(args); }), is_error(code, words));
    EXPECT_THAT(refusal_of([&] { kernel.prepare(args); }), is_error(code, words));
    EXPECT_THAT(refusal_of([&] { kernel.measure(args); }), is_error(code, words));
    EXPECT_THAT(refusal_of([&] { kernel.record(args); }), is_error(code, words));
    EXPECT_THAT(refusal_of([&] { recorded.set(args); }), is_error(code, words));
    EXPECT_THAT(refusal_of([&] { tb::first_supported({kernel.candidate(args)}); }),
                is_error("contract", words));
    EXPECT_THAT(out, Each(0));
    EXPECT_EQ(in, counting(8));
  }

  void expect_refusal(const std::string& code, const std::string& words,
                      std::array<int64_t, 2> shape, std::array<int64_t, 2> strides) {
    expect_refusal(code, words, [&](tb_tensor& tensor) {
      tensor.shape = shape.data();
      tensor.strides = strides.data();
    });
  }

  tb::Kernel kernel = compile(kDouble);
  std::vector<float> in = counting(8);
  std::vector<float> out = std::vector<float>(8);
  tb::Tensor x{in.data(), {2, 3}};
  tb::Tensor y{out.data(), {2, 3}};
};

TEST_F(BadInput, Regions) {
  const auto expect_refused = [&](const std::string& code, const std::string& words,
                                  std::array<int64_t, 2> start, std::array<int64_t, 2> shape) {
    const tb_region region = {start.data(), shape.data()};
    expect_refusal(code, words, [&](tb_tensor& t) { t.region = &region; });
  };
  expect_refused("contract", "only y[1:2, 0:3] is in memory", {1, 0}, {1, 3});
  expect_refused("type", "no region starts at (1, 0)", {1, 0}, {2, 3});
  expect_refused("type", "no region", {INT64_MAX, 0}, {INT64_MAX, 3});
  expect_refused("type", "no region", {0, 0}, {2, -1});
  const tb_region null = {};
  expect_refusal("type", "null start", [&](tb_tensor& t) { t.region = &null; });
}

TEST_F(BadInput, Shares) {
  const tb::Share second(1, {1, 1});
  const auto refusal = [&](const auto&... values) {
    return refusal_of([&] { kernel(values...); });
  };
  EXPECT_THAT(refusal(x, y, tb_arg_share(nullptr)), is_error("type", "null"));
  EXPECT_THAT(refusal(x, second, y), is_error("type", "must follow"));
  EXPECT_THAT(out, Each(0));
  EXPECT_EQ(tb_regions_at(nullptr, 0), nullptr);

  // With no strides a tensor is dense in its region.
  const tb::Tensor row = tb::Tensor(out.data(), {1, 3}).as_region_of({2, 3}, {1, 0});
  EXPECT_THAT(kernel.regions(tb::args(x, y, second))[1].writes.start, ElementsAre(1, 0));
  EXPECT_EQ(refusal(x, row, second), "accepted");
  EXPECT_THAT(out, ElementsAre(6, 8, 10, 0, 0, 0, 0, 0));
}

TEST_F(BadInput, Descriptors) {
  expect_refusal("type", "dtype i32", [](tb_tensor& t) { t.dtype = TB_I32; });
  expect_refusal("type", "unknown dtype 0", [](tb_tensor& t) { t.dtype = 0; });
  expect_refusal("type", "unknown dtype 99", [](tb_tensor& t) { t.dtype = 99; });
  expect_refusal("type", "rank -1", [](tb_tensor& t) { t.rank = -1; });
  expect_refusal("type", "null shape", [](tb_tensor& t) { t.shape = nullptr; });
  expect_refusal("type", "pointer is null", [](tb_tensor& t) { t.data = nullptr; });
  expect_refusal("type", "misaligned",
                 [](tb_tensor& t) { t.data = static_cast<char*>(t.data) + 2; });
  expect_refusal("type", "read-only", [](tb_tensor& t) { t.flags = TB_TENSOR_READ_ONLY; });
  expect_refusal("type", "placeholder", [](tb_tensor& t) { t.flags = TB_TENSOR_PLACEHOLDER; });
  expect_refusal("type", "unused bits", [](tb_tensor& t) { t.reserved[1] = 1; });
  expect_refusal("type", "bit 4", [](tb_tensor& t) { t.bit_offset = 4; });
  expect_refusal("type", "cuda:1", [](tb_tensor& t) { t.memory = {TB_MEMORY_CUDA, 1}; });
}

TEST_F(BadInput, Sizes) {
  constexpr int64_t kLimit = int64_t{1} << 48;
  expect_refusal("type", "negative length", {2, -3}, {3, 1});
  expect_refusal("limit", "2^48", {kLimit, 0}, {0, 1});
  expect_refusal("limit", "2^48", {2, 3}, {INT64_MIN, 1});
  expect_refusal("limit", "2^48", {2, 3}, {kLimit - 1, 1});
  expect_refusal("limit", "2^48", {kLimit / 2 + 1, 3}, {kLimit / 2, 1});
  expect_refusal("type", "address space", {2, 3}, {3 - kLimit, 1});
  expect_refusal("contract", "y.shape", {2, 4}, {4, 1});
}

TEST_F(BadInput, Overlaps) {
  expect_refusal("overlap", "(0, 2) and (1, 0)", {2, 3}, {2, 1});
  expect_refusal("overlap", "position (0, 0) shares a byte with position (1, 2) of `x`",
                 [&](tb_tensor& t) { t.data = &in[5]; });
  expect_refusal("overlap", "of `x`", [&](tb_tensor& t) {
    t.data = in.data();
    t.dtype = TB_F16;
  });
}

TEST_F(BadInput, ArgumentsOfTheWrongKindOrNumber) {
  EXPECT_THAT(refusal_of([&] { kernel(x); }), is_error("type", "`y` has no argument"));
  EXPECT_THAT(refusal_of([&] { kernel(x, y, 4, 4); }), is_error("type", "given 4"));
  EXPECT_THAT(refusal_of([&] { kernel(x, 1.5); }), is_error("type", "takes a tensor"));
  EXPECT_THAT(refusal_of([&] { kernel(x, y, x); }), is_error("type", "takes a constant"));
  EXPECT_THAT(refusal_of([&] { kernel(x, tb_arg_tensor(nullptr)); }), is_error("type", "null"));
  EXPECT_THAT(refusal_of([&] { kernel(x, tb_arg{77}); }), is_error("type", "unknown kind"));
}

TEST_F(BadInput, ScalarsMustFitTheirType) {
  const tb::Kernel sum = compile(R"(@kernel
def k(y: Out[f32, 2], n: Index, small: u8, half: f16):
    for _ in grid(1):
        y[0, 0] = f32(n) + f32(small) + f32(half)
)");
  EXPECT_THAT(refusal_of([&] { sum(y, 1.0, 1, 1); }), is_error("type", "takes an integer"));
  EXPECT_THAT(refusal_of([&] { sum(y, UINT64_MAX, 1, 1); }), is_error("type", "fit i64"));
  EXPECT_THAT(refusal_of([&] { sum(y, 1, 256, 1); }), is_error("type", "fit u8"));
  EXPECT_THAT(refusal_of([&] { sum(y, 1, -1, 1); }), is_error("type", "fit u8"));
  EXPECT_THAT(refusal_of([&] { sum(y, 1, 1, 1e5); }), is_error("type", "fit f16"));
  sum(y, -5, 255, 0.5);
  EXPECT_EQ(out[0], 250.5F);
}

TEST_F(BadInput, AnEmptyTensorNeedsNoMemory) {
  const tb::Tensor empty(static_cast<float*>(nullptr), {0, 3});
  EXPECT_EQ(refusal_of([&] { kernel(empty, empty); }), "accepted");
}

TEST_F(BadInput, TensorsOnDifferentDevices) {
  const tb::Tensor there(out.data(), TB_F32, {2, 3}, {}, {TB_MEMORY_CUDA, 7});
  EXPECT_THAT(refusal_of([&] { kernel.on({})(x, there); }),
              is_error("type", "`x` is in host memory, but `y` is in the memory of cuda:7"));
  const tb::Tensor pinned(in.data(), TB_F32, {2, 3}, {}, {TB_MEMORY_CUDA_PINNED, 0});
  EXPECT_THAT(kernel.on({}).prepare(tb::args(pinned, there)), HasSubstr("stub:7"));
  EXPECT_THAT(refusal_of([&] { kernel.on(start().device("debug"))(x, y); }),
              is_error("type", "different runtimes"));
}

TEST_F(BadInput, NullsAreErrorsAndOutputsStayUntouched) {
  auto* const untouched = reinterpret_cast<tb_module*>(&folder);
  tb_module* module = untouched;
  size_t index = 0;
  const tb_candidate candidate = {};
  for (tb_error* error : {
           tb_runtime_create(nullptr, nullptr),
           tb_runtime_synchronize(nullptr),
           tb_runtime_report_devices(runtime.get(), nullptr),
           tb_runtime_find_device(runtime.get(), "debug", nullptr),
           tb_module_compile(nullptr, "a", "", 0, &module),
           tb_module_compile(runtime.get(), nullptr, "", 0, &module),
           tb_module_compile(runtime.get(), "a", nullptr, 1, &module),
           tb_kernel_launch(nullptr, nullptr, nullptr, nullptr, 0),
           tb_kernel_launch(kernel.get(), nullptr, nullptr, nullptr, 2),
           tb_kernel_explain(kernel.get(), nullptr, 0, nullptr, nullptr),
           tb_launch_run(nullptr, nullptr),
           tb_first_supported(&candidate, 1, &index),
           tb_plan_emit(nullptr, "ir", nullptr),
           tb_device_poll_fault(nullptr),
           tb_buffer_read(nullptr, nullptr, 0, nullptr, 0),
           tb_tensor_from_dlpack(nullptr, 0, nullptr),
       }) {
    EXPECT_THAT(refusal_of(error), is_error("type", "is null"));
  }
  EXPECT_THAT(refusal_of(tb_module_compile(runtime.get(), "a.tb", "def f(:", 7, &module)),
              is_error("syntax", "a.tb:1:"));
  EXPECT_EQ(module, untouched);
  EXPECT_STREQ(tb_kernel_name(nullptr), "");
  EXPECT_EQ(tb_kernel_param_at(kernel.get(), 3), nullptr);
}

TEST_F(BadInput, BuffersKeepToTheirSize) {
  const tb::Buffer buffer = debug.allocate(16);
  buffer.write(&in[1], 8, 8);
  buffer.read(out.data(), 4, 12);
  EXPECT_EQ(out[0], 2);
  EXPECT_THAT(refusal_of([&] { buffer.write(in.data(), 9, 8); }), is_error("type"));
  EXPECT_THAT(refusal_of([&] { buffer.read(out.data(), 2, SIZE_MAX); }), is_error("type"));
  EXPECT_THAT(refusal_of([&] { debug.allocate(SIZE_MAX); }), is_error("limit"));
}

}  // namespace
}  // namespace tilebound

// Which specialisation and variant a launch gets, and what it costs once they exist.
#include <gtest/gtest.h>

#include <set>

#include "runtime/launch/launch.h"

namespace {
thread_local size_t allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace tilebound::launch {
namespace {

constexpr const char* kSource = R"(
@kernel
def copy(x: In[f32, 2], y: Out[f32, 2]):
    require(y.shape == x.shape)
    for i, j in grid(x.shape[0], range(0, x.shape[1], 8)):
        y[i, j:j+8] = x[i, j:j+8]

@kernel
def rows(x: In[f32, 2], y: Out[f32, 2]):
    W = const(next_pow2(x.shape[1]))
    for i in grid(x.shape[0]):
        y[i, 0:W] = x[i, 0:W]

@kernel
def stepped(x: In[f32, 2], y: Out[f32, 2], B: Const = tune(1, 4)):
    require(x.shape[0] % B == 0)
    for i in grid(range(0, x.shape[0], B)):
        y[i:i+B, 0] = x[i:i+B, 0]

@kernel
def pinned(x: In[f32, 2], y: Out[f32, 2], B: Const = tune(1, 4)):
    require(x.shape[0] % B == 0)
    H = const(x.shape[0] // B)
    for i in grid(range(0, x.shape[0], H)):
        y[i:i+H, 0] = x[i:i+H, 0]

@kernel
def placed(x: In[f32, 2], y: Out[f32, 2], B: Const = tune(4, 1024)):
    require(aligned(x, B))
    for i in grid(x.shape[0]):
        y[i, 0] = x[i, 0]
)";

/// The stub device touches no memory, so an address is only a number.
struct Matrix {
  uint64_t address;
  std::array<int64_t, 2> shape;
  std::array<int64_t, 2> strides = {shape[1], 1};

  tb_tensor descriptor() const {
    return {reinterpret_cast<void*>(address),
            TB_F32,
            2,
            shape.data(),
            strides.data(),
            {TB_MEMORY_CUDA, 7}};
  }
};

constexpr uint64_t kX = uint64_t{1} << 40;
constexpr uint64_t kY = uint64_t{2} << 40;

class Variants : public testing::Test {
 protected:
  const compile::Variant* variant_for(const Kernel& kernel, const Matrix& x, const Matrix& y) {
    const std::array tensors = {x.descriptor(), y.descriptor()};
    const std::array arguments = {tb_arg_tensor(&tensors[0]), tb_arg_tensor(&tensors[1])};
    const CheckedLaunch checked(kernel, &device, arguments);
    submit(checked.program(), checked.slots(), nullptr);
    return &checked.variant();
  }
  const compile::Variant* dense(const Kernel& kernel, int64_t rows, int64_t columns) {
    return variant_for(kernel, {kX, {rows, columns}}, {kY, {rows, columns}});
  }
  plan::Observed observed(const Matrix& x) {
    return variant_for(copy, x, {kY, x.shape})->facts().to_observed();
  }

  /// As if its second value had been the fastest for 64 x 8.
  const Kernel& tuned(const char* name) {
    const Kernel& kernel = module.find_kernel(name);
    const Matrix x = {kX, {64, 8}};
    const tb_tensor tensor = x.descriptor();
    const std::array arguments = {tb_arg_tensor(&tensor), tb_arg_tensor(&tensor)};
    const uint64_t size_class = Binding(kernel, arguments, Purpose::Run).size_class(kernel);
    kernel.tunings.on(device)->add(size_class, {.picks = {1}});
    return kernel;
  }

  const host::Host host{host::Config(), TEST_PLUGIN_FOLDER};
  const host::Device& device = host.find_device("stub:7");
  const Module module{host, "test.tb", kSource};
  const Kernel& copy = module.find_kernel("copy");
  const Kernel& by_rows = module.find_kernel("rows");
};

using Layout = plan::Observed::Layout;

TEST_F(Variants, FollowTheLayout) {
  EXPECT_EQ(observed({kX, {4, 8}}).tensors[0], (Layout{1, 16, true}));
  EXPECT_EQ(observed({kX, {4, 7}, {8, 1}}).tensors[0], (Layout{1, 16, false}));
  EXPECT_EQ(observed({kX, {4, 8}, {9, 1}}).tensors[0], (Layout{1, 0, false}));
  EXPECT_EQ(observed({kX + 4, {4, 8}}).tensors[0], (Layout{1, 0, false}));
  EXPECT_EQ(observed({kX + 8, {4, 8}}).tensors[0], (Layout{1, 8, false}));
  EXPECT_EQ(observed({kX, {4, 8}, {1, -4}}).tensors[0], (Layout{0, 16, true}));
  EXPECT_EQ(observed({kX, {4, 8}, {16, 2}}).tensors[0], Layout{});
}

TEST_F(Variants, FollowTheReachAndTheEdges) {
  EXPECT_TRUE(observed({kX, {2, 8}, {(int64_t{1} << 31) - 16, 1}}).reach_fits_32_bits);
  EXPECT_FALSE(observed({kX, {2, 8}, {(int64_t{1} << 31) - 4, 1}}).reach_fits_32_bits);
  EXPECT_EQ(observed({kX, {3, 16}}).size_facts, 1U);
  EXPECT_EQ(observed({kX, {3, 12}}).size_facts, 0U);
}

TEST_F(Variants, IgnoreTheStrideOfAnAxisWithOnePosition) {
  EXPECT_EQ(variant_for(copy, {kX, {1, 8}, {7, 1}}, {kY, {1, 8}, {1, 1}}), dense(copy, 5, 8));
}

TEST_F(Variants, EachValueOfAConstIsCompiledOnce) {
  const compile::Variant* first = dense(by_rows, 3, 20);
  EXPECT_NE(dense(by_rows, 3, 36), first);
  EXPECT_EQ(dense(by_rows, 9, 28), first);
}

TEST_F(Variants, AreBoundedAndNeverClaimMoreThanHolds) {
  const auto layouts = [](uint64_t address, int64_t rows, int64_t columns) {
    std::vector<Matrix> all;
    for (const std::array<int64_t, 2> strides :
         {std::array<int64_t, 2>{64, 1}, {65, 1}, {1, 64}, {1, 65}, {128, 2}}) {
      all.push_back({address, {rows, columns}, strides});
    }
    return all;
  };
  std::set<const compile::Variant*> seen;
  for (const int64_t n : {16, 12, 7}) {
    for (const Matrix& x : layouts(kX, n, n)) {
      for (const Matrix& y : layouts(kY, n, n)) {
        const compile::Variant* variant = variant_for(copy, x, y);
        seen.insert(variant);
        const plan::Observed claimed = variant->facts().to_observed();
        EXPECT_TRUE(claimed.size_facts == 0 || n == 16);
        for (const auto& [layout, matrix] :
             {std::pair(claimed.tensors[0], x), std::pair(claimed.tensors[1], y)}) {
          if (layout.unit_axis == ir::kNoAxis) continue;
          EXPECT_EQ(matrix.strides.at(layout.unit_axis), 1);
          EXPECT_TRUE(layout.row_alignment == 0 || matrix.strides.at(1 - layout.unit_axis) == 64);
          EXPECT_TRUE(!layout.has_whole_vectors || n != 7);
        }
      }
    }
  }
  EXPECT_GE(seen.size(), compile::kMaxVariants);
  EXPECT_LE(seen.size(), compile::kMaxVariants + 1);
}

TEST_F(Variants, ALaunchOfOneThatExistsAllocatesNothing) {
  const auto launch_many = [&](int64_t first) {
    for (int64_t rows = first; rows < first + 100; ++rows) {
      dense(copy, rows, 64);
      dense(by_rows, rows, 100);
      variant_for(copy, {kX, {rows, 8}, {24, 1}}, {kX + 32, {rows, 8}, {24, 1}});
      variant_for(copy, {kX, {rows, 8}}, {kX, {rows, 8}});
    }
  };
  launch_many(2);
  const size_t before = allocations;
  ASSERT_GT(before, 0U);
  launch_many(1000);
  EXPECT_EQ(allocations, before);
}

TEST_F(Variants, ATunedChoiceThatDoesNotFitIsRefusedOnlyOnce) {
  for (const char* name : {"stepped", "pinned"}) {
    const Kernel& kernel = tuned(name);
    const compile::Variant* untuned = dense(kernel, 63, 8);
    EXPECT_NE(dense(kernel, 64, 8), untuned) << name;
    const size_t before = allocations;
    EXPECT_EQ(dense(kernel, 63, 8), untuned) << name;
    EXPECT_EQ(allocations, before) << name;
  }
}

TEST_F(Variants, ATunedChoiceThatOneAddressRefusedStillServesAnother) {
  const Kernel& kernel = tuned("placed");
  const auto at = [&](uint64_t x) { return variant_for(kernel, {x, {64, 8}}, {kY, {64, 8}}); };
  const compile::Variant* untuned = at(kX + 256);
  EXPECT_NE(at(kX), untuned);
  EXPECT_EQ(at(kX + 256), untuned);
}

TEST_F(Variants, AllSharesHaveOneAndARepeatedShareAllocatesNothing) {
  const Matrix x = {kX, {640, 64}};
  const Matrix y = {kY, {640, 64}};
  const std::array tensors = {x.descriptor(), y.descriptor()};
  const auto variant_of = [&](const tb_share& share) {
    const std::array arguments = {tb_arg_tensor(&tensors[0]), tb_arg_tensor(&tensors[1]),
                                  tb_arg_share(&share)};
    return &CheckedLaunch(copy, &device, arguments).variant();
  };
  const compile::Variant* shared = variant_of({0, 2});
  EXPECT_NE(shared, variant_for(copy, x, y));
  EXPECT_EQ(variant_of({1, 2, nullptr, 1}), shared);
  EXPECT_EQ(variant_of({6, 7}), shared);
  const size_t before = allocations;
  variant_of({6, 7});
  EXPECT_EQ(allocations, before);
}

}  // namespace
}  // namespace tilebound::launch

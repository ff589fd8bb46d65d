#pragma once

#include <gmock/gmock.h>

#include <mutex>
#include <numeric>
#include <tilebound.hpp>

#include "tests/host/scratch_folder.h"

namespace tilebound {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr const char* kDouble = R"(@kernel
def k(x: In[Float, 2], y: Out[Float, 2], B: Const = 4):
    require(y.shape == x.shape)
    for i, j in grid(x.shape[0], range(0, x.shape[1], B)):
        y[i, j:j+B] = 2.0 * x[i, j:j+B]
)";

inline constexpr const char* kProduct = R"(@kernel
def k(a: In[f16, 2], b: In[f16, 2], c: Out[f32, 2]):
    M, K = a.shape
    require(b.shape[0] == K, c.shape == (M, b.shape[1]))
    for i, j in grid(range(0, M, 16), range(0, b.shape[1], 16)):
        acc = zeros((16, 16), f32)
        for k in range(0, K, 16):
            acc += a[i:i+16, k:k+16] @ b[k:k+16, j:j+16]
        c[i:i+16, j:j+16] = acc
)";

/// The stub has faster tiles for it.
inline constexpr const char* kSmallTiles = R"(@kernel
def small(a: In[bf16, 2], b: In[bf16, 2], c: Out[f32, 2], B: Const = tune(16, 8, 24)):
    M, K = a.shape
    require(b.shape[0] == K, c.shape == (M, b.shape[1]))
    for i, j in grid(range(0, M, B), range(0, b.shape[1], B)):
        acc = zeros((B, B), f32)
        for k in range(0, K, 16):
            acc += a[i:i+B, k:k+16] @ b[k:k+16, j:j+B]
        c[i:i+B, j:j+B] = acc
)";

/// A runtime with its own cache, which can find the test plugins.
class ApiTest : public testing::Test {
 protected:
  tb::Runtime start(const std::string& toml = "") {
    unsetenv("TILEBOUND_CACHE_DIR");
    const std::string common =
        "cache.dir = 'cache'\nruntime.plugin_paths = ['" TEST_PLUGIN_FOLDER "']\n";
    return tb::Runtime(folder.write("a.toml", common + toml),
                       [this](tb_log_level, const char* text) {
                         const std::lock_guard lock(log_mutex);
                         log.emplace_back(text);
                       });
  }

  /// The kernel `k` of `source`, on the reference device.
  tb::Kernel compile(std::string_view source) const {
    return runtime.compile("test.tb", source).kernel("k").on(debug);
  }

  auto compilations() const {
    return std::ranges::count_if(log,
                                 [](const auto& text) { return text.starts_with("compiling"); });
  }

  ScratchFolder folder;
  std::mutex log_mutex;
  std::vector<std::string> log;
  tb::Runtime runtime = start();
  tb::Device debug = runtime.device("debug");
};

/// The whole report of the error that `attempt` throws.
inline std::string refusal_of(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const tb::Error& error) {
    return error.what();
  }
  return "accepted";
}

inline std::string refusal_of(tb_error* error) {
  return refusal_of([error] { tb::check(error); });
}

inline auto is_error(const std::string& code, const std::string& words = "") {
  return AllOf(testing::StartsWith("error[" + code + "]"), HasSubstr(words));
}

/// 0, 1, 2, ...
inline std::vector<float> counting(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

}  // namespace tilebound

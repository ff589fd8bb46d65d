#include "tests/hip_ir/workgroup.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <vector>

#include "runtime/support/error.h"

namespace tilebound::amdgpu {
namespace {

using boost::context::fiber;

/// Unoptimised code keeps every value of an unrolled kernel on the stack.
constexpr size_t kStackBytes = size_t{2} << 20;
constexpr size_t kStacksOfAnAllocation = 32;

struct Thread {
  Position position;
  fiber self;  ///< Empty once it has ended.
  fiber scheduler;
  const Intrinsic* waits_at = nullptr;
  Call* call = nullptr;
};

thread_local Thread* running = nullptr;

/// Runs it to its next barrier or its end. An exception cannot unwind the kernel's frames, so the
/// first is kept in `failure`, and the wave goes on.
void run_wave(std::span<Thread> wave, std::exception_ptr& failure) {
  while (true) {
    std::vector<Call*> lanes;
    const Intrinsic* reached = nullptr;
    for (Thread& thread : wave) {
      running = &thread;
      thread.waits_at = nullptr;
      if (thread.self) thread.self = std::move(thread.self).resume();
      if (thread.waits_at != nullptr) reached = thread.waits_at;
      lanes.push_back(thread.call);
    }
    if (reached == nullptr) return;
    try {
      ensure(std::ranges::count(wave, reached, &Thread::waits_at) == std::ssize(wave),
             "only a part of a wave reaches an intrinsic");
      if (reached->is_barrier) return;
      reached->of_wave(lanes);
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
}

}  // namespace

void call_intrinsic(const Intrinsic* intrinsic, Call* call) {
  Thread& thread = *running;
  if (intrinsic->of_thread) return intrinsic->of_thread(*call, thread.position);
  thread.waits_at = intrinsic;
  thread.call = call;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void run_workgroup(void (*kernel)(const uint64_t*), const uint64_t* arguments, int threads,
                   int wave_size, const std::array<uint32_t, 3>& id) {
  thread_local boost::context::pooled_fixedsize_stack stacks(kStackBytes, kStacksOfAnAllocation,
                                                             kStacksOfAnAllocation);
  std::vector<Thread> all(threads);
  for (uint32_t number = 0; Thread& thread : all) {
    thread.position = {number++, id, arguments};
    thread.self = fiber(std::allocator_arg, stacks, [&](fiber&& scheduler) {
      thread.scheduler = std::move(scheduler);
      kernel(arguments);
      return std::move(thread.scheduler);
    });
  }
  std::exception_ptr failure;
  while (std::ranges::any_of(all,
                             [](const Thread& thread) { return static_cast<bool>(thread.self); })) {
    for (int first = 0; first < threads; first += wave_size)
      run_wave(std::span(all).subspan(first, wave_size), failure);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tilebound::amdgpu

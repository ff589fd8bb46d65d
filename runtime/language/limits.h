// The language's stated limits. Past any of them a source is refused with a `limit` error.
#pragma once

#include <cstddef>

namespace tilebound::language {

inline constexpr size_t kMaxSourceBytes = size_t{1} << 20;
/// Of statements within statements, and of expressions within expressions. Each operator of a
/// chain such as `a + b + c`, and each `elif`, is a level.
inline constexpr int kMaxNesting = 150;
/// Statements, expressions and inlined calls that are under way at once, which bounds the stack.
inline constexpr int kMaxLoweringDepth = 300;
inline constexpr size_t kMaxInlineDepth = 32;
/// Operations in a kernel, once its calls are inlined and its loops unrolled.
inline constexpr size_t kMaxOps = 50'000;
/// Statements and expressions evaluated for one kernel, those that fold away too.
inline constexpr size_t kMaxSteps = 500'000;
inline constexpr size_t kMaxParameters = 64;
/// Items in a tuple, counting those of the tuples inside it.
inline constexpr size_t kMaxTupleItems = 1024;
/// Lanes of an explicit layout, times its replicas.
inline constexpr int kMaxLayoutSlots = 1 << 16;

}  // namespace tilebound::language

// The instruction sets that this backend generates code for.
#pragma once

#include <span>
#include <string_view>

#include "backends/llvm/conversion.h"
#include "backends/llvm/module.h"

namespace tilebound::cpu {

inline constexpr int kCacheLine = 64;

struct Isa {
  const char* name;  ///< The architecture in a target, such as "avx2" in `cpu:avx2`.
  llvm::Machine machine;
  const char* tuning;  ///< The processor whose timings choose between instructions.
  int vector_bytes;
  int registers;
  /// The narrowest element that one instruction moves under a mask; 0 where there is none.
  int masked_move_bits;
  llvm::Hardware hardware;

  /// The f32 lanes in a register.
  int lanes() const { return vector_bytes / 4; }
};

/// Within a family, the lowest first.
std::span<const Isa> all_isas();

/// Throws `target` for an unknown name.
const Isa& isa_named(std::string_view name);

bool runs_on_host(const Isa& isa);
/// The last one that does. Throws `target` if none does.
const Isa& host_isa();

}  // namespace tilebound::cpu

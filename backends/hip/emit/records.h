// The code that tells the host of a fault, or hands it a line to print.
#pragma once

#include <span>

#include "backends/llvm/val.h"
#include "runtime/ir/program.h"

namespace tilebound::hip {

/// The kernel's arguments for faults.
struct FaultChannel {
  llvm::Val record;  ///< Points to a `tb_plugin_fault`.
  llvm::Val claim;   ///< Points to a u32.
  llvm::Val tag;
};

/// Fills the record, unless another thread has claimed it. The values are i64.
void record_fault(const FaultChannel& channel, uint64_t site,
                  std::span<const llvm::Val> coordinates, std::span<const llvm::Val> values);

/// Appends a line to the print buffer that `buffer` points to.
void record_line(llvm::Val buffer, const ir::Message& message, std::span<const ir::DType> dtypes,
                 std::span<const llvm::Val> values);

}  // namespace tilebound::hip

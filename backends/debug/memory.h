#pragma once

#include "backends/debug/blocks.h"
#include "backends/debug/touch_log.h"
#include "plugins/sdk/tensor_memory.h"

namespace tilebound::debug {

/// The tensors, as the blocks of one block loop reach them. Before a lane touches memory, all that
/// the plan claims about it is verified: a false claim throws `internal`, and a race `fault`.
class Memory {
 public:
  Memory(const std::vector<sdk::TensorMemory>& tensors, const Blocks& blocks, Values& values);

  void begin_block(uint64_t number);
  void pass_barrier();
  /// Runs a `Load`, `Store` or `Atomic`.
  void access(const ir::Op& op);

 private:
  bool verified_takes_part(const ir::Op& op, const Lane& lane);
  int64_t verified_offset(const ir::Op& op, const Lane& lane);
  void verify_vectors(const ir::Op& op, const Lane& lane, int64_t offset);
  void verify_owner(const ir::Op& op, const Lane& lane, uintptr_t byte);
  void transfer(const ir::Op& op, int64_t lane, int64_t offset);

  Error false_claim(const ir::Op& op, const Lane& lane, std::string_view what) const;
  Error race(const ir::Op& op, int64_t offset, const Conflict& conflict) const;

  const std::vector<sdk::TensorMemory>& tensors_;
  const Blocks& blocks_;
  Values& values_;
  /// By tensor: whether it may share a byte with a written one, itself included.
  std::vector<bool> is_tracked_;
  TouchLog touches_;
  TouchLog shared_touches_;  ///< All by one block, as each has shared tensors of its own.
  uint64_t block_ = 0;
  /// For each row along the vector axis, the offset of its lane 0, once a lane has implied it.
  std::vector<std::optional<int64_t>> row_starts_;
  /// For each byte of a packed store, the thread that the author has given it to.
  std::unordered_map<uintptr_t, int64_t> owners_;
};

}  // namespace tilebound::debug

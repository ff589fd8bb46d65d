// Where the elements of a launch's tensors lie, for backends that check their own accesses.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "plugins/abi/tilebound_plugin.h"
#include "runtime/ir/program.h"

namespace tilebound::sdk {

/// Offsets count elements from the tensor's address.
class TensorMemory {
 public:
  /// `slot` is the address as a launch gives it. A shared tensor has none, and gets its own memory.
  TensorMemory(const ir::Tensor& declared, uint64_t slot, std::vector<int64_t> lengths,
               std::vector<int64_t> strides);

  const std::string& name() const { return declared_->name; }
  ir::DType dtype() const { return declared_->dtype; }
  int element_bytes() const { return element_bytes_; }
  bool is_written() const { return declared_->kind != ir::Tensor::Kind::In; }
  bool is_shared() const { return declared_->kind == ir::Tensor::Kind::Shared; }
  int64_t length(size_t axis) const { return lengths_[axis]; }
  int64_t stride(size_t axis) const { return strides_[axis]; }
  uint64_t slot() const { return slot_; }

  /// Of the element's first byte, or of the byte that holds it.
  uintptr_t address_of(int64_t offset) const {
    return (slot_ + static_cast<uint64_t>(offset) * element_bytes_) >> (is_packed_ ? 1 : 0);
  }
  /// The first of a packed element's bits in its byte, or 0.
  int shift_of(int64_t offset) const { return is_packed_ && (slot_ + offset) % 2 != 0 ? 4 : 0; }
  /// Of the element that has the byte at `address`. Of a byte's two halves, it prefers an element.
  int64_t offset_at(uintptr_t address) const;

  bool has_element_at(int64_t offset) const;
  /// Such as "y[3, 0]", for an offset where an element lies.
  std::string describe_element(int64_t offset) const;
  /// Whether the addresses that it spans intersect those of a written tensor, itself included.
  bool may_change(std::span<const TensorMemory> all) const;

 private:
  using Position = std::array<int64_t, ir::kMaxRank>;
  /// The least and the greatest offset that some axes reach.
  struct Reach {
    int64_t low = 0;
    int64_t high = 0;
  };
  struct Level {
    size_t axis;
    Reach rest;  ///< Of the levels after it.
  };

  bool find_position(size_t level, int64_t offset, Position& position) const;

  const ir::Tensor* declared_;
  uint64_t slot_;
  int element_bytes_;
  bool is_packed_;
  std::shared_ptr<std::byte[]> shared_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> strides_;
  std::vector<Level> levels_;  ///< The axes that move, by falling stride.
  Reach reach_;
  bool is_empty_ = false;
  bool is_dense_ = true;  ///< Every offset within its reach has an element.
};

/// The tensors of a proved program in one launch.
std::vector<TensorMemory> tensors_of(const ir::Program& program, const tb_plugin_launch& launch);

/// Such as "[3, 0]".
std::string format_index(std::span<const int64_t> index);

}  // namespace tilebound::sdk

// Which thread holds which lane of a tile, and in which of its slots.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::gpu {

/// A lane's number along each axis.
using Position = std::vector<int64_t>;

/// One bit of a lane's number along one axis. With no axis it is the zero vector.
struct LaneBit {
  int axis = ir::kNoAxis;
  int bit = 0;

  bool operator==(const LaneBit&) const = default;
};

/// Any map from (thread, slot) to lanes.
struct LaneTable {
  int64_t slots = 0;
  /// By thread and then by slot, the lane's row-major number; in a surplus slot, the lane count.
  std::vector<int32_t> lanes;
};

/// A map from (thread, slot) to lanes that is linear over GF(2), given by the image of each bit of
/// the thread's number. The lane bits that no thread bit reaches number the slots, which repeat
/// until they cover the extent; so the thread bits alone are the whole layout.
///
/// Example: shape [3, 80] with threads {(1,2), (1,3), (1,4), (0,0), none}. Thread 9 holds lanes
/// 4..7, 36..39 and 68..71 of rows 1 and 3, and so does thread 25, its *replica*. Row 3 is
/// *surplus*: such slots hold any value, and are never stored or folded.
struct Layout {
  ir::Shape shape;
  std::vector<LaneBit> threads;
  /// Only for a single row. Every lane moves up by the block's run-time phase, and those that fall
  /// off the end come round to the front, so that runs start at aligned addresses.
  bool is_rotated = false;
  /// In place of `threads`, for an author's layout that is not linear. Only an access has one.
  std::shared_ptr<const LaneTable> table;

  int rank() const { return static_cast<int>(shape.size()); }
  bool is_linear() const { return !is_rotated && !table; }
  /// The lane bits of `axis` that the thread's number gives.
  int64_t thread_mask(int axis) const;
  /// The thread bits that do not change the lane.
  int replica_mask() const;
  /// The axis along which neighbouring threads lie; with none, the last that has several lanes.
  int fastest_axis() const;
  /// A thread's lanes along `axis` come in aligned runs of this many, a power of two.
  int64_t run(int axis) const;

  bool operator==(const Layout&) const = default;
};

/// The slots of a layout, in the row-major order of the lanes that thread 0 holds in them.
class Slots {
 public:
  explicit Slots(const Layout& layout);

  size_t size() const { return size_; }
  Position position(size_t slot) const;
  std::optional<size_t> find(const Position& position) const;
  /// From a slot to the next one along `axis`.
  size_t stride(int axis) const { return strides_[axis]; }
  const std::vector<int64_t>& along(int axis) const { return along_[axis]; }
  /// Cuts the slots into runs of `length` along `axis`. A length of 1 needs no axis.
  std::vector<std::vector<size_t>> runs(int axis, int64_t length) const;

 private:
  std::vector<std::vector<int64_t>> along_;
  std::vector<size_t> strides_;
  size_t size_ = 1;
};

/// The bits that number `count` things.
int bits_for(int64_t count);

/// The only axis with several lanes, or none.
int single_row_axis(const ir::Shape& shape);

/// Gives each thread runs of `run` lanes along `axis`, and a wave neighbouring runs. Further waves
/// take other rows first, which keeps a fold along the row inside a wave.
Layout blocked_layout(const ir::Shape& shape, int axis, int64_t run, int threads, int wave_size);

/// What is left when `axis` is folded away: its threads become replicas.
Layout without_axis(const Layout& layout, int axis);

/// For a `Broadcast`, `Reshape`, `Permute` or `Slice`: the layout of one side with which each
/// thread already holds the lanes that it has on the other side, if there is one.
std::optional<Layout> operand_layout(const ir::Op& op, const Layout& result,
                                     const ir::Shape& shape);
std::optional<Layout> result_layout(const ir::Op& op, const Layout& operand,
                                    const ir::Shape& shape);

}  // namespace tilebound::gpu

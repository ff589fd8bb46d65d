// What is known while the code of one block is being written.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "backends/cpu/arena.h"
#include "backends/cpu/demand.h"
#include "backends/cpu/isa.h"
#include "backends/cpu/placement.h"
#include "backends/llvm/function.h"

namespace tilebound::cpu {

using llvm::Element;
using llvm::Val;

/// What is decided about a program before any code is written.
struct Schedule {
  Schedule(const ir::Program& proved, const Isa& target)
      : program(proved),
        isa(target),
        timeline(proved),
        placements(place_tiles(proved, timeline)),
        demands(proved, timeline) {}

  const ir::Program& program;
  const Isa& isa;
  Timeline timeline;
  std::vector<Placement> placements;
  Demands demands;
};

/// The lanes `first <= lane < end` of one axis.
struct Span {
  Val first;
  Val end;
};
using Box = std::vector<Span>;

class Block {
 public:
  /// Loads the launch's values from `slots`. `arena` may be absent where no tile is computed.
  Block(const Schedule& schedule, llvm::Function& function, Val slots, Val arena);

  const ir::Type& type_of(ir::Value value) const { return schedule.program.type_of(value); }
  const ir::Op* definition(ir::Value value) const { return schedule.timeline.origin(value).op; }
  int last_use(ir::Value tile) const { return schedule.placements[tile.id].last_use; }

  const Step& current() const { return schedule.timeline.steps[step]; }

  /// A scalar that is not defined yet is computed here, from its operands.
  Val scalar(ir::Value value);
  void define(ir::Value value, Val scalar) { scalars_[value.id] = scalar; }
  /// Forgets the scalars of a region that has ended, whose values do not reach the code after it.
  void forget(const ir::Region& region);
  Val apply(const ir::Op& elementwise, std::span<const Val> operands) const;

  /// Null for a lazy tile.
  const Buffer* buffer_of(ir::Value tile) const;
  void define(ir::Value tile, const Buffer& buffer);
  /// Dense, and free again after the current step unless a tile is defined as it.
  Buffer allocate(const ir::Type& type) { return allocate(type, type.shape); }
  Buffer allocate(const ir::Type& type, const ir::Shape& room);
  Val address(const Buffer& buffer, Val index);
  /// As `Addresses::start`.
  Val tensor_address(int tensor) const { return tensors_[tensor]; }
  /// Gives a place in the arena to each shared tensor that the current op uses.
  void allocate_shared_tensors();

  Box box(const ir::Shape& shape, const Demand& demand);
  Box whole(const ir::Shape& shape) { return box(shape, Demand(shape.size())); }
  Box demanded(ir::Value tile) { return box(type_of(tile).shape, schedule.demands.of(tile)); }

  /// Moves along the timeline, to an op or to the end of a region.
  void advance_to(const ir::Op& op);
  void advance_to(const ir::Region& region);
  /// Adds a line about the current step to the report.
  void note(const std::string& what);

  const Schedule& schedule;
  const Isa& isa;
  llvm::Function& code;
  Arena arena;
  int step = kNoStep;
  /// Copies of tiles, by tile and axis, that are contiguous along that axis. They last one step.
  std::map<std::pair<ir::Value, int>, Buffer> turned;
  /// The step that first read each lazy load.
  std::map<ir::Value, int> first_reads;
  std::string report;

 private:
  void free_the_dead();

  Val arena_address_;
  std::vector<Val> tensors_;
  std::unordered_map<uint32_t, Val> scalars_;
  std::unordered_map<uint32_t, Buffer> buffers_;
};

}  // namespace tilebound::cpu

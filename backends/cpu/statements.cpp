#include "backends/cpu/statements.h"

#include <algorithm>

#include "backends/cpu/messages.h"
#include "backends/cpu/row.h"
#include "backends/cpu/sources.h"
#include "backends/cpu/tiles.h"

namespace tilebound::cpu {
namespace {

using enum ir::OpKind;

/// The places of the values that a loop carries or that an `If` gives.
class Slots {
 public:
  /// They take their types and demands from `values`, and last to the end of the current op.
  Slots(Block& block, std::vector<ir::Value> values)
      : block_(block),
        values_(std::move(values)),
        scalars_(values_.size()),
        tiles_(values_.size()) {
    for (size_t k = 0; k < values_.size(); ++k) {
      const ir::Type& type = block.type_of(values_[k]);
      if (type.is_scalar()) {
        scalars_[k].emplace(block.code.constant(llvm::element_of(type.dtype), 0));
      } else {
        tiles_[k] = block.allocate(type);
        block.arena.keep_until(*tiles_[k], block.current().last);
      }
    }
  }

  /// Assigns all at once: a tile whose old lanes are still to be read is replaced last, by a copy.
  void assign(const std::vector<ir::Value>& next) {
    std::vector<std::vector<Source>> sources;
    for (const ir::Value value : next) sources.push_back(sources_of(block_, value, ir::kNoAxis));
    std::vector<std::pair<size_t, Buffer>> deferred;
    for (size_t k = 0; k < next.size(); ++k) {
      if (scalars_[k]) {
        scalars_[k]->set(block_.scalar(next[k]));
      } else if (!holds(k, next[k])) {
        const bool defers = is_still_read(k, sources);
        if (defers) deferred.emplace_back(k, block_.allocate(tiles_[k]->type));
        fill(block_, defers ? deferred.back().second : *tiles_[k], next[k],
             block_.demanded(values_[k]));
      }
    }
    for (const auto& [k, buffer] : deferred)
      copy(block_, *tiles_[k], buffer, block_.demanded(values_[k]));
  }

  /// Defines `names` as what the slots hold now.
  void read_as(const std::vector<ir::Value>& names) {
    for (size_t k = 0; k < names.size(); ++k) {
      if (scalars_[k]) block_.define(names[k], scalars_[k]->get());
      if (tiles_[k]) block_.define(names[k], *tiles_[k]);
    }
  }

 private:
  bool holds(size_t slot, ir::Value tile) const {
    const Buffer* buffer = block_.buffer_of(tile);
    return buffer != nullptr && buffer->allocation == tiles_[slot]->allocation;
  }

  bool is_still_read(size_t slot, const std::vector<std::vector<Source>>& sources) const {
    for (size_t reader = slot; reader < sources.size(); ++reader) {
      for (const Source& source : sources[reader]) {
        if (holds(slot, source.tile) && (reader != slot || source.is_moved)) return true;
      }
    }
    return false;
  }

  Block& block_;
  std::vector<ir::Value> values_;
  std::vector<std::optional<llvm::Variable>> scalars_;
  std::vector<std::optional<Buffer>> tiles_;
};

class Walker {
 public:
  Walker(Block& block, const ir::Op& block_loop, Val run)
      : block_(block), code_(block.code), block_loop_(block_loop), run_(run) {}

  /// Leaves the block at the region's ending step.
  void emit(const ir::Region& region) {
    for (const ir::Op& op : region.ops) {
      block_.advance_to(op);
      emit(op);
    }
    block_.advance_to(region);
  }

 private:
  void emit(const ir::Op& op) {
    switch (op.kind) {
      case Barrier: return;  // One thread runs the block, and no lazy load crosses a barrier.
      case If: return emit_if(op);
      case For:
      case Loop: return emit_loop(op);
      case Check:
      case Report: return emit_fault(block_, op, run_, block_loop_.regions[0].arguments);
      case Print: return emit_print(block_, op);
      case Store: return emit_store(block_, op);
      case Atomic: return emit_atomic(block_, op);
      case Reduce: return emit_reduce(block_, op);
      case Scan: return emit_scan(block_, op);
      case Dot: return emit_dot(block_, op);
      default: ensure(op.kind <= Load, "an op that no backend takes is in a proved program");
    }
    if (block_.type_of(op.result()).is_scalar())
      return block_.define(op.result(), compute_scalar(op));
    if (block_.schedule.placements[op.result().id].is_buffered) emit_buffered(block_, op);
  }

  Val compute_scalar(const ir::Op& op) {
    if (op.kind == Constant || ir::is_elementwise(op.kind)) return block_.scalar(op.result());
    return Row(block_).open_lazy(op, {}).uniform;
  }

  void emit_if(const ir::Op& op) {
    Slots results(block_, op.results);
    const auto arm = [&](int k) {
      emit(op.regions[k]);
      results.assign(op.regions[k].yields);
      block_.forget(op.regions[k]);
    };
    code_.branch(block_.scalar(op.operands[0]), [&] { arm(0); }, [&] { arm(1); });
    results.read_as(op.results);
  }

  void emit_loop(const ir::Op& op) {
    const ir::Region& body = op.regions[0];
    const std::vector<ir::Value> arguments = carried_arguments(op);
    Slots carried(block_, arguments);
    carried.assign(op.operands);
    const auto trip = [&] {
      carried.read_as(arguments);
      emit(body);
      carried.assign(body.yields);
      return body.leave ? block_.scalar(body.leave) : code_.boolean(false);
    };
    if (op.kind == Loop) {
      code_.loop_until(trip);
    } else {
      const auto& range = op.as<ir::Range>();
      const Val count = block_.scalar(range.count);
      const llvm::Variable trips(code_.integer(0));
      code_.when(count > 0, [&] {
        code_.loop_until([&] {
          block_.define(body.arguments[0],
                        block_.scalar(range.start) + trips.get() * block_.scalar(range.step));
          const Val leaves = trip();
          trips.set(trips.get() + 1);
          return leaves | equal(trips.get(), count);
        });
      });
    }
    block_.forget(body);
    carried.read_as(op.results);
  }

  Block& block_;
  llvm::Function& code_;
  const ir::Op& block_loop_;
  Val run_;
};

}  // namespace

void emit_body(Block& block, const ir::Op& block_loop, Val run) {
  Walker(block, block_loop, run).emit(block_loop.regions[0]);
}

}  // namespace tilebound::cpu

// The part of a block that threads which only move data must follow: its scalars and its branches.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "backends/gpu/dataflow.h"

namespace tilebound::gpu::matrix {

/// Where each op of a block lies.
class Nesting {
 public:
  explicit Nesting(const ir::Region& body);

  const ir::Region& body() const { return body_; }
  const std::vector<const ir::Op*>& ops() const { return ops_; }  ///< In the program's order.
  bool contains(const ir::Op* op) const { return places_.contains(op); }
  /// The op whose region holds `op`; null directly in the block.
  const ir::Op* parent(const ir::Op* op) const { return places_.at(op).parent; }
  const ir::Region* region(const ir::Op* op) const { return places_.at(op).region; }
  /// The outermost loop round `op`, if any.
  const ir::Op* outer_loop(const ir::Op* op) const;

 private:
  struct Place {
    const ir::Op* parent;
    const ir::Region* region;
  };

  void visit(const ir::Op* parent, const ir::Region& region);

  const ir::Region& body_;
  std::vector<const ir::Op*> ops_;
  std::map<const ir::Op*, Place> places_;
};

/// Whether `access` reaches a tensor in global memory that no op of the block writes.
bool is_input(const Dataflow& dataflow, const Nesting& nesting, const ir::Access& access);

/// A copy of the block with only `accesses`, every `Check`, and what decides whether and where they
/// happen. Threads that run it meet those ops in the same order, and stop at the same fault, as
/// those that run the whole. There is none if that takes a tile, or a value that the block wrote.
std::optional<ir::Region> slice(const Dataflow& dataflow, const Nesting& nesting,
                                const std::vector<const ir::Op*>& accesses);

/// The scalars that decide whether, how often and where `op` happens. It has a slice, or is null.
std::set<ir::Value> scalars_behind(const Dataflow& dataflow, const Nesting& nesting,
                                   const ir::Op* op);

}  // namespace tilebound::gpu::matrix

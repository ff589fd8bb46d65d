// The frame of every pass that changes a program: it copies the program through a builder.
#pragma once

#include "runtime/ir/builder.h"

namespace tilebound::plan {

class Rewriter {
 public:
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// The new program, with no dead code. Call it once.
  ir::Program run();

 protected:
  explicit Rewriter(const ir::Program& source);

  /// Builds what stands for `op`, an op of the source, and binds its results.
  virtual void rewrite(const ir::Op& op) { copy(op); }
  /// Called once a region's arguments are bound, the top level's included, where `owner` is null.
  virtual void enter(const ir::Op* /*owner*/) {}

  void copy(const ir::Op& op) { add(op, translate(op)); }
  /// `op` with the new program's values as operands, and with no results or regions.
  ir::Op translate(const ir::Op& op) const;
  /// Adds `translated` with the result types and the rewritten regions of `op`, binding its
  /// results.
  void add(const ir::Op& op, ir::Op translated);

  /// Opens a region like `region` of `owner`, with `extra` arguments after its own, which it
  /// returns.
  std::vector<ir::Value> open(const ir::Op& owner, const ir::Region& region,
                              const std::vector<ir::Type>& extra = {});
  void rewrite_ops(const ir::Region& region);
  /// Closes it, with `extra` yields after its own.
  ir::Region close(const ir::Region& region, const std::vector<ir::Value>& extra = {});

  ir::Value mapped(ir::Value value) const { return values_[value.id]; }
  std::vector<ir::Value> mapped(const std::vector<ir::Value>& values) const;
  void bind(ir::Value value, ir::Value replacement);
  void bind(const std::vector<ir::Value>& values, const std::vector<ir::Value>& replacements);
  std::vector<ir::Type> types_of(const std::vector<ir::Value>& values) const;

  /// Adds a tensor whose lengths and strides are values of the new program. Its number, like those
  /// of the source's tensors, holds until `run` puts the tensors in order.
  int add_scratch(ir::Tensor tensor);

  const ir::Program& source() const { return source_; }
  ir::Builder& builder() { return builder_; }
  ir::Program& result() { return result_; }

 private:
  void insert_scratch();

  const ir::Program& source_;
  ir::Program result_;
  ir::Builder builder_;
  std::vector<ir::Value> values_;
  std::vector<ir::Tensor> scratch_;
};

}  // namespace tilebound::plan

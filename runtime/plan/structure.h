// Where each op and value of a program stands, and what it is made from.
#pragma once

#include <unordered_map>

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// What a value is made from. Each one includes those before it.
enum class Origin : uint8_t {
  Index,   ///< Sizes, coordinates and literals, by operations that are never wrong; or a test of
           ///< them.
  Data,    ///< Also values that are carried round a loop, or come from arithmetic that wraps.
  Loaded,  ///< Also the contents of tensors.
};

/// A region of an op; with no op, the top level.
struct Scope {
  const ir::Op* owner = nullptr;
  int region = 0;
};

/// The program must stay unchanged, apart from attributes, while this is in use.
class Structure {
 public:
  explicit Structure(const ir::Program& program);

  const ir::Program& program() const { return program_; }

  /// The op that has `value` as a result; null for a region's argument.
  const ir::Op* definition(ir::Value value) const { return values_[value.id].op; }
  /// Its place among that op's results, or among its region's arguments.
  size_t position_of(ir::Value value) const { return values_[value.id].position; }
  Scope scope_of(ir::Value value) const { return values_[value.id].scope; }
  Scope scope_of(const ir::Op& op) const { return scopes_.at(&op); }
  bool is_top_level(ir::Value value) const { return scope_of(value).owner == nullptr; }
  /// The innermost `For`, `Loop` or `BlockLoop` that holds the scope, or null.
  const ir::Op* loop_around(Scope scope) const;
  /// `op` must be inside one.
  const ir::Op& block_loop_around(const ir::Op& op) const;

  Origin origin(ir::Value value) const { return values_[value.id].origin; }
  /// The value of a constant that is not a float, or of one broadcast to a tile.
  std::optional<int64_t> integer_of(ir::Value value) const;
  /// The range that `value` is the coordinate of, or null.
  const ir::Range* range_of(ir::Value value) const;
  /// Whether the lanes of a tile may differ along `axis`.
  bool varies_along(ir::Value value, int axis) const {
    return (values_[value.id].axes >> axis & 1U) != 0;
  }

  /// The value as its author might write it, such as "i + 1".
  std::string spell(ir::Value value) const;

 private:
  struct ValueInfo {
    const ir::Op* op = nullptr;
    size_t position = 0;
    Scope scope;
    Origin origin = Origin::Index;
    unsigned axes = 0;
  };

  void index(const ir::Region& region, Scope scope);
  unsigned varying_axes(const ir::Op& op, ir::Value result) const;
  void trace_origins();

  const ir::Program& program_;
  std::vector<ValueInfo> values_;
  std::unordered_map<const ir::Op*, Scope> scopes_;
};

}  // namespace tilebound::plan

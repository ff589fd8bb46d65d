#include "backends/gpu/matrix/turning.h"

#include <algorithm>
#include <set>

#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/transfers.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

/// A lower tile is bound by its loads on either instruction.
constexpr int64_t kLeastRowsForGroups = 72;

/// Why `dot` is turned; empty if it is not. It `is_alone` with no other product and no fold.
std::string why_turn(const Dataflow& dataflow, const ir::Op& dot, bool is_alone, int threads,
                     const Target& target) {
  if (!takes_dtype(dataflow, dot, target)) return {};
  const ProductShape shape(dataflow, dot, target);
  ProductShape turned = shape;
  std::swap(turned.rows, turned.columns);
  if (!turned.is_whole()) return {};
  if (!shape.is_whole()) {
    return fmt::format("its rows are no multiple of {}", shape.instruction.least_tile[0]);
  }
  // Turned, a row lies across waves, and a computed operand would go through shared memory.
  const bool is_plain =
      is_alone && is_loaded(dataflow, dot.operands[0]) && is_loaded(dataflow, dot.operands[1]);
  if (!is_plain || shape.rows < kLeastRowsForGroups ||
      !why_no_group_product(turned, target, 2 * kWaveGroupThreads).empty()) {
    return {};
  }
  return why_no_group_product(shape, target, threads);
}

class Turner {
 public:
  explicit Turner(ir::Program& program) : program_(program) {}

  void add(const Accumulation& accumulation) {
    products_.insert(accumulation.dot->result());
    carried_[accumulation.last] = accumulation.carried;
  }

  void rewrite(ir::Region& region) {
    std::vector<ir::Op> ops;
    for (ir::Op& op : region.ops) {
      for (ir::Region& inner : op.regions) rewrite(inner);
      const Location location = op.location;
      if (op.kind == OpKind::Dot && products_.contains(op.result())) {
        std::swap(op.operands[0], op.operands[1]);
        for (const int k : {0, 1}) op.operands[k] = transposed(ops, op.operands[k], location);
      }
      // The sums before and after the outermost op keep their shape.
      std::vector<ir::Op> after;
      for (size_t k = 0; k < op.results.size(); ++k) {
        const Value last = op.results[k];
        if (!carried_.contains(last)) continue;
        for (const Value sums : carried_.at(last)) program_.types[sums.id] = turned_type(sums);
        Value& first = op.operands[op.kind == OpKind::Dot ? 2 : k];
        first = transposed(ops, first, location);
        op.results[k] = program_.add_value(turned_type(last));
        after.push_back(permute(op.results[k], last, location));
      }
      ops.push_back(std::move(op));
      std::ranges::move(after, std::back_inserter(ops));
    }
    region.ops = std::move(ops);
  }

 private:
  Value transposed(std::vector<ir::Op>& ops, Value tile, Location location) {
    return ops.emplace_back(permute(tile, program_.add_value(turned_type(tile)), location))
        .result();
  }

  static ir::Op permute(Value from, Value to, Location location) {
    return {OpKind::Permute, {from}, {to}, ir::Permutation{{1, 0}}, {}, location};
  }

  ir::Type turned_type(Value tile) const {
    const auto& [dtype, shape] = program_.type_of(tile);
    return {dtype, {shape[1], shape[0]}};
  }

  ir::Program& program_;
  std::set<Value> products_;
  std::map<Value, std::vector<Value>> carried_;  ///< By the sums that they end as.
};

}  // namespace

std::map<size_t, std::string> turn_products(ir::Program& program, const Target& target) {
  std::map<size_t, std::string> reports;
  if (!target.has_roles) return reports;
  const Dataflow dataflow(program);
  Turner turner(program);
  size_t number = 0;
  for (const ir::Op& loop : program.body.ops) {
    if (loop.kind != OpKind::BlockLoop) continue;
    const Nesting nesting(loop.regions[0]);
    const std::vector<Accumulation> all = find_accumulations(nesting);
    const bool is_alone =
        all.size() == 1 && std::ranges::count(nesting.ops(), OpKind::Reduce, &ir::Op::kind) == 0;
    const int threads = computing_threads(dataflow, loop, target);
    for (const Accumulation& each : all) {
      const std::string why = why_turn(dataflow, *each.dot, is_alone, threads, target);
      if (why.empty()) continue;
      turner.add(each);
      const std::string line = fmt::format("  line {}: dot: runs as `(b.T @ a.T).T`, because {}\n",
                                           each.dot->location.line, why);
      if (reports[number].find(line) == std::string::npos) reports[number] += line;
    }
    ++number;
  }
  if (!reports.empty()) turner.rewrite(program.body);
  return reports;
}

}  // namespace tilebound::gpu::matrix

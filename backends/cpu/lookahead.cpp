#include "backends/cpu/lookahead.h"

#include "backends/cpu/row.h"
#include "backends/cpu/sources.h"

namespace tilebound::cpu {
namespace {

constexpr int kMostOperations = 64;
/// The processor follows a longer row by itself.
constexpr int64_t kLongestRowBytes = 2048;
/// A row this short ends before the processor has noticed it.
constexpr int64_t kShortRowBytes = 512;

/// Evaluates scalars as they will be once a loop's innermost coordinate has taken a step.
struct NextTrip {
  /// Absent where that cannot be known yet.
  Val evaluate(ir::Value value) {
    if (!block.type_of(value).is_scalar() || --fuel < 0) return {};
    if (value == coordinate) return block.scalar(value) + block.scalar(step);
    const ir::Op* op = block.definition(value);
    if (op == nullptr || block.schedule.timeline.origin(value).loop != loop)
      return block.scalar(value);
    if (op->kind != ir::OpKind::Constant && !ir::is_elementwise(op->kind)) return {};
    std::vector<Val> operands;
    bool moves = false;
    for (const ir::Value operand : op->operands) {
      if (!operands.emplace_back(evaluate(operand))) return {};
      moves = moves || operands.back().handle != block.scalar(operand).handle;
    }
    return moves ? block.apply(*op, operands) : block.scalar(value);
  }

  Block& block;
  int loop;
  ir::Value coordinate;
  ir::Value step;
  int fuel = kMostOperations;
};

}  // namespace

bool should_look_ahead(Block& block, ir::Value load) {
  const bool is_cached = block.first_reads.try_emplace(load, block.step).first->second < block.step;
  // A product has time to fetch its own operands.
  if (block.last_use(load) != block.step || block.current().op->kind == ir::OpKind::Dot)
    return false;
  const ir::Type& type = block.type_of(load);
  const int axis = block.definition(load)->as<ir::Access>().vector_axis;
  if (axis == ir::kNoAxis) return false;
  const int64_t length = type.shape[axis];
  return is_cached || (length < ir::lane_count(type.shape) &&
                       length * ir::bytes_of(type.dtype) <= kShortRowBytes);
}

Val distance_to_next_trip(Block& block, ir::Value load) {
  const auto& access = block.definition(load)->as<ir::Access>();
  const int loop = block.schedule.timeline.origin(load).loop;
  const ir::Op& op = *block.schedule.timeline.steps[loop].op;
  if (op.kind == ir::OpKind::Loop || ir::is_packed(block.type_of(load).dtype)) return {};
  const auto& arguments = op.regions[0].arguments;
  NextTrip next =
      op.kind == ir::OpKind::For
          ? NextTrip{block, loop, arguments.front(), op.as<ir::Range>().step}
          : NextTrip{block, loop, arguments.back(), op.as<ir::Grid>().ranges.back().step};
  Val distance = block.code.integer(0);
  for (const ir::AccessAxis& axis : access.axes) {
    const Val later = next.evaluate(axis.bound.start);
    if (!later) return {};
    const Val now = block.scalar(axis.bound.start);
    if (later.handle != now.handle) distance = distance + (later - now) * block.scalar(axis.stride);
  }
  return distance.is(0) ? Val{} : distance;
}

void prefetch_lines(Val start, Element element, int64_t count) {
  llvm::Function& code = *start.function;
  for (int64_t k = 0; k < count; k += kCacheLine * 8 / bits_of(element)) {
    code.prefetch(code.advance(start, element, code.integer(k)));
  }
}

Lookahead::Lookahead(Block& block, const std::vector<ir::Value>& matrices) {
  const auto add = [&](ir::Value load) {
    const auto& access = block.definition(load)->as<ir::Access>();
    if (access.shape.size() != 2 || access.vector_axis == ir::kNoAxis) return;
    const Val distance = distance_to_next_trip(block, load);
    if (!distance) return;
    const int across = 1 - access.vector_axis;
    Place place(2, {block.code.integer(0)});
    place[across].step = 1;
    const Path path = Row(block).open(access, place);
    const int64_t length =
        std::min(access.shape[access.vector_axis], kLongestRowBytes * 8 / bits_of(path.element));
    loads_.push_back({block.code.advance(path.start, path.element, distance), path.stride,
                      path.element, access.shape[across], length});
  };
  for (const ir::Value matrix : matrices) {
    for (const Source& source : sources_of(block, matrix, ir::kNoAxis)) {
      if (block.buffer_of(source.tile) == nullptr) add(source.tile);
    }
  }
}

void Lookahead::prefetch_part(Val n, int64_t parts) const {
  llvm::Function& code = *n.function;
  for (const Rows& rows : loads_) {
    const int64_t share = (rows.count + parts - 1) / parts;
    code.count(n * share, lesser((n + 1) * share, rows.count), 1, [&](Val row) {
      const Val start = code.advance(rows.start, rows.element, row * rows.pitch);
      prefetch_lines(start, rows.element, rows.length);
      code.prefetch(code.advance(start, rows.element, code.integer(rows.length - 1)));
    });
  }
}

}  // namespace tilebound::cpu

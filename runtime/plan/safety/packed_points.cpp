// Which points share a byte depends on the strides, on the half that the tensor starts in, and
// perhaps on data. So points store to scratch with a byte for each element, marked as written, and
// helper loops then move the marked elements into place. Where bytes pair up along the last axis
// one helper does it all. Elsewhere it moves the low halves and a second the high ones, so that no
// two blocks of one loop share a byte whatever the strides.

#include "runtime/plan/safety/packed_points.h"

#include <algorithm>
#include <utility>

#include "runtime/plan/rewriter.h"
#include "runtime/plan/safety/encounters.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using ir::DType;
using ir::Value;

constexpr int64_t kWritten = 16;
constexpr int64_t kHelperLanes = 512;

/// The tensors that the loop stores to through scratch.
std::vector<int> staged_tensors(const ir::Program& program, const ir::Op& loop) {
  std::vector<int> tensors;
  if (loop.kind != BlockLoop) return tensors;
  for (const auto& [storage, accesses] : accesses_by_written_storage(program, loop.regions[0])) {
    if (!is_staged(program, loop, accesses)) continue;
    tensors.push_back(
        (*std::ranges::find(accesses, Store, &ir::Op::kind))->as<ir::Access>().tensor);
  }
  return tensors;
}

class Stager : public Rewriter {
 public:
  explicit Stager(const ir::Program& program) : Rewriter(program) {}

 private:
  struct Stage {
    int scratch = 0;
    std::vector<Value> strides;
  };

  void rewrite(const ir::Op& op) override {
    if (op.kind == BlockLoop) return rewrite_loop(op);
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || !stages_.contains(access->tensor)) return copy(op);
    const Stage& stage = stages_.at(access->tensor);
    ir::Access staged = translate(op).as<ir::Access>();
    staged.tensor = stage.scratch;
    for (size_t k = 0; k < staged.axes.size(); ++k) staged.axes[k].stride = stage.strides[k];
    if (op.kind == Store) {
      const Value bits = builder().cast(bitcast(mapped(op.operands[0]), DType::U4), DType::I64);
      builder().add(Store, {builder().cast(with(Add, bits, kWritten), DType::U8)}, {}, staged);
      return;
    }
    copy(op);
    const Value entry = builder().add(Load, {}, {{DType::U8, staged.shape}}, staged)[0];
    const Value stored = element_in(entry, source().type_of(op.result()).dtype);
    bind(op.result(), builder().select(is_written(entry), stored, mapped(op.result())));
  }

  void rewrite_loop(const ir::Op& loop) {
    for (const int number : staged_tensors(source(), loop)) {
      const ir::Tensor& tensor = source().tensors[number];
      std::vector<Value> strides(tensor.lengths.size(), builder().integer(1));
      for (size_t k = strides.size(); k-- > 1;) {
        strides[k - 1] = builder().binary(Mul, strides[k], mapped(tensor.lengths[k]));
      }
      const int scratch = add_scratch({.name = tensor.name + "_staged",
                                       .dtype = DType::U8,
                                       .lengths = mapped(tensor.lengths),
                                       .strides = strides,
                                       .location = loop.location});
      stages_[number] = {scratch, strides};
    }
    copy(loop);
    for (const auto& [number, stage] : std::exchange(stages_, {})) {
      for (const int half : {0, 1}) add_helper(number, stage, half);
    }
  }

  Value with(ir::OpKind kind, Value a, int64_t b) {
    return builder().binary(kind, a, builder().integer(b));
  }
  Value bitcast(Value value, DType dtype) {
    if (builder().dtype_of(value) == dtype) return value;
    return builder().pure(Bitcast, {value}, {dtype, builder().type_of(value).shape});
  }
  Value is_written(Value entry) { return builder().cast(entry, DType::Bool); }
  Value element_in(Value entry, DType dtype) {
    return bitcast(builder().cast(entry, DType::U4), dtype);
  }

  Value origin_of(const ir::Tensor& tensor) {
    return tensor.address ? mapped(tensor.address) : builder().integer(0);
  }

  Value pairs_along_rows(const ir::Tensor& tensor) {
    Value bits = origin_of(tensor);
    for (int k = 0; k + 1 < tensor.rank(); ++k) {
      bits = builder().binary(Or, bits, mapped(tensor.strides[k]));
    }
    return builder().binary(And, with(Equal, with(And, bits, 1), 0),
                            with(Equal, mapped(tensor.strides.back()), 1));
  }

  void add_helper(int number, const Stage& stage, int half) {
    ir::Builder& b = builder();
    const ir::Tensor& tensor = source().tensors[number];
    const int last = tensor.rank() - 1;
    const Value zero = b.integer(0);
    const Value is_paired = pairs_along_rows(tensor);
    ir::Grid grid{.is_helper = true};
    if (half == 1) grid.condition = b.unary(Not, is_paired);
    for (int k = 0; k <= last; ++k) {
      Value stop = mapped(tensor.lengths[k]);
      if (k == 0 && grid.condition) stop = b.select(grid.condition, stop, zero);
      grid.ranges.push_back(
          b.range(fmt::format("i{}", k), zero, stop, b.integer(k == last ? kHelperLanes : 1)));
    }
    const std::vector<Value> corner = b.open(std::vector<ir::Type>(tensor.lengths.size()));
    ir::Access from{.tensor = stage.scratch, .shape = {kHelperLanes}};
    ir::Access to{.tensor = number, .shape = from.shape};
    Value address = origin_of(tensor);
    for (int k = 0; k <= last; ++k) {
      const ir::Bound bound{corner[k], k == last ? 0 : ir::kNoAxis, k == last ? 1 : 0, zero,
                            mapped(tensor.lengths[k])};
      from.axes.push_back({bound, stage.strides[k]});
      to.axes.push_back({bound, mapped(tensor.strides[k])});
      const Value position =
          k == last ? b.binary(Add, corner[k], b.lane_numbers(from.shape, 0)) : corner[k];
      // In the lowest bit, which is all that counts, this is a sum of products.
      address = b.binary(Xor, address, b.binary(And, position, to.axes[k].stride));
    }
    const Value entries = b.add(Load, {}, {{DType::U8, from.shape}}, from)[0];
    const Value is_its_turn = b.binary(Or, is_paired, with(Equal, with(And, address, 1), half));
    to.mask.lanes = b.binary(And, is_written(entries), is_its_turn);
    b.add(Store, {element_in(entries, tensor.dtype)}, {}, to);
    ir::Region body = b.close({});
    b.add(BlockLoop, {}, {}, std::move(grid), {std::move(body)});
  }

  std::map<int, Stage> stages_;  ///< By tensor, in the block loop at hand.
};

}  // namespace

bool is_staged(const ir::Program& program, const ir::Op& loop,
               const std::vector<const ir::Op*>& accesses) {
  const auto store = std::ranges::find(accesses, Store, &ir::Op::kind);
  if (!loop.as<ir::Grid>().is_points || store == accesses.end()) return false;
  const int number = (*store)->as<ir::Access>().tensor;
  const ir::Tensor& tensor = program.tensors[number];
  return ir::is_packed(tensor.dtype) && tensor.rank() >= 1 && tensor.rank() <= ir::kMaxGridRank &&
         std::ranges::all_of(accesses, [&](const ir::Op* op) {
           const auto& access = op->as<ir::Access>();
           return access.tensor == number ? !access.offset : op->kind == Load;
         });
}

ir::Program stage_packed_points(ir::Program program) {
  const auto needs_it = [&](const ir::Op& op) { return !staged_tensors(program, op).empty(); };
  if (std::ranges::none_of(program.body.ops, needs_it)) return program;
  return Stager(program).run();
}

}  // namespace tilebound::plan

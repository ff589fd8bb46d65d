#include "backends/gpu/matrix/lockstep.h"

#include <algorithm>

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

/// One wave for each SIMD of a compute unit, or two where they are half as wide.
constexpr int kUsualThreads = 256;
/// Above this a thread no longer has 256 registers.
constexpr int kRoomyThreads = 512;
/// The sums that leave a thread room for its operands, in words.
constexpr int64_t kComfortableSums = 64;
/// The most words of an operand that are worth holding throughout a loop.
constexpr int64_t kMaxHeldWords = 32;

Layout fragments_of(const ProductPlan& product, int number) {
  return fragment_layout(product.shape, product.layout, number, product.shape.depth);
}

/// The run that makes one access of shared memory a vector, or the longest that divides the depth.
int64_t widest_run(const ProductShape& shape) {
  int64_t run = kVectorBytes / ir::bytes_of(shape.instruction.element);
  while (shape.depth % (run * shape.threads_along_depth()) != 0) run /= 2;
  return run;
}

/// For an operand that is loaded in runs along its free axis. A thread takes such runs from several
/// neighbouring lanes of the contracted axis, so it can also write vectors along that. A wave's
/// first threads differ in that axis and meet different banks; its others lengthen the loads.
Layout transposing_layout(const ir::Shape& shape, int free_axis, int64_t free_run,
                          ir::DType element, int threads, int wave_size) {
  const int k_axis = 1 - free_axis;
  const int64_t slots = std::max<int64_t>(ir::lane_count(shape) / threads, 1);
  // Shorter loads cost less than writing less than a word at a time.
  while (free_run > 1 && slots / free_run * ir::bytes_of(element) < kBankBytes) free_run /= 2;
  const int64_t own_lanes = std::max<int64_t>(slots / free_run, 1);
  std::array<int, 2> next;
  next[free_axis] = bits_for(free_run);
  next[k_axis] = std::min(bits_for(own_lanes), bits_for(kVectorBytes / ir::bytes_of(element)));
  Layout layout{shape};
  const auto deal = [&](int axis, int end, int thread_bits) {
    while (std::ssize(layout.threads) < thread_bits && next[axis] < end) {
      layout.threads.push_back({axis, next[axis]++});
    }
  };
  const int bank_bits = bits_for(kBankPeriod / ir::bytes_of(element));
  deal(k_axis, std::min(bank_bits, bits_for(shape[k_axis])), bits_for(wave_size) - 2);
  for (const int axis : {free_axis, k_axis}) deal(axis, bits_for(shape[axis]), bits_for(threads));
  layout.threads.resize(bits_for(threads));
  return layout;
}

class Planner {
 public:
  Planner(const Dataflow& dataflow, const Nesting& nesting, const Target& target, Pipeline& plan)
      : dataflow_(dataflow), nesting_(nesting), target_(target), plan_(plan) {}

  void run(const ir::Region& body) {
    for (const ir::Op* op : nesting_.ops()) {
      if (!plan_.products.contains(op)) continue;
      ProductPlan& product = plan_.products.at(op);
      product.shape.run = widest_run(product.shape);
      for (const int number : {0, 1}) pin_operand(*op, product, number);
    }
    plan_.schedule.pins_suit_accesses = true;
    assign_layouts(dataflow_, body, target_, plan_.schedule);
    for (auto& [op, product] : plan_.products) choose_shared(*op, product);
  }

 private:
  /// A load goes straight to the fragments where no other wave wants them, or where it happens once
  /// for a whole loop of products.
  void pin_operand(const ir::Op& dot, const ProductPlan& product, int number) {
    const auto [load, k_axis] = source_of(dataflow_, dot, number);
    if (load == nullptr) return;
    const auto& access = load->as<ir::Access>();
    const Layout fragments = fragments_of(product, number);
    const int64_t words = static_cast<int64_t>(Slots(fragments).size()) *
                          ir::bytes_of(product.shape.instruction.element) / 4;
    const bool is_own = fragments.replica_mask() < target_.wave_size &&
                        access.vector_axis == k_axis && access.vector > 1;
    const bool is_invariant = nesting_.outer_loop(&dot) && !nesting_.outer_loop(load);
    if ((is_own || is_invariant) && words <= kMaxHeldWords) {
      plan_.schedule.pinned.emplace_back(dot.operands[number], fragments);
    } else if (access.vector_axis == 1 - k_axis) {
      plan_.schedule.pinned.emplace_back(
          dot.operands[number], transposing_layout(fragments.shape, number, access.vector,
                                                   product.shape.instruction.element,
                                                   plan_.schedule.threads, target_.wave_size));
    }
  }

  /// An operand stays in registers if they are fragments already. Those of another product's result
  /// have a run of their own, which the other operand then takes too.
  void choose_shared(const ir::Op& dot, ProductPlan& product) const {
    const auto is_in_place = [&](int number) {
      const ir::Value operand = dot.operands[number];
      return !dataflow_.is_held(operand) ||
             plan_.schedule.layouts.at(operand) == fragments_of(product, number);
    };
    const int64_t widest = product.shape.run;
    while (product.shape.run > 1 && !is_in_place(0)) product.shape.run /= 2;
    if (!is_in_place(0)) product.shape.run = widest;
    product.is_shared = {!is_in_place(0), !is_in_place(1)};
  }

  const Dataflow& dataflow_;
  const Nesting& nesting_;
  const Target& target_;
  Pipeline& plan_;
};

/// The low half of such an f32 is zero, so nothing has to be rounded.
void widen_to_bf16(ThreadBuilder& builder, Tile& eight_bit_floats) {
  for (Register& slot : eight_bit_floats.slots) {
    const Register word =
        builder.compute(OpKind::Bitcast, ir::DType::U32, {builder.cast(slot, ir::DType::F32)});
    slot = builder.pure(Code::Unpack, ir::DType::BF16, 1, {word});
  }
}

/// The lanes of the contracted axis that are in shared memory at a time.
int64_t part_depth(const Block& block, const ProductPlan& product) {
  const ProductShape& shape = product.shape;
  const int64_t lines =
      (product.is_shared[0] ? shape.rows : 0) + (product.is_shared[1] ? shape.columns : 0);
  return block.shared.part_that_fits(shape.depth, lines * ir::bytes_of(shape.instruction.element),
                                     shape.span());
}

std::string describe(const ProductPlan& product, int64_t part) {
  const auto place = [&](int number) {
    return product.is_shared[number] ? "through shared memory" : "in registers";
  };
  std::string text = fmt::format("matrix cores ({}); left operand {}, right operand {}",
                                 name_of(product.shape.instruction), place(0), place(1));
  if (part < product.shape.depth) {
    text += fmt::format(", {} of the {} contracted lanes at a time", part, product.shape.depth);
  }
  if (product.shape.element != product.shape.instruction.element) {
    text +=
        fmt::format("; {} is widened first, which is exact", ir::name_of(product.shape.element));
  }
  return text;
}

}  // namespace

// Sums that outlive a trip, and those of a product that feeds them, are in registers together.
int lockstep_threads(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target) {
  int64_t lanes = 0;
  std::vector<int64_t> words = {0, 0};
  int fewest = target.wave_size;
  ir::for_each_op(block_loop.regions[0], [&](const ir::Op& op) {
    if (op.kind != OpKind::Dot) return;
    if (!why_no_product(dataflow, op, target, target.max_threads).empty()) return;
    while (!why_no_product(dataflow, op, target, fewest).empty()) fewest *= 2;
    const ir::Type& type = dataflow.program().type_of(op.result());
    lanes = std::max(lanes, ir::lane_count(type.shape));
    words.push_back(ir::lane_count(type.shape) * ir::bytes_of(type.dtype) / 4);
  });
  if (const int hint = block_loop.as<ir::Grid>().threads; hint > 0) {
    return std::clamp(1 << bits_for(std::min(hint, target.max_threads)), fewest,
                      target.max_threads);
  }
  std::ranges::sort(words, std::greater{});
  const int64_t sums = words[0] + words[1];
  constexpr int64_t kWaveLanes = int64_t{16} * 16;
  int threads = kUsualThreads;
  while (threads > target.wave_size && threads / target.wave_size * kWaveLanes > lanes)
    threads /= 2;
  if (sums > kComfortableSums * threads) threads = kRoomyThreads;
  if (sums > 2 * kComfortableSums * threads) threads = target.max_threads;
  return std::max(threads, fewest);
}

void plan_lockstep(const Dataflow& dataflow, const Nesting& nesting, const ir::Region& body,
                   const Target& target, Pipeline& pipeline) {
  Planner(dataflow, nesting, target, pipeline).run(body);
}

// In shared memory the rows of both operands lie along the contracted axis, whichever way they were
// loaded, so every wave reads vectors.
Tile lockstep_product(Block& block, const ProductPlan& product, std::array<Tile, 2> operands,
                      Tile addend, std::string& note) {
  const ir::DType element = product.shape.instruction.element;
  if (element != product.shape.element) {
    for (Tile& tile : operands) widen_to_bf16(block.builder, tile);
  }
  ProductShape part = product.shape;
  part.depth = part_depth(block, product);
  note = describe(product, part.depth);
  const std::array<Panels, 2> panels = {
      {{{element, {part.rows, part.depth}}, 1}, {{element, {part.depth, part.columns}}, 0}}};
  const auto bytes = [&](int number) {
    return product.is_shared[number] ? panels[number].bytes() : 0;
  };

  std::array<Operand, 2> inputs = {operands[0], operands[1]};
  for (int64_t first = 0; first < product.shape.depth; first += part.depth) {
    if (bytes(0) + bytes(1) > 0) {
      const int64_t offset = block.shared.reserve(bytes(0) + bytes(1));
      for (const int number : {0, 1}) {
        if (!product.is_shared[number]) continue;
        const PanelTile shared(block, panels[number],
                               block.builder.i32(offset + number * bytes(0)));
        shared.write(operands[number], first);
        inputs[number] = shared;
      }
      block.shared.publish();
    }
    addend = wave_product(block, part, inputs[0], inputs[1], std::move(addend), first);
  }
  return addend;
}

}  // namespace tilebound::gpu::matrix

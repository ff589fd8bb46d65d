#include "backends/gpu/matrix/computing.h"

#include <algorithm>

#include "backends/gpu/folds.h"
#include "backends/gpu/matrix/boxes.h"
#include "backends/gpu/matrix/lockstep.h"
#include "backends/gpu/matrix/refill.h"
#include "backends/gpu/matrix/stacking.h"
#include "backends/gpu/matrix/transfers.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

std::string describe_feed(const Dataflow& dataflow, const Transfer& feed) {
  const ir::Access& access = feed.access();
  const std::string stages = fmt::format("{} stage{}", feed.stages, feed.stages == 1 ? "" : "s");
  if (feed.map_axes.empty()) return stages + ", filled by asynchronous copies of 16 bytes";
  std::string text = stages + ", filled by the copy engine";
  if (feed.sharers > 1) text += " once for the whole cluster";
  if (!is_always_boxed(dataflow, feed)) {
    return text + "; it cannot clip to a view, so a tile on that edge moves 16 bytes at a time";
  }
  return access.mask.intervals.empty() ? text : text + ", which clips the edges";
}

std::string describe_product(const ProductPlan& product) {
  if (!product.is_group()) {
    return fmt::format("tensor cores (mma.sync); not wgmma, because {}", product.why_not_group);
  }
  return fmt::format("tensor cores (wgmma); left operand {}, right operand {}",
                     product.operands[0].load != nullptr ? "in its stage" : "in registers",
                     product.stages_own_b() ? "written to shared memory first" : "in its stage");
}

}  // namespace

Computing::Computing(Block& block, Values& values, const Dataflow& dataflow,
                     const Pipeline& pipeline, Register group, bool may_take_turns)
    : block_(block),
      builder_(block.builder),
      values_(values),
      dataflow_(dataflow),
      pipeline_(pipeline),
      group_(group) {
  for (const Transfer& feed : pipeline.feeds)
    rings_.try_emplace(feed.op, block, feed, Ring::Side::Reader);
  for (const Transfer& drain : pipeline.drains)
    rings_.try_emplace(drain.op, block, drain, Ring::Side::Writer);
  for (const Transfer& refill : pipeline.refills)
    rings_.try_emplace(refill.op, block, refill, Ring::Side::Reader);
  if (may_take_turns && block.threads > kWaveGroupThreads) {
    turn_parity_ = builder_.copy({builder_.binary(OpKind::Xor, group, 1)})[0];
  }
}

bool Computing::lower(const ir::Op& op, std::string& note) {
  if (debt_ && &op == debt_->overlap().deadline) meet_deadline();
  if (debt_ && &op == debt_->overlap().turn) take_turn();
  if (debt_ && &op == debt_->overlap().rescaling) return true;
  if (op.kind == OpKind::Barrier) return pipeline_.has_idle_barriers;
  if (ir::is_access(op.kind)) {
    const std::string title =
        fmt::format("{} {}: ", ir::name_of(op.kind),
                    dataflow_.program().tensors[op.as<ir::Access>().tensor].name);
    if (rings_.contains(&op) && op.kind == OpKind::Store) {
      note = title + give_drain(op);
    } else if (rings_.contains(&op) && rings_.at(&op).transfer().is_refill()) {
      take_refill(op);
      note = title + "fetched ahead by the storers, into the stage of the store that follows";
    } else if (rings_.contains(&op)) {
      if (!debt_ || &op != debt_->overlap().late_feed) take_feed(op);
      note = title + describe_feed(dataflow_, rings_.at(&op).transfer());
    } else if (pipeline_.remarks.contains(&op)) {
      note = title + "not through stages, because " + pipeline_.remarks.at(&op);
    }
    return rings_.contains(&op);
  }
  if (pipeline_.products.contains(&op)) {
    note = "dot: " + multiply(op);
    return true;
  }
  if (op.kind == OpKind::For || op.kind == OpKind::Loop) open_debt(op);
  if (pipeline_.accumulation && &op == pipeline_.accumulation->loop)
    accumulator_.emplace(block_, values_, pipeline_, task_);
  if (op.results.size() != 1) return false;
  return pipeline_.only_staged.contains(op.result()) || take_shortcut(op, note);
}

bool Computing::take_shortcut(const ir::Op& op, std::string& note) {
  if (pipeline_.idle_pads.contains(&op)) {
    values_.define(op.result(), values_.tile(op.operands[0]));
    return true;
  }
  // The plain lowering would look behind the operand, and find the padding.
  if (op.kind == OpKind::Reduce && shortcuts_.contains(dataflow_.definition(op.operands[0]))) {
    const Tile tile = values_.tile(op.operands[0]);
    values_.define(op.result(),
                   reduce(block_, tile, values_.mask({}, tile.layout), op.as<ir::Fold>()));
    return true;
  }
  if (is_rough_exponential(op)) {
    Tile tile = values_.tile(op.operands[0], values_.layout_of(op.result()));
    for (Register& slot : tile.slots)
      slot = builder_.compute(op.kind, ir::DType::F32, {slot}, Rounding::Approximate);
    values_.define(op.result(), tile);
    return true;
  }
  const auto shortcut = shortcuts_.find(&op);
  if (shortcut == shortcuts_.end()) return false;
  values_.define(op.result(),
                 op.kind == OpKind::Pad
                     ? values_.tile(shortcut->second.operand, values_.layout_of(op.result()))
                     : compute_if_needed(block_, values_, op, shortcut->second));
  if (op.kind != OpKind::Mul) note = "mask: skipped where it leaves out no lane";
  return true;
}

/// The tensor cores get too few of its bits for a subnormal f32 to count beside a normal one.
bool Computing::is_rough_exponential(const ir::Op& op) const {
  return (op.kind == OpKind::Exp || op.kind == OpKind::Exp2) &&
         dataflow_.dtype_of(op.result()) == ir::DType::F32 &&
         pipeline_.operand_sources.contains(op.result());
}

void Computing::finish(const ir::Op& op) {
  if (accumulator_ && &op == pipeline_.accumulation->loop) accumulator_->finish();
  if (debt_ && !op.regions.empty()) {
    debt_->pay(debt_->overlap().result);
    debt_.reset();
  }
  for (const Transfer& feed : pipeline_.feeds) {
    if (feed.last_use == &op && !(debt_ && debt_->holds(feed)))
      hand_over(block_, task_, feed, stages_.at(feed.op).handover);
  }
  if (pipeline_.epilogues.contains(&op)) begin_epilogue(pipeline_.epilogues.at(&op));
}

// The vendor's compiler moves nothing across a wait. With the wait for a drain's stage out of the
// way, the first lanes are written there while the others are computed.
void Computing::begin_epilogue(std::span<const ir::Op> ops) {
  for (const ir::Op& op : ops) {
    if (op.kind == OpKind::Store && rings_.contains(&op))
      stages_.insert_or_assign(&op, rings_.at(&op).acquire());
  }
  shortcuts_ = find_shortcuts(builder_, values_, dataflow_, ops);
  std::erase_if(shortcuts_, [](const auto& each) { return each.first->kind != OpKind::Select; });
}

void Computing::take_refill(const ir::Op& load) {
  Ring& ring = rings_.at(&load);
  const Crew crew{block_, values_, dataflow_, block_.threads, block_.thread};
  const Layout layout = values_.layout_of(load.result());
  const Tile matrix = read_refill(crew, ring.transfer(), ring.acquire(), matrix_layout(layout));
  values_.define(load.result(), Tile{layout, matrix.slots});
}

// The vendor's compiler would work the count out again in every trip, but cannot repeat a shuffle.
Register Computing::trip_count(Register count) {
  if (!debt_) return count;
  return builder_.emit({.code = Code::Shuffle, .operands = {count, builder_.i32(0)}},
                       {ir::DType::I64})[0];
}

// Trips with no edge get forms of their own, which skip the padding. Only a loop that has products
// of its own is worth the copies. Each trip finds out whether the next is steady, since at the
// start of a trip the tests would hold up its first product.
void Computing::lower_trip(const ir::Op& loop, const ThreadBuilder::Body& trip) {
  const std::vector<ir::Op>& ops = loop.regions[0].ops;
  const bool is_innermost =
      std::ranges::all_of(ops, [](const ir::Op& op) { return op.regions.empty(); });
  if (!is_innermost || std::ranges::count(ops, OpKind::Dot, &ir::Op::kind) == 0) return trip();
  const TripTests tests(block_, values_, dataflow_, pipeline_, loop);
  const bool has_steady_trips = debt_ && debt_->overlap().has_steady_trips;
  const auto lower_as = [&](Form form, const Shortcuts& shortcuts) {
    next_is_steady_ = has_steady_trips ? tests.next_is_steady() : Register{};
    form_ = form;
    shortcuts_ = shortcuts;
    trip();
    shortcuts_.clear();
    form_ = Form::Plain;
  };
  const auto steady = [&] {
    Shortcuts shortcuts = tests.shortcuts();
    for (auto& [op, shortcut] : shortcuts) shortcut.test = builder_.boolean(true);
    lower_as(Form::Steady, shortcuts);
  };
  const auto on_edge = [&] {
    if (debt_) debt_->pay(debt_->overlap().carried);
    lower_as(Form::Plain, {});
  };
  const auto unsteady = [&] {
    const Shortcuts shortcuts = tests.shortcuts();
    const Register has_no_edge = tests.has_no_edge(shortcuts);
    const auto interior = [&] {
      const auto plain = [&] { lower_as(Form::Plain, shortcuts); };
      if (!debt_) return plain();
      block_.shared.branch(debt_->is_owed(), [&] { lower_as(Form::Overlapped, shortcuts); }, plain);
    };
    if (builder_.constant_of(has_no_edge) == 1U) return interior();
    // On AMD's GPUs the tests of a second form would not fit the scalar registers.
    if (!pipeline_.has_roles) return on_edge();
    block_.shared.branch(has_no_edge, interior, on_edge);
  };
  if (!has_steady_trips) return unsteady();
  // The vendor's compiler may add a wait to the rescaling of the form that comes first, so the rare
  // ones do.
  block_.shared.branch(builder_.copy({is_unsteady_})[0], unsteady, steady);
}

void Computing::take_feed(const ir::Op& load) {
  Ring& ring = rings_.at(&load);
  const Transfer& feed = ring.transfer();
  const Stage& stage = stages_.insert_or_assign(&load, ring.acquire()).first->second;
  const bool feeds_group = std::ranges::any_of(pipeline_.products, [&](const auto& entry) {
    return entry.second.is_group() &&
           std::ranges::count(entry.second.operands, &load, &Staged::load) != 0;
  });
  if (feeds_group && !(form_ == Form::Steady && is_always_boxed(dataflow_, feed))) {
    builder_.emit({.code = Code::FenceShared,
                   .when = builder_.negation(uses_engine(block_, values_, dataflow_, feed))});
  }
  if (!pipeline_.only_staged.contains(load.result())) {
    const Layout layout = values_.layout_of(load.result());
    values_.define(load.result(), Tile{layout, stage.tile.read(matrix_layout(layout)).slots});
  }
}

std::string Computing::give_drain(const ir::Op& store) {
  Tile tile = values_.tile(store.operands[0]);
  tile.layout = matrix_layout(tile.layout);
  const auto awaited = stages_.extract(&store);
  const Stage stage = awaited ? awaited.mapped() : rings_.at(&store).acquire();
  const auto is_group = [](const auto& entry) { return entry.second.is_group(); };
  if (std::ranges::any_of(pipeline_.products, is_group)) {
    stage.tile.write_matrices(tile);
  } else {
    stage.tile.write(tile);
  }
  hand_over(block_, task_, rings_.at(&store).transfer(), stage.handover);
  const std::string text = "handed to the storers, who move 16 bytes at a time";
  return store.as<ir::Access>().align < kChunkBytes ? text + " and realign each row" : text;
}

Operand Computing::operand(const ir::Op& dot, int number) {
  const ProductPlan& product = pipeline_.products.at(&dot);
  const auto [load, is_transposed] = product.operands[number];
  if (load != nullptr) {
    const PanelTile& tile = stages_.at(load).tile;
    return is_transposed ? tile.transposed() : tile;
  }
  if (product.is_shared[number]) return values_.tile(dot.operands[number]);
  if (number == 1 && product.stages_own_b()) return stage_own_b(dot);
  return values_.tile(dot.operands[number],
                      fragment_layout(product.shape, product.layout, number, product.shape.depth));
}

PanelTile Computing::stage_own_b(const ir::Op& dot) {
  Tile tile = values_.tile(dot.operands[1]);
  const ir::Type& type = dataflow_.program().type_of(dot.operands[1]);
  if (type.dtype == ir::DType::F32) tile.slots = with_quiet_nans(builder_, tile.slots);
  const bool keeps_rows =
      ir::bits_of(type.dtype) == 16 && tile.layout.fastest_axis() == 1 && Panels::can_hold(type, 1);
  const PanelTile shared(block_, {type, keeps_rows ? 1 : 0}, builder_.i32(pipeline_.own_b_offset));
  block_.shared.barrier();
  shared.write(tile);
  builder_.emit({.code = Code::FenceShared});
  block_.shared.barrier();
  return shared;
}

GroupProduct Computing::group_product(const ir::Op& dot) const {
  const ProductPlan& product = pipeline_.products.at(&dot);
  return {block_, product.shape, product.layout, group_};
}

std::string Computing::multiply(const ir::Op& dot) {
  const ProductPlan& product = pipeline_.products.at(&dot);
  const Operand a = operand(dot, 0);
  const Operand b = operand(dot, 1);
  if (accumulator_) {
    accumulator_->add(group_product(dot), a, std::get<PanelTile>(b));
    return describe_product(product);
  }
  if (debt_ && &dot == debt_->overlap().last) {
    postpone(dot, std::get<Tile>(a));
    return describe_product(product) + "; it runs during the next trip's other work";
  }
  Tile addend = is_zero(dataflow_, dot.operands[2]) ? Tile{product.layout}
                                                    : values_.tile(dot.operands[2], product.layout);
  if (!pipeline_.has_roles) {
    std::string note;
    values_.define(dot.result(),
                   lockstep_product(block_, product, {std::get<Tile>(a), std::get<Tile>(b)},
                                    std::move(addend), note));
    return note;
  }
  if (!product.is_group()) {
    values_.define(dot.result(), wave_product(block_, product.shape, a, b, std::move(addend)));
    return describe_product(product);
  }
  const Tile result =
      group_product(dot).run(a, std::get<PanelTile>(b), std::move(addend),
                             form_ != Form::Plain ? [&] { debt_->start(debt_->overlap().carried); }
                                                  : ThreadBuilder::Body{});
  values_.define(dot.result(), result);
  return describe_product(product);
}

void Computing::open_debt(const ir::Op& loop) {
  const std::optional<Overlap> overlap = find_overlap(dataflow_, pipeline_, loop);
  if (!overlap) return;
  debt_.emplace(block_, values_, pipeline_, task_, *overlap, group_product(*overlap->last));
  is_unsteady_ = builder_.copy({builder_.boolean(true)})[0];
}

/// The trip goes on as if the product were 0, and the next one adds it.
void Computing::postpone(const ir::Op& dot, const Tile& a) {
  const Overlap& overlap = debt_->overlap();
  const ProductPlan& product = pipeline_.products.at(&dot);
  debt_->incur(a, stages_.at(product.operands[1].load));
  values_.define(dot.result(),
                 values_.tile(overlap.factor ? overlap.carried : dot.operands[2], product.layout));
  if (overlap.turn != nullptr) pass_turn();
}

// The vendor's compiler moves a wait for products up as far as it can, ahead of the work that they
// were to overlap. It stops at a wait for a signal, so that for the next stage goes first. The vote
// likewise keeps the next trip's tests here, among this trip's work.
void Computing::meet_deadline() {
  if (next_is_steady_)
    builder_.assign({is_unsteady_}, {builder_.any_in_wave(builder_.negation(next_is_steady_))});
  if (const ir::Op* load = debt_->overlap().late_feed) take_feed(*load);
  if (form_ != Form::Plain) debt_->await(debt_->overlap().carried);
}

void Computing::take_turn() {
  if (!turn_parity_) return;
  const Register parity = builder_.copy({turn_parity_})[0];
  builder_.assign({turn_parity_}, {builder_.binary(OpKind::Xor, parity, 1)});
  builder_.emit({.code = Code::Await,
                 .operands = {builder_.binary(OpKind::Mul, group_, kSignalBytes), parity},
                 .immediate = pipeline_.turn_signals});
}

void Computing::pass_turn() {
  if (!turn_parity_) return;
  const Register other =
      builder_.binary(OpKind::Mul, builder_.binary(OpKind::Xor, group_, 1), kSignalBytes);
  arrive_as_wave(block_, builder_.binary(OpKind::Add, other, pipeline_.turn_signals));
}

}  // namespace tilebound::gpu::matrix

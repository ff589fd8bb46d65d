#include "backends/gpu/matrix/lower.h"

#include <algorithm>

#include "backends/gpu/grid.h"
#include "backends/gpu/layout_report.h"
#include "backends/gpu/matrix/block_order.h"
#include "backends/gpu/matrix/boxes.h"
#include "backends/gpu/matrix/cluster.h"
#include "backends/gpu/matrix/computing.h"
#include "backends/gpu/matrix/movers.h"
#include "backends/gpu/matrix/refill.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;

/// Three wave groups start with 168 registers a thread, and these make the same total.
constexpr int kMoverRegisters = 56;
constexpr int kComputingRegisters = 224;

/// Runs a slice: each of its matrices is a transfer, and a failed check stops it without a word.
class Mover final : public Role {
 public:
  /// A refill waits for its drain's stage as that drain's writer would.
  Mover(const Crew& crew, const std::vector<Transfer>& transfers)
      : crew_(crew), transfers_(transfers) {
    for (const Transfer& transfer : transfers) {
      const bool loads = transfer.op->kind == OpKind::Load;
      rings_.emplace_back(crew.block,
                          transfer.is_refill()
                              ? *std::ranges::find(transfers, transfer.store, &Transfer::op)
                              : transfer,
                          loads ? Ring::Side::Writer : Ring::Side::Reader);
    }
  }

  void begin_block() {
    ThreadBuilder& builder = crew_.block.builder;
    fills_ = builder.copy(Registers(rings_.size(), builder.i32(0)));
  }

  bool lower(const ir::Op& op, std::string& /*note*/) override {
    ThreadBuilder& builder = crew_.block.builder;
    if (op.kind == OpKind::Check) {
      builder.leave_if(builder.negation(crew_.values.scalar(op.operands[0])), Code::Return);
      return true;
    }
    if (!ir::is_access(op.kind) || op.as<ir::Access>().shape.empty()) return false;
    const Register count = fills_.at(next_);
    const Transfer& transfer = transfers_.at(next_);
    Ring& ring = rings_.at(next_++);
    if (transfer.is_refill()) {
      const Register address = ring.acquire().address;
      refill_stage(
          crew_, transfer,
          {{crew_.block, transfer.panels, address}, builder.i32(transfer.signals), address});
      return true;
    }
    if (op.kind == OpKind::Store) {
      empty_stage(crew_, transfer, ring.acquire());
      return true;
    }
    const Register fills = builder.copy({count})[0];
    const Register capped = builder.binary(OpKind::Min, fills, transfer.stages);
    builder.assign({count}, {builder.binary(OpKind::Add, capped, 1)});
    fill_stage(crew_, transfer, ring.acquire(), fills);
    return true;
  }

  void wind_down() {
    for (Ring& ring : rings_) {
      if (ring.transfer().sharers > 1) ring.wind_down();
    }
  }

 private:
  const Crew& crew_;
  const std::vector<Transfer>& transfers_;
  std::vector<Ring> rings_;
  Registers fills_;  ///< A variable for each ring.
  size_t next_ = 0;
};

/// In the program's order.
std::vector<Transfer> storers_transfers(const Pipeline& pipeline) {
  std::vector<Transfer> transfers;
  for (const Transfer& drain : pipeline.drains) {
    const auto refill = std::ranges::find(pipeline.refills, drain.op, &Transfer::store);
    if (refill != pipeline.refills.end()) transfers.push_back(*refill);
    transfers.push_back(drain);
  }
  return transfers;
}

class KernelLowering {
 public:
  /// The plain lowering may use `scratch` bytes of shared memory, after the pipeline's.
  KernelLowering(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                 const Target& target, int64_t scratch, bool may_form_teams)
      : dataflow_(dataflow),
        nesting_(nesting),
        block_loop_(block_loop),
        target_(target),
        scratch_(scratch),
        pipeline_(plan_pipeline(dataflow, nesting, block_loop, target,
                                target.max_shared_bytes - scratch, may_form_teams)),
        group_(choose_group(dataflow, block_loop, pipeline_)),
        block_(pipeline_.schedule.threads, target.wave_size),
        builder_(block_.builder),
        values_(block_, dataflow, pipeline_.schedule) {}

  LoweredLoop run(bool follows_fault_site) {
    builder_.location = block_loop_.location;
    builder_.has_pair_arithmetic = target_.has_pair_arithmetic;
    if (follows_fault_site) {
      builder_.leave_if(builder_.emit({.code = Code::HasFaulted}, {DType::Bool})[0], Code::Return);
      why_no_cluster_ = "a fault of an earlier block loop could stop one block and not the others";
    } else {
      why_no_cluster_ = plan_cluster(dataflow_, nesting_, block_loop_, target_, group_, pipeline_);
    }
    if (!pipeline_.has_roles) return run_in_lockstep();
    block_.thread =
        builder_.bounded(builder_.pure(Code::ThreadId, DType::I32, 0), 0, pipeline_.threads() - 1);
    block_.shared_base = builder_.i32(pipeline_.bytes);
    plan_accumulation(dataflow_, nesting_, block_loop_, pipeline_);
    tensor_maps_ = plan_boxes(dataflow_, nesting_, values_, pipeline_.feeds);
    order_.emplace(builder_, values_, block_loop_, pipeline_, group_);
    // The shuffle shows the vendor's compiler that a wave agrees on it.
    const Register wave = builder_.emit(
        {.code = Code::Shuffle,
         .operands = {builder_.binary(OpKind::FloorDiv, block_.thread, block_.wave_size),
                      builder_.i32(0)}},
        {DType::I32})[0];
    init_signals(block_, pipeline_, wave);
    if (pipeline_.threads() == block_.threads) {
      compute(wave);
    } else {
      block_.shared.exclude_other_roles();
      builder_.branch(is_below(wave, block_.threads), [&] { compute(wave); }, [&] { move(wave); });
    }
    Recipe recipe = make_recipe();
    return {builder_.finish(), std::move(recipe), describe() + report_, describe_layouts()};
  }

  int64_t scratch_used() const { return block_.shared.size(); }
  bool has_teams() const { return pipeline_.schedule.teams > 1; }
  bool has_crossed_in_team() const { return block_.has_crossed_in_team; }
  int64_t shared_bytes() const { return pipeline_.bytes + scratch_used(); }

 private:
  /// With no stages to keep full, a hardware block gains nothing from running several blocks.
  LoweredLoop run_in_lockstep() {
    Recipe recipe{.threads = block_.threads, .max_grid = target_.max_grid};
    enter_block(block_, values_, block_loop_, pipeline_.schedule, 0, recipe);
    block_.shared.set_limit(target_.max_shared_bytes);
    report_ = lower_body(block_, values_, dataflow_, pipeline_.schedule, block_loop_.regions[0],
                         Computing(block_, values_, dataflow_, pipeline_, {}, false));
    recipe.slots = values_.slots();
    recipe.shared_bytes = static_cast<int>(std::min<int64_t>(shared_bytes(), INT32_MAX));
    std::string heading =
        describe_grid(block_loop_, pipeline_.schedule, recipe, "have no effect on this target");
    return {builder_.finish(), std::move(recipe), heading + report_, describe_layouts()};
  }

  Register is_below(Register wave, int threads) {
    return builder_.binary(OpKind::Less, wave, threads / block_.wave_size);
  }

  void resize_registers(Code code, int count) {
    if (target_.has_group_products && pipeline_.threads() == 3 * kWaveGroupThreads) {
      builder_.emit({.code = code, .immediate = count});
    }
  }

  void compute(Register wave) {
    resize_registers(Code::ClaimRegisters, kComputingRegisters);
    const auto has = [&](const auto& test) { return std::ranges::any_of(nesting_.ops(), test); };
    const bool has_shared_tensor = has([&](const ir::Op* op) {
      return ir::is_access(op->kind) &&
             dataflow_.program().tensors[op->as<ir::Access>().tensor].kind ==
                 ir::Tensor::Kind::Shared;
    });
    const bool has_barrier =
        scratch_ > 0 || has([](const ir::Op* op) { return op->kind == OpKind::Barrier; });
    const Register group =
        builder_.binary(OpKind::FloorDiv, wave, kWaveGroupThreads / block_.wave_size);
    const int team_waves = block_.threads / block_.wave_size / pipeline_.schedule.teams;
    if (has_teams()) block_.team = builder_.binary(OpKind::FloorDiv, wave, team_waves);
    Computing role(block_, values_, dataflow_, pipeline_, group, !has_barrier);
    const Register round = builder_.copy({builder_.i64(0)})[0];
    block_.shared.loop([&] {
      role.begin(order_->enter_next(round));
      report_ = lower_body(block_, values_, dataflow_, pipeline_.schedule, block_loop_.regions[0],
                           std::move(role));
      if (has_shared_tensor) block_.shared.barrier();  // The next block has the same bytes.
    });
  }

  void move(Register wave) {
    resize_registers(Code::ShedRegisters, kMoverRegisters);
    if (has_teams()) {
      block_.team = builder_.binary(OpKind::Sub, wave, block_.threads / block_.wave_size);
      return move(pipeline_.feeds, builder_.binary(OpKind::Mod, block_.thread, block_.wave_size),
                  block_.wave_size);
    }
    const auto thread_from = [&](int first) {
      return builder_.binary(OpKind::Sub, block_.thread, first);
    };
    const int storers_start = block_.threads + pipeline_.loaders;
    builder_.branch(
        is_below(wave, storers_start),
        [&] { move(pipeline_.feeds, thread_from(block_.threads), pipeline_.loaders); },
        [&] { move(storers_transfers(pipeline_), thread_from(storers_start), pipeline_.storers); });
  }

  void move(const std::vector<Transfer>& transfers, Register thread, int threads) {
    if (transfers.empty()) return;
    std::vector<const ir::Op*> accesses;
    for (const Transfer& transfer : transfers) accesses.push_back(transfer.op);
    const std::optional<ir::Region> body = slice(dataflow_, nesting_, accesses);
    ensure(body.has_value(), "transfers that each have a slice have none together");
    Schedule schedule{.teams = pipeline_.schedule.teams,
                      .dealt_loops = pipeline_.schedule.dealt_loops};
    ir::for_each_op(
        *body, [&](const ir::Op& op) { schedule.op_layouts.emplace(&op, block_.scalar_layout()); });

    Crew crew{block_, values_, dataflow_, threads, thread};
    Mover role(crew, transfers);
    const Register round = builder_.copy({builder_.i64(0)})[0];
    builder_.loop([&] {
      crew.task = order_->enter_next(round);
      role.begin_block();
      lower_body(block_, values_, dataflow_, schedule, *body, std::move(role));
    });
    role.wind_down();
  }

  Recipe make_recipe() const {
    Recipe recipe{.threads = pipeline_.threads(),
                  .shared_bytes = static_cast<int>(std::min<int64_t>(shared_bytes(), INT32_MAX)),
                  .slots = values_.slots(),
                  .max_grid = target_.max_grid,
                  .is_persistent = true,
                  .cluster = pipeline_.cluster};
    for (const ir::Range& range : block_loop_.as<ir::Grid>().ranges) {
      recipe.counts[0].push_back(values_.slot_of(range.count));
    }
    if (pipeline_.parts > 1) recipe.counts[0].push_back({Slot::Kind::Constant, pipeline_.parts});
    recipe.tensor_maps = tensor_maps_;
    return recipe;
  }

  std::string describe_layouts() const {
    std::map<const ir::Op*, Delegation> delegations;
    for (const Transfer& feed : pipeline_.feeds) {
      const bool is_held = !pipeline_.only_staged.contains(feed.op->result());
      delegations[feed.op] = {
          is_held,
          is_held
              ? "The loaders put the tile in shared memory, and these threads read it there."
              : "The loaders put the tile in shared memory, and the product takes it from there."};
    }
    for (const Transfer& drain : pipeline_.drains) {
      delegations[drain.op] = {true, "These threads hand the tile to the storers."};
    }
    for (const Transfer& refill : pipeline_.refills) {
      delegations[refill.op] = {
          true, "The storers put the tile in shared memory, and these threads read it there."};
    }
    return report_layouts(dataflow_, block_loop_.regions[0], pipeline_.schedule, delegations);
  }

  std::string describe() const {
    const auto& grid = block_loop_.as<ir::Grid>();
    std::string text = fmt::format(
        "block loop at line {}: {} threads compute, {} load and {} store, {} bytes of shared "
        "memory\n"
        "  hardware blocks are persistent",
        block_loop_.location.line, block_.threads, pipeline_.loaders, pipeline_.storers,
        shared_bytes());
    if (group_ > 1) {
      text += fmt::format(", and take `{}` in groups of up to {}",
                          grid.ranges[pipeline_.schedule.order[1]].name, group_);
    }
    text += "\n";
    if (has_teams()) {
      text += fmt::format(
          "  {} teams take the trips round a product in turn, each with its own stages\n",
          pipeline_.schedule.teams);
    }
    if (std::ranges::any_of(pipeline_.feeds, [&](const Transfer& feed) {
          return feed.is_in_loop && feed.stages < grid.stages;
        })) {
      text += fmt::format("  `stages={}` is lowered to fit {} bytes of shared memory\n",
                          grid.stages, target_.max_shared_bytes);
    }
    if (pipeline_.parts > 1) {
      text += fmt::format(
          "  blocks that would leave most of them idle are cut into {} parts of {} columns\n",
          pipeline_.parts, kPartColumns);
    }
    if (pipeline_.cluster > 1) {
      text += fmt::format("  they run in clusters of {} neighbours in `{}`\n", pipeline_.cluster,
                          grid.ranges[neighbours_range(pipeline_, group_)].name);
    } else if (grid.shares_tiles) {
      text += fmt::format("  they cannot share their tiles, because {}\n", why_no_cluster_);
    } else if (grid.cluster > 1) {
      text +=
          fmt::format("  `cluster={}` has no effect, because {}\n", grid.cluster, why_no_cluster_);
    }
    return text;
  }

  const Dataflow& dataflow_;
  const Nesting& nesting_;
  const ir::Op& block_loop_;
  const Target& target_;
  int64_t scratch_;
  Pipeline pipeline_;
  int group_;
  Block block_;
  ThreadBuilder& builder_;
  Values values_;
  std::optional<BlockOrder> order_;
  std::vector<TensorMap> tensor_maps_;
  std::string why_no_cluster_;
  std::string report_;
};

/// What in the rest of the block rules out the threads that the tensor cores ask for.
std::string why_not_in_block(const Dataflow& dataflow, const ir::Region& body, int threads) {
  std::string why;
  ir::for_each_op(body, [&](const ir::Op& op) {
    if (ir::is_access(op.kind) && !op.as<ir::Access>().placement.threads.empty()) {
      why = "a `layout=` in the block fixes its threads";
    }
    for (const auto* values : {&op.operands, &op.results}) {
      for (const ir::Value value : *values) {
        if (ir::lane_count(dataflow.shape_of(value)) <= kMaxLanesPerThread * threads) continue;
        why = fmt::format("the tile at line {} is too large for {} threads", op.location.line,
                          threads);
      }
    }
  });
  return why;
}

}  // namespace

Verdict examine(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target) {
  const ir::Region& body = block_loop.regions[0];
  const int threads = computing_threads(dataflow, block_loop, target);
  const std::string shared_reason = why_not_in_block(dataflow, body, threads);
  Verdict verdict;
  ir::for_each_op(body, [&](const ir::Op& op) {
    if (op.kind != OpKind::Dot) return;
    std::string why = why_no_product(dataflow, op, target, threads);
    if (why.empty()) why = shared_reason;
    verdict.uses_tensor_cores |= why.empty();
    const std::string line = fmt::format("  line {}: dot: not on the {}, because {}\n",
                                         op.location.line, name_of(target.matrix_cores), why);
    if (!why.empty() && verdict.report.find(line) == std::string::npos) verdict.report += line;
  });
  return verdict;
}

// What the plain lowering needs is known only afterwards, and the stages then make room for it.
LoweredLoop lower_loop(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target,
                       bool follows_fault_site) {
  const Nesting nesting(block_loop.regions[0]);
  bool may_form_teams = true;
  for (int64_t scratch = 0;;) {
    KernelLowering lowering(dataflow, nesting, block_loop, target, scratch, may_form_teams);
    LoweredLoop loop = lowering.run(follows_fault_site);
    if (lowering.has_teams() &&
        (lowering.has_crossed_in_team() || lowering.scratch_used() > target.max_shared_bytes / 2)) {
      may_form_teams = false;
      scratch = 0;
      continue;
    }
    if (target.has_roles && lowering.scratch_used() > scratch) {
      scratch = lowering.scratch_used();
      continue;
    }
    if (lowering.shared_bytes() <= target.max_shared_bytes) return loop;
    throw Error(ErrorCode::Limit, "a block needs {} bytes of shared memory, and {} are available",
                lowering.shared_bytes(), target.max_shared_bytes)
        .at(block_loop.location)
        .with_fix("use smaller tiles");
  }
}

}  // namespace tilebound::gpu::matrix

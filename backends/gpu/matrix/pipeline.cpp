#include "backends/gpu/matrix/pipeline.h"

#include <algorithm>

#include "backends/gpu/matrix/epilogue.h"
#include "backends/gpu/matrix/lockstep.h"
#include "backends/gpu/matrix/stacking.h"
#include "backends/gpu/matrix/teams.h"
#include "backends/gpu/matrix/transfers.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

constexpr size_t kMaxFeeds = 16;
constexpr size_t kMaxDrains = 8;
/// It has only signals of its own.
constexpr int64_t kRefillBytes = int64_t{2} * kSignalBytes;
/// Of all rings together, which makes 64 signals with those for the turns. Teams get twice that.
constexpr int kMaxStages = 31;
/// With this much on its way, a multiprocessor does not wait for memory.
constexpr int64_t kEnoughBytesInFlight = int64_t{128} * 1024;

int64_t bytes_of(const std::vector<Transfer>& transfers) {
  int64_t bytes = 0;
  for (const Transfer& each : transfers) {
    bytes += each.stages * (each.panels.aligned_bytes() + 2 * int64_t{kSignalBytes});
  }
  return bytes;
}

class Planner {
 public:
  Planner(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
          const Target& target, int64_t budget)
      : dataflow_(dataflow),
        nesting_(nesting),
        block_loop_(block_loop),
        body_(block_loop.regions[0]),
        target_(target),
        budget_(budget) {}

  Pipeline run(bool may_form_teams) {
    plan_.schedule.threads = computing_threads(dataflow_, block_loop_, target_);
    if (may_form_teams) form_teams(dataflow_, nesting_, block_loop_, target_, plan_.schedule);
    plan_.schedule.order = choose_order(dataflow_, block_loop_);
    choose_products();
    find_operand_sources();
    find_idle_pads();
    plan_.schedule.pins_suit_accesses = transposes_sums();
    plan_.has_roles = target_.has_roles;
    if (!plan_.has_roles) {
      plan_lockstep(dataflow_, nesting_, body_, target_, plan_);
      return std::move(plan_);
    }
    choose_feeds();
    connect_operands();
    while (!plan_.feeds.empty() && total_bytes() > budget_) {
      plan_.remarks[plan_.feeds.back().op] = "its stage would not fit in shared memory";
      plan_.feeds.pop_back();
      connect_operands();
    }
    find_last_uses();
    find_tf32_feeds();
    find_untouched_feeds();
    pin_operands();
    assign_layouts(dataflow_, body_, target_, plan_.schedule);
    if (!has_teams()) {
      choose_drains();
      const int64_t most_refills =
          std::min((budget_ - total_bytes()) / kRefillBytes, spare_stages());
      plan_epilogues(dataflow_, nesting_, target_, most_refills, plan_);
    }
    choose_stages();
    assign_roles();
    place_in_memory();
    return std::move(plan_);
  }

 private:
  bool has_teams() const { return plan_.schedule.teams > 1; }
  Transfer& feed_of(const ir::Op* load) {
    return *std::ranges::find(plan_.feeds, load, &Transfer::op);
  }

  void choose_products() {
    const int threads = plan_.schedule.threads;
    const auto count = [&](OpKind kind) {
      return std::ranges::count(nesting_.ops(), kind, &ir::Op::kind);
    };
    const bool keeps_rows = count(OpKind::Reduce) > 0 || count(OpKind::Dot) > 1;
    for (const ir::Op* op : nesting_.ops()) {
      if (op->kind != OpKind::Dot || !why_no_product(dataflow_, *op, target_, threads).empty())
        continue;
      ProductShape shape(dataflow_, *op, target_);
      std::string why = has_teams() ? "teams of waves take the trips in turn"
                                    : why_no_group_product(shape, target_, threads);
      const std::optional<Widening> widening = find_widening(dataflow_, *op);
      if (widening && target_.has_roles && !why.empty() &&
          (count(OpKind::Dot) == 1 || has_teams())) {
        lengthen_runs(shape, *widening);
        is_narrow_ = true;
      }
      const Layout layout = widening && has_teams()
                                ? team_layout(shape, *widening, plan_.schedule)
                                : accumulator_layout(shape, threads, keeps_rows || why.empty());
      plan_.products.emplace(op, ProductPlan{shape, layout, std::move(why)});
      // Results go first: an operand that is computed from one then costs no exchange, if any can.
      plan_.schedule.pinned.emplace_back(op->result(), layout);
      if (widening && has_teams())
        pin_totals(dataflow_, *nesting_.parent(op), *widening, plan_.schedule);
    }
  }

  void find_operand_sources() {
    std::set<Value>& sources = plan_.operand_sources;
    for (auto op = nesting_.ops().rbegin(); op != nesting_.ops().rend(); ++op) {
      const std::vector<Value>& operands = (*op)->operands;
      if (plan_.products.contains(*op)) sources.insert(operands.begin(), operands.begin() + 2);
      const OpKind kind = (*op)->kind;
      const bool passes = ir::is_elementwise(kind) || moves_lanes(kind) || kind == OpKind::Pad;
      if (passes && sources.contains((*op)->result()))
        sources.insert(operands.begin(), operands.end());
    }
  }

  /// The storers take such a tile in any layout, and other accesses cost less as it lies than its
  /// way through shared memory would, which leaves no room for the stages.
  bool transposes_sums() const {
    return !has_teams() && std::ranges::any_of(nesting_.ops(), [&](const ir::Op* op) {
      if (op->kind != OpKind::Permute || plan_.operand_sources.contains(op->result())) return false;
      return std::ranges::any_of(plan_.products, [&](const auto& each) {
        return each.second.layout.shape == dataflow_.shape_of(op->operands[0]);
      });
    });
  }

  void find_idle_pads() {
    for (const ir::Op* op : nesting_.ops()) {
      if (op->kind == OpKind::Pad && is_idle(dataflow_, *op)) plan_.idle_pads.insert(op);
    }
  }

  /// Every load from which an operand is computed lane by lane is worth fetching ahead.
  void choose_feeds() {
    for (const ir::Op* op : nesting_.ops()) {
      if (op->kind != OpKind::Load || !plan_.operand_sources.contains(op->result())) continue;
      std::string why = plan_.feeds.size() < kMaxFeeds / (has_teams() ? 2 : 1)
                            ? why_no_feed(dataflow_, nesting_, *op)
                            : "the block has too many such loads";
      const ir::Op* parent = nesting_.parent(op);
      if (has_teams() && (parent == nullptr || !plan_.schedule.is_dealt(*parent))) {
        why = "every team needs it";
      }
      if (!why.empty()) {
        plan_.remarks[op] = std::move(why);
        continue;
      }
      Transfer& feed = plan_.feeds.emplace_back(transfer_of(dataflow_, nesting_, *op));
      if (target_.has_copy_engine) feed.map_axes = tensor_map_axes(dataflow_, feed.access());
    }
  }

  /// Sees through transposes, padding that the load has done already, and the reshape of a stacked
  /// tile into its matrix.
  void connect_operands() {
    staged_.clear();
    for (const Transfer& feed : plan_.feeds) staged_[feed.op->result()] = {feed.op};
    for (const ir::Op* op : nesting_.ops()) {
      if (op->operands.empty() || !staged_.contains(op->operands[0])) continue;
      const auto [load, is_transposed] = staged_.at(op->operands[0]);
      const bool is_matrix = dataflow_.shape_of(op->operands[0]).size() == 2;
      if (op->kind == OpKind::Permute && is_matrix) {
        staged_[op->result()] = {load, is_transposed != (op->as<ir::Permutation>().order[0] == 1)};
      } else if ((op->kind == OpKind::Pad && pads_nothing(dataflow_, *op, *load, is_transposed)) ||
                 (op->kind == OpKind::Reshape && !is_matrix &&
                  dataflow_.shape_of(op->result()) == feed_of(load).panels.type.shape)) {
        staged_[op->result()] = {load, is_transposed};
      }
    }
    for (auto& [op, product] : plan_.products) {
      for (const int k : {0, 1}) {
        product.operands[k] = {};
        const auto found = staged_.find(op->operands[k]);
        if (found == staged_.end()) continue;
        const auto [load, is_transposed] = found->second;
        const bool has_rows_along_k = (feed_of(load).panels.inner_axis == 1 - k) != is_transposed;
        if (has_rows_along_k || !product.is_group() || ir::bits_of(product.shape.element) == 16) {
          product.operands[k] = found->second;
        }
      }
    }
  }

  void find_last_uses() {
    for (const auto& [value, staged] : staged_) plan_.only_staged.insert(value);
    const auto hold = [&](Value value) {
      while (plan_.only_staged.erase(value) != 0) {
        const ir::Op& op = *dataflow_.definition(value);
        if (op.kind != OpKind::Load) value = op.operands[0];
      }
    };
    for (const ir::Op* op : nesting_.ops()) {
      for (const ir::Region& region : op->regions) std::ranges::for_each(region.yields, hold);
      const auto product = plan_.products.find(op);
      if (product == plan_.products.end()) {
        if (op->results.empty() || !staged_.contains(op->result())) ir::for_each_operand(*op, hold);
        continue;
      }
      hold(op->operands[2]);
      for (const int k : {0, 1}) {
        const ir::Op* load = product->second.operands[k].load;
        if (load == nullptr) {
          hold(op->operands[k]);
          continue;
        }
        const ir::Op* user = op;
        while (nesting_.region(user) != nesting_.region(load)) user = nesting_.parent(user);
        feed_of(load).last_use = user;
      }
    }
  }

  /// Such a feed is changed on its way, so one that the threads read too goes through them.
  void find_tf32_feeds() {
    for (auto& [op, product] : plan_.products) {
      if (!product.is_group() || product.shape.element != ir::DType::F32) continue;
      for (Staged& operand : product.operands) {
        if (operand.load == nullptr) continue;
        if (plan_.only_staged.contains(operand.load->result())) {
          feed_of(operand.load).is_tf32 = true;
        } else {
          operand = {};
        }
      }
    }
    find_last_uses();
  }

  void find_untouched_feeds() {
    for (Transfer& feed : plan_.feeds) {
      feed.is_touched_by_threads =
          !plan_.only_staged.contains(feed.op->result()) ||
          std::ranges::any_of(plan_.products, [&](const auto& each) {
            return !each.second.is_group() &&
                   std::ranges::count(each.second.operands, feed.op, &Staged::load) != 0;
          });
    }
  }

  void pin_operands() {
    auto& pinned = plan_.schedule.pinned;
    for (const ir::Op* op : nesting_.ops()) {
      if (!plan_.products.contains(op)) continue;
      const ProductPlan& product = plan_.products.at(op);
      for (int k = 0; k < (product.is_group() ? 1 : 2); ++k) {
        if (product.operands[k].load != nullptr) continue;
        pinned.emplace_back(op->operands[k],
                            fragment_layout(product.shape, product.layout, k, product.shape.depth));
      }
    }
  }

  void choose_drains() {
    for (const ir::Op* op : nesting_.ops()) {
      if (op->kind != OpKind::Store || !wants_drain(dataflow_, plan_.schedule, *op)) continue;
      std::string why = plan_.drains.size() < kMaxDrains ? why_no_drain(dataflow_, nesting_, *op)
                                                         : "the block has too many such stores";
      if (why.empty()) {
        plan_.drains.push_back(transfer_of(dataflow_, nesting_, *op));
        if (leaves_enough_stages()) continue;
        plan_.drains.pop_back();
        why = "the loads need the shared memory more";
      }
      plan_.remarks[op] = std::move(why);
    }
  }

  /// Several hardware blocks of one wave group share a multiprocessor, and its shared memory.
  /// Narrow elements make small stages, and need more of them.
  int wanted_stages() const {
    const int hint = block_loop_.as<ir::Grid>().stages;
    if (hint > 0) return std::min(hint, kMaxStages);
    if (has_teams()) return stages_of_a_team();
    return plan_.schedule.threads > kWaveGroupThreads || is_narrow_ ? 8 : 4;
  }

  /// Two products' worth at least. Past what keeps memory busy, more only delay the first trips,
  /// and the loads that do not go through stages.
  int stages_of_a_team() const {
    constexpr int64_t kBytesInFlight = int64_t{64} * 1024;
    int64_t trip = 1;
    for (const Transfer& feed : plan_.feeds) trip += kTeams * feed.panels.bytes();
    return static_cast<int>(
        std::max<int64_t>(kBytesInFlight / trip + 1, plan_.products.size() > 1 ? 1 : 2));
  }

  bool leaves_enough_stages() const {
    int64_t stage = 0;
    for (const Transfer& feed : plan_.feeds) stage += feed.is_in_loop ? bytes_of({feed}) : 0;
    if (stage == 0) return total_bytes() <= budget_;
    const int64_t enough = std::min<int64_t>(
        std::max<int64_t>((kEnoughBytesInFlight - 1) / stage + 1, 2), wanted_stages());
    return total_bytes() + (enough - 1) * stage <= budget_;
  }

  /// Whether its loop carries a product's result as it is, and so may put that product off.
  bool is_in_tight_loop(const Transfer& feed) const {
    return std::ranges::any_of(nesting_.region(feed.op)->yields, [&](Value yield) {
      return plan_.products.contains(dataflow_.definition(yield));
    });
  }

  /// Beyond the first of each ring.
  int64_t spare_stages() const {
    return kMaxStages * (has_teams() ? 2 : 1) / plan_.schedule.teams - std::ssize(plan_.feeds) -
           std::ssize(plan_.drains) - std::ssize(plan_.refills);
  }

  /// A load outside every loop needs only a second stage, for the next block. Beside a tight loop
  /// another mostly has a few odd trips, so its loads get their stages later.
  void choose_stages() {
    constexpr int kLag = 2;
    int64_t spare = spare_stages();
    const auto is_tight = [&](const Transfer& feed) { return is_in_tight_loop(feed); };
    const bool has_tight_loop = std::ranges::any_of(plan_.feeds, is_tight);
    for (int round = 2; round <= wanted_stages() + kLag; ++round) {
      for (const bool is_in_loop : {true, false}) {
        for (Transfer& feed : plan_.feeds) {
          const int stages = round - (is_in_loop && has_tight_loop && !is_tight(feed) ? kLag : 0);
          if (feed.is_in_loop != is_in_loop || stages < 2 ||
              stages > (is_in_loop ? wanted_stages() : std::min(2, wanted_stages())))
            continue;
          ++feed.stages;
          if (total_bytes() > budget_ || --spare < 0) --feed.stages;
        }
      }
    }
  }

  /// One thread keeps the copy engine busy. Without it every chunk takes an instruction.
  void assign_roles() {
    const int wave = target_.wave_size;
    const auto is_mapped = [](const Transfer& feed) { return !feed.map_axes.empty(); };
    if (!plan_.feeds.empty()) {
      plan_.loaders = std::ranges::all_of(plan_.feeds, is_mapped) ? wave * plan_.schedule.teams
                      : plan_.drains.empty()                      ? kWaveGroupThreads
                                                                  : kWaveGroupThreads / 2;
    }
    if (!plan_.drains.empty()) plan_.storers = kWaveGroupThreads - plan_.loaders;
  }

  int64_t own_b_bytes() const {
    int64_t bytes = 0;
    for (const auto& [op, product] : plan_.products) {
      if (!product.stages_own_b()) continue;
      bytes = std::max(bytes, Panels{dataflow_.program().type_of(op->operands[1])}.aligned_bytes());
    }
    return bytes;
  }

  int64_t total_bytes() const {
    return plan_.schedule.teams * bytes_of(plan_.feeds) + bytes_of(plan_.drains) + own_b_bytes() +
           2 * int64_t{kSignalBytes} + kRefillBytes * std::ssize(plan_.refills);
  }

  void place_in_memory() {
    const int teams = plan_.schedule.teams;
    int64_t end = 0;
    const auto take = [&](int64_t bytes) { return std::exchange(end, end + bytes); };
    plan_.own_b_offset = take(own_b_bytes());
    for (auto* transfers : {&plan_.feeds, &plan_.drains}) {
      for (Transfer& each : *transfers)
        each.offset = take(int64_t{teams} * each.stages * each.panels.aligned_bytes());
    }
    for (Transfer& refill : plan_.refills)
      refill.offset = std::ranges::find(plan_.drains, refill.store, &Transfer::op)->offset;
    for (auto* transfers : {&plan_.feeds, &plan_.drains, &plan_.refills}) {
      for (Transfer& each : *transfers)
        each.signals = take(int64_t{2} * teams * each.stages * kSignalBytes);
    }
    plan_.turn_signals = take(2 * int64_t{kSignalBytes});
    plan_.bytes = end;
  }

  const Dataflow& dataflow_;
  const Nesting& nesting_;
  const ir::Op& block_loop_;
  const ir::Region& body_;
  const Target& target_;
  int64_t budget_;
  Pipeline plan_;
  std::map<Value, Staged> staged_;
  bool is_narrow_ = false;  ///< Some product has longer runs for its narrow elements.
};

}  // namespace

// A second wave group runs its products while the first waits for its own, or works on their
// results. It is taken where each group has rows of its own, or one would run out of registers.
int computing_threads(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target) {
  if (!target.has_roles) return lockstep_threads(dataflow, block_loop, target);
  constexpr int kOne = kWaveGroupThreads;
  constexpr int kTwo = 2 * kWaveGroupThreads;
  constexpr int64_t kComfortableLanes = int64_t{128} * kOne;
  bool has_rows_for_two = true;
  bool needs_two = false;
  bool is_large = false;
  ir::for_each_op(block_loop.regions[0], [&](const ir::Op& op) {
    if (op.kind != OpKind::Dot || !why_no_product(dataflow, op, target, kTwo).empty()) return;
    const ProductShape shape(dataflow, op, target);
    has_rows_for_two &= shape.rows % kOne == 0;
    needs_two |= !why_no_product(dataflow, op, target, kOne).empty();
    is_large |= shape.rows * shape.columns > kComfortableLanes;
  });
  const int hint = block_loop.as<ir::Grid>().threads;
  return needs_two || (hint > 0 ? hint > kOne : has_rows_for_two || is_large) ? kTwo : kOne;
}

Transfer transfer_of(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& op) {
  const auto& access = op.as<ir::Access>();
  return {.op = &op,
          .panels = panels_of(access, dataflow.program().tensors[access.tensor].dtype),
          .is_in_loop = nesting.outer_loop(&op) != nullptr,
          .last_use = &op};
}

Pipeline plan_pipeline(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                       const Target& target, int64_t budget, bool may_form_teams) {
  return Planner(dataflow, nesting, block_loop, target, budget).run(may_form_teams);
}

}  // namespace tilebound::gpu::matrix

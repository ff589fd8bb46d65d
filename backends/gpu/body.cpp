#include "backends/gpu/body.h"

#include <set>

#include "backends/gpu/folds.h"
#include "backends/gpu/packed_rows.h"
#include "backends/gpu/shared_tile.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::gpu {
namespace {

using ir::OpKind;
using ir::Value;

/// Every thread computes every scalar, so control flow is the same throughout a block.
class BodyLowering {
 public:
  BodyLowering(Block& block, Values& values, const Dataflow& dataflow, const Schedule& schedule,
               const ir::Region& body, Role& role)
      : block_(block),
        builder_(block.builder),
        values_(values),
        dataflow_(dataflow),
        schedule_(schedule),
        body_(body),
        role_(role) {}

  std::string run() {
    shared_tensors_ = place_shared_tensors(block_, dataflow_.program(), schedule_);
    if (const ir::Op* store = schedule_.phase_source) {
      block_.phase = values_.foresee_phase(store->as<ir::Access>());
    }
    lower(body_);
    return std::move(report_);
  }

 private:
  void lower(const ir::Region& region) {
    for (const ir::Op& op : region.ops) {
      if (op.results.size() == 1 && dataflow_.is_formula(op.result())) continue;
      if (op.location) builder_.location = op.location;
      const size_t uses = block_.shared.use_count();
      std::string remark;
      if (!role_.lower(op, remark)) lower(op);
      if (!remark.empty()) note(remark);
      role_.finish(op);
      if (op.regions.empty() && block_.shared.use_count() != uses) {
        note(fmt::format("{}: lanes cross between threads in shared memory", ir::name_of(op.kind)));
      }
    }
  }

  void lower(const ir::Op& op) {
    switch (op.kind) {
      case OpKind::Constant:
        return values_.define(op.result(), builder_.constant(dataflow_.dtype_of(op.result()),
                                                             op.as<ir::Literal>().bits));
      case OpKind::Load:
      case OpKind::Store:
      case OpKind::Atomic: return lower_access(op);
      case OpKind::Barrier: return block_.shared.barrier();
      case OpKind::If: return lower_if(op);
      case OpKind::For:
      case OpKind::Loop: return lower_loop(op);
      case OpKind::Check: return lower_check(op);
      case OpKind::Report: return lower_report(op);
      case OpKind::Print: return lower_print(op);
      default: return values_.define(op.result(), lower_pure(op));
    }
  }

  Tile lower_pure(const ir::Op& op) {
    const Layout layout = values_.layout_of(op.result());
    const std::vector<Value>& in = op.operands;
    if (ir::is_elementwise(op.kind)) {
      Tile result{layout};
      for (Registers& slot : by_slot(in, layout)) {
        result.slots.push_back(values_.compute(op, std::move(slot)));
      }
      return result;
    }
    if (op.kind == OpKind::Reduce) return lower_reduce(op);
    const bool lines_up = op.kind == OpKind::Pad || op.kind == OpKind::Scan;
    const Tile first = lines_up ? values_.tile(in[0], layout) : values_.tile(in[0]);
    if (moves_lanes(op.kind)) return move_lanes(block_, op, first, layout);
    switch (op.kind) {
      case OpKind::Concat:
        return concatenate(block_, first, values_.tile(in[1]), op.as<ir::Along>().axis, layout);
      case OpKind::Take:
        return take(block_, first, values_.tile(in[1], layout), op.as<ir::Along>().axis);

      case OpKind::Scan: return scan(block_, first, op.as<ir::Fold>());
      case OpKind::Dot: {
        note("dot: multiply-adds on operands in shared memory");
        const Tile second = values_.tile(in[1]);
        return dot(block_, first, second, values_.tile(in[2], layout));
      }
      case OpKind::Pad:
        return pad(block_, first, values_.mask(op.as<ir::Padding>().mask, layout),
                   values_.scalar(in[1]));
      default: fail_internally(fmt::format("`{}` reached the GPU lowering", ir::name_of(op.kind)));
    }
  }

  /// A `Pad` with the fold's identity is part of the fold, and its own code is then dead.
  Tile lower_reduce(const ir::Op& op) {
    const auto& fold = op.as<ir::Fold>();
    Value source = op.operands[0];
    const Layout layout = values_.layout_of(source);
    ir::Mask mask;
    const ir::Op& before = *dataflow_.definition(source);
    if (before.kind == OpKind::Pad &&
        builder_.constant_of(values_.scalar(before.operands[1])) ==
            ir::identity_of(fold.combiner, dataflow_.dtype_of(source))) {
      source = before.operands[0];
      mask = before.as<ir::Padding>().mask;
    }
    const Tile tile = values_.tile(source, layout);
    return reduce(block_, tile, values_.mask(mask, layout), fold);
  }

  /// For each slot, the register of each of `tiles`.
  std::vector<Registers> by_slot(const std::vector<Value>& tiles, const Layout& layout) {
    std::vector<Registers> slots;
    for (const Value value : tiles) {
      const Tile tile = values_.tile(value, layout);
      slots.resize(tile.slots.size());
      for (size_t slot = 0; slot < slots.size(); ++slot) slots[slot].push_back(tile.slots[slot]);
    }
    return slots;
  }

  void lower_access(const ir::Op& op) {
    const auto& access = op.as<ir::Access>();
    const ir::Tensor& tensor = dataflow_.program().tensors[access.tensor];
    const Layout& layout = schedule_.op_layouts.at(&op);
    std::vector<Tile> operands;
    for (const Value operand : op.operands) operands.push_back(values_.tile(operand, layout));
    Addressing addressing = values_.addressing(access, layout);
    if (is_stored_by_address(dataflow_, op)) {
      return note(fmt::format("store {}: {}", tensor.name,
                              store_by_address(block_, access, addressing,
                                               values_.mask(access.mask, layout), operands[0])));
    }
    if (tensor.kind == ir::Tensor::Kind::Shared)
      addressing.shared = shared_tensors_.at(access.tensor);
    AccessLowering lowering(block_, op, tensor, layout, std::move(addressing),
                            values_.mask(access.mask, layout));
    note(fmt::format("{} {}: {}", ir::name_of(op.kind), tensor.name, lowering.describe()));

    if (op.kind == OpKind::Store) return lowering.store(operands[0]);
    if (op.kind == OpKind::Load) {
      return values_.define(op.result(), lowering.load(dataflow_.is_read_only(access.tensor)));
    }
    const Tile old = lowering.atomic(operands);
    if (!dataflow_.is_used(op.result())) return;
    values_.define(op.result(), layout.replica_mask() == 0
                                    ? old
                                    : redistribute(block_, old, values_.layout_of(op.result())));
  }

  /// The slots of all `sources`, each in the layout of the one of `targets` that it becomes.
  Registers flatten(const std::vector<Value>& targets, const std::vector<Value>& sources) {
    Registers all;
    for (size_t k = 0; k < sources.size(); ++k) {
      const Tile tile = values_.tile(sources[k], values_.layout_of(targets[k]));
      all.insert(all.end(), tile.slots.begin(), tile.slots.end());
    }
    return all;
  }

  void define_all(const std::vector<Value>& targets, const Registers& all) {
    auto next = all.begin();
    for (const Value target : targets) {
      const Layout layout = values_.layout_of(target);
      const auto end = next + static_cast<ptrdiff_t>(Slots(layout).size());
      values_.define(target, Tile{layout, {next, end}});
      next = end;
    }
  }

  Registers zeros_like(const std::vector<Value>& tiles) {
    Registers zeros;
    for (const Value tile : tiles) {
      zeros.insert(zeros.end(), Slots(values_.layout_of(tile)).size(),
                   builder_.constant(dataflow_.dtype_of(tile), 0));
    }
    return zeros;
  }

  void lower_if(const ir::Op& op) {
    const Registers results = builder_.copy(zeros_like(op.results));
    const auto arm = [&](const ir::Region& region) {
      lower(region);
      builder_.assign(results, flatten(op.results, region.yields));
    };
    block_.shared.branch(
        values_.scalar(op.operands[0]), [&] { arm(op.regions[0]); }, [&] { arm(op.regions[1]); });
    define_all(op.results, results);
  }

  /// A counted loop takes the trips `first`, `first + stride` and so on. Returns the variables that
  /// it carries, which start as `initial`.
  Registers lower_trips(const ir::Op& op, const Registers& initial, Register first, int stride) {
    const ir::Region& region = op.regions[0];
    const bool is_counted = op.kind == OpKind::For;
    const std::vector<Value> arguments(region.arguments.begin() + (is_counted ? 1 : 0),
                                       region.arguments.end());
    Registers carried = builder_.copy(initial);
    const Registers trips = builder_.copy({first});
    const Register count =
        is_counted ? role_.trip_count(values_.scalar(op.as<ir::Range>().count)) : Register{};
    block_.shared.loop([&] {
      if (is_counted) {
        const auto& range = op.as<ir::Range>();
        const Register trip = builder_.copy(trips)[0];
        builder_.leave_if(builder_.binary(OpKind::LessEqual, count, trip), Code::Break);
        builder_.assign(trips, {builder_.binary(OpKind::Add, trip, stride)});
        const Register distance = builder_.binary(OpKind::Mul, trip, values_.scalar(range.step));
        values_.define(region.arguments[0], builder_.add(values_.scalar(range.start), distance));
      }
      define_all(arguments, builder_.copy(carried));
      role_.lower_trip(op, [&] {
        lower(region);
        builder_.assign(carried, flatten(arguments, region.yields));
        if (region.leave) builder_.leave_if(values_.scalar(region.leave), Code::Break);
      });
    });
    return carried;
  }

  void lower_loop(const ir::Op& op) {
    if (schedule_.is_dealt(op)) return lower_dealt_loop(op);
    define_all(op.results, lower_trips(op, flatten(op.results, op.operands), builder_.i64(0), 1));
  }

  void lower_dealt_loop(const ir::Op& op) {
    const std::vector<Value> sums(op.regions[0].arguments.begin() + 1,
                                  op.regions[0].arguments.end());
    const size_t uses = block_.shared.use_count();
    define_all(sums, lower_trips(op, zeros_like(sums), builder_.cast(block_.team, ir::DType::I64),
                                 schedule_.teams));
    block_.has_crossed_in_team |= block_.shared.use_count() != uses;
    const int team_bits = block_.threads - block_.threads / schedule_.teams;
    for (size_t k = 0; k < sums.size(); ++k) {
      const Tile part = values_.tile(sums[k]);
      block_.has_crossed_in_team |= (part.layout.replica_mask() & team_bits) != team_bits;
      const Layout layout = values_.layout_of(op.results[k]);
      Tile total = sum_over_teams(block_, part, schedule_.teams, layout);
      const Tile start = values_.tile(op.operands[k], layout);
      for (size_t slot = 0; slot < total.slots.size(); ++slot) {
        total.slots[slot] = builder_.add(start.slots[slot], total.slots[slot]);
      }
      values_.define(op.results[k], total);
    }
  }

  void fault(const ir::Op& op, const Registers& shown, Register when) {
    Instruction fault{.code = Code::Fault,
                      .when = when,
                      .immediate = std::ssize(body_.arguments),
                      .message = builder_.add_message(op.as<ir::Message>())};
    for (const Value coordinate : body_.arguments) {
      fault.operands.push_back(values_.scalar(coordinate));
    }
    fault.operands.insert(fault.operands.end(), shown.begin(), shown.end());
    builder_.emit(std::move(fault));
  }

  void lower_check(const ir::Op& op) {
    const Registers in = by_slot(op.operands, block_.scalar_layout())[0];
    builder_.branch(builder_.negation(in[0]), [&] {
      fault(op, {in.begin() + 1, in.end()}, block_.is_first_among(block_.threads - 1));
      builder_.emit({.code = Code::Return});
    });
  }

  /// A thread pays one test for each distinct lane, and picks a failed one only if there is one.
  void lower_report(const ir::Op& op) {
    const Lanes lanes(block_, schedule_.op_layouts.at(&op));
    std::vector<Registers> slots = by_slot(op.operands, lanes.layout());
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      slots[slot][0] = builder_.both(lanes.exists(slot), builder_.negation(slots[slot][0]));
    }
    const std::set<Registers> failures(slots.begin(), slots.end());
    Register any = builder_.boolean(false);
    for (const Registers& failure : failures) any = builder_.binary(OpKind::Or, any, failure[0]);
    builder_.branch(any, [&] {
      Registers shown(slots[0].begin() + 1, slots[0].end());
      for (const Registers& failure : failures) {
        for (size_t k = 0; k < shown.size(); ++k) {
          shown[k] = builder_.select(failure[0], failure[k + 1], shown[k]);
        }
      }
      fault(op, shown, block_.is_first_among(lanes.layout().replica_mask()));
    });
  }

  void lower_print(const ir::Op& op) {
    const Lanes lanes(block_, schedule_.op_layouts.at(&op));
    const std::vector<Registers> slots = by_slot(op.operands, lanes.layout());
    const Register is_printer = block_.is_first_among(lanes.layout().replica_mask());
    const int message = builder_.add_message(op.as<ir::Message>());
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      const Register has_lane = builder_.both(is_printer, lanes.exists(slot));
      builder_.emit({.code = Code::Print,
                     .operands = {slots[slot].begin() + 1, slots[slot].end()},
                     .when = builder_.both(has_lane, slots[slot][0]),
                     .message = message});
    }
  }

  /// Unrolled code would repeat its lines.
  void note(const std::string& text) {
    const std::string line = fmt::format("  line {}: {}\n", builder_.location.line, text);
    if (noted_.insert(line).second) report_ += line;
  }

  Block& block_;
  ThreadBuilder& builder_;
  Values& values_;
  const Dataflow& dataflow_;
  const Schedule& schedule_;
  const ir::Region& body_;
  Role& role_;
  std::map<int, SharedPlace> shared_tensors_;
  std::string report_;
  std::set<std::string> noted_;
};

}  // namespace

std::string lower_body(Block& block, Values& values, const Dataflow& dataflow,
                       const Schedule& schedule, const ir::Region& body, Role&& role) {
  return BodyLowering(block, values, dataflow, schedule, body, role).run();
}

}  // namespace tilebound::gpu

// The race proof says that no block of a loop writes what another reads or writes. That leaves
// three ways for blocks to depend on each other: atomics, a later block loop, and the helper loops
// that finish a store. Scratch is no fourth, since with none of those each element of it is one
// block's own. Besides, all who take a share must be cutting the same grid.
#include "runtime/plan/divisibility.h"

#include <algorithm>
#include <utility>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

Error refusal(const ir::Program& program, const ir::Op& op, std::string_view reason,
              std::string fix) {
  return Error(ErrorCode::Race, "`{}` cannot run in shares: {}", program.name, reason)
      .at(op.location)
      .with_fix(std::move(fix));
}

/// By value number, whether it is made from a stride or an address, which differ between holders.
std::vector<bool> find_layout_values(const ir::Program& program) {
  std::vector<bool> is_layout(program.types.size());
  for (const ir::Tensor& tensor : program.tensors) {
    if (!tensor.is_parameter()) break;
    is_layout[tensor.address.id] = true;
    for (const ir::Value stride : tensor.strides) {
      is_layout[stride.id] = std::ranges::count(program.body.arguments, stride) > 0;
    }
  }
  for (const ir::Op& op : program.body.ops) {
    const bool is_made_of_it =
        std::ranges::any_of(op.operands, [&](ir::Value v) -> bool { return is_layout[v.id]; });
    for (const ir::Value result : op.results) is_layout[result.id] = is_made_of_it;
  }
  return is_layout;
}

std::optional<Error> why_grids_may_differ(const ir::Program& program) {
  const std::vector<bool> is_layout = find_layout_values(program);
  for (const ir::Op& op : program.body.ops) {
    const bool is_pin =
        op.kind == Require && op.as<ir::Message>().source == ir::Message::Source::Pinned;
    if (!is_pin && (op.kind != BlockLoop || op.as<ir::Grid>().is_helper)) continue;
    bool depends = false;
    ir::for_each_operand(op, [&](ir::Value value) { depends = depends || is_layout[value.id]; });
    if (!depends) continue;
    return refusal(
        program, op,
        fmt::format("{} depends on a stride or an address, which each share has its own of",
                    is_pin ? "a constant" : "its grid"),
        "state the layout with `require`, or pass a `Const`");
  }
  return std::nullopt;
}

std::optional<Error> why_blocks_depend(const ir::Program& program, const ir::Op& loop) {
  std::optional<Error> error;
  ir::for_each_op(loop.regions[0], [&](const ir::Op& op) {
    if (error || op.kind == Load || !ir::is_access(op.kind)) return;
    const ir::Tensor& tensor = program.tensors[op.as<ir::Access>().tensor];
    const bool is_helper = loop.as<ir::Grid>().is_helper;
    if (is_helper && tensor.is_parameter()) {
      error =
          refusal(program, loop, fmt::format("its points may share the bytes of `{}`", tensor.name),
                  "store tiles from a `grid`");
    } else if (!is_helper && op.kind == Atomic && tensor.kind != ir::Tensor::Kind::Shared) {
      error =
          refusal(program, op, fmt::format("its blocks meet in `{}`, through atomics", tensor.name),
                  "launch it whole on each part of the input, and combine the results");
    }
  });
  return error;
}

}  // namespace

std::optional<Error> why_indivisible(const ir::Program& program) {
  bool has_loop = false;
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != BlockLoop) continue;
    if (!op.as<ir::Grid>().is_helper && std::exchange(has_loop, true)) {
      return refusal(program, op,
                     "it has several block loops, and a later one may read what any block of an "
                     "earlier one wrote",
                     "make each loop a kernel, and pass what they share as a tensor");
    }
    if (std::optional<Error> error = why_blocks_depend(program, op)) return error;
  }
  return why_grids_may_differ(program);
}

}  // namespace tilebound::plan

#include "backends/gpu/layout_report.h"

#include <fmt/ranges.h>

namespace tilebound::gpu {
namespace {

std::string thread_bits_of(const Layout* layout) {
  if (layout == nullptr || layout->table) return "null";
  std::vector<std::string> bits;
  for (const auto [axis, bit] : layout->threads) {
    bits.push_back(axis == ir::kNoAxis ? "null" : fmt::format("[{}, {}]", axis, bit));
  }
  return fmt::format("[{}]", fmt::join(bits, ", "));
}

std::string note_on(const Dataflow& dataflow, const ir::Op& op, const ir::Tensor& tensor,
                    const Layout& layout) {
  const auto& access = op.as<ir::Access>();
  if (is_stored_by_address(dataflow, op)) {
    return "The tile is then dealt out again by address, so that each aligned 16 bytes, and each "
           "byte at a row's ends, has one thread.";
  }
  if (layout.is_rotated) {
    return "At run time the lanes move along the threads, until their runs are aligned.";
  }
  const bool splits_bytes = access.vector == 1 || layout.run(access.vector_axis) == 1;
  if (op.kind == ir::OpKind::Store && ir::is_packed(tensor.dtype) && splits_bytes) {
    return "Where two threads have the halves of a byte, a barrier parts their stores.";
  }
  return {};
}

}  // namespace

std::string report_layouts(const Dataflow& dataflow, const ir::Region& body,
                           const Schedule& schedule,
                           const std::map<const ir::Op*, Delegation>& delegations) {
  std::string lines;
  ir::for_each_op(body, [&](const ir::Op& op) {
    if (!ir::is_access(op.kind) || op.as<ir::Access>().shape.empty()) return;
    const auto& access = op.as<ir::Access>();
    const ir::Tensor& tensor = dataflow.program().tensors[access.tensor];
    const Layout* layout = &schedule.op_layouts.at(&op);
    std::string note = note_on(dataflow, op, tensor, *layout);
    const auto delegation = delegations.find(&op);
    if (delegation != delegations.end()) {
      const ir::Value tile = op.kind == ir::OpKind::Load ? op.result() : op.operands[0];
      layout = delegation->second.is_held ? &schedule.layouts.at(tile) : nullptr;
      note = delegation->second.note;
    }
    const bool holders_move =
        delegation == delegations.end() && !is_stored_by_address(dataflow, op);
    lines += fmt::format(
        ",\n"
        R"(  {{"kind": "{}", "line": {}, "column": {}, "shape": {}, "thread_bits": {}, )"
        R"("holders_move": {}, "note": "{}"}})",
        ir::name_of(op.kind), op.location.line, op.location.column, access.shape,
        thread_bits_of(layout), holders_move, note);
  });
  return lines;
}

std::string join_layouts(const std::string& lines) {
  return fmt::format("[{}\n]\n", lines.empty() ? "" : lines.substr(1));
}

}  // namespace tilebound::gpu

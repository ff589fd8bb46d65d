#include "backends/cpu/messages.h"

#include "backends/cpu/linkage.h"
#include "backends/cpu/nest.h"
#include "plugins/abi/tilebound_plugin.h"

namespace tilebound::cpu {
namespace {

/// Gives `body` the bits of the op's values in each lane whose condition is `wanted`.
void for_lanes_where(Block& block, const ir::Op& op, bool wanted,
                     const std::function<void(const std::vector<Val>&)>& body) {
  const Box box = block.whole(block.type_of(op.operands[0]).shape);
  for_each_row(block, box, ir::kNoAxis, [&](const Place& place) {
    Row row(block);
    const Val condition = row.open(op.operands[0], place).uniform;
    const auto gather_values = [&] {
      std::vector<Val> values;
      for (const ir::Value value : std::span(op.operands).subspan(1)) {
        values.push_back(to_bits(block.type_of(value).dtype, row.open(value, place).uniform));
      }
      body(values);
    };
    block.code.when(wanted ? condition : ~condition, gather_values, llvm::Function::Odds::Rare);
  });
}

void append_word(std::string& words, const std::string& word, ir::DType dtype) {
  const WordHeader header{static_cast<uint32_t>(word.size()), static_cast<uint32_t>(dtype)};
  words.append(reinterpret_cast<const char*>(&header), sizeof header).append(word);
}

}  // namespace

void emit_fault(Block& block, const ir::Op& op, Val run,
                const std::vector<ir::Value>& coordinates) {
  llvm::Function& code = block.code;
  for_lanes_where(block, op, false, [&](const std::vector<Val>& values) {
    constexpr size_t kWord = sizeof(int64_t);
    std::vector<Val> fault(sizeof(tb_plugin_fault) / kWord, code.integer(0));
    fault[offsetof(tb_plugin_fault, site) / kWord] = code.integer(op.as<ir::Message>().site);
    for (size_t k = 0; k < coordinates.size(); ++k) {
      fault[offsetof(tb_plugin_fault, coordinates) / kWord + k] = block.scalar(coordinates[k]);
    }
    for (size_t k = 0; k < std::min<size_t>(values.size(), ir::kMaxFaultValues); ++k) {
      fault[offsetof(tb_plugin_fault, values) / kWord + k] = values[k];
    }
    code.call_host(kFault, {run, code.stack_array(fault)});
    if (op.kind == ir::OpKind::Check) code.leave();
  });
}

void emit_print(Block& block, const ir::Op& op) {
  llvm::Function& code = block.code;
  const auto& message = op.as<ir::Message>();
  std::string words;
  for (size_t k = 1; k < op.operands.size(); ++k) {
    append_word(words, message.labels.at(k - 1), block.type_of(op.operands[k]).dtype);
  }
  append_word(words, message.text, {});
  for_lanes_where(block, op, true, [&](const std::vector<Val>& values) {
    code.call_host(kPrint, {code.constant_bytes(words), code.stack_array(values),
                            code.integer(std::ssize(values))});
  });
}

}  // namespace tilebound::cpu

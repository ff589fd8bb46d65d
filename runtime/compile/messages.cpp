#include "runtime/compile/messages.h"

#include "runtime/ir/scalar_program.h"

namespace tilebound::compile {
namespace {

/// Such as "i=0, j=64".
template <typename Integers>
std::string list_values(const std::vector<std::string>& names, const Integers& values) {
  std::string list;
  for (size_t k = 0; k < std::min(names.size(), std::size(values)); ++k) {
    list += fmt::format("{}{}={}", k > 0 ? ", " : "", names[k], static_cast<int64_t>(values[k]));
  }
  return list;
}

template <typename Integers>
Error describe(ErrorCode code, const ir::Message& message, Location location,
               const Integers& values) {
  Error error = message.source == ir::Message::Source::Derived
                    ? Error(code, "{}", message.text)
                    : Error(code, "`{}` does not hold", message.text);
  if (!message.labels.empty()) error.notes.push_back(list_values(message.labels, values));
  return std::move(error).at(location).with_fix(message.fix);
}

}  // namespace

Error describe_fault(std::string_view kernel, const plan::FaultSite& site,
                     const host::Fault& fault) {
  const std::string block = list_values(site.coordinates, fault.coordinates);
  return describe(ErrorCode::Fault, site.message, site.location, fault.values)
      .with_note(block.empty() ? fmt::format("in a launch of `{}`", kernel)
                               : fmt::format("in block {} of `{}`", block, kernel));
}

void check_stated_facts(const ir::Program& program, std::span<const ir::Bits> inputs) {
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != ir::OpKind::Require) continue;
    std::vector<ir::Bits> values(op.operands.size());
    ir::ScalarProgram(program, op.operands).run(inputs, values);
    if (values[0] == 0) {
      throw describe(ErrorCode::Contract, op.as<ir::Message>(), op.location,
                     std::span(values).subspan(1));
    }
  }
}

}  // namespace tilebound::compile

#include "runtime/launch/explanation.h"

#include <algorithm>
#include <sstream>

#include "runtime/ir/text.h"
#include "runtime/language/lower.h"

namespace tilebound::launch {
namespace {

void take_plan(const compile::Variant& variant, Explanation& explanation) {
  plan::Plan plan = variant.explain();
  explanation.report = std::move(plan.report);
  explanation.ir_text = ir::print_program(plan.device);
}

void describe_repacks(const CheckedLaunch& checked, std::vector<std::string>& lines) {
  const std::vector<compile::Repack>& repacks = checked.specialisation().repacks();
  for (size_t k = 0; k < repacks.size(); ++k) {
    if (!repacks[k]) continue;
    lines.push_back(
        fmt::format("`{}` is copied into aligned rows first", checked.binding().tensors[k].name()));
  }
  if (std::ranges::none_of(repacks, &compile::Repack::operator bool)) return;
  lines.push_back(
      fmt::format("the launch takes {} bytes of workspace", checked.slots().scratch_bytes));
}

/// Unless the backend refuses it, as a launch would then run the author's tiles.
bool take_retiled(const CheckedLaunch& retiled, Explanation& explanation) {
  std::string ir_text = ir::print_program(retiled.variant().explain().device);
  const host::Target& target = explanation.target.value();
  try {
    if (!host::reason_unavailable([&] { target.backend->archs(); }))
      target.backend->compile(ir_text, target.arch);
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    explanation.schedule = {"the tiles stay as written, because with others " + error.message};
    return false;
  }
  explanation.ir_text = std::move(ir_text);
  explanation.schedule = retiled.specialisation().retiling()->notes;
  return true;
}

// The report is about the kernel that its author wrote, and the schedule about the one that runs.
void explain_launch(const Kernel& kernel, const host::Device* device, Arguments arguments,
                    Explanation& explanation) {
  const host::Backend* backend = explanation.target ? explanation.target->backend : nullptr;
  const CheckedLaunch checked(
      kernel, device, arguments,
      {.purpose = Purpose::Explain, .backend = backend, .keeps_tiles = true});
  take_plan(checked.variant(), explanation);
  const CheckedLaunch run(kernel, device, arguments,
                          {.purpose = Purpose::Explain,
                           .backend = backend,
                           .why_kept = backend != nullptr ? &explanation.schedule : nullptr});
  const bool is_retiled = backend != nullptr && run.specialisation().retiling() != nullptr &&
                          take_retiled(run, explanation);
  describe_repacks(is_retiled ? run : checked, explanation.schedule);
  for (const Binding::Tensor& tensor : checked.binding().tensors.items()) {
    const View view = tensor.whole();
    const int64_t* strides =
        tensor.descriptor->strides != nullptr ? tensor.descriptor->strides : view.strides;
    explanation.tensors.push_back({&tensor.parameter->declared,
                                   from_public(tensor.descriptor->dtype),
                                   std::vector(view.lengths, view.lengths + view.rank),
                                   std::vector(strides, strides + view.rank)});
  }
}

ir::DType choose_dtype(const Parameter& parameter, const tb_arg& argument,
                       std::vector<std::string>& stand_ins) {
  const language::Parameter& declared = parameter.declared;
  if (argument.kind == TB_ARG_DTYPE) return read_dtype(parameter, argument.as.dtype);
  if (argument.kind != TB_ARG_DEFAULT) {
    throw Error(ErrorCode::Type, "`{}` takes a tensor or a dtype", declared.name)
        .at(declared.location);
  }
  if (declared.dtype_class != language::DTypeClass::Exact) {
    stand_ins.push_back(fmt::format("{} is {}", declared.name, ir::name_of(declared.dtype)));
  }
  return declared.dtype;
}

compile::ConstantKey choose_constant(const Parameter& parameter, const tb_arg& argument,
                                     std::vector<std::string>& stand_ins) {
  if (argument.kind != TB_ARG_DEFAULT || parameter.info.has_default) {
    return read_constant(parameter, argument);
  }
  stand_ins.push_back(fmt::format("{} is {}", parameter.declared.name, language::kStandInSize));
  return read_constant(parameter, tb_arg_int(language::kStandInSize));
}

void explain_stated_facts(const Kernel& kernel, bool is_for_reference, Arguments arguments,
                          Explanation& explanation) {
  check_count(kernel, arguments);
  std::vector<compile::TensorKey> tensors;
  std::vector<compile::ConstantKey> constants;
  for (size_t k = 0; k < kernel.parameters.size(); ++k) {
    const Parameter& parameter = kernel.parameters[k];
    const tb_arg argument = k < arguments.size() ? arguments[k] : tb_arg_default();
    if (parameter.declared.is_tensor()) {
      const ir::DType dtype = choose_dtype(parameter, argument, explanation.stand_ins);
      tensors.push_back({dtype, static_cast<uint8_t>(tensors.size())});
      explanation.tensors.push_back({&parameter.declared, dtype});
    } else if (parameter.kind == language::Parameter::Kind::Const) {
      constants.push_back(choose_constant(parameter, argument, explanation.stand_ins));
    }
  }

  const compile::Specialisation specialisation(kernel.module, kernel.declared,
                                               {tensors, constants, is_for_reference});
  specialisation.raise_refusal();
  for (const compile::Pins::Pin& pin : specialisation.pins().list()) {
    explanation.stand_ins.push_back(
        fmt::format("sizes are {} in const({})", language::kStandInSize, pin.text));
  }
  take_plan(specialisation.variant_for(specialisation.no_facts()), explanation);
}

/// A device with no compiler still runs bundles, so it gets the rest of the explanation.
void describe_schedule(Explanation& explanation) {
  const host::Target& target = *explanation.target;
  if (const auto reason = host::reason_unavailable([&] { target.backend->archs(); })) {
    explanation.schedule.push_back("only a compiler can tell the backend's part: " + *reason);
    return;
  }
  std::istringstream lines(target.backend->compile(explanation.ir_text, target.arch).report);
  for (std::string line; std::getline(lines, line);) explanation.schedule.push_back(line);
}

}  // namespace

Explanation explain(const Kernel& kernel, Arguments arguments, std::optional<host::Target> target) {
  Explanation explanation = {.kernel = &kernel, .target = std::move(target)};
  const host::Device* device = explanation.target ? explanation.target->device : nullptr;
  if (std::ranges::count(arguments, TB_ARG_TENSOR, &tb_arg::kind) > 0) {
    explain_launch(kernel, device, arguments, explanation);
  } else {
    explain_stated_facts(kernel, device != nullptr && device->is_reference, arguments, explanation);
  }
  if (explanation.target) describe_schedule(explanation);
  return explanation;
}

std::string Explanation::target_name() const {
  return fmt::format("{}:{}", target->backend->name(), target->arch);
}

std::string Explanation::emit(const std::string& stage) const {
  if (stage == "ir") return ir_text;
  if (stage != "source" && stage != "asm" && stage != "layouts") {
    throw Error(ErrorCode::Type, "there is no stage `{}`", stage)
        .with_fix("ask for `ir`, `source`, `asm` or `layouts`");
  }
  if (!target) {
    throw Error(ErrorCode::Target, "the stage `{}` needs a target", stage)
        .with_fix("name one, such as `cpu` or `cuda:sm_90a`");
  }
  return target->backend->emit(ir_text, target->arch, stage);
}

std::string to_text(const Explanation& explanation) {
  std::string text = plan::to_text(explanation.report);
  const auto add_section = [&](std::string_view title, const std::vector<std::string>& lines) {
    if (lines.empty()) return;
    text += fmt::format("{}{}:\n", text.ends_with('\n') ? "" : "\n", title);
    for (const std::string& line : lines) text += fmt::format("  {}\n", line);
  };
  add_section("taken for want of arguments", explanation.stand_ins);
  if (explanation.target) {
    add_section("schedule for " + explanation.target_name(), explanation.schedule);
  }
  return text;
}

}  // namespace tilebound::launch

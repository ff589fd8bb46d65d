#include "runtime/language/lower.h"

#include <algorithm>

#include "runtime/ir/dead_code.h"
#include "runtime/ir/scalar_program.h"
#include "runtime/language/evaluator.h"
#include "runtime/language/memory.h"

namespace tilebound::language {
namespace {

using ir::Value;
using Kind = Parameter::Kind;

std::vector<int> batch_axes_of(const Kernel& kernel, size_t parameter) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(kernel.batch_axes); ++axis) {
    if ((kernel.batch_axes[axis] >> parameter & 1U) != 0) axes.push_back(axis);
  }
  return axes;
}

/// Declares the launch inputs, and gives each parameter its object.
class ParameterBinder {
 public:
  ParameterBinder(Emitter& emitter, const Bindings& bindings)
      : emitter_(emitter), bindings_(bindings) {}

  /// A launch on dense tensors whose lengths are all `kStandInSize`.
  std::vector<ir::Bits> stand_in_inputs;

  Object bind(const Kernel& kernel, size_t position) {
    const Parameter& parameter = kernel.parameters[position];
    emitter_.location = parameter.location;
    if (parameter.is_tensor()) return bind_tensor(parameter, batch_axes_of(kernel, position));
    if (parameter.kind == Kind::Const) return bind_constant(parameter);
    const bool is_index = parameter.kind == Kind::Index;
    return {Number{input(parameter.dtype, parameter.name, is_index ? kStandInSize : 0), is_index}};
  }

 private:
  Value input(ir::DType dtype, std::string name, ir::Bits stand_in) {
    stand_in_inputs.push_back(stand_in);
    return emitter_.input(dtype, std::move(name));
  }

  Object bind_tensor(const Parameter& parameter, std::vector<int> batch_axes) {
    const size_t number = emitter_.tensors.size();
    const ir::DType dtype =
        bindings_.dtypes.empty() ? parameter.dtype : bindings_.dtypes.at(number);
    if (!parameter.accepts(dtype)) {
      throw Error(ErrorCode::Type, "`{}` is `{}`, and was given a tensor of {}", parameter.name,
                  parameter.annotation(), ir::name_of(dtype));
    }

    ir::Tensor tensor{
        .name = parameter.name,
        .dtype = dtype,
        .kind = parameter.kind == Kind::In    ? ir::Tensor::Kind::In
                : parameter.kind == Kind::Out ? ir::Tensor::Kind::Out
                                              : ir::Tensor::Kind::InOut,
        .address = input(ir::DType::I64, parameter.name + ".address", 0),
        .storage = static_cast<int>(number),
        .location = parameter.location,
    };
    // The author's axes keep their numbers behind those of a batch.
    const auto name_of = [&, leading = std::ssize(batch_axes)](const char* member, int axis) {
      return axis < leading ? fmt::format("{}.batch_{}[{}]", parameter.name, member, axis)
                            : fmt::format("{}.{}[{}]", parameter.name, member, axis - leading);
    };
    for (int axis = 0; axis < parameter.rank; ++axis) {
      tensor.lengths.push_back(input(ir::DType::I64, name_of("shape", axis), kStandInSize));
    }
    for (int axis = 0; axis < parameter.rank; ++axis) {
      const int64_t dense = ir::lane_count(ir::Shape(parameter.rank - 1 - axis, kStandInSize));
      tensor.strides.push_back(input(ir::DType::I64, name_of("strides", axis), dense));
    }
    emitter_.tensors.push_back(std::move(tensor));
    emitter_.batch.add_parameter(emitter_, std::move(batch_axes));
    return make_view(whole_view(emitter_, static_cast<int>(number)));
  }

  Object bind_constant(const Parameter& parameter) {
    if (!bindings_.constants.empty())
      return from_constant(emitter_, bindings_.constants.at(constants_++));
    if (parameter.default_value) return from_constant(emitter_, *parameter.default_value);
    throw Error(ErrorCode::Type, "the `Const` parameter `{}` has no value", parameter.name)
        .with_fix("pass one, or give it a default");
  }

  Emitter& emitter_;
  const Bindings& bindings_;
  size_t constants_ = 0;
};

const Function& function_of(const Module& module, const Kernel& kernel) {
  for (const Statement& statement : module.definitions->statements) {
    if (statement.function && statement.function->name == kernel.name) return *statement.function;
  }
  fail_internally("the kernel is not one of the module's");
}

/// Contents are checked before any of the kernel's blocks runs, wherever the fact was stated.
void put_own_block_loops_last(ir::Program& program) {
  std::ranges::stable_partition(program.body.ops, [](const ir::Op& op) {
    return op.kind != ir::OpKind::BlockLoop || op.as<ir::Grid>().is_helper;
  });
}

}  // namespace

ir::Program lower_kernel(const Module& module, const Kernel& kernel, const Bindings& bindings) {
  ir::Program program{.name = kernel.name};
  Emitter emitter(program);
  ParameterBinder binder(emitter, bindings);
  Bindings complete = bindings;
  if (!complete.value_of) {
    complete.value_of = [&](const ir::Program& unfinished, Value value) {
      ir::Bits bits = 0;
      ir::ScalarProgram(unfinished, {value}).run(binder.stand_in_inputs, {&bits, 1});
      return static_cast<int64_t>(bits);
    };
  }

  Evaluator evaluator(emitter, *module.definitions, complete);
  try {
    const Function& function = function_of(module, kernel);
    Variables parameters;
    for (size_t k = 0; k < kernel.parameters.size(); ++k) {
      parameters[function.parameters[k].name] = binder.bind(kernel, k);
    }
    evaluator.run_function(evaluator.closure_of(function), std::move(parameters));
  } catch (Error& error) {
    evaluator.explain(error);
    throw;
  }
  put_own_block_loops_last(program);
  order_tensors(program);
  ir::remove_dead_code(program);
  return program;
}

}  // namespace tilebound::language

#include "runtime/launch/build/sample.h"

#include <algorithm>

namespace tilebound::launch {
namespace {

using Kind = language::Parameter::Kind;

/// Keeps a tensor of any rank within the limit on reach, and leaves alignment as it is.
constexpr int64_t kLongestStride = int64_t{1} << 28;

Sample::Tensor read_tensor(const Parameter& parameter, const tb_arg& argument) {
  const language::Parameter& declared = parameter.declared;
  if (argument.kind == TB_ARG_DEFAULT) return {};
  if (argument.kind == TB_ARG_DTYPE) return {to_public(read_dtype(parameter, argument.as.dtype))};
  const tb_tensor* tensor = argument.kind == TB_ARG_TENSOR ? argument.as.tensor : nullptr;
  if (tensor == nullptr || tensor->rank != parameter.rank ||
      (tensor->rank > 0 && tensor->shape == nullptr)) {
    throw Error(ErrorCode::Type, "`{}` takes a dtype, or a tensor of rank {}", declared.name,
                parameter.rank)
        .at(declared.location);
  }
  return {to_public(read_dtype(parameter, tensor->dtype)),
          {tensor->shape, tensor->shape + tensor->rank}};
}

}  // namespace

Sample::Sample(const Kernel& kernel, Arguments given, int64_t size)
    : arguments(given.begin(), given.end()) {
  check_count(kernel, given);
  arguments.resize(kernel.parameters.size(), tb_arg_default());
  std::vector<const Parameter*> parameters;
  for (size_t k = 0; k < arguments.size(); ++k) {
    const Parameter& parameter = kernel.parameters[k];
    if (parameter.declared.is_tensor()) {
      parameters.push_back(&parameter);
      tensors.push_back(read_tensor(parameter, arguments[k]));
    } else if (arguments[k].kind == TB_ARG_DEFAULT && !parameter.info.has_default &&
               parameter.kind != Kind::Const) {
      arguments[k] = tb_arg_int(parameter.kind == Kind::Index ? size : 0);
    }
  }

  const std::vector<Tensor> stated = tensors;
  for (size_t k = 0; k < tensors.size(); ++k) {
    const Parameter& parameter = *parameters[k];
    const auto rank = static_cast<size_t>(parameter.rank);
    Tensor& tensor = tensors[k];
    for (const Tensor& other : stated) {
      if (tensor.dtype == 0 && parameter.accepts(other.dtype)) tensor.dtype = other.dtype;
      if (tensor.shape.empty() && other.shape.size() == rank) tensor.shape = other.shape;
    }
    if (tensor.dtype == 0) tensor.dtype = to_public(parameter.declared.dtype);
    tensor.shape.resize(rank, size);
  }
}

BoundSample::BoundSample(const Kernel& kernel, const Sample& sample, const Choice& choice)
    : binding_(kernel, describe(kernel, sample), Purpose::Explain) {
  binding_.take(choice);
}

std::vector<tb_arg> BoundSample::describe(const Kernel& kernel, const Sample& sample) {
  descriptors_.reserve(sample.tensors.size());
  std::vector<tb_arg> arguments = sample.arguments;
  for (size_t k = 0; k < arguments.size(); ++k) {
    if (!kernel.parameters[k].declared.is_tensor()) continue;
    const Sample::Tensor& tensor = sample.tensors[descriptors_.size()];
    const size_t rank = tensor.shape.size();
    std::vector<int64_t>& sizes = sizes_.emplace_back(tensor.shape);
    sizes.resize(2 * rank);
    int64_t stride = 1;
    for (size_t step = 0; step < rank; ++step) {
      const size_t axis = rank - 1 - (tensor.is_transposed && step < 2 ? 1 - step : step);
      sizes[rank + axis] = stride;
      stride =
          std::min(stride * std::clamp<int64_t>(sizes[axis], 1, kLongestStride), kLongestStride);
    }
    descriptors_.push_back({.dtype = tensor.dtype,
                            .rank = static_cast<int32_t>(rank),
                            .shape = sizes.data(),
                            .strides = sizes.data() + rank,
                            .flags = TB_TENSOR_PLACEHOLDER});
    arguments[k] = tb_arg_tensor(&descriptors_.back());
  }
  return arguments;
}

}  // namespace tilebound::launch

#include "runtime/launch/binding.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/ir/arithmetic.h"

namespace tilebound::launch {
namespace {

using Kind = language::Parameter::Kind;

constexpr uint32_t kKnownFlags = TB_TENSOR_READ_ONLY | TB_TENSOR_PLACEHOLDER;
/// Placeholders stand this far apart, which is more than any tensor reaches.
constexpr uint64_t kPlaceholderSpacing = uint64_t{1} << 54;
/// No process has addresses this high, and below it a place cannot overflow.
constexpr uint64_t kAddressLimit = uint64_t{1} << 61;
constexpr std::array<int64_t, ir::kMaxRank> kCorner = {};

/// Says "`name` ...". Out of line, to keep the checks that lead here small.
template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(ErrorCode code, const Parameter& parameter,
                                                   fmt::format_string<Args...> format,
                                                   Args... args) {
  throw Error(code, "`{}` {}", parameter.declared.name, fmt::format(format, std::move(args)...))
      .at(parameter.declared.location);
}

std::string describe(const tb_arg& argument) {
  switch (argument.kind) {
    case TB_ARG_TENSOR: return "a tensor";
    case TB_ARG_INT: return std::to_string(argument.as.integer);
    case TB_ARG_UINT: return std::to_string(argument.as.unsigned_integer);
    case TB_ARG_FLOAT: return "the float " + language::to_string(argument.as.real);
    case TB_ARG_BOOL: return argument.as.boolean ? "True" : "False";
    case TB_ARG_DTYPE: return "a dtype";
    case TB_ARG_SHARE: return "a share, which must follow all the other arguments";
    default: return fmt::format("an argument of the unknown kind {}", argument.kind);
  }
}

[[noreturn, gnu::cold]] void refuse_kind(const Parameter& parameter, const tb_arg& argument,
                                         const char* wanted) {
  if (argument.kind == TB_ARG_DEFAULT) refuse(ErrorCode::Type, parameter, "has no argument");
  refuse(ErrorCode::Type, parameter, "takes {}, but was given {}", wanted, describe(argument));
}

[[noreturn, gnu::cold]] void refuse_range(const Parameter& parameter, const tb_arg& argument,
                                          ir::DType dtype) {
  refuse(ErrorCode::Type, parameter, "is {}, which does not fit {}", describe(argument),
         ir::name_of(dtype));
}

[[noreturn, gnu::cold]] void refuse_dtype(const Parameter& parameter, tb_dtype dtype) {
  if (!is_dtype(dtype)) refuse(ErrorCode::Type, parameter, "has the unknown dtype {}", dtype);
  refuse(ErrorCode::Type, parameter, "is {}, but its tensor has dtype {}",
         parameter.declared.annotation(), ir::name_of(from_public(dtype)));
}

ir::Bits read_integer(const Parameter& parameter, const tb_arg& argument, ir::DType dtype) {
  if (argument.kind == TB_ARG_BOOL) return argument.as.boolean ? 1 : 0;
  if (argument.kind != TB_ARG_INT && argument.kind != TB_ARG_UINT) {
    refuse_kind(parameter, argument, dtype == ir::DType::Bool ? "a bool" : "an integer");
  }
  const ir::Bits bits = argument.as.unsigned_integer;
  if (argument.kind == TB_ARG_INT && dtype == ir::DType::I64) return bits;
  const bool is_negative = argument.kind == TB_ARG_INT && argument.as.integer < 0;
  if (is_negative ? argument.as.integer < ir::lowest_of(dtype) : bits > ir::highest_of(dtype)) {
    refuse_range(parameter, argument, dtype);
  }
  return bits;
}

ir::Bits read_float(const Parameter& parameter, const tb_arg& argument, ir::DType dtype) {
  ir::Bits bits = 0;
  switch (argument.kind) {
    case TB_ARG_FLOAT:
      if (dtype == ir::DType::F32 && std::abs(argument.as.real) < 1e38) {
        return std::bit_cast<uint32_t>(static_cast<float>(argument.as.real));
      }
      bits = ir::from_double(dtype, argument.as.real);
      if (!std::isfinite(argument.as.real)) return bits;
      break;
    case TB_ARG_INT: bits = ir::convert(ir::DType::I64, dtype, argument.as.unsigned_integer); break;
    case TB_ARG_UINT:
      bits = ir::convert(ir::DType::U64, dtype, argument.as.unsigned_integer);
      break;
    case TB_ARG_BOOL: return ir::from_double(dtype, argument.as.boolean ? 1 : 0);
    default: refuse_kind(parameter, argument, "a number");
  }
  if (std::isinf(ir::to_double(dtype, bits))) refuse_range(parameter, argument, dtype);
  return bits;
}

ir::Bits read_scalar(const Parameter& parameter, const tb_arg& given) {
  const tb_arg& argument = given.kind == TB_ARG_DEFAULT ? parameter.info.default_value : given;
  const ir::DType dtype = parameter.declared.dtype;
  return parameter.kind == Kind::Scalar && ir::is_float(dtype)
             ? read_float(parameter, argument, dtype)
             : read_integer(parameter, argument, dtype);
}

/// Refuses a descriptor that has one of its rarer members set, unless that is allowed.
[[gnu::noinline]] void check_extras(const Parameter& parameter, const tb_tensor& tensor,
                                    Purpose purpose) {
  if ((tensor.flags & ~kKnownFlags) != 0 || tensor.reserved[0] != 0 || tensor.reserved[1] != 0) {
    refuse(ErrorCode::Type, parameter, "has a descriptor whose unused bits are not zero");
  }
  if ((tensor.flags & TB_TENSOR_READ_ONLY) != 0 && parameter.kind != Kind::In) {
    refuse(ErrorCode::Type, parameter, "is written, but its tensor is read-only");
  }
  if ((tensor.flags & TB_TENSOR_PLACEHOLDER) != 0 && purpose != Purpose::Explain) {
    refuse(ErrorCode::Type, parameter, "is a placeholder, which has no memory to run on");
  }
  if (tensor.bit_offset != 0 &&
      (tensor.bit_offset != 4 || !ir::is_packed(from_public(tensor.dtype)))) {
    refuse(ErrorCode::Type, parameter, "starts at bit {} of a byte", tensor.bit_offset);
  }
}

[[noreturn, gnu::cold]] void refuse_sizes(const Parameter& parameter, const View& view) {
  const std::string shape = to_tuple(view.lengths, view.rank);
  if (std::any_of(view.lengths, view.lengths + view.rank, [](int64_t n) { return n < 0; })) {
    refuse(ErrorCode::Type, parameter, "has a negative length: its shape is {}", shape);
  }
  refuse(ErrorCode::Limit, parameter,
         "has shape {} and strides {}, but lengths, strides and reach must be below 2^{}", shape,
         to_tuple(view.strides, view.rank), std::countr_zero<uint64_t>(ir::kSizeLimit));
}

[[noreturn, gnu::cold]] void refuse_address(const Parameter& parameter, uint64_t byte,
                                            const View& view) {
  if (byte == 0) {
    refuse(ErrorCode::Type, parameter, "has shape {}, but its data pointer is null",
           to_tuple(view.lengths, view.rank));
  }
  if (view.origin % view.width != 0) {
    throw Error(ErrorCode::Type, "`{}` is misaligned: its address {:#x} is no multiple of {}",
                parameter.declared.name, byte, view.width / 2)
        .at(parameter.declared.location)
        .with_fix(
            "pass a copy, such as PyTorch's `.clone()`; a tensor that is mapped from a file may "
            "start at any byte");
  }
  refuse(ErrorCode::Type, parameter, "at {:#x} reaches outside the address space", byte);
}

/// Copies the sizes, so that what is checked is what is launched.
void copy_sizes(const tb_tensor& tensor, int rank, int64_t* lengths, int64_t* strides) {
  const int64_t* const shape = tensor.shape;
  const int64_t* const given = tensor.strides;
  uint64_t dense = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int64_t length = lengths[axis] = shape[axis];
    strides[axis] = given != nullptr ? given[axis] : static_cast<int64_t>(dense);
    // It wraps only after a size that is past the limit.
    dense *= std::max<int64_t>(length, 1);
  }
}

/// Narrows the measured view of a whole tensor to the region that is in memory.
[[gnu::noinline]] void take_region(Binding::Tensor& bound, Binding& binding) {
  const tb_tensor& tensor = *bound.descriptor;
  View& view = bound.view;
  if (view.rank > 0 && (tensor.region->start == nullptr || tensor.region->shape == nullptr)) {
    refuse(ErrorCode::Type, *bound.parameter, "has a region with a null start or shape");
  }
  int64_t* const start = binding.regions.extend(2 * static_cast<size_t>(view.rank));
  int64_t* const lengths = std::copy_n(tensor.region->start, view.rank, start);
  std::copy_n(tensor.region->shape, view.rank, lengths);
  for (int axis = 0; axis < view.rank; ++axis) {
    if (start[axis] >= 0 && lengths[axis] >= 0 && lengths[axis] <= view.lengths[axis] - start[axis])
      continue;
    refuse(ErrorCode::Type, *bound.parameter,
           "has shape {}, in which no region starts at {} and has shape {}",
           to_tuple(view.lengths, view.rank), to_tuple(start, view.rank),
           to_tuple(lengths, view.rank));
  }
  // With nothing in memory any strides are true, and the whole tensor's pass the most facts.
  const bool is_empty = std::count(lengths, lengths + view.rank, 0) > 0;
  if (is_empty || tensor.strides == nullptr) {
    int64_t dense = 1;
    for (int axis = view.rank - 1; axis >= 0; --axis) {
      view.strides[axis] = dense;
      const int64_t length = std::max<int64_t>((is_empty ? view.lengths : lengths)[axis], 1);
      if (__builtin_mul_overflow(dense, length, &dense)) dense = ir::kSizeLimit;
    }
    if (!measure(view)) refuse_sizes(*bound.parameter, view);
  }
  view.lengths = lengths;
  measure(view);
  bound.start = start;
  binding.is_confined = true;
}

Share read_share(const tb_share* given) {
  if (given == nullptr) throw Error(ErrorCode::Type, "the share is null");
  const tb_share share = *given;
  if (share.index >= share.count) {
    throw Error(ErrorCode::Type, "there is no share {} of {}", share.index, share.count)
        .with_fix("count shares from 0");
  }
  if (share.weights == nullptr) {
    const auto fraction = [&](size_t k) {
      return static_cast<double>(k) / static_cast<double>(share.count);
    };
    return {share.axis, fraction(share.index), fraction(share.index + 1)};
  }
  // Every share sums in the same order, so one's end is exactly the next one's start.
  Share cut = {share.axis, 0, 0};
  double total = 0;
  for (size_t k = 0; k < share.count; ++k) {
    const double weight = share.weights[k];
    if (!std::isfinite(weight) || weight < 0) {
      throw Error(ErrorCode::Type, "the weight of share {} is {}", k, weight);
    }
    if (k == share.index) cut = {share.axis, total, total + weight};
    total += weight;
  }
  if (total == 0 || !std::isfinite(total)) {
    throw Error(ErrorCode::Type, "the weights of the shares add up to {}", total);
  }
  return {share.axis, cut.from / total, cut.to / total};
}

/// Returns the arguments before them.
[[gnu::noinline]] Arguments take_shares(Arguments arguments, Binding& binding) {
  for (; !arguments.empty() && arguments.back().kind == TB_ARG_SHARE;
       arguments = arguments.first(arguments.size() - 1)) {
    const Share share = read_share(arguments.back().as.share);
    if (share.axis >= ir::kMaxGridRank) {
      throw Error(ErrorCode::Type, "the share is of axis {}, which no grid has", share.axis);
    }
    if (std::ranges::count(binding.shares.items(), share.axis, &Share::axis) > 0) {
      throw Error(ErrorCode::Type, "two shares cut axis {} of the grid", share.axis);
    }
    binding.shares.push_back(share);
  }
  binding.is_confined = true;
  return arguments;
}

void bind_tensor(const Parameter& parameter, const tb_arg& argument, Purpose purpose,
                 Binding& binding) {
  if (argument.kind != TB_ARG_TENSOR) refuse_kind(parameter, argument, "a tensor");
  if (argument.as.tensor == nullptr) refuse(ErrorCode::Type, parameter, "has a null descriptor");
  const tb_tensor& tensor = *argument.as.tensor;
  if (!parameter.accepts(tensor.dtype)) refuse_dtype(parameter, tensor.dtype);
  const ir::DType dtype = from_public(tensor.dtype);
  const int rank = parameter.rank;
  if (tensor.rank != rank) {
    refuse(ErrorCode::Type, parameter, "is {}, but its tensor has rank {}",
           parameter.declared.annotation(), tensor.rank);
  }
  if (rank > 0 && tensor.shape == nullptr) refuse(ErrorCode::Type, parameter, "has a null shape");
  if ((tensor.flags | tensor.bit_offset | tensor.reserved[0] | tensor.reserved[1]) != 0 ||
      tensor.region != nullptr) {
    check_extras(parameter, tensor, purpose);
  }

  const size_t number = binding.tensors.size();
  binding.keys.push_back({dtype, static_cast<uint8_t>(number)});
  Binding::Tensor& bound = *binding.tensors.extend();
  bound.parameter = &parameter;
  bound.descriptor = &tensor;

  ir::Bits* inputs = binding.inputs.extend(1 + 2 * rank);
  auto* lengths = reinterpret_cast<int64_t*>(inputs + 1);
  copy_sizes(tensor, rank, lengths, lengths + rank);
  View& view = bound.view;
  const uint64_t byte = bound.is_placeholder() ? (number + 1) * kPlaceholderSpacing
                                               : reinterpret_cast<uintptr_t>(tensor.data);
  view.origin = 2 * byte + tensor.bit_offset / 4;
  view.lengths = lengths;
  view.strides = lengths + rank;
  view.rank = rank;
  view.width = parameter.widths[tensor.dtype];
  view.is_written = parameter.kind != Kind::In;
  if (!measure(view)) refuse_sizes(parameter, view);
  bound.start = kCorner.data();
  if (tensor.region != nullptr) [[unlikely]]
    take_region(bound, binding);

  if (byte - 1 >= kAddressLimit || (view.origin & (view.width - 1)) != 0 ||
      view.low > view.origin) {
    if (!view.is_empty) refuse_address(parameter, byte, view);
    // The prover takes every address to be sound, and nothing is reached through this one.
    view.origin = 0;
  }
  inputs[0] = view.address();
}

}  // namespace

void check_count(const Kernel& kernel, Arguments arguments) {
  if (arguments.size() <= kernel.parameters.size()) [[likely]]
    return;
  throw Error(ErrorCode::Type, "`{}` has {} parameters, but was given {} arguments",
              kernel.declared.name, kernel.parameters.size(), arguments.size())
      .at(kernel.declared.location);
}

ir::DType read_dtype(const Parameter& parameter, tb_dtype dtype) {
  if (!parameter.accepts(dtype)) refuse_dtype(parameter, dtype);
  return from_public(dtype);
}

compile::ConstantKey read_constant(const Parameter& parameter, const tb_arg& given) {
  using enum compile::ConstantKey::Kind;
  const tb_arg& argument = given.kind == TB_ARG_DEFAULT ? parameter.info.default_value : given;
  switch (argument.kind) {
    case TB_ARG_INT: return {Integer, argument.as.unsigned_integer};
    case TB_ARG_UINT: return {Integer, read_integer(parameter, argument, ir::DType::I64)};
    case TB_ARG_FLOAT: return {Real, std::bit_cast<uint64_t>(argument.as.real)};
    case TB_ARG_BOOL: return {Bool, argument.as.boolean ? 1U : 0U};
    case TB_ARG_DTYPE:
      if (is_dtype(argument.as.dtype)) {
        return {DType, static_cast<uint64_t>(from_public(argument.as.dtype))};
      }
      refuse(ErrorCode::Type, parameter, "is the unknown dtype {}", argument.as.dtype);
    case TB_ARG_DEFAULT:
      if (parameter.info.has_default) return {String, 0};
      [[fallthrough]];
    default: refuse_kind(parameter, argument, "a constant");
  }
}

void Binding::read(const Kernel& kernel, Arguments arguments, Purpose purpose) {
  static constexpr tb_arg kLeftOut = {TB_ARG_DEFAULT};
  is_confined = false;
  shares.clear();
  regions.clear();
  if (!arguments.empty() && arguments.back().kind == TB_ARG_SHARE) [[unlikely]]
    arguments = take_shares(arguments, *this);
  check_count(kernel, arguments);
  keys.clear();
  tensors.clear();
  constants.clear();
  open_constants.clear();
  inputs.clear();
  size_t position = 0;
  for (const Parameter& parameter : kernel.parameters) {
    const tb_arg& argument = position < arguments.size() ? arguments[position++] : kLeftOut;
    if (parameter.kind <= Kind::InOut) {
      bind_tensor(parameter, argument, purpose, *this);
    } else if (parameter.kind == Kind::Const) {
      if (argument.kind == TB_ARG_DEFAULT && parameter.tune_keys.size() > 1) {
        open_constants.push_back({&parameter, constants.size()});
      }
      constants.push_back(read_constant(parameter, argument));
    } else {
      inputs.push_back(read_scalar(parameter, argument));
    }
  }
  if (is_confined) [[unlikely]]
    confine();
}

void Binding::confine() {
  // A tile's size decides where a grid is cut and what a share touches, so no device has its own.
  open_constants.clear();
  for (const Tensor& tensor : tensors.items()) {
    const View whole = tensor.whole();
    inputs[reinterpret_cast<const ir::Bits*>(whole.lengths) - inputs.items().data() - 1] =
        whole.address();
  }
}

uint64_t Binding::size_class(const Kernel& kernel) const {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t word) {
    hash = (std::rotl(hash, 29) + word + 1) * 0x9e3779b97f4a7c15;
  };
  const auto magnitude = [](ir::Bits size) { return uint64_t(std::bit_width(size - 1)); };
  const ir::Bits* input = inputs.items().data();
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind <= Kind::InOut) {
      const int rank = parameter.rank;
      for (int axis = 1; axis <= rank; ++axis) {
        mix(2 * magnitude(input[axis]) + (input[axis] > 1 && input[rank + axis] == 1 ? 1 : 0));
      }
      input += 1 + 2 * rank;
    } else if (parameter.kind != Kind::Const) {
      if (parameter.kind == Kind::Index) mix(magnitude(*input));
      ++input;
    }
  }
  for (const compile::TensorKey& key : keys.items()) mix(static_cast<uint64_t>(key.dtype));
  for (const compile::ConstantKey& key : constants.items()) mix(key.bits);
  for (const OpenConstant& open : open_constants.items()) mix(open.number);
  if (is_confined) mix(shares.size());
  return hash;
}

}  // namespace tilebound::launch

#include "runtime/language/batch.h"

#include <algorithm>
#include <numeric>

#include "runtime/language/emitter.h"
#include "runtime/language/module.h"

namespace tilebound::language {
namespace {

using enum ir::OpKind;
using ir::Value;

Error too_many_axes(std::string_view what, const std::string& name) {
  return Error(ErrorCode::Limit, "{} `{}` would have more than {} axes with those of the batch",
               what, name, ir::kMaxRank);
}

}  // namespace

Kernel Kernel::batched(uint64_t along) const {
  if (along == 0) {
    throw Error(ErrorCode::Type, "a batch of `{}` needs a tensor that is not shared", name)
        .at(location);
  }
  Kernel result = *this;
  result.batch_axes.insert(result.batch_axes.begin(), along);
  for (size_t k = 0; k < parameters.size(); ++k) {
    Parameter& parameter = result.parameters[k];
    if ((along >> k & 1U) != 0) {
      if (++parameter.rank <= ir::kMaxRank) continue;
      throw too_many_axes("the tensor", parameter.name).at(parameter.location);
    }
    if (parameter.is_tensor() && parameter.kind != Parameter::Kind::In) {
      throw Error(ErrorCode::Type, "`{}` is written, so the members of a batch cannot share it",
                  parameter.name)
          .at(parameter.location);
    }
  }
  return result;
}

std::span<const int> Batch::axes_of(int tensor) const {
  return tensor < std::ssize(axes_by_tensor_) ? axes_by_tensor_[tensor] : std::span<const int>();
}

void Batch::add_parameter(Emitter& emitter, std::vector<int> axes) {
  const ir::Tensor& tensor = emitter.tensors.back();
  for (size_t k = 0; k < axes.size(); ++k) {
    if (axes[k] >= std::ssize(axes_)) axes_.resize(axes[k] + 1);
    Value& length = axes_[axes[k]].length;
    const Value own = tensor.lengths[k];
    if (!length) length = own;
    if (length == own) continue;
    const std::vector<std::string>& names = emitter.program().names;
    ir::Message message = {.text = "the tensors of a batch differ in its length",
                           .labels = {names[length.id], names[own.id]},
                           .source = ir::Message::Source::Derived};
    emitter.require(emitter.binary(Equal, length, own), {length, own}, std::move(message));
  }
  axes_by_tensor_.push_back(std::move(axes));
}

void Batch::widen_scratch(Emitter& emitter) {
  if (axes_.empty()) return;
  ir::Tensor& tensor = emitter.tensors.back();
  if (tensor.lengths.size() + axes_.size() > ir::kMaxRank) {
    throw too_many_axes("the tensor", tensor.name);
  }
  Value stride = emitter.integer(1);
  for (const Value length : tensor.lengths) stride = emitter.binary(Mul, stride, length);
  if (ir::is_packed(tensor.dtype)) {
    // No two members may meet in a byte.
    stride = emitter.binary(Add, stride, emitter.binary(Mod, stride, emitter.integer(2)));
  }
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    tensor.lengths.insert(tensor.lengths.begin(), axis->length);
    tensor.strides.insert(tensor.strides.begin(), stride);
    stride = emitter.binary(Mul, stride, axis->length);
  }
  axes_by_tensor_.resize(emitter.tensors.size());
  std::vector<int>& axes = axes_by_tensor_.back();
  axes.resize(axes_.size());
  std::iota(axes.begin(), axes.end(), 0);
}

Value Batch::keeps_alignment(Emitter& emitter, int tensor, int64_t bytes) const {
  const ir::Tensor& subject = emitter.tensors[tensor];
  const Value elements =
      emitter.integer(std::max<int64_t>(8 * bytes / ir::bits_of(subject.dtype), 1));
  Value keeps = emitter.boolean(true);
  for (int k = 0; k < rank_of(tensor); ++k) {
    const Value is_alone = emitter.binary(LessEqual, subject.lengths[k], emitter.integer(1));
    const Value remainder = emitter.binary(Mod, subject.strides[k], elements);
    keeps = emitter.both(
        keeps, emitter.either(is_alone, emitter.binary(Equal, remainder, emitter.integer(0))));
  }
  return keeps;
}

std::vector<Value> Batch::enter_block(Emitter& emitter, ir::Grid& grid) {
  axes_in_grid_ = std::min(axes_.size(), ir::kMaxGridRank - grid.ranges.size());
  for (size_t k = 0; k < axes_.size(); ++k) {
    const std::string name = axes_.size() == 1 ? "member" : fmt::format("member[{}]", k);
    axes_[k].range = emitter.range(name, emitter.integer(0), axes_[k].length, emitter.integer(1));
    if (k < axes_in_grid_) {
      grid.ranges.insert(grid.ranges.begin() + static_cast<ptrdiff_t>(k), axes_[k].range);
    }
  }
  if (grid.condition) {
    grid.ranges[0].count = emitter.select(grid.condition, grid.ranges[0].count, emitter.integer(0));
  }
  const std::vector<Value> coordinates = emitter.enter(std::vector<ir::Type>(grid.ranges.size()));
  for (size_t k = 0; k < axes_.size(); ++k) {
    axes_[k].coordinate = k < axes_in_grid_ ? coordinates[k] : emitter.enter({ir::Type{}})[0];
    emitter.suggest_name(axes_[k].coordinate, axes_[k].range.name);
  }
  return {coordinates.begin() + static_cast<ptrdiff_t>(axes_in_grid_), coordinates.end()};
}

ir::Region Batch::leave_block(Emitter& emitter) {
  for (size_t k = axes_.size(); k-- > axes_in_grid_;) {
    emitter.add_around(emitter.leave(), For, {}, {}, axes_[k].range);
  }
  return emitter.leave();
}

void Batch::place(Emitter& emitter, ir::Access& access) const {
  const ir::Tensor& tensor = emitter.tensors[access.tensor];
  const std::span<const int> axes = axes_of(access.tensor);
  for (size_t k = axes.size(); k-- > 0;) {
    const ir::Bound bound = {.start = axes_[axes[k]].coordinate,
                             .lower = emitter.integer(0),
                             .upper = tensor.lengths[k]};
    access.axes.insert(access.axes.begin(), {bound, tensor.strides[k]});
  }
  if (access.axes.size() > ir::kMaxRank) throw too_many_axes("this view of", tensor.name);
}

}  // namespace tilebound::language

#include "runtime/plan/rewriter.h"

#include <algorithm>

#include "runtime/ir/dead_code.h"

namespace tilebound::plan {

Rewriter::Rewriter(const ir::Program& source)
    : source_(source),
      result_{.name = source.name},
      builder_(result_),
      values_(source.types.size()) {}

ir::Program Rewriter::run() {
  for (const ir::Value input : source_.body.arguments) {
    bind(input, builder_.input(source_.type_of(input).dtype, source_.names[input.id]));
  }
  enter(nullptr);
  rewrite_ops(source_.body);
  for (const ir::Value value : source_.body.yields) result_.body.yields.push_back(mapped(value));
  result_.tensors = source_.tensors;
  for (ir::Tensor& tensor : result_.tensors) {
    tensor.address = mapped(tensor.address);
    tensor.lengths = mapped(tensor.lengths);
    tensor.strides = mapped(tensor.strides);
  }
  if (!scratch_.empty()) insert_scratch();
  ir::remove_dead_code(result_);
  return std::move(result_);
}

int Rewriter::add_scratch(ir::Tensor tensor) {
  tensor.kind = ir::Tensor::Kind::Scratch;
  tensor.storage = static_cast<int>(source_.tensors.size() + scratch_.size());
  return scratch_.emplace_back(std::move(tensor)).storage;
}

void Rewriter::insert_scratch() {
  std::vector<ir::Tensor>& tensors = result_.tensors;
  const auto shared = std::ranges::find(tensors, ir::Tensor::Kind::Shared, &ir::Tensor::kind);
  const auto place = static_cast<int>(shared - tensors.begin());
  const auto old_count = static_cast<int>(tensors.size());
  const auto renumber = [&](int& number) {
    if (number < place) return;
    number += number < old_count ? static_cast<int>(scratch_.size()) : place - old_count;
  };
  tensors.insert(shared, scratch_.begin(), scratch_.end());
  for (ir::Tensor& tensor : tensors) renumber(tensor.storage);
  ir::for_each_op(result_.body, [&](ir::Op& op) {
    if (ir::is_access(op.kind)) renumber(op.as<ir::Access>().tensor);
  });
}

ir::Op Rewriter::translate(const ir::Op& op) const {
  ir::Op translated{
      .kind = op.kind, .operands = op.operands, .attribute = op.attribute, .location = op.location};
  ir::for_each_operand(translated, [&](ir::Value& value) {
    value = mapped(value);
    if (value) return;
    throw Error(ErrorCode::Type, "the host computes only scalars, and this needs a tile")
        .at(op.location)
        .with_fix("compute it from sizes and parameters");
  });
  return translated;
}

void Rewriter::add(const ir::Op& op, ir::Op translated) {
  if (ir::is_pure(op.kind) && op.results.size() == 1 && op.regions.empty()) {
    bind(op.result(), builder_.pure(op.kind, std::move(translated.operands),
                                    source_.type_of(op.result()), std::move(translated.attribute)));
    return;
  }
  for (const ir::Region& region : op.regions) {
    open(op, region);
    rewrite_ops(region);
    translated.regions.push_back(close(region));
  }
  builder_.location = op.location;
  bind(op.results, builder_.add(op.kind, std::move(translated.operands), types_of(op.results),
                                std::move(translated.attribute), std::move(translated.regions)));
}

std::vector<ir::Value> Rewriter::open(const ir::Op& owner, const ir::Region& region,
                                      const std::vector<ir::Type>& extra) {
  std::vector<ir::Type> types = types_of(region.arguments);
  types.insert(types.end(), extra.begin(), extra.end());
  std::vector<ir::Value> arguments = builder_.open(types);
  bind(region.arguments, arguments);
  enter(&owner);
  arguments.erase(arguments.begin(), arguments.begin() + std::ssize(region.arguments));
  return arguments;
}

void Rewriter::rewrite_ops(const ir::Region& region) {
  for (const ir::Op& op : region.ops) {
    builder_.location = op.location;
    rewrite(op);
  }
}

ir::Region Rewriter::close(const ir::Region& region, const std::vector<ir::Value>& extra) {
  std::vector<ir::Value> yields = mapped(region.yields);
  yields.insert(yields.end(), extra.begin(), extra.end());
  return builder_.close(std::move(yields), mapped(region.leave));
}

std::vector<ir::Value> Rewriter::mapped(const std::vector<ir::Value>& values) const {
  std::vector<ir::Value> replacements;
  for (const ir::Value value : values) replacements.push_back(mapped(value));
  return replacements;
}

void Rewriter::bind(ir::Value value, ir::Value replacement) {
  values_[value.id] = replacement;
  if (replacement) builder_.suggest_name(replacement, source_.names[value.id]);
}

void Rewriter::bind(const std::vector<ir::Value>& values,
                    const std::vector<ir::Value>& replacements) {
  for (size_t k = 0; k < values.size(); ++k) bind(values[k], replacements[k]);
}

std::vector<ir::Type> Rewriter::types_of(const std::vector<ir::Value>& values) const {
  std::vector<ir::Type> types;
  for (const ir::Value value : values) types.push_back(source_.type_of(value));
  return types;
}

}  // namespace tilebound::plan

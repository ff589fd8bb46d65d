#include "backends/cpu/block.h"

#include "backends/llvm/arithmetic.h"

namespace tilebound::cpu {

Block::Block(const Schedule& schedule, llvm::Function& function, Val slots, Val arena)
    : schedule(schedule), isa(schedule.isa), code(function), arena_address_(arena) {
  int64_t next = 0;
  const auto take_slot = [&](Element element) {
    return code.load(code.advance(slots, Element::I64, code.integer(next++)), element);
  };
  for (const ir::Tensor& tensor : schedule.program.tensors) {
    const Element address = ir::is_packed(tensor.dtype) ? Element::I64 : Element::Pointer;
    tensors_.push_back(tensor.kind == ir::Tensor::Kind::Shared ? Val{} : take_slot(address));
  }
  for (const ir::Value argument : schedule.program.body.arguments) {
    define(argument, llvm::from_bits(type_of(argument).dtype, take_slot(Element::I64)));
  }
}

Val Block::scalar(ir::Value value) {
  if (const auto known = scalars_.find(value.id); known != scalars_.end()) return known->second;
  const ir::Op* op = definition(value);
  ensure(op != nullptr, "a scalar is used before it is known");
  if (op->kind == ir::OpKind::Constant) {
    return code.constant(llvm::element_of(type_of(value).dtype), op->as<ir::Literal>().bits);
  }
  ensure(ir::is_elementwise(op->kind), "a scalar is used before it can be computed");
  std::vector<Val> operands;
  for (const ir::Value operand : op->operands) operands.push_back(scalar(operand));
  return apply(*op, operands);
}

void Block::forget(const ir::Region& region) {
  for (const ir::Op& op : region.ops) {
    for (const ir::Value result : op.results) scalars_.erase(result.id);
  }
}

Val Block::apply(const ir::Op& elementwise, std::span<const Val> operands) const {
  return llvm::apply(elementwise.kind, type_of(elementwise.operands.back()).dtype,
                     type_of(elementwise.result()).dtype, operands, isa.hardware);
}

const Buffer* Block::buffer_of(ir::Value tile) const {
  const auto found = buffers_.find(tile.id);
  return found == buffers_.end() ? nullptr : &found->second;
}

void Block::define(ir::Value tile, const Buffer& buffer) {
  arena.keep_until(buffer, last_use(tile));
  buffers_[tile.id] = buffer;
}

Buffer Block::allocate(const ir::Type& type, const ir::Shape& room) {
  return arena.allocate(type, room, step);
}

Val Block::address(const Buffer& buffer, Val index) {
  const Val start = code.advance(arena_address_, Element::I8, code.integer(buffer.allocation));
  return code.advance(start, llvm::stored_element_of(buffer.type.dtype), index + buffer.offset);
}

void Block::allocate_shared_tensors() {
  ir::for_each_op(current().op->regions[0], [&](const ir::Op& op) {
    if (!ir::is_access(op.kind) || tensors_[op.as<ir::Access>().tensor]) return;
    const int number = op.as<ir::Access>().tensor;
    const ir::Tensor& tensor = schedule.program.tensors[number];
    ir::Shape shape;
    for (const ir::Value length : tensor.lengths)
      shape.push_back(scalar(length).constant().value());
    const Val start =
        address(arena.allocate({tensor.dtype, shape}, shape, current().last), code.integer(0));
    tensors_[number] = ir::is_packed(tensor.dtype) ? cast(start, Element::I64) * 2 : start;
  });
}

Box Block::box(const ir::Shape& shape, const Demand& demand) {
  const auto side = [&](const std::vector<ir::Value>& values, int64_t own, auto outermost) {
    if (values.empty() || !values[0]) return code.integer(own);
    Val bound = scalar(values[0]);
    for (size_t k = 1; k < values.size(); ++k) bound = outermost(bound, scalar(values[k]));
    return bound;
  };
  Box box;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.push_back({side(demand[axis].firsts, 0, llvm::lesser),
                   side(demand[axis].ends, shape[axis], llvm::greater)});
  }
  return box;
}

void Block::advance_to(const ir::Op& op) {
  while (schedule.timeline.steps[++step].op != &op) continue;
  free_the_dead();
}

void Block::advance_to(const ir::Region& region) {
  while (schedule.timeline.steps[++step].ending != &region) continue;
  free_the_dead();
}

void Block::free_the_dead() {
  arena.free_before(step);
  turned.clear();
}

void Block::note(const std::string& what) {
  report += fmt::format("  line {}: {}\n", current().op->location.line, what);
}

}  // namespace tilebound::cpu

// The lanes of every value of a program, while it is interpreted.
#pragma once

#include <span>
#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::debug {

/// Each value owns one `Bits` for each of its lanes, in row-major order.
class Values {
 public:
  /// Throws `limit` where the program's tiles add up to more than the interpreter holds.
  explicit Values(const ir::Program& program);

  std::span<ir::Bits> operator[](ir::Value value) {
    return {lanes_.data() + starts_[value.id], lanes_.data() + starts_[value.id + 1]};
  }
  ir::Bits& scalar(ir::Value value) { return lanes_[starts_[value.id]]; }
  int64_t integer(ir::Value value) { return static_cast<int64_t>(scalar(value)); }
  /// Lane `number` of a tile. A scalar stands in every lane.
  ir::Bits lane(ir::Value value, int64_t number) {
    const std::span<ir::Bits> all = (*this)[value];
    return all[all.size() == 1 ? 0 : number];
  }
  const ir::Type& type_of(ir::Value value) const { return program_.types[value.id]; }

  /// Assigns all at once, so that a loop may swap the values it carries.
  void assign(std::span<const ir::Value> to, std::span<const ir::Value> from);

 private:
  const ir::Program& program_;
  std::vector<size_t> starts_;
  std::vector<ir::Bits> lanes_;
  std::vector<ir::Bits> in_transit_;
};

/// Walks the lanes of a tile in row-major order:
///     for (Lane lane(shape); lane.exists(); lane.advance()) ...
class Lane {
 public:
  explicit Lane(const ir::Shape& shape) : shape_(shape), index_(shape.size()) {}

  bool exists() const { return exists_; }
  int64_t number() const { return number_; }
  int64_t operator[](int axis) const { return index_[axis]; }
  std::span<const int64_t> index() const { return index_; }

  void advance() {
    ++number_;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      if (++index_[axis] < shape_[axis]) return;
      index_[axis] = 0;
    }
    exists_ = false;
  }

 private:
  const ir::Shape& shape_;
  std::vector<int64_t> index_;
  int64_t number_ = 0;
  bool exists_ = true;
};

}  // namespace tilebound::debug

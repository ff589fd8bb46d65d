// The part of a matrix that one rank holds on its device, and how ranks pass parts to each other.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <tilebound.hpp>

namespace spread {

using Extents = tb::Tensor::Extents;

inline tb::Region intersection(const tb::Region& a, const tb::Region& b) {
  tb::Region both = {{0, 0}, {0, 0}};
  for (const int axis : {0, 1}) {
    both.start[axis] = std::max(a.start[axis], b.start[axis]);
    const int64_t end = std::min(a.start[axis] + a.shape[axis], b.start[axis] + b.shape[axis]);
    both.shape[axis] = std::max<int64_t>(end - both.start[axis], 0);
  }
  return both;
}

/// Each rank's `own`, by rank.
inline std::vector<tb::Region> of_every_rank(const tb::Region& own) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  using Plain = std::array<int64_t, 4>;
  const Plain mine = {own.start[0], own.start[1], own.shape[0], own.shape[1]};
  std::vector<Plain> plain(ranks);
  MPI_Allgather(mine.data(), 4, MPI_INT64_T, plain.data(), 4, MPI_INT64_T, MPI_COMM_WORLD);
  std::vector<tb::Region> all;
  all.reserve(plain.size());
  for (const Plain& each : plain) all.push_back({{each[0], each[1]}, {each[2], each[3]}});
  return all;
}

/// `Element` has the bits of one of `dtype`.
template <typename Element>
class HeldMatrix {
 public:
  HeldMatrix(const tb::Device& device, tb_dtype dtype, const Extents& shape, tb::Region held)
      : held_(std::move(held)),
        buffer_(device.allocate(held_.size() * sizeof(Element))),
        tensor_(tb::Tensor(buffer_.data(), dtype, held_.shape, {}, device.info().memory)
                    .as_region_of(shape, held_.start)) {}

  const tb::Tensor& tensor() const { return tensor_; }

  /// From a function of the row and the column in the whole matrix.
  template <typename Function>
  void fill(Function value_at) const {
    std::vector<Element> values;
    for (int64_t row = 0; row < held_.shape[0]; ++row) {
      for (int64_t column = 0; column < held_.shape[1]; ++column) {
        values.push_back(value_at(held_.start[0] + row, held_.start[1] + column));
      }
    }
    write(held_, values);
  }

  std::vector<Element> read(const tb::Region& part) const {
    std::vector<Element> values(part.size());
    for_each_row(part, [&](size_t first, size_t bytes, size_t offset) {
      buffer_.read(&values[first], bytes, offset);
    });
    return values;
  }

  void write(const tb::Region& part, const std::vector<Element>& values) const {
    for_each_row(part, [&](size_t first, size_t bytes, size_t offset) {
      buffer_.write(&values[first], bytes, offset);
    });
  }

 private:
  template <typename Move>
  void for_each_row(const tb::Region& part, Move move) const {
    for (int64_t row = 0; row < part.shape[0] && part.shape[1] > 0; ++row) {
      const int64_t place =
          (part.start[0] + row - held_.start[0]) * held_.shape[1] + part.start[1] - held_.start[1];
      move(row * part.shape[1], part.shape[1] * sizeof(Element), place * sizeof(Element));
    }
  }

  tb::Region held_;
  tb::Buffer buffer_;
  tb::Tensor tensor_;
};

/// Brings each rank what it wants from those that wrote it. Regions alone decide who talks to whom,
/// so it exchanges a halo of any depth as well as it gathers a result.
class Exchange {
 public:
  /// Every rank makes one at the same time.
  Exchange(const tb::Region& written, const tb::Region& wanted) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    const std::vector<tb::Region> all_written = of_every_rank(written);
    const std::vector<tb::Region> all_wanted = of_every_rank(wanted);
    for (int peer = 0; peer < static_cast<int>(all_written.size()); ++peer) {
      const Message outgoing = {peer, intersection(written, all_wanted[peer])};
      const Message incoming = {peer, intersection(all_written[peer], wanted)};
      if (outgoing.part.size() > 0) outgoing_.push_back(outgoing);
      if (incoming.part.size() > 0) incoming_.push_back(incoming);
    }
  }

  void operator()(const HeldMatrix<float>& from, const HeldMatrix<float>& to) const {
    const auto is_in_place = [&](const Message& m) { return m.peer == rank_ && &from == &to; };
    std::vector<std::vector<float>> sent;
    std::vector<MPI_Request> requests;
    for (const Message& message : outgoing_) {
      if (is_in_place(message)) continue;
      const std::vector<float>& values = sent.emplace_back(from.read(message.part));
      MPI_Isend(values.data(), static_cast<int>(values.size()), MPI_FLOAT, message.peer, 0,
                MPI_COMM_WORLD, &requests.emplace_back());
    }
    for (const Message& message : incoming_) {
      if (is_in_place(message)) continue;
      std::vector<float> values(message.part.size());
      MPI_Recv(values.data(), static_cast<int>(values.size()), MPI_FLOAT, message.peer, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      to.write(message.part, values);
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

 private:
  struct Message {
    int peer;
    tb::Region part;
  };

  int rank_ = 0;
  std::vector<Message> outgoing_;
  std::vector<Message> incoming_;
};

}  // namespace spread

// What each thread of a wave computes, loads and stores.
#include <cmath>
#include <cstring>

#include "backends/sim/wave.h"
#include "plugins/sdk/print.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::Register;
using ir::Bits;
using ir::DType;

Bits read_element(DType dtype, const void* place) {
  uint64_t raw = 0;
  std::memcpy(&raw, place, ir::bytes_of(dtype));
  return ir::from_memory(dtype, raw);
}

/// The dtype in which `ir::apply` does the arithmetic of a 32-bit integer.
DType widened(DType dtype) {
  return dtype == DType::I32 ? DType::I64 : dtype == DType::U32 ? DType::U64 : dtype;
}

}  // namespace

void Wave::compute(const Instruction& instruction, Threads active) {
  const std::vector<Register>& operands = instruction.operands;
  const ir::OpKind operation = instruction.operation;
  const DType result = dtype_of(instruction.results[0]);
  const bool is_cast = operation == ir::OpKind::Cast || operation == ir::OpKind::Bitcast;
  const DType from = is_cast ? dtype_of(operands.back()) : widened(dtype_of(operands.back()));
  const DType to = is_cast ? result : widened(result);
  const Bits* a = values_of(operands[0]);
  const Bits* b = values_of(operands[operands.size() / 2]);
  const Bits* c = values_of(operands.back());
  Bits* values = values_of(instruction.results[0]);

  // Most values are the same in neighbouring threads, and those are computed once.
  std::optional<std::array<Bits, 3>> last;
  Bits value = 0;
  for_each_thread(active, [&](int thread) {
    if (!last || (*last)[0] != a[thread] || (*last)[1] != b[thread] || (*last)[2] != c[thread]) {
      last = {a[thread], b[thread], c[thread]};
      value = ir::apply(operation, from, to, a[thread], b[thread], c[thread]);
      if (to != result) value = ir::from_memory(result, value);
    }
    values[thread] = value;
  });
}

void Wave::shuffle(const Instruction& instruction) {
  std::array<Bits, 64> before{};
  std::copy_n(values_of(instruction.operands[0]), size(), before.begin());
  for_each_thread(all_, [&](int thread) {
    const int64_t source = instruction.code == Code::Shuffle
                               ? static_cast<int64_t>(values_of(instruction.operands[1])[thread])
                               : thread ^ instruction.immediate;
    if (source < 0 || source >= size()) {
      throw Error(ErrorCode::Internal, "stray shuffle: thread {} asks thread {} of a wave of {}",
                  thread, source, size());
    }
    values_of(instruction.results[0])[thread] = before[source];
  });
}

void Wave::execute_in_thread(const Instruction& instruction, int thread) {
  const auto give = [&](Bits value) { values_of(instruction.results[0])[thread] = value; };
  const auto give_low_bits = [&](uint64_t raw) {
    give(ir::from_memory(dtype_of(instruction.results[0]), raw));
  };
  switch (instruction.code) {
    case Code::Constant: return give(instruction.immediate);
    case Code::Parameter:
      return give_low_bits(block_.launch.value_of(block_.recipe.slots.at(instruction.immediate)));
    case Code::ThreadId: return give(first_thread_ % block_.recipe.threads + thread);
    case Code::BlockId:
      return give(block_.id.at(instruction.immediate) + (instruction.immediate == 0 ? rank_ : 0));
    case Code::ClusterSize: return give(block_.agents.blocks);
    case Code::BlockCount: return give(block_.count);
    case Code::HasTensorMap:
      return give(block_.can_follow(block_.recipe.tensor_maps.at(instruction.immediate)));
    case Code::Copy: return give(values_of(instruction.operands[0])[thread]);
    case Code::Lookup:
      return give_low_bits(block_.kernel.tables.at(instruction.immediate)
                               .at(values_of(instruction.operands[0])[thread]));
    case Code::Pack: return give(pack(instruction, thread));
    case Code::FmaPairs:
    case Code::AndXor:
    case Code::PickBytes: return give(compute_words(instruction, thread));
    case Code::Unpack:
      return give_low_bits(values_of(instruction.operands[0])[thread] >>
                           (instruction.immediate * ir::bits_of(dtype_of(instruction.results[0]))));
    case Code::Load:
    case Code::Store:
    case Code::Atomic: return access(instruction, thread);
    case Code::Fault:
    case Code::Print: return send_message(instruction, thread);
    case Code::InitSignal:
    case Code::Arrive:
    case Code::ArriveInCluster:
    case Code::HoldForChunks: return signal(instruction, thread);
    case Code::CopyChunk: return copy_chunk(instruction, thread);
    case Code::CopyBox:
      for (int rank = 0; rank < block_.agents.blocks; ++rank) {
        if (instruction.is_multicast || rank == rank_) copy_box(instruction, thread, rank);
      }
      return;
    default: fail_internally("`sim` does not know this instruction");
  }
}

Bits Wave::pack(const Instruction& instruction, int thread) {
  const int bits = ir::bits_of(instruction.element);
  Bits word = 0;
  for (size_t k = instruction.operands.size(); k-- > 0;) {
    const Register part = instruction.operands[k];
    const Bits element = ir::convert(dtype_of(part), instruction.element, values_of(part)[thread]);
    word = (word << bits) | (element & ((Bits{1} << bits) - 1));
  }
  return word;
}

Bits Wave::compute_words(const Instruction& instruction, int thread) {
  const auto in = [&](size_t k) { return values_of(instruction.operands[k])[thread]; };
  if (instruction.code == Code::AndXor) return (in(0) & in(1)) ^ in(2);
  Bits word = 0;
  if (instruction.code == Code::PickBytes) {
    for (int byte = 0; byte < 4; ++byte) {
      const int64_t pick = instruction.immediate >> (4 * byte) & 7;
      word |= ((in(1) << 32 | in(0)) >> (8 * pick) & 0xff) << (8 * byte);
    }
    return word;
  }
  for (const int shift : {0, 16}) {
    const auto half = [&](size_t k) {
      return ir::to_double(instruction.element, in(k) >> shift & 0xffff);
    };
    word |= ir::from_double(instruction.element, std::fma(half(0), half(1), half(2))) << shift;
  }
  return word;
}

void Wave::access(const Instruction& instruction, int thread) {
  const std::span<const Register> values = instruction.code == Code::Store
                                               ? std::span(instruction.operands).subspan(1)
                                               : std::span(instruction.results);
  const DType dtype = dtype_of(values[0]);
  const int bytes = ir::bytes_of(dtype);
  const Use use = instruction.code == Code::Load    ? Use::Load
                  : instruction.code == Code::Store ? Use::Store
                                                    : Use::Atomic;
  const Accessor who = accessor(instruction, thread, use);
  const uint64_t address = address_in(instruction, thread);
  const int all_bytes = bytes * static_cast<int>(values.size());
  std::byte* place = instruction.space == gpu::Space::Global
                         ? block_.memory.reach_global(who, instruction.tensor, address, all_bytes)
                         : block_.memory.reach_shared(who, address, all_bytes);
  if (instruction.code == Code::Atomic) {
    const Bits old = read_element(dtype, place);
    const Bits updated =
        ir::apply_atomic(instruction.atomic, dtype, old, values_of(instruction.operands[1])[thread],
                         values_of(instruction.operands.back())[thread]);
    std::memcpy(place, &updated, bytes);
    values_of(values[0])[thread] = old;
    return;
  }
  for (const Register value : values) {
    if (instruction.code == Code::Load) {
      values_of(value)[thread] = read_element(dtype, place);
    } else {
      std::memcpy(place, &values_of(value)[thread], bytes);
    }
    place += bytes;
  }
}

void Wave::send_message(const Instruction& instruction, int thread) {
  const ir::Message& message = block_.kernel.messages.at(instruction.message);
  std::vector<DType> dtypes;
  std::vector<Bits> values;
  for (const Register operand : instruction.operands) {
    dtypes.push_back(dtype_of(operand));
    values.push_back(values_of(operand)[thread]);
  }
  if (instruction.code == Code::Print) return sdk::print_line(message, dtypes, values);
  const int64_t rank = instruction.immediate;
  ensure(rank <= ir::kMaxGridRank && std::ssize(values) - rank <= ir::kMaxFaultValues,
         "a fault has more values than its record");
  sdk::Fault fault{block_.launch.program_id, static_cast<uint64_t>(message.site)};
  std::copy_n(values.begin(), rank, fault.coordinates);
  std::copy(values.begin() + rank, values.end(), fault.values);
  block_.launch.device.report_fault(fault);
}

}  // namespace tilebound::sim

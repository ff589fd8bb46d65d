#include "backends/sim/wave.h"

#include <bit>
#include <cstring>

#include "plugins/sdk/print.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using ir::Bits;
using ir::DType;

template <typename Visit>
void for_each_thread(uint64_t threads, const Visit& visit) {
  for (; threads != 0; threads &= threads - 1) visit(std::countr_zero(threads));
}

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

Wave::Wave(BlockState& block, int number)
    : block_(block),
      number_(number),
      all_(~Threads{0} >> (64 - block.wave_size)),
      registers_(block.kernel.dtypes.size() * block.wave_size) {}

void Wave::restart() { frames_.assign(1, {&block_.kernel.body, 0, all_, false}); }

const Instruction* Wave::resume() {
  while (!frames_.empty()) {
    Frame& frame = frames_.back();
    const bool is_at_end = frame.next == frame.list->size();
    if (frame.active == 0 || (is_at_end && !frame.repeats)) {
      frames_.pop_back();
      continue;
    }
    if (is_at_end) {
      if (frame.list->empty()) throw Error(ErrorCode::Internal, "deadlock: a loop has no body");
      frame.next = 0;
    }
    const Instruction& instruction = (*frame.list)[frame.next++];
    try {
      if (!execute(instruction, frame.active)) return &instruction;
    } catch (Error& error) {
      throw std::move(error).at(instruction.location);
    }
  }
  return nullptr;
}

/// Returns false where the wave must wait.
bool Wave::execute(const Instruction& instruction, Threads active) {
  const Threads enabled = instruction.when ? where(instruction.when, active) : active;
  switch (instruction.code) {
    case Code::If: branch(instruction, active); break;
    case Code::Loop: frames_.push_back({&instruction.body, 0, active, true}); break;
    case Code::Break:
    case Code::Return: leave(enabled, instruction.code == Code::Break); break;
    case Code::Compute: compute(instruction, enabled); break;
    case Code::Shuffle:
    case Code::ShuffleXor:
      require_whole_wave(enabled, "shuffle");
      shuffle(instruction);
      break;
    case Code::Barrier:
      require_whole_wave(enabled, "barrier");
      if (instruction.scope == gpu::Scope::Block) return false;
      block_.memory.pass_wave_barrier(number_);
      break;
    case Code::HasFaulted:
      require_whole_wave(enabled, "test for a fault");
      std::fill_n(values_of(instruction.results[0]), block_.wave_size, block_.had_faulted);
      return false;
    case Code::Load:
    case Code::Atomic:
      for (const Register result : instruction.results) {
        for_each_thread(active & ~enabled, [&](int thread) { values_of(result)[thread] = 0; });
      }
      [[fallthrough]];
    default: for_each_thread(enabled, [&](int thread) { execute_in_thread(instruction, thread); });
  }
  return true;
}

Wave::Threads Wave::where(Register condition, Threads among) {
  const Bits* values = values_of(condition);
  Threads holding = 0;
  for_each_thread(among, [&](int thread) { holding |= Threads{values[thread] != 0} << thread; });
  return holding;
}

void Wave::branch(const Instruction& instruction, Threads active) {
  const Threads taken = where(instruction.operands[0], active);
  frames_.push_back({&instruction.otherwise, 0, active & ~taken, false});
  frames_.push_back({&instruction.body, 0, taken, false});
}

void Wave::leave(Threads leaving, bool only_loop) {
  for (size_t depth = frames_.size(); depth-- > 0;) {
    frames_[depth].active &= ~leaving;
    if (only_loop && frames_[depth].repeats) return;
  }
}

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
  std::copy_n(values_of(instruction.operands[0]), block_.wave_size, before.begin());
  for_each_thread(all_, [&](int thread) {
    const int64_t source = instruction.code == Code::Shuffle
                               ? static_cast<int64_t>(values_of(instruction.operands[1])[thread])
                               : thread ^ instruction.immediate;
    if (source < 0 || source >= block_.wave_size) {
      throw Error(ErrorCode::Internal, "stray shuffle: thread {} asks thread {} of a wave of {}",
                  thread, source, block_.wave_size);
    }
    values_of(instruction.results[0])[thread] = before[source];
  });
}

void Wave::require_whole_wave(Threads active, std::string_view what) const {
  if (active == all_) return;
  throw Error(ErrorCode::Internal, "divergence: only the threads {:#x} of wave {} reach a {}",
              active, number_, what);
}

void Wave::execute_in_thread(const Instruction& instruction, int thread) {
  const auto give = [&](Bits value) { values_of(instruction.results[0])[thread] = value; };
  const auto give_low_bits = [&](uint64_t raw) {
    give(ir::from_memory(dtype_of(instruction.results[0]), raw));
  };
  switch (instruction.code) {
    case Code::Constant: return give(instruction.immediate);
    case Code::Parameter: return give_low_bits(block_.parameters.at(instruction.immediate));
    case Code::ThreadId: return give(number_ * block_.wave_size + thread);
    case Code::BlockId: return give(block_.id.at(instruction.immediate));
    case Code::Copy: return give(values_of(instruction.operands[0])[thread]);
    case Code::Pack: return give(pack(instruction, thread));
    case Code::Unpack:
      return give_low_bits(values_of(instruction.operands[0])[thread] >>
                           (instruction.immediate * ir::bits_of(dtype_of(instruction.results[0]))));
    case Code::Load:
    case Code::Store:
    case Code::Atomic: return access(instruction, thread);
    case Code::Fault:
    case Code::Print: return send_message(instruction, thread);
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

void Wave::access(const Instruction& instruction, int thread) {
  const std::span<const Register> values = instruction.code == Code::Store
                                               ? std::span(instruction.operands).subspan(1)
                                               : std::span(instruction.results);
  const DType dtype = dtype_of(values[0]);
  const int bytes = ir::bytes_of(dtype);
  auto* place = static_cast<std::byte*>(
      block_.memory.reach(instruction, number_ * block_.wave_size + thread,
                          values_of(instruction.operands[0])[thread] + instruction.immediate,
                          bytes * static_cast<int>(values.size())));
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
  sdk::Fault fault{block_.program_id, static_cast<uint64_t>(message.site)};
  std::copy_n(values.begin(), rank, fault.coordinates);
  std::copy(values.begin() + rank, values.end(), fault.values);
  block_.device.report_fault(fault);
}

}  // namespace tilebound::sim

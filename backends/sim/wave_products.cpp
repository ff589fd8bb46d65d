// Matrix instructions, with the lanes that `gpu::MatrixForm` gives. An operand is held as rows
// along its free axis, each with the whole contracted one. A group product is computed at once, for
// this wave's 16 rows, and its registers and shared bytes are off limits until it is awaited.
#include <cmath>
#include <cstring>

#include "backends/sim/wave.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::kChunkBytes;
using gpu::Register;
using ir::DType;

constexpr int kWaveThreads = 32;
constexpr int kWaveRows = 16;

int depth_of(DType element) { return gpu::kProductBytes / ir::bytes_of(element); }

double value_of_element(DType element, uint64_t raw) {
  constexpr uint64_t kBelowTf32 = (1 << 13) - 1;
  return ir::to_double(element,
                       ir::from_memory(element, element == DType::F32 ? raw & ~kBelowTf32 : raw));
}

size_t addend_count(const gpu::Instruction& product) {
  return product.form.has_addend ? product.results.size() : 0;
}

Error in_flight(Register value, std::string_view what) {
  return {ErrorCode::Internal, "unawaited product: register {} {}", value.id, what};
}

}  // namespace

void Wave::store_matrices(const Instruction& instruction) {
  ensure(size() == kWaveThreads, "matrix instructions need waves of 32");
  for (size_t matrix = 0; matrix + 1 < instruction.operands.size(); ++matrix) {
    for (int thread = 0; thread < kWaveThreads; ++thread) {
      for (int half = 0; half < 2; ++half) {
        int row = thread / 4;
        int column = thread % 4 * 2 + half;
        if (instruction.transposes) std::swap(row, column);
        const uint64_t start = address_in(instruction, static_cast<int>(8 * matrix) + row);
        ensure(start % kChunkBytes == 0, "a row of a matrix is no chunk");
        const auto element =
            static_cast<uint16_t>(operand(instruction, matrix + 1, thread) >> 16 * half);
        std::memcpy(block_.memory.reach_shared(accessor(instruction, thread, Use::Store),
                                               start + column * sizeof element, sizeof element),
                    &element, sizeof element);
      }
    }
  }
}

void Wave::load_matrices(const Instruction& instruction) {
  ensure(size() == kWaveThreads, "matrix instructions need waves of 32");
  for (size_t matrix = 0; matrix < instruction.results.size(); ++matrix) {
    std::array<std::array<uint16_t, 8>, 8> rows;
    for (int row = 0; row < 8; ++row) {
      const int thread = static_cast<int>(8 * matrix) + row;
      std::memcpy(rows[row].data(),
                  block_.memory.reach_shared(accessor(instruction, thread, Use::Load),
                                             address_in(instruction, thread), kChunkBytes),
                  kChunkBytes);
    }
    for (int thread = 0; thread < kWaveThreads; ++thread) {
      const auto element = [&](int along) -> ir::Bits {
        return instruction.transposes ? rows[along][thread / 4] : rows[thread / 4][along];
      };
      values_of(instruction.results[matrix])[thread] =
          element(thread % 4 * 2) | element(thread % 4 * 2 + 1) << 16;
    }
  }
}

/// Its free axis has 8 lanes for each of the `halves`, among which the words alternate.
std::vector<double> Wave::unpack_operand(const Instruction& product,
                                         std::span<const Register> words, int halves) {
  const int bits = ir::bits_of(product.element);
  const int per_word = std::max(32 / bits, 1);
  const int depth = depth_of(product.element);
  ensure(std::ssize(words) * kWaveThreads * per_word == 8 * halves * depth,
         "a product's operand has the wrong number of registers");
  std::vector<double> lanes(8 * halves * depth);
  for (int word = 0; word < std::ssize(words); ++word) {
    for (int thread = 0; thread < kWaveThreads; ++thread) {
      const int row = thread / 4 + 8 * (word % halves);
      for (int part = 0; part < per_word; ++part) {
        const uint64_t raw = values_of(words[word])[thread] >> (bits * part);
        const bool is_nan =
            product.element == DType::F32 && std::isnan(ir::to_double(DType::F32, raw));
        lanes[row * depth + per_word * (4 * (word / halves) + thread % 4) + part] =
            is_nan ? NAN : value_of_element(product.element, raw);
      }
    }
  }
  return lanes;
}

/// The lanes `first <= lane < first + count` of the free axis.
std::vector<double> Wave::read_operand(const Instruction& product, Register address,
                                       const gpu::SharedOperand& form, int first, int count) {
  const int bytes = ir::bytes_of(product.element);
  const int depth = depth_of(product.element);
  const int per_chunk = kChunkBytes / bytes;
  const int64_t start = static_cast<int64_t>(values_of(address)[0]) + form.offset;
  ensure(
      std::count(values_of(address), values_of(address) + size(), values_of(address)[0]) == size(),
      "the threads of a group product name different operands");
  ensure(form.has_rows_along_k || bytes == 2, "only 16-bit operands may be transposed");
  if (start / form.row_bytes % 8 != 0) {
    throw Error(ErrorCode::Internal, "false alignment: a product reads from shared byte {}", start);
  }

  Accessor who = accessor(product, 0, Use::Load);
  who.touch.first = block_.agents.products_of(number_);
  who.touch.stamp = committed_batches_;
  who.touch.needs_fence = false;
  std::vector<double> lanes(count * depth);
  const auto read_chunk = [&](int lane, int k, int64_t plain, int lane_step) {
    const int64_t place = gpu::swizzled(start + plain, form.row_bytes);
    const std::byte* chunk = block_.memory.reach_shared(who, place, kChunkBytes);
    if (!block_.memory.history_at(who.rank, place).is_fenced(Use::Store, clock_)) {
      throw Error(ErrorCode::Internal, "missing fence: a product reads shared byte {}", place);
    }
    for (int part = 0; part < per_chunk; ++part) {
      uint64_t raw = 0;
      std::memcpy(&raw, chunk + part * bytes, bytes);
      lanes[lane * depth + k + part * lane_step] = value_of_element(product.element, raw);
    }
  };
  for (int lane = 0; lane < count; lane += form.has_rows_along_k ? 1 : per_chunk) {
    for (int k = 0; k < depth; k += form.has_rows_along_k ? per_chunk : 1) {
      const int64_t across = int64_t{first + lane} * bytes;
      if (form.has_rows_along_k) {
        read_chunk(lane, k, int64_t{first + lane} * form.row_bytes + k * bytes, 1);
      } else {
        const int64_t panel = across / form.row_bytes * form.panel_bytes;
        read_chunk(lane, k, k * form.row_bytes + across % form.row_bytes + panel, depth);
      }
    }
  }
  return lanes;
}

/// Gives one thread one of its results.
void Wave::add_products(const Instruction& product, int result, int thread,
                        std::span<const double> row, const double* column) {
  const DType dtype = dtype_of(product.results[0]);
  double sum = product.form.has_addend ? ir::to_double(dtype, operand(product, result, thread)) : 0;
  for (size_t k = 0; k < row.size(); ++k) sum += row[k] * column[k];
  values_of(product.results[result])[thread] =
      ir::is_float(dtype) ? ir::from_double(dtype, sum)
                          : ir::from_memory(dtype, static_cast<int64_t>(sum));
}

void Wave::accumulate(const Instruction& product, const std::vector<double>& a,
                      const std::vector<double>& b) {
  ensure(size() == kWaveThreads, "matrix instructions need waves of 32");
  const int depth = depth_of(product.element);
  ensure(product.results.size() * kWaveThreads * depth * depth == a.size() * b.size(),
         "a product has the wrong number of results");
  for (int result = 0; result < std::ssize(product.results); ++result) {
    for (int thread = 0; thread < kWaveThreads; ++thread) {
      const int row = thread / 4 + 8 * (result / 2 % 2);
      const int column = 8 * (result / 4) + 2 * (thread % 4) + result % 2;
      add_products(product, result, thread, std::span(a).subspan(row * depth, depth),
                   &b[column * depth]);
    }
  }
}

std::vector<double> Wave::unpack_amd_operand(const Instruction& product,
                                             std::span<const Register> words) {
  const bool is_replicated = product.form.family == gpu::MatrixFamily::Wmma;
  const int bits = ir::bits_of(product.element);
  const int per_word = std::max(32 / bits, 1);
  const int depth = product.form.depth;
  const int count = is_replicated ? depth : depth / 4;
  ensure(std::ssize(words) * per_word == count,
         "a product's operand has the wrong number of registers");
  std::vector<double> lanes(kWaveRows * depth);
  for (int i = 0; i < count; ++i) {
    const ir::Bits* word = values_of(words[i / per_word]);
    for (int thread = 0; thread < size(); ++thread) {
      ensure(!is_replicated || word[thread] == word[thread % 16],
             "the halves of a wave hold different operands");
      const uint64_t raw = word[thread] >> (bits * (i % per_word));
      lanes[thread % 16 * depth + (is_replicated ? 0 : thread / 16 * count) + i] =
          ir::to_double(product.element, ir::from_memory(product.element, raw));
    }
  }
  return lanes;
}

void Wave::amd_product(const Instruction& instruction) {
  const bool is_wmma = instruction.form.family == gpu::MatrixFamily::Wmma;
  const auto results = static_cast<int>(instruction.results.size());
  ensure(size() == (is_wmma ? 32 : 64) && results * size() == kWaveRows * kWaveRows,
         "a product has the wrong wave, or the wrong number of results");
  const auto words = std::span(instruction.operands).subspan(addend_count(instruction));
  const std::vector<double> a = unpack_amd_operand(instruction, words.first(words.size() / 2));
  const std::vector<double> b = unpack_amd_operand(instruction, words.last(words.size() / 2));
  const int depth = instruction.form.depth;
  for (int result = 0; result < results; ++result) {
    for (int thread = 0; thread < size(); ++thread) {
      const int group = thread / 16;
      const int row = is_wmma                             ? 2 * result + group
                      : instruction.element == DType::F64 ? 4 * result + group
                                                          : 4 * group + result;
      add_products(instruction, result, thread, std::span(a).subspan(row * depth, depth),
                   &b[thread % 16 * depth]);
    }
  }
}

void Wave::wave_product(const Instruction& instruction) {
  if (instruction.form.family != gpu::MatrixFamily::Mma) return amd_product(instruction);
  const auto words = std::span(instruction.operands).subspan(addend_count(instruction));
  const int halves = instruction.element == DType::F64 ? 1 : 2;
  const size_t b_words = words.size() / (halves + 1);
  accumulate(instruction, unpack_operand(instruction, words.first(words.size() - b_words), halves),
             unpack_operand(instruction, words.last(b_words), 1));
}

void Wave::group_product(const Instruction& instruction) {
  const gpu::MatrixForm& form = instruction.form;
  const auto rest = std::span(instruction.operands).subspan(addend_count(instruction));
  const auto a_words = rest.first(form.a.row_bytes == 0 ? rest.size() - 1 : 0);
  ensure(!form.has_addend || std::equal(instruction.results.begin(), instruction.results.end(),
                                        instruction.operands.begin()),
         "a group product's results are not its addend");
  for (const Register value :
       std::span(instruction.operands).first(addend_count(instruction) + a_words.size())) {
    if (register_states_[value.id].is_fenced) continue;
    throw Error(ErrorCode::Internal, "missing fence: register {} enters a product", value.id);
  }
  for (const Register value : a_words) {
    RegisterState& state = register_states_[value.id];
    if (state.written_by_batch != 0) throw in_flight(value, "is an operand of another");
    state.read_by_batch = committed_batches_ + 1;
  }
  for (const Register value : instruction.results) {
    register_states_[value.id] = {.written_by_batch = committed_batches_ + 1, .is_fenced = true};
  }
  const int first_row = first_thread_ % gpu::kWaveGroupThreads / kWaveThreads * kWaveRows;
  const int columns = 2 * static_cast<int>(instruction.results.size());
  accumulate(instruction,
             a_words.empty() ? read_operand(instruction, rest[0], form.a, first_row, kWaveRows)
                             : unpack_operand(instruction, a_words, 2),
             read_operand(instruction, rest.back(), form.b, 0, columns));
}

void Wave::await_products(const Instruction& instruction) {
  awaited_batches_ =
      std::max<int64_t>(awaited_batches_, committed_batches_ - instruction.immediate);
  clock_.learn(block_.agents.products_of(number_), awaited_batches_);
  for (const Register value : instruction.operands) {
    uint32_t& batch = register_states_.at(value.id).written_by_batch;
    if (batch > awaited_batches_) throw in_flight(value, "is freed before its batch ends");
    batch = 0;
  }
}

/// For every instruction of a kernel that has group products.
void Wave::note_registers(const Instruction& instruction) {
  if (instruction.code == Code::GroupProduct || instruction.code == Code::AwaitProducts) return;
  for (const Register value : instruction.operands) {
    RegisterState& state = register_states_[value.id];
    if (instruction.code == Code::FenceProducts) {
      state.is_fenced = true;
    } else if (state.written_by_batch != 0) {
      throw in_flight(value, "is read");
    }
  }
  for (const Register value : instruction.results) {
    RegisterState& state = register_states_[value.id];
    // An instruction that defines a register, on a later trip, gives a new one.
    if (instruction.code == Code::Copy &&
        (state.written_by_batch != 0 || state.read_by_batch > awaited_batches_)) {
      throw in_flight(value, "is written");
    }
    state = {};
  }
}

}  // namespace tilebound::sim

#include "frontend_api/cli/arguments.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "frontend_api/cli/failure.h"
#include "frontend_api/cli/npy.h"

namespace tilebound::cli {
namespace {

constexpr size_t kPieceBytes = 1 << 20;

/// 0 for a dtype that is not a float of whole bytes.
int mantissa_bits(tb_dtype dtype) {
  switch (dtype) {
    case TB_F64: return 52;
    case TB_F32: return 23;
    case TB_F16: return 10;
    case TB_BF16: return 7;
    case TB_F8E4M3: return 3;
    case TB_F8E5M2: return 2;
    default: return 0;
  }
}

/// Gives floats a random sign and a magnitude in [0.5, 1), and 4-bit elements random bits. Wider
/// integers stay 0, which is a valid index.
void fill_with_noise(std::string& bytes, tb_dtype dtype, std::mt19937_64& random) {
  const int mantissa = mantissa_bits(dtype);
  const int bits = tb_dtype_bits(dtype);
  if (bits == 4) std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  if (mantissa == 0) return;
  const uint64_t bias = (uint64_t{1} << (bits - mantissa - 2)) - 1;
  const uint64_t random_bits = (uint64_t{1} << (bits - 1)) | ((uint64_t{1} << mantissa) - 1);
  for (size_t at = 0; at < bytes.size(); at += bits / 8) {
    const uint64_t element = (random() & random_bits) | ((bias - 1) << mantissa);
    std::memcpy(&bytes[at], &element, bits / 8);
  }
}

}  // namespace

Arguments::Arguments(const tb::Kernel& kernel, const std::vector<Operand>& operands,
                     tb::Device device, Contents contents)
    : device_(std::move(device)), args_(kernel.param_count()) {
  for (const Operand& operand : operands) {
    args_[operand.index] = operand.value;
    if (!operand.is_tensor()) continue;
    Storage& storage = operand.type ? create(*operand.type, contents) : read(operand);
    if (operand.is_written) storage.destination = operand.path;
    args_[operand.index] = tb::arg(storage.tensor);
    types_[operand.name] = storage.type;
  }
}

Arguments::Storage& Arguments::allocate(const ArrayType& type) {
  tb::Buffer buffer = device_ ? device_.allocate(type.byte_count()) : tb::Buffer();
  tb::Tensor tensor(buffer.data(), type.dtype, type.shape, type.strides(),
                    device_ ? device_.info().memory : tb_memory{},
                    device_ ? 0 : TB_TENSOR_PLACEHOLDER);
  return storage_.emplace_back(Storage{type, buffer, tensor});
}

Arguments::Storage& Arguments::create(const ArrayType& type, Contents contents) {
  Storage& storage = allocate(type);
  const size_t total = storage.buffer.size();
  std::string piece(std::min(kPieceBytes, total), '\0');
  std::mt19937_64 random(storage_.size());
  if (contents == Contents::Noise) fill_with_noise(piece, type.dtype, random);
  for (size_t offset = 0; offset < total; offset += kPieceBytes) {
    storage.buffer.write(piece.data(), std::min(kPieceBytes, total - offset), offset);
  }
  return storage;
}

Arguments::Storage& Arguments::read(const Operand& operand) {
  NpyReader reader(operand.path, operand.file_dtype);
  const std::filesystem::path source = identity_of(operand.path);
  for (Storage& storage : storage_) {
    if (storage.source != source) continue;
    if (storage.type.dtype == reader.type().dtype) return storage;
    throw wrong_call(fmt::format("{} is given with two dtypes", operand.path));
  }
  Storage& storage = allocate(reader.type());
  storage.source = source;
  if (device_) {
    reader.read([&](size_t offset, std::string_view piece) {
      storage.buffer.write(piece.data(), piece.size(), offset);
    });
  }
  return storage;
}

std::map<std::string, ArrayType> Arguments::save() const {
  std::map<std::string, ArrayType> saved;
  std::list<Replacement> files;
  std::string piece;
  for (const Storage& storage : storage_) {
    if (storage.destination.empty()) continue;
    Replacement& file = files.emplace_back(storage.destination);
    file.write(npy_header(storage.type));
    for (size_t offset = 0; offset < storage.buffer.size(); offset += kPieceBytes) {
      piece.resize(std::min(kPieceBytes, storage.buffer.size() - offset));
      storage.buffer.read(piece.data(), piece.size(), offset);
      file.write(piece);
    }
    file.flush();
    saved[storage.destination] = storage.type;
  }
  for (Replacement& file : files) file.commit();
  return saved;
}

}  // namespace tilebound::cli

#include "plugins/conformance/specimen.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "plugins/conformance/session.h"

namespace tilebound::conformance {
namespace {

constexpr uint8_t kPattern = 0x5B;
/// The most that a plan tells apart. Keeping to it lets one variant serve both fences.
constexpr int64_t kAlignmentBits = 16 * 8;

int64_t page_size() { return sysconf(_SC_PAGESIZE); }

int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// In elements from the one at position (0, ..., 0).
std::vector<int64_t> offsets_of(const TensorSpec& spec) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets) {
      for (int64_t at = 0; at < spec.shape[axis]; ++at) {
        finer.push_back(offset + at * spec.strides.at(axis));
      }
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace

Specimen::Specimen(std::string name, const TensorSpec& spec, uint64_t seed,
                   const tb::Device& device, Fence fence)
    : name_(std::move(name)),
      spec_(spec),
      bits_(tb_dtype_bits(spec.dtype)),
      positions_(offsets_of(spec)) {
  const auto [lowest, highest] = positions_.empty() ? std::ranges::minmax_result<int64_t>{0, -1}
                                                    : std::ranges::minmax(positions_);
  const int64_t span = round_up((spec.skew + highest - lowest + 1) * bits_, kAlignmentBits);
  const int64_t margin = page_size() * 8;
  const int64_t whole = round_up(span, margin) + 2 * margin;
  const bool is_on_host = device.info().memory.kind == TB_MEMORY_HOST;
  const int64_t start = !is_on_host ? margin : fence == Fence::Below ? 0 : whole - span;
  origin_ = start + (spec.skew - lowest) * bits_;
  for (int64_t& position : positions_) position = origin_ + position * bits_;

  initial_.assign(whole / 8, kPattern);
  const Elements elements = make_elements(spec, seed);
  for (size_t k = 0; k < elements.size(); ++k) put(initial_, k, elements[k]);

  tensor_ = {.data = place(device) + origin_ / 8,
             .dtype = spec.dtype,
             .rank = static_cast<int32_t>(spec.shape.size()),
             .shape = spec.shape.data(),
             .strides = spec.strides.data(),
             .memory = device.info().memory,
             .bit_offset = static_cast<uint32_t>(origin_ % 8)};
}

uint8_t* Specimen::place(const tb::Device& device) {
  if (device.info().memory.kind != TB_MEMORY_HOST) {
    buffer_ = device.allocate(initial_.size());
    buffer_.write(initial_.data(), initial_.size());
    return static_cast<uint8_t*>(buffer_.data());
  }
  const size_t size = initial_.size() + 2 * page_size();
  void* mapping = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  pages_.reset(static_cast<uint8_t*>(mapping) + page_size(),
               [=](uint8_t*) { munmap(mapping, size); });
  mprotect(pages_.get(), initial_.size(), PROT_READ | PROT_WRITE);
  std::ranges::copy(initial_, pages_.get());
  return pages_.get();
}

uint64_t Specimen::get(const Image& image, size_t element) const {
  const int64_t position = positions_[element];
  if (bits_ == 4) return image[position / 8] >> position % 8 & 0xF;
  uint64_t value = 0;
  std::memcpy(&value, &image[position / 8], bits_ / 8);
  return value;
}

void Specimen::put(Image& image, size_t element, uint64_t value) const {
  const int64_t position = positions_[element];
  if (bits_ == 4) value = (image[position / 8] & 0xF0 >> position % 8) | value << position % 8;
  std::memcpy(&image[position / 8], &value, (bits_ + 7) / 8);
}

Elements Specimen::read_back(bool may_change) const {
  Image image(initial_.size());
  if (buffer_) {
    buffer_.read(image.data(), image.size());
  } else {
    std::memcpy(image.data(), pages_.get(), image.size());
  }

  Elements elements;
  Image allowed = initial_;
  for (size_t k = 0; k < positions_.size(); ++k) {
    put(allowed, k, elements.emplace_back(get(image, k)));
    if (!may_change && elements[k] != get(initial_, k)) {
      throw Verdict{Outcome::Failed, describe(k) + " was written, and must not be"};
    }
  }
  const int64_t byte = std::ranges::mismatch(image, allowed).in1 - image.begin();
  expect(byte == std::ssize(image), "a store went outside `{}`, to byte {} from its address", name_,
         byte - origin_ / 8);
  return elements;
}

std::string Specimen::describe(size_t element) const {
  std::string index;
  for (size_t axis = spec_.shape.size(); axis-- > 0; element /= spec_.shape[axis]) {
    index = fmt::format("{}{}{}", element % spec_.shape[axis], index.empty() ? "" : ", ", index);
  }
  return fmt::format("{}[{}]", name_, index);
}

}  // namespace tilebound::conformance

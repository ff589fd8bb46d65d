// A tensor on a device, laid out so that an access outside it shows.
//
// Every byte around and between its elements holds a pattern. A stray store changes that, and a
// stray load finds a large number where the language promises 0. In host memory an inaccessible
// page adjoins one end, which also catches a load whose value is thrown away.
#pragma once

#include <tilebound.hpp>

#include "plugins/conformance/elements.h"

namespace tilebound::conformance {

class Specimen {
 public:
  /// The end that lies against the page.
  enum class Fence : uint8_t { Below, Above };

  Specimen(std::string name, const TensorSpec& spec, uint64_t seed, const tb::Device& device,
           Fence fence);

  const tb_tensor& tensor() const { return tensor_; }

  /// Fails the check if a bit changed that is not an element's, or an element's unless
  /// `may_change`.
  Elements read_back(bool may_change) const;
  /// Such as "y[3, 0]".
  std::string describe(size_t element) const;

 private:
  using Image = std::vector<uint8_t>;

  uint64_t get(const Image& image, size_t element) const;
  void put(Image& image, size_t element, uint64_t value) const;
  uint8_t* place(const tb::Device& device);

  std::string name_;
  const TensorSpec& spec_;
  int bits_;
  std::vector<int64_t> positions_;  ///< Of each element in the image, in bits.
  int64_t origin_ = 0;              ///< Likewise, of the one at position (0, ..., 0).
  Image initial_;
  std::shared_ptr<uint8_t> pages_;
  tb::Buffer buffer_;
  tb_tensor tensor_{};
};

}  // namespace tilebound::conformance

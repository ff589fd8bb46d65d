// From the arguments of a Python call to those of a launch.
#pragma once

#include <vector>

#include "frontend_api/python/native/tensor_import.h"

namespace tilebound::python {

/// What `tb.share` gives. It points into itself, so it stays where it is.
struct HeldShare {
  HeldShare(size_t index, size_t count, std::vector<double> given, size_t axis)
      : weights(std::move(given)),
        share{index, count, weights.empty() ? nullptr : weights.data(), axis} {}
  HeldShare(const HeldShare&) = delete;
  HeldShare& operator=(const HeldShare&) = delete;

  const std::vector<double> weights;
  const tb_share share;
};

/// Borrows the Python values, which must outlive it. Only what C cannot be given is refused here;
/// whether the arguments suit the kernel is for the runtime to say.
class Arguments {
 public:
  /// `positional` is a tuple; `named` is a dict, or null.
  Arguments(const tb::Kernel& kernel, nb::handle positional, nb::handle named);

  tb::Args get() const { return args_; }
  /// Null for a parameter that was left out.
  nb::handle value(size_t index) const { return slots_[index].value; }
  /// What was given as `share=`, or null.
  nb::handle shares() const { return shares_; }
  const StreamSource& stream_source() const { return stream_source_; }
  tb_stream stream() const { return stream_; }

 private:
  struct Slot {
    nb::handle value;
    ValueKind kind;
    ValueKind storage_kind;
    ImportedTensor tensor;
  };

  void place_named(const tb::Kernel& kernel, nb::handle named);
  void add_shares(nb::handle shares);
  void convert(const char* name, size_t index);

  std::vector<Slot> slots_;  ///< One for each parameter.
  std::vector<tb_arg> args_;
  nb::handle shares_;
  StreamSource stream_source_;
  tb_stream stream_ = nullptr;
};

}  // namespace tilebound::python

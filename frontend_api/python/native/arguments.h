// From the arguments of a Python call to those of a launch.
#pragma once

#include <vector>

#include "frontend_api/python/native/tensor_import.h"

namespace tilebound::python {

/// Borrows the Python values, which must outlive it. Only what C cannot be given is refused here;
/// whether the arguments suit the kernel is for the runtime to say.
class Arguments {
 public:
  /// `positional` is a tuple; `named` is a dict, or null.
  Arguments(const tb::Kernel& kernel, nb::handle positional, nb::handle named);

  tb::Args get() const { return args_; }
  /// Null for a parameter that was left out.
  nb::handle value(size_t index) const { return slots_[index].value; }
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
  void convert(const char* name, size_t index);

  std::vector<Slot> slots_;  ///< One for each parameter.
  std::vector<tb_arg> args_;
  StreamSource stream_source_;
  tb_stream stream_ = nullptr;
};

}  // namespace tilebound::python

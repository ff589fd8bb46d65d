// The XLA FFI handler behind `tb.jax_call`. It runs on XLA's threads, and never takes the GIL.
//
// A call has two attributes. "kernel" names an entry of the registry. "arguments" holds an
// `EncodedArgument` for each parameter, where the kind `TB_ARG_TENSOR` stands for the next operand.
// A written tensor's operand is its result too, and a scalar's operand has rank 0.
//
// Only XLA's C header is used, and only what each of its versions has in the same place. So one
// build serves jaxlibs that are older and newer than the header.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <xla/ffi/api/c_api.h>

#include <cfenv>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "frontend_api/python/native/frameworks.h"

namespace tilebound::python {
namespace {

/// For each line of a decorated kernel's module that was written elsewhere or further to the right:
/// "file:line", and the columns to add.
using Origins = std::map<uint32_t, std::pair<std::string, uint32_t>>;

struct Entry {
  tb::Kernel kernel;
  std::string file;
  Origins origins;
};

/// XLA says nothing when it drops a program, so entries last as long as the process.
class Registry {
 public:
  static Registry& get() {
    static auto* const instance = new Registry;
    return *instance;
  }

  void add(const std::string& identity, const Entry& entry) {
    const std::lock_guard lock(mutex_);
    entries_.try_emplace(identity, entry);
  }

  const Entry& find(std::string_view identity) {
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(identity); found != entries_.end()) return found->second;
    throw std::runtime_error(
        "error[type]: this program calls a kernel that the process does not know\n"
        "  fix: trace its `tb.jax_call` once in this process, under the same `vmap`");
  }

  /// A device keeps one fault, for whoever asks first. A launch that can fault holds this alone
  /// until it has asked, so that the fault fails its own program and no other.
  std::shared_mutex& fault_mutex(const tb::Device& device) {
    const std::lock_guard lock(mutex_);
    return fault_mutexes_[device.get()];
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::map<const tb_device*, std::shared_mutex> fault_mutexes_;
};

/// XLA's threads flush subnormal numbers to zero, which neither kernels nor their compiler may do.
class StandardFloats {
 public:
  StandardFloats() {
    std::fegetenv(&outer_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloats() { std::fesetenv(&outer_); }
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;

 private:
  std::fenv_t outer_;
};

/// One of XLA's own errors, which goes back to it.
struct XlaFailure {
  XLA_FFI_Error* error;
};

void expect(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(std::string("error[internal]: ") + what);
}

/// 0 for a dtype that the language lacks, which the runtime then refuses.
tb_dtype to_dtype(XLA_FFI_DataType dtype) {
  switch (dtype) {
    case XLA_FFI_DataType_PRED: return TB_BOOL;
    case XLA_FFI_DataType_S8: return TB_I8;
    case XLA_FFI_DataType_S16: return TB_I16;
    case XLA_FFI_DataType_S32: return TB_I32;
    case XLA_FFI_DataType_S64: return TB_I64;
    case XLA_FFI_DataType_U8: return TB_U8;
    case XLA_FFI_DataType_U16: return TB_U16;
    case XLA_FFI_DataType_U32: return TB_U32;
    case XLA_FFI_DataType_U64: return TB_U64;
    case XLA_FFI_DataType_F16: return TB_F16;
    case XLA_FFI_DataType_BF16: return TB_BF16;
    case XLA_FFI_DataType_F32: return TB_F32;
    case XLA_FFI_DataType_F64: return TB_F64;
    case XLA_FFI_DataType_F8E4M3FN: return TB_F8E4M3;
    case XLA_FFI_DataType_F8E5M2: return TB_F8E5M2;
    case XLA_FFI_DataType_S4: return TB_I4;
    case XLA_FFI_DataType_U4: return TB_U4;
    case XLA_FFI_DataType_F4E2M1FN: return TB_F4E2M1;
    default: return 0;
  }
}

class Call {
 public:
  Call(const XLA_FFI_CallFrame& frame, int32_t memory_kind) : frame_(frame), memory_{memory_kind} {}

  void run() {
    const auto& identity = attribute<XLA_FFI_ByteSpan>("kernel", XLA_FFI_AttrType_STRING);
    entry_ = &Registry::get().find({identity.ptr, identity.len});
    if (memory_.kind != TB_MEMORY_HOST) find_stream();
    device_ = device_of(entry_->kernel, memory_);

    const tb::Launch launch = entry_->kernel.record(read_arguments());
    std::shared_mutex& mutex = Registry::get().fault_mutex(device_);
    if (launch.can_fault()) {
      const std::lock_guard alone(mutex);
      launch(stream_);
      device_.synchronize(stream_);
    } else {
      const std::shared_lock together(mutex);
      launch(stream_);
    }
  }

  /// The report, with its position moved to where the author wrote the line.
  std::string describe(const tb_error_info& error) const {
    std::string text = error.text;
    if (entry_ == nullptr || entry_->file != error.file) return text;
    const auto origin = entry_->origins.find(error.line);
    const std::string cited =
        entry_->file + ':' + std::to_string(error.line) + ':' + std::to_string(error.column);
    const size_t at = text.find(cited);
    if (origin == entry_->origins.end() || at == std::string::npos) return text;
    const auto& [line, indent] = origin->second;
    return text.replace(at, cited.size(), line + ':' + std::to_string(error.column + indent));
  }

 private:
  template <typename T>
  const T& attribute(std::string_view name, XLA_FFI_AttrType type) const {
    const XLA_FFI_Attrs& attributes = frame_.attrs;
    int64_t k = 0;
    while (k < attributes.size &&
           std::string_view(attributes.names[k]->ptr, attributes.names[k]->len) != name) {
      ++k;
    }
    expect(k < attributes.size && attributes.types[k] == type, "the call lacks an attribute");
    return *static_cast<const T*>(attributes.attrs[k]);
  }

  void find_stream() {
    const XLA_FFI_Api& api = *frame_.api;
    expect(api.struct_size >= XLA_FFI_STRUCT_SIZE(XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get),
           "this jaxlib is too old to say which GPU a call is on");
    XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame_.ctx};
    XLA_FFI_DeviceOrdinal_Get_Args device = {XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, nullptr,
                                             frame_.ctx};
    XLA_FFI_Error* error = api.XLA_FFI_Stream_Get(&stream);
    if (error == nullptr) error = api.XLA_FFI_DeviceOrdinal_Get(&device);
    if (error != nullptr) throw XlaFailure{error};
    stream_ = stream.stream;
    memory_.index = device.device_ordinal;
  }

  std::vector<tb_arg> read_arguments() {
    const tb::Kernel& kernel = entry_->kernel;
    const auto& encoded = attribute<XLA_FFI_Array>("arguments", XLA_FFI_AttrType_ARRAY);
    expect(encoded.dtype == XLA_FFI_DataType_S64 && encoded.size == 2 * kernel.param_count(),
           "the call's arguments are not its kernel's");
    const auto* words = static_cast<const int64_t*>(encoded.data);

    std::vector<tb_arg> args(kernel.param_count());
    tensors_.reserve(args.size());
    int64_t operands = 0;
    int64_t results = 0;
    for (size_t k = 0; k < args.size(); ++k) {
      args[k] = decode({words[2 * k], words[2 * k + 1]});
      if (args[k].kind != TB_ARG_TENSOR) continue;
      const tb_param_kind kind = kernel.param(k).kind;
      expect(operands < frame_.args.size, "the call lacks an operand");
      const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(frame_.args.args[operands++]);
      if (kind == TB_PARAM_OUT || kind == TB_PARAM_INOUT) {
        expect(results < frame_.rets.size &&
                   static_cast<XLA_FFI_Buffer*>(frame_.rets.rets[results])->data == buffer.data,
               "a written operand is not a result of the call");
        ++results;
      }
      args[k] = kind <= TB_PARAM_INOUT ? describe_tensor(buffer) : read_scalar(buffer);
    }
    return args;
  }

  tb_arg describe_tensor(const XLA_FFI_Buffer& buffer) {
    return tb::arg(tensors_.emplace_back(tb_tensor{.data = buffer.data,
                                                   .dtype = to_dtype(buffer.dtype),
                                                   .rank = static_cast<int32_t>(buffer.rank),
                                                   .shape = buffer.dims,
                                                   .memory = memory_}));
  }

  /// The host checks a launch, so it waits for a scalar that the device computes.
  tb_arg read_scalar(const XLA_FFI_Buffer& buffer) const {
    const auto read = [&]<typename T>(T value) {
      device_.read(buffer.data, &value, sizeof value, stream_);
      return tb::arg(value);
    };
    expect(buffer.rank == 0, "a scalar's operand has axes");
    switch (buffer.dtype) {
      case XLA_FFI_DataType_PRED: return read(bool{});
      case XLA_FFI_DataType_S32: return read(int32_t{});
      case XLA_FFI_DataType_S64: return read(int64_t{});
      case XLA_FFI_DataType_U32: return read(uint32_t{});
      case XLA_FFI_DataType_U64: return read(uint64_t{});
      case XLA_FFI_DataType_F32: return read(float{});
      default: expect(buffer.dtype == XLA_FFI_DataType_F64, "a scalar's operand was not widened");
    }
    return read(double{});
  }

  const XLA_FFI_CallFrame& frame_;
  tb_memory memory_;
  tb_stream stream_ = nullptr;
  const Entry* entry_ = nullptr;
  tb::Device device_;
  std::vector<tb_tensor> tensors_;
};

/// XLA refuses a handler of a later minor version than its own, and in time one of a much earlier.
/// Minor versions only add, so the handler claims XLA's. Those that do not give theirs are 0.1.
void report_version(const XLA_FFI_CallFrame& frame) {
  XLA_FFI_Metadata& metadata =
      *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame.extension_start)->metadata;
  metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR,
                          frame.api != nullptr ? frame.api->api_version.minor_version : 1};
  metadata.traits = 0;
}

template <int32_t kMemoryKind>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start != nullptr &&
      frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    report_version(*frame);
    return nullptr;
  }
  const StandardFloats floats;
  Call call(*frame, kMemoryKind);
  std::string report;
  try {
    call.run();
    return nullptr;
  } catch (const XlaFailure& failure) {
    return failure.error;
  } catch (const tb::Error& error) {
    report = call.describe(error.info());
  } catch (const std::exception& error) {
    report = error.what();
  }
  XLA_FFI_Error_Create_Args failure = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr,
                                       report.c_str(), XLA_FFI_Error_Code_FAILED_PRECONDITION};
  return frame->api->XLA_FFI_Error_Create(&failure);
}

}  // namespace

void bind_xla_handler(nb::module_& module) {
  module.def("xla_handlers", [] {
    const auto wrap = [](XLA_FFI_Handler* handler) {
      return nb::capsule(reinterpret_cast<void*>(handler));
    };
    nb::dict by_platform;
    by_platform["cpu"] = wrap(handle<TB_MEMORY_HOST>);
    by_platform["CUDA"] = wrap(handle<TB_MEMORY_CUDA>);
    by_platform["ROCM"] = wrap(handle<TB_MEMORY_HIP>);
    return by_platform;
  });
  module.def("register_with_xla", [](const std::string& identity, const tb::Kernel& kernel,
                                     const std::string& file, const Origins& origins) {
    Registry::get().add(identity, {kernel, file, origins});
  });
}

}  // namespace tilebound::python

#include "frontend_api/python/native/tensor_import.h"

#include <algorithm>
#include <string_view>
#include <vector>

namespace tilebound::python {
namespace {

using namespace nb::literals;

/// Why a value cannot be described. `ImportedTensor::import` adds the parameter's name.
struct Unusable {
  std::string reason;
  std::string fix;
};

/// What the capsule `__array_struct__` points to, by NumPy's array interface protocol.
struct ArrayInterface {
  static constexpr int kNotSwapped = 0x200;
  static constexpr int kWriteable = 0x400;

  int two;
  int rank;
  char type_kind;
  int item_size;
  int flags;
  const Py_intptr_t* shape;
  const Py_intptr_t* strides;
  void* data;
};

/// Maps a few Python types to what was found out about them. Guarded by the GIL. The references
/// are plain ones because the memo outlives the interpreter.
template <typename Value>
class TypeMemo {
 public:
  template <typename Find>
  Value get(nb::handle type, Find find) {
    for (const auto& [known, value] : entries_) {
      if (known.is(type)) return value;
    }
    Value value = find();
    if (entries_.size() < kCapacity) entries_.emplace_back(type.inc_ref(), value);
    return value;
  }

 private:
  static constexpr size_t kCapacity = 64;
  std::vector<std::pair<nb::handle, Value>> entries_;
};

struct Names {
  nb::handle array_struct = PyUnicode_InternFromString("__array_struct__");
  nb::handle data = PyUnicode_InternFromString("data");
  nb::handle device_id = PyUnicode_InternFromString("device_id");
  nb::handle dtype = PyUnicode_InternFromString("dtype");
  nb::handle ptr = PyUnicode_InternFromString("ptr");
  nb::handle shape = PyUnicode_InternFromString("shape");
  nb::handle strides = PyUnicode_InternFromString("strides");
  nb::handle type = PyUnicode_InternFromString("type");
};

const Names& names() {
  static const Names interned;
  return interned;
}

/// Imports nothing: a module that is not loaded has no instances.
bool is_instance(nb::handle value, const char* module_name, const char* class_name) {
  nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
  return module.is_valid() && nb::hasattr(module, class_name) &&
         nb::isinstance(value, module.attr(class_name));
}

const DLPackExchangeAPI* find_exchange_api(nb::handle type) {
  nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  const auto* header = static_cast<const DLPackExchangeAPIHeader*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  const auto* api = reinterpret_cast<const DLPackExchangeAPI*>(header);
  return api && api->dltensor_from_py_object_no_sync ? api : nullptr;
}

ValueKind classify(nb::handle value) {
  nb::handle type = value.type();
  if (nb::isinstance<PackedView>(value)) return {ValueKind::PackedView};
  if (nb::isinstance<HeldRegion>(value)) return {ValueKind::HeldRegion};
  if (is_instance(value, "numpy", "ndarray")) return {ValueKind::NumPyArray};
  if (is_instance(value, "cupy", "ndarray")) return {ValueKind::CuPyArray};
  if (const auto* api = find_exchange_api(type)) return {ValueKind::ExchangeTensor, api};
  if (nb::hasattr(type, "__dlpack__")) return {ValueKind::CapsuleTensor};
  if (PyBool_Check(value.ptr()) || is_instance(value, "numpy", "bool_")) return {ValueKind::Bool};
  if (PyIndex_Check(value.ptr())) return {ValueKind::Int};
  if (is_instance(value, "tilebound.language", "DType")) return {ValueKind::DType};
  // These NumPy scalars have `__float__`, which would drop a part or parse a text.
  bool is_not_real =
      is_instance(value, "numpy", "complexfloating") || is_instance(value, "numpy", "flexible");
  return {nb::hasattr(type, "__float__") && !is_not_real ? ValueKind::Float
                                                         : ValueKind::Unsupported};
}

/// The dtype of a NumPy or CuPy array, those of ml_dtypes included.
tb_dtype dtype_of_array(nb::handle array) {
  static constexpr std::pair<std::string_view, tb_dtype> kByName[] = {
      {"bool", TB_BOOL},          {"int8", TB_I8},
      {"int16", TB_I16},          {"int32", TB_I32},
      {"int64", TB_I64},          {"uint8", TB_U8},
      {"uint16", TB_U16},         {"uint32", TB_U32},
      {"uint64", TB_U64},         {"float16", TB_F16},
      {"bfloat16", TB_BF16},      {"float32", TB_F32},
      {"float64", TB_F64},        {"float8_e4m3fn", TB_F8E4M3},
      {"float8_e5m2", TB_F8E5M2},
  };
  static TypeMemo<tb_dtype> memo;
  nb::object dtype = nb::getattr(array, names().dtype);
  return memo.get(nb::getattr(dtype, names().type), [&] {
    std::string name = nb::str(dtype.attr("name")).c_str();
    for (const auto& [known, result] : kByName) {
      if (known == name) return result;
    }
    throw Unusable{"the language has no dtype for " + name};
  });
}

/// The result of `__dlpack__`, from a producer of any version of the protocol.
nb::object export_capsule(nb::handle value, nb::handle stream) {
  nb::object method = value.attr("__dlpack__");
  try {
    return method("stream"_a = stream, "copy"_a = false,
                  "max_version"_a = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return stream.is_none() ? method() : method("stream"_a = stream);
}

/// PyTorch follows its messages with a C++ backtrace.
std::string first_line_of(const nb::python_error& error) {
  std::string text = nb::str(error.value()).c_str();
  return text.substr(0, text.find('\n'));
}

}  // namespace

ValueKind kind_of(nb::handle value) {
  static TypeMemo<ValueKind> memo;
  return memo.get(value.type(), [&] { return classify(value); });
}

ValueKind kind_of_storage(nb::handle value, ValueKind kind) {
  if (kind.tag == ValueKind::HeldRegion) {
    value = nb::cast<HeldRegion&>(value).held;
    kind = kind_of(value);
  }
  return kind.tag == ValueKind::PackedView ? kind_of(nb::cast<PackedView&>(value).storage) : kind;
}

tb_stream StreamSource::current() const {
  tb_stream stream = nullptr;
  if (framework.tag == ValueKind::ExchangeTensor) {
    auto type = static_cast<DLDeviceType>(memory.kind);
    if (framework.exchange->current_work_stream(type, memory.index, &stream) != 0) {
      nb::raise_python_error();
    }
  } else if (framework.tag == ValueKind::CuPyArray) {
    static nb::handle get_current_stream;
    if (!get_current_stream.is_valid()) {
      get_current_stream =
          nb::getattr(nb::module_::import_("cupy.cuda"), "get_current_stream").release();
    }
    nb::object address = nb::getattr(get_current_stream(memory.index), names().ptr);
    stream = reinterpret_cast<tb_stream>(nb::cast<uintptr_t>(address));
  }
  return stream;
}

void ImportedTensor::import(const char* name, nb::handle value, ValueKind kind, tb_stream stream) {
  Unusable why;
  try {
    return import_unnamed(value, kind, stream);
  } catch (Unusable& unusable) {
    why = std::move(unusable);
  } catch (const tb::Error& error) {
    why = {error.info().message, error.info().fix};
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    why = {first_line_of(error)};
  }
  refuse("cannot take `" + std::string(name) + "` as a tensor: " + why.reason, why.fix);
}

void ImportedTensor::import_unnamed(nb::handle value, ValueKind kind, tb_stream stream) {
  switch (kind.tag) {
    case ValueKind::PackedView: return import_packed(nb::cast<PackedView&>(value), stream);
    case ValueKind::HeldRegion: return import_region(nb::cast<HeldRegion&>(value), stream);
    case ValueKind::NumPyArray: return import_numpy(value);
    case ValueKind::CuPyArray: return import_cupy(value);
    case ValueKind::ExchangeTensor: return import_exchange(value, *kind.exchange);
    case ValueKind::CapsuleTensor: return import_capsule(value, stream);
    default: throw Unusable{"it is a `" + std::string(Py_TYPE(value.ptr())->tp_name) + "`"};
  }
}

// The runtime takes a descriptor's word for its memory, so the view is held to its storage here,
// at every launch: a storage can be resized.
void ImportedTensor::import_packed(const PackedView& view, tb_stream stream) {
  import_unnamed(view.storage, kind_of(view.storage), stream);
  if (tensor_.dtype != TB_U8) {
    throw Unusable{"its storage is " + std::string(tb_dtype_name(tensor_.dtype)) + ", not u8",
                   "view the storage as uint8"};
  }
  const int64_t capacity = 2 * dense_element_count();
  set_rank(view.shape.size());
  std::ranges::copy(view.shape, shape_.begin());
  std::ranges::copy(view.strides, strides_.begin());
  tensor_.dtype = view.dtype;
  if (std::ranges::count(view.shape, 0) > 0) return;

  int64_t first = view.offset;
  int64_t last = view.offset;
  for (int axis = 0; axis < tensor_.rank; ++axis) {
    int64_t reach = 0;
    int64_t& end = strides_[axis] < 0 ? first : last;
    if (__builtin_mul_overflow(shape_[axis] - 1, strides_[axis], &reach) ||
        __builtin_add_overflow(end, reach, &end)) {
      throw Unusable{"its offsets do not fit 64 bits"};
    }
  }
  if (first < 0 || last >= capacity) {
    throw Unusable{"it reaches element " + std::to_string(first < 0 ? first : last) +
                   " of a storage that holds " + std::to_string(capacity)};
  }
  if (tensor_.data) tensor_.data = static_cast<char*>(tensor_.data) + view.offset / 2;
  tensor_.bit_offset = view.offset % 2 * 4;
}

void ImportedTensor::import_region(const HeldRegion& region, tb_stream stream) {
  const auto rank = static_cast<int32_t>(region.shape.size());
  if (region.dtype != 0) {
    tensor_ = {.dtype = region.dtype, .rank = rank, .flags = TB_TENSOR_PLACEHOLDER};
  } else {
    import_unnamed(region.held, kind_of(region.held), stream);
    if (tensor_.rank != rank) {
      throw Unusable{"it has rank " + std::to_string(rank) + ", but its region has rank " +
                     std::to_string(tensor_.rank)};
    }
    region_ = {region.start.data(), shape_.data()};
    tensor_.region = &region_;
  }
  tensor_.shape = region.shape.data();
}

int64_t ImportedTensor::dense_element_count() const {
  if (std::count(shape_.begin(), shape_.begin() + tensor_.rank, 0) > 0) return 0;
  int64_t count = 1;
  for (int axis = tensor_.rank; axis-- > 0; count *= shape_[axis]) {
    if (tensor_.strides && shape_[axis] > 1 && strides_[axis] != count) {
      throw Unusable{"its storage is not contiguous",
                     "pass the whole storage, and give the view `strides=` and `offset=`"};
    }
  }
  return count;
}

// NumPy's own DLPack export has no place for ml_dtypes, and is slower.
void ImportedTensor::import_numpy(nb::handle array) {
  tensor_.dtype = dtype_of_array(array);
  nb::object capsule = nb::getattr(array, names().array_struct);
  const auto* layout = static_cast<ArrayInterface*>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (!layout) nb::raise_python_error();
  if (!(layout->flags & ArrayInterface::kNotSwapped)) {
    throw Unusable{"its bytes are not in this machine's order",
                   "convert it with `.astype(x.dtype.newbyteorder('='))`"};
  }
  set_rank(layout->rank);
  std::copy_n(layout->shape, layout->rank, shape_.begin());
  std::copy_n(layout->strides, layout->rank, strides_.begin());
  divide_strides_by_element_size();
  tensor_.data = layout->data;
  tensor_.memory = {TB_MEMORY_HOST, 0};
  tensor_.flags = layout->flags & ArrayInterface::kWriteable ? 0 : TB_TENSOR_READ_ONLY;
}

// The attributes are cheaper than a DLPack export, and keep negative strides and ml_dtypes.
void ImportedTensor::import_cupy(nb::handle array) {
  tensor_.dtype = dtype_of_array(array);
  auto shape = nb::cast<nb::tuple>(nb::getattr(array, names().shape));
  auto strides = nb::cast<nb::tuple>(nb::getattr(array, names().strides));
  set_rank(shape.size());
  for (int axis = 0; axis < tensor_.rank; ++axis) {
    shape_[axis] = nb::cast<int64_t>(shape[axis]);
    strides_[axis] = nb::cast<int64_t>(strides[axis]);
  }
  divide_strides_by_element_size();
  nb::object pointer = nb::getattr(array, names().data);
  tensor_.data = reinterpret_cast<void*>(nb::cast<uintptr_t>(nb::getattr(pointer, names().ptr)));
  tensor_.memory = {TB_MEMORY_CUDA, nb::cast<int32_t>(nb::getattr(pointer, names().device_id))};
}

void ImportedTensor::import_exchange(nb::handle value, const DLPackExchangeAPI& api) {
  DLTensor tensor;
  if (api.dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) nb::raise_python_error();
  describe(tensor, 0);
  // PyTorch negates `z.conj().imag` lazily, and its export does not say so. Such a view has no
  // unit stride, which spares nearly every launch the question.
  if (std::ranges::count(strides_, 1) == 0 && nb::hasattr(value, "is_neg") &&
      nb::cast<bool>(value.attr("is_neg")())) {
    throw Unusable{"its memory holds the negation of its values", "pass `x.resolve_neg()`"};
  }
}

// The capsule is never marked as consumed, so dropping it calls the producer's deleter.
void ImportedTensor::import_capsule(nb::handle value, tb_stream stream) {
  nb::object consumer = nb::none();  // The default stream, and the only choice on the host.
  if (stream && nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])) != kDLCPU) {
    consumer = nb::int_(reinterpret_cast<uintptr_t>(stream));
  }
  export_ = export_capsule(value, consumer);
  // JAX takes its arrays never to change, and its export does not say so.
  const uint64_t immutable = is_instance(value, "jax", "Array") ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  if (PyCapsule_IsValid(export_.ptr(), "dltensor")) {
    const auto* managed =
        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(export_.ptr(), "dltensor"));
    return describe(managed->dl_tensor, immutable);
  }
  const auto* managed = static_cast<DLManagedTensorVersioned*>(
      PyCapsule_GetPointer(export_.ptr(), "dltensor_versioned"));
  if (!managed) nb::raise_python_error();
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw Unusable{"it is exported as DLPack " + std::to_string(managed->version.major)};
  }
  if (managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) throw Unusable{"its producer made a copy"};
  describe(managed->dl_tensor, managed->flags | immutable);
}

void ImportedTensor::describe(DLTensor tensor, uint64_t flags) {
  const bool is_paired = tensor.dtype.bits == 4 && tensor.dtype.lanes == 2;
  if (is_paired) tensor.dtype.lanes = 1;
  tb::check(tb_tensor_from_dlpack(&tensor, flags, &tensor_));
  set_rank(tensor.ndim);
  std::copy_n(tensor.shape, tensor.ndim, shape_.begin());
  if (tensor.strides) {
    std::copy_n(tensor.strides, tensor.ndim, strides_.begin());
  } else {
    tensor_.strides = nullptr;
  }
  if (is_paired) unpair_last_axis();
}

// PyTorch's float4_e2m1fn_x2 counts bytes, each of which holds two elements of the last axis.
void ImportedTensor::unpair_last_axis() {
  const int last = tensor_.rank - 1;
  if (last < 0 || (tensor_.strides && shape_[last] > 1 && strides_[last] != 1)) {
    throw Unusable{"its pairs of 4-bit elements do not run along its last axis",
                   "view it as uint8, and describe it with `tb.packed`"};
  }
  for (int axis = 0; axis < last; ++axis) strides_[axis] *= 2;
  shape_[last] *= 2;
  strides_[last] = 1;
}

void ImportedTensor::set_rank(int64_t rank) {
  if (rank < 0 || rank > kMaxRank) {
    throw Unusable{"its rank is " + std::to_string(rank) + ", and the most is " +
                   std::to_string(kMaxRank)};
  }
  tensor_.rank = static_cast<int32_t>(rank);
  tensor_.shape = shape_.data();
  tensor_.strides = strides_.data();
}

void ImportedTensor::divide_strides_by_element_size() {
  const int64_t size = tb_dtype_bits(tensor_.dtype) / 8;
  for (int axis = 0; axis < tensor_.rank; ++axis) {
    if (strides_[axis] % size != 0 && shape_[axis] > 1) {
      throw Unusable{"axis " + std::to_string(axis) + " has a stride of " +
                         std::to_string(strides_[axis]) + " bytes, which splits its " +
                         std::to_string(size) + "-byte elements",
                     "pass a contiguous copy"};
    }
    strides_[axis] /= size;
  }
}

}  // namespace tilebound::python

// The C interface of Tilebound. The command line and every language package are its clients.
//
// Errors     A function that can fail returns an error that the caller destroys, or NULL. On
//            failure its outputs are untouched. A NULL where an object is needed is a `type` error;
//            a getter that is given NULL returns zero, "" or NULL. Destroying NULL does nothing.
// Lifetimes  An object must outlive whatever was made from it: runtime > module > kernel > plan or
//            recorded launch, and runtime > device > buffer. Errors and strings stand alone.
//            Arguments are only read during the call. Returned text lives as long as its object.
// Threads    A `const` handle may be used from many threads at once.
// Growth     Enumerations gain values and never renumber. A struct that begins with `size` gains
//            members at its end: zero it, then set `size` to its sizeof. NULL options are defaults.
#ifndef TILEBOUND_H
#define TILEBOUND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TB_API __attribute__((visibility("default")))

typedef struct tb_error tb_error;
typedef struct tb_string tb_string;
typedef struct tb_runtime tb_runtime;
typedef struct tb_device tb_device;
typedef struct tb_buffer tb_buffer;
typedef struct tb_module tb_module;
typedef struct tb_kernel tb_kernel;
typedef struct tb_launch tb_launch;
typedef struct tb_plan tb_plan;

/// The vendor's own stream handle, such as a CUstream. NULL is the default stream.
typedef void* tb_stream;

/// The library's version, such as "0.1.0".
TB_API const char* tb_version(void);

// ---- Errors and strings -------------------------------------------------------------------------

typedef int32_t tb_error_code;
enum {
  TB_ERROR_SYNTAX = 1,
  TB_ERROR_TYPE = 2,
  TB_ERROR_CONTRACT = 3,
  TB_ERROR_OVERLAP = 4,
  TB_ERROR_RACE = 5,
  TB_ERROR_LAYOUT = 6,
  TB_ERROR_FAULT = 7,
  TB_ERROR_TARGET = 8,
  TB_ERROR_LIMIT = 9,
  TB_ERROR_CONFIG = 10,
  TB_ERROR_PLUGIN = 11,
  TB_ERROR_IO = 12,
  TB_ERROR_INTERNAL = 13,
};

/// What an error says. No string is NULL; one that does not apply is empty. Only grows.
typedef struct tb_error_info {
  tb_error_code code;
  uint32_t line;        ///< From 1; 0 where there is no position.
  uint32_t column;      ///< From 1, in bytes.
  uint32_t length;      ///< Of the span, in bytes.
  const char* file;     ///< The module's name, or the configuration file.
  const char* message;  ///< One line.
  const char* fix;
  const char* text;     ///< The whole report: code, message, excerpt, values and fix.
  const char* witness;  ///< A JSON object: what meets, and for which sizes.
} tb_error_info;

TB_API const tb_error_info* tb_error_get_info(const tb_error* error);
/// Such as "contract".
TB_API const char* tb_error_code_name(tb_error_code code);
TB_API void tb_error_destroy(tb_error* error);

/// UTF-8, with a NUL after its last byte.
TB_API const char* tb_string_data(const tb_string* string);
TB_API size_t tb_string_size(const tb_string* string);
TB_API void tb_string_destroy(tb_string* string);

// ---- Tensors and arguments ----------------------------------------------------------------------

typedef int32_t tb_dtype;
enum {
  TB_BOOL = 1,
  TB_I8 = 2,
  TB_I16 = 3,
  TB_I32 = 4,
  TB_I64 = 5,
  TB_U8 = 6,
  TB_U16 = 7,
  TB_U32 = 8,
  TB_U64 = 9,
  TB_F16 = 10,
  TB_BF16 = 11,
  TB_F32 = 12,
  TB_F64 = 13,
  TB_F8E4M3 = 14,
  TB_F8E5M2 = 15,
  TB_I4 = 16,  ///< The 4-bit dtypes lie two to a byte, element 0 in the low half.
  TB_U4 = 17,
  TB_F4E2M1 = 18,
};

/// The name in the language, such as "bf16"; "" for a number that is no dtype.
TB_API const char* tb_dtype_name(tb_dtype dtype);
/// 0 for a name that is no dtype's.
TB_API tb_dtype tb_dtype_from_name(const char* name);
/// Bits in memory; 0 for a number that is no dtype.
TB_API int32_t tb_dtype_bits(tb_dtype dtype);

/// The numbers are DLPack's device types. Zero is host memory too.
enum {
  TB_MEMORY_HOST = 1,
  TB_MEMORY_CUDA = 2,
  TB_MEMORY_CUDA_PINNED = 3,
  TB_MEMORY_HIP = 10,
  TB_MEMORY_HIP_PINNED = 11,
  TB_MEMORY_CUDA_MANAGED = 13,
};

/// Where bytes live.
typedef struct tb_memory {
  int32_t kind;
  int32_t index;  ///< The vendor's device number.
} tb_memory;

enum {
  /// Refused as `Out` and `InOut`.
  TB_TENSOR_READ_ONLY = 1,
  /// Has no memory, so only `tb_kernel_explain` takes it. It stands for a fresh allocation on any
  /// device: aligned, and apart from every other argument.
  TB_TENSOR_PLACEHOLDER = 2,
};

/// The positions [start[k], start[k] + shape[k]) along each axis k.
typedef struct tb_region {
  const int64_t* start;
  const int64_t* shape;
} tb_region;

/// Describes memory that the caller owns. Members that are left zero give a dense, writable tensor
/// on the host.
typedef struct tb_tensor {
  void* data;  ///< The byte that holds the element at position (0, ..., 0).
  tb_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides;  ///< In elements, of any sign. NULL is dense, last axis fastest.
  tb_memory memory;
  uint32_t flags;
  uint32_t bit_offset;  ///< Of that first element in its byte: 0, or 4 for a 4-bit dtype.
  /// Not NULL where only this part of the tensor is in memory; `data` is then the region's first
  /// element, and NULL strides are dense in the region. A launch that could reach outside it is
  /// refused.
  const tb_region* region;
  uint64_t reserved[2];  ///< Must be zero.
} tb_tensor;

/// Describes the `DLTensor` at `dl_tensor`, borrowing its data, shape and strides. `dl_flags` are
/// those of its `DLManagedTensorVersioned`, or 0. A dtype that the language lacks is a `type`
/// error.
TB_API tb_error* tb_tensor_from_dlpack(const void* dl_tensor, uint64_t dl_flags, tb_tensor* out);

/// One of `count` shares of a grid, which is cut along one of its ranges in proportion to the
/// weights. The shares of one list of weights run each block once, and together equal one launch.
typedef struct tb_share {
  size_t index;
  size_t count;
  const double* weights;  ///< One for each share, none negative. NULL makes them equal.
  size_t axis;            ///< The range of the grid, from 0.
} tb_share;

typedef int32_t tb_arg_kind;
enum {
  TB_ARG_DEFAULT = 0,  ///< The parameter's default, or the tuner's choice.
  TB_ARG_TENSOR = 1,
  TB_ARG_INT = 2,
  TB_ARG_UINT = 3,  ///< Only needed from 2^63 up.
  TB_ARG_FLOAT = 4,
  TB_ARG_BOOL = 5,
  TB_ARG_DTYPE = 6,
  TB_ARG_SHARE = 7,
};

/// Arguments stand in the order of the parameters. Trailing defaults may be left out. Shares
/// may follow, one for each axis that is cut: the launch then runs only their blocks, and takes the
/// first value of each `tune(...)`. A kernel whose blocks depend on each other is a `race` error.
typedef struct tb_arg {
  tb_arg_kind kind;
  union {
    const tb_tensor* tensor;
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
    bool boolean;
    tb_dtype dtype;
    const tb_share* share;
  } as;
} tb_arg;

static inline tb_arg tb_arg_default(void) {
  tb_arg arg = {TB_ARG_DEFAULT, {NULL}};  // NOLINT(modernize-use-nullptr): this is C
  return arg;
}

#define TB_DEFINE_ARG(name, type, tag, member)     \
  static inline tb_arg tb_arg_##name(type value) { \
    tb_arg arg = tb_arg_default();                 \
    arg.kind = tag;                                \
    arg.as.member = value;                         \
    return arg;                                    \
  }
TB_DEFINE_ARG(tensor, const tb_tensor*, TB_ARG_TENSOR, tensor)
TB_DEFINE_ARG(int, int64_t, TB_ARG_INT, integer)
TB_DEFINE_ARG(uint, uint64_t, TB_ARG_UINT, unsigned_integer)
TB_DEFINE_ARG(float, double, TB_ARG_FLOAT, real)
TB_DEFINE_ARG(bool, bool, TB_ARG_BOOL, boolean)
TB_DEFINE_ARG(dtype, tb_dtype, TB_ARG_DTYPE, dtype)
TB_DEFINE_ARG(share, const tb_share*, TB_ARG_SHARE, share)
#undef TB_DEFINE_ARG

// ---- The runtime --------------------------------------------------------------------------------

typedef int32_t tb_log_level;
enum { TB_LOG_DEBUG = 1, TB_LOG_INFO = 2, TB_LOG_WARNING = 3 };

/// May be called from any thread, and must not call back into the library. Each warning comes once.
typedef void (*tb_log_callback)(void* user, tb_log_level level, const char* message);

/// A key of the configuration, set by the program.
typedef struct tb_setting {
  const char* key;  ///< Such as "backend.cpu.threads".
  /// Plain text such as "4", "true" or "10 GiB". A list is a TOML array, or its items with ","
  /// between them (":" for paths). A relative path starts from the working directory.
  const char* value;
  const char* source;  ///< What reports and errors call its origin. NULL is "the program".
} tb_setting;

typedef struct tb_runtime_options {
  size_t size;
  const char* config_path;  ///< NULL: $TILEBOUND_CONFIG, or else the built-in defaults.
  tb_log_callback log;      ///< NULL: warnings go to the standard error stream.
  void* log_user;
  const tb_setting* settings;  ///< They override the file and the environment.
  size_t setting_count;
} tb_runtime_options;

/// Reads the configuration. Plugins are loaded on first use.
TB_API tb_error* tb_runtime_create(const tb_runtime_options* options, tb_runtime** out);
TB_API void tb_runtime_destroy(tb_runtime* runtime);

/// Waits for every device that has been used, and returns the first pending fault.
TB_API tb_error* tb_runtime_synchronize(const tb_runtime* runtime);

/// Loads every plugin. `device` is the process's own, and a backend's default value is null:
/// {"file": path or null, "values": [{"key": "cache.dir", "value": ..., "source": "default"}],
/// "host", "device": {"name", "backend", "arch"} or null, "reason": why there is none or null,
/// "visible_devices": {variable: value}}
TB_API tb_error* tb_runtime_report_config(const tb_runtime* runtime, tb_string** out_json);
/// Loads every plugin. `reason` says why a backend is unavailable, and is null where it is not:
/// {"backends": [{"name", "path", "reason", "archs": [], "devices": [{"name", "arch",
/// "description"}]}]}
TB_API tb_error* tb_runtime_report_devices(const tb_runtime* runtime, tb_string** out_json);
/// {"dir", "entries", "bytes", "max_bytes"}
TB_API tb_error* tb_runtime_report_cache(const tb_runtime* runtime, tb_string** out_json);
/// Removes entries of the disk cache, the oldest first, until at most `max_bytes` are left.
TB_API tb_error* tb_runtime_trim_cache(const tb_runtime* runtime, uint64_t max_bytes);

/// The one of `supported` that serves `wanted` on a device of architecture `device_arch`, which may
/// be NULL. Warns where it is not `wanted`; none is a `target` error.
TB_API tb_error* tb_runtime_resolve_arch(const tb_runtime* runtime, const char* wanted,
                                         const char* const* supported, size_t supported_count,
                                         const char* device_arch, tb_string** out);

// ---- Devices and buffers ------------------------------------------------------------------------

/// Only grows.
typedef struct tb_device_info {
  const char* name;         ///< Such as "cpu", "cuda:0", "debug" or "sim:cuda".
  const char* backend;      ///< Such as "cuda".
  const char* arch;         ///< Such as "sm_90".
  const char* description;  ///< Such as "NVIDIA H100".
  tb_memory memory;         ///< Where its buffers live.
} tb_device_info;

/// Loads every plugin. The runtime owns the array and the devices.
TB_API tb_error* tb_runtime_list_devices(const tb_runtime* runtime,
                                         const tb_device* const** out_devices, size_t* out_count);
/// A NULL name is the process's own device, by the configuration's `runtime.device` or else
/// `runtime.prefer`. A backend's name, such as "cuda", is its device of the process's local rank.
TB_API tb_error* tb_runtime_find_device(const tb_runtime* runtime, const char* name,
                                        const tb_device** out);
/// The device that runs launches on tensors in `memory`, where none is named.
TB_API tb_error* tb_runtime_find_device_for(const tb_runtime* runtime, tb_memory memory,
                                            const tb_device** out);

TB_API const tb_device_info* tb_device_get_info(const tb_device* device);
/// Waits for the work on all of the device's streams, then collects a pending fault.
TB_API tb_error* tb_device_synchronize(const tb_device* device);
/// The same for one stream. Work on the others is only waited for where there is a fault.
TB_API tb_error* tb_device_synchronize_stream(const tb_device* device, tb_stream stream);
/// Copies from any memory of the device to the host's after the work on `stream`, and waits.
TB_API tb_error* tb_device_read(const tb_device* device, tb_stream stream, const void* source,
                                void* destination, size_t size);
/// Collects a pending fault, without waiting. The device stays usable.
TB_API tb_error* tb_device_poll_fault(const tb_device* device);

/// Uninitialised memory on `device`, aligned to 64 bytes at least. `size` may be 0.
TB_API tb_error* tb_buffer_create(const tb_device* device, size_t size, tb_buffer** out);
TB_API void tb_buffer_destroy(tb_buffer* buffer);
/// The address to put in a `tb_tensor`.
TB_API void* tb_buffer_data(const tb_buffer* buffer);
TB_API size_t tb_buffer_size(const tb_buffer* buffer);
/// Copies from or to host memory after the work on `stream`, and waits for the copy.
TB_API tb_error* tb_buffer_write(tb_buffer* buffer, tb_stream stream, size_t offset,
                                 const void* source, size_t size);
TB_API tb_error* tb_buffer_read(const tb_buffer* buffer, tb_stream stream, size_t offset,
                                void* destination, size_t size);

// ---- Modules and kernels ------------------------------------------------------------------------

typedef struct tb_module_options {
  size_t size;
  uint32_t first_line;  ///< The line of its file at which the source starts. 0 means 1.
} tb_module_options;

/// Parses `source`, which is copied. `name` is the file that errors cite. Each kernel is proved
/// and compiled when its dtypes and constants are known.
TB_API tb_error* tb_module_compile(const tb_runtime* runtime, const char* name, const char* source,
                                   size_t length, tb_module** out);
TB_API tb_error* tb_module_compile_with_options(const tb_runtime* runtime, const char* name,
                                                const char* source, size_t length,
                                                const tb_module_options* options, tb_module** out);
/// Opens a source file or a bundle. A bundle stays open, and its parts are read as they are used.
TB_API tb_error* tb_module_load(const tb_runtime* runtime, const char* path, tb_module** out);
TB_API void tb_module_destroy(tb_module* module);

/// The file that errors cite, and its text with "\n" ending each line. A bundle keeps both.
TB_API const char* tb_module_name(const tb_module* module);
TB_API const char* tb_module_source(const tb_module* module);

/// The module owns its kernels, which stand in the order of the source.
TB_API size_t tb_module_kernel_count(const tb_module* module);
TB_API const char* tb_module_kernel_name(const tb_module* module, size_t index);
/// NULL where the kernel's part of a bundle is damaged, which `tb_module_find_kernel` reports.
TB_API const tb_kernel* tb_module_kernel_at(const tb_module* module, size_t index);
TB_API tb_error* tb_module_find_kernel(const tb_module* module, const char* name,
                                       const tb_kernel** out);

typedef int32_t tb_param_kind;
enum {
  TB_PARAM_IN = 1,
  TB_PARAM_OUT = 2,
  TB_PARAM_INOUT = 3,
  TB_PARAM_INDEX = 4,
  TB_PARAM_SCALAR = 5,
  TB_PARAM_CONST = 6,
};

/// Only grows.
typedef struct tb_param_info {
  const char* name;
  tb_param_kind kind;
  int32_t rank;      ///< Of a tensor.
  const char* type;  ///< Of a tensor or scalar: a dtype's name, "Float", "Int" or "Any". Else "".
  bool has_default;
  tb_arg default_value;       ///< TB_ARG_DEFAULT where there is none, or no tb_arg can hold it.
  const tb_arg* tune_values;  ///< Those of `tune(...)`.
  size_t tune_count;
} tb_param_info;

TB_API const char* tb_kernel_name(const tb_kernel* kernel);
/// The docstring, or "".
TB_API const char* tb_kernel_doc(const tb_kernel* kernel);
TB_API size_t tb_kernel_param_count(const tb_kernel* kernel);
TB_API const tb_param_info* tb_kernel_param_at(const tb_kernel* kernel, size_t index);
/// 32 hexadecimal digits that tell kernels apart by their source, its name, their own name and
/// their batch axes. They are the same in every process of one release.
TB_API tb_error* tb_kernel_digest(const tb_kernel* kernel, tb_string** out);

/// The kernel that does the work of `kernel` for each member of a batch, in one launch. Its tensors
/// have one more leading axis, all of one length, apart from the `In` tensors whose entry of
/// `is_shared` is true: every member reads the whole of those. The entries stand in the order of
/// the parameters, and trailing ones may be left out. Scalars are shared. The result belongs to
/// `kernel`, and can be batched again.
TB_API tb_error* tb_kernel_batch(const tb_kernel* kernel, const bool* is_shared, size_t count,
                                 const tb_kernel** out);

// ---- Launches -----------------------------------------------------------------------------------
// Every function here checks its arguments in the same way, and a refusal writes nothing. A NULL
// device is the one where the tensors are. The caller's current vendor device is left as it was.

/// Compiles the variant if it is new, and queues it on `stream`; a host device has finished on
/// return. A fault that is pending on the device is returned instead.
TB_API tb_error* tb_kernel_launch(const tb_kernel* kernel, const tb_device* device,
                                  tb_stream stream, const tb_arg* args, size_t arg_count);

/// Called on the caller's thread as trials finish.
typedef void (*tb_progress_callback)(void* user, size_t done, size_t total);

typedef struct tb_trial_options {
  size_t size;
  double seconds;  ///< To spend on timing each candidate. 0 is the default.
  tb_progress_callback progress;
  void* progress_user;
} tb_trial_options;

/// Compiles, tunes on copies and sizes the workspace, so that a launch with such arguments on
/// `stream` never compiles, allocates or waits. `out_json` may be NULL:
/// {"device", "constants": {"B": 64}, "hints": {"threads": 256}, "workspace_bytes"}
TB_API tb_error* tb_kernel_prepare(const tb_kernel* kernel, const tb_device* device,
                                   tb_stream stream, const tb_arg* args, size_t arg_count,
                                   const tb_trial_options* options, tb_string** out_json);

/// Prepares, then times launches on copies of the tensors. The report is that of
/// `tb_kernel_prepare`, and {"median_seconds", "min_seconds", "runs"}.
TB_API tb_error* tb_kernel_measure(const tb_kernel* kernel, const tb_device* device,
                                   tb_stream stream, const tb_arg* args, size_t arg_count,
                                   const tb_trial_options* options, tb_string** out_json);

/// Checks and compiles a launch, to be repeated. The descriptors are copied; the memory that they
/// describe must live for as long as the launch is run.
TB_API tb_error* tb_launch_record(const tb_kernel* kernel, const tb_device* device,
                                  const tb_arg* args, size_t arg_count, tb_launch** out);
/// Replaces all the arguments, checking them again. A refusal leaves the launch as it was.
TB_API tb_error* tb_launch_set_args(tb_launch* launch, const tb_arg* args, size_t arg_count);
TB_API tb_error* tb_launch_run(const tb_launch* launch, tb_stream stream);
/// Whether its data could cause a fault. If not, a caller need not wait to know that it succeeds.
TB_API bool tb_launch_can_fault(const tb_launch* launch);
TB_API void tb_launch_destroy(tb_launch* launch);

/// A launch that might be made.
typedef struct tb_candidate {
  const tb_kernel* kernel;
  const tb_device* device;
  const tb_arg* args;
  size_t arg_count;
} tb_candidate;

/// Finds the first candidate that would not be refused, and runs nothing. None is a `contract`
/// error that gives each one's reason.
TB_API tb_error* tb_first_supported(const tb_candidate* candidates, size_t count,
                                    size_t* out_index);

// ---- Regions ------------------------------------------------------------------------------------

typedef struct tb_regions tb_regions;

/// Each region is the smallest box that could be proved to hold the elements, so along an axis
/// whose index is data it is the whole axis. An empty one has a shape of zeros. Only grows.
typedef struct tb_regions_info {
  int32_t rank;
  bool is_read;
  bool is_written;
  tb_region reads;
  tb_region writes;
  tb_region needs;  ///< The box around both, which is what a launch must have in memory.
} tb_regions_info;

/// What a launch with `args`, its shares among them, would touch. It runs nothing and needs no
/// device, so the tensors may be placeholders.
TB_API tb_error* tb_kernel_find_regions(const tb_kernel* kernel, const tb_arg* args,
                                        size_t arg_count, tb_regions** out);
/// NULL for a parameter that is no tensor.
TB_API const tb_regions_info* tb_regions_at(const tb_regions* regions, size_t param_index);
TB_API void tb_regions_destroy(tb_regions* regions);

// ---- Plans --------------------------------------------------------------------------------------

typedef struct tb_explain_options {
  size_t size;
  /// Either adds a backend's schedule report, and the stages after "ir". A target, such as "cpu",
  /// "cuda" or "cuda:sm_90a", needs no device to be present.
  const char* target;
  const tb_device* device;
} tb_explain_options;

/// What the prover decides for a launch with `args`, which is checked as a launch is but not run.
/// With no tensor among `args` the plan rests on the stated facts alone: constants may still be
/// given, and a dtype in a tensor's place. Whatever else is needed gets a stand-in, which the plan
/// names.
TB_API tb_error* tb_kernel_explain(const tb_kernel* kernel, const tb_arg* args, size_t arg_count,
                                   const tb_explain_options* options, tb_plan** out);
TB_API void tb_plan_destroy(tb_plan* plan);

/// A table with one line for each side of each axis.
TB_API const char* tb_plan_text(const tb_plan* plan);
TB_API const char* tb_plan_json(const tb_plan* plan);
/// The text of a stage: "ir", or with a target "source" or "asm".
TB_API tb_error* tb_plan_emit(const tb_plan* plan, const char* stage, tb_string** out);

// ---- Bundles ------------------------------------------------------------------------------------

/// Dtypes and constants to build a kernel for. A tensor parameter takes a dtype, or a tensor, which
/// may be a placeholder and gives its sizes to `const`. One that is left out is like the first that
/// is given, as far as its type allows.
typedef struct tb_instance {
  const tb_kernel* kernel;
  const tb_arg* args;
  size_t arg_count;
} tb_instance;

typedef struct tb_build_options {
  size_t size;
  const char* const* targets;  ///< At least one, such as "cpu", "cuda:sm_90a" or "hip:gfx942".
  size_t target_count;
  const tb_instance* instances;  ///< With none, each kernel is built with its defaults.
  size_t instance_count;
  tb_progress_callback progress;
  void* progress_user;
  bool with_shares;  ///< Adds the code that sharded launches run.
} tb_build_options;

/// Compiles ahead of time, with no device needed, and replaces the file at `path` in one step. The
/// bundle holds the code, the launch checks, the source and the cache's tuning results.
TB_API tb_error* tb_module_build(const tb_module* module, const char* path,
                                 const tb_build_options* options);

/// Checks all of a bundle, and lists it:
/// {"version", "bytes", "source", "targets": [], "kernels": [{"name", "specialisations":
/// [{"instance", "sizes": [], "form": [], "variants": {target: count}}], "tunings": [{"target",
/// "model", "size_classes"}]}]}
TB_API tb_error* tb_bundle_report(const char* path, tb_string** out_json);

#ifdef __cplusplus
}
#endif

#endif  // TILEBOUND_H

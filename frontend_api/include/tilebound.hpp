// Tilebound for C++17: a header-only wrapper of tilebound.h, which states what each call does.
// Handles are shared and keep what they were made from alive. Refusals are thrown as tb::Error.
//
//     tb::Runtime runtime;
//     tb::Kernel softmax = runtime.compile("kernels.tb", source).kernel("softmax");
//     softmax(tb::Tensor(x.data(), {rows, columns}), tb::Tensor(y.data(), {rows, columns}));
#pragma once

#include <tilebound.h>

#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tb {

class Error : public std::exception {
 public:
  /// Takes ownership of `error`.
  explicit Error(tb_error* error) : error_(error, tb_error_destroy) {}

  const tb_error_info& info() const { return *tb_error_get_info(error_.get()); }
  tb_error_code code() const { return info().code; }
  const char* what() const noexcept override { return info().text; }

 private:
  std::shared_ptr<tb_error> error_;
};

/// Throws what a C function returned, if anything.
inline void check(tb_error* error) {
  if (error) throw Error(error);
}

namespace detail {

/// Calls a C function whose last parameter is its result.
template <typename Result, typename Function, typename... Inputs>
Result get(Function function, Inputs... inputs) {
  Result result{};
  check(function(inputs..., &result));
  return result;
}

template <typename Function, typename... Inputs>
std::string get_string(Function function, Inputs... inputs) {
  std::unique_ptr<tb_string, void (*)(tb_string*)> string(get<tb_string*>(function, inputs...),
                                                          tb_string_destroy);
  return {tb_string_data(string.get()), tb_string_size(string.get())};
}

/// Owns `object`, and keeps `parent` alive until it is destroyed.
template <typename T, typename Parent>
std::shared_ptr<T> own(T* object, void (*destroy)(T*), Parent parent) {
  return {object, [destroy, parent = std::move(parent)](T* owned) { destroy(owned); }};
}

template <typename T>
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::shared_ptr<T> shared) : shared_(std::move(shared)) {}

  T* get() const { return shared_.get(); }
  explicit operator bool() const { return shared_ != nullptr; }

 protected:
  const std::shared_ptr<T>& shared() const { return shared_; }

 private:
  std::shared_ptr<T> shared_;
};

}  // namespace detail

/// The dtype of a C++ arithmetic type.
template <typename T>
constexpr tb_dtype dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "give the dtype of such elements");
  constexpr int kWidthStep = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return TB_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? TB_F32 : TB_F64;
  return (std::is_signed_v<T> ? TB_I8 : TB_U8) + kWidthStep;
}

/// The positions [start[k], start[k] + shape[k]) along each axis k.
struct Region {
  std::vector<int64_t> start;
  std::vector<int64_t> shape;

  /// Its elements.
  size_t size() const {
    size_t count = 1;
    for (const int64_t length : shape) count *= static_cast<size_t>(length);
    return count;
  }
};

/// What a launch touches of one tensor.
struct Regions {
  Region reads;
  Region writes;
  Region needs;
  bool is_read = false;
  bool is_written = false;
};

/// One share of a grid. It follows the arguments of a launch.
class Share {
 public:
  Share(size_t index, std::vector<double> weights, size_t axis = 0)
      : weights_(std::make_shared<const std::vector<double>>(std::move(weights))),
        share_{index, weights_->size(), weights_->data(), axis} {}

  const tb_share& get() const { return share_; }

 private:
  std::shared_ptr<const std::vector<double>> weights_;
  tb_share share_;
};

/// A descriptor that owns its shape and strides, but not its data.
class Tensor {
 public:
  using Extents = std::vector<int64_t>;

  /// Host memory; a pointer to const gives a read-only tensor. No strides means dense.
  template <typename T>
  Tensor(T* data, Extents shape, Extents strides = {})
      : Tensor(const_cast<std::remove_const_t<T>*>(data), dtype_of<T>(), std::move(shape),
               std::move(strides), {TB_MEMORY_HOST, 0},
               std::is_const_v<T> ? TB_TENSOR_READ_ONLY : 0) {}

  /// Any dtype, in any memory. It is a template so that a shape such as {3} is never a dtype.
  template <typename DType, typename = std::enable_if_t<std::is_convertible_v<DType, tb_dtype>>>
  Tensor(void* data, DType dtype, Extents shape, Extents strides = {},
         tb_memory memory = {TB_MEMORY_HOST, 0}, uint32_t flags = 0) {
    if (!strides.empty() && strides.size() != shape.size()) {
      throw std::invalid_argument("a tensor needs one stride for each axis");
    }
    auto state = std::make_shared<State>(State{{}, std::move(shape), std::move(strides), {}, {}});
    tb_tensor& tensor = state->tensor;
    tensor.data = data;
    tensor.dtype = dtype;
    tensor.rank = static_cast<int32_t>(state->shape.size());
    tensor.shape = state->shape.data();
    tensor.strides = state->strides.empty() ? nullptr : state->strides.data();
    tensor.memory = memory;
    tensor.flags = flags;
    state_ = std::move(state);
  }

  /// One with no memory, for `explain` and `regions`.
  static Tensor placeholder(tb_dtype dtype, Extents shape) {
    return {nullptr, dtype, std::move(shape), {}, {TB_MEMORY_HOST, 0}, TB_TENSOR_PLACEHOLDER};
  }

  /// A tensor of `shape` of which only this one is in memory, as the region from `start`.
  Tensor as_region_of(Extents shape, Extents start) const {
    if (shape.size() != state_->shape.size() || start.size() != shape.size()) {
      throw std::invalid_argument("a region has the rank of its tensor");
    }
    const Extents& held = get().region != nullptr ? state_->held.shape : state_->shape;
    auto state = std::make_shared<State>(
        State{get(), std::move(shape), state_->strides, {std::move(start), held}, {}});
    state->region = {state->held.start.data(), state->held.shape.data()};
    state->tensor.shape = state->shape.data();
    state->tensor.strides = state->strides.empty() ? nullptr : state->strides.data();
    state->tensor.region = &state->region;
    Tensor whole = *this;
    whole.state_ = std::move(state);
    return whole;
  }

  const tb_tensor& get() const { return state_->tensor; }

 private:
  struct State {
    tb_tensor tensor;
    Extents shape;
    Extents strides;
    Region held;
    tb_region region;
  };
  std::shared_ptr<const State> state_;
};

/// An argument borrows its tensor's descriptor.
inline tb_arg arg(const tb_tensor& tensor) { return tb_arg_tensor(&tensor); }
inline tb_arg arg(const Tensor& tensor) { return arg(tensor.get()); }
inline tb_arg arg(const tb_share& share) { return tb_arg_share(&share); }
inline tb_arg arg(const Share& share) { return arg(share.get()); }
inline tb_arg arg(tb_arg value) { return value; }
template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
tb_arg arg(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return tb_arg_bool(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return tb_arg_float(value);
  } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == 8) {
    return value > INT64_MAX ? tb_arg_uint(value) : tb_arg_int(static_cast<int64_t>(value));
  } else {
    return tb_arg_int(value);
  }
}

/// Tensors and numbers as the argument list of a launch.
template <typename... Values>
std::array<tb_arg, sizeof...(Values)> args(const Values&... values) {
  return {arg(values)...};
}

/// A view of a contiguous container of arguments, to be used within one call.
struct Args {
  Args() = default;
  template <typename Container>
  Args(const Container& container) : data(container.data()), size(container.size()) {}

  const tb_arg* data = nullptr;
  size_t size = 0;
};

class Buffer : public detail::Handle<tb_buffer> {
 public:
  using Handle::Handle;

  void* data() const { return tb_buffer_data(get()); }
  size_t size() const { return tb_buffer_size(get()); }
  void write(const void* source, size_t size, size_t offset = 0, tb_stream stream = nullptr) const {
    check(tb_buffer_write(get(), stream, offset, source, size));
  }
  void read(void* destination, size_t size, size_t offset = 0, tb_stream stream = nullptr) const {
    check(tb_buffer_read(get(), stream, offset, destination, size));
  }
};

/// An empty device stands for the one where a launch's tensors are.
class Device : public detail::Handle<const tb_device> {
 public:
  using Handle::Handle;

  const tb_device_info& info() const { return *tb_device_get_info(get()); }
  Buffer allocate(size_t size) const {
    return Buffer(detail::own(detail::get<tb_buffer*>(tb_buffer_create, get(), size),
                              tb_buffer_destroy, shared()));
  }
  void synchronize() const { check(tb_device_synchronize(get())); }
  void synchronize(tb_stream stream) const { check(tb_device_synchronize_stream(get(), stream)); }
  void read(const void* source, void* destination, size_t size, tb_stream stream = nullptr) const {
    check(tb_device_read(get(), stream, source, destination, size));
  }
  void poll_fault() const { check(tb_device_poll_fault(get())); }
};

class Plan : public detail::Handle<tb_plan> {
 public:
  using Handle::Handle;

  std::string text() const { return tb_plan_text(get()); }
  std::string json() const { return tb_plan_json(get()); }
  std::string emit(const std::string& stage) const {
    return detail::get_string(tb_plan_emit, get(), stage.c_str());
  }
};

/// A recorded launch.
class Launch : public detail::Handle<tb_launch> {
 public:
  using Handle::Handle;

  void operator()(tb_stream stream = nullptr) const { check(tb_launch_run(get(), stream)); }
  bool can_fault() const { return tb_launch_can_fault(get()); }
  void set(Args args) { check(tb_launch_set_args(get(), args.data, args.size)); }
};

/// How candidates are timed. `progress(done, total)` must not throw.
struct Trials {
  double seconds = 0;
  std::function<void(size_t, size_t)> progress;
};

class Kernel : public detail::Handle<const tb_kernel> {
 public:
  using Handle::Handle;

  const char* name() const { return tb_kernel_name(get()); }
  const char* doc() const { return tb_kernel_doc(get()); }
  size_t param_count() const { return tb_kernel_param_count(get()); }
  const tb_param_info& param(size_t index) const { return *tb_kernel_param_at(get(), index); }

  std::string digest() const { return detail::get_string(tb_kernel_digest, get()); }

  /// The kernel for a batch of launches, whose members share the parameters at these positions.
  Kernel batched(const std::vector<size_t>& shared_positions = {}) const {
    const auto is_shared = std::make_unique<bool[]>(param_count());
    for (const size_t position : shared_positions) {
      if (position >= param_count()) throw std::out_of_range("the kernel has no such parameter");
      is_shared[position] = true;
    }
    const auto* form =
        detail::get<const tb_kernel*>(tb_kernel_batch, get(), is_shared.get(), param_count());
    return Kernel({shared(), form}).on(device_);
  }

  /// The same kernel, on a chosen device.
  Kernel on(Device device) const {
    Kernel placed = *this;
    placed.device_ = std::move(device);
    return placed;
  }
  const Device& device() const { return device_; }

  void launch(Args args, tb_stream stream = nullptr) const {
    check(tb_kernel_launch(get(), device_.get(), stream, args.data, args.size));
  }
  template <typename... Values>
  void operator()(const Values&... values) const {
    launch(args(values...));
  }

  /// Both return their report, as JSON.
  std::string prepare(Args args, tb_stream stream = nullptr, Trials trials = {}) const {
    return run_trials(tb_kernel_prepare, args, stream, trials);
  }
  std::string measure(Args args, tb_stream stream = nullptr, Trials trials = {}) const {
    return run_trials(tb_kernel_measure, args, stream, trials);
  }

  Launch record(Args args) const {
    auto* launch =
        detail::get<tb_launch*>(tb_launch_record, get(), device_.get(), args.data, args.size);
    return Launch(detail::own(launch, tb_launch_destroy, shared()));
  }

  /// The schedule is that of `target`, or else of the chosen device, if there is one.
  Plan explain(Args args = {}, const std::string& target = {}) const {
    tb_explain_options options{};
    options.size = sizeof options;
    options.target = target.empty() ? nullptr : target.c_str();
    options.device = target.empty() ? device_.get() : nullptr;
    auto* plan = detail::get<tb_plan*>(tb_kernel_explain, get(), args.data, args.size, &options);
    return Plan(detail::own(plan, tb_plan_destroy, shared()));
  }

  /// What a launch would touch, by parameter. The entry of one that is no tensor is empty.
  std::vector<Regions> regions(Args args) const {
    const std::unique_ptr<tb_regions, void (*)(tb_regions*)> found(
        detail::get<tb_regions*>(tb_kernel_find_regions, get(), args.data, args.size),
        tb_regions_destroy);
    std::vector<Regions> all(param_count());
    for (size_t i = 0; i < all.size(); ++i) {
      const tb_regions_info* info = tb_regions_at(found.get(), i);
      if (info == nullptr) continue;
      const auto copy = [&](const tb_region& region) {
        return Region{{region.start, region.start + info->rank},
                      {region.shape, region.shape + info->rank}};
      };
      all[i] = {copy(info->reads), copy(info->writes), copy(info->needs), info->is_read,
                info->is_written};
    }
    return all;
  }

  tb_candidate candidate(Args args) const { return {get(), device_.get(), args.data, args.size}; }

 private:
  std::string run_trials(decltype(&tb_kernel_prepare) function, Args args, tb_stream stream,
                         Trials& trials) const {
    tb_trial_options options{};
    options.size = sizeof options;
    options.seconds = trials.seconds;
    options.progress_user = &trials;
    if (trials.progress) {
      options.progress = [](void* user, size_t done, size_t total) noexcept {
        static_cast<Trials*>(user)->progress(done, total);
      };
    }
    return detail::get_string(function, get(), device_.get(), stream, args.data, args.size,
                              &options);
  }

  Device device_;
};

/// The index of the first candidate that would not be refused.
inline size_t first_supported(const std::vector<tb_candidate>& candidates) {
  return detail::get<size_t>(tb_first_supported, candidates.data(), candidates.size());
}

/// Dtypes and constants to build a kernel for. It borrows the descriptors among its arguments.
struct Instance {
  Kernel kernel;
  std::vector<tb_arg> args;
};

/// What a bundle is to hold. `progress(done, total)` must not throw.
struct Build {
  std::vector<std::string> targets;
  std::vector<Instance> instances = {};
  bool with_shares = false;
  std::function<void(size_t, size_t)> progress = {};
};

/// Checks all of a bundle, and lists it as JSON.
inline std::string report_bundle(const std::string& path) {
  return detail::get_string(tb_bundle_report, path.c_str());
}

class Module : public detail::Handle<tb_module> {
 public:
  using Handle::Handle;

  Kernel kernel(const std::string& name) const {
    return Kernel(
        {shared(), detail::get<const tb_kernel*>(tb_module_find_kernel, get(), name.c_str())});
  }
  std::vector<std::string> kernel_names() const {
    std::vector<std::string> names(tb_module_kernel_count(get()));
    for (size_t i = 0; i < names.size(); ++i) names[i] = tb_module_kernel_name(get(), i);
    return names;
  }
  std::vector<Kernel> kernels() const {
    std::vector<Kernel> all;
    for (const std::string& name : kernel_names()) all.push_back(kernel(name));
    return all;
  }

  const char* name() const { return tb_module_name(get()); }
  const char* source() const { return tb_module_source(get()); }

  /// Writes a bundle.
  void build(const std::string& path, Build build) const {
    std::vector<const char*> targets;
    for (const std::string& target : build.targets) targets.push_back(target.c_str());
    std::vector<tb_instance> instances;
    for (const Instance& each : build.instances) {
      instances.push_back({each.kernel.get(), each.args.data(), each.args.size()});
    }
    tb_build_options options{};
    options.size = sizeof options;
    options.targets = targets.data();
    options.target_count = targets.size();
    options.instances = instances.data();
    options.instance_count = instances.size();
    options.with_shares = build.with_shares;
    options.progress_user = &build;
    if (build.progress) {
      options.progress = [](void* user, size_t done, size_t total) noexcept {
        static_cast<Build*>(user)->progress(done, total);
      };
    }
    check(tb_module_build(get(), path.c_str(), &options));
  }
};

/// A key of the configuration, as `tb_setting` describes it.
struct Setting {
  std::string key;
  std::string value;
  std::string source = "the program";
};

class Runtime : public detail::Handle<tb_runtime> {
 public:
  /// May be called from any thread, and must not throw.
  using Log = std::function<void(tb_log_level, const char*)>;

  explicit Runtime(const std::string& config_path = {}, Log log = {},
                   const std::vector<Setting>& settings = {})
      : Handle(create(config_path, std::make_shared<Log>(std::move(log)), settings)) {}

  Module compile(const std::string& name, std::string_view source, uint32_t first_line = 1) const {
    tb_module_options options{};
    options.size = sizeof options;
    options.first_line = first_line;
    auto* module = detail::get<tb_module*>(tb_module_compile_with_options, get(), name.c_str(),
                                           source.data(), source.size(), &options);
    return Module(detail::own(module, tb_module_destroy, shared()));
  }

  /// A source file or a bundle.
  Module load(const std::string& path) const {
    auto* module = detail::get<tb_module*>(tb_module_load, get(), path.c_str());
    return Module(detail::own(module, tb_module_destroy, shared()));
  }

  std::vector<Device> devices() const {
    const tb_device* const* devices = nullptr;
    size_t count = detail::get<size_t>(tb_runtime_list_devices, get(), &devices);
    std::vector<Device> all;
    for (size_t i = 0; i < count; ++i) all.push_back(Device({shared(), devices[i]}));
    return all;
  }
  Device device(const std::string& name) const {
    return find(tb_runtime_find_device, name.c_str());
  }
  Device best_device() const { return find(tb_runtime_find_device, nullptr); }
  Device device_for(tb_memory memory) const { return find(tb_runtime_find_device_for, memory); }
  void synchronize() const { check(tb_runtime_synchronize(get())); }

  /// The reports are JSON.
  std::string report_config() const { return detail::get_string(tb_runtime_report_config, get()); }
  std::string report_devices() const {
    return detail::get_string(tb_runtime_report_devices, get());
  }
  std::string report_cache() const { return detail::get_string(tb_runtime_report_cache, get()); }
  void trim_cache(uint64_t max_bytes) const { check(tb_runtime_trim_cache(get(), max_bytes)); }

  std::string resolve_arch(const std::string& wanted, const std::vector<std::string>& supported,
                           const std::string& device_arch = {}) const {
    std::vector<const char*> names;
    for (const std::string& name : supported) names.push_back(name.c_str());
    return detail::get_string(tb_runtime_resolve_arch, get(), wanted.c_str(), names.data(),
                              names.size(), device_arch.empty() ? nullptr : device_arch.c_str());
  }

 private:
  static std::shared_ptr<tb_runtime> create(const std::string& config_path,
                                            const std::shared_ptr<Log>& log,
                                            const std::vector<Setting>& settings) {
    std::vector<tb_setting> plain;
    plain.reserve(settings.size());
    for (const Setting& setting : settings) {
      plain.push_back({setting.key.c_str(), setting.value.c_str(), setting.source.c_str()});
    }
    tb_runtime_options options{};
    options.size = sizeof options;
    options.settings = plain.data();
    options.setting_count = plain.size();
    options.config_path = config_path.empty() ? nullptr : config_path.c_str();
    options.log_user = log.get();
    if (*log) {
      options.log = [](void* user, tb_log_level level, const char* message) noexcept {
        (*static_cast<Log*>(user))(level, message);
      };
    }
    return detail::own(detail::get<tb_runtime*>(tb_runtime_create, &options), tb_runtime_destroy,
                       log);
  }

  template <typename Function, typename Key>
  Device find(Function function, Key key) const {
    return Device({shared(), detail::get<const tb_device*>(function, get(), key)});
  }
};

}  // namespace tb

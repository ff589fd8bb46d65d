// What the C entry points share: the handles, and the guard that turns exceptions into values.
#pragma once

#include <tilebound.h>

#include <cstring>

#include "runtime/launch/module.h"

struct tb_string {
  std::string text;
};

struct tb_device {
  const tilebound::host::Host& host;
  const tilebound::host::Device& device;
  tb_device_info info;
};

struct tb_module {
  tilebound::launch::Module module;
};

struct tb_runtime {
  tilebound::host::Host host;
  mutable std::mutex mutex;
  mutable tilebound::host::AppendList<tb_device> handles;
  mutable std::optional<std::vector<const tb_device*>> listed;
};

namespace tilebound::api {

/// The exception that is being handled. A position is in `source` unless the error says otherwise.
tb_error* current_error(const host::SourceFile* source) noexcept;

template <typename Body>
tb_error* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error(nullptr);
  }
}

[[noreturn]] void refuse_null(const char* name);

template <typename T>
T& need(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    refuse_null(name);
  return *pointer;
}

/// Null is allowed where there are no items.
template <typename T>
std::span<T> need(T* items, size_t count, const char* name) {
  if (items == nullptr && count > 0) [[unlikely]]
    refuse_null(name);
  return {items, count};
}

inline std::string_view need_text(const char* text, const char* name) { return &need(text, name); }

/// For a call about `kernel`, whose errors cite its source.
template <typename Body>
tb_error* guard(const launch::Kernel* kernel, const Body& body) noexcept {
  try {
    body(need(kernel, "kernel"));
    return nullptr;
  } catch (...) {
    return current_error(kernel != nullptr ? kernel->source.get() : nullptr);
  }
}

inline const launch::Kernel* unwrap(const tb_kernel* kernel) {
  return reinterpret_cast<const launch::Kernel*>(kernel);
}

/// Null stays null.
inline const host::Device* device_for(const launch::Kernel& kernel, const tb_device* device) {
  if (device == nullptr) return nullptr;
  if (&device->host != &kernel.host) [[unlikely]] {
    throw Error(ErrorCode::Type, "the device and the kernel belong to different runtimes");
  }
  return &device->device;
}

/// Options as this version knows them, from a caller that may know fewer members or more.
template <typename Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  if (given->size < sizeof given->size) {
    throw Error(ErrorCode::Type, "the options' `size` is {}", given->size)
        .with_fix("set it to their sizeof");
  }
  std::memcpy(&options, given, std::min(given->size, sizeof options));
  return options;
}

inline tb_string* wrap(std::string text) { return new tb_string{std::move(text)}; }

}  // namespace tilebound::api

#include "runtime/api/boundary.h"
#include "runtime/launch/binding.h"

using namespace tilebound;
using namespace tilebound::api;

struct tb_buffer {
  host::Buffer buffer;
};

namespace {

/// Each device has one handle, so that handles can be compared.
const tb_device* handle_of(const tb_runtime& runtime, const host::Device& device) {
  const auto is_its = [&](const tb_device& handle) { return &handle.device == &device; };
  if (const tb_device* handle = runtime.handles.find(is_its)) return handle;
  const std::lock_guard lock(runtime.mutex);
  if (const tb_device* handle = runtime.handles.find(is_its)) return handle;
  const tb_device_info info = {device.name.c_str(),
                               device.backend.name().c_str(),
                               device.arch.c_str(),
                               device.description.c_str(),
                               {device.memory.kind, device.memory.index}};
  return &runtime.handles.add(tb_device{runtime.host, device, info});
}

std::byte* bytes_at(const host::Buffer& buffer, size_t offset, size_t size) {
  if (offset > buffer.size() || size > buffer.size() - offset) {
    throw Error(ErrorCode::Type, "{} bytes at offset {} do not fit a buffer of {}", size, offset,
                buffer.size());
  }
  return buffer.data() + offset;
}

}  // namespace

tb_error* tb_runtime_list_devices(const tb_runtime* runtime, const tb_device* const** out_devices,
                                  size_t* out_count) {
  return guard([&] {
    need(out_devices, "out_devices");
    need(out_count, "out_count");
    std::vector<const tb_device*> handles;
    for (const host::Device* device : need(runtime, "runtime").host.devices()) {
      handles.push_back(handle_of(*runtime, *device));
    }
    const std::lock_guard lock(runtime->mutex);
    if (!runtime->listed) runtime->listed = std::move(handles);
    *out_devices = runtime->listed->data();
    *out_count = runtime->listed->size();
  });
}

tb_error* tb_runtime_find_device(const tb_runtime* runtime, const char* name,
                                 const tb_device** out) {
  return guard([&] {
    const host::Host& host = need(runtime, "runtime").host;
    need(out, "out") =
        handle_of(*runtime, name != nullptr ? host.find_device(name) : host.best_device());
  });
}

tb_error* tb_runtime_find_device_for(const tb_runtime* runtime, tb_memory memory,
                                     const tb_device** out) {
  return guard([&] {
    const host::Host& host = need(runtime, "runtime").host;
    need(out, "out") = handle_of(*runtime, host.device_for(launch::from_public(memory)));
  });
}

const tb_device_info* tb_device_get_info(const tb_device* device) {
  return device != nullptr ? &device->info : nullptr;
}

tb_error* tb_device_synchronize(const tb_device* device) {
  return guard([&] {
    need(device, "device").device.wait();
    device->device.raise_pending_fault();
  });
}

tb_error* tb_device_synchronize_stream(const tb_device* device, tb_stream stream) {
  return guard([&] {
    need(device, "device").device.time(stream, [] {});  // Timing nothing waits for the stream.
    device->device.raise_pending_fault();
  });
}

tb_error* tb_device_read(const tb_device* device, tb_stream stream, const void* source,
                         void* destination, size_t size) {
  return guard([&] {
    need(static_cast<const std::byte*>(source), size, "source");
    need(static_cast<std::byte*>(destination), size, "destination");
    need(device, "device").device.copy(stream, destination, source, size);
  });
}

tb_error* tb_device_poll_fault(const tb_device* device) {
  return guard([&] { need(device, "device").device.raise_pending_fault(); });
}

tb_error* tb_buffer_create(const tb_device* device, size_t size, tb_buffer** out) {
  return guard([&] {
    tb_buffer*& result = need(out, "out");
    result = new tb_buffer{{need(device, "device").device, size}};
  });
}

void tb_buffer_destroy(tb_buffer* buffer) { delete buffer; }

void* tb_buffer_data(const tb_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer.data() : nullptr;
}

size_t tb_buffer_size(const tb_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer.size() : 0;
}

tb_error* tb_buffer_write(tb_buffer* buffer, tb_stream stream, size_t offset, const void* source,
                          size_t size) {
  return guard([&] {
    const host::Buffer& target = need(buffer, "buffer").buffer;
    need(static_cast<const std::byte*>(source), size, "source");
    target.device().copy(stream, bytes_at(target, offset, size), source, size);
  });
}

tb_error* tb_buffer_read(const tb_buffer* buffer, tb_stream stream, size_t offset,
                         void* destination, size_t size) {
  return guard([&] {
    const host::Buffer& origin = need(buffer, "buffer").buffer;
    need(static_cast<std::byte*>(destination), size, "destination");
    origin.device().copy(stream, destination, bytes_at(origin, offset, size), size);
  });
}

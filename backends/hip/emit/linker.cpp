#include "backends/hip/emit/linker.h"

#include <lld/Common/Driver.h>
#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Support/FileOutputBuffer.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <mutex>

LLD_HAS_DRIVER(elf)

namespace tilebound::hip {
namespace {

/// lld reads only paths.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes)
      : descriptor_(memfd_create("tilebound", MFD_CLOEXEC)) {
    if (descriptor_ >= 0 && std::ofstream(path(), std::ios::binary) << bytes << std::flush) return;
    const std::string reason = std::generic_category().message(errno);
    close(descriptor_);
    throw Error(ErrorCode::Io, "the linker cannot be given a file in memory: {}", reason);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

 private:
  int descriptor_;
};

std::mutex link_mutex;
std::string linked;  ///< What the link that holds the mutex has made.

class MemoryOutput final : public ::llvm::FileOutputBuffer {
 public:
  MemoryOutput(::llvm::StringRef path, size_t size) : FileOutputBuffer(path) {
    linked.assign(size, '\0');
  }

  uint8_t* getBufferStart() const override { return reinterpret_cast<uint8_t*>(linked.data()); }
  uint8_t* getBufferEnd() const override { return getBufferStart() + linked.size(); }
  size_t getBufferSize() const override { return linked.size(); }
  ::llvm::Error commit() override { return ::llvm::Error::success(); }
};

/// After some errors lld exits the process, but it always says why first. Throwing from there leaks
/// that link's memory, and the next link starts afresh.
class ThrowingStream final : public ::llvm::raw_ostream {
 public:
  ThrowingStream() : raw_ostream(/*unbuffered=*/true) {}

 private:
  void write_impl(const char* text, size_t size) override {
    fail_internally(std::string(text, size));
  }
  uint64_t current_pos() const override { return 0; }
};

std::string_view metadata_of(std::string_view code_object) {
  // An ELF note is three u32, of which the second is its size, a padded name, and its contents.
  constexpr std::string_view kTypeAndName("\x20\0\0\0AMDGPU\0\0", 12);
  const size_t type = code_object.find(kTypeAndName);
  ensure(type != std::string_view::npos, "a code object has no metadata");
  uint32_t size = 0;
  std::memcpy(&size, &code_object[type - sizeof size], sizeof size);
  return code_object.substr(type + kTypeAndName.size(), size);
}

}  // namespace

/// Takes the place of `FileOutputBuffer::create`, which would make a temporary file, and for its
/// sake install signal handlers in the host.
::llvm::Expected<std::unique_ptr<::llvm::FileOutputBuffer>> create_output(
    ::llvm::StringRef path, size_t size,
    unsigned flags) asm("__wrap__ZN4llvm16FileOutputBuffer6createENS_9StringRefEmj");
::llvm::Expected<std::unique_ptr<::llvm::FileOutputBuffer>> create_output(::llvm::StringRef path,
                                                                          size_t size,
                                                                          unsigned /*flags*/) {
  return std::make_unique<MemoryOutput>(path, size);
}

std::string link(std::string_view object) {
  const MemoryFile input(object);
  const std::string path = input.path();
  const std::array arguments = {"ld.lld", "--shared", "--no-undefined", "--threads=1",
                                "-o",     "-",        path.c_str()};
  ThrowingStream messages;
  const std::lock_guard lock(link_mutex);
  const lld::Result result =
      lld::lldMain(arguments, messages, messages, {{lld::Gnu, &lld::elf::link}});
  ensure(result.retCode == 0, "lld failed");
  return std::move(linked);
}

Resources resources_of(std::string_view code_object, std::string_view name) {
  ::llvm::msgpack::Document metadata;
  ensure(metadata.readFromBlob(metadata_of(code_object), /*Multi=*/false),
         "a code object's metadata is damaged");
  for (::llvm::msgpack::DocNode& node : metadata.getRoot().getMap()["amdhsa.kernels"].getArray()) {
    ::llvm::msgpack::MapDocNode& kernel = node.getMap();
    if (std::string_view(kernel[".name"].getString()) != name) continue;
    const auto number = [&](const char* key) { return static_cast<int>(kernel[key].getUInt()); };
    return {.vector_registers = number(".vgpr_count"),
            .scalar_registers = number(".sgpr_count"),
            .spilled_vector_registers = number(".vgpr_spill_count"),
            .spilled_scalar_registers = number(".sgpr_spill_count"),
            .shared_bytes = number(".group_segment_fixed_size"),
            .scratch_bytes = number(".private_segment_fixed_size")};
  }
  fail_internally("a code object lacks one of its kernels");
}

}  // namespace tilebound::hip

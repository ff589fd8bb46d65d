#include "backends/cuda/nvrtc.h"

#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "runtime/support/error.h"

namespace tilebound::cuda {
namespace {

namespace fs = std::filesystem;

/// Earlier ones do not schedule the threads of a wave independently.
constexpr int kLowestArch = 70;

/// The sizes that NVRTC gives for text count its terminator.
std::string text_of(const std::string& bytes) { return bytes.substr(0, bytes.find('\0')); }

std::vector<std::string> usual_places(int driver_version) {
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = std::getenv(variable)) folders.push_back(fs::path(toolkit) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  // In a wheel, this plugin lies in site-packages/tilebound/lib/tilebound.
  const fs::path packages =
      (gpu::folder_holding(reinterpret_cast<const void*>(&usual_places)) / "../../..")
          .lexically_normal();
  if (packages.parent_path().filename().string().ends_with("-packages")) {
    folders.push_back(packages / "nvidia/cu13/lib");
    folders.push_back(packages / "nvidia/cuda_nvrtc/lib");
  }

  std::vector<std::string> names = {"libnvrtc.so.13", "libnvrtc.so.12"};
  if (driver_version / 1000 == 12) std::swap(names[0], names[1]);
  std::vector<std::string> places;
  for (const std::string& name : names) {
    places.push_back(name);
    for (const fs::path& folder : folders) {
      std::error_code unreadable;
      if (fs::exists(folder / name, unreadable)) places.push_back(folder / name);
    }
  }
  return places;
}

}  // namespace

Nvrtc::Nvrtc(const std::string& path, int driver_version)
    : library_("NVRTC", path.empty() ? usual_places(driver_version) : std::vector{path}, "CUDA 12",
               "install the CUDA toolkit or the nvidia-cuda-nvrtc wheel, or set "
               "backend.cuda.nvrtc to the library's path") {
  check(library_.find<int(int*, int*)>("nvrtcVersion")(&major_, &minor_));
}

std::string Nvrtc::version() const { return fmt::format("{}.{}", major_, minor_); }

std::vector<std::string> Nvrtc::archs() const {
  int count = 0;
  check(library_.find<int(int*)>("nvrtcGetNumSupportedArchs")(&count));
  std::vector<int> numbers(count);
  check(library_.find<int(int*)>("nvrtcGetSupportedArchs")(numbers.data()));
  std::vector<std::string> archs;
  for (const int number : numbers) {
    if (number >= kLowestArch) archs.push_back(fmt::format("sm_{}", number));
  }
  return archs;
}

Code Nvrtc::compile(const std::string& source, std::string_view arch) const {
  // NVRTC opens its companion by name alone, which finds it outside the loader's folders only once
  // it is loaded. Where it is missing, the log says so.
  const fs::path folder = gpu::folder_holding(library_.find<const void>("nvrtcVersion"));
  dlopen((folder / ("libnvrtc-builtins.so." + version())).c_str(), RTLD_LAZY | RTLD_LOCAL);

  using Names = const char* const*;
  Program program = nullptr;
  check(library_.find<int(Program*, const char*, const char*, int, Names, Names)>(
      "nvrtcCreateProgram")(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Program, int (*)(Program*)> owner(
      &program, library_.find<int(Program*)>("nvrtcDestroyProgram"));

  const std::string target = fmt::format("--gpu-architecture={}", arch);
  std::vector<const char*> options = {target.c_str(), "--std=c++17"};
  if (std::pair(major_, minor_) >= std::pair(12, 4)) options.push_back("--minimal");
  // The runtime has a cache, and NVRTC's own would start the driver.
  if (std::pair(major_, minor_) >= std::pair(12, 9)) options.push_back("--no-cache");
  const auto compile = library_.find<int(Program, int, Names)>("nvrtcCompileProgram");
  if (compile(program, static_cast<int>(options.size()), options.data()) != 0) {
    throw Error(ErrorCode::Internal, "NVRTC {} could not compile the kernel for {}", version(),
                arch)
        .with_note(text_of(output_of(program, "ProgramLog")));
  }
  return {output_of(program, "CUBIN"), text_of(output_of(program, "PTX"))};
}

void Nvrtc::check(int result) const {
  if (result == 0) return;
  throw Error(ErrorCode::Plugin, "NVRTC failed with {}",
              library_.find<const char*(int)>("nvrtcGetErrorString")(result));
}

std::string Nvrtc::output_of(Program program, std::string_view what) const {
  const std::string getter = fmt::format("nvrtcGet{}", what);
  size_t size = 0;
  check(library_.find<int(Program, size_t*)>((getter + "Size").c_str())(program, &size));
  std::string bytes(size, '\0');
  check(library_.find<int(Program, char*)>(getter.c_str())(program, bytes.data()));
  return bytes;
}

}  // namespace tilebound::cuda

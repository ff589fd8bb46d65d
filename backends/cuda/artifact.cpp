#include "backends/cuda/artifact.h"

namespace tilebound::cuda {
namespace {

constexpr std::string_view kName = "TBCUDA";
constexpr uint8_t kOldestVersion = 3;
constexpr uint8_t kVersion = 4;

std::string transfer(gpu::Archive archive, Artifact& artifact) {
  archive.number(artifact.arch);
  archive.text(artifact.code.cubin);
  archive.text(artifact.code.ptx);
  archive.plan(artifact.plan);
  artifact.clusters_await_earlier_launch = archive.version() >= 4;
  return archive.finish();
}

}  // namespace

std::string write_artifact(Artifact artifact) { return transfer({kName, kVersion}, artifact); }

Artifact read_artifact(std::string_view bytes) {
  Artifact artifact;
  transfer({kName, kVersion, bytes, kOldestVersion}, artifact);
  return artifact;
}

}  // namespace tilebound::cuda

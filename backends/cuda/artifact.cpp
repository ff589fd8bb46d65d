#include "backends/cuda/artifact.h"

namespace tilebound::cuda {
namespace {

constexpr std::string_view kName = "TBCUDA";
constexpr uint8_t kVersion = 3;

std::string transfer(gpu::Archive archive, Artifact& artifact) {
  archive.number(artifact.arch);
  archive.text(artifact.code.cubin);
  archive.text(artifact.code.ptx);
  archive.plan(artifact.plan);
  return archive.finish();
}

}  // namespace

std::string write_artifact(Artifact artifact) { return transfer({kName, kVersion}, artifact); }

Artifact read_artifact(std::string_view bytes) {
  Artifact artifact;
  transfer({kName, kVersion, bytes}, artifact);
  return artifact;
}

}  // namespace tilebound::cuda

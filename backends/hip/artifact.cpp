#include "backends/hip/artifact.h"

namespace tilebound::hip {
namespace {

constexpr std::string_view kName = "TBHIP";
constexpr uint8_t kVersion = 1;

std::string transfer(gpu::Archive archive, Artifact& artifact) {
  archive.text(artifact.target);
  archive.text(artifact.code_object);
  archive.plan(artifact.plan);
  artifact.prints.resize(artifact.plan.entries.size());
  for (uint8_t& prints : artifact.prints) archive.number(prints);
  return archive.finish();
}

}  // namespace

std::string write_artifact(Artifact artifact) { return transfer({kName, kVersion}, artifact); }

Artifact read_artifact(std::string_view bytes) {
  Artifact artifact;
  transfer({kName, kVersion, bytes}, artifact);
  return artifact;
}

}  // namespace tilebound::hip

// Any bytes are either refused, or read as a bundle whose launch checks can be run. Checksums are
// repaired first, so that changes reach the records. No artifact is loaded: that is native code.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "runtime/compile/bundle/bundle.h"
#include "runtime/compile/specialisation.h"

namespace {

using namespace tilebound;
using namespace tilebound::compile;

template <typename Attempt>
void unless_refused(const Attempt& attempt) {
  try {
    attempt();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is the right outcome
  }
}

void use(const Specialisation& form, const bundle::Form& stored) {
  std::vector<ir::Bits> inputs(kMaxHostValues);
  std::vector<ir::Bits> outputs(std::max(kMaxHostValues, form.sizes().output_count()));
  for (const ir::Bits size : {4, 64, 1 << 20}) {
    std::ranges::fill(inputs, size);
    form.pins().hold(inputs);
    form.sizes().run(inputs, outputs);
    unless_refused([&] { form.check_launch(inputs); });
  }
  for (const bundle::StoredVariant& variant : stored.variants) {
    Facts facts = form.no_facts();
    facts.add(variant.facts);
    form.variant_for(facts).arguments().run(inputs, outputs);
  }
}

void use(const bundle::Retiling& retiling) {
  const ir::ScalarProgram savings(retiling.savings, retiling.savings.body.yields);
  std::vector<ir::Bits> outputs(kMaxRetiledLoops);
  savings.run(std::vector<ir::Bits>(kMaxInputs + 1, 64), outputs);
}

void use(const bundle::HeldKernel& kernel, const bundle::Shelf& shelf) {
  for (const bundle::StoredSpecialisation& stored : shelf.specialisations) {
    const Pins pins = kernel.read_pins(stored);
    kernel.describe_gap(shelf, stored.key, pins, "");
    for (const bundle::Form& form : stored.forms) {
      unless_refused([&] { use(Specialisation({&kernel, &stored, &form}, pins), form); });
      if (form.retiling != 0) unless_refused([&] { use(kernel.read_retiling(form)); });
    }
  }
}

std::vector<std::span<uint8_t>> sections_of(std::span<uint8_t> file) {
  constexpr size_t kHeaderBytes = 48;
  constexpr size_t kFrameBytes = 16;
  std::vector<std::span<uint8_t>> sections;
  for (size_t start = kHeaderBytes + kFrameBytes; start < file.size();) {
    uint64_t length = 0;
    std::memcpy(&length, &file[start - kFrameBytes], sizeof length);
    if (length > file.size() - start) break;
    if (length > 0) sections.push_back(file.subspan(start, length));
    start += length + kFrameBytes;
  }
  return sections;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

/// Most bytes are native code, and a change of length moves every later section. So most changes
/// stay within one section, and a short record is chosen as often as a long artifact.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  const std::vector<std::span<uint8_t>> sections = sections_of({data, size});
  if (sections.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::span<uint8_t> section = sections[random() % sections.size()];
  LLVMFuzzerMutate(section.data(), section.size(), section.size());
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("bundle", 0);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  host::seal_bundle(bytes);
  ensure(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), size, 0) == std::ssize(bytes),
         "the input is in its file");
  unless_refused([] {
    const bundle::Bundle opened(fmt::format("/proc/self/fd/{}", file));
    for (size_t number = 0; number < opened.index.kernels.size(); ++number) {
      const bundle::HeldKernel kernel(opened, number);
      for (size_t target = 0; target < opened.index.targets.size(); ++target) {
        use(kernel, kernel.read_shelf(target));
      }
    }
  });
  return 0;
}
// NOLINTEND(readability-identifier-naming)

#include "runtime/compile/bundle/bundle.h"

#include <algorithm>

#include "runtime/compile/limits.h"
#include "runtime/host/backend.h"
#include "runtime/plan/safety/launch_checks.h"
#include "runtime/support/spelling.h"

namespace tilebound::compile::bundle {
namespace {

// Damage is best found on opening, and on every node, but a bundle must cost only what is used of
// it. So it is checked whole, at 0.4 ms a MiB, only where it is small or most of it will be used.
constexpr uint64_t kAlwaysChecked = uint64_t{1} << 20;
constexpr uint64_t kCheckedWithFewKernels = uint64_t{8} << 20;
constexpr size_t kFewKernels = 16;

/// An error lists no more of what a kernel has than this.
constexpr size_t kMostListed = 12;

/// Such as "`softmax x=f32 out=f32`, const(next_pow2(N)) is 128".
std::string describe(const language::Kernel& kernel, const Key& key, const Pins& pins) {
  std::string text = '`' + describe_instance(kernel, key) + '`';
  for (const std::string& trait : describe_form(kernel, key)) text += ", " + trait;
  for (const Pins::Pin& pin : pins.list()) text += ", " + pin.to_string();
  return text;
}

}  // namespace

Bundle::Bundle(const std::filesystem::path& path)
    : file(path),
      index(decode<Index>(file, file.index())),
      source(std::make_shared<host::SourceFile>(decode<host::SourceFile>(file, index.source))) {
  const bool has_few_kernels = index.kernels.size() <= kFewKernels;
  if (file.size() <= (has_few_kernels ? kCheckedWithFewKernels : kAlwaysChecked)) file.verify_all();
}

std::optional<size_t> Bundle::target_for(const host::Device& device) const {
  const std::string& backend = device.backend.name();
  std::vector<std::string> archs;
  std::vector<std::string> names;
  for (const Target& target : index.targets) {
    names.push_back(target.name());
    if (target.backend == backend) archs.push_back(target.arch);
  }
  if (const std::optional<std::string> best = device.backend.choose_built(archs, device)) {
    return std::ranges::find(index.targets, Target{backend, *best}) - index.targets.begin();
  }
  if (device.is_diagnostic) return std::nullopt;
  const Target needed = {backend, device.arch};
  throw Error(ErrorCode::Target, "the bundle `{}` has no code that the device `{}` can run",
              file.name(), device.name)
      .with_note("the bundle holds " + list_names({names.begin(), names.end()}))
      .with_note(fmt::format("the device ({}) needs `{}`", device.description, needed.name()))
      .with_fix(fmt::format("build it again, adding `--target {}`", needed.name()));
}

HeldKernel::HeldKernel(const Bundle& owner, size_t number)
    : bundle_(owner),
      record_(decode<KernelRecord>(owner.file, owner.index.kernels.at(number).kernel)) {
  expect(record_.declared.name == owner.index.kernels[number].name, "the index");
  expect(record_.shelves.size() == owner.index.targets.size(), "the targets");
  for (const language::Parameter& parameter : record_.declared.parameters) {
    if (parameter.kind == language::Parameter::Kind::Const) {
      constants_.push_back(&parameter);
    } else {
      input_count_ += parameter.is_tensor() ? 1 + 2 * parameter.rank : 1;
      if (parameter.is_tensor()) tensors_.push_back(&parameter);
    }
  }
}

void HeldKernel::expect(bool holds, std::string_view what) const {
  if (holds) return;
  bundle_.file.refuse_as_damaged(fmt::format("`{}` does not agree with {}", declared().name, what));
}

void HeldKernel::check(const Key& key) const {
  expect(key.tensors.size() == tensors_.size() && key.constants.size() == constants_.size(),
         "a key");
  for (size_t k = 0; k < tensors_.size(); ++k) expect(key.tensors[k].storage <= k, "a key");
  for (size_t k = 0; k < constants_.size(); ++k) {
    const auto [kind, place] = key.constants[k];
    if (kind != ConstantKey::Kind::String) continue;
    expect(place == 0 ? constants_[k]->default_value.has_value()
                      : place < constants_[k]->candidates.size(),
           "a key");
  }
}

void HeldKernel::check(const Form& form, bool is_first) const {
  expect(is_first == (form.repacks.empty() && form.retiling == 0), "the order of its forms");
  expect(form.repacks.empty() || form.repacks.size() == tensors_.size(), "its repacked inputs");
  for (const StoredVariant& variant : form.variants) {
    expect(variant.facts.tensors.size() == tensors_.size(), "a variant's facts");
    for (size_t k = 0; k < tensors_.size(); ++k) {
      expect(variant.facts.tensors[k].unit_axis < tensors_[k]->rank, "a variant's facts");
    }
  }
}

void HeldKernel::check_inputs(const ir::Program& program) const {
  expect(program.body.arguments.size() == input_count_, "a program's inputs");
}

Shelf HeldKernel::read_shelf(size_t target) const {
  auto shelf = decode<Shelf>(bundle_.file, record_.shelves.at(target));
  for (const Tuned& tuned : shelf.tunings) {
    expect(tuned.picks.size() == constants_.size(), "a tuning result");
    for (size_t k = 0; k < constants_.size(); ++k) {
      expect(tuned.picks[k] < std::max<size_t>(constants_[k]->candidates.size(), 1),
             "a tuning result");
    }
  }
  for (const StoredSpecialisation& specialisation : shelf.specialisations) {
    check(specialisation.key);
    expect(!specialisation.forms.empty(), "its forms");
    for (const Form& form : specialisation.forms) check(form, &form == specialisation.forms.data());
  }
  return shelf;
}

const Shelf* HeldKernel::shelf_for(const host::Device& device) const {
  const auto is_its = [&](const Chosen& other) { return other.device == &device; };
  const Chosen& chosen = chosen_.find_or_add(mutex_, is_its, [&] {
    const std::optional<size_t> target = bundle_.target_for(device);
    return Chosen{&device, target ? std::optional(read_shelf(*target)) : std::nullopt};
  });
  return chosen.shelf ? &*chosen.shelf : nullptr;
}

Pins HeldKernel::read_pins(const StoredSpecialisation& specialisation) const {
  if (specialisation.pins == 0) return {};
  const auto program = decode<ir::Program>(bundle_.file, specialisation.pins);
  check_inputs(program);
  return Pins(program);
}

Retiling HeldKernel::read_retiling(const Form& form) const {
  auto retiling = decode<Retiling>(bundle_.file, form.retiling);
  const ir::Region& body = retiling.savings.body;
  expect(body.arguments.size() == input_count_ + 1 && body.yields.size() <= kMaxRetiledLoops,
         "a retiled form");
  return retiling;
}

Proof HeldKernel::read_proof(const Form& form) const {
  auto proof = decode<Proof>(bundle_.file, form.proof);
  const auto check_program = [&](const ir::Program& program) {
    check_inputs(program);
    expect(program.tensors.size() >= tensors_.size() &&
               std::ranges::is_sorted(program.tensors, {},
                                      [](const ir::Tensor& tensor) {
                                        return std::max(tensor.kind, ir::Tensor::Kind::InOut);
                                      }),
           "a program's tensors");
    for (size_t k = 0; k < program.tensors.size(); ++k) {
      const ir::Tensor& tensor = program.tensors[k];
      expect(tensor.is_parameter() == (k < tensors_.size()) &&
                 (!tensor.is_parameter() || tensor.rank() == tensors_[k]->rank),
             "a program's tensors");
    }
  };
  check_program(proof.checked.program);
  if (proof.lowered) check_program(*proof.lowered);
  check_inputs(proof.checked.launch_checks->sizes());
  expect(proof.checked.size_facts().size() <= plan::kMaxSizeFacts &&
             proof.private_strides.size() >= tensors_.size(),
         "a proof");
  return proof;
}

HostSide HeldKernel::read_host_side(const Key& key, const StoredVariant& variant) const {
  auto host_side = decode<HostSide>(bundle_.file, variant.host_side);
  // A share has more inputs, which say where it lies.
  if (!key.is_confined) check_inputs(host_side.arguments);
  expect(host_side.arguments.body.yields.size() <= kMaxHostValues, "a variant's arguments");
  return host_side;
}

Error HeldKernel::describe_gap(const Shelf& shelf, const Key& key, const Pins& pins,
                               std::string_view why_no_compiler) const {
  Error error(ErrorCode::Target, "the bundle `{}` has no code for {}, and there is no compiler",
              bundle_.file.name(), describe(declared(), key, pins));
  size_t count = 0;
  for (const StoredSpecialisation& held : shelf.specialisations) {
    if (!describe_form(declared(), held.key).empty() || ++count > kMostListed) continue;
    error.notes.push_back("it holds " + describe(declared(), held.key, read_pins(held)));
  }
  if (count == 0) error.notes.push_back(fmt::format("it holds nothing of `{}`", declared().name));
  if (count > kMostListed) error.notes.push_back(fmt::format("and {} more", count - kMostListed));
  error.notes.emplace_back(why_no_compiler);
  return std::move(error).with_fix(fmt::format(
      "build it again, adding `--instance '{}'`{}{}", describe_instance(declared(), key),
      pins.list().empty() ? "" : " with the tensors' shapes, as in x=f32[64,100]",
      key.is_confined ? " and `--shares`" : ""));
}

}  // namespace tilebound::compile::bundle

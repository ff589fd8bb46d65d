// The members of each record, in the order of the format. Where a record of another folder is taken
// apart by name, a new member is a compile error here until it is stored or passed over.
#include "runtime/compile/bundle/records.h"

#include <bit>

#include "runtime/compile/bundle/checks.h"
#include "runtime/compile/limits.h"

namespace tilebound::compile::bundle {

template <typename Archive>
static void transfer(Archive& archive, ir::DType& dtype) {
  std::string name = ir::name_of(dtype);
  archive(name);
  const std::optional<ir::DType> named = ir::dtype_named(name);
  archive.expect(named.has_value(), "each dtype is a known one");
  if constexpr (Archive::kIsReader) dtype = named.value_or(dtype);
}

template <typename Archive>
static void transfer(Archive& archive, double& real) {
  auto bits = std::bit_cast<uint64_t>(real);
  archive(bits);
  if constexpr (Archive::kIsReader) real = std::bit_cast<double>(bits);
}

template <typename Archive>
static void transfer(Archive& archive, language::Constant& constant) {
  static const auto kBlanks =
      std::to_array<language::Constant>({int64_t{0}, 0.0, false, ir::DType::Bool, std::string()});
  size_t kind =
      std::ranges::find(kBlanks, constant.index(), &language::Constant::index) - kBlanks.begin();
  archive(kind);
  archive.expect(kind < kBlanks.size(), "each constant is of a known kind");
  if constexpr (Archive::kIsReader) constant = kBlanks[kind];
  std::visit([&](auto& value) { archive(value); }, constant);
}

template <typename Archive>
static void transfer(Archive& archive, language::Parameter& parameter) {
  using enum language::Parameter::Kind;
  using enum language::DTypeClass;
  auto& [name, kind, dtype_class, dtype, rank, default_value, candidates, location] = parameter;
  archive.one_of(kind, {In, Out, InOut, Index, Scalar, Const});
  archive.one_of(dtype_class, {Exact, Float, Int, Any});
  archive(name, dtype, rank, default_value, candidates, location);
  archive.expect(rank >= 0 && rank <= ir::kMaxRank, "each rank is within the limit");
  archive.expect(candidates.empty() || default_value, "a tuned parameter has a default");
}

template <typename Archive>
static void transfer(Archive& archive, KernelRecord& record) {
  language::Kernel& kernel = record.declared;
  archive(kernel.name, kernel.docstring, kernel.parameters, kernel.location, record.shelves);
  archive.expect(kernel.parameters.size() <= kMaxParameters, "the parameters are within the limit");
}

template <typename Archive>
static void transfer(Archive& archive, Target& target) {
  archive(target.backend, target.arch);
}

template <typename Archive>
static void transfer(Archive& archive, Index::Entry& entry) {
  archive(entry.name, entry.kernel);
}

template <typename Archive>
static void transfer(Archive& archive, Index& index) {
  archive(index.source, index.targets, index.kernels);
}

template <typename Archive>
static void transfer(Archive& archive, host::SourceFile& source) {
  archive(source.name, source.text, source.first_line);
}

/// By name, so that more kinds of hint change nothing.
template <typename Archive>
static void transfer(Archive& archive, Hints& hints) {
  std::vector<std::string> names;
  std::vector<int32_t> values;
  for (size_t k = 0; k < hints.size(); ++k) {
    if (hints[k] == 0) continue;
    names.emplace_back(kHintKinds[k].name);
    values.push_back(hints[k]);
  }
  archive(names, values);
  archive.expect(names.size() == values.size(), "each hint has a value");
  for (size_t k = 0; Archive::kIsReader && k < names.size(); ++k) {
    const auto* kind = std::ranges::find(kHintKinds, std::string_view(names[k]), &HintKind::name);
    archive.expect(kind != kHintKinds.end(), "each hint is a known one");
    hints[kind - kHintKinds.begin()] = values[k];
  }
}

template <typename Archive>
static void transfer(Archive& archive, Tuned& tuned) {
  archive(tuned.model, tuned.size_class, tuned.picks, tuned.hints);
}

template <typename Archive>
static void transfer(Archive& archive, TensorKey& tensor) {
  auto& [dtype, storage] = tensor;
  archive(dtype, storage);
}

template <typename Archive>
static void transfer(Archive& archive, ConstantKey& constant) {
  using enum ConstantKey::Kind;
  archive.one_of(constant.kind, {Integer, Real, Bool, DType, String});
  if (constant.kind != DType) return archive(constant.bits);
  auto dtype = static_cast<ir::DType>(constant.bits);
  archive(dtype);
  if constexpr (Archive::kIsReader) constant.bits = static_cast<uint64_t>(dtype);
}

template <typename Archive>
static void transfer(Archive& archive, Key& key) {
  // A reference device works from the source.
  auto& [tensors, constants, hints, is_for_reference, is_confined] = key;
  archive(tensors, constants, hints, is_confined);
}

template <typename Archive>
static void transfer(Archive& archive, plan::Observed::Layout& layout) {
  auto& [unit_axis, row_alignment, has_whole_vectors] = layout;
  archive(unit_axis);
  archive.one_of(row_alignment, {0, 4, 8, 16});
  archive(has_whole_vectors);
  archive.expect(unit_axis >= ir::kNoAxis && unit_axis < ir::kMaxRank, "a unit axis is an axis");
}

template <typename Archive>
static void transfer(Archive& archive, StoredVariant& variant) {
  auto& [tensors, reach_fits_32_bits, size_facts, distrust_proofs] = variant.facts;
  archive(tensors, reach_fits_32_bits, size_facts, variant.host_side, variant.artifact);
  archive.expect(size_facts >> plan::kMaxSizeFacts == 0, "the size facts are within the limit");
}

template <typename Archive>
static void transfer(Archive& archive, Repack& repack) {
  auto& [unit_axis, has_short_rows] = repack;
  archive(unit_axis, has_short_rows);
}

template <typename Archive>
static void transfer(Archive& archive, Form& form) {
  archive(form.repacks, form.proof, form.variants);
  if (archive.version() >= 2) archive(form.retiling);
}

template <typename Archive>
static void transfer(Archive& archive, Retiling& retiling) {
  archive(retiling.notes, retiling.savings);
}

template <typename Archive>
static void transfer(Archive& archive, StoredSpecialisation& specialisation) {
  archive(specialisation.key, specialisation.pins, specialisation.forms);
}

template <typename Archive>
static void transfer(Archive& archive, Shelf& shelf) {
  archive(shelf.tunings, shelf.specialisations);
}

template <typename Archive>
static void transfer(Archive& archive, Proof& proof) {
  auto& [program, launch_checks, is_confined] = proof.checked;
  archive(program, launch_checks, is_confined, proof.private_strides, proof.reads_whole_addresses,
          proof.lowered);
}

template <typename Archive>
static void transfer(Archive& archive, plan::FaultSite& site) {
  using enum ir::Message::Source;
  ir::Message& message = site.message;
  archive.one_of(message.source, {Author, Pinned, Derived, Observed});
  archive(message.text, message.labels, message.fix, site.location, site.coordinates);
}

template <typename Archive>
static void transfer(Archive& archive, HostSide& host_side) {
  archive(host_side.arguments, host_side.fault_sites);
}

template <typename Record>
std::string encode(const Record& record) {
  Writer archive;
  archive(record);
  return std::move(archive.bytes);
}

template <typename Record>
Record decode(const host::BundleFile& file, Section section) {
  Reader archive(file, section);
  Record record;
  archive(record);
  archive.finish();
  return record;
}

#define TILEBOUND_RECORD(Record)              \
  template std::string encode(const Record&); \
  template Record decode(const host::BundleFile&, Section)
TILEBOUND_RECORD(Index);
TILEBOUND_RECORD(host::SourceFile);
TILEBOUND_RECORD(KernelRecord);
TILEBOUND_RECORD(Shelf);
TILEBOUND_RECORD(ir::Program);
TILEBOUND_RECORD(Retiling);
TILEBOUND_RECORD(Proof);
TILEBOUND_RECORD(HostSide);

}  // namespace tilebound::compile::bundle

// What the sections of a bundle hold. The index leads to each kernel, a kernel to a shelf for each
// target, and a shelf to proofs and code, so that only what a launch uses is read.
//
// Nothing here is found by running the compiler again. A later release may lower, prove or
// schedule the source differently, and still pairs each artifact with the data it was made with.
#pragma once

#include "runtime/compile/key.h"
#include "runtime/compile/repack.h"
#include "runtime/host/bundle_file.h"
#include "runtime/host/source_file.h"
#include "runtime/plan/plan.h"

namespace tilebound::compile::bundle {

using host::Section;

struct Target {
  std::string backend;
  std::string arch;

  /// Such as "cuda:sm_90a".
  std::string name() const { return backend + ':' + arch; }
  auto operator<=>(const Target&) const = default;
};

struct Index {
  struct Entry {
    std::string name;
    Section kernel = 0;
  };

  Section source = 0;  ///< A `host::SourceFile`.
  std::vector<Target> targets;
  std::vector<Entry> kernels;  ///< In the order of the source.
};

struct KernelRecord {
  language::Kernel declared;
  std::vector<Section> shelves;  ///< By target.
};

/// The tuner's choice for one size class on one model of device.
struct Tuned {
  std::string model;
  uint64_t size_class = 0;
  /// For each `Const` parameter in order, the place of its value in its `tune(...)`.
  std::vector<uint16_t> picks;
  Hints hints{};

  auto operator<=>(const Tuned&) const = default;
};

struct StoredVariant {
  plan::Observed facts;  ///< With a layout for each tensor parameter.
  Section host_side = 0;
  Section artifact = 0;  ///< The backend's bytes, as they are.
};

/// How a form's tiles differ from the author's.
struct Retiling {
  std::vector<std::string> notes;  ///< For `explain`.
  /// From the launch inputs, and then the blocks that the device runs at a time, to some f64
  /// values. The form pays where all are positive, and of several forms the one with the greatest
  /// sum pays most.
  ir::Program savings;
};

/// A specialisation as it was written, or with other tiles, or with some inputs repacked.
struct Form {
  std::vector<Repack> repacks;  ///< By tensor parameter, or empty.
  Section proof = 0;
  std::vector<StoredVariant> variants;
  Section retiling = 0;  ///< Since version 2.
};

struct StoredSpecialisation {
  Key key;
  Section pins = 0;         ///< An `ir::Program` with each pinning `Require`, if there is one.
  std::vector<Form> forms;  ///< The first is as it was written.
};

/// All that one kernel has for one target.
struct Shelf {
  std::vector<Tuned> tunings;
  std::vector<StoredSpecialisation> specialisations;
};

/// What proving a specialisation gave.
struct Proof {
  plan::Checked checked;
  std::vector<uint8_t> private_strides;  ///< By tensor.
  bool reads_whole_addresses = false;
  std::optional<ir::Program> lowered;  ///< Only where an input might be repacked.
};

/// What the runtime needs to launch one variant's code.
struct HostSide {
  ir::Program arguments;  ///< From the launch inputs to the slots that follow the addresses.
  std::vector<plan::FaultSite> fault_sites;
};

/// Both take the records above, `host::SourceFile` and `ir::Program`. Decoding checks each member
/// by itself, and throws `io`.
template <typename Record>
std::string encode(const Record& record);
template <typename Record>
Record decode(const host::BundleFile& file, Section section);

}  // namespace tilebound::compile::bundle

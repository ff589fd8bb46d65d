// What a kernel is given at a launch.
#pragma once

#include <utility>

#include "backends/gpu/host/archive.h"
#include "plugins/sdk/backend.h"

namespace tilebound::gpu {

/// Three arguments of a kernel that uses faults.
struct FaultArguments {
  sdk::Fault* record;
  void* claim;
  uint64_t program_id;
};

/// Gives the value of each `Slot` in one launch.
class SlotValues {
 public:
  SlotValues(const LaunchPlan& plan, const sdk::Launch& launch)
      : addresses_(launch.slots), arguments_(launch.slots + plan.tensor_count) {
    ensure(launch.slot_count == static_cast<size_t>(plan.tensor_count) + plan.argument_count,
           "a launch does not have the slots of its program");
  }

  uint64_t operator()(const Slot& slot) const {
    if (slot.kind == Slot::Kind::Constant) return slot.value;
    return (slot.kind == Slot::Kind::Address ? addresses_ : arguments_)[slot.value];
  }

 private:
  const uint64_t* addresses_;
  const uint64_t* arguments_;
};

/// The arguments in their order, on the stack.
class Arguments {
 public:
  static constexpr size_t kMapWords = 16;

  /// Throws `limit` where those of `recipe`, and one more, are more than every GPU takes.
  static void check_count(const Recipe& recipe);

  /// Adds one of `count` words, which the caller fills in. The first is aligned to 128 bytes.
  uint64_t* add_words(size_t count) {
    pointers_[count_++] = &words_[word_count_];
    return &words_[std::exchange(word_count_, word_count_ + count)];
  }
  void add(uint64_t word) { *add_words(1) = word; }
  /// Adds what every kernel has: its slots, three origins, and `faults` where it uses them.
  void add_common(const Recipe& recipe, const SlotValues& values, const FaultArguments& faults) {
    for (const Slot& slot : recipe.slots) add(values(slot));
    origin_ = &words_[word_count_];
    for (int axis = 0; axis < 3; ++axis) add(0);
    if (!recipe.uses_faults) return;
    add(reinterpret_cast<uintptr_t>(faults.record));
    add(reinterpret_cast<uintptr_t>(faults.claim));
    add(faults.program_id);
  }

  /// The address of each, for the launch of `part`.
  void** for_part(const GridPart& part) {
    std::ranges::copy(part.origin, origin_);
    return pointers_.data();
  }

 private:
  /// 4 KiB.
  static constexpr size_t kMaxWords = 512;

  alignas(128) std::array<uint64_t, kMaxWords> words_;
  std::array<void*, kMaxWords> pointers_;
  size_t word_count_ = 0;
  size_t count_ = 0;
  uint64_t* origin_ = nullptr;
};

inline void Arguments::check_count(const Recipe& recipe) {
  constexpr size_t kFixedWords = 7;
  const auto most =
      static_cast<int64_t>(kMaxWords - kFixedWords - kMapWords * recipe.tensor_maps.size());
  if (std::ssize(recipe.slots) <= most) return;
  throw Error(ErrorCode::Limit, "a block loop reads {} values from the host, and a GPU takes {}",
              recipe.slots.size(), most)
      .with_fix("split the block loop, or pass the values in a tensor");
}

}  // namespace tilebound::gpu

// The bytes of a GPU backend's artifact, which caches and bundles keep.
//
// Every number takes 8 bytes, the lowest first, and a list or a string begins with its length. The
// first number names the backend and the version of its format. One function lists an artifact's
// members for both directions, so reading and writing cannot disagree.
#pragma once

#include <string>

#include "backends/gpu/recipe.h"

namespace tilebound::gpu {

/// How to launch the code of one program.
struct LaunchPlan {
  struct Entry {
    std::string name;
    Recipe recipe;
  };

  /// With no entries yet.
  static LaunchPlan for_program(const ir::Program& program);

  int tensor_count = 0;  ///< Of those that have a slot.
  int argument_count = 0;
  std::vector<Entry> entries;  ///< One for each block loop.
};

/// Each method writes its argument, or reads into it. Reading throws `plugin` for bytes that
/// writing did not give.
class Archive {
 public:
  /// For writing. `name` has at most 7 characters. `version` rises whenever the members change,
  /// those of a `LaunchPlan` included, or what a kernel expects of the host does. Bundles keep
  /// artifacts, so whoever raises it must go on reading the earlier one.
  Archive(std::string_view name, uint8_t version);
  /// For reading that version, or any from `oldest` on.
  Archive(std::string_view name, uint8_t version, std::string_view bytes,
          uint8_t oldest = UINT8_MAX);

  uint8_t version() const { return version_; }

  template <typename T>
  void number(T& value) {
    auto wide = static_cast<int64_t>(value);
    transfer(&wide, sizeof wide);
    value = static_cast<T>(wide);
    expect(static_cast<int64_t>(value) == wide);
  }
  template <typename List>
  void length(List& list) {
    size_t size = list.size();
    number(size);
    expect(!is_reading_ || size <= unread_.size());
    list.resize(size);
  }
  void text(std::string& value);
  void plan(LaunchPlan& plan);

  /// Refuses the bytes unless it holds.
  void expect(bool condition) const;
  /// Gives what was written, or makes sure that everything was read.
  std::string finish();

 private:
  void heading(std::string_view name, uint8_t version, uint8_t oldest);
  void transfer(void* data, size_t size);
  void slot(Slot& slot, const LaunchPlan& plan);
  void slots(std::vector<Slot>& slots, const LaunchPlan& plan);
  void tensor_map(TensorMap& map, const LaunchPlan& plan);
  void recipe(Recipe& recipe, const LaunchPlan& plan);

  bool is_reading_;
  uint8_t version_ = 0;
  std::string_view unread_;
  std::string written_;
};

}  // namespace tilebound::gpu

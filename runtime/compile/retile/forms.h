#pragma once

#include "runtime/compile/retile/retiler.h"
#include "runtime/compile/specialisation.h"

namespace tilebound::compile::retile {

/// The retiled forms of one specialisation. Finding one that exists neither allocates nor locks.
class Forms {
 public:
  /// They are made from the source as launches want them.
  Forms(const Specialisation& plain, ir::Program lowered);
  /// They are those that a bundle holds beside `origin`, and no more.
  Forms(const Specialisation& plain, const Specialisation::Origin& origin);

  /// Null where the author's tiles are best. The form may turn out to be refused.
  const Specialisation* find(const Occasion& occasion) const;
  /// As in `Retiler`. They must be made from the source.
  bool has_slow_tile(const tb_plugin& backend) const;
  /// Why `find` gives none, where the backend has faster tiles.
  std::vector<std::string> describe_as_written(const tb_plugin& backend) const;

 private:
  struct ForBackend {
    const tb_plugin* backend;
    Retiler retiler;
  };
  struct Made {
    const void* maker;  ///< Its `Retiler`, or its form in the bundle.
    Retiler::Picks picks;
    Specialisation form;
  };
  struct Held {
    Specialisation::Origin origin;
    std::shared_ptr<const bundle::Retiling> retiling;
    ir::ScalarProgram savings;
  };

  const Retiler& retiler_for(const tb_plugin& backend) const;
  const Specialisation* find_held(const Occasion& occasion) const;
  const Specialisation& find_or_make(const void* maker, const Retiler::Picks& picks,
                                     const auto& make) const;

  const Specialisation& plain_;
  std::optional<ir::Program> lowered_;
  std::vector<Held> held_;
  mutable host::AppendList<ForBackend> retilers_;
  mutable host::AppendList<Made> made_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::compile::retile

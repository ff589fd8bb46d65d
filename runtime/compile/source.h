#pragma once

#include <mutex>

#include "runtime/host/source_file.h"
#include "runtime/language/module.h"

namespace tilebound::compile {

using SharedSource = std::shared_ptr<const host::SourceFile>;

/// A module's text. It is parsed when that is first needed, which for a bundle may be never.
class Source {
 public:
  /// `file` has the text as `language::normalize_source` gives it.
  explicit Source(SharedSource file) : file_(std::move(file)) {}
  explicit Source(language::Module parsed)
      : file_(std::make_shared<host::SourceFile>(
            host::SourceFile{parsed.name, parsed.source, parsed.first_line})),
        parsed_(std::move(parsed)) {}

  const SharedSource& file() const { return file_; }

  const language::Module& parsed() const {
    const std::lock_guard lock(mutex_);
    if (!parsed_) parsed_ = language::parse_module(file_->name, file_->text, file_->first_line);
    return *parsed_;
  }

 private:
  SharedSource file_;
  mutable std::optional<language::Module> parsed_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::compile

#pragma once

#include <memory>

#include "runtime/support/error.h"

namespace tilebound::host {

/// Text that errors cite: a module's source, or the configuration.
struct SourceFile {
  std::string name;
  std::string text;
  uint32_t first_line = 1;
};

/// An error whose position is in `file`, whatever the failing call was about.
class FileError : public Error {
 public:
  FileError(Error error, std::shared_ptr<const SourceFile> source)
      : Error(std::move(error)), file(std::move(source)) {}

  std::shared_ptr<const SourceFile> file;
};

}  // namespace tilebound::host

// The outer layer of a bundle: a header, and sections of bytes that are checked as they are read.
#pragma once

#include <filesystem>
#include <map>

#include "runtime/host/cache.h"
#include "runtime/support/error.h"

namespace tilebound::host {

/// Rises whenever anything in a bundle changes its form or meaning. Every earlier version must stay
/// readable: docs/bundle-format.md describes each.
inline constexpr uint64_t kBundleVersion = 2;

/// Where a section starts in its file. 0 is no section.
using Section = uint64_t;

/// Whether `path` is meant as a bundle, by its first bytes or its name. It may still be damaged.
bool is_bundle(const std::filesystem::path& path);

/// Stays open, so renaming a newer bundle over it changes nothing for this process.
class BundleFile {
 public:
  /// Throws `io` unless it has the size that its header gives, and a version that is known.
  explicit BundleFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  uint64_t version() const { return version_; }
  uint64_t size() const { return size_; }
  Section index() const { return index_; }

  /// Both throw `io` for a wrong checksum.
  std::string read(Section section) const;
  void verify_all() const;

  [[noreturn]] void refuse_as_damaged(std::string_view why) const;

 private:
  class Descriptor {
   public:
    explicit Descriptor(int number) : number(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    const int number;
  };

  void read_header(uint64_t actual_size);
  void read_at(uint64_t offset, size_t size, std::string& bytes) const;
  /// Of the section's bytes, given its frame.
  uint64_t length_of(Section section, std::string_view frame) const;
  void verify(Section section, std::string_view frame, std::string_view bytes) const;

  std::string name_;
  Descriptor descriptor_;
  uint64_t version_ = 0;
  uint64_t size_ = 0;
  uint64_t identity_ = 0;
  Section index_ = 0;
};

/// The same calls in the same order give the same bytes.
class BundleWriter {
 public:
  BundleWriter();

  /// Equal contents share one section.
  Section add(std::string_view bytes);
  std::string finish(Section index) &&;

 private:
  std::string file_;
  std::map<Digest, Section> sections_;
};

/// Writes the size and every checksum of `file`, whose header and frames are otherwise complete.
void seal_bundle(std::string& file);

}  // namespace tilebound::host

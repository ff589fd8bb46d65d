// Compiled code, kept in memory and on disk.
#pragma once

#include <deque>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>

#include "runtime/host/log.h"

namespace tilebound::host {

/// What a backend makes of a proved program.
struct Code {
  std::string artifact;
  std::string report;

  bool operator==(const Code&) const = default;
};

struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
};

/// Depends on where each part ends, as well as on the bytes.
Digest digest_of(std::initializer_list<std::string_view> parts);

/// On disk each entry is one checksummed file that appears at once, so any number of processes may
/// share the folder with no lock. A failing disk costs time and a warning, never a launch.
class Cache {
 public:
  struct Usage {
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  /// With no folder, or a limit of 0, nothing goes to disk.
  Cache(std::filesystem::path folder, uint64_t max_bytes, const Log& log);

  std::optional<Code> find(const Digest& key) const;
  void store(const Digest& key, const Code& code) const;

  /// For an entry that other processes may replace.
  std::optional<Code> find_on_disk(const Digest& key) const;
  void store_on_disk(const Digest& key, const Code& code) const;

  Usage disk_usage() const;
  /// Removes the entries that were used longest ago, until at most `max_bytes` are left, and what
  /// killed writers left behind. Returns whether that succeeded.
  bool trim(uint64_t max_bytes) const;

 private:
  bool uses_disk() const { return !folder_.empty() && max_bytes_ > 0; }
  std::filesystem::path path_of(const Digest& key) const;

  void write(const Digest& key, const Code& code) const;
  void remember(const Digest& key, const Code& code) const;

  std::filesystem::path folder_;
  uint64_t max_bytes_;
  const Log& log_;

  mutable std::once_flag swept_;
  mutable std::mutex mutex_;
  mutable std::map<Digest, Code> remembered_;
  mutable std::deque<Digest> arrivals_;
  mutable size_t remembered_bytes_ = 0;
};

}  // namespace tilebound::host

#include "runtime/host/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <limits>
#include <vector>

#include "runtime/host/files.h"
#include "runtime/support/error.h"

namespace tilebound::host {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMemoryBytes = size_t{32} << 20;
/// Bounds what is read of a file that is no entry at all.
constexpr uint64_t kLargestEntry = uint64_t{256} << 20;
constexpr std::string_view kSuffix = ".tbc";
constexpr size_t kKeyDigits = 32;

/// A partial file that is an hour old was left by a process that died. The margin is for hosts
/// whose clocks differ from their file server's.
time_t abandoned_before() { return std::time(nullptr) - 3600; }

/// Stands before the artifact and the report.
struct Header {
  Digest checksum;
  uint64_t artifact_size = 0;
};

/// Covers the key too, so that a file under the wrong name counts as damaged.
Digest checksum_of(const Digest& key, const Code& code) {
  return digest_of({{reinterpret_cast<const char*>(&key), sizeof key}, code.artifact, code.report});
}

std::optional<Code> decode(const Digest& key, std::string_view bytes) {
  Header header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  bytes.remove_prefix(sizeof header);
  if (header.artifact_size > bytes.size()) return std::nullopt;
  Code code = {std::string(bytes.substr(0, header.artifact_size)),
               std::string(bytes.substr(header.artifact_size))};
  if (checksum_of(key, code) != header.checksum) return std::nullopt;
  return code;
}

struct Entry {
  fs::path path;
  uint64_t bytes = 0;
  std::pair<time_t, int64_t> used;
};

enum class Files : uint8_t { Whole, Partial };

/// The cache's own files. The folder may hold others, which are none of its business.
std::vector<Entry> list_entries(const fs::path& folder, Files wanted) {
  std::vector<Entry> entries;
  std::error_code problem;
  for (fs::directory_iterator file(folder, problem), end; file != end; file.increment(problem)) {
    const std::string name = file->path().filename();
    if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) continue;
    const std::string_view suffix = std::string_view(name).substr(kKeyDigits);
    const bool is_wanted = wanted == Files::Whole
                               ? suffix == kSuffix
                               : suffix.starts_with(kSuffix) && suffix.ends_with(kPartialSuffix);
    struct stat status{};
    if (!is_wanted || stat(file->path().c_str(), &status) != 0) continue;
    entries.push_back({file->path(),
                       static_cast<uint64_t>(status.st_size),
                       {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
  }
  return entries;
}

/// It has succeeded too if another process was first.
bool remove_entry(const Entry& entry) {
  std::error_code problem;
  fs::remove(entry.path, problem);
  return !problem;
}

/// At worst this takes the file of a writer that is still alive, which then stores nothing.
bool remove_partial_files(const fs::path& folder, time_t written_before) {
  bool has_succeeded = true;
  for (const Entry& entry : list_entries(folder, Files::Partial)) {
    if (entry.used.first < written_before) has_succeeded &= remove_entry(entry);
  }
  return has_succeeded;
}

/// Whoever may read the folder may read its entries, whatever the writer's umask, and whoever may
/// replace them may mark them as used. In a sticky folder only an entry's owner may replace it.
std::optional<fs::perms> permissions_in(const fs::path& folder) {
  using enum fs::perms;
  std::error_code problem;
  const fs::perms own = fs::status(folder, problem).permissions();
  if (problem) return std::nullopt;
  const fs::perms writing = (own & sticky_bit) == none ? group_write | others_write : none;
  return owner_read | owner_write | (own & (group_read | others_read | writing));
}

}  // namespace

Digest digest_of(std::initializer_list<std::string_view> parts) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (const std::string_view part : parts) {
    const uint64_t size = part.size();
    XXH3_128bits_update(&state, &size, sizeof size);
    XXH3_128bits_update(&state, part.data(), part.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.high64, hash.low64};
}

Cache::Cache(fs::path folder, uint64_t max_bytes, const Log& log)
    : folder_(std::move(folder)), max_bytes_(max_bytes), log_(log) {}

std::optional<Code> Cache::find(const Digest& key) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = remembered_.find(key); found != remembered_.end()) return found->second;
  }
  std::optional<Code> code = find_on_disk(key);
  if (code) remember(key, *code);
  return code;
}

void Cache::store(const Digest& key, const Code& code) const {
  remember(key, code);
  store_on_disk(key, code);
}

void Cache::store_on_disk(const Digest& key, const Code& code) const {
  if (!uses_disk()) return;
  try {
    write(key, code);
  } catch (const Error& error) {
    log_.warn(fmt::format("compiled code is not being kept on disk: {}", error.message));
  }
}

void Cache::remember(const Digest& key, const Code& code) const {
  const auto size_of = [](const Code& kept) { return kept.artifact.size() + kept.report.size(); };
  const std::lock_guard lock(mutex_);
  if (!remembered_.emplace(key, code).second) return;
  arrivals_.push_back(key);
  remembered_bytes_ += size_of(code);
  for (; remembered_bytes_ > kMemoryBytes; arrivals_.pop_front()) {
    remembered_bytes_ -= size_of(remembered_.extract(arrivals_.front()).mapped());
  }
}

fs::path Cache::path_of(const Digest& key) const {
  return folder_ / fmt::format("{:016x}{:016x}{}", key.high, key.low, kSuffix);
}

std::optional<Code> Cache::find_on_disk(const Digest& key) const {
  if (!uses_disk()) return std::nullopt;
  const fs::path path = path_of(key);
  std::optional<Code> code;
  try {
    std::error_code problem;
    if (!fs::is_regular_file(path, problem)) return std::nullopt;
    code = decode(key, read_file(path, kLargestEntry));
  } catch (const Error&) {
    return std::nullopt;  // Another process has just removed it, or it is not ours to read.
  }
  if (code) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // Marks it as used, where the disk allows.
  } else {
    log_.warn(fmt::format("the cache entry `{}` is damaged, and will be rebuilt", path.string()));
  }
  return code;
}

void Cache::write(const Digest& key, const Code& code) const {
  const Header header = {checksum_of(key, code), code.artifact.size()};
  const std::string bytes = std::string(reinterpret_cast<const char*>(&header), sizeof header) +
                            code.artifact + code.report;
  if (bytes.size() > std::min(max_bytes_, kLargestEntry)) return;
  std::error_code problem;
  fs::create_directories(folder_, problem);  // If it failed, so will the next line.
  // First, since what killed writers left may be why the disk is full.
  std::call_once(swept_, [&] { remove_partial_files(folder_, abandoned_before()); });
  publish_file(path_of(key), bytes, {.permissions = permissions_in(folder_)});

  // Listing the folder at each store would take quadratic time to fill it. A key is as good as
  // random, so this lists it once in every 1/128 of the limit that is stored, by whichever
  // processes. Each listing leaves 1/8 free, and 16 chances in a row are all but never missed.
  const uint64_t interval = std::max<uint64_t>(max_bytes_ / 128, 1);
  if (key.low % interval < bytes.size()) {
    trim(std::max<uint64_t>(max_bytes_ - max_bytes_ / 8, bytes.size()));
  }
}

Cache::Usage Cache::disk_usage() const {
  Usage usage;
  for (const Entry& entry : list_entries(folder_, Files::Whole)) {
    ++usage.entries;
    usage.bytes += entry.bytes;
  }
  return usage;
}

bool Cache::trim(uint64_t max_bytes) const {
  bool has_succeeded = remove_partial_files(
      folder_, max_bytes == 0 ? std::numeric_limits<time_t>::max() : abandoned_before());
  std::vector<Entry> entries = list_entries(folder_, Files::Whole);
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t bytes = 0;
  for (const Entry& entry : entries) {
    bytes += entry.bytes;
    if (bytes > max_bytes || max_bytes == 0) has_succeeded &= remove_entry(entry);
  }
  return has_succeeded;
}

}  // namespace tilebound::host

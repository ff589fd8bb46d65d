// A section's checksum is seeded with its place and with a hash of the whole bundle. So a section
// that is read late cannot come from another bundle that has since been copied over this one.
#include "runtime/host/bundle_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <bit>
#include <cstddef>
#include <cstring>

#include "runtime/host/files.h"

namespace tilebound::host {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Any transfer as text changes it.
constexpr std::string_view kMagic = "\x89TBB\r\n\x1a\n";

/// The same in every version, so that a newer bundle is told from a damaged one.
struct Header {
  char magic[kMagic.size()];
  uint64_t version;
  uint64_t size;
  uint64_t identity;
  Section index;
  uint64_t checksum;  ///< Of the members above.
};

/// Stands before a section's bytes.
struct Frame {
  uint64_t length;
  uint64_t checksum;
};

constexpr uint64_t kWindowBytes = uint64_t{256} << 10;

template <typename Record>
Record record_at(std::string_view bytes) {
  Record record{};
  bytes.copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

template <typename Record>
void put(std::string& file, size_t offset, const Record& record) {
  std::memcpy(&file[offset], &record, sizeof record);
}

uint64_t checksum_of(const Header& header) {
  return XXH3_64bits(&header, offsetof(Header, checksum));
}

uint64_t checksum_of(std::string_view bytes, Section section, uint64_t identity) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), identity + section);
}

}  // namespace

bool is_bundle(const std::filesystem::path& path) {
  if (path.extension() == ".tbb") return true;
  std::error_code problem;
  // Looking into a pipe would use up its first bytes.
  return std::filesystem::is_regular_file(path, problem) &&
         read_file(path, kMagic.size()) == kMagic;
}

BundleFile::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

BundleFile::BundleFile(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor_.number < 0 || fstat(descriptor_.number, &status) != 0) {
    throw last_io_error("read", path);
  }
  if (!S_ISREG(status.st_mode)) {
    throw Error(ErrorCode::Io, "cannot read `{}`: a bundle must be a regular file", name_);
  }
  read_header(status.st_size);
}

void BundleFile::read_header(uint64_t actual_size) {
  std::string bytes;
  read_at(0, std::min(actual_size, sizeof(Header)), bytes);
  if (!kMagic.starts_with(std::string_view(bytes).substr(0, kMagic.size()))) {
    throw Error(ErrorCode::Io, "`{}` is not a bundle, or its first bytes are damaged", name_)
        .with_fix("make one with `tilebound build`, and copy it as a binary file");
  }
  if (bytes.size() < sizeof(Header)) {
    refuse_as_damaged(fmt::format("it is truncated to {} bytes", actual_size));
  }
  const auto header = record_at<Header>(bytes);
  if (header.checksum != checksum_of(header) || header.version == 0) {
    refuse_as_damaged("its header has the wrong checksum");
  }
  if (header.version > kBundleVersion) {
    throw Error(ErrorCode::Io, "the bundle `{}` has version {}, and this release reads up to {}",
                name_, header.version, kBundleVersion)
        .with_fix("use the release that built it, or a newer one");
  }
  if (actual_size != header.size) {
    refuse_as_damaged(
        actual_size < header.size
            ? fmt::format("it is truncated to {} of its {} bytes", actual_size, header.size)
            : fmt::format("it has {} bytes, not {}", actual_size, header.size));
  }
  version_ = header.version;
  size_ = header.size;
  identity_ = header.identity;
  index_ = header.index;
}

// A mapping would end the process if the file were cut short meanwhile.
void BundleFile::read_at(uint64_t offset, size_t size, std::string& bytes) const {
  bytes.resize(size);
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor_.number, &bytes[done], size - done, static_cast<off_t>(offset + done));
    if (count == 0) refuse_as_damaged("it has been truncated since it was opened");
    if (count < 0 && errno != EINTR) throw last_io_error("read", name_);
    done += std::max<ssize_t>(count, 0);
  }
}

uint64_t BundleFile::length_of(Section section, std::string_view frame) const {
  if (frame.size() < sizeof(Frame) ||
      record_at<Frame>(frame).length > size_ - section - sizeof(Frame)) {
    refuse_as_damaged(fmt::format("the section at byte {} passes the end of the file", section));
  }
  return record_at<Frame>(frame).length;
}

void BundleFile::verify(Section section, std::string_view frame, std::string_view bytes) const {
  if (record_at<Frame>(frame).checksum == checksum_of(bytes, section, identity_)) return;
  refuse_as_damaged(fmt::format("the section at byte {} has the wrong checksum", section));
}

std::string BundleFile::read(Section section) const {
  if (section < sizeof(Header) || section >= size_) {
    refuse_as_damaged(fmt::format("it has no section at byte {}", section));
  }
  std::string frame;
  std::string bytes;
  read_at(section, std::min(sizeof(Frame), size_ - section), frame);
  read_at(section + sizeof(Frame), length_of(section, frame), bytes);
  verify(section, frame, bytes);
  return bytes;
}

void BundleFile::verify_all() const {
  std::string window;
  uint64_t start = 0;
  const auto from = [&](uint64_t offset, uint64_t wanted) {
    if (offset + wanted > start + window.size()) {
      start = offset;
      read_at(offset, std::min(std::max(wanted, kWindowBytes), size_ - offset), window);
    }
    return std::string_view(window).substr(offset - start, wanted);
  };
  for (Section section = sizeof(Header); section < size_;) {
    const uint64_t length = length_of(section, from(section, sizeof(Frame)));
    const std::string_view whole = from(section, sizeof(Frame) + length);
    verify(section, whole, whole.substr(sizeof(Frame)));
    section += whole.size();
  }
}

void BundleFile::refuse_as_damaged(std::string_view why) const {
  throw Error(ErrorCode::Io, "the bundle `{}` is damaged: {}", name_, why)
      .with_fix("copy it again, or build it again");
}

BundleWriter::BundleWriter() : file_(sizeof(Header), '\0') {}

Section BundleWriter::add(std::string_view bytes) {
  const auto [entry, is_new] = sections_.emplace(digest_of({bytes}), file_.size());
  if (is_new) {
    file_.append(sizeof(Frame), '\0');
    put(file_, entry->second, Frame{.length = bytes.size()});
    file_ += bytes;
  }
  return entry->second;
}

std::string BundleWriter::finish(Section index) && {
  Header header = {.version = kBundleVersion,
                   .identity = XXH3_64bits(file_.data(), file_.size()),
                   .index = index};
  kMagic.copy(header.magic, kMagic.size());
  put(file_, 0, header);
  seal_bundle(file_);
  return std::move(file_);
}

void seal_bundle(std::string& file) {
  if (file.size() < sizeof(Header)) return;
  auto header = record_at<Header>(file);
  header.size = file.size();
  header.checksum = checksum_of(header);
  put(file, 0, header);
  for (Section section = sizeof header; section + sizeof(Frame) <= file.size();) {
    const std::string_view rest = std::string_view(file).substr(section);
    const std::string_view bytes = rest.substr(sizeof(Frame), record_at<Frame>(rest).length);
    put(file, section, Frame{bytes.size(), checksum_of(bytes, section, header.identity)});
    section += sizeof(Frame) + bytes.size();
  }
}

}  // namespace tilebound::host

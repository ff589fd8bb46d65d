#include "frontend_api/cli/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "frontend_api/cli/failure.h"

namespace tilebound::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 65536;

/// NumPy's kind and size for each dtype that it has a name for.
constexpr std::pair<std::string_view, tb_dtype> kTypeCodes[] = {
    {"b1", TB_BOOL}, {"i1", TB_I8},  {"i2", TB_I16}, {"i4", TB_I32}, {"i8", TB_I64}, {"u1", TB_U8},
    {"u2", TB_U16},  {"u4", TB_U32}, {"u8", TB_U64}, {"f2", TB_F16}, {"f4", TB_F32}, {"f8", TB_F64},
};

[[noreturn]] void refuse(const std::string& path, const std::string& reason, std::string fix = {}) {
  throw Failure(TB_ERROR_IO, fmt::format("cannot read {}: {}", path, reason), std::move(fix));
}

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> is_fortran_order;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
class HeaderParser {
 public:
  HeaderParser(const std::string& path, std::string_view text) : path_(path), rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    while (!accept("}")) {
      const std::string key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) refuse(path_, "its elements are records", "save one field");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.is_fortran_order = accept("True");
        if (!*header.is_fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = lengths();
      } else {
        damaged("'descr', 'fortran_order' or 'shape'");
      }
      accept(",");
    }
    if (!header.descr) damaged("'descr'");
    if (!header.is_fortran_order) damaged("'fortran_order'");
    if (!header.shape) damaged("'shape'");
    return header;
  }

 private:
  [[noreturn]] void damaged(std::string_view expected) const {
    refuse(path_, fmt::format("its header is damaged: expected {}", expected));
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(fmt::format("`{}`", token));
  }

  std::string string() {
    const char quote = accept("\"") ? '"' : (expect("'"), '\'');
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) damaged("a closing quote");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    // It may be quoted in a message.
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return text;
  }

  std::vector<int64_t> lengths() {
    std::vector<int64_t> shape;
    expect("(");
    while (!accept(")")) {
      int64_t length = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (error != std::errc() || length < 0) damaged("a length from 0 to 2^63 - 1");
      rest_.remove_prefix(end - rest_.data());
      shape.push_back(length);
      accept("L");  // As Python 2 wrote long integers.
      accept(",");
    }
    return shape;
  }

  const std::string& path_;
  std::string_view rest_;
};

tb_dtype named_by_numpy(std::string_view code) {
  for (const auto& [known, dtype] : kTypeCodes) {
    if (known == code) return dtype;
  }
  return 0;
}

/// `code` is the kind and size of an element, such as "f4".
tb_dtype dtype_of(const std::string& path, std::string_view code, tb_dtype stated) {
  const tb_dtype named = code == "f1" ? TB_F8E5M2 : named_by_numpy(code);  // "f1" is ml_dtypes'.
  const bool is_raw = code == "V1" || code == "V2";
  if (!named && !is_raw) {
    refuse(path, fmt::format("the language has no dtype for NumPy's '{}'", code));
  }
  if (!stated && is_raw) {
    refuse(path, "it does not say which dtype its raw elements have",
           fmt::format("name it, as in {}:{}", path, code == "V2" ? "bf16" : "f8e4m3"));
  }
  if (!stated || stated == named) return named;
  if (named == TB_U8 && tb_dtype_bits(stated) == 4) return stated;
  if ((is_raw || code[0] == 'u') && tb_dtype_bits(stated) == 8 * (code[1] - '0')) return stated;
  refuse(path, fmt::format("its elements are {}, not {}", named ? tb_dtype_name(named) : code,
                           tb_dtype_name(stated)));
}

}  // namespace

NpyReader::NpyReader(const std::string& path, tb_dtype stated) : file_(path) {
  if (const std::string magic = file_.read(kMagic.size()); magic != kMagic) {
    if (kMagic.starts_with(magic)) refuse(path, "it is truncated before its header");
    refuse(path, "it is not a .npy file",
           magic.starts_with("PK") ? "unzip the .npz archive, and name one of its files" : "");
  }
  const int major = static_cast<unsigned char>(read_exactly(2, "header")[0]);
  if (major < 1 || major > 3) refuse(path, fmt::format("its format version is {}, not 1-3", major));
  const std::string length_bytes = read_exactly(major == 1 ? 2 : 4, "header");
  size_t length = 0;
  std::ranges::copy(length_bytes, reinterpret_cast<char*>(&length));
  if (length > kMaxHeaderBytes) refuse(path, fmt::format("its header claims {} bytes", length));

  const Header header = HeaderParser(path, read_exactly(length, "header")).parse();
  std::string_view code = *header.descr;
  is_swapped_ = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  type_ = {dtype_of(path, code, stated), *header.shape, *header.is_fortran_order};

  if (tb_dtype_bits(type_.dtype) == 4) {
    is_swapped_ = false;
    if (type_.shape.empty() || type_.is_fortran_order) {
      refuse(path, "4-bit elements lie in pairs along the last axis of a file in C order");
    }
    type_.byte_count();  // Bounds each length.
    type_.shape.back() *= 2;
  }

  // A pipe has no size, and is found to be short as it is read.
  std::error_code no_size;
  const size_t start = kMagic.size() + 2 + length_bytes.size() + length;
  const size_t held = std::filesystem::file_size(path, no_size) - start;
  if (!no_size && held != type_.byte_count()) {
    refuse(path, fmt::format("{}: {} takes {} bytes, and {} follow the header",
                             held < type_.byte_count() ? "it is truncated" : "it is too long",
                             type_.to_string(), type_.byte_count(), held));
  }
}

std::string NpyReader::read_exactly(size_t size, const char* part) {
  std::string bytes = file_.read(size);
  if (bytes.size() < size) refuse(file_.path(), fmt::format("it is truncated in its {}", part));
  return bytes;
}

void NpyReader::read(const std::function<void(size_t, std::string_view)>& consume) {
  constexpr size_t kPiece = 1 << 20;
  const size_t total = type_.byte_count();
  const size_t element = tb_dtype_bits(type_.dtype) / 8;
  for (size_t offset = 0; offset < total; offset += kPiece) {
    std::string piece = read_exactly(std::min(kPiece, total - offset), "elements");
    for (size_t at = 0; is_swapped_ && at < piece.size(); at += element) {
      std::reverse(&piece[at], &piece[at + element]);
    }
    consume(offset, piece);
  }
}

std::string npy_header(ArrayType type) {
  if (tb_dtype_bits(type.dtype) == 4) {
    type.dtype = TB_U8;
    type.shape.back() /= 2;
  }
  std::string code = fmt::format("V{}", tb_dtype_bits(type.dtype) / 8);
  for (const auto& [known, dtype] : kTypeCodes) {
    if (dtype == type.dtype) code = known;
  }
  std::string shape;
  for (int64_t length : type.shape) shape += fmt::format("{}, ", length);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}), }}",
                                 code[0] == 'V' || code[1] == '1' ? '|' : '<', code,
                                 type.is_fortran_order ? "True" : "False", shape);
  // The elements start at a multiple of 64, after a newline.
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  text.append(63 - (kPrefixBytes + text.size()) % 64, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(text.size() & 0xff),
                                     static_cast<char>(text.size() >> 8)};
  return std::string(kMagic).append(version_and_length, 4) + text;
}

}  // namespace tilebound::cli

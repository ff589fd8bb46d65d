#include "runtime/api/boundary.h"

using namespace tilebound;

struct tb_error {
  tb_error_info info;
};

namespace {

static_assert(TB_ERROR_INTERNAL == static_cast<int>(ErrorCode::Internal) + 1);

/// Needs no memory to report.
constexpr tb_error kOutOfMemory = {{TB_ERROR_LIMIT, 0, 0, 0, "", "the host is out of memory", "",
                                    "error[limit]: the host is out of memory", ""}};

struct OwnedError : tb_error {
  OwnedError(Error thrown, const host::SourceFile* source) : tb_error{}, error(std::move(thrown)) {
    if (source == nullptr) {
      text = error.render("", "");
    } else {
      file = source->name;
      text = error.render(source->name, source->text, source->first_line);
    }
    info = {.code = static_cast<tb_error_code>(error.code) + 1,
            .line = error.location.line,
            .column = error.location.column,
            .length = error.location.length,
            .file = file.c_str(),
            .message = error.message.c_str(),
            .fix = error.fix.c_str(),
            .text = text.c_str(),
            .witness = error.witness.c_str()};
  }

  Error error;
  std::string file;
  std::string text;
};

}  // namespace

tb_error* api::current_error(const host::SourceFile* source) noexcept {
  try {
    try {
      throw;
    } catch (const host::FileError& error) {
      return new OwnedError(error, error.file.get());
    } catch (const Error& error) {
      return new OwnedError(error, source);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::filesystem::filesystem_error& error) {
      return new OwnedError(Error(ErrorCode::Io, "{}", error.what()), source);
    } catch (const std::exception& error) {
      return new OwnedError(Error(ErrorCode::Internal, "{}", error.what()), source);
    } catch (...) {
      return new OwnedError(Error(ErrorCode::Internal, "a callback threw an exception"), source);
    }
  } catch (...) {
    return const_cast<tb_error*>(&kOutOfMemory);
  }
}

void api::refuse_null(const char* name) { throw Error(ErrorCode::Type, "`{}` is null", name); }

const tb_error_info* tb_error_get_info(const tb_error* error) {
  return error != nullptr ? &error->info : nullptr;
}

const char* tb_error_code_name(tb_error_code code) {
  const bool is_known = code >= TB_ERROR_SYNTAX && code <= TB_ERROR_INTERNAL;
  return is_known ? name_of(static_cast<ErrorCode>(code - 1)) : "";
}

void tb_error_destroy(tb_error* error) {
  if (error != &kOutOfMemory) delete static_cast<OwnedError*>(error);
}

const char* tb_string_data(const tb_string* string) {
  return string != nullptr ? string->text.c_str() : "";
}

size_t tb_string_size(const tb_string* string) {
  return string != nullptr ? string->text.size() : 0;
}

void tb_string_destroy(tb_string* string) { delete string; }

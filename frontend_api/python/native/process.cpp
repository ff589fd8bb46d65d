#include "frontend_api/python/native/process.h"

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

namespace tilebound::python {
namespace {

std::mutex instance_mutex;
std::atomic<const tb::Runtime*> instance = nullptr;

// The runtime logs from any thread, with no GIL, so warnings wait here for the call to return.
std::mutex warnings_mutex;
std::vector<std::string> warnings;
std::atomic<bool> has_warnings = false;

void log(tb_log_level level, const char* message) {
  if (level < TB_LOG_WARNING) return;
  std::lock_guard lock(warnings_mutex);
  warnings.emplace_back(message);
  has_warnings = true;
}

nb::object from_errors_module(const char* name) {
  return nb::module_::import_("tilebound._errors").attr(name);
}

/// An excerpt of a source that is not UTF-8 must not hide the error about it.
nb::object decode(const char* text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text, std::strlen(text), "replace");
  if (!decoded) nb::raise_python_error();
  return nb::steal(decoded);
}

}  // namespace

bool create_runtime(const std::string& config_path, const std::vector<tb::Setting>& settings) {
  const std::lock_guard lock(instance_mutex);
  if (instance != nullptr) return false;
  instance = new tb::Runtime(config_path, log, settings);
  return true;
}

const tb::Runtime& runtime() {
  if (instance == nullptr) create_runtime({}, {});
  return *instance;
}

ReleasedGil::~ReleasedGil() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // Before 3.14, Python ends such a thread by unwinding it, which would abort the process here.
    // It waits for the exit instead, as later versions do.
    for (;;) pause();
  }
}

void issue_warnings() {
  if (!has_warnings.load(std::memory_order_relaxed)) return;
  std::vector<std::string> taken;
  {
    std::lock_guard lock(warnings_mutex);
    taken.swap(warnings);
    has_warnings = false;
  }
  for (const std::string& message : taken) from_errors_module("warn")(decode(message.c_str()));
}

void refuse(const std::string& message, const std::string& fix) {
  nb::object error = from_errors_module("refusal")("type", message.c_str(), fix.c_str());
  PyErr_SetObject(error.type().ptr(), error.ptr());
  nb::raise_python_error();
}

void set_python_error(const tb::Error& error) {
  const tb_error_info& info = error.info();
  try {
    nb::object raised = from_errors_module("from_runtime")(
        tb_error_code_name(info.code), decode(info.message), decode(info.text), decode(info.fix),
        decode(info.file), info.line, info.column, decode(info.witness));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

}  // namespace tilebound::python

// What the whole Python process shares: one runtime, and the way its errors and warnings arrive.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <tilebound.hpp>

namespace tilebound::python {

namespace nb = nanobind;

/// Created on first use, and never destroyed: kernels may outlive the interpreter's modules.
const tb::Runtime& runtime();
/// Creates it now, with this configuration. Returns false if it exists.
bool create_runtime(const std::string& config_path, const std::vector<tb::Setting>& settings);

/// Turns what the runtime has logged into Python warnings.
void issue_warnings();

/// As nanobind's guard, but safe in a daemon thread that outlives the interpreter.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

/// Runs `work`, which may compile or wait, while other Python threads go on.
template <typename Work>
auto without_gil(Work work) {
  auto released = [&] {
    const ReleasedGil release;
    return work();
  };
  if constexpr (std::is_void_v<decltype(work())>) {
    released();
    issue_warnings();
  } else {
    auto result = released();
    issue_warnings();
    return result;
  }
}

/// Raises a `tilebound.Error` of code `type`.
[[noreturn]] void refuse(const std::string& message, const std::string& fix = {});

/// Makes `error` the pending Python exception.
void set_python_error(const tb::Error& error);

/// Gives `work` the error convention of a type slot, which nanobind does not wrap.
template <typename Work>
PyObject* as_slot(Work work) noexcept {
  try {
    work();
    Py_RETURN_NONE;
  } catch (const tb::Error& error) {
    set_python_error(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

}  // namespace tilebound::python

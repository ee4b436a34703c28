// Calls from a run, which does not hold Python's lock, into Python.
#pragma once

#include <pybind11/pybind11.h>

#include "core/error.hpp"
#include "engine/engine.hpp"

namespace sluice::python {

namespace py = pybind11;

/// What Python raised during this thread's run, which then ends.
inline std::exception_ptr& raised() {
  thread_local std::exception_ptr error;
  return error;
}

/// A Python exception cannot pass through a run, so it is kept, and the run ends as for any RunError.
template <class Call>
auto with_python(const std::string& algorithm, Call call) {
  const py::gil_scoped_acquire lock;
  try {
    return call();
  } catch (const py::error_already_set&) {
    if (!raised()) raised() = std::current_exception();
    throw RunError("\"" + algorithm + "\" raised an exception");
  }
}

/// From Python: lets its other threads run meanwhile, and raises what was kept, with its traceback.
template <class Work>
void without_python(Work work) {
  try {
    const py::gil_scoped_release unlocked;
    work();
  } catch (const std::exception&) {
    if (!raised()) throw;
  }
  if (raised()) std::rethrow_exception(std::exchange(raised(), nullptr));
}

/// A Python object that may be destroyed without the lock.
class Reference {
 public:
  Reference() = default;
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  ~Reference() {
    const PyGILState_STATE state = PyGILState_Ensure();
    object = {};
    PyGILState_Release(state);
  }

  py::object object;
};

/// Ends a run on Ctrl-C, as Python exits, or on any exception.
class SignalWatch final : public Observer {
 public:
  bool wants_to_stop() override {
    // Another thread may keep the lock for milliseconds.
    if (const auto now = std::chrono::steady_clock::now(); !raised() && now >= next_look_) {
      next_look_ = now + 50ms;
      const py::gil_scoped_acquire lock;
      try {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        py::module_::import("sluice._threads").attr("stop_if_exiting")();
      } catch (const py::error_already_set&) {
        raised() = std::current_exception();
      }
    }
    return raised() != nullptr;
  }

 private:
  std::chrono::steady_clock::time_point next_look_;
};

// Each adds its part to the module.
void bind_algorithms(py::module_& module);
void bind_runs(py::module_& module);

}  // namespace sluice::python

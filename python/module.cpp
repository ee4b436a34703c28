// sluice._core, which the package in sluice/ wraps. sluice/_core.pyi describes it.
#include "python/bridge.hpp"

PYBIND11_MODULE(_core, module) {
  pybind11::register_exception<sluice::InputError>(module, "InputError", PyExc_ValueError);
  pybind11::register_exception<sluice::RunError>(module, "RunError", PyExc_RuntimeError);
  module.attr("version") = SLUICE_VERSION;
  sluice::python::bind_algorithms(module);
  sluice::python::bind_runs(module);
}

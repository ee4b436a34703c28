#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/controller.hpp"

namespace sluice {

std::vector<std::string> algorithm_names();

/// With default settings. `name` is one of algorithm_names().
std::unique_ptr<Algorithm> make_algorithm(std::string_view name);

/// An algorithm's file registers it by defining one of these at namespace scope.
struct AlgorithmRegistration {
  using Factory = std::unique_ptr<Algorithm> (*)();
  AlgorithmRegistration(const char* name, Factory factory) noexcept;
};

template <class Type>
AlgorithmRegistration register_algorithm(const char* name) noexcept {
  return {name, []() -> std::unique_ptr<Algorithm> { return std::make_unique<Type>(); }};
}

}  // namespace sluice

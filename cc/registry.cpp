#include "cc/registry.hpp"

#include <map>

namespace sluice {
namespace {

std::map<std::string, AlgorithmRegistration::Factory>& factories() {
  static std::map<std::string, AlgorithmRegistration::Factory> by_name;
  return by_name;
}

}  // namespace

AlgorithmRegistration::AlgorithmRegistration(const char* name, Factory factory) noexcept {
  factories().emplace(name, factory);
}

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names;
  for (const auto& entry : factories()) names.push_back(entry.first);
  return names;
}

std::unique_ptr<Algorithm> make_algorithm(std::string_view name) {
  return factories().at(std::string(name))();
}

}  // namespace sluice

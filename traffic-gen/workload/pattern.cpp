#include "traffic-gen/workload/pattern.hpp"

#include "traffic-gen/lowering/collective.hpp"

namespace sluice {
namespace {

struct NamedPattern {
  const char* name;
  std::unique_ptr<Pattern> (*make)();
};

constexpr std::array<NamedPattern, 8> kPatterns{{{"training", make_training},
                                                 {"flows", make_flows},
                                                 {"flow-list", make_flow_list},
                                                 {"permutation", make_permutation},
                                                 {"poisson", make_poisson},
                                                 {"inference", make_inference},
                                                 {"checkpoint", make_checkpoint},
                                                 {"trace", make_trace}}};

}  // namespace

std::vector<std::string> pattern_names() {
  std::vector<std::string> names = operation_names();
  for (const NamedPattern& pattern : kPatterns) names.emplace_back(pattern.name);
  return names;
}

std::unique_ptr<Pattern> make_pattern(const std::string& name) {
  for (const NamedPattern& pattern : kPatterns) {
    if (name == pattern.name) return pattern.make();
  }
  return make_collective_pattern(name);
}

}  // namespace sluice

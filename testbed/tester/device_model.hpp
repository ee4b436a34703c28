#pragma once

#include "core/value.hpp"
#include "testbed/tester/test_plan.hpp"

namespace sluice::tester {

/// Scenario settings under which Sluice's own switch or NIC gives the figures that were measured.
struct DeviceModel {
  struct Setting {
    std::string key;  ///< dotted, from the scenario's top
    Value value;
    std::string remark{};
  };

  std::vector<Setting> settings;  ///< those of one table stand together

  /// Only what the run's tests have measured.
  static DeviceModel of(const TestRun& run, const Experiment& experiment);

  [[nodiscard]] std::string toml() const;
};

}  // namespace sluice::tester

#pragma once

#include <optional>
#include <vector>

#include "core/settings.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

inline constexpr kind::Integer kPriorityKind{0, kPriorities - 1};

/// A rate for one priority: fixed, or a share of each port's.
struct ClassRate {
  Priority priority;
  std::optional<Rate> fixed;
  double share;

  [[nodiscard]] Rate at(Rate port) const;
};

struct ArbitrationEntry {
  Priority lane;
  int weight;  ///< in 64 B
};

/// How a port is shared, in a switch or a NIC.
struct SchedulerSettings {
  static constexpr int kNoHighLimit = 255;

  std::vector<int> strict{6, 7};
  std::vector<int> weights = std::vector<int>(kPriorities, 1);
  std::vector<ClassRate> min_rates;
  std::vector<ClassRate> max_rates;
  std::vector<ArbitrationEntry> high_table;
  std::vector<ArbitrationEntry> low_table;
  int high_limit = 0;

  void declare(Settings& settings);
  /// Apart from the strict priorities: no guarantee or table has a say.
  [[nodiscard]] bool goes_by_weights() const {
    return min_rates.empty() && high_table.empty() && low_table.empty();
  }
  /// The most that a priority may send.
  [[nodiscard]] Rate ceiling(Priority priority, Rate port) const;
  /// Throws SettingError if the guarantees cannot be kept at this rate.
  void check(Rate port) const;
};

}  // namespace sluice

#pragma once

#include <algorithm>
#include <array>
#include <string>

namespace sluice {

/// The figures of sweep.csv go by name, and then come those added since format 1, so that no column moves.
struct ColumnOrder {
  bool operator()(const std::string& one, const std::string& other) const {
    return place_of(one) != place_of(other) ? place_of(one) < place_of(other) : one < other;
  }

 private:
  static constexpr std::array<std::string_view, 1> kAdded{"finding.idle-planes"};

  static std::ptrdiff_t place_of(std::string_view name) {
    const auto* const added = std::ranges::find(kAdded, name);
    return added == kAdded.end() ? -1 : added - kAdded.begin();
  }
};

}  // namespace sluice

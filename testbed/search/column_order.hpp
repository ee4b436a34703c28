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
  /// How their names end, since a job's figures start with the job's.
  static constexpr auto kAdded = std::to_array<std::string_view>(
      {"finding.idle-planes", "finding.pause-ignored", "finding.fast-sender", "drops_by_cause.damaged",
       "drops_by_cause.oversize", "gap_us.skipped", "finding.dcbx-mismatch", "totals.link_replays",
       "finding.early-timeout", "finding.link-retry"});

  /// Whole groups of figures, which come after those. Last are those of the flow engine.
  static bool is_in_added_group(std::string_view name) {
    return name.starts_with("queues.") || name.find(".by_size.") != std::string_view::npos ||
           name.find(".incasts.") != std::string_view::npos ||
           name.find(".scaling.") != std::string_view::npos;
  }

  static std::ptrdiff_t place_of(std::string_view name) {
    if (name.starts_with("trials.") || name.ends_with(".packet_share") || name.ends_with(".likely_error"))
      return std::ssize(kAdded) + 1;
    if (is_in_added_group(name)) return std::ssize(kAdded);
    const auto* const added =
        std::ranges::find_if(kAdded, [name](std::string_view end) { return name.ends_with(end); });
    return added == kAdded.end() ? -1 : added - kAdded.begin();
  }
};

}  // namespace sluice

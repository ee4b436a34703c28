// Which ranks share a collective of a Chakra trace. A node names its group, or some of the network's
// dimensions, or neither.
#pragma once

#include "traffic-gen/workload/traces/chakra_file.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {

/// The process groups that one rank's file lists.
class ProcessGroups {
 public:
  ProcessGroups(const ChakraFile& file, ImportReport& report);

  struct Members {
    std::string key;  ///< the same at all of them; empty if the rank is none
    std::size_t count;
  };

  /// As many as they name.
  [[nodiscard]] std::size_t rank_count() const { return rank_count_; }
  /// Of the group with that name; or for a rank outside it, of the like group that the rank would have.
  /// Nothing if the file does not list it.
  [[nodiscard]] std::optional<Members> members(const std::string& name, Rank rank, Rank ranks) const;

 private:
  struct Group {
    std::vector<Rank> ranks;  ///< sorted; empty for all
    int twins;                ///< earlier ones with the same ranks
    Rank stride;              ///< 0 unless they are evenly spaced
  };

  std::map<std::string, Group> groups_;
  std::size_t rank_count_ = 0;
};

/// Ranks on a grid, as ASTRA-sim's network has them.
class Dimensions {
 public:
  /// `count` is the most that any node has. Throws SettingError.
  Dimensions(const TraceSettings& settings, std::size_t count, Rank ranks, ImportReport& report);

  /// The same for the ranks that differ only in the dimensions that are involved.
  [[nodiscard]] std::string key(const std::string& involved, Rank rank) const;

 private:
  std::vector<Rank> sizes_;
};

}  // namespace sluice

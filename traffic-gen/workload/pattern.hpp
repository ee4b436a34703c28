#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"
#include "traffic-gen/workload/host_list.hpp"
#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

/// What one message takes if it has the fabric to itself.
struct TransferCost {
  Time delivery;         ///< until the receiver has it all
  Time acknowledgement;  ///< from then until the sender knows
  Time propagation;      ///< the part of those two that is cable and pipeline
  // How long it occupies a link.
  Time at_sender;
  Time at_receiver;
  Time at_narrowest;
};

using CostModel = std::function<TransferCost(Rank from, Rank to, Bytes size)>;

/// A kind of workload, with its settings. The calls after place() depend on it.
class Pattern {
 public:
  virtual ~Pattern() = default;

  /// Its keys stand in the [[job]] beside those that all jobs have.
  virtual void declare(Settings& settings) = 0;

  /// Returns the host of each rank. Throws SettingError if the settings do not fit the cluster.
  virtual std::vector<HostId> place(const Cluster& cluster) = 0;

  /// The schedule may refer to this pattern.
  [[nodiscard]] virtual std::unique_ptr<Schedule> schedule(Rank rank) const = 0;

  /// Visits each pair of ranks between which data flows, at least once.
  virtual void for_each_pair(const std::function<void(Rank from, Rank to)>& visit) const = 0;
  [[nodiscard]] virtual std::uint32_t channels() const { return 1; }

  /// The payload of all its messages.
  [[nodiscard]] virtual Bytes total_bytes() const = 0;

  /// For a collective, what nccl-tests divides by the time to get bus bandwidth.
  [[nodiscard]] virtual std::optional<double> bus_bytes() const { return std::nullopt; }

  /// Its time if it ran alone, and its messages met nowhere but at its hosts' own links.
  [[nodiscard]] virtual Time ideal_time(const CostModel& cost) const = 0;
};

std::unique_ptr<Pattern> make_all_reduce();
std::unique_ptr<Pattern> make_flows();
std::unique_ptr<Pattern> make_flow_list();

inline std::vector<std::string> pattern_names() { return {"all-reduce", "flows", "flow-list"}; }

/// `name` is one of pattern_names().
inline std::unique_ptr<Pattern> make_pattern(const std::string& name) {
  if (name == "flow-list") return make_flow_list();
  return name == "flows" ? make_flows() : make_all_reduce();
}

}  // namespace sluice

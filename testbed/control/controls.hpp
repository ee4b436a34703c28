#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/live/ports/port_engine.hpp"

namespace sluice {

/// One port's counters, under the names that ethtool and mlx5 give them where they have any.
struct PortReading {
  std::string node;
  PortId port = 0;
  std::string peer;
  std::vector<std::pair<std::string, std::int64_t>> counters;  ///< all only grow, but for the gauges

  static bool is_gauge(const std::string& name) { return name == "queue_bytes" || name == "link_up"; }
};

/// What can be read and changed in a running fabric, from outside its lcores.
class Controls {
 public:
  explicit Controls(const RunningFabric& running);

  /// Any thread may call this.
  [[nodiscard]] std::vector<PortReading> read() const;

  // These are for one thread. They throw InputError, and then change nothing.

  /// `assignments` are KEY=VALUE, under switch. An empty `switch_name` means every switch.
  void set(const std::vector<std::string>& assignments, const std::string& switch_name);
  /// `words` are a link's ends as in an [[event]], and then "up" or "down".
  void change_link(std::vector<std::string> words);

 private:
  void require_switches() const;
  void change_nodes(const std::string& command, const Mailbox::Command& change);

  Fabric& fabric_;
  Mailbox& mailbox_;
  std::function<DeviceReport(LinkEnd)> report_on_;
  std::function<void(const Change&)> record_change_;
  std::vector<std::shared_ptr<const SwitchSettings>> settings_;  // by node
  std::vector<bool> is_down_;                                    // by link
};

}  // namespace sluice

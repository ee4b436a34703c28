#pragma once

#include <string>
#include <vector>

#include "testbed/control/counter_reader.hpp"
#include "testbed/control/lldp_watch.hpp"
#include "testbed/control/running_capture.hpp"

namespace sluice {

/// What a switch has learned by ARP or neighbour discovery.
struct IpNeighbour {
  std::string node;
  std::string address;
  std::string mac;
  std::string peer;  ///< whose cable it is behind
  std::int64_t age_s;
};

/// What can be read and changed in a running fabric, from outside its lcores.
class Controls {
 public:
  explicit Controls(const RunningFabric& running);

  [[nodiscard]] const CounterReader& counters() const { return counters_; }

  // These are for one thread. They throw InputError, and then change nothing.

  void clear_counters();
  /// `assignments` are KEY=VALUE, under switch. An empty `switch_name` means every switch.
  void set(const std::vector<std::string>& assignments, const std::string& switch_name);
  /// `words` are a link's ends as in an [[event]], and then "up" or "down".
  void change_link(std::vector<std::string> words);
  /// See parse_injection().
  void inject(const std::vector<std::string>& words);
  [[nodiscard]] RunningCapture& capture() { return capture_; }

  std::vector<PortNeighbours> lldp_neighbours();
  [[nodiscard]] std::vector<IpNeighbour> ip_neighbours() const;
  /// To be called a few times a second.
  void watch();

 private:
  [[nodiscard]] bool has_switches() const;
  void require_switches(std::string_view can) const;
  void change_nodes(const std::string& command, const Mailbox::Command& change);

  Fabric& fabric_;
  Mailbox& mailbox_;
  Observer& observer_;
  std::function<void(const Change&)> record_change_;
  std::vector<std::shared_ptr<const SwitchSettings>> settings_;  // by node
  std::vector<bool> is_down_;                                    // by link
  CounterReader counters_;
  LldpWatch lldp_;
  RunningCapture capture_;
};

}  // namespace sluice

#pragma once

#include "engine/live/ports/port_engine.hpp"

namespace sluice {

struct PortNeighbours {
  std::string node;
  PortId port;
  std::string peer;
  std::vector<LldpNeighbour> neighbours{};  ///< those that are present
};

/// Does for the switches' LLDP what a node cannot: it tells them which cables are plugged in, and logs who
/// comes, goes or disagrees.
class LldpWatch {
 public:
  explicit LldpWatch(const RunningFabric& running);

  /// Returns each port that has a device.
  const std::vector<PortNeighbours>& tend();

 private:
  void log_changes(const PortNeighbours& before, const std::vector<LldpNeighbour>& present) const;

  RunningFabric running_;
  std::vector<LinkEnd> ends_;
  std::vector<PortNeighbours> ports_;  // as last logged
};

}  // namespace sluice

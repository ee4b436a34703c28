// The topology files of the HPCC ns-3 simulator, and of PowerTCP's and SimAI, which have more in their first
// line. A count there says how many links are read.
#pragma once

#include "scenario/import/scenario_draft.hpp"

namespace sluice {

struct HpccNetwork {
  Topology topology;               ///< one plane
  std::vector<NodeId> node_of_id;  ///< kNoHost for one that is not in it
  Rate nic_rate;                   ///< of a host's first link

  /// It tells the draft of any servers and planes. `usual_loss` is for links that give none. Throws
  /// InputError.
  static HpccNetwork read(const std::string& path, double usual_loss, ScenarioDraft& draft);
};

}  // namespace sluice

#pragma once

#include "wire/format/lldp.hpp"

namespace sluice {

struct LldpNeighbour {
  Lldpdu said;
  bool is_present = true;                 ///< it has neither left nor fallen silent
  std::vector<std::string> mismatches{};  ///< see dcbx_mismatches()
};

/// What one port has sent and heard of LLDP.
struct LldpRecord {
  LldpIdentity identity{};
  std::int64_t sent = 0;
  std::int64_t received = 0;
  std::int64_t discarded = 0;  ///< of those: malformed, or from one neighbour too many
  std::vector<LldpNeighbour> neighbours{};
};

}  // namespace sluice

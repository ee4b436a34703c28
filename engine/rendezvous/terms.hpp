#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"
#include "wire/format/address.hpp"

namespace sluice {

struct RendezvousTerms {
  std::string address;  ///< [HOST:]PORT, where the process with the first host listens
  std::vector<HostId> own_hosts;
  std::vector<HostId> all_hosts;  ///< sorted
  std::string scenario;           ///< all must have the same
  Time timeout;
};

}  // namespace sluice

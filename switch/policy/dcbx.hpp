// What a switch tells its neighbours by DCBX, and how theirs can differ from that.
#pragma once

#include "wire/format/lldp.hpp"

namespace sluice {

struct SwitchSettings;

/// The traffic that a host should send, which the switch's own settings do not tell.
struct RoceClasses {
  Priority data_priority = 3;
  std::vector<unsigned> dscps{};  ///< of data and of CNPs
};

/// It is not willing.
Dcbx dcbx_of(const SwitchSettings& settings, const RoceClasses& roce);

/// Each goes on a sentence that starts with the neighbour's name. Both ends need not share a port alike, so
/// ETS is never a mismatch.
std::vector<std::string> dcbx_mismatches(const Dcbx& theirs, const SwitchSettings& settings,
                                         const RoceClasses& roce);

}  // namespace sluice

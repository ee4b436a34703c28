#pragma once

#include "scenario/section.hpp"
#include "traffic-gen/setup/nic_settings.hpp"

namespace sluice {

/// What a host or a job can have of its own.
inline const std::vector<std::string> kNicTables{"nic", "cc", "paths", "receiver"};

/// Each of `layers` may hold those tables, and overrides the layers before it. Throws InputError.
std::shared_ptr<const NicProfile> read_nic_profile(const std::vector<Section>& layers, bool is_on_credits,
                                                   double oversubscription);

}  // namespace sluice

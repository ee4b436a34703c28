#pragma once

#include "scenario/import/hpcc_config.hpp"
#include "scenario/import/hpcc_flows.hpp"

namespace sluice {

enum class Ns3Dialect { kHpcc, kPowerTcp };

/// Carries the settings of the NICs, the switches and the run over. Throws InputError.
void set_from_ns3(HpccConfig& config, Ns3Dialect dialect, const HpccNetwork& network, const HpccFlows& flows,
                  ScenarioDraft& draft);

}  // namespace sluice

#pragma once

#include "pcap/statistics.hpp"

namespace sluice {

std::string statistics_json(const CaptureStatistics& statistics,
                            const std::vector<CaptureInterface>& interfaces,
                            const std::vector<std::string>& warnings);
/// With only the busiest queue pairs.
std::string statistics_table(const CaptureStatistics& statistics,
                             const std::vector<CaptureInterface>& interfaces);

}  // namespace sluice

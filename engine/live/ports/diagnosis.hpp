// What `sluice doctor` looks at. None of it changes the machine.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace sluice {

struct Diagnosis {
  std::string subject;
  std::string finding;
  std::string remedy{};  ///< empty if all is well
};

/// Hugepages, the IOMMU, isolated cores and each PCI network device, from /sys and /proc under `root`.
std::vector<Diagnosis> examine_machine(const std::filesystem::path& root = "/");

/// Empty unless the PCI device shares its port with a RoCE engine that is on.
std::string remedy_for_roce_engine(const std::string& address, const std::filesystem::path& root = "/");

/// Each RDMA port, with its MTU and GIDs.
std::vector<Diagnosis> examine_rdma();

/// Spins for a second, as a poll loop would, and returns the longest that it was kept from running.
Time measure_worst_poll_gap();
Diagnosis judge_poll_gap(Time worst_gap);

/// Opens two devices that a cable joins, sends frames and pauses each way, and measures rate and pacing. It
/// starts EAL. Throws InputError.
std::vector<Diagnosis> examine_loop(const std::string& first, const std::string& second,
                                    std::vector<std::string> eal_arguments);

}  // namespace sluice

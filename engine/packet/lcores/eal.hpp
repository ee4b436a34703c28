// DPDK's environment abstraction layer. Without devices it needs no root and no hugepages.
#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"

namespace sluice {

/// The CPUs that this process may run on.
std::vector<unsigned> usable_cpus();

struct EalOptions {
  std::vector<std::vector<unsigned>> workers{};  ///< the CPUs of each worker lcore
  std::vector<std::string> pci_devices{};        ///< no other is probed
  std::vector<std::string> virtual_devices{};
  bool telemetry = false;   ///< under the file prefix "sluice"
  Bytes device_memory = 0;  ///< on hugepages, if there are enough
  /// The user's; they replace Sluice's choice of lcores and memory.
  std::vector<std::string> extra_arguments{};
};

/// Starts EAL, once in a process. The calling thread becomes the main lcore and keeps its affinity, so that
/// parallel runs do not crowd one CPU. Throws RunError, or InputError if there are devices.
void start_eal(const EalOptions& options);
/// The same, unless it is running already.
void need_eal(const EalOptions& options);

/// None until EAL is running.
std::size_t worker_lcores();

Bytes free_hugepage_memory();

/// The first error that DPDK logged, as " (...)" for the end of a message; empty if there was none.
std::string first_dpdk_complaint();

/// Measured against the system's monotonic clock since start_eal(). DPDK's own figure is rounded to 10 MHz.
double tsc_hz();

}  // namespace sluice

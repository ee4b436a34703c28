// DPDK's environment abstraction layer, without root, hugepages or devices.
#pragma once

#include <vector>

namespace sluice {

/// The CPUs that this process may run on.
std::vector<unsigned> usable_cpus();

/// Starts EAL, once in a process, with a worker lcore pinned to each of `worker_cpus`. The calling thread
/// becomes the main lcore and keeps its affinity, so that parallel runs do not crowd one CPU. Throws
/// RunError.
void start_eal(const std::vector<unsigned>& worker_cpus);

/// Measured against the system's monotonic clock since start_eal(). DPDK's own figure is rounded to 10 MHz.
double tsc_hz();

}  // namespace sluice

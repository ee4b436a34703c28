#include "testbed/fabric/eal.hpp"

#include <fmt/format.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <sched.h>

#include <chrono>
#include <string>
#include <thread>

#include "core/error.hpp"
#include "core/units.hpp"

namespace sluice {
namespace {

struct ClockReading {
  std::uint64_t tsc;
  std::chrono::steady_clock::time_point time;
};

/// The tightest of a few tries, in case the thread is interrupted between the two clocks.
ClockReading read_clocks() {
  ClockReading best{};
  std::uint64_t tightest = ~std::uint64_t{0};
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::uint64_t before = rte_rdtsc_precise();
    const auto time = std::chrono::steady_clock::now();
    const std::uint64_t span = rte_rdtsc_precise() - before;
    if (span >= tightest) continue;
    tightest = span;
    best = {before + span / 2, time};
  }
  return best;
}

const ClockReading& first_reading() {
  static const ClockReading reading = read_clocks();
  return reading;
}

cpu_set_t current_affinity() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
    throw RunError("cannot read this process's CPU affinity");
  return cpus;
}

}  // namespace

std::vector<unsigned> usable_cpus() {
  const cpu_set_t affinity = current_affinity();
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &affinity)) cpus.push_back(cpu);
  }
  return cpus;
}

void start_eal(const std::vector<unsigned>& worker_cpus) {
  first_reading();
  const cpu_set_t inherited = current_affinity();
  std::string lcores = fmt::format("--lcores=0@{}", sched_getcpu());
  for (std::size_t worker = 0; worker < worker_cpus.size(); ++worker) {
    lcores += fmt::format(",{}@{}", worker + 1, worker_cpus[worker]);
  }
  // Frames and rings bring their own memory, so EAL's holds little but the pools' caches.
  std::vector<std::string> arguments{
      "sluice",         "--no-huge",           "-m32", "--no-pci", "--no-shconf",
      "--no-telemetry", "--log-level=*:error", lcores};
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  if (rte_eal_init(static_cast<int>(pointers.size()), pointers.data()) < 0) {
    throw RunError(fmt::format("DPDK could not start: {}", rte_strerror(rte_errno)));
  }
  sched_setaffinity(0, sizeof inherited, &inherited);
}

double tsc_hz() {
  std::this_thread::sleep_until(first_reading().time + 50ms);
  const ClockReading now = read_clocks();
  return static_cast<double>(now.tsc - first_reading().tsc) /
         std::chrono::duration<double>(now.time - first_reading().time).count();
}

}  // namespace sluice

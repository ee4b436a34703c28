#include "engine/packet/lcores/eal.hpp"

#include <fmt/format.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <mutex>
#include <optional>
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

struct DpdkLog {
  std::mutex lock;
  std::string first_entry;
};

DpdkLog& dpdk_log() {
  static DpdkLog log;
  return log;
}

/// DPDK tells of one fault in many lines, and of a memif server that is not there yet in one line a try.
void collect_dpdk_log() {
  cookie_io_functions_t functions{};
  functions.write = [](void*, const char* text, std::size_t size) {
    const std::scoped_lock guard(dpdk_log().lock);
    if (dpdk_log().first_entry.empty()) dpdk_log().first_entry.assign(text, size);
    return static_cast<ssize_t>(size);
  };
  rte_openlog_stream(fopencookie(nullptr, "w", functions));
}

bool gives_any(const EalOptions& options, std::initializer_list<std::string_view> flags) {
  return std::ranges::any_of(options.extra_arguments, [&](const std::string& argument) {
    return std::ranges::any_of(flags, [&](std::string_view flag) { return argument.starts_with(flag); });
  });
}

std::vector<std::string> eal_arguments(const EalOptions& options) {
  std::vector<std::string> arguments{"sluice", options.telemetry ? "--file-prefix=sluice" : "--no-telemetry",
                                     "--log-level=*:error"};
  if (!gives_any(options, {"-l", "-c", "--lcores"})) {
    std::string& lcores = arguments.emplace_back(fmt::format("--lcores=0@{}", sched_getcpu()));
    for (std::size_t worker = 0; worker < options.workers.size(); ++worker) {
      lcores += fmt::format(",{}@({})", worker + 1, fmt::join(options.workers[worker], ","));
    }
  }
  // Without devices, frames and rings bring their own memory.
  const Bytes memory = 32 * kMiB + options.device_memory;
  const bool on_hugepages =
      options.device_memory > 0 && free_hugepage_memory() >= memory && !gives_any(options, {"--no-huge"});
  if (on_hugepages || gives_any(options, {"--socket-mem", "--huge-dir"})) {
    arguments.emplace_back("--in-memory");
  } else {
    arguments.insert(arguments.end(), {"--no-huge", "--no-shconf"});
    if (!gives_any(options, {"-m"})) arguments.push_back(fmt::format("-m{}", memory / kMiB));
  }
  if (options.pci_devices.empty()) arguments.emplace_back("--no-pci");
  for (const std::string& device : options.pci_devices) arguments.push_back("--allow=" + device);
  for (const std::string& device : options.virtual_devices) arguments.push_back("--vdev=" + device);
  arguments.insert(arguments.end(), options.extra_arguments.begin(), options.extra_arguments.end());
  return arguments;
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

Bytes free_hugepage_memory() {
  Bytes total = 0;
  for (const Bytes page : {2 * kMiB, kGiB}) {
    Bytes pages = 0;
    std::ifstream(fmt::format("/sys/kernel/mm/hugepages/hugepages-{}kB/free_hugepages", page / kKiB)) >>
        pages;
    total += pages * page;
  }
  return total;
}

void start_eal(const EalOptions& options) {
  first_reading();
  const cpu_set_t inherited = current_affinity();
  if (!gives_any(options, {"--log-level"})) collect_dpdk_log();
  std::vector<std::string> arguments = eal_arguments(options);
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  if (rte_eal_init(static_cast<int>(pointers.size()), pointers.data()) < 0) {
    const std::string problem =
        fmt::format("DPDK could not start: {}{}", rte_strerror(rte_errno), first_dpdk_complaint());
    if (options.device_memory > 0) throw InputError(problem);
    throw RunError(problem);
  }
  sched_setaffinity(0, sizeof inherited, &inherited);
}

void need_eal(const EalOptions& options) {
  if (rte_lcore_count() == 0) start_eal(options);
}

std::size_t worker_lcores() { return std::max(rte_lcore_count(), 1U) - 1; }

std::string first_dpdk_complaint() {
  const std::scoped_lock guard(dpdk_log().lock);
  const std::string& text = dpdk_log().first_entry;
  return text.empty() ? "" : fmt::format(" ({})", text.substr(0, text.find('\n')));
}

double tsc_hz() {
  std::this_thread::sleep_until(first_reading().time + 50ms);
  const ClockReading now = read_clocks();
  return static_cast<double>(now.tsc - first_reading().tsc) /
         std::chrono::duration<double>(now.time - first_reading().time).count();
}

}  // namespace sluice

#include "scenario/memory_estimate.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

// In bytes, as measured.
constexpr double kHostMemory = 6000;
constexpr double kPortMemory = 2000;
constexpr double kConnectionMemory = 1700;

Bytes memory_of_this_process() {
  Bytes memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  Bytes of_container = 0;
  if (std::ifstream("/sys/fs/cgroup/memory.max") >> of_container) memory = std::min(memory, of_container);
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && std::cmp_less(limit.rlim_cur, memory))
    memory = static_cast<Bytes>(limit.rlim_cur);
  return memory;
}

}  // namespace

MemoryEstimate::MemoryEstimate(std::size_t processes, std::optional<Bytes> available)
    : processes_(static_cast<double>(processes)),
      available_(available ? *available : memory_of_this_process()) {}

void MemoryEstimate::add_fabric(const Topology& topology, const Edges& edges) {
  nodes_ =
      kHostMemory * topology.host_count() + kPortMemory * 2 * static_cast<double>(topology.links().size());
  routes_ = static_cast<double>(sizeof(std::uint32_t) * edges.switches.size() *
                                (topology.node_count() - topology.host_count()));
  require_room();
}

void MemoryEstimate::add_job(const Job& job) {
  const auto ranks = static_cast<double>(job.hosts.size());
  const double room = (static_cast<double>(available_) - per_process()) * processes_ / kConnectionMemory;
  const double all = ranks * (ranks - 1) * job.stripes;
  double count = 0;
  // Counting all the pairs of a huge all-to-all would itself take minutes.
  struct TooMany {};
  try {
    job.for_each_pair([&](Rank, Rank) {
      count = std::min(count + job.stripes, all);
      if (count > room) throw TooMany{};
    });
  } catch (const TooMany&) {
    count = std::clamp(job.workload->generated_messages() * job.stripes, count, all);
  }
  connections_ += count;
  require_room();
}

/// The first process takes over all nodes at the end, but not their connections.
double MemoryEstimate::per_process() const {
  return nodes_ + routes_ + connections_ * kConnectionMemory / processes_;
}

void MemoryEstimate::require_room() const {
  if (per_process() <= static_cast<double>(available_)) return;
  const auto size = [](double bytes) { return approximate_size(static_cast<Bytes>(bytes)); };
  throw InputError(fmt::format(
      "this would take about {} of memory, and there is {}: {} for nodes, {} for routes{}",
      size(per_process()), approximate_size(available_), size(nodes_), size(routes_),
      connections_ > 0
          ? fmt::format(" and {} for {:.0f} connections. Use fewer hosts, or more machines with mpirun",
                        size(connections_ * kConnectionMemory / processes_), connections_ / processes_)
          : ""));
}

}  // namespace sluice

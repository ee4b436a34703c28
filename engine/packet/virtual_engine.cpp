#include "engine/packet/virtual_engine.hpp"

#include "core/error.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "engine/packet/lcores/huge_heap.hpp"
#include "engine/packet/run_fabric.hpp"
#include "engine/packet/serialization.hpp"
#include "engine/packet/virtual_clock.hpp"

namespace sluice {
namespace {

/// Gives the first process the others' nodes, a few from each at a time, which keeps the messages small.
void gather_nodes(RunRecord& record, Peers& peers) {
  using Batch = std::map<NodeId, NodeRecord>;
  constexpr NodeId kBatchSize = 1024;
  const auto count = static_cast<NodeId>(record.nodes.size());
  for (NodeId first = 0; first < count; first += kBatchSize) {
    Batch own;
    for (NodeId node = first; node < std::min(first + kBatchSize, count) && peers.rank() > 0; ++node) {
      if (record.has(node)) own[node] = std::exchange(record.nodes[node], std::nullopt).value();
    }
    std::vector<std::string> messages(peers.size(), pack(Batch{}));
    messages.front() = pack(own);
    for (std::string& message : peers.exchange(messages)) {
      for (auto& [node, theirs] : unpack<Batch>(std::move(message))) record.nodes[node] = std::move(theirs);
    }
  }
}

}  // namespace

VirtualEngine::VirtualEngine(VirtualOptions options) : options_(std::move(options)) {
  if (options_.cores > 1) need_eal({.workers = std::vector(options_.cores - 1, usable_cpus())});
}

RunRecord VirtualEngine::run(const Experiment& experiment, const Recording& recording, Observer& observer) {
  FabricOptions options{
      .nodes = {.spans_cores = options_.cores > 1, .takes_short_cuts = options_.takes_short_cuts},
      .shards = {options_.cores}};
  if (options_.peers != nullptr)
    options.shards = {options_.cores, options_.peers->size(), options_.peers->rank()};
  observer.on_start(experiment);

  constexpr Bytes kHeapForALink = 32 * kKiB;
  const Bytes heap =
      kHeapForALink * std::ssize(experiment.topology.links()) / static_cast<Bytes>(options.shards.processes);
  constexpr Bytes kHeapForConnections = 128 * kMiB;
  if (heap > 4 * kMiB) reserve_huge_heap(heap + kHeapForConnections);

  RunRecord record = run_fabric(experiment, std::move(options), recording, LinkCapture::Clock::kVirtual,
                                [&](Fabric& fabric) { return drive(fabric, observer); });
  if (options_.peers != nullptr) gather_nodes(record, *options_.peers);
  return record;
}

Outcome VirtualEngine::drive(Fabric& fabric, Observer& observer) {
  return VirtualClock(fabric, options_, *this, observer).run_until(kNever).value();
}

}  // namespace sluice

#pragma once

#include "engine/local_part.hpp"
#include "model/reduction_trees.hpp"
#include "switch/switch.hpp"
#include "traffic-gen/host.hpp"

namespace sluice {

/// What the devices of a process on real ports tell its nodes. The maps are by the host whose cable it is.
struct DeviceFacts {
  std::map<HostId, MacAddress> gateways{};
  std::map<HostId, rte_mempool*> zeroed_pools{};
  const PeerInfos* peer_infos = nullptr;  ///< after a rendezvous; see Host::start_jobs()
};

struct NodeOptions {
  LocalPart part{};
  DeviceFacts devices{};
  bool keeps_history = false;                    ///< of queues and flows, for plots
  bool spans_cores = false;                      ///< frames go from one lcore to another
  bool takes_short_cuts = true;                  ///< see Nic::Config and SwitchConfig
  std::shared_ptr<const Routes> fixed_routes{};  ///< if any, the switches keep these whatever the links do
};

/// Makes an experiment's switches and hosts, each once. It must outlive them, as must the experiment.
class NodeBuilder {
 public:
  NodeBuilder(const Experiment& experiment, NodeOptions options, FramePools& pools);

  [[nodiscard]] const NodeOptions& options() const { return options_; }
  /// Whether its nodes are so many that each leaves the cache between two polls.
  [[nodiscard]] bool is_beyond_cache() const {
    constexpr std::size_t kNodesInCache = 128;
    const std::vector<NodeId>& only = options_.part.only;
    return (only.empty() ? experiment_.topology.node_count() : only.size()) > kNodesInCache;
  }
  /// Whether a frame is no longer in the cache when it arrives.
  [[nodiscard]] bool has_cold_frames() const { return is_beyond_cache() || options_.spans_cores; }
  /// In time order. The first has the routes that the run starts with.
  [[nodiscard]] const std::vector<RouteChange>& route_changes() const { return route_changes_; }
  [[nodiscard]] const std::vector<RankId>& ranks_on(HostId host) const { return ranks_[host]; }

  std::unique_ptr<Switch> make_switch(NodeId node);
  std::unique_ptr<Host> make_host(HostId host);

  // For something that stands in for a node.
  [[nodiscard]] EgressPort::Config port_config(LinkEnd end) const;
  [[nodiscard]] const std::vector<PortEvent>& port_events(NodeId node) const { return port_events_[node]; }
  [[nodiscard]] HostAddress address_of(HostId host) const;
  void readdress(Connection& connection, HostId host, HostId peer) const;

 private:
  [[nodiscard]] SwitchPolicies policies_of(NodeId node) const;
  [[nodiscard]] Nic::Config nic_config(HostId host) const;
  [[nodiscard]] std::vector<EgressPort::Config> port_configs(NodeId node) const;
  [[nodiscard]] CreditPlan credit_plan(LinkEnd end) const;

  const Experiment& experiment_;
  NodeOptions options_;
  FramePools& pools_;
  std::vector<std::vector<PortEvent>> port_events_;  // by node, until it is made
  std::vector<RouteChange> route_changes_;
  // By node; 0 for a host that takes whatever comes, and for a switch without credits.
  std::vector<Bytes> lane_buffers_;
  std::map<NodeId, ReductionTable> reductions_;
  std::vector<std::vector<RankId>> ranks_;  // by host
  std::shared_ptr<const Subnets> subnets_;  // on real ports, if any are routed
};

}  // namespace sluice

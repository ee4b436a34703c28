#pragma once

#include <memory>
#include <vector>

#include "core/archive.hpp"
#include "engine/packet/sharding.hpp"
#include "switch/switch.hpp"
#include "traffic-gen/host.hpp"

namespace sluice {

/// Sees every frame that enters a cable, with the time of its last bit. Returning false loses the frame.
using Tap = std::function<bool(LinkEnd from, Time at, const Frame& frame)>;

struct FabricOptions {
  Time shortest_timeout{};  ///< under every retransmission timeout

  /// This process runs only some of the nodes: `hosts`, or the switches if that is empty.
  bool on_real_ports = false;
  std::vector<HostId> hosts{};
  const PeerInfos* peer_infos = nullptr;  ///< after a set-up exchange; see Host::start_jobs()
  // All by the host whose cable it is.
  std::map<HostId, Rate> physical_rates{};
  std::map<HostId, MacAddress> gateways{};
  std::map<HostId, rte_mempool*> zeroed_pools{};

  // For the virtual clock: among how many it is divided, and which of those processes this is.
  std::size_t cores = 1;
  std::size_t processes = 1;
  std::size_t process = 0;

  bool keeps_history = false;       ///< of queues and flows, for the report
  std::function<Tap()> make_tap{};  ///< one for each lcore

  [[nodiscard]] std::size_t ranks_here(const Job& job) const {
    if (!on_real_ports) return job.hosts.size();
    return static_cast<std::size_t>(std::ranges::count_if(
        job.hosts, [this](HostId host) { return std::ranges::count(hosts, host) > 0; }));
  }
};

/// The nodes of one run, ready for either clock. EAL must be running, and the experiment must outlive it.
class Fabric {
 public:
  explicit Fabric(const Experiment& experiment, FabricOptions options = {});

  [[nodiscard]] const Experiment& experiment() const { return experiment_; }
  [[nodiscard]] FramePools& pools() { return pools_; }
  [[nodiscard]] const FabricOptions& options() const { return options_; }

  /// In time order. The first has the routes that the run starts with.
  [[nodiscard]] const std::vector<RouteChange>& route_changes() const { return route_changes_; }
  [[nodiscard]] const Sharding& sharding() const { return sharding_; }
  /// Of a divided fabric, a process has only its own nodes, until it takes over what the others ended as.
  void hand_over(NodeId node, Packer& message, Time stopped_at);
  void take_over(Unpacker& message, Time stopped_at);

  /// Those that begin then or later. No node may be running.
  void call_off_events(Time from);

  /// Whether the node is not beyond a real port.
  [[nodiscard]] bool runs(NodeId node) const;

  [[nodiscard]] Node& node(NodeId node) const;
  [[nodiscard]] Host& host(HostId host) const { return *hosts_[host]; }
  [[nodiscard]] Switch& switch_at(NodeId node) const { return *switches_[node - hosts_.size()]; }

  /// By rank; null for one that another process runs.
  [[nodiscard]] const std::vector<const RankRunner*>& ranks_of(std::size_t job) const { return ranks_[job]; }

  struct Membership {
    std::size_t job;
    Rank rank;
  };
  [[nodiscard]] const std::vector<Membership>& ranks_on(HostId host) const { return memberships_[host]; }

  /// Destroys the nodes, after which nothing else may be asked. Returns the frames that are still out of
  /// their pools, which is 0 unless some have leaked.
  std::size_t dismantle();

 private:
  void make_node(NodeId node);
  void make_host(HostId host);
  [[nodiscard]] Nic::Config nic_config(HostId host) const;
  [[nodiscard]] std::vector<EgressPort::Config> port_configs(NodeId node) const;
  [[nodiscard]] EgressPort::Config port_config(LinkEnd end) const;
  [[nodiscard]] CreditPlan credit_plan(LinkEnd end) const;
  [[nodiscard]] SwitchConfig switch_config(NodeId node) const;
  [[nodiscard]] HostAddress address_of(HostId host) const;
  void readdress(Connection& connection, HostId host, HostId peer) const;

  const Experiment& experiment_;
  FabricOptions options_;
  Sharding sharding_;
  std::vector<std::vector<PortEvent>> port_events_;  // by node, until it is made
  std::vector<RouteChange> route_changes_;
  FramePools pools_;  // before the nodes, which hold its frames
  // By node; 0 for a host that takes whatever comes, and for a switch without credits.
  std::vector<Bytes> lane_buffers_;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::vector<std::unique_ptr<Switch>> switches_;
  std::vector<std::vector<const RankRunner*>> ranks_;
  std::vector<std::vector<Membership>> memberships_;
};

}  // namespace sluice

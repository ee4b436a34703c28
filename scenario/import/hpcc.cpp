// From the HPCC ns-3 simulator's settings to Sluice's. A missing key takes that simulator's default.
#include "scenario/import/hpcc.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/quantity.hpp"
#include "model/routes.hpp"

namespace sluice {
namespace {

class HpccImporter {
 public:
  HpccImporter(HpccConfig& config, Ns3Dialect dialect, const HpccNetwork& network, const HpccFlows& flows,
               ScenarioDraft& draft)
      : draft_(draft),
        config_(config),
        dialect_(dialect),
        is_conweave_(config_.has("LB_MODE") || config_.has("ENABLE_IRN")),
        network_(network),
        flows_(flows),
        host_rate_(network.nic_rate),
        mtu_(static_cast<Bytes>(std::min(config_.number("PACKET_PAYLOAD_SIZE", 1000), 1e9))) {}

  void run() {
    if (config_.has("RANDOM_SEED"))
      draft_.set("", "seed", fmt::format("{:.0f}", config_.number("RANDOM_SEED", 1)));
    set_nic();
    set_controller();
    set_switch();
    set_marking();
    set_failure();
    note_the_rest();
  }

 private:
  Time microseconds(const std::string& key, double otherwise) {
    return std::llround(std::min(config_.number(key, otherwise), 1e9) * 1e3) * 1ns;
  }
  void copy_number(const std::string& table, const std::string& key, const std::string& theirs,
                   double otherwise) {
    draft_.set(table, key, fmt::format("{}", config_.number(theirs, otherwise)));
  }
  void copy_flag(const std::string& table, const std::string& key, const std::string& theirs,
                 bool otherwise) {
    draft_.set(table, key, config_.flag(theirs, otherwise) ? "true" : "false");
  }
  void copy_rate(const std::string& table, const std::string& key, const std::string& theirs,
                 std::optional<Rate> otherwise = {}) {
    const std::optional<Rate> rate = config_.has(theirs) ? config_.rate(theirs) : otherwise;
    if (!rate) config_.fail(theirs, "this key is missing");
    draft_.set(table, key, *rate);
  }

  /// The simulator's longest round trip: the cables both ways, and a payload over each link one way.
  [[nodiscard]] Time longest_rtt() const {
    const Topology& topology = network_.topology;
    const Edges edges = find_edges(topology);
    const Routes routes = compute_routes(topology, edges, std::vector<bool>(topology.links().size()));
    std::map<std::uint32_t, std::array<HostId, 2>> hosts_of_edge;  // its first and last
    for (const HostId host : topology.host_nodes())
      hosts_of_edge.try_emplace(edges.of(host).edge, std::array{host, host}).first->second[1] = host;
    Time longest{};
    std::vector<PortId> ports(topology.node_count() - topology.host_count());
    for (const auto& from : hosts_of_edge) {
      for (const auto& to : hosts_of_edge) {
        LinkEnd end{from.second[0], 0};
        const auto crossing = [&] {
          return 2 * topology.link_at(end).delay + topology.link_at(end).rate.time_for(mtu_);
        };
        Time rtt = crossing();
        for (const PortId port : trace_path(topology, edges, routes, end, to.second[1], 0, ports)) {
          end = {topology.peer_of(end).node, port};
          rtt += crossing();
        }
        longest = std::max(longest, rtt);
      }
    }
    return longest;
  }

  /// These are fixed in its source.
  void set_conweaves_transport() {
    draft_.set("nic", "naks_draw_cnps", "true");
    draft_.set("nic", "retry_limit", "255");
    if (config_.flag("ENABLE_IRN", false)) return draft_.set_text("nic", "transport", "irn");
    draft_.set("nic", "nak_interval", Time{4us});
    draft_.set("nic", "timeout", Time{4ms});
  }

  void set_nic() {
    if (mtu_ % 4 != 0)
      draft_.not_carried_over(
          fmt::format("PACKET_PAYLOAD_SIZE {}: a payload is a multiple of 4, here {}", mtu_, mtu_ / 4 * 4));
    draft_.set("nic", "mtu", std::to_string(mtu_ / 4 * 4));
    draft_.set("nic", "ack_every", "1");  // the simulator's receiver does that, whatever L2_ACK_INTERVAL says
    if (is_conweave_ || config_.flag("ACK_HIGH_PRIO", false)) draft_.set("nic", "acks_with_cnps", "true");
    if (is_conweave_) set_conweaves_transport();
    if (config_.flag("L2_BACK_TO_ZERO", false))
      draft_.not_carried_over("L2_BACK_TO_ZERO: the NICs go back to the missing packet");
    if (!config_.flag("RATE_BOUND", true)) draft_.not_carried_over("RATE_BOUND 0: flows are paced");
    if (config_.flag("GLOBAL_T", true)) {
      draft_.set_text("nic", "base_rtt", "longest");
      draft_.set("nic", "least_base_rtt", longest_rtt());  // the flows may all keep to shorter paths
    }
    has_window_ = config_.flag("HAS_WIN", true);
    if (!has_window_) return;
    draft_.set_size("nic", "window", host_rate_.bytes_in(longest_rtt()));
    copy_flag("nic", "window_follows_rate", "VAR_WIN", false);
    if (!config_.flag("GLOBAL_T", true))
      draft_.not_carried_over("GLOBAL_T 0: the window of every flow is for the longest round trip");
  }

  void set_controller() {
    // ASTRA-sim's configurations name this one, which nobody has written.
    if (config_.number("CC_MODE", 1) == 12) {
      draft_.assume("CC_MODE 12 is no congestion control, as in ASTRA-sim's ns-3");
      return draft_.set_text("nic", "cc", "none");
    }
    using Setter = void (HpccImporter::*)(const std::string&);
    std::map<double, std::pair<std::string, Setter>> controllers{{1, {"dcqcn", &HpccImporter::set_dcqcn}},
                                                                 {3, {"hpcc", &HpccImporter::set_hpcc}},
                                                                 {7, {"timely", &HpccImporter::set_timely}},
                                                                 {8, {"dctcp", &HpccImporter::set_dctcp}},
                                                                 {10, {"hpcc", &HpccImporter::set_hpcc}}};
    if (dialect_ == Ns3Dialect::kPowerTcp) controllers[3] = {"powertcp", &HpccImporter::set_powertcp};
    const double mode = config_.number("CC_MODE", 1);
    if (!controllers.contains(mode))
      config_.fail(
          "CC_MODE",
          fmt::format(
              "{} is none of 1 (DCQCN), 3 (HPCC), 7 (TIMELY), 8 (DCTCP), 10 (HPCC-PINT) and 12 (none)",
              mode));
    if (mode == 10) draft_.not_carried_over("HPCC-PINT: HPCC with full telemetry stands in for it");
    const auto& [name, set_parameters] = controllers.at(mode);
    draft_.set_text("nic", "cc", name);
    (this->*set_parameters)("cc." + name);
    copy_rate("cc." + name, "min_rate", "MIN_RATE", Rate::mbps(100));
  }

  void set_timely(const std::string& table) {
    copy_rate(table, "additive_step", "RATE_AI");
    copy_rate(table, "hyper_step", "RATE_HAI");
    draft_.set(table, "min_rtt", Time{20us});
  }

  void set_powertcp(const std::string& table) {
    draft_.assume(
        "CC_MODE 3 is PowerTCP, as with --wien on its command line; cc.powertcp.flavour = \"theta\" is "
        "--delayWien");
    draft_.set(table, "additive_step", Rate::mbps(150));  // its source fixes that, whatever RATE_AI says
  }

  void set_dctcp(const std::string& table) {
    copy_number(table, "g", "EWMA_GAIN", 0);
    draft_.set(table, "max_window", "1");
    copy_rate(table, "additive_step", "DCTCP_RATE_AI", Rate::gbps(1));
    if (!has_window_ || !config_.flag("VAR_WIN", false))
      draft_.not_carried_over("DCTCP without a variable window: Sluice's always has one");
  }

  void set_dcqcn(const std::string& table) {
    draft_.set_text(table, "flavour", "ns3");
    copy_number(table, "g", "EWMA_GAIN", 0);
    draft_.set(table, "alpha_period", microseconds("ALPHA_RESUME_INTERVAL", 55));
    draft_.set(table, "decrease_period", microseconds("RATE_DECREASE_INTERVAL", 4));
    if (config_.number("RP_TIMER", 0) == 0) config_.fail("RP_TIMER", "DCQCN needs this to be above 0");
    draft_.set(table, "increase_period", microseconds("RP_TIMER", 0));
    copy_number(table, "fast_recovery_steps", "FAST_RECOVERY_TIMES", 5);
    copy_flag(table, "clamp_target", "CLAMP_TARGET_RATE", false);
    copy_rate(table, "additive_step", "RATE_AI");
    copy_rate(table, "hyper_step", "RATE_HAI");
  }

  void set_hpcc(const std::string& table) {
    copy_number(table, "target", "U_TARGET", 0.95);
    copy_number(table, "max_stage", "MI_THRESH", 5);
    copy_flag(table, "fast_react", "FAST_REACT", true);
    if (config_.flag("MULTI_RATE", true))
      draft_.not_carried_over("MULTI_RATE: HPCC keeps one rate, for the busiest link");
    if (config_.flag("SAMPLE_FEEDBACK", false))
      draft_.not_carried_over("SAMPLE_FEEDBACK: every hop of every ACK counts");
    if (!has_window_ || !config_.flag("VAR_WIN", false))
      draft_.not_carried_over("HPCC without a variable window: Sluice's always has one");
    copy_rate(table, "additive_step", "RATE_AI");
  }

  void set_switch() {
    draft_.set_size("switch", "buffer",
                    static_cast<Bytes>(std::min(config_.number("BUFFER_SIZE", 16), 1e6)) * kMiB);
    draft_.set("switch", "lossless", fmt::format("[{}]", flows_.priority));
    draft_.set("switch", "alpha", is_conweave_ ? "0.0625" : "0.125");
    draft_.set_text("switch", "flow_control", config_.flag("ENABLE_PFC", true) ? "pfc" : "none");
    const auto is_faster = [this](const Link& link) { return link.rate.in_bps() >= 2 * host_rate_.in_bps(); };
    if (!is_conweave_ && std::ranges::any_of(network_.topology.links(), is_faster))
      draft_.not_carried_over("the higher pause threshold of faster ports: every port has switch.alpha");
    if (flows_.priority >= 6) draft_.set("switch", "strict", "[]");

    const std::map<double, std::string> balancers{
        {0, "ecmp"}, {2, "drill"}, {3, "conga"}, {6, "flowlet"}, {9, "conweave"}};
    const double mode = config_.number("LB_MODE", 0);
    if (!balancers.contains(mode))
      config_.fail("LB_MODE", fmt::format("{} is none of 0, 2, 3, 6 and 9", mode));
    draft_.set_text("switch", "balance", balancers.at(mode));
    if (balancers.at(mode) == "conweave") convert_conweave();
  }

  void convert_conweave() {
    for (const auto& [key, setting] :
         {std::pair("CONWEAVE_REPLY_TIMEOUT_EXTRA", "lateness"), std::pair("CONWEAVE_PATH_PAUSE_TIME", "bar"),
          std::pair("CONWEAVE_EXTRA_VOQ_FLUSH_TIME", "slack"),
          std::pair("CONWEAVE_DEFAULT_VOQ_WAITING_TIME", "wait"),
          std::pair("CONWEAVE_TX_EXPIRY_TIME", "expiry")}) {
      if (const double microseconds = config_.number(key, 0); microseconds > 0)
        draft_.set_text("balance.conweave", setting, fmt::format("{}us", microseconds));
    }
  }

  /// For the rates that the topology has. The simulator takes 0 for one that the map lacks.
  std::map<double, double> by_rate(const std::string& key) {
    const std::vector<double> pairs = config_.numbers(key);
    if (pairs.empty()) config_.fail(key, "this key is missing");
    std::map<double, double> all;
    for (std::size_t index = 0; index < pairs.size(); index += 2) all[pairs[index]] = pairs[index + 1];
    if (!all.contains(host_rate_.as_double()))
      config_.fail(key, "it has no entry for the hosts' links, of " + format_rate(host_rate_));
    std::map<double, double> used{{host_rate_.as_double(), all[host_rate_.as_double()]}};
    for (const Link& link : network_.topology.links()) {
      const double rate = link.rate.as_double();
      if (all.contains(rate)) used[rate] = all[rate];
      if (!all.contains(rate))
        draft_.not_carried_over(fmt::format("ECN at {}, which the maps lack: it follows from the hosts' rate",
                                            format_rate(link.rate)));
    }
    return used;
  }

  void set_marking() {
    if (!config_.flag("ENABLE_QCN", true)) return draft_.set("switch", "ecn.enabled", "false");
    const double host = host_rate_.as_double();
    const std::array maps{by_rate("KMIN_MAP"), by_rate("KMAX_MAP"), by_rate("PMAX_MAP")};
    const auto follows = [&](const std::map<double, double>& map, bool grows) {
      return std::ranges::all_of(map, [&](const auto& entry) {
        return std::abs(entry.second - map.at(host) * (grows ? entry.first / host : 1)) < 1e-6;
      });
    };
    const bool grows = follows(maps[0], true) && follows(maps[1], true);
    if (!follows(maps[0], grows) || !follows(maps[1], grows) || !follows(maps[2], false))
      draft_.not_carried_over(
          "ECN settings that differ by rate, but not in proportion: all ports have the hosts'");
    draft_.set_size("switch", "ecn.kmin", std::llround(std::min(maps[0].at(host), 1e9) * kKB));
    draft_.set_size("switch", "ecn.kmax", std::llround(std::min(maps[1].at(host), 1e9) * kKB));
    draft_.set("switch", "ecn.pmax", fmt::format("{}", maps[2].at(host)));
    if (grows) draft_.set("switch", "ecn.for_rate", host_rate_);
  }

  void set_failure() {
    const std::vector<double> failure = config_.numbers("LINK_DOWN");
    if (failure.empty() || failure[0] == 0) return;
    const auto node = [&](double id) {
      return id < static_cast<double>(network_.node_of_id.size())
                 ? network_.node_of_id[static_cast<std::size_t>(id)]
                 : kNoHost;
    };
    const std::vector<Link>& links = network_.topology.links();
    const auto link = std::ranges::find_if(links, [&](const Link& each) {
      return std::set{each.ends[0].node, each.ends[1].node} == std::set{node(failure[1]), node(failure[2])};
    });
    if (link == links.end())
      config_.fail("LINK_DOWN", fmt::format("no link joins nodes {} and {}", failure[1], failure[2]));
    draft_.take_down(network_.topology, static_cast<LinkId>(link - links.begin()),
                     kHpccEpoch - flows_.epoch + microseconds("LINK_DOWN", 0));
  }

  void note_the_rest() {
    if (config_.has("SIMULATOR_STOP_TIME")) {
      const Time limit =
          std::llround(std::min(config_.number("SIMULATOR_STOP_TIME", 0), 3600.0) * 1e6) * 1us - flows_.epoch;
      if (limit <= Time{}) config_.fail("SIMULATOR_STOP_TIME", "the run would stop before its flows start");
      draft_.set("run", "limit", limit);
    }
    draft_.not_carried_over(
        "the simulator's 48 B of headers and its whole nanoseconds: frames here are real RoCEv2, with 82 B");
    config_.report_unused();
  }

  ScenarioDraft& draft_;
  HpccConfig& config_;
  Ns3Dialect dialect_;
  bool is_conweave_;
  const HpccNetwork& network_;
  const HpccFlows& flows_;
  Rate host_rate_;
  Bytes mtu_;
  bool has_window_ = false;
};

Import import_ns3(const std::string& path, Ns3Dialect dialect) {
  ScenarioDraft draft;
  HpccConfig config(path, draft);
  const HpccNetwork network =
      HpccNetwork::read(config.path("TOPOLOGY_FILE"), config.number("ERROR_RATE_PER_LINK", 0), draft);
  const HpccFlows flows = HpccFlows::read(config.path("FLOW_FILE"), network, draft);
  set_from_ns3(config, dialect, network, flows, draft);
  draft.set_topology(network.topology);
  if (flows.flows.empty()) {
    draft.note("its flow file lists no flows, so add a [[job]]");
  } else {
    draft.add_flows(flows.flows, flows.priority);
  }
  return draft.finish(file_name_of(path));
}

}  // namespace

void set_from_ns3(HpccConfig& config, Ns3Dialect dialect, const HpccNetwork& network, const HpccFlows& flows,
                  ScenarioDraft& draft) {
  HpccImporter(config, dialect, network, flows, draft).run();
}

Import import_hpcc(const std::string& config_path) { return import_ns3(config_path, Ns3Dialect::kHpcc); }
Import import_powertcp(const std::string& config_path) {
  return import_ns3(config_path, Ns3Dialect::kPowerTcp);
}

}  // namespace sluice

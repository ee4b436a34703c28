#include "engine/live/ports/port_set.hpp"

#include <fmt/format.h>

#include <thread>

#include "core/quantity.hpp"
#include "engine/live/ports/diagnosis.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "wire/format/neighbours.hpp"
#include "wire/pfc_frame.hpp"

namespace sluice {
namespace {

void send_now(LivePort& port, Frame frame) {
  std::array frames{TimedFrame({}, std::move(frame), 0)};
  if (port.send(frames) == 0) free_frames(frames);
}

}  // namespace

PortSet::PortSet(const Experiment& experiment, Options options, Observer& observer)
    : experiment_(experiment), options_(std::move(options)), observer_(observer) {
  std::vector<DeviceSpec> specs;
  for (const HostId host : options_.hosts) {
    specs.emplace_back(device_on(options_.side, experiment.ports.at(host)).value(), experiment.largest_frame);
  }
  EalOptions eal = eal_options_for(specs);
  eal.telemetry = true;

  const DevicePools::Size size = pool_size(specs);
  eal.device_memory = size.memory();
  // Unpinned, so that a switch and its generators on one machine do not all take the same CPU.
  eal.workers.assign(options_.lcores, usable_cpus());
  eal.extra_arguments = options_.eal_arguments;
  start_eal(eal);
  if (worker_lcores() == 0)
    throw InputError("DPDK has only its main lcore; give it one more to poll, as in -l 2-3");
  for (std::size_t index = 0; index < specs.size(); ++index)
    open(experiment.ports.at(options_.hosts[index]), specs[index], size);
  for (const HostId host : experiment.topology.host_nodes()) {
    const LinkEnd end = experiment.topology.peer_of({host, 0});
    if (options_.side == Side::kSwitch && !std::ranges::binary_search(options_.hosts, host))
      unplugged_[{end.node, end.port}] = std::make_shared<OuterPort>();
  }
  if (const std::size_t useful = own_nodes().size() + cables_.size(); worker_lcores() > useful)
    observer_.warn(fmt::format("only {} of the {} polling lcores have a node or a port to run", useful,
                               worker_lcores()));
  if (worker_lcores() == options_.lcores && options_.lcores > usable_cpus().size())
    observer_.warn(fmt::format("{} polling lcores must share {} CPUs, and will hold each other up",
                               options_.lcores, usable_cpus().size()));
}

std::vector<NodeId> PortSet::own_nodes() const {
  return options_.side == Side::kSwitch ? experiment_.topology.switch_nodes() : options_.hosts;
}

/// Nodes are dealt to the lcores in turn, but the hosts of a server stay together.
std::vector<std::vector<NodeId>> PortSet::node_shares() const {
  const std::vector<NodeId> nodes = own_nodes();
  std::vector<std::vector<NodeId>> shares(std::max<std::size_t>(worker_lcores(), 1));
  for (std::size_t index = 0, turn = 0; index < nodes.size(); ++index) {
    if (index > 0 &&
        (options_.side == Side::kSwitch || !experiment_.servers.joins(nodes[index - 1], nodes[index])))
      ++turn;
    shares[turn % shares.size()].push_back(nodes[index]);
  }
  std::erase_if(shares, [](const std::vector<NodeId>& share) { return share.empty(); });
  return shares;
}

DevicePools::Size PortSet::pool_size(const std::vector<DeviceSpec>& specs) const {
  Bytes buffers = 0;
  for (const auto& settings : experiment_.switches) {
    if (settings && options_.side == Side::kSwitch) buffers += settings->buffer.size;
  }
  // Enough to fill the buffers with frames of half the largest size. With smaller ones the pool runs low
  // first, and the neighbours are then paused or pushed back.
  constexpr Bytes kMostBuffered = 65536;
  const auto buffered =
      static_cast<unsigned>(std::min(2 * buffers / experiment_.largest_frame, kMostBuffered));
  const auto in_transit = static_cast<unsigned>(options_.lcores) * DeviceSpec::kSendRing;
  const auto slack = static_cast<unsigned>(specs.size()) * LiveEdge::kSlackFrames;
  DevicePools::Size size = DevicePools::Size::for_one_core(specs);
  // Ports seldom need their reserve, so they share one.
  std::size_t reserve = 0;
  for (const DeviceSpec& spec : specs)
    reserve = std::max(reserve, DeviceEdge::reserve_for(spec.ring_frames()));
  constexpr std::size_t kMostInReserve = 32768;
  size.received += buffered + in_transit + slack;
  if (options_.side == Side::kSwitch)
    size.received += static_cast<unsigned>(std::min(reserve, kMostInReserve));
  size.sent += in_transit;
  size.reserve = slack / 2;
  return size;
}

void PortSet::open(const PortSettings& settings, DeviceSpec spec, const DevicePools::Size& size) {
  const bool is_switch = options_.side == Side::kSwitch;
  const int socket = Device::socket_of(spec);
  const LinkEnd end =
      is_switch ? experiment_.topology.peer_of({settings.host, 0}) : LinkEnd{settings.host, 0};
  Cable& cable = cables_.emplace_back(settings, end, std::move(spec),
                                      pools_.try_emplace(socket, size, socket).first->second,
                                      experiment_.largest_frame, options_.times_frames);

  const DriverTraits& traits = cable.device.traits();
  const bool both_ends_ours = settings.switch_device && settings.host_device;
  // The far end's driver is unknown here, and a physical one may swallow a PFC frame.
  const bool may_be_lost =
      !traits.sends_pauses || traits.medium == DriverTraits::Medium::kWire || cable.device.spec().is_pci();
  const bool tunnels = settings.pause == PortSettings::Pause::kTunnel ||
                       (settings.pause == PortSettings::Pause::kAuto && both_ends_ours && may_be_lost);
  cable.port =
      std::make_shared<DevicePort>(cable.device, cable.pools, DevicePort::Config{settings.host, tunnels});
  warn_of_driver(cable, tunnels);
}

void PortSet::warn_of_driver(const Cable& cable, bool tunnels) {
  const DeviceSpec& spec = cable.device.spec();
  const DriverTraits& traits = cable.device.traits();
  const bool is_switch = options_.side == Side::kSwitch;
  const std::string name = fmt::format("host{}'s port {}", cable.settings.host, spec.name());
  if (const std::string remedy = spec.is_pci() ? remedy_for_roce_engine(spec.name()) : ""; !remedy.empty())
    observer_.warn(fmt::format("{} may see no RoCE, which the NIC takes for itself: {}", name, remedy));
  if (tunnels && is_switch) observer_.inform(name + " tunnels its pauses");
  if (tunnels) return;
  if (is_switch && !traits.sends_pauses)
    observer_.warn(
        fmt::format("{} may not be lossless: {} may drop the pauses that it sends", name, traits.name));
  if (!traits.receives_pauses)
    observer_.warn(
        fmt::format("{} may not be lossless: {} may hide the pauses that it receives", name, traits.name));
}

PortSet::Cable& PortSet::cable_of(HostId host) {
  return *std::ranges::find(cables_, host, [](const Cable& cable) { return cable.settings.host; });
}

void PortSet::tend_devices() {
  for (Cable& cable : cables_) {
    const bool has_changed = cable.device.tend();
    std::ranges::copy(cable.device.losses(), cable.losses.begin());
    if (has_changed) tell_of_link(cable);
    if (const std::int64_t lost = cable.device.lost_in_faults();
        std::exchange(cable.lost_in_faults, lost) != lost)
      observer_.warn(fmt::format("host{}'s peer went away in the middle of a burst, which is lost",
                                 cable.settings.host));
  }
}

void PortSet::tell_of_link(Cable& cable) {
  const std::string link = fmt::format("host{}'s link", cable.settings.host);
  if (cable.device.has_lost_interface())
    return observer_.warn(link +
                          " is down for good: its interface has left this network namespace, and DPDK cannot "
                          "follow it. To reach another namespace, use a veth pair and af_packet");
  if (!cable.device.is_up()) return observer_.inform(link + " is down");
  const std::optional<Rate> rate = cable.device.cable().rate();
  observer_.inform(link + " is up" + (rate ? " at " + format_rate(*rate) : ""));
  if (const Rate modelled = experiment_.top_rate(cable.end); rate && *rate < modelled)
    observer_.warn(fmt::format("{} has {} in the scenario, but its cable carries only {}", link,
                               format_rate(modelled), format_rate(*rate)));
}

NodeOptions PortSet::prepare() {
  const LocalPart part{.on_real_ports = true,
                       .hosts = options_.side == Side::kGenerator ? options_.hosts : std::vector<HostId>{},
                       .shortest_timeout = shortest_live_timeout(experiment_, 1)};
  DeviceFacts facts;
  tend_devices();
  for (Cable& cable : cables_) {
    facts.zeroed_pools[cable.settings.host] = cable.pools.zeroed_pool();
    if (options_.side == Side::kGenerator && cable.settings.gateway)
      facts.gateways[cable.settings.host] = resolve_gateway(cable);
  }
  return {part, facts};
}

MacAddress PortSet::resolve_gateway(Cable& cable) {
  const Ipv4Address gateway = cable.settings.gateway.value();
  const std::string name = fmt::format("host{}'s gateway {}", cable.settings.host, format_ipv4(gateway));
  constexpr auto kBetweenTries = 100ms;
  const Time patience = experiment_.run.stall_timeout.value_or(RunSettings::kPatienceOnPorts);
  FramePools pools(kSmallestFrame);
  std::optional<MacAddress> found;
  for (Time waited{}; waited < patience && !observer_.wants_to_stop(); waited += kBetweenTries) {
    if (waited == 5 * kBetweenTries) observer_.inform(fmt::format("waiting for {} to answer ARP", name));
    tend_devices();
    send_now(*cable.port, pools.copy_of(arp_request(cable.settings.address(), gateway,
                                                    experiment_.nics[cable.settings.host]->settings.vlan)));
    std::this_thread::sleep_for(kBetweenTries);
    std::array<TimedFrame, 64> burst;
    for (const TimedFrame& each : std::span(burst).first(cable.port->receive(burst))) {
      if (const auto mac = mac_from_arp(each.claim().stored(), gateway)) found = mac;
    }
    if (found) return *found;
  }
  throw RunError(name + " did not answer ARP");
}

LiveOutcome PortSet::run(Fabric& fabric, const LiveClockOptions& options) {
  const std::vector<std::vector<NodeId>> shares = node_shares();
  std::list<LiveLcore> lcores;
  LcorePlan plan;
  for (const std::vector<NodeId>& share : shares)
    plan.with_nodes.push_back(&lcores.emplace_back(fabric, share, 1));
  for (LiveLcore& lcore : lcores) {
    for (const NodeId node : lcore.nodes()) loops_[node] = &lcore.loop();
  }
  // The devices are dealt to any lcores that are left.
  plan.with_relays.resize(std::min(std::max(worker_lcores(), shares.size()) - shares.size(), cables_.size()));

  std::list<PortRelay> relays;
  LiveLcore::connect(plan.with_nodes, [&](LinkEnd end) -> std::shared_ptr<LivePort> {
    const auto cable = std::ranges::find(cables_, end, &Cable::end);
    if (cable == cables_.end()) return unplugged_.at({end.node, end.port});
    if (plan.with_relays.empty()) return cable->port;
    PortRelay& relay = relays.emplace_back(cable->port);
    plan.with_relays[relays.size() % plan.with_relays.size()].push_back(&relay);
    return relay.node_end();
  });
  const auto tending = [&](const Progress& progress) {
    tend_devices();
    return options.goes_on(progress);
  };
  LiveOutcome outcome = run_lcores(fabric, plan, {1, tending, options.commands, options.may_finish});
  received_at_stop_ = received_in_use();
  return outcome;
}

/// Says how many frames waited there. A neighbour that is still sending cannot keep it from its end.
std::size_t PortSet::empty_rings() {
  std::size_t frames = 0;
  for (Cable& cable : cables_) {
    std::array<TimedFrame, 64> burst;
    for (std::size_t turn = 0; turn * burst.size() < cable.device.cable().ring_frames; ++turn) {
      for (const TimedFrame& each : std::span(burst).first(cable.port->receive(burst)))
        frames += is_mac_control(each.claim().stored()) ? 0 : 1;
    }
  }
  return frames;
}

std::size_t PortSet::received_in_use() const {
  std::size_t frames = 0;
  for (const auto& entry : pools_) frames += entry.second.received_in_use();
  return frames;
}

void PortSet::finish(RunRecord& record) {
  if (options_.side == Side::kSwitch) {
    const std::size_t held = received_at_stop_ - received_in_use();
    record.frames_left = held + empty_rings();
  }
  for (Cable& cable : cables_) {
    std::ranges::copy(cable.device.losses(), cable.losses.begin());
    lift_pauses(cable, record.nodes[cable.end.node].value().ports[cable.end.port].counters);
  }
  for (const PortDetail& port : record.port_details) end_lldp(port);
  for (const NodeId node : experiment_.topology.all_nodes()) {
    for (PortId port = 0; record.has(node) && port < experiment_.topology.port_count(node); ++port)
      report_on({node, port}).add_to(record.nodes[node].value().ports[port].counters);
  }
  const std::optional<std::size_t> leaked = close();
  record.leaked_mbufs = leaked ? std::optional(*leaked + record.leaked_mbufs.value_or(0)) : std::nullopt;
}

/// A neighbour would otherwise sit out its last pause.
void PortSet::lift_pauses(Cable& cable, const PortCounters& counters) const {
  PriorityMask paused = 0;
  for (Priority priority = 0; priority < kPriorities; ++priority)
    paused |= counters.pauses_sent_by_priority[priority] > 0 ? mask_of(priority) : 0;
  if (paused == 0) return;
  FramePools pools(kSmallestFrame);
  send_now(*cable.port, build_pfc(pools, switch_mac(cable.end.node - experiment_.topology.host_count()),
                                  {.enabled = paused}));
}

/// A neighbour would otherwise keep the switch's settings for two minutes.
void PortSet::end_lldp(const PortDetail& port) {
  if (port.lldp.sent == 0) return;
  const std::vector<std::uint8_t> frame = lldp_shutdown_frame(port.lldp.identity);
  FramePools pools(std::ssize(frame));
  send_now(*std::ranges::find(cables_, port.end, &Cable::end)->port, pools.copy_of(frame));
}

std::optional<std::size_t> PortSet::close() {
  // That driver never gives back the mbufs in its rings.
  const bool has_af_xdp =
      std::ranges::any_of(cables_, [](const Cable& cable) { return cable.device.spec().is_af_xdp(); });
  cables_.clear();
  if (has_af_xdp) return std::nullopt;
  std::size_t leaked = 0;
  for (const auto& entry : pools_) leaked += entry.second.frames_in_use();
  return leaked;
}

DeviceReport PortSet::report_on(LinkEnd end) const {
  if (const auto loose = unplugged_.find({end.node, end.port}); loose != unplugged_.end())
    return {false, loose->second->drops()};
  const auto cable = std::ranges::find(cables_, end, &Cable::end);
  if (cable == cables_.end()) return {};
  DeviceReport report{cable->device.is_up(), cable->port->drops()};
  std::ranges::transform(report.drops, cable->losses, report.drops.begin(),
                         [](std::int64_t one, std::int64_t other) { return one + other; });
  return report;
}

}  // namespace sluice

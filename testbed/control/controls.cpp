#include "testbed/control/controls.hpp"

#include <fmt/format.h>

#include "scenario/section.hpp"

namespace sluice {
namespace {

/// Copied on the lcore, and named off it.
struct PortSample {
  LinkEnd end;
  PortCounters counters{};
  Bytes queued = 0;
  Time paused{};
  Time at{};
  bool is_up = false;
  NicCounters nic{};
};

PortReading name_counters(const PortSample& sample, const Topology& topology) {
  PortReading reading{topology.name_of(sample.end.node),
                      sample.end.port,
                      topology.name_of(topology.peer_of(sample.end).node),
                      {}};
  const auto add = [&](std::string name, std::int64_t value) {
    reading.counters.emplace_back(std::move(name), value);
  };
  add("uptime_us", sample.at / 1us);
  add("link_up", sample.is_up ? 1 : 0);
  add("queue_bytes", sample.queued);
  add("trimmed", sample.counters.trims);
  add("ecn_marked", sample.counters.ecn_marks);
  add("tx_credit_frames", sample.counters.credit_frames_sent);
  add("storms_detected", sample.counters.storms_detected);
  add("storms_ended", sample.counters.storms_ended);
  add("rx_packets_after_pause", sample.counters.frames_after_pause);
  add("slack_pauses", sample.counters.slack_pauses);
  add("rx_pause_duration_us", sample.paused / 1us);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    add(fmt::format("tx_prio{}_packets", priority), sample.counters.sent[priority].frames);
    add(fmt::format("tx_prio{}_bytes", priority), sample.counters.sent[priority].bytes);
    add(fmt::format("tx_prio{}_pause", priority), sample.counters.pauses_sent_by_priority[priority]);
    add(fmt::format("rx_prio{}_pause", priority), sample.counters.pauses_received_by_priority[priority]);
  }
  for (std::size_t cause = 0; cause < kDropCauseNames.size(); ++cause) {
    add(fmt::format("drops_{}", kDropCauseNames[cause]), sample.counters.drops[cause]);
  }
  if (!topology.is_host(sample.end.node)) return reading;
  add("np_ecn_marked_roce_packets", sample.nic.marked_received);
  add("np_cnp_sent", sample.nic.cnps);
  add("rp_cnp_handled", sample.nic.cnps_handled);
  add("out_of_sequence", sample.nic.out_of_order);
  add("duplicate_request", sample.nic.duplicates);
  add("local_ack_timeout_err", sample.nic.timeouts);
  add("retransmitted_packets", sample.nic.retransmits);
  return reading;
}

/// The rest decide how the buffer is divided, or where frames that are already queued belong.
void require_changeable(const Section& section) {
  const std::vector<std::string> changeable{"strict",      "weights",    "alpha",
                                            "lossy_alpha", "xon_offset", "pause_quanta"};
  for (const auto& assignment : section.assignments()) {
    const std::string& key = assignment.first;
    if (key.starts_with("ecn.") || std::ranges::count(changeable, key) > 0) continue;
    section.fail(key, fmt::format("this cannot change while running; switch.ecn.*, switch.{} can",
                                  fmt::join(changeable, ", switch.")));
  }
}

}  // namespace

Controls::Controls(const RunningFabric& running)
    : fabric_(running.fabric),
      mailbox_(running.mailbox),
      report_on_(running.report_on),
      record_change_(running.record_change),
      settings_(fabric_.experiment().switches),
      is_down_(fabric_.experiment().topology.links().size()) {}

std::vector<PortReading> Controls::read() const {
  const Topology& topology = fabric_.experiment().topology;
  std::vector<PortSample> samples;
  for (const NodeId node : topology.all_nodes()) {
    for (PortId port = 0; fabric_.runs(node) && port < topology.port_count(node); ++port)
      samples.push_back({{node, port}});
  }
  mailbox_.send([&](NodeId node, Time now) {
    auto next =
        std::ranges::lower_bound(samples, node, {}, [](const PortSample& each) { return each.end.node; });
    for (; next != samples.end() && next->end.node == node; ++next) {
      PortSample& sample = *next;
      const EgressPort& port = fabric_.ports_of(sample.end.node)[sample.end.port];
      sample.counters = port.counters();
      const DeviceReport device = report_on_(sample.end);
      device.add_to(sample.counters);
      for (Priority priority = 0; priority < kPriorities; ++priority)
        sample.queued += port.queue(priority).bytes();
      sample.paused = port.pauses().time_paused(now);
      sample.is_up = port.is_up() && device.is_up;
      sample.at = now;
      if (topology.is_host(sample.end.node)) sample.nic = fabric_.host(sample.end.node).counters();
    }
  });
  std::vector<PortReading> readings;
  readings.reserve(samples.size());
  for (const PortSample& sample : samples) readings.push_back(name_counters(sample, topology));
  return readings;
}

void Controls::require_switches() const {
  if (!fabric_.runs(fabric_.experiment().topology.host_count()))
    throw InputError("this is a generator; only a switch can be changed");
}

void Controls::change_nodes(const std::string& command, const Mailbox::Command& change) {
  Time first = kNever;
  mailbox_.send([&](NodeId node, Time now) {
    first = earlier(first, now);
    change(node, now);
  });
  record_change_({first, command});
}

void Controls::set(const std::vector<std::string>& assignments, const std::string& switch_name) {
  require_switches();
  const Experiment& experiment = fabric_.experiment();
  Entry document{.origin = "ctl"};
  for (const std::string& assignment : assignments) document.merge(parse_assignment(assignment, "set"));
  Warnings ignored;
  const Section root(document, ignored);
  root.read({}, {"switch"});
  const Section section = root.child("switch");

  struct NewSettings {
    NodeId node;
    std::shared_ptr<SwitchSettings> settings;
    BufferPlan plan{};
  };
  std::vector<NewSettings> changes;
  for (const NodeId node : switch_name.empty() ? experiment.topology.switch_nodes()
                                               : std::vector{experiment.topology.require(switch_name)}) {
    if (experiment.topology.is_host(node)) throw InputError(switch_name + " is not a switch");
    NewSettings& change =
        changes.emplace_back(NewSettings{node, std::make_shared<SwitchSettings>(*settings_[node])});
    section.read_into(*change.settings);
    require_changeable(section);
    change.plan = section.placing_errors("", [&] { return experiment.checked_plan(node, *change.settings); });
  }
  const std::string command = fmt::format("set {}{}", fmt::join(assignments, " "),
                                          switch_name.empty() ? "" : " --switch " + switch_name);
  change_nodes(command, [&](NodeId node, Time /*now*/) {
    const auto change = std::ranges::lower_bound(changes, node, {}, &NewSettings::node);
    if (change != changes.end() && change->node == node)
      fabric_.switch_at(node).reconfigure(*change->settings, change->plan);
  });
  for (const NewSettings& change : changes) settings_[change.node] = change.settings;
}

void Controls::change_link(std::vector<std::string> words) {
  require_switches();
  const Experiment& experiment = fabric_.experiment();
  if (words.size() < 3) throw InputError("expected a link's two ends, and then up or down");
  const std::string command = fmt::format("link {}", fmt::join(words, " "));
  EventSettings settings;
  settings.state = kind::Choice<EventSettings::State>{"down", "up"}.parse({words.back()});
  words.pop_back();
  settings.link = std::move(words);
  const LinkInterval event = settings.resolve(experiment.topology).front();
  if (std::ranges::any_of(experiment.events,
                          [](const LinkEvent& each) { return each.change.up.has_value(); })) {
    throw InputError("the scenario's own events take links down or up, and their routes would undo this");
  }
  is_down_[event.link] = settings.state == EventSettings::State::kDown;
  const Routes routes = compute_routes(experiment.topology, experiment.edges, is_down_);

  change_nodes(command, [&](NodeId node, Time now) {
    for (const LinkEnd end : experiment.topology.links()[event.link].ends) {
      if (end.node == node) fabric_.switch_at(node).schedule(PortEvent{now, end.port, event.change});
    }
    fabric_.switch_at(node).schedule(Reroute{now + experiment.reroute_delay, routes[node]});
  });
}

}  // namespace sluice

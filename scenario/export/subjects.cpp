#include "scenario/export/subjects.hpp"

#include <cmath>

#include "core/quantity.hpp"
#include "core/text_file.hpp"
#include "model/traffic_class.hpp"

namespace sluice {
namespace {

std::optional<NodeId> chosen_node(const ExportRequest& request) {
  if (!request.node) return std::nullopt;
  return placing_errors([] { return std::string("--node"); },
                        [&] { return request.experiment.topology.require(*request.node); });
}

/// For a switch, the first that is cabled to it, if any.
HostId chosen_host(const ExportRequest& request) {
  const Experiment& experiment = request.experiment;
  const std::optional<NodeId> node = chosen_node(request);
  if (node && experiment.topology.is_host(*node)) return *node;
  if (node) {
    for (PortId port = 0; port < experiment.topology.port_count(*node); ++port) {
      if (const NodeId peer = experiment.topology.peer_of({*node, port}).node;
          experiment.topology.is_host(peer))
        return peer;
    }
  }
  return experiment.jobs.empty() ? 0 : experiment.jobs.front().hosts.front();
}

NodeId chosen_switch(const ExportRequest& request) {
  const Topology& topology = request.experiment.topology;
  const std::optional<NodeId> node = chosen_node(request);
  if (node && !topology.is_host(*node) && topology.port_count(*node) == 0)
    throw InputError("--node: that switch has no links");
  return node && !topology.is_host(*node) ? *node : topology.peer_of({chosen_host(request), 0}).node;
}

void refuse_credits(const SwitchSettings& settings) {
  if (settings.buffer.uses_credits())
    throw InputError(
        "this fabric has InfiniBand's credits, and these settings are Ethernet's; set switch.flow_control to "
        "pfc or none");
}

void note_what_no_syntax_has(const SwitchSettings& settings, Sheet& sheet) {
  if (settings.balance.name() != "ecmp")
    sheet.left_out("switch.balance = " + plain_name(settings.balance.name()));
  if (!settings.marks_by_red())
    sheet.left_out("the algorithm that marks; the thresholds here are those of switch.ecn");
  if (!settings.pauses_by_alpha()) sheet.left_out("the algorithm that sets the buffer's thresholds");
  if (settings.logic != SwitchSettings{}.logic) sheet.left_out("switch.logic");
  if (settings.trim) sheet.left_out("switch.trim");
  if (settings.queue_limit) sheet.left_out("switch.queue_limit");
  if (settings.ecn.enabled && settings.ecn.at == MarkAt::kEnqueue)
    sheet.left_out("switch.ecn.at, which a chip fixes");
  if (settings.buffer.pause_quanta != kMostQuanta) sheet.left_out("switch.pause_quanta");
  if (!settings.scheduler.high_table.empty() || !settings.scheduler.low_table.empty())
    sheet.left_out("switch.arbitration");
}

/// Those of the jobs' data, and the lossless ones.
std::vector<Priority> roce_queues(const Experiment& experiment, const SwitchSettings& settings) {
  std::vector<Priority> queues;
  const auto add = [&](Priority queue) {
    if (std::ranges::count(queues, queue) == 0) queues.push_back(queue);
  };
  for (const Job& job : experiment.jobs)
    add(data_class(job.nics.front()->settings, job.settings.priority).queue_at(settings));
  for_each_priority(settings.buffer.lossless_mask(), add);
  if (queues.empty())
    add(data_class(experiment.nics.front()->settings, JobSettings{}.priority).queue_at(settings));
  return queues;
}

bool is_port_name(const std::string& name) {
  return !name.empty() && plain_name(name) == name && name.front() != '-';
}

/// Those of the topology, if it has them all.
std::vector<std::string> port_names_of(const Topology& topology, NodeId node) {
  std::vector<std::string> names;
  for (PortId port = 0; port < topology.port_count(node); ++port)
    names.push_back(topology.port_name({node, port}));
  const bool are_whole =
      std::ranges::all_of(names, is_port_name) && std::set(names.begin(), names.end()).size() == names.size();
  return are_whole ? names : std::vector<std::string>{};
}

/// Of the nodes that have settings in `all`.
template <class Shared>
void note_those_that_differ(const Topology& topology, const std::vector<Shared>& all, NodeId own,
                            Sheet& sheet) {
  constexpr std::size_t kMostNamed = 8;
  std::vector<std::string> names;
  for (NodeId node = 0; node < all.size() && names.size() <= kMostNamed; ++node) {
    if (all[node] != nullptr && all[node] != all[own])
      names.push_back(names.size() < kMostNamed ? plain_name(topology.name_of(node)) : "and more");
  }
  if (!names.empty())
    sheet.note(
        fmt::format("these have other settings, so export each with --node: {}", fmt::join(names, ", ")));
}

void leave_out_all_but(std::initializer_list<std::string_view> carried, NicSettings own, Sheet& sheet) {
  NicSettings usual;
  const std::map<std::string, Value> defaults = values_of(usual);
  for (const auto& [key, value] : values_of(own)) {
    if (is_among(key, carried) || is_among(key, {"cc", "dscp", "paths"})) continue;
    if (defaults.contains(key) && defaults.at(key).literal() == value.literal()) continue;
    const std::string text = value.as<Value::List>() != nullptr ? "" : " = " + plain_name(value.text());
    sheet.left_out(fmt::format("nic.{}{}", key, text));
  }
  if (own.paths_name() != "single") sheet.left_out("nic.paths = " + plain_name(own.paths_name()));
}

void check_port_names(const std::vector<std::string>& names, std::size_t count) {
  if (!names.empty() && names.size() != count)
    throw InputError(fmt::format("--ports: the switch has {} ports, and these are {}", count, names.size()));
  if (std::set(names.begin(), names.end()).size() != names.size())
    throw InputError("--ports: a name stands twice");
  for (const std::string& name : names) {
    if (!is_port_name(name))
      throw InputError(fmt::format("--ports: {} is no port's name; those have letters, digits and - _ . / :",
                                   excerpt(name)));
  }
}

}  // namespace

Bytes interface_mtu(Bytes payload, Sheet& sheet) {
  constexpr Bytes kHeaders = 104;
  const Bytes whole = Bytes{1} << sheet.exponent("nic.mtu", static_cast<double>(payload), 8, 12);
  return whole == 1024 ? 1500 : whole + kHeaders;  // Ethernet's usual one has room for that, and no more
}

ExportedNic::ExportedNic(const ExportRequest& request, Sheet& sheet,
                         std::initializer_list<std::string_view> carried)
    : host(chosen_host(request)), rate(request.experiment.topology.link_at({host, 0}).rate) {
  const Experiment& experiment = request.experiment;
  refuse_credits(experiment.leaf_settings(host));
  profile = experiment.nics[host].get();
  scheduler = &profile->settings.scheduler;
  lossless = experiment.leaf_settings(host).buffer.lossless_mask();
  for (const Job& each : experiment.jobs) {
    const auto rank = std::ranges::find(each.hosts, host);
    if (rank == each.hosts.end()) continue;
    if (job != nullptr) {
      sheet.left_out("the class and the controller of job " + plain_name(each.name) +
                     ", which is on this host too");
      continue;
    }
    job = &each;
    profile = each.nics[static_cast<std::size_t>(rank - each.hosts.begin())].get();
    priority = each.settings.priority;
  }
  if (job == nullptr && !experiment.jobs.empty()) {
    priority = experiment.jobs.front().settings.priority;
    sheet.note(fmt::format("this host is in no job, so it has the first job's priority, {}", priority));
  }
  dscp = profile->settings.dscp_for(priority);
  sheet.note(fmt::format("the NIC is that of {}; --node chooses another",
                         plain_name(experiment.topology.name_of(host))));
  note_those_that_differ(experiment.topology, experiment.nics, host, sheet);
  leave_out_all_but(carried, profile->settings, sheet);
}

ExportedSwitch::ExportedSwitch(const ExportRequest& request, Sheet& sheet,
                               const std::function<std::string(PortId)>& usual_name)
    : node(chosen_switch(request)),
      settings(*request.experiment.switches[node]),
      plan(request.experiment.first_plan(node)),
      marked(roce_queues(request.experiment, settings)) {
  const Experiment& experiment = request.experiment;
  const Topology& topology = experiment.topology;
  refuse_credits(settings);
  check_port_names(request.ports, topology.port_count(node));
  sheet.note(fmt::format("the switch is {}{}", plain_name(topology.name_of(node)),
                         topology.switch_nodes().size() > 1 ? "; --node chooses another" : ""));
  note_those_that_differ(topology, experiment.switches, node, sheet);
  const std::vector<std::string> names =
      request.ports.empty() ? port_names_of(topology, node) : request.ports;
  if (names.empty())
    sheet.note("the ports have the usual names, in the order of their links; --ports gives the real ones");
  if (experiment.jobs.empty()) payload = experiment.nics[chosen_host(request)]->settings.mtu;
  for (const Job& job : experiment.jobs) {
    for (const auto& nic : job.nics) payload = std::max<Bytes>(payload, nic->settings.mtu);
  }
  note_what_no_syntax_has(settings, sheet);
  for_each_priority(plan.lossless, [this](Priority each) { lossless.push_back(each); });
  const Classifier classifier = settings.classifier();
  for (unsigned dscp = 0; dscp < classifier.priority_of_dscp.size(); ++dscp)
    dscps_of[classifier.priority_of_dscp[dscp]].push_back(dscp);

  constexpr double kMetresInSecond = 1.98e8;
  for (PortId port = 0; port < topology.port_count(node); ++port) {
    const Link& link = topology.link_at({node, port});
    const auto ecn_of = [&](Priority queue) { return experiment.ecn_at({node, port}, link.rate, queue); };
    if (!std::ranges::all_of(marked, [&](Priority queue) { return ecn_of(queue) == ecn_of(marked.front()); }))
      sheet.left_out(
          fmt::format("ECN thresholds that differ by queue; all have those of queue {}", marked.front()));
    const PortKind own{kinds.empty() ? "sluice" : fmt::format("sluice{}", kinds.size() + 1), link.rate,
                       std::max<std::int64_t>(std::llround(to_seconds(link.delay) * kMetresInSecond), 1),
                       plan.headroom[port],
                       settings.ecn.enabled ? std::optional(ecn_of(marked.front())) : std::nullopt};
    auto kind = std::ranges::find_if(kinds, [&](const PortKind& each) {
      return std::tie(each.rate, each.metres, each.headroom, each.ecn) ==
             std::tie(own.rate, own.metres, own.headroom, own.ecn);
    });
    if (kind == kinds.end()) kind = kinds.insert(kind, own);
    kind->ports.push_back(names.empty() ? usual_name(port) : names[port]);
  }
  std::ranges::sort(marked);
}

std::string ExportedSwitch::watchdog_action() const {
  constexpr std::array kNames{"off", "drop", "forward", "alert"};
  return kNames[static_cast<std::size_t>(settings.watchdog.action)];
}

void ExportedSwitch::leave_out_buffers(Sheet& sheet) const {
  sheet.left_out(
      fmt::format("the buffer, whose commands depend on the platform. The scenario shares {} B at an alpha "
                  "of {:g}, with up to {} B of headroom",
                  plan.shared, plan.alpha, std::ranges::max(plan.headroom)));
}

void ExportedSwitch::leave_out_mtu(Sheet& sheet) const {
  sheet.left_out(fmt::format("the ports' MTU, which must be at least {} B", interface_mtu(payload, sheet)));
}

void ExportedSwitch::leave_out_rates(Sheet& sheet) const {
  if (!settings.scheduler.min_rates.empty()) sheet.left_out("switch.min_rates");
  if (!settings.scheduler.max_rates.empty()) sheet.left_out("switch.max_rates");
}

}  // namespace sluice

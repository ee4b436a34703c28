// Findings about PFC: whom its pauses hit, and whether ECN had a chance first.
#include <fmt/format.h>

#include "analysis/findings/evidence.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

/// A switch pauses a port for the frames that came by it. Of the queues that those went to, this is the
/// deepest.
std::optional<LinkEnd> queue_behind_pause(const Evidence& evidence, LinkEnd paused, Priority lane,
                                          Window window) {
  const NodeId pauser = evidence.topology.peer_of(paused).node;
  if (evidence.topology.is_host(pauser)) return std::nullopt;
  const TracedFlows& flows = evidence.flows();
  std::set<StageId> onwards;
  for (const TracedFlow* flow : flows.across(paused)) {
    if (evidence.job_of(*flow).lane() == lane && flow->lifetime.from < window.until &&
        flow->lifetime.until > window.from)
      onwards.insert(flow->stages[flows.step_of(*flow, paused).value() + 1]);
  }
  std::optional<LinkEnd> deepest;
  for (const StageId stage : onwards) {
    for (const LinkEnd end : flows.ports(stage)) {
      if (end.node == pauser && (!deepest || evidence.queue_peak(end) > evidence.queue_peak(*deepest)))
        deepest = end;
    }
  }
  return deepest;
}

/// From a paused port downstream, to a queue that was hardly paused itself, or only by a host.
std::vector<LinkEnd> pause_chain(const Evidence& evidence, LinkEnd paused, Priority lane, Window window) {
  const Time enough = evidence.paused(paused, lane, window) / 10;
  std::vector<LinkEnd> chain{paused};
  while (evidence.paused(chain.back(), lane, window) > enough) {
    const std::optional<LinkEnd> next = queue_behind_pause(evidence, chain.back(), lane, window);
    if (!next || std::ranges::count(chain, *next) > 0) break;
    chain.push_back(*next);
  }
  return chain;
}

/// The chain that held a flow up, if it ends at a queue that the flow had no part in.
std::vector<LinkEnd> chain_of_victim(const Evidence& evidence, const TracedFlow& flow) {
  const Priority lane = evidence.job_of(flow).lane();
  const std::vector<LinkEnd> path = evidence.flows().certain_ports(flow);
  const auto is_paused = [&](LinkEnd end) {
    return evidence.paused(end, lane, flow.lifetime) > flow.active / 10;
  };
  const auto first = std::ranges::find_if(path, is_paused);
  if (first == path.end() || is_paused(path.back())) return {};
  const auto free = std::find_if(path.rbegin(), path.rend(), is_paused).base();
  const std::vector<LinkEnd> onwards = pause_chain(evidence, *(free - 1), lane, flow.lifetime);
  if (onwards.size() < 2 || std::ranges::count(path, onwards.back()) > 0 ||
      2 * evidence.queue_peak(*free) > evidence.queue_peak(onwards[1]))
    return {};
  std::vector<LinkEnd> chain;
  std::copy_if(first, free - 1, std::back_inserter(chain), is_paused);
  chain.insert(chain.end(), onwards.begin(), onwards.end());
  return chain;
}

/// What it lost to pauses, at most.
Time lost_to_pauses(const Evidence& evidence, const TracedFlow& flow) {
  Time most_paused{};
  Time alone{};
  for (const LinkEnd end : evidence.flows().certain_ports(flow)) {
    most_paused = later(most_paused, evidence.paused(end, evidence.job_of(flow).lane(), flow.lifetime));
    alone = later(alone, evidence.rates_of(end).first.time_for(flow.bytes));
  }
  return earlier(most_paused, flow.active - alone);
}

std::vector<Advice> advice_for_victim(const Evidence& evidence, const TracedFlow& victim, LinkEnd root) {
  const Flows culprits = evidence.flows().across(root);
  Advice windows{};
  for (const std::size_t job : jobs_of(culprits))
    windows.settings.push_back(
        evidence.nic_setting(evidence.experiment.jobs[job], "window", size_setting(evidence.bdp(root))));
  std::vector<Advice> advice{windows};

  std::vector<int> lossless = evidence.settings(root).buffer.lossless;
  const Priority own = evidence.job_of(victim).settings.priority + 1;
  const auto is_in_use = [own](const Job& job) { return job.settings.priority == own; };
  if (jobs_of(culprits).contains(victim.job) || own > 5 ||
      std::ranges::any_of(evidence.experiment.jobs, is_in_use))
    return advice;
  if (!contains(mask_of(lossless), own)) lossless.push_back(static_cast<int>(own));
  advice.push_back({{fmt::format("switch.lossless=[{}]", fmt::join(lossless, ",")),
                     job_key(evidence.job_of(victim), fmt::format("priority={}", own))}});
  return advice;
}

/// `cost` is how long the queue at `root` kept a neighbour paused.
std::optional<Finding> unmarked_queue(const Evidence& evidence, LinkEnd root, Priority lane, Time cost) {
  const PortCounters& counters = evidence.port(root).counters;
  const Bytes peak = evidence.queue_peak(root);
  const EcnProfile ecn = evidence.experiment.ecn_at(root, evidence.rates_of(root).second, lane);
  const bool hardly_marked =
      counters.ecn_marks == 0 || (100 * counters.ecn_marks < counters.sent[lane].frames &&
                                  cost > evidence.result.duration / 10 && peak < ecn.kmax);
  const auto heeds_ecn = [&](const TracedFlow* flow) {
    return evidence.job_of(*flow).lane() == lane && evidence.nic_of(*flow).heeds_ecn();
  };
  if (!hardly_marked || !evidence.settings(root).marks_by_red()) return std::nullopt;
  const Flows flows = evidence.flows().across(root);
  if (std::ranges::none_of(flows, heeds_ecn)) return std::nullopt;

  const bool marks = evidence.settings(root).ecn.enabled;
  Advice advice{.settings = {"switch.ecn.kmin=" + size_setting(peak / 8),
                             "switch.ecn.kmax=" + size_setting(peak / 2 + kKB)},
                .aim = Advice::Aim::kPauses};
  if (!marks) advice.settings.emplace_back("switch.ecn.enabled=true");
  std::vector<Advice> remedies{advice};
  // Windows that together fill half of what PFC allowed need no marks at all.
  Advice& windows = remedies.emplace_back(Advice{.settings = {}, .aim = Advice::Aim::kPauses});
  for (const std::size_t index : jobs_of(flows)) {
    const Job& job = evidence.experiment.jobs[index];
    windows.settings.push_back(
        evidence.nic_setting(job, "window", size_setting(peak / 2 / std::ssize(flows) + 1)));
    windows.settings.push_back(evidence.nic_setting(job, "ack_every", "1"));
  }
  return Finding{
      "pfc-before-ecn",
      fmt::format("{} paused its neighbours for up to {}, but marked only {} of the {} frames at {}. PFC "
                  "held that queue at {}, and {}.",
                  evidence.topology.name_of(root.node), approximate_time(cost), counters.ecn_marks,
                  counters.sent[lane].frames, evidence.name(root), approximate_size(peak),
                  marks ? fmt::format("ECN ramps from {} to {}", approximate_size(ecn.kmin),
                                      approximate_size(ecn.kmax))
                        : "ECN is off"),
      cost, remedies};
}

/// The switch ports that the NICs in a storm are plugged into.
std::vector<LinkEnd> stormed_ports(const Evidence& evidence) {
  std::set<LinkId> links;
  for (const LinkEvent& event : evidence.events()) {
    if (event.change.storm) links.insert(event.link);
  }
  std::vector<LinkEnd> host_ports;
  host_ports.reserve(links.size());
  for (const LinkId link : links)
    host_ports.push_back(std::ranges::max(evidence.topology.links()[link].ends, {}, &LinkEnd::node));
  return host_ports;
}

}  // namespace

void find_head_of_line_blocking(const Evidence& evidence, Findings& findings) {
  if (evidence.result.totals.pauses == 0 && evidence.result.totals.credit_frames == 0) return;
  std::vector<std::pair<Time, const TracedFlow*>> suspects;
  for (const TracedFlow& flow : evidence.flows().all()) {
    if (const Time lost = flow.is_exact ? lost_to_pauses(evidence, flow) : Time{}; lost > flow.active / 5)
      suspects.emplace_back(lost, &flow);
  }
  // Most of those that were paused caused it themselves, and end in a deep queue.
  std::erase_if(suspects, [&](const auto& suspect) {
    const LinkEnd last = evidence.flows().ports(suspect.second->stages.back()).front();
    return 2 * evidence.queue_peak(last) > evidence.result.totals.queue_peak;
  });
  keep_worst(suspects);
  for (const auto& [cost, victim] : suspects) {
    const std::vector<LinkEnd> chain = chain_of_victim(evidence, *victim);
    if (chain.empty()) continue;
    std::vector<std::string> paused;
    for (const LinkEnd end : std::span(chain).first(chain.size() - 1))
      paused.push_back(fmt::format("{} for {}", evidence.name(end),
                                   approximate_time(evidence.paused(end, evidence.job_of(*victim).lane()))));
    return findings.push_back(
        {"head-of-line",
         fmt::format("The flow from {} in {} was held up by congestion at {}, which it does not "
                     "cross. That queue reached {}, and the pauses spread back: {}.",
                     evidence.name(*victim), evidence.job_name(victim->job), evidence.name(chain.back()),
                     approximate_size(evidence.queue_peak(chain.back())),
                     fmt::join(paused.rbegin(), paused.rend(), ", then ")),
         cost, advice_for_victim(evidence, *victim, chain.back())});
  }
}

void find_slow_receiver(const Evidence& evidence, Findings& findings) {
  const std::vector<LinkEnd> stormed = stormed_ports(evidence);
  std::optional<LinkEnd> worst;
  Time cost = evidence.result.duration / 20;
  for (const HostId host : evidence.topology.host_nodes()) {
    for (PortId plane = 0;
         evidence.experiment.nics[host]->settings.receive_rate && plane < evidence.topology.plane_count();
         ++plane) {
      const LinkEnd host_port = evidence.topology.peer_of({host, plane});
      if (const Time paused = evidence.most_paused(host_port);
          paused > cost && std::ranges::count(stormed, host_port) == 0)
        std::tie(worst, cost) = std::pair(host_port, paused);
    }
  }
  if (!worst) return;
  const HostId host = evidence.topology.peer_of(*worst).node;
  const Rate own = evidence.experiment.nics[host]->settings.receive_rate.value();
  const Rate line = std::min(
      Rate::bps(evidence.rates_of(*worst).second.in_bps() * evidence.topology.plane_count()), kFastestLink);
  // Then the cause is a buffer too small for the link's round trip.
  if (own >= line) return;
  findings.push_back({"slow-receiver",
                      fmt::format("{} takes data at only {} of its {} {}, and held {} back for {}.",
                                  evidence.topology.name_of(host), format_rate(own),
                                  evidence.topology.plane_count() > 1 ? "links'" : "link's",
                                  format_rate(line), evidence.name(*worst), approximate_time(cost)),
                      cost,
                      {{{fmt::format("node.{}.nic.receive_rate={}",
                                     key_literal(evidence.topology.name_of(host)), format_rate(line))}}}});
}

void find_pause_storm(const Evidence& evidence, Findings& findings) {
  std::vector<std::string> alerts;
  Time cost{};
  for (const PortResult& port : evidence.result.ports) {
    if (port.counters.storms_detected == 0) continue;
    alerts.push_back(fmt::format("{}>{}", port.node, port.peer));
    cost = later(cost, port.paused);
  }
  if (const std::size_t count = alerts.size(); count > 0) {
    constexpr std::size_t kMostNamed = 6;
    alerts.resize(std::min(count, kMostNamed));
    const std::int64_t storms = evidence.result.totals.storms;
    findings.push_back(
        {"pause-storm",
         fmt::format("The watchdog found a queue stuck {}, at {}{}.", counted(storms, "time"),
                     fmt::join(alerts, ", "),
                     count > kMostNamed ? fmt::format(" and {} more ports", count - kMostNamed) : ""),
         cost});
    return;
  }
  for (const LinkEnd host_port : stormed_ports(evidence)) {
    if (!evidence.record.has(host_port.node) || evidence.queue_peak(host_port) == 0) continue;
    const Time held = evidence.most_paused(host_port);
    if (held <= evidence.result.duration / 20) continue;
    const std::string detect = format_time(later(earlier(held / 10, 1ms) / 1us * 1us, 8us));
    return findings.push_back({"pause-storm",
                               fmt::format("A storm held {} for {}, and no watchdog stepped in. One would "
                                           "free the other hosts, by dropping what is sent to this one.",
                                           evidence.name(host_port), approximate_time(held)),
                               held,
                               {{{"switch.watchdog.action=drop", "switch.watchdog.detect=" + detect,
                                  "switch.watchdog.restore=" + detect}}}});
  }
}

void find_pfc_before_ecn(const Evidence& evidence, Findings& findings) {
  if (evidence.result.totals.pauses == 0) return;
  // Of each switch and priority, the neighbour that it paused longest.
  std::vector<std::pair<Time, std::pair<LinkEnd, Priority>>> suspects;
  for (const NodeId node : evidence.topology.switch_nodes()) {
    for_each_priority(evidence.experiment.switches[node]->buffer.lossless_mask(), [&](Priority lane) {
      std::pair<Time, LinkEnd> longest{};
      for (PortId port = 0; port < evidence.topology.port_count(node); ++port) {
        const LinkEnd feeder = evidence.topology.peer_of({node, port});
        if (const Time paused = evidence.paused(feeder, lane); paused > longest.first)
          longest = {paused, feeder};
      }
      if (longest.first > Time{}) suspects.push_back({longest.first, {longest.second, lane}});
    });
  }
  keep_worst(suspects);
  for (const auto& [cost, paused] : suspects) {
    const auto [feeder, lane] = paused;
    const std::optional<LinkEnd> root = queue_behind_pause(evidence, feeder, lane, evidence.whole_run());
    if (!root || evidence.paused(*root, lane) > cost / 10) continue;
    if (std::optional<Finding> finding = unmarked_queue(evidence, *root, lane, cost))
      return findings.push_back(std::move(*finding));
  }
}

}  // namespace sluice

// Findings about PFC: whom its pauses hit, and whether ECN had a chance first.
#include <fmt/format.h>

#include "core/quantity.hpp"
#include "testbed/report/evidence.hpp"

namespace sluice {
namespace {

/// From a paused port downstream, by the deepest queue at each switch, to one that was hardly paused itself.
std::vector<LinkEnd> pause_chain(const Evidence& evidence, LinkEnd paused) {
  const Time enough = evidence.paused(paused) / 10;
  std::vector<LinkEnd> chain{paused};
  while (evidence.paused(chain.back()) > enough) {
    const NodeId next = evidence.topology.peer_of(chain.back()).node;
    if (evidence.topology.is_host(next) || std::ranges::count(chain, next, &LinkEnd::node) > 0) break;
    chain.push_back(evidence.fullest_port(next));
  }
  return chain;
}

/// The chain that held a flow up, if it ends at a queue that the flow had no part in.
std::vector<LinkEnd> chain_of_victim(const Evidence& evidence, const TracedFlow& flow) {
  const auto is_paused = [&](LinkEnd end) { return evidence.paused(end) > flow.active / 10; };
  const auto first = std::ranges::find_if(flow.path, is_paused);
  if (first == flow.path.end() || is_paused(flow.path.back())) return {};
  const auto free = std::find_if(flow.path.rbegin(), flow.path.rend(), is_paused).base();
  const std::vector<LinkEnd> onwards = pause_chain(evidence, *(free - 1));
  if (flow.crosses(onwards.back()) || 2 * evidence.queue_peak(*free) > evidence.queue_peak(onwards[1]))
    return {};
  std::vector<LinkEnd> chain(first, free - 1);
  chain.insert(chain.end(), onwards.begin(), onwards.end());
  return chain;
}

}  // namespace

void find_head_of_line_blocking(const Evidence& evidence, Findings& findings) {
  if (evidence.result.totals.pauses == 0 && evidence.result.totals.credit_frames == 0) return;
  const TracedFlow* victim = nullptr;
  std::vector<LinkEnd> chain;
  Time cost{};
  for (const TracedFlow& flow : evidence.flows()) {
    Time most_paused{};
    for (const LinkEnd end : flow.path) most_paused = later(most_paused, evidence.paused(end));
    const Time lost =
        earlier(most_paused, flow.active - evidence.port(flow.path.front()).rate().time_for(flow.bytes));
    if (lost <= later(cost, flow.active / 5)) continue;
    if (std::vector<LinkEnd> own = chain_of_victim(evidence, flow); !own.empty())
      std::tie(victim, chain, cost) = std::tuple(&flow, std::move(own), lost);
  }
  if (victim == nullptr) return;

  const LinkEnd root = chain.back();
  std::vector<std::string> paused;
  for (const LinkEnd end : std::span(chain).first(chain.size() - 1))
    paused.push_back(fmt::format("{} for {}", evidence.name(end), approximate_time(evidence.paused(end))));
  const std::vector<const TracedFlow*> culprits = evidence.flows_across(root);
  std::vector<std::string> advice;
  if (!culprits.empty())
    advice = {job_key(evidence.experiment.jobs[culprits.front()->job],
                      "nic.window=" + size_setting(evidence.bdp(root) / 2))};
  findings.push_back({"head-of-line",
                      fmt::format("The flow from {} in {} was held up by congestion at {}, which it does not "
                                  "cross. That queue reached {}, and the pauses spread back: {}.",
                                  Evidence::name(*victim), evidence.job_name(victim->job),
                                  evidence.name(root), approximate_size(evidence.queue_peak(root)),
                                  fmt::join(paused.rbegin(), paused.rend(), ", then ")),
                      cost, advice});
}

void find_slow_receiver(const Evidence& evidence, Findings& findings) {
  std::optional<HostId> slowest;
  Time cost = evidence.result.duration / 20;
  for (const HostId host : evidence.topology.host_nodes()) {
    if (!evidence.experiment.nics[host]->settings.receive_rate) continue;
    const Time paused = evidence.paused(evidence.topology.peer_of({host, 0}));
    if (paused > cost) std::tie(slowest, cost) = std::pair(host, paused);
  }
  if (!slowest) return;
  const Rate line = evidence.experiment.top_rate({*slowest, 0});
  findings.push_back(
      {"slow-receiver",
       fmt::format("host{} takes data at only {} of its link's {}, and held {} back for {}.", *slowest,
                   format_rate(evidence.experiment.nics[*slowest]->settings.receive_rate.value()),
                   format_rate(line), evidence.name(evidence.topology.peer_of({*slowest, 0})),
                   approximate_time(cost)),
       cost,
       {fmt::format("node.host{}.nic.receive_rate={}", *slowest, format_rate(line))}});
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
         fmt::format("The watchdog found a queue stuck {} time{}, at {}{}.", storms, storms == 1 ? "" : "s",
                     fmt::join(alerts, ", "),
                     count > kMostNamed ? fmt::format(" and {} more ports", count - kMostNamed) : ""),
         cost});
    return;
  }
  for (const LinkEvent& event : evidence.experiment.events) {
    const LinkEnd plug = std::ranges::max(evidence.topology.links()[event.link].ends, {}, &LinkEnd::node);
    if (!event.change.storm || !evidence.fabric.runs(plug.node) || evidence.queue_peak(plug) == 0 ||
        evidence.paused(plug) <= evidence.result.duration / 20)
      continue;
    const Time held = evidence.paused(plug) / std::popcount(evidence.settings(plug).buffer.lossless_mask());
    const std::string detect = format_time(later(earlier(held / 10, 1ms) / 1us * 1us, 8us));
    findings.push_back({"pause-storm",
                        fmt::format("A storm held {} for {}, and no watchdog stepped in.",
                                    evidence.name(plug), approximate_time(held)),
                        held,
                        {"switch.watchdog.action=drop", "switch.watchdog.detect=" + detect,
                         "switch.watchdog.restore=" + detect}});
    return;
  }
}

void find_pfc_before_ecn(const Evidence& evidence, Findings& findings) {
  const bool heeds_ecn = std::ranges::any_of(evidence.experiment.jobs,
                                             [](const Job& job) { return job.nics.front()->heeds_ecn(); });
  if (!heeds_ecn || evidence.result.totals.pauses == 0) return;
  const auto frames_sent = [&](LinkEnd end) {
    std::int64_t frames = 0;
    for (const PortCounters::Traffic& traffic : evidence.port(end).counters().sent) frames += traffic.frames;
    return frames;
  };
  std::optional<LinkEnd> root;
  Time cost{};
  for (const NodeId node : evidence.topology.switch_nodes()) {
    Time caused{};
    for (PortId port = 0; port < evidence.topology.port_count(node); ++port)
      caused = later(caused, evidence.paused(evidence.topology.peer_of({node, port})));
    const LinkEnd end = evidence.fullest_port(node);
    const bool is_root = evidence.paused(end) <= caused / 10;
    const std::int64_t marks = evidence.port(end).counters().ecn_marks;
    const bool hardly_marked =
        marks == 0 ||
        (100 * marks < frames_sent(end) && caused > evidence.result.duration / 10 &&
         evidence.queue_peak(end) < evidence.settings(end).ecn_for(evidence.port(end).rate()).kmax);
    if (is_root && caused > cost && hardly_marked) std::tie(root, cost) = std::pair(end, caused);
  }
  if (!root) return;
  const Bytes peak = evidence.queue_peak(*root);
  const SwitchSettings& settings = evidence.settings(*root);
  std::vector<std::string> advice{"switch.ecn.kmin=" + size_setting(peak / 8),
                                  "switch.ecn.kmax=" + size_setting(peak / 2 + kKB)};
  if (!settings.ecn.enabled) advice.emplace_back("switch.ecn.enabled=true");
  const EcnProfile ecn = settings.ecn_for(evidence.port(*root).rate());
  findings.push_back(
      {"pfc-before-ecn",
       fmt::format("{} paused its neighbours for up to {}, but marked only {} of the {} frames at {}. PFC "
                   "held that queue at {}, and {}.",
                   evidence.topology.name_of(root->node), approximate_time(cost),
                   evidence.port(*root).counters().ecn_marks, frames_sent(*root), evidence.name(*root),
                   approximate_size(peak),
                   settings.ecn.enabled ? fmt::format("ECN ramps from {} to {}", approximate_size(ecn.kmin),
                                                      approximate_size(ecn.kmax))
                                        : "ECN is off"),
       cost, advice});
}

}  // namespace sluice

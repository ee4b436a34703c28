// Findings about packets that were dropped, or taken for dropped.
#include <fmt/format.h>

#include "core/quantity.hpp"
#include "testbed/report/evidence.hpp"

namespace sluice {
namespace {

Time time_lost_to_resending(const Evidence& evidence) {
  Time most{};
  for (const JobResult& job : evidence.result.jobs)
    most = later(most, job.gap ? job.gap->retransmitting : Time{});
  return most;
}

std::string describe_resending(const Evidence& evidence) {
  if (evidence.result.jobs.empty()) return "";
  const NicCounters& nics = evidence.result.totals.nics;
  Time timeout{};
  for (const Job& job : evidence.experiment.jobs) timeout = later(timeout, job.timers.timeout);
  return fmt::format(
      " In all, the NICs sent {} packets again, and had {} timeouts{}.", nics.retransmits, nics.timeouts,
      nics.timeouts > 0 ? fmt::format(", with a nic.timeout of up to {}", approximate_time(timeout)) : "");
}

bool goes_back_n(const Evidence& evidence) {
  return std::ranges::any_of(evidence.experiment.jobs, [](const Job& job) {
    return job.nics.front()->settings.transport == Transport::kRc;
  });
}

std::pair<std::string_view, std::vector<std::string>> explain_drops(const Evidence& evidence, DropCause cause,
                                                                    const PortResult& worst) {
  const bool is_by_event = std::ranges::any_of(evidence.experiment.events,
                                               [](const LinkEvent& event) { return event.change.loss > 0; });
  const bool has_detour = evidence.topology.plane_count() == 1 && !worst.node.starts_with("host") &&
                          !worst.peer.starts_with("host");
  std::set<Priority> used{3};
  if (!evidence.experiment.jobs.empty()) used.clear();
  for (const Job& job : evidence.experiment.jobs) used.insert(job.settings.priority);
  switch (cause) {
    case DropCause::kQueueLimit:
      return {"a lossy queue was full",
              {"switch.flow_control=pfc", fmt::format("switch.lossless=[{}]", fmt::join(used, ","))}};
    case DropCause::kHeadroomOverflow:
      return {"more came after a pause than the headroom holds", {"switch.headroom=auto"}};
    case DropCause::kLinkLoss:
      if (is_by_event) return {"an [[event]] made links lose them, unnoticed by routing", {}};
      return {"links lost them", {goes_back_n(evidence) ? "nic.transport=rc-ooo" : "topology.loss=0"}};
    case DropCause::kLinkDown:
      if (!has_detour) return {"they were sent into a link that was down", {}};
      return {"they were sent into a link that was down",
              {"topology.reroute_delay=" + format_time(evidence.experiment.reroute_delay / 10)}};
    case DropCause::kNoRoute:
      return {"no path led to their host", {}};
    case DropCause::kDevice:
      return {"a device had no room for them", {}};
    case DropCause::kNoCredit:
      return {"their sender had no credit for them", {}};
    case DropCause::kWatchdog:
      return {"the watchdog gave up on their queue", {}};
    case DropCause::kPartition:
      return {"their partition does not join those hosts", {}};
    case DropCause::kScripted:
      return {"a [[fault]] said so", {}};
    default:
      return {"they were damaged, or not for any connection", {}};
  }
}

}  // namespace

void find_reordering(const Evidence& evidence, Findings& findings) {
  const Totals& totals = evidence.result.totals;
  // One drop can draw a few loss reports, but not many.
  if (totals.nics.naks <= 10 * (totals.drops + totals.trims)) return;
  const Job& job = evidence.experiment.jobs.front();
  const std::string window =
      job.nics.front()->settings.reorder_window
          ? "auto"
          : format_time(4 * job.timers.reorder_window.value_or(job.timers.timeout / 4));
  findings.push_back({"reordering",
                      fmt::format("{} packets came out of order and {} were dropped, yet {} were sent again: "
                                  "the NICs took reordering for loss.",
                                  totals.nics.out_of_order, totals.drops, totals.nics.retransmits),
                      time_lost_to_resending(evidence),
                      {goes_back_n(evidence) ? "nic.transport=rc-ooo" : "nic.reorder_window=" + window}});
}

void find_loss(const Evidence& evidence, Findings& findings) {
  const Totals& totals = evidence.result.totals;
  const Time lost = std::ranges::count(findings, "reordering", &Finding::kind) > 0
                        ? Time{}
                        : time_lost_to_resending(evidence);
  const std::string resent = describe_resending(evidence);
  for (std::size_t cause = 0; cause < kDropCauseNames.size(); ++cause) {
    const std::int64_t count = totals.drops_by_cause[cause];
    if (count == 0) continue;
    const PortResult& worst = *std::ranges::max_element(
        evidence.result.ports, {}, [cause](const PortResult& port) { return port.counters.drops[cause]; });
    const auto [reason, advice] = explain_drops(evidence, static_cast<DropCause>(cause), worst);
    findings.push_back(
        {"loss",
         fmt::format("{} frames were dropped because {} ({}), {} of them at {}'s port to {}.{}", count,
                     reason, kDropCauseNames[cause], worst.counters.drops[cause], worst.node, worst.peer,
                     resent),
         scaled(lost, static_cast<double>(count) / static_cast<double>(totals.drops)), advice});
  }
}

}  // namespace sluice

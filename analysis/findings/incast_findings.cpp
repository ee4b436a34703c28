// The finding about several senders that meet at one receiver.
#include <fmt/format.h>

#include "analysis/findings/evidence.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

/// The most hosts whose flows' lifetimes share an instant.
std::size_t senders_at_once(const Flows& flows) {
  std::vector<std::tuple<Time, int, HostId>> steps;
  for (const TracedFlow* flow : flows) {
    if (flow->lifetime.until <= flow->lifetime.from) continue;
    steps.emplace_back(flow->lifetime.from, 1, flow->from);
    steps.emplace_back(flow->lifetime.until, -1, flow->from);
  }
  std::ranges::sort(steps);
  std::map<HostId, int> open;
  std::size_t most = 0;
  for (const auto& [at, change, host] : steps) {
    if ((open[host] += change) == 0) open.erase(host);
    most = std::max(most, open.size());
  }
  return most;
}

/// What kept the port's queue from growing further.
std::string limiter_of(const Evidence& evidence, LinkEnd end, const Flows& flows) {
  const auto was_paused = [&](const TracedFlow* flow) {
    return std::ranges::any_of(
        evidence.flows().ports(flow->stages[flow->stages.size() - 2]), [&](LinkEnd feeder) {
          return evidence.topology.peer_of(feeder).node == end.node &&
                 evidence.paused(feeder, evidence.job_of(*flow).lane(), flow->lifetime) > Time{};
        });
  };
  if (std::ranges::any_of(flows, was_paused)) return evidence.port(end).has_credits ? "credits" : "PFC";
  const PortCounters& counters = evidence.port(end).counters;
  if (counters.dropped(DropCause::kQueueLimit) + counters.trims > 0) return "the queue's limit";
  const Limit limit = main_limit(flows).first;
  if (limit == Limit::kNone) return "the flows' size";
  if (limit != Limit::kController)
    return limit == Limit::kWindow ? "nic.window" : "the transport's limit on outstanding packets";
  const TracedFlow* const held = std::ranges::max(
      flows, {}, [](const TracedFlow* flow) { return flow->limited_by(Limit::kController); });
  return evidence.nic_of(*held).settings.cc_name();
}

/// A window on only some of the jobs would starve them, and leave the queue as it is. Each must be enough for
/// a flow that outlasts the others: a round trip, and the packets from one ACK to the next.
std::vector<Advice> window_advice(const Evidence& evidence, const Flows& flows, Bytes peak) {
  std::map<std::size_t, Bytes> windows;
  for (const std::size_t job : jobs_of(flows)) {
    for (const TracedFlow* flow : evidence.flows().of_job(job)) {
      const NicProfile& nic = evidence.nic_of(*flow);
      const Bytes between_acks = std::min(nic.ack_every(), 16) * nic.settings.mtu;
      windows[job] = std::max(windows[job], evidence.round_trip_bytes(*flow) + between_acks);
    }
  }
  Bytes all = 0;
  for (const TracedFlow* flow : flows) all += windows[flow->job];
  if (2 * all >= peak) return {};
  Advice advice{.settings = {}, .aim = Advice::Aim::kQueue};
  for (const auto& [job, window] : windows)
    advice.settings.push_back(
        evidence.nic_setting(evidence.experiment.jobs[job], "window", size_setting(window)));
  return {advice};
}

std::optional<Finding> incast_at(const Evidence& evidence, LinkEnd end, Time wait) {
  const Flows flows = evidence.flows().across(end);
  const std::size_t at_once = senders_at_once(flows);
  if (at_once < 2) return std::nullopt;
  std::set<StageId> uplinks;
  TimeSums sending;
  for (const TracedFlow* flow : flows) {
    if (uplinks.insert(flow->stages.front()).second)
      sending.add(evidence.busy(evidence.flows().ports(flow->stages.front()).front()));
  }
  const Time still_queued = evidence.rates_of(end).second.time_for(evidence.record.queue(end).depth());
  // In an all-to-all, every sender is as busy as the receiver.
  if (ratio_of(evidence.busy(end) + still_queued, sending.mean()) < 1.5) return std::nullopt;

  const std::vector<Advice> advice = window_advice(evidence, flows, evidence.queue_peak(end));
  if (evidence.record.fluid) {
    return Finding{
        "incast",
        fmt::format(
            "{} hosts sent to {} at once. In a packet trial, the queue at {} reached {}, a wait of {}.",
            at_once, evidence.topology.name_of(flows.front()->to), evidence.name(end),
            approximate_size(evidence.queue_peak(end)), approximate_time(wait)),
        wait, advice};
  }
  const BufferOccupancy& ingress = evidence.record.switch_at(end.node).occupancy;
  const BufferSettings& buffer = evidence.settings(end).buffer;
  const bool has_pfc = contains(buffer.lossless_mask(), evidence.job_of(*flows.front()).lane()) &&
                       !buffer.uses_credits() && evidence.settings(end).pauses_by_alpha();
  return Finding{
      "incast",
      fmt::format("{} hosts sent to {} at once. The queue at {} reached {}, a wait of {}.{} What limited "
                  "it was {}.",
                  at_once, evidence.topology.name_of(flows.front()->to), evidence.name(end),
                  approximate_size(evidence.queue_peak(end)), approximate_time(wait),
                  has_pfc ? fmt::format(" The fullest ingress held {}, against an XOFF of about {}.",
                                        approximate_size(ingress.peak), approximate_size(ingress.xoff))
                          : "",
                  limiter_of(evidence, end, flows)),
      wait, advice};
}

}  // namespace

void find_incast(const Evidence& evidence, Findings& findings) {
  std::vector<std::pair<Time, LinkEnd>> suspects;
  for (const HostId host : evidence.topology.host_nodes()) {
    for (PortId plane = 0; plane < evidence.topology.plane_count(); ++plane) {
      const LinkEnd host_port = evidence.topology.peer_of({host, plane});
      const Bytes peak = evidence.queue_peak(host_port);
      // Where the NIC pauses its switch, one sender is enough to fill the queue.
      if (peak == 0 || peak < evidence.bdp(host_port) / 2 ||
          evidence.most_paused(host_port) > evidence.busy(host_port))
        continue;
      // At the mean rate at which the port sent.
      suspects.emplace_back(scaled(evidence.busy(host_port),
                                   static_cast<double>(peak) / static_cast<double>(std::max<Bytes>(
                                                                   evidence.bytes_sent(host_port), 1))),
                            host_port);
    }
  }
  keep_worst(suspects);
  for (const auto& [wait, end] : suspects) {
    if (std::optional<Finding> finding = incast_at(evidence, end, wait))
      return findings.push_back(std::move(*finding));
  }
}

}  // namespace sluice

// Findings about links that had more to carry than the hosts' own: collisions, oversubscription and incast.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "core/quantity.hpp"
#include "testbed/report/evidence.hpp"

namespace sluice {
namespace {

/// A link counts as a bottleneck when it was busy this much longer than the alternative.
constexpr double kClearExcess = 1.15;

/// Links that can stand in for each other, in one direction.
struct Bundle {
  std::vector<LinkEnd> ends;
  LinkEnd busiest{};
  Time even{};        ///< for how long each would be busy if they shared by their rates
  Time host_bound{};  ///< for how long the busiest host link behind it was
  Rate fastest = kSlowestLink;
  bool has_hosts = false;  ///< behind it, so that no choice of paths changes its load
};

class LinkSurvey {
 public:
  explicit LinkSurvey(const Evidence& evidence)
      : evidence_(evidence), topology_(evidence.topology), busiest_host_(topology_.node_count()) {
    for (const HostId host : topology_.host_nodes()) {
      for (PortId plane = 0; plane < topology_.plane_count(); ++plane) {
        const LinkEnd plug = topology_.peer_of({host, plane});
        const Time busy = later(evidence.busy({host, plane}), evidence.busy(plug));
        busiest_host_[plug.node] = later(busiest_host_[plug.node], busy);
        busiest_anywhere_ = later(busiest_anywhere_, busy);
      }
    }
  }

  void for_each_bundle(const std::function<void(const Bundle&)>& visit) const {
    for (const NodeId node : topology_.switch_nodes()) {
      for (const std::vector<PortId>& group : evidence_.experiment.routes[node]->groups) {
        if (group.empty() || (group.size() == 1 && has_alternatives(topology_.peer_of({node, group[0]}))))
          continue;
        for (const bool is_inward : {false, true}) visit(bundle_of(node, group, is_inward));
      }
    }
  }

 private:
  [[nodiscard]] bool has_alternatives(LinkEnd end) const {
    return std::ranges::any_of(evidence_.experiment.routes[end.node]->groups,
                               [&](const std::vector<PortId>& group) {
                                 return group.size() > 1 && std::ranges::binary_search(group, end.port);
                               });
  }

  [[nodiscard]] Bundle bundle_of(NodeId node, const std::vector<PortId>& group, bool is_inward) const {
    Bundle bundle;
    double bits = 0;
    double capacity = 0;
    for (const PortId port : group) {
      const LinkEnd end =
          bundle.ends.emplace_back(is_inward ? topology_.peer_of({node, port}) : LinkEnd{node, port});
      if (bundle.ends.size() == 1 || evidence_.busy(end) > evidence_.busy(bundle.busiest))
        bundle.busiest = end;
      const Rate rate = evidence_.port(end).rate();
      bits += to_seconds(evidence_.busy(end)) * rate.as_double();
      capacity += evidence_.port(end).is_up() ? rate.as_double() : 0;
      bundle.fastest = std::max(bundle.fastest, rate);
    }
    bundle.even = capacity > 0 ? scaled(1s, bits / capacity) : Time{};
    bundle.has_hosts = evidence_.experiment.edges.edge_of_node[node] != kNotAnEdge;
    // A switch whose own hosts are idle only carries others' traffic.
    bundle.host_bound =
        bundle.has_hosts && busiest_host_[node] > Time{} ? busiest_host_[node] : busiest_anywhere_;
    return bundle;
  }

  const Evidence& evidence_;
  const Topology& topology_;
  std::vector<Time> busiest_host_;  // by switch
  Time busiest_anywhere_{};
};

double ratio_of(Time one, Time other) { return to_seconds(one) / to_seconds(later(other, Time{1})); }

std::string list_flows(const std::vector<const TracedFlow*>& flows) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> names;
  std::size_t named = 0;
  for (const TracedFlow* flow : flows) {
    const std::string name = Evidence::name(*flow);
    const bool is_known = std::ranges::count(names, name) > 0;
    if (!is_known && names.size() == kMostNamed) continue;
    if (!is_known) names.push_back(name);
    ++named;
  }
  if (named < flows.size()) names.push_back(fmt::format("and {} more", flows.size() - named));
  return fmt::to_string(fmt::join(names, ", "));
}

std::vector<std::string> balancing_advice(const Job& job, const char* balancer) {
  const NicSettings& nic = job.nics.front()->settings;
  if (nic.carries_telemetry) return {job_key(job, fmt::format("nic.qps={}", std::min(8 * nic.qps, 64U)))};
  if (!nic.is_mrc()) return {fmt::format("switch.balance={}", balancer), "nic.transport=rc-ooo"};
  if (job.nics.front()->paths->needs().feedback) return {};
  return {job_key(job, "nic.paths=reps")};
}

void add_imbalance(const Evidence& evidence, const Bundle& bundle, Time cost, Findings& findings) {
  const LinkEnd end = bundle.busiest;
  const std::string load = fmt::format(
      "{} was busy for {}, where an even spread over the {} such links would take {}", evidence.name(end),
      approximate_time(evidence.busy(end)), bundle.ends.size(), approximate_time(bundle.even));
  std::vector<const TracedFlow*> flows = evidence.flows_across(end);
  const Job& job = evidence.experiment.jobs[flows.empty() ? 0 : flows.front()->job];
  if (evidence.port(end).rate() < bundle.fastest) {
    const bool adapts = evidence.settings(end).balance == Balance::kAdaptive;
    return findings.push_back(
        {"slow-link",
         fmt::format("{}. It runs at {} beside others at {}.", load, format_rate(evidence.port(end).rate()),
                     format_rate(bundle.fastest)),
         cost, adapts ? std::vector<std::string>{} : balancing_advice(job, "adaptive")});
  }
  if (evidence.settings(end).balance == Balance::kFlowlet)
    return findings.push_back({"ecmp-collision",
                               fmt::format("Flowlets stayed together on one link: {}.", load), cost,
                               balancing_advice(job, "spray")});
  std::erase_if(flows, [](const TracedFlow* flow) { return !flow->is_hashed; });
  if (flows.size() < 2) return;
  findings.push_back(
      {"ecmp-collision",
       fmt::format("ECMP put {} flows on one link: {}. {}.", flows.size(), list_flows(flows), load), cost,
       balancing_advice(job, "spray")});
}

/// The ideal time counts on a link's highest rate.
void add_slow_host_link(const Evidence& evidence, Findings& findings) {
  std::pair<Time, LinkEnd> worst{evidence.result.duration / 10, {}};
  bool found = false;
  for (const Link& link : evidence.topology.links()) {
    if (!evidence.topology.is_host(std::min(link.ends[0].node, link.ends[1].node))) continue;
    for (const LinkEnd end : link.ends) {
      Bytes bytes = 0;
      for (const PortCounters::Traffic& sent : evidence.port(end).counters().sent)
        bytes += sent.bytes + sent.frames * kWireOverhead;
      const Time lost = evidence.busy(end) - evidence.experiment.top_rate(end).time_for(bytes);
      if (lost > worst.first && evidence.port(end).rate() < evidence.experiment.top_rate(end))
        std::tie(worst, found) = std::pair(std::pair(lost, end), true);
    }
  }
  if (!found) return;
  const LinkEnd end = worst.second;
  findings.push_back(
      {"slow-link",
       fmt::format("An [[event]] slowed {} from {} to {}, and it was busy for {}.", evidence.name(end),
                   format_rate(evidence.experiment.top_rate(end)), format_rate(evidence.port(end).rate()),
                   approximate_time(evidence.busy(end))),
       worst.first});
}

void add_oversubscription(const Evidence& evidence, Bundle bundle, Findings& findings) {
  // A wider link would not help flows that are held up at their far end.
  for (const TracedFlow* flow : evidence.flows_across(bundle.busiest))
    bundle.host_bound = std::max({bundle.host_bound, evidence.busy(flow->path.front()),
                                  evidence.busy(evidence.topology.peer_of({flow->to, 0}))});
  const double factor = ratio_of(bundle.even, bundle.host_bound);
  if (factor <= kClearExcess) return;
  const double enough = std::min(bundle.fastest.as_double() * factor, kFastestLink.as_double());
  const Rate wanted =
      Rate::gbps(std::max<std::int64_t>(static_cast<std::int64_t>(std::ceil(enough / 25e9 - 0.1)), 1) * 25);
  findings.push_back(
      {"oversubscription",
       fmt::format("{}{} had {:.1f} times as much to do as any host's own link, even if spread evenly: {} "
                   "against {}.",
                   evidence.name(bundle.busiest),
                   bundle.ends.size() > 1 ? fmt::format(" and the {} beside it", bundle.ends.size() - 1) : "",
                   factor, approximate_time(bundle.even), approximate_time(bundle.host_bound)),
       bundle.even - bundle.host_bound,
       {"topology.fabric_rate=" + format_rate(std::max(wanted, bundle.fastest))}});
}

/// A window on only some of the jobs would starve them, and leave the queue as it is.
std::vector<std::string> window_advice(const Evidence& evidence, const std::vector<const TracedFlow*>& flows,
                                       Bytes window) {
  std::set<std::size_t> jobs;
  for (const TracedFlow* flow : flows) jobs.insert(flow->job);
  std::vector<std::string> advice;
  advice.reserve(jobs.size());
  for (const std::size_t job : jobs)
    advice.push_back(job_key(evidence.experiment.jobs[job], "nic.window=" + size_setting(window)));
  return advice;
}

/// What kept the port's queue from growing further.
std::string limiter_of(const Evidence& evidence, LinkEnd end, const std::vector<const TracedFlow*>& flows) {
  const PortCounters& counters = evidence.port(end).counters();
  const Job& job = evidence.experiment.jobs[flows.front()->job];
  const NicSettings& nic = job.nics.front()->settings;
  const auto was_paused = [&](const TracedFlow* flow) {
    return evidence.paused(flow->path[flow->path.size() - 2]) > Time{};
  };
  if (std::ranges::any_of(flows, was_paused)) return evidence.port(end).has_credits() ? "credits" : "PFC";
  if (counters.dropped(DropCause::kQueueLimit) + counters.trims > 0) return "the queue's limit";
  const bool was_throttled = evidence.result.jobs[flows.front()->job].most_throttled > Time{};
  if (was_throttled && nic.window &&
      (nic.cc_name() == "none" || 2 * evidence.queue_peak(end) > *nic.window * std::ssize(flows)))
    return "nic.window";
  return was_throttled ? nic.cc_name() : "the flows' size";
}

}  // namespace

void find_overloaded_links(const Evidence& evidence, Findings& findings) {
  // Load alone is no fault, if the jobs lost no time by it.
  Time most_lost{};
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    const JobResult& job = evidence.result.jobs[index];
    most_lost = later(most_lost, evidence.job_time(index) - (job.time ? job.ideal : Time{}));
  }
  std::vector<Bundle> bundles;
  TimeSums upper_tiers;
  LinkSurvey(evidence).for_each_bundle([&](const Bundle& bundle) {
    if (!bundle.has_hosts) upper_tiers.add(bundle.even);
    if (evidence.queue_peak(bundle.busiest) >= 4 * evidence.experiment.largest_frame)
      bundles.push_back(bundle);
  });

  std::pair<Time, Bundle> uneven;
  std::pair<Time, Bundle> narrow;
  for (Bundle bundle : bundles) {
    const Time fair = later(bundle.even, bundle.host_bound);
    const Time worst = evidence.busy(bundle.busiest);
    if (ratio_of(worst, fair) > kClearExcess && worst - fair > uneven.first && most_lost > (worst - fair) / 4)
      uneven = {worst - fair, bundle};
    // Higher up, a bundle may have more than its share only because of how a tier below chose.
    if (!bundle.has_hosts && bundle.ends.size() > 1) bundle.even = earlier(bundle.even, upper_tiers.mean());
    if (ratio_of(bundle.even, bundle.host_bound) > kClearExcess &&
        bundle.even - bundle.host_bound > narrow.first)
      narrow = {bundle.even - bundle.host_bound, bundle};
  }
  if (uneven.first > Time{}) add_imbalance(evidence, uneven.second, uneven.first, findings);
  if (narrow.first > Time{}) add_oversubscription(evidence, narrow.second, findings);
  if (std::ranges::count(findings, "slow-link", &Finding::kind) == 0) add_slow_host_link(evidence, findings);
}

void find_incast(const Evidence& evidence, Findings& findings) {
  LinkEnd end = evidence.topology.peer_of({0, 0});
  for (const HostId host : evidence.topology.host_nodes()) {
    const LinkEnd plug = evidence.topology.peer_of({host, 0});
    if (evidence.queue_peak(plug) > evidence.queue_peak(end)) end = plug;
  }
  const Bytes peak = evidence.queue_peak(end);
  if (peak < evidence.bdp(end) / 2) return;
  const std::vector<const TracedFlow*> flows = evidence.flows_across(end);
  std::set<HostId> senders;
  Time sending{};
  for (const TracedFlow* flow : flows)
    sending += senders.insert(flow->from).second ? evidence.busy({flow->from, 0}) : Time{};
  // In an all-to-all, every sender is as busy as the receiver.
  if (senders.size() < 2 || ratio_of(evidence.busy(end), sending / std::ssize(senders)) < 1.5) return;

  const Time wait = evidence.port(end).rate().time_for(peak);
  const Job& job = evidence.experiment.jobs[flows.front()->job];
  const SharedBuffer::Occupancy ingress = evidence.fabric.switch_at(end.node).buffer().occupancy();
  const BufferSettings& buffer = evidence.settings(end).buffer;
  const bool has_pfc = contains(buffer.lossless_mask(), job.lane()) && !buffer.uses_credits();
  // A queue pair for each sender, and twice the bandwidth-delay product among them.
  const Bytes window =
      std::max<Bytes>(2 * evidence.bdp(end) / std::ssize(senders), 2 * job.nics.front()->settings.mtu);
  std::vector<std::string> advice;
  if (2 * window * std::ssize(senders) < peak) advice = window_advice(evidence, flows, window);
  findings.push_back(
      {"incast",
       fmt::format("{} hosts sent to host{} at once. The queue at {} reached {}, a wait of {}.{} What "
                   "limited it was {}.",
                   senders.size(), flows.front()->to, evidence.name(end), approximate_size(peak),
                   approximate_time(wait),
                   has_pfc ? fmt::format(" The fullest ingress held {}, against an XOFF of about {}.",
                                         approximate_size(ingress.peak), approximate_size(ingress.xoff))
                           : "",
                   limiter_of(evidence, end, flows)),
       wait, advice});
}

}  // namespace sluice

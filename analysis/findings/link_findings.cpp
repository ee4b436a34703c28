// Findings about links that had more to carry than the hosts' own: collisions, slow links and
// oversubscription.
#include <fmt/format.h>

#include <cmath>

#include "analysis/findings/balancing_advice.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

/// A link counts as a bottleneck when it was busy this much longer than the alternative.
constexpr double kClearExcess = 1.15;

/// Links that can stand in for each other, in one direction.
struct Bundle {
  std::vector<LinkEnd> ends;
  LinkEnd busiest{};
  bool is_inward = false;  ///< they lead to the switch that has them in one group
  bool has_hosts = false;  ///< behind it, so that no choice of paths changes its load
  Time even{};             ///< for how long each would be busy if they shared by their rates
  Time host_bound{};       ///< for how long the busiest host link behind it was
  Flows flows{};           ///< across the busiest, once it is looked at closely
};

Time even_spread(const Evidence& evidence, const std::vector<LinkEnd>& ends, Window window) {
  double bits = 0;
  double capacity = 0;
  for (const LinkEnd end : ends) {
    bits += 8 * static_cast<double>(evidence.bytes_sent(end));
    capacity += evidence.mean_bps(end, window);
  }
  return capacity > 0 ? scaled(1s, bits / capacity) : Time{};
}

class BundleFinder {
 public:
  explicit BundleFinder(const Evidence& evidence)
      : evidence_(evidence), topology_(evidence.topology), busiest_host_(topology_.node_count()) {
    for (const HostId host : topology_.host_nodes()) {
      for (PortId plane = 0; plane < topology_.plane_count(); ++plane) {
        const LinkEnd host_port = topology_.peer_of({host, plane});
        const Time busy = later(evidence.busy({host, plane}), evidence.busy(host_port));
        busiest_host_[host_port.node] = later(busiest_host_[host_port.node], busy);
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
    Bundle bundle{.ends = {},
                  .is_inward = is_inward,
                  .has_hosts = evidence_.experiment.edges.edge_of_node[node] != kNotAnEdge};
    for (const PortId port : group)
      bundle.ends.push_back(is_inward ? topology_.peer_of({node, port}) : LinkEnd{node, port});
    bundle.busiest = std::ranges::max(bundle.ends, {}, [this](LinkEnd end) { return evidence_.busy(end); });
    bundle.even = even_spread(evidence_, bundle.ends, evidence_.whole_run());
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

/// Brings the bundle's figures down to the flows that crossed its busiest link. False if that was not what
/// they waited for.
bool look_closely(const Evidence& evidence, Bundle& bundle) {
  bundle.flows = evidence.flows().across(bundle.busiest);
  if (bundle.flows.empty()) return false;
  Window window = bundle.flows.front()->lifetime;
  Time longest{};
  for (const TracedFlow* flow : bundle.flows) {
    window = {earlier(window.from, flow->lifetime.from), later(window.until, flow->lifetime.until)};
    longest = later(longest, flow->active);
    // No link in the middle can help a flow that is held up at either end.
    for (const StageId end : {flow->stages.front(), flow->stages.back()})
      bundle.host_bound = later(bundle.host_bound, evidence.busy(evidence.flows().ports(end).front()));
  }
  bundle.even = even_spread(evidence, bundle.ends, window);
  // A controller that the link provoked may leave it idle for long, but a fixed window owes nothing to the
  // link.
  const Limit limit = main_limit(bundle.flows).first;
  const bool has_fixed_window = limit == Limit::kWindow || limit == Limit::kTransport;
  return ratio_of(evidence.busy(bundle.busiest), longest) > (has_fixed_window ? 0.8 : 0.25);
}

/// Of the links that those flows had no way round, how long the busiest was.
Time busiest_sole_link(const Evidence& evidence, const Bundle& bundle) {
  Time busiest{};
  for (const TracedFlow* flow : bundle.flows) {
    const std::vector<LinkEnd> path = evidence.flows().certain_ports(*flow);
    const std::uint32_t to_edge = evidence.experiment.edges.edge_of_node[path.back().node];
    const std::uint32_t from_edge =
        evidence.experiment.edges.edge_of_node[evidence.topology.peer_of(path.front()).node];
    for (const LinkEnd end : std::span(path).subspan(1, path.size() - 2)) {
      const Routes& routes = evidence.experiment.routes;
      if (routes[end.node]->ports_towards(to_edge).size() == 1 &&
          routes[evidence.topology.peer_of(end).node]->ports_towards(from_edge).size() == 1 &&
          end != bundle.busiest)
        busiest = later(busiest, evidence.busy(end));
    }
  }
  return busiest;
}

/// Load alone is no fault, if the jobs lost no time by it.
bool has_lost(const Evidence& evidence, const Flows& flows, Time time) {
  return std::ranges::any_of(jobs_of(flows), [&](std::size_t index) {
    const JobResult& job = evidence.result.jobs[index];
    return evidence.job_time(index) - (job.time ? job.ideal : Time{}) > time;
  });
}

/// By their hosts, each pair once.
std::string list_flows(const Evidence& evidence, const Flows& flows) {
  constexpr std::size_t kMostNamed = 4;
  std::set<std::pair<HostId, HostId>> pairs;
  std::vector<std::string> names;
  for (const TracedFlow* flow : flows) {
    if (pairs.emplace(flow->from, flow->to).second && names.size() < kMostNamed)
      names.push_back(evidence.name(*flow));
  }
  if (pairs.size() > kMostNamed)
    names.push_back("and " + counted(std::ssize(pairs) - std::ssize(names), "more pair"));
  return fmt::to_string(fmt::join(names, ", "));
}

/// While it sent, in words.
std::string slowed_rate(const Evidence& evidence, LinkEnd end) {
  const double bps = 8 * static_cast<double>(evidence.bytes_sent(end)) / to_seconds(evidence.busy(end));
  const Rate lowest = evidence.rates_of(end).first;
  return bps < 1.01 * lowest.as_double() ? format_rate(lowest)
                                         : fmt::format("a mean of {:.3g}Gbps", bps / 1e9);
}

std::optional<Finding> explain_imbalance(const Evidence& evidence, const Bundle& bundle) {
  const LinkEnd end = bundle.busiest;
  const Time fair = std::max({bundle.even, bundle.host_bound, busiest_sole_link(evidence, bundle)});
  const double excess = ratio_of(evidence.busy(end), fair);
  const Time cost = evidence.busy(end) - fair;
  if (excess <= kClearExcess || !has_lost(evidence, bundle.flows, cost / 4)) return std::nullopt;
  const auto working = std::ranges::count_if(
      bundle.ends, [&](LinkEnd each) { return evidence.mean_bps(each, evidence.whole_run()) > 0; });
  const std::string load = fmt::format(
      "{} was busy for {}, where an even spread over the {} such links would take {}", evidence.name(end),
      approximate_time(evidence.busy(end)), working, approximate_time(bundle.even));

  Rate fastest = kSlowestLink;
  for (const LinkEnd other : bundle.ends)
    fastest = other == end ? fastest : std::max(fastest, evidence.rates_of(other).second);
  if (ratio_of(evidence.busy(end), fastest.time_for(evidence.bytes_sent(end))) > kClearExcess) {
    return Finding{"slow-link",
                   fmt::format("{}. It ran at {} beside others at {}.", load, slowed_rate(evidence, end),
                               format_rate(fastest)),
                   cost, advice_on_slow_link(evidence, bundle.flows, !bundle.is_inward)};
  }

  const TracedFlow& largest = *bundle.flows.front();
  const NicProfile& nic = evidence.nic_of(largest);
  const Chosen<BalancerKind> balance = evidence.experiment.leaf_settings(largest.from).balance;
  Flows hashed;
  std::ranges::copy_if(bundle.flows, std::back_inserter(hashed),
                       [&](const TracedFlow* flow) { return flow->is_exact && flow->overlaps(largest); });
  if (balance->follows_hash && largest.is_exact && hashed.size() > 1) {
    return Finding{"ecmp-collision",
                   fmt::format("ECMP put {} flows on one link: {}. {}.", hashed.size(),
                               list_flows(evidence, hashed), load),
                   cost, advice_on_collision(evidence, hashed, excess)};
  }
  // Which way each packet went is not recorded, and an event would be another reason for an uneven load.
  if (largest.is_exact || !evidence.events().empty() || nic.settings.routing != Routing::kHash)
    return std::nullopt;
  if (balance->moves_flowlets && !nic.paths->needs().sprays && bundle.flows.size() > 1) {
    return Finding{"ecmp-collision", fmt::format("Flowlets stayed together on one link: {}.", load), cost,
                   advice_on_collision(evidence, bundle.flows, excess)};
  }
  if (!balance->follows_hash || !nic.paths->needs().sprays || nic.paths->needs().feedback)
    return std::nullopt;
  return Finding{"ecmp-collision",
                 fmt::format("ECMP hashed the NICs' entropy values unevenly: {}.", load),
                 cost,
                 {{{job_key(evidence.job_of(largest),
                            fmt::format("paths.{}.entropies={}", nic.settings.paths_name(), kEntropies))}}}};
}

/// A link that the scenario lists has a rate of its own, which outranks topology.fabric_rate.
std::vector<std::string> settings_for_rate(const Evidence& evidence, const Bundle& bundle, Rate rate) {
  if (!evidence.experiment.lists_links) return {"topology.fabric_rate=" + format_rate(rate)};
  const std::size_t listed = evidence.topology.links().size() / evidence.topology.plane_count();
  std::vector<std::string> settings;
  for (const LinkEnd end : bundle.ends)
    settings.push_back(fmt::format("topology.link.{}.rate={}",
                                   evidence.topology.links_of(end.node)[end.port] % listed,
                                   format_rate(rate)));
  return settings;
}

bool has_one_sender_each(const Flows& flows) {
  std::map<HostId, HostId> sender_to;
  return std::ranges::all_of(flows, [&](const TracedFlow* flow) {
    return sender_to.try_emplace(flow->to, flow->from).first->second == flow->from;
  });
}

std::optional<Finding> explain_narrowness(const Evidence& evidence, const Bundle& bundle) {
  const double factor = ratio_of(bundle.even, bundle.host_bound);
  if (factor <= kClearExcess) return std::nullopt;
  double bps = 0;
  double usual_bps = 0;
  Rate fastest = kSlowestLink;
  for (const LinkEnd end : bundle.ends) {
    bps += evidence.mean_bps(end, evidence.whole_run());
    usual_bps += evidence.topology.link_at(end).rate.as_double();
    fastest = std::max(fastest, evidence.topology.link_at(end).rate);
  }
  const std::string load =
      fmt::format("{}{} had {:.1f} times as much to do as any link of the hosts behind{}: {} against {}.",
                  evidence.name(bundle.busiest),
                  bundle.ends.size() > 1
                      ? fmt::format(" and the {} beside it", counted(std::ssize(bundle.ends) - 1, "link"))
                      : "",
                  factor, bundle.ends.size() > 1 ? ", even if spread evenly" : "",
                  approximate_time(bundle.even), approximate_time(bundle.host_bound));
  const Time cost = bundle.even - bundle.host_bound;
  if (factor * bps / usual_bps <= kClearExcess)
    return Finding{
        "slow-link",
        fmt::format("{} An [[event]] had left {:.0f}% of the capacity there.", load, 100 * bps / usual_bps),
        cost};

  const double enough = std::min(fastest.as_double() * factor, kFastestLink.as_double());
  const Rate wanted =
      Rate::gbps(std::max<std::int64_t>(static_cast<std::int64_t>(std::ceil(enough / 25e9 - 0.1)), 1) * 25);
  if (wanted <= fastest) return Finding{"oversubscription", load, cost};
  // The job took hardly longer than these links were busy, and its flows have nowhere else to meet.
  const bool is_clear = evidence.is_plain_run() && !evidence.experiment.lists_links && factor >= 1.9 &&
                        evidence.experiment.jobs.front().paths->worst.width == 1 &&
                        has_one_sender_each(evidence.flows().of_job(0)) &&
                        ratio_of(bundle.even, evidence.job_time(0)) > 0.8;
  return Finding{"oversubscription", load, cost, {{settings_for_rate(evidence, bundle, wanted), is_clear}}};
}

template <class Explain>
void add_worst(const Evidence& evidence, std::vector<std::pair<Time, Bundle>> suspects, Explain explain,
               Findings& findings) {
  keep_worst(suspects);
  for (auto& suspect : suspects) {
    if (!look_closely(evidence, suspect.second)) continue;
    std::optional<Finding> finding = explain(evidence, suspect.second);
    if (finding && std::ranges::count(findings, finding->kind, &Finding::kind) == 0)
      return findings.push_back(std::move(*finding));
  }
}

/// The ideal time counts on a link's highest rate.
void add_slow_host_link(const Evidence& evidence, Findings& findings) {
  std::optional<LinkEnd> worst;
  Time cost = evidence.result.duration / 10;
  for (const LinkEvent& event : evidence.events()) {
    const auto& ends = evidence.topology.links()[event.link].ends;
    if (!event.change.rate || *event.change.rate >= evidence.topology.links()[event.link].rate ||
        !evidence.topology.is_host(std::min(ends[0].node, ends[1].node)))
      continue;
    for (const LinkEnd end : ends) {
      const Time lost =
          evidence.busy(end) - evidence.topology.link_at(end).rate.time_for(evidence.bytes_sent(end));
      if (lost > cost) std::tie(worst, cost) = std::pair(end, lost);
    }
  }
  if (!worst) return;
  findings.push_back({"slow-link",
                      fmt::format("An [[event]] slowed {} from {} to {}, and it was busy for {}.",
                                  evidence.name(*worst), format_rate(evidence.topology.link_at(*worst).rate),
                                  slowed_rate(evidence, *worst), approximate_time(evidence.busy(*worst))),
                      cost});
}

}  // namespace

void find_overloaded_links(const Evidence& evidence, Findings& findings) {
  std::vector<Bundle> full;
  TimeSums upper_tiers;
  BundleFinder(evidence).for_each_bundle([&](const Bundle& bundle) {
    if (!bundle.has_hosts) upper_tiers.add(bundle.even);
    const LinkEnd end = bundle.busiest;
    // Some controllers fill a link and keep its queue empty. The flow engine knows few queues.
    const bool is_full = evidence.record.fluid ||
                         evidence.queue_peak(end) >= 4 * evidence.experiment.scale_of(end).largest_frame ||
                         ratio_of(evidence.busy(end), evidence.result.duration) > 0.9;
    if (is_full) full.push_back(bundle);
  });
  std::vector<std::pair<Time, Bundle>> uneven;
  std::vector<std::pair<Time, Bundle>> narrow;
  for (const Bundle& bundle : full) {
    const Time fair = later(bundle.even, bundle.host_bound);
    const Time worst = evidence.busy(bundle.busiest);
    // Replays keep a link busy, whatever its share of the load.
    if (bundle.ends.size() > 1 && ratio_of(worst, fair) > kClearExcess &&
        evidence.replaying(bundle.busiest) < worst / 20)
      uneven.emplace_back(worst - fair, bundle);
    // Higher up, a bundle may have more than its share only because of how a tier below chose.
    const Time due =
        !bundle.has_hosts && bundle.ends.size() > 1 ? earlier(bundle.even, upper_tiers.mean()) : bundle.even;
    if (ratio_of(due, bundle.host_bound) > kClearExcess) narrow.emplace_back(due - bundle.host_bound, bundle);
  }
  add_worst(evidence, std::move(uneven), explain_imbalance, findings);
  add_worst(evidence, std::move(narrow), explain_narrowness, findings);
  if (std::ranges::count(findings, "slow-link", &Finding::kind) == 0) add_slow_host_link(evidence, findings);
}

}  // namespace sluice

#include "engine/flow/audit.hpp"

#include <fmt/format.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/topological_sort.hpp>

#include "core/quantity.hpp"
#include "engine/flow/refusal.hpp"

namespace sluice::flow {
namespace {

constexpr std::int64_t kMostLooks = 512;
constexpr double kMostHarm = 0.1;

}  // namespace

Audit::Audit(const Experiment& experiment, Network& network, const Congestion& congestion, bool keeps_history)
    : experiment_(experiment),
      network_(network),
      congestion_(congestion),
      keeps_history_(keeps_history),
      measured_(experiment.jobs.size()),
      remembering_(measured_),
      mixed_(measured_) {
  std::set<std::string> controllers;
  for (const Job& job : experiment.jobs) {
    for (const auto& nic : job.nics) controllers.emplace(nic->settings.cc_name());
  }
  has_several_controllers_ = controllers.size() > 1;
  for (const Job& job : experiment.jobs)
    period_ = earlier(period_, earlier(job.ideal, experiment.run.limit.value_or(kNever)) / (kMostLooks / 2));
  next_ = period_ = later(period_ / 100ns * 100ns, 100ns);
}

void Audit::look(Time now) {
  std::vector<bool> is_measured(measured_.size());
  std::vector<bool> remembers(measured_.size());
  for (const Transfer* const transfer : network_.running()) {
    if (transfer == nullptr) continue;
    const auto is_contended = [&](const Use& use) { return network_.ports().of(use.resource).is_watched; };
    if (!is_measured[transfer->job])
      is_measured[transfer->job] = transfer->works.front().is_measured ||
                                   transfer->rate >= transfer->allowed ||
                                   std::ranges::any_of(transfer->uses, is_contended);
    if (transfer->rate >= transfer->allowed) remembers[transfer->job] = true;
    if (keeps_history_) sample(*transfer, now);
  }
  for (std::size_t job = 0; job < measured_.size(); ++job) {
    if (is_measured[job]) measured_[job] += period_;
    if (remembers[job]) remembering_[job] += period_;
  }
  if (has_several_controllers_) find_mixes();
  if (congestion_.has_seen_pauses()) find_victims();
  if (experiment_.jobs.size() > 1) find_skew();

  if (now / period_ >= kMostLooks) {
    period_ *= 2;
    std::erase_if(samples_, [this](const auto& each) { return each.second.at % period_ != Time{}; });
  }
  next_ = (now / period_ + 1) * period_;
}

void Audit::sample(const Transfer& transfer, Time now) {
  constexpr std::size_t kMostPlotted = 64;
  if (plotted_.size() < kMostPlotted && !transfer.is_mouse) plotted_.insert(&transfer);
  if (!plotted_.contains(&transfer)) return;
  const Job& job = experiment_.jobs[transfer.job];
  const Leg& leg = transfer.legs.front();
  const double payload = transfer.payload_at(now) * leg.share;
  const auto allowed =
      static_cast<std::int64_t>(8e12 * std::min(transfer.allowed, transfer.line) * leg.share);
  samples_.push_back({job.hosts[leg.pair.from],
                      {now,
                       job.qp_number(leg.pair.to, leg.pair.channel, Role::kRequester),
                       std::llround(payload),
                       std::llround(payload / transfer.pace->framer.payload_share()),
                       Rate::bps(std::max(allowed, Rate::kSlowestBps)),
                       kLargestMessage,
                       {},
                       {}}});
}

const std::vector<ResourceId>& Audit::upstream_of(const Transfer& transfer, PortIndex port) {
  if (std::exchange(epoch_, network_.router().epoch()) != network_.router().epoch()) upstream_.clear();
  const auto [entry, is_new] = upstream_.try_emplace({&transfer, port});
  if (!is_new) return entry->second;
  const Job& job = experiment_.jobs[transfer.job];
  for (const Leg& leg : transfer.legs) {
    const Path path = network_.router().path(job, leg.pair, Router::Frames::kData);
    const std::span hops(path.hops.data(), path.hops.size());
    const auto found = std::ranges::find(hops, port, &Path::Hop::port);
    for (const Path::Hop& hop : std::span(hops.begin(), found != hops.end() ? found : hops.begin()))
      entry->second.push_back(network_.ports().resource_for(hop.port, job.lane()));
  }
  return entry->second;
}

/// Pauses stop every port on the way of the flows that cause them.
std::map<ResourceId, Audit::Backlog> Audit::backlogs() {
  Ports& ports = network_.ports();
  const MaxMin& solver = network_.solver();
  std::map<ResourceId, Backlog> all;
  for (const Transfer* const transfer : network_.running()) {
    const ResourceId narrowest = transfer != nullptr ? solver.bottleneck(transfer->flow) : kNone;
    if (narrowest == kNone || !ports.of(narrowest).is_watched) continue;
    const Backlog backlog{transfer->rate,
                          congestion_.episodes()[ports.slot_of(narrowest)].measurement->paused_share,
                          ports.of(narrowest).index};
    if (backlog.paused_share < kFewPauses) continue;
    for (const ResourceId resource : upstream_of(*transfer, backlog.cause)) {
      Backlog& known = all.try_emplace(resource, backlog).first->second;
      if (backlog.rate < known.rate) known = backlog;
    }
  }
  return all;
}

/// At worst, a flow that shares a paused port is as slow as those that it is paused for.
void Audit::find_victims() {
  std::map<std::pair<std::uint32_t, Rank>, Harm> worst;
  for (const auto& [resource, backlog] : backlogs()) {
    for (const MaxMin::User& user : network_.solver().users(resource)) {
      const Transfer& transfer = *network_.running()[user.flow];
      if (transfer.rate <= 1.1 * backlog.rate) continue;
      const Rank sender = transfer.legs.front().pair.from;
      const Time time = scaled(period_, std::min(1 - backlog.rate / transfer.rate, 2 * backlog.paused_share));
      if (Harm& harm = worst[{transfer.job, sender}]; time > harm.time)
        harm = {time, backlog.cause, experiment_.jobs[transfer.job].hosts[sender]};
    }
  }
  for (const auto& [sender, harm] : worst)
    harms_[sender] = {harms_[sender].time + harm.time, harm.cause, harm.victim};
}

void Audit::find_mixes() {
  const auto controller_of = [this](const Transfer& transfer) {
    return experiment_.jobs[transfer.job].nics[transfer.legs.front().pair.from]->settings.cc_name();
  };
  std::set<std::uint32_t> found;
  for (const Transfer* const transfer : network_.running()) {
    if (transfer == nullptr || found.contains(transfer->job)) continue;
    if (network_.meets(*transfer, [&](const Transfer& other) {
          return controller_of(other) != controller_of(*transfer);
        }))
      found.insert(transfer->job);
  }
  for (const std::uint32_t job : found) mixed_[job] += period_;
}

void Audit::find_skew() {
  constexpr double kLeast = 0.5;
  Ports& ports = network_.ports();
  std::set<std::uint32_t> seen;
  for (const Transfer* const transfer : network_.running()) {
    const ResourceId narrowest = transfer != nullptr ? network_.solver().bottleneck(transfer->flow) : kNone;
    if (narrowest == kNone || !ports.of(narrowest).is_watched) continue;
    const double skew = congestion_.episodes()[ports.slot_of(narrowest)].measurement->skew;
    if (skew > kLeast && seen.insert(transfer->job).second)
      skews_[transfer->job] = {skews_[transfer->job].time + scaled(period_, skew), ports.of(narrowest).index};
  }
}

FluidRecord::Trust Audit::judge(std::uint32_t job, Time length, Time doubt) const {
  const std::string name = Value{experiment_.jobs[job].name}.literal();
  const Time most = scaled(length, kMostHarm);
  for (auto each = harms_.lower_bound({job, 0}); each != harms_.end() && each->first.first == job; ++each) {
    const Harm& harm = each->second;
    if (harm.time > most)
      throw Refusal(
          fmt::format("congestion at {} pauses ports that other flows need, such as those of {} in job {}",
                      experiment_.topology.name_of(experiment_.topology.end_with(harm.cause)),
                      experiment_.topology.name_of(harm.victim), name));
  }
  const Congestion::LateEnd late = congestion_.late_end_of(job);
  const Time overrun = later(earlier(late.at, experiment_.run.limit.value_or(kNever)) -
                                 experiment_.jobs[job].settings.start - length,
                             {});
  if (overrun > length)
    throw Refusal(fmt::format(
        "a flow of job {} joins others at {}, where its controller may leave it far below its share for good",
        name, experiment_.topology.name_of(experiment_.topology.end_with(late.port))));
  if (mixed_[job] > most)
    throw Refusal(
        fmt::format("job {} shares a queue with another controller, which could starve either", name));
  if (const auto skew = skews_.find(job); skew != skews_.end() && skew->second.time > most)
    throw Refusal(fmt::format("packets share {} very unequally between job {} and others",
                              experiment_.topology.name_of(experiment_.topology.end_with(skew->second.cause)),
                              name));
  for (const Transfer& transfer : network_.transfers()) {
    if (transfer.job != job) continue;
    if (transfer.harmed > most)
      throw Refusal(fmt::format("job {} loses packets in a dead link, which could cost it {}", name,
                                approximate_time(transfer.harmed)));
    if (transfer.was_crowded && length < kBrief * experiment_.jobs[job].longest_rtt)
      throw Refusal(fmt::format("job {} is so short that other jobs' queues decide its time", name));
  }
  // tests/bench/flow_accuracy.py says how many errors these cover.
  constexpr double kInAnyCase = 0.05;
  const double while_measured = experiment_.jobs.size() == 1 ? 0.1 : 0.25;
  constexpr double kWhileRemembering = 0.25;
  // A job that is over before controllers have settled gets whatever share it happens to meet.
  constexpr double kWhileUnsettled = 0.25;
  const Time settling = 100 * experiment_.jobs[job].longest_rtt;
  const auto share_of = [length](Time time) {
    return std::min(to_seconds(time) / to_seconds(later(length, Time{1})), 1.0);
  };
  return {share_of(measured_[job]),
          kInAnyCase + share_of(doubt + overrun + experiment_.jobs[job].longest_rtt / 2) +
              while_measured * share_of(measured_[job]) + kWhileRemembering * share_of(remembering_[job]) +
              kWhileUnsettled * share_of(earlier(measured_[job], settling))};
}

/// Ports can wait for each other in a ring only if some path goes down and up again, or sideways.
void Audit::rule_out_deadlock() const {
  if (!congestion_.has_seen_pauses()) return;
  const Topology& topology = experiment_.topology;
  if (!experiment_.lists_links && experiment_.events.empty() && experiment_.edges.pins.empty()) return;
  const Bundles none;
  Router router(experiment_, none);
  for (Time at{}; at != kNever; at = router.next_change()) {
    router.advance(at);
    boost::adjacency_list<boost::setS> waits_for(2 * topology.links().size());
    for (const Transfer& transfer : network_.transfers()) {
      for (const Leg& leg : transfer.legs) {
        const Path path = router.path(experiment_.jobs[transfer.job], leg.pair, Router::Frames::kData);
        std::multimap<NodeId, PortIndex> leading_to;
        for (const Path::Hop& hop : path.hops) {
          const auto [first, end] = leading_to.equal_range(topology.end_with(hop.port).node);
          std::for_each(first, end,
                        [&](const auto& before) { boost::add_edge(before.second, hop.port, waits_for); });
          leading_to.emplace(topology.end_with(hop.port ^ 1U).node, hop.port);
        }
      }
    }
    try {
      std::vector<std::size_t> order;
      boost::topological_sort(waits_for, std::back_inserter(order));
    } catch (const boost::not_a_dag&) {
      throw Refusal("ports are paused, and the flows' paths form a ring of buffers that could deadlock");
    }
  }
}

}  // namespace sluice::flow

#include "engine/flow/trials/trials.hpp"

#include <fmt/format.h>

#include <numeric>

#include "engine/flow/refusal.hpp"
#include "engine/packet/partial_run.hpp"

namespace sluice::flow {
namespace {

/// One message on each of some queue pairs. Nobody waits to receive them.
class LoneMessages final : public Workload {
 public:
  explicit LoneMessages(std::uint32_t channels) : channels_(channels) {}

  void add(QueuePair pair, Bytes size, Time start) {
    sizes_[pair] = size;
    by_start_[pair.from].emplace(start, pair);
  }
  [[nodiscard]] bool has(QueuePair pair) const { return sizes_.contains(pair); }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank) const override {
    return write_steps(1, Schedule::kAllAtOnce, [this, rank](std::int64_t /*unit*/, StepWriter& steps) {
      if (!by_start_.contains(rank)) return;
      for (const auto& [start, pair] : by_start_.at(rank))
        steps.add({.kind = Step::Kind::kSend,
                   .not_before = start,
                   .message = {pair.to, pair.channel},
                   .size = sizes_.at(pair)});
    });
  }
  void for_each_pair(const PairVisitor& visit) const override {
    for (const auto& entry : sizes_) visit(entry.first.from, entry.first.to);
  }
  void for_each_send(const SendVisitor& visit) const override {
    for (const auto& [pair, size] : sizes_) visit(pair.from, pair.to, static_cast<double>(size));
  }
  [[nodiscard]] std::uint32_t channels() const override { return channels_; }
  [[nodiscard]] Bytes total_bytes() const override {
    return std::transform_reduce(sizes_.begin(), sizes_.end(), Bytes{0}, std::plus{},
                                 [](const auto& entry) { return entry.second; });
  }
  [[nodiscard]] Time ideal_time(const CostModel& /*cost*/) const override { return {}; }

 private:
  std::uint32_t channels_;
  std::map<QueuePair, Bytes> sizes_;
  std::map<Rank, std::set<std::pair<Time, QueuePair>>> by_start_;
};

/// It has as many channels as the workload that it is taken from, so that its queue pairs keep their numbers.
class LoneCollective final : public Workload {
 public:
  LoneCollective(const Collective& collective, std::uint32_t first_channel, std::uint32_t channels)
      : collective_(collective), first_channel_(first_channel), channels_(channels) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank) const override {
    const auto member = std::ranges::find(collective_.ranks(), rank);
    if (member == collective_.ranks().end()) return write_steps(0, 1, {});
    return collective_.schedule(member - collective_.ranks().begin(), first_channel_, 0);
  }
  void for_each_pair(const PairVisitor& visit) const override { collective_.for_each_pair(visit); }
  void for_each_send(const SendVisitor& /*visit*/) const override {}
  [[nodiscard]] std::uint32_t channels() const override { return channels_; }
  [[nodiscard]] Bytes total_bytes() const override { return collective_.total_bytes(); }
  [[nodiscard]] Time ideal_time(const CostModel& /*cost*/) const override { return {}; }

 private:
  const Collective& collective_;
  std::uint32_t first_channel_;
  std::uint32_t channels_;
};

/// The same NICs and timers, on only those ranks.
Job job_on(const Job& whole, const std::vector<Rank>& ranks) {
  Job job;
  job.name = whole.name;
  job.settings.priority = whole.settings.priority;
  job.settings.operation = whole.settings.operation;
  job.is_lossless = whole.is_lossless;
  job.is_trimmed = whole.is_trimmed;
  job.lanes = whole.lanes;
  job.paths = whole.paths;
  job.rivals_of_reads = whole.rivals_of_reads;
  job.longest_hold = whole.longest_hold;
  job.longest_rtt = whole.longest_rtt;
  for (const Rank rank : ranks) {
    job.hosts.push_back(whole.hosts[rank]);
    job.nics.push_back(whole.nics[rank]);
    if (!whole.partition_keys.empty()) job.partition_keys.push_back(whole.partition_keys[rank]);
  }
  return job;
}

Experiment without_jobs(Experiment experiment) {
  experiment.jobs.clear();
  experiment.events.clear();
  experiment.run = {};
  experiment.servers = {};
  return experiment;
}

Bytes bytes_sent(const PortCounters& counters, LinkLayer layer) {
  Bytes bytes = 0;
  for (const PortCounters::Traffic& sent : counters.sent)
    bytes += sent.bytes + sent.frames * overhead_of(layer);
  return bytes;
}

TrialResult::Flow flow_in(const HostRecord& host, std::uint32_t qp, Bytes size, Time period) {
  const FlowRecord& record = *std::ranges::find(host.flows, qp, &FlowRecord::local_qp);
  TrialResult::Flow flow{.acknowledged = {0}};
  if (record.acknowledged == size) flow.end = record.last;
  flow.was_slowed = record.limited[static_cast<std::size_t>(Limit::kController)] > Time{};
  flow.was_held = flow.was_slowed || record.limited[static_cast<std::size_t>(Limit::kWindow)] > Time{};
  for (const FlowSample& sample : host.samples) {
    if (sample.local_qp != qp || sample.at == Time{}) continue;
    flow.acknowledged.resize(static_cast<std::size_t>(sample.at / period) + 1, sample.acknowledged);
    flow.has_window = sample.window < kLargestMessage;
  }
  return flow;
}

}  // namespace

double TrialResult::Flow::goodput(Time from, Time until, Time period) const {
  const std::size_t last = std::min(static_cast<std::size_t>(until / period), acknowledged.size() - 1);
  if (last == 0) return 0;
  const std::size_t first = std::min(static_cast<std::size_t>(from / period), last - 1);
  return static_cast<double>(acknowledged[last] - acknowledged[first]) /
         (static_cast<double>(last - first) * picoseconds_in(period));
}

Trials::Trials(const Experiment& experiment)
    : experiment_(experiment),
      scratch_(without_jobs(experiment)),
      as_built_(experiment, no_bundles_),
      as_planned_(experiment, no_bundles_) {}

/// The queue pairs get new numbers, and so other hashes. It tries channels until each has its old path again.
std::vector<Trials::Placed> Trials::set_up_jobs(const Plan& plan, Router& router) {
  std::map<std::uint32_t, std::vector<Rank>> ranks_of_job;
  for (const TrialFlow& flow : plan.flows)
    ranks_of_job[flow.job].insert(ranks_of_job[flow.job].end(), {flow.pair.from, flow.pair.to});
  const auto channels =
      static_cast<std::uint32_t>(std::clamp<std::size_t>(kLow24Bits / 5 / plan.flows.size(), 1, 1U << 14U));

  std::vector<Placed> placed(plan.flows.size());
  scratch_.jobs.clear();
  std::uint32_t next_qp = experiment_.jobs.front().first_qp;
  for (auto& [index, ranks] : ranks_of_job) {
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    const Job& whole = experiment_.jobs[index];
    Job& job = scratch_.jobs.emplace_back(job_on(whole, ranks));
    const auto messages = std::make_shared<LoneMessages>(channels);
    job.workload = messages;
    job.first_qp = next_qp;
    next_qp += static_cast<std::uint32_t>(job.qp_count());
    const auto place_of = [&own = ranks](Rank rank) {
      return static_cast<Rank>(std::ranges::lower_bound(own, rank) - own.begin());
    };
    for (std::size_t each = 0; each < plan.flows.size(); ++each) {
      const TrialFlow& flow = plan.flows[each];
      if (flow.job != index) continue;
      const Path wanted = router.path(whole, flow.pair, Router::Frames::kData);
      QueuePair pair{place_of(flow.pair.from), place_of(flow.pair.to), 0};
      while (pair.channel + 1 < channels &&
             (messages->has(pair) || router.path(job, pair, Router::Frames::kData).hops != wanted.hops))
        ++pair.channel;
      while (messages->has(pair)) --pair.channel;
      messages->add(pair, flow.size, flow.start);
      placed[each] = {static_cast<std::uint32_t>(scratch_.jobs.size() - 1), pair};
    }
  }
  return placed;
}

void Trials::shape_senders(const Plan& plan, Router& router) {
  std::map<std::pair<HostId, Priority>, std::map<PortIndex, double>> offered;
  for (const TrialFlow& flow : plan.flows) {
    const Job& job = experiment_.jobs[flow.job];
    const HostId host = job.hosts[flow.pair.from];
    for (const Path::Hop& hop : router.path(job, flow.pair, Router::Frames::kData).hops) {
      if (experiment_.topology.end_with(hop.port).node == host)
        offered[{host, job.lane()}][hop.port] += flow.offered * hop.share;
    }
  }
  for (const auto& [sender, by_port] : offered) {
    const auto [port, speed] =
        *std::ranges::max_element(by_port, {}, [](const auto& each) { return each.second; });
    NicProfile nic = *scratch_.nics[sender.first];
    if (speed > 0.97 * speed_of(nic.settings.scheduler.ceiling(sender.second, router.rate(port)))) continue;
    std::vector<ClassRate>& limits = nic.settings.scheduler.max_rates;
    std::erase_if(limits, [&own = sender](const ClassRate& limit) { return limit.priority == own.second; });
    limits.push_back({sender.second, std::max(Rate::bps(std::llround(speed * 8e12) + 1), kSlowestLink), 0});
    scratch_.nics[sender.first] = std::make_shared<const NicProfile>(std::move(nic));
  }
}

/// A NIC has one window for all its queue pairs, so it gets the largest.
void Trials::limit_windows(const Plan& plan, const std::vector<Placed>& placed) {
  std::map<std::pair<std::uint32_t, Rank>, Bytes> windows;
  for (std::size_t each = 0; each < placed.size(); ++each) {
    Bytes& window = windows[{placed[each].job, placed[each].pair.from}];
    window = std::max(window, plan.flows[each].window);
  }
  for (const auto& [sender, window] : windows) {
    std::shared_ptr<const NicProfile>& own = scratch_.jobs[sender.first].nics[sender.second];
    if (window >= own->settings.window.value_or(kLargestMessage)) continue;
    NicProfile nic = *own;
    nic.settings.window = std::max(window, nic.settings.mtu);
    own = std::make_shared<const NicProfile>(std::move(nic));
  }
}

std::vector<NodeId> Trials::nodes_of(const std::vector<Placed>& flows, Router& router) const {
  std::set<NodeId> nodes;
  for (const auto& [index, pair] : flows) {
    const Job& job = scratch_.jobs[index];
    const NicProfile& nic = *job.nics[pair.from];
    const bool has_notices = nic.algorithm->needs().tags || nic.algorithm->receiver() != nullptr ||
                             !job.nics[pair.to]->receiver.algorithm->traits().only_marks;
    using enum Router::Frames;
    for (const Router::Frames frames : {kData, kAcks, has_notices ? kAnyAnswer : kCnps}) {
      for (const Path::Hop& hop : router.path(job, pair, frames).hops)
        nodes.insert(experiment_.topology.end_with(hop.port).node);
    }
  }
  return {nodes.begin(), nodes.end()};
}

TrialResult Trials::run(const Plan& plan) {
  const Topology& topology = experiment_.topology;
  if (plan.at) as_planned_.advance(*plan.at);
  Router& router = plan.at ? as_planned_ : as_built_;
  const std::vector<Placed> placed = set_up_jobs(plan, router);
  shape_senders(plan, router);
  limit_windows(plan, placed);
  scratch_.events = router.standing_events();
  if (plan.event) scratch_.events.push_back(*plan.event);
  scratch_.loses_from = experiment_.loses_from <= plan.at.value_or(Time{}) ? Time{} : kNever;
  scratch_.run.sample = plan.period;
  const std::vector<NodeId> nodes = nodes_of(placed, router);
  const RunRecord record = run_part(scratch_, {nodes, router.standing_routes(), plan.limit, plan.period});

  TrialResult result{.flows = {}, .period = plan.period};
  for (std::size_t each = 0; each < placed.size(); ++each) {
    const auto& [index, pair] = placed[each];
    const Job& job = scratch_.jobs[index];
    result.has_drawn_cnps |= record.host(job.hosts[pair.from]).counters.cnps_handled > 0;
    result.flows.push_back(flow_in(record.host(job.hosts[pair.from]),
                                   job.qp_number(pair.to, pair.channel, Role::kRequester),
                                   plan.flows[each].size, plan.period));
  }
  const Time length = earlier(std::ranges::max(result.flows, {}, &TrialResult::Flow::end).end, plan.limit);
  const auto sent_by = [&](HostId host) {
    double bytes = 0;
    for (const PortRecord& port : record.nodes[host].value().ports)
      bytes += static_cast<double>(bytes_sent(port.counters, experiment_.nics[host]->settings.link_layer));
    return bytes;
  };
  const Job& first = scratch_.jobs[placed.front().job];
  result.answer_share =
      sent_by(first.hosts[placed.front().pair.to]) / sent_by(first.hosts[placed.front().pair.from]);

  for (const NodeId node : nodes) scratch_.nics[node] = experiment_.nics[node];
  result.paused_share =
      review(record, length,
             fmt::format("of the flows that cross {}", topology.name_of(topology.end_with(plan.port))));
  if (const LinkEnd end = topology.end_with(plan.port); record.has(end.node) && !topology.is_host(end.node)) {
    result.usual_queue = record.queue(end).percentile(0.5, length);
    result.queue_peak = record.queue(end).peak();
  }
  return result;
}

Trials::CollectiveResult Trials::run(const CollectivePlan& plan) {
  // A look goes through all queue pairs, so with thousands of them there are fewer looks.
  const std::int64_t thousands = std::ssize(plan.payloads) / 1000 + 1;
  const Time between_looks =
      later(plan.expected / std::clamp<std::int64_t>(2048 / thousands, 64, 512), thousands * 100ns);
  const Job& whole = experiment_.jobs[plan.job];
  scratch_.jobs.assign(1, whole);
  scratch_.jobs.front().workload =
      std::make_shared<LoneCollective>(plan.collective, plan.first_channel, whole.workload->channels());
  scratch_.jobs.front().settings.start = {};
  scratch_.jobs.front().keep_share = 0;
  scratch_.servers = experiment_.servers;
  scratch_.events.clear();
  scratch_.run.sample.reset();

  std::vector<Placed> flows;
  for (const auto& [pair, payload] : plan.payloads) {
    flows.push_back({0, pair});
    // Its clearances go the other way, on queue pairs of their own.
    if (whole.has_clearances())
      flows.push_back({0, {pair.to, pair.from, pair.channel + whole.channels() / 2}});
  }
  PartialRun part{nodes_of(flows, as_built_), as_built_.standing_routes(), 20 * plan.expected + 20ms,
                  between_looks};
  for (const Rank rank : plan.collective.ranks()) {
    const HostId first = whole.hosts[rank] - whole.hosts[rank] % scratch_.servers.gpus;
    for (HostId host = first; host < first + scratch_.servers.gpus; ++host) part.nodes.push_back(host);
  }
  std::ranges::sort(part.nodes);
  part.nodes.erase(std::unique(part.nodes.begin(), part.nodes.end()), part.nodes.end());

  // Channels go their own ways, and an all-to-all's queue pairs take turns.
  struct Watched {
    std::uint64_t receiver;
    std::vector<PortIndex> ports{};
    Bytes acknowledged = 0;
  };
  Stopwatch of_receivers(plan.share);
  Stopwatch of_ports(plan.share);
  std::unordered_map<std::uint64_t, Watched> watched;
  const auto key_of = [&](QueuePair pair) {
    return pair_key(whole.hosts[pair.from], whole.qp_number(pair.to, pair.channel, Role::kRequester));
  };
  for (const auto& [pair, payload] : plan.payloads) {
    const std::uint64_t receiver = pair_key(pair.to, pair.channel % whole.channels());
    watched.emplace(key_of(pair), Watched{receiver});
    of_receivers.expect(receiver, payload);
  }
  for (const auto& [port, pair] : at_busiest_ports(plan)) {
    watched.at(key_of(pair)).ports.push_back(port);
    of_ports.expect(port, plan.payloads.at(pair));
  }
  part.has_seen_enough = [&](Time now, const PartialRun::Progress& progress) {
    progress([&](HostId host, std::uint32_t qp, Bytes acknowledged) {
      const auto found = watched.find(pair_key(host, qp));
      if (found == watched.end()) return;
      const auto more =
          static_cast<double>(acknowledged - std::exchange(found->second.acknowledged, acknowledged));
      of_receivers.add(found->second.receiver, more, now);
      for (const PortIndex port : found->second.ports) of_ports.add(port, more, now);
    });
    return of_receivers.has_seen_enough();
  };
  const RunRecord record = run_part(scratch_, part);
  scratch_.servers = {};
  const std::string about =
      fmt::format("of job {}'s {}", Value{whole.name}.literal(), name_of(plan.collective.call().operation));
  const double paused_share = review(record, record.outcome.stopped_at, about);
  if (record.outcome.status != Status::kCompleted && !of_receivers.has_seen_enough())
    throw Refusal(fmt::format("the packets {} all but stop", about));
  // Until the slowest queue pair has held up all the others, it has less than its share, and its port is
  // fuller than it will stay. The pace that lasts lies between those two.
  const Time end = end_of(record.ranks_by_job(scratch_).front());
  const Timing slowest = of_receivers.timing(end);
  const Timing fullest = of_ports.timing(end);
  return {{(slowest.fill + fullest.fill) / 2, (slowest.streaming + fullest.streaming) / 2, slowest.is_exact},
          paused_share};
}

std::vector<std::pair<PortIndex, QueuePair>> Trials::at_busiest_ports(const CollectivePlan& plan) {
  std::vector<std::pair<PortIndex, QueuePair>> crossings;
  std::map<PortIndex, double> busy;
  double longest = 0;
  for (const auto& [pair, payload] : plan.payloads) {
    for (const Path::Hop& hop :
         as_built_.path(experiment_.jobs[plan.job], pair, Router::Frames::kData).hops) {
      crossings.emplace_back(hop.port, pair);
      longest = std::max(longest, busy[hop.port] += payload * hop.share / speed_of(as_built_.rate(hop.port)));
    }
  }
  std::erase_if(crossings, [&](const auto& each) { return busy[each.first] < 0.95 * longest; });
  return crossings;
}

double Trials::review(const RunRecord& record, Time length, const std::string& about) {
  ++count_;
  Time paused{};
  for (NodeId node = 0; node < record.nodes.size(); ++node) {
    if (!record.has(node)) continue;
    for (const PortRecord& port : record.nodes[node].value().ports) {
      for (const PortCounters::Traffic& sent : port.counters.sent) packet_hops_ += sent.frames;
      ++ports_built_;
      paused = later(paused, port.pauses.time_paused(length));
      if (std::reduce(port.counters.drops.begin(), port.counters.drops.end()) > 0)
        throw Refusal(fmt::format("{} would drop packets {}", experiment_.topology.name_of(node), about));
    }
  }
  return picoseconds_in(paused) / picoseconds_in(later(length, Time{1}));
}

}  // namespace sluice::flow

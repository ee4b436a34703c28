#include "analysis/findings/evidence.hpp"

#include <fmt/format.h>

namespace sluice {

Evidence::Evidence(const Experiment& of_experiment, const RunRecord& of_record, const RunResult& of_result)
    : experiment(of_experiment),
      topology(experiment.topology),
      record(of_record),
      ranks(record.ranks_by_job(experiment)),
      result(of_result),
      events_(experiment.events.begin(),
              std::ranges::lower_bound(experiment.events, result.duration, {}, &LinkEvent::at)) {
  for (const LinkEvent& event : events_) events_of_link_[event.link].push_back(&event);
}

Bytes Evidence::bytes_sent(LinkEnd end) const {
  const PortCounters& counters = port(end).counters;
  const LinkLayer layer = experiment.link_layer_at(end);
  Bytes bytes = (counters.pfc_frames_sent + counters.credit_frames_sent) *
                (layer == LinkLayer::kEthernet ? wire_bytes(kSmallestFrame) : kFlowControlPacket);
  for (const PortCounters::Traffic& sent : counters.sent)
    bytes += sent.bytes + sent.frames * overhead_of(layer);
  return bytes;
}

Time Evidence::paused(LinkEnd end, Priority lane, Window window) const {
  const Time of_lane = port(end).pauses.time_paused(record.outcome.stopped_at, lane);
  if (of_lane == Time{}) return {};
  Time within{};  // of any priority
  for (const Spans::Span& span : port(end).pause_spans.all()) {
    const Time overlap = later(earlier(span.to, window.until) - later(span.from, window.from), {});
    within += span.gaps == Time{} ? overlap : scaled(overlap, span.share());
  }
  return earlier(of_lane, within);
}

Time Evidence::most_paused(LinkEnd end) const {
  Time most{};
  for (Priority lane = 0; lane < kPriorities; ++lane) most = later(most, paused(end, lane));
  return most;
}

double Evidence::mean_bps(LinkEnd end, Window window) const {
  double bps = topology.link_at(end).rate.as_double();
  const auto events = events_of_link_.find(topology.links_of(end.node)[end.port]);
  if (events == events_of_link_.end() || window.until <= window.from) return bps;
  bool is_up = true;
  double bits = 0;
  Time since = window.from;
  const auto advance_to = [&](Time time) {
    const Time until = std::clamp(time, since, window.until);
    bits += is_up ? bps * to_seconds(until - since) : 0;
    since = until;
  };
  for (const LinkEvent* event : events->second) {
    advance_to(event->at);
    is_up = event->change.up.value_or(is_up);
    bps = bps_or(event->change.rate, bps);
  }
  advance_to(window.until);
  return bits / to_seconds(window.until - window.from);
}

std::pair<Rate, Rate> Evidence::rates_of(LinkEnd end) const {
  std::pair rates(topology.link_at(end).rate, topology.link_at(end).rate);
  const auto events = events_of_link_.find(topology.links_of(end.node)[end.port]);
  if (events == events_of_link_.end()) return rates;
  for (const LinkEvent* event : events->second) {
    if (const std::optional<Rate>& rate = event->change.rate)
      rates = {std::min(rates.first, *rate), std::max(rates.second, *rate)};
  }
  return rates;
}

std::string Evidence::name(const TracedFlow& flow) const {
  return fmt::format("{} to {}", topology.name_of(flow.from), topology.name_of(flow.to));
}

Time Evidence::job_time(std::size_t job) const {
  return later(result.jobs[job].time.value_or(result.duration - experiment.jobs[job].settings.start),
               Time{1});
}

const NicProfile& Evidence::nic_of(const TracedFlow& flow) const {
  const auto job_index = [](const PlacedRank& rank) { return rank.id.job; };
  return *job_of(flow)
              .nics[std::ranges::lower_bound(record.host(flow.from).ranks, flow.job, {}, job_index)->id.rank];
}

Bytes Evidence::round_trip_bytes(const TracedFlow& flow) const {
  const NicProfile& nic = nic_of(flow);
  const Bytes in_plane =
      rates_of({flow.from, 0})
          .second.bytes_in(job_of(flow).paths->between(flow.from, flow.to).base_rtt(nic.settings));
  return in_plane * (nic.paths->needs().sprays ? topology.plane_count() : 1);
}

const TracedFlows& Evidence::flows() const { return flows_ ? *flows_ : flows_.emplace(experiment, record); }

bool Evidence::is_plain_run() const {
  return experiment.jobs.size() == 1 && result.status == Status::kCompleted && events_.empty() &&
         experiment.faults.empty() && result.totals.drops == 0;
}

std::string Evidence::nic_setting(const Job& job, std::string_view key, std::string_view value) const {
  const std::string path = fmt::format("nic.{}", key);
  return fmt::format("{}={}",
                     experiment.jobs.size() == 1 && !job.own_keys.contains(path) ? path : job_key(job, path),
                     value);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::set<std::size_t> jobs_of(const Flows& flows) {
  std::set<std::size_t> jobs;
  for (const TracedFlow* flow : flows) jobs.insert(flow->job);
  return jobs;
}

std::pair<Limit, Time> main_limit(const Flows& flows) {
  std::pair<Limit, Time> main{Limit::kNone, {}};
  for (const Limit limit : {Limit::kController, Limit::kWindow, Limit::kTransport}) {
    Time sum{};
    for (const TracedFlow* flow : flows) sum = capped(sum + flow->limited_by(limit));
    if (sum > main.second) main = {limit, sum};
  }
  return main;
}

std::string size_setting(Bytes size) { return fmt::format("{}KB", (size + kKB - 1) / kKB); }

std::string job_key(const Job& job, std::string_view key) {
  return fmt::format("job.{}.{}", key_literal(job.name), key);
}

}  // namespace sluice

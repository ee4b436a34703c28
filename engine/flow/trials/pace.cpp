#include "engine/flow/trials/pace.hpp"

#include <fmt/format.h>

#include "engine/flow/refusal.hpp"

namespace sluice::flow {

Paces::Paces(const Experiment& experiment, Trials& trials)
    : experiment_(experiment),
      trials_(trials),
      as_built_(trials.as_built()),
      sets_credits_(std::ranges::any_of(experiment.switches,
                                        [](const auto& each) { return each && each->buffer.lane_buffer; })) {}

Bytes Paces::fewest_credits(const Job& job, QueuePair pair) {
  Bytes fewest = kTiB;
  if (!sets_credits_) return fewest;
  for (const Path::Hop& hop : as_built_.path(job, pair, Router::Frames::kData).hops) {
    if (const NodeId node = experiment_.topology.end_with(hop.port).node; !experiment_.topology.is_host(node))
      fewest = std::min(fewest, experiment_.switches[node]->buffer.lane_buffer.value_or(kTiB));
  }
  return fewest;
}

const Pace& Paces::of(std::uint32_t job, QueuePair pair) {
  const Job& own = experiment_.jobs[job];
  const PathSpan span = own.paths->between(own.hosts[pair.from], own.hosts[pair.to]);
  const std::tuple key(job, own.nics[pair.from].get(), own.nics[pair.to].get(),
                       step_of(picoseconds_in(span.cables), 16), span.slowest, fewest_credits(own, pair));
  const auto known = known_.find(key);
  return known != known_.end() ? known->second : known_.emplace(key, measure(job, pair)).first->second;
}

/// If one queue pair leaves the path partly idle, and several fill it better, then the limit is a window.
Pace Paces::measure(std::uint32_t job, QueuePair pair) {
  constexpr double kFull = 0.995;
  constexpr double kPackets = 3000;
  const Job& own = experiment_.jobs[job];
  const NicProfile& nic = *own.nics[pair.from];
  Pace pace{Framer(nic.settings, own.settings.operation, nic.settings.link_layer)};
  const Path path = as_built_.path(own, pair, Router::Frames::kData);
  double line = 1 / path.slowest_byte_time;
  for (const Path::Hop& hop : path.hops) {
    const LinkEnd end = experiment_.topology.end_with(hop.port);
    const Rate ceiling = experiment_.scheduler_at(end.node).ceiling(own.lane(), as_built_.rate(hop.port));
    line = std::min(line, speed_of(ceiling) / hop.share);
  }
  if (const std::optional<Rate>& taken = experiment_.nics[own.hosts[pair.to]]->settings.receive_rate)
    line = std::min(line, speed_of(*taken));

  const double round_trip = picoseconds_in(own.base_rtt(pair.from, pair.to));
  const double packet_time = static_cast<double>(pace.framer.longest_frame(kTiB)) / line;
  const Time length = picoseconds(std::max(kPackets * packet_time, 24 * round_trip));
  const auto run = [&](std::size_t count) {
    const TrialFlow flow{job, pair, kLargestMessage, line / static_cast<double>(count)};
    const TrialResult result =
        trials_.run({std::vector(count, flow), path.hops.back().port, length / 8, length + Time{1}});
    pace.answer_share = result.answer_share;
    pace.settles_slowly = nic.algorithm->needs().slows_down && !result.flows.front().has_window;
    double early = 0;
    double late = 0;
    for (const TrialResult::Flow& each : result.flows) {
      early += each.goodput(length / 8, length / 4, result.period);
      late += each.goodput(length / 4, length, result.period);
    }
    if (count == 1 && !(early > 0.7 * late))
      throw Refusal(fmt::format(R"(a flow under nic.cc = "{}" is slow to reach a steady rate, even alone)",
                                nic.settings.cc_name()));
    return late / pace.framer.payload_share() / line;
  };
  const double alone = run(1);
  if (alone <= 0.985) {
    const double together =
        std::min(run(static_cast<std::size_t>(std::clamp(1.5 / alone, 2.0, 256.0)) + 1), 1.0);
    if (together > 1.02 * alone) pace.limit = alone * line;
    if (together < kFull && together < 128 * alone) pace.utilisation = std::max(together, alone);
  }
  const double goodput = std::min(alone, 1.0) * line * pace.framer.payload_share();
  check_short_message(
      {job, pair, std::llround(goodput * std::max(24 * round_trip, 50 * packet_time)) + 1, line},
      path.hops.back().port, goodput);
  return pace;
}

/// A plugin may go by a message's size, or by its age.
void Paces::check_short_message(const TrialFlow& flow, PortIndex port, double goodput) {
  const Job& job = experiment_.jobs[flow.job];
  const Time expected = picoseconds(static_cast<double>(flow.size) / goodput);
  const Time taken = trials_.run({{flow}, port, expected / 2, 2 * expected}).flows.front().end;
  if (taken > scaled(expected, 1.5) || taken < scaled(expected, 0.67))
    throw Refusal(
        fmt::format(R"(under nic.cc = "{}", a short message alone has another rate than a long one)",
                    job.nics[flow.pair.from]->settings.cc_name()));
}

}  // namespace sluice::flow

#include "testbed/tester/switch/throughput.hpp"

#include "testbed/tester/arithmetic.hpp"

namespace sluice::tester {
namespace {

double median_bps(const Flow& flow, const std::vector<Time>& times) {
  constexpr std::size_t kParts = 25;
  const std::size_t step = std::max<std::size_t>(times.size() / kParts, 1);
  const double bits = 8.0 * static_cast<double>(step) *
                      static_cast<double>(flow.log_every * wire_bytes(flow.source.shape().sizes.front()));
  std::vector<double> rates;
  for (std::size_t end = step; end < times.size(); end += step) {
    if (times[end] > times[end - step]) rates.push_back(bits / to_seconds(times[end] - times[end - step]));
  }
  return rates.empty() ? 0 : median(std::move(rates));
}

/// If the sender was held, its own rate says nothing of what the tester can do.
bool was_held(const SteadyTrial& trial, Rate asked) {
  return trial.held_share > std::min(0.1, (1 - trial.offered_bps / asked.as_double()) / 2);
}

}  // namespace

double delivered_bps(const Flow& flow) {
  std::vector<Time> times(flow.arrivals.size());
  std::ranges::transform(flow.arrivals, times.begin(), &Flow::Arrival::at);
  return median_bps(flow, times);
}

SteadyTrial run_steadily(SwitchTester& tester, Path path, Priority priority, Bytes size, Rate rate,
                         double share) {
  const Time duration =
      later(scaled(tester.duration(rate, size), share), 256 * rate.time_for(wire_bytes(size)));
  // A real tester may fall far short of the rate, and must still log enough.
  const std::int64_t most_frames =
      std::min(rate.bytes_in(duration) / wire_bytes(size), duration / 50ns + 20'000);
  return tester.attempt([&] {
    Bench& bench = tester.bench();
    const Attendance attendance(bench);
    const TesterPort& sender = tester.port(path.from);
    const Time held_before = sender.time_held(priority, bench.now());
    Flow& flow = tester.send(path, priority, {rate, {size}}, most_frames / 100'000 + 1);
    bench.run_for(duration);
    const Time held = sender.time_held(priority, bench.now()) - held_before;
    tester.drain(flow);
    if (flow.lost() > 0 || delivered_bps(flow) < 0.99 * rate.as_double()) attendance.require();
    // A virtual machine does not always learn that it was stopped.
    if (flow.lost() == 0 && held < duration / 2 && (flow.sent() < 25 || delivered_bps(flow) == 0))
      throw Disturbed("the tester hardly ran during a trial; give it a core of its own");
    return SteadyTrial{median_bps(flow, flow.departures),
                       delivered_bps(flow),
                       flow.sent(),
                       flow.lost(),
                       sender.pauses().frames,
                       to_seconds(held) / to_seconds(duration),
                       flow.sink.arrivals().latencies};
  });
}

Throughput saturate(SwitchTester& tester, Path path, Bytes size, double share) {
  using Limit = Throughput::Limit;
  const Priority priority = tester.settings().priority;
  const Rate line = tester.port(path.from).rate();
  const double nearly = 1 - 2 * rate_tolerance(tester);
  SteadyTrial trial = run_steadily(tester, path, priority, size, line, share);
  if (trial.lost == 0 && trial.delivered_bps >= nearly * line.as_double())
    return {Limit::kLine, std::min(trial.delivered_bps, line.as_double()), line.as_double(), trial.pauses};
  if (trial.lost == 0 && !was_held(trial, line) && trial.delivered_bps >= 0.97 * trial.offered_bps &&
      trial.offered_bps < nearly * line.as_double())
    return {Limit::kTester, trial.delivered_bps, trial.delivered_bps, trial.pauses};

  Throughput found{Limit::kSwitch, trial.lost == 0 ? trial.delivered_bps : 0, trial.delivered_bps,
                   trial.pauses};
  // A software switch that is busy dropping frames forwards fewer.
  for (double before = 0; trial.lost > 0 && found.forwarding_bps > 1.1 * before &&
                          1.2 * found.forwarding_bps < line.as_double();) {
    before = found.forwarding_bps;
    const SteadyTrial gentler = run_steadily(tester, path, priority, size, rate_of(1.2 * before), share);
    found.forwarding_bps = std::max(before, gentler.delivered_bps);
  }
  return found;
}

Throughput find_throughput(SwitchTester& tester, Path path, Bytes size) {
  Throughput found = saturate(tester, path, size);
  if (found.bps > 0 || found.forwarding_bps == 0) return found;
  const auto loses_nothing = [&](std::int64_t bps) {
    const SteadyTrial trial =
        run_steadily(tester, path, tester.settings().priority, size, rate_of(static_cast<double>(bps)));
    if (trial.lost == 0) found.bps = std::max(found.bps, trial.delivered_bps);
    return trial.lost == 0;
  };
  // No higher rate can last, although a buffer may hide that for the length of a trial.
  const auto most = static_cast<std::int64_t>(found.forwarding_bps * (1 - rate_tolerance(tester) / 2));
  if (!loses_nothing(most)) bisect(0, most, most / 128, loses_nothing);
  return found;
}

}  // namespace sluice::tester

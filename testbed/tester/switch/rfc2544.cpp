// The suites throughput, latency and burst: RFC 2544, section 26.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/suites.hpp"

namespace sluice::tester {
namespace {

using Limit = Throughput::Limit;

constexpr const char* kSizeAxis = "frame size (B)";

double frames_a_second(double bps, Bytes size) { return bps / 8 / static_cast<double>(wire_bytes(size)); }
Series point(const char* name, Bytes size, double value) {
  return {name, {{static_cast<double>(size + kFcsSize), value}}};
}

const Throughput& throughput_of(SwitchUnderTest& device, Bytes size) {
  const Path path = device.survey.path();
  if (!device.throughputs.contains(size))
    device.throughputs[size] = find_throughput(device.tester, path, size);
  const Throughput& found = device.throughputs[size];
  if (found.forwarding_bps == 0)
    throw Failed(fmt::format("no frame of {} B gets from {}", size + kFcsSize, device.tester.name(path)));
  if (found.bps == 0)
    throw Failed(fmt::format("frames are lost at every rate from {}", device.tester.name(path)));
  return found;
}

std::string too_slow(const Throughput& found, Bytes size) {
  return fmt::format("the tester sends only {} ({:.3g} Mpps), and the switch forwards all of that",
                     rate_text(found.bps), frames_a_second(found.bps, size) / 1e6);
}

Judgement test_throughput(SwitchUnderTest& device, Bytes size) {
  const Throughput& found = throughput_of(device, size);
  const Path path = device.survey.path();
  const double line = device.tester.port(path.from).rate().as_double();
  if (found.limit == Limit::kTester)
    return {Verdict::kSkipped, too_slow(found, size), {{"tester_gbps", found.bps / 1e9}}};
  return {Verdict::kMeasured,
          fmt::format("{} ({:.4g} Mpps) from {} without loss, {}", rate_text(found.bps),
                      frames_a_second(found.bps, size) / 1e6, device.tester.name(path),
                      found.limit == Limit::kLine
                          ? "the line rate"
                          : fmt::format("{:.3g}% of the line rate", 100 * found.bps / line)),
          {{"rate_gbps", found.bps / 1e9},
           {"frames_per_s", frames_a_second(found.bps, size)},
           {"line_share", found.bps / line},
           {"forwarding_gbps", found.forwarding_bps / 1e9},
           {"pause_frames", found.pauses}},
          {{"Throughput",
            kSizeAxis,
            "rate without loss (Gb/s)",
            {point("measured", size, found.bps / 1e9), point("line rate", size, line / 1e9)},
            true}}};
}

Judgement test_port_rates(SwitchUnderTest& device) {
  Survey& survey = device.survey;
  const Throughput& slowest = survey.to(survey.path().to);
  std::vector<std::string> parts;
  Judgement judgement{Verdict::kMeasured, ""};
  if (slowest.limit == Limit::kTester)
    return {Verdict::kSkipped, too_slow(slowest, device.tester.full_frame())};
  judgement.figures.emplace_back("rate_gbps", slowest.forwarding_bps / 1e9);
  for (std::size_t port = 0; port < device.tester.port_count(); ++port) {
    const Throughput& found = survey.to(port);
    const bool is_known = found.limit != Limit::kTester;
    parts.push_back(fmt::format("{}{} to {}", is_known ? "" : "over ", rate_text(found.forwarding_bps),
                                device.tester.name(port)));
    judgement.figures.emplace_back(device.tester.name(port) + "_gbps",
                                   is_known ? std::optional(found.forwarding_bps / 1e9) : std::nullopt);
  }
  judgement.text = fmt::to_string(fmt::join(parts, ", "));
  return judgement;
}

/// A buffer takes some of the excess at first, so the count of a short trial is too low.
double lasting_loss(const SteadyTrial& trial) {
  if (trial.lost == 0) return 0;
  const double by_rates = 1 - trial.delivered_bps / std::max(trial.offered_bps, 1.0);
  return std::max(ratio(trial.lost, trial.sent), by_rates > 0.01 ? by_rates : 0);
}

/// Section 26.3. In the lossy priority, since PFC would slow the tester down instead.
Judgement test_frame_loss(SwitchUnderTest& device) {
  SwitchTester& tester = device.tester;
  const Path path = device.survey.path();
  const double line = tester.port(path.from).rate().as_double();
  Series losses{"lost", {}};
  std::optional<SteadyTrial> first;
  for (int tenths = 10, clean = 0; tenths > 0 && clean < 2; --tenths) {
    const SteadyTrial trial = run_steadily(tester, path, tester.settings().lossy_priority,
                                           tester.full_frame(), rate_of(line * tenths / 10), 0.5);
    losses.points.emplace_back(std::round(1000 * trial.offered_bps / line) / 10, 100 * lasting_loss(trial));
    clean = trial.lost == 0 ? clean + 1 : 0;
    if (!first) first = trial;
  }
  const SteadyTrial& full = first.value();
  Judgement judgement{Verdict::kMeasured,
                      fmt::format("{:.3g}% of priority {} is lost at {}", 100 * lasting_loss(full),
                                  tester.settings().lossy_priority, rate_text(full.offered_bps)),
                      {{"loss_share", lasting_loss(full)}, {"offered_gbps", full.offered_bps / 1e9}},
                      {{"Frame loss", "load (% of the line rate)", "frames lost (%)", {losses}}}};
  if (full.lost == 0 && full.delivered_bps < 0.97 * line &&
      (full.held_share > 0.01 || full.offered_bps > 0.97 * line)) {
    judgement.text =
        fmt::format("nothing of priority {} is lost, but only {} comes out: the rest waits, or is held back",
                    tester.settings().lossy_priority, rate_text(full.delivered_bps));
  } else if (full.offered_bps < 0.97 * line) {
    judgement.text += "; the tester cannot reach the line rate";
    if (full.lost == 0) judgement.verdict = Verdict::kSkipped;
  }
  return judgement;
}

FrameLatencies latencies_at(SwitchUnderTest& device, Bytes size, double bps) {
  const SteadyTrial trial = run_steadily(device.tester, device.survey.path(),
                                         device.tester.settings().priority, size, rate_of(bps), 0.5);
  if (trial.latencies.count() == 0) throw Failed(fmt::format("no frame of {} B arrived", size + kFcsSize));
  return trial.latencies;
}

/// Section 26.2, but of every frame.
Judgement test_latency(SwitchUnderTest& device, Bytes wanted) {
  const Bytes size = std::max(wanted, device.tester.small_frame());
  const Time idle = device.survey.idle_latency(size);
  const Throughput& most = throughput_of(device, size);
  if (most.limit == Limit::kTester)
    return {Verdict::kSkipped,
            fmt::format("{} when idle; {}", approximate_time(idle), too_slow(most, size)),
            {{"idle_us", to_us(idle)}}};
  const double bps = most.bps * (1 - 2 * rate_tolerance(device.tester));
  const FrameLatencies all = latencies_at(device, size, bps);
  return {
      Verdict::kMeasured,
      fmt::format(
          "{} when idle; at {}, a median of {} and at most {}{}", approximate_time(idle), rate_text(bps),
          approximate_time(all.percentile(500)), approximate_time(all.most()),
          size == wanted ? "" : fmt::format(" (with {} B, the least that holds a time)", size + kFcsSize)),
      {{"idle_us", to_us(idle)},
       {"min_us", to_us(all.least())},
       {"mean_us", to_us(all.mean())},
       {"p50_us", to_us(all.percentile(500))},
       {"p99_us", to_us(all.percentile(990))},
       {"max_us", to_us(all.most())},
       {"rate_gbps", bps / 1e9}},
      {{"Latency by frame size",
        kSizeAxis,
        "latency (µs)",
        {point("idle", size, to_us(idle)), point("median at full load", size, to_us(all.percentile(500)))},
        true}}};
}

Judgement test_latency_by_load(SwitchUnderTest& device) {
  const Path path = device.survey.path();
  const double most =
      std::min(device.survey.to(path.to).forwarding_bps, device.survey.from(path.from).forwarding_bps);
  Curve curve{"Latency by load", "load (Gb/s)", "latency (µs)", {{"median", {}}, {"p99", {}}}};
  for (const double load : {0.1, 0.3, 0.5, 0.7, 0.9}) {
    const FrameLatencies all = latencies_at(device, device.tester.full_frame(), load * most);
    curve.series[0].points.emplace_back(load * most / 1e9, to_us(all.percentile(500)));
    curve.series[1].points.emplace_back(load * most / 1e9, to_us(all.percentile(990)));
  }
  const Time own = device.survey.switch_latency();
  const bool is_one = device.tester.is_one_switch(path);
  return {Verdict::kMeasured,
          fmt::format("{} {}, besides the cables and the time that a frame's bytes take",
                      approximate_time(own), is_one ? "in the switch" : "through several switches"),
          {{"switch_us", to_us(own)},
           {"one_switch_flag", is_one},
           {"cables_us", to_us(device.tester.cable_delay(path.from) + device.tester.cable_delay(path.to))}},
          {curve}};
}

/// Section 26.4.
Judgement test_burst(SwitchUnderTest& device, Bytes size) {
  SwitchTester& tester = device.tester;
  const Throughput& steady = throughput_of(device, size);
  if (steady.limit == Limit::kTester) return {Verdict::kSkipped, too_slow(steady, size)};
  const auto beyond = [size](double frames) {
    return std::vector{
        Figure("burst_frames", std::optional<int>()).or_at_least(frames),
        Figure("burst_bytes", std::optional<int>()).or_at_least(frames * static_cast<double>(size))};
  };
  if (steady.limit == Limit::kLine)
    return {Verdict::kMeasured, "no limit: the switch forwards at the line rate", beyond(HUGE_VAL)};

  const Path path = device.survey.path();
  const TesterPort& sender = tester.port(path.from);
  const Priority priority = tester.settings().priority;
  const auto is_absorbed = [&](std::int64_t frames) {
    return tester.attempt([&] {
      const Time start = tester.bench().now();
      const Time held = sender.time_held(priority, start);
      Flow& flow = tester.send(path, priority, {sender.rate(), {size}, frames}, frames);
      const auto is_held = [&] { return sender.time_held(priority, tester.bench().now()) > held; };
      tester.bench().run_until([&] { return flow.is_sent() || is_held(); }, 1h);
      tester.bench().run_for(Time{1});  // by then the device has taken the last frames
      const double bps =
          8 * static_cast<double>(flow.source.sent().wire_bytes) / to_seconds(tester.bench().now() - start);
      tester.drain(flow);
      const bool has_limit = flow.lost() > 0 || is_held();
      if (!has_limit && bps < 0.9 * sender.rate().as_double() && frames >= 256 && tester.bench().is_real())
        throw Disturbed(fmt::format("the tester sends a burst at only {}", rate_text(bps)));
      return !has_limit;
    });
  };
  const std::int64_t most = tester.settings().largest_buffer / size;
  const std::int64_t frames = search_upwards(256, most, 0.005, is_absorbed);
  if (frames == most)
    return {Verdict::kMeasured, fmt::format("no limit up to {} frames", most),
            beyond(static_cast<double>(most))};
  return {Verdict::kMeasured,
          fmt::format("{} frames ({}) at {} before one is lost or the sender is held back", frames,
                      approximate_size(frames * size), rate_text(sender.rate().as_double())),
          {{"burst_frames", frames}, {"burst_bytes", frames * size}},
          {{"Longest burst",
            kSizeAxis,
            "burst (KB)",
            {point("measured", size, ratio(frames * size, kKB))},
            true}}};
}

}  // namespace

std::vector<Test> rfc2544_tests(const SwitchSource& source, const std::vector<Bytes>& frame_sizes) {
  std::vector<Test> tests{{"throughput", "port-rates", on_switch(source, test_port_rates)}};
  const auto add_for_sizes = [&](const char* suite, Judgement (*test)(SwitchUnderTest&, Bytes)) {
    for (const Bytes size : frame_sizes)
      tests.push_back({suite, fmt::format("{}-{}", suite, size + kFcsSize), on_switch(source, test, size)});
  };
  add_for_sizes("throughput", test_throughput);
  tests.push_back({"throughput", "frame-loss", on_switch(source, test_frame_loss)});
  add_for_sizes("latency", test_latency);
  tests.push_back({"latency", "switch-latency", on_switch(source, test_latency_by_load)});
  add_for_sizes("burst", test_burst);
  return tests;
}

}  // namespace sluice::tester

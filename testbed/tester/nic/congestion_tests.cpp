// How a NIC answers pauses and marks.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/nic/nic_tester.hpp"

namespace sluice::tester {
namespace {

using Packet = NicTester::Packet;
using Action = NicTester::Action;
using Kind = NicTester::Kind;

std::vector<Time> gaps_between(const std::vector<Time>& times, std::size_t stride = 1) {
  std::vector<Time> gaps;
  for (std::size_t index = stride; index < times.size(); ++index)
    gaps.emplace_back((times[index] - times[index - stride]) / stride);
  return gaps;
}

std::vector<Time> times_of(const std::vector<Packet>& packets) {
  std::vector<Time> times(packets.size());
  std::ranges::transform(packets, times.begin(), &Packet::at);
  return times;
}

struct PauseTrial {
  std::int64_t ignored = 0;  // packets that came long after the pause
  Time reaction{};
};

PauseTrial pause_sender(NicTester& tester) {
  const std::vector<Packet> before = tester.settle(256);
  // Longer than any gap of its own, so that silence means obedience.
  const Time allowed =
      later(2 * std::ranges::max(gaps_between(times_of(before))), tester.bench().is_real() ? 10ms : 100us);
  const Priority priority = tester.interposer().priority();
  PauseStorm& storm = tester.interposer().storm();
  const Time start = tester.bench().now();
  PauseTrial trial;
  std::int64_t late = 0;
  const auto script = [&](const Packet& packet) {
    if (packet.kind != Kind::kData) return Action::kPass;
    trial.reaction = packet.at - start;
    late += packet.at > start + allowed ? 1 : 0;
    trial.ignored += storm.has_held({packet.at - earlier(allowed, storm.duration()), packet.at}) &&
                             packet.at > start + allowed
                         ? 1
                         : 0;
    return Action::kPass;
  };
  storm.start(mask_of(priority));
  const auto stop = [](PauseStorm* own) { own->stop(); };
  const std::unique_ptr<PauseStorm, decltype(stop)> storming(&storm, stop);
  tester.run(
      script, [&] { return trial.ignored > 64; }, 5 * allowed);
  if (trial.ignored > 0 && 2 * trial.ignored >= late) return trial;
  if (late > 0)
    throw Disturbed(fmt::format("the tester could not hold a pause: it was kept from running for {}",
                                approximate_time(storm.longest_gap(tester.bench().now()))));
  trial.reaction = later(trial.reaction - tester.cable_time(tester.interposer().sender(), 0), {});
  return trial;
}

Judgement test_pause(NicTester& tester) {
  std::vector<PauseTrial> trials = tester.repeat([&] { return pause_sender(tester); });
  tester.settle();
  const std::size_t all = trials.size();
  const Cable& sender = tester.interposer().sender();
  if (2 * std::erase_if(trials, [](const PauseTrial& each) { return each.ignored > 0; }) > all) {
    if (!sender.loses_pauses_out.empty())
      throw Skipped(
          fmt::format("pauses had no effect, but {} may not send them; check with `sluice doctor --loop`",
                      sender.loses_pauses_out));
    if (tester.interposer().priority() != tester.settings().priority)
      throw Skipped(fmt::format(
          "host{} ignores pauses of priority {}, but test.priority is {}; give the traffic that class",
          sender.host, tester.interposer().priority(), tester.settings().priority));
    throw Failed(fmt::format("host{} ignores pauses: it goes on sending priority {}", sender.host,
                             tester.interposer().priority()));
  }
  std::vector<Time> reactions(trials.size());
  std::ranges::transform(trials, reactions.begin(), &PauseTrial::reaction);
  return {Verdict::kPass,
          fmt::format("host{} stops within {} of a pause, and goes on when it is lifted", sender.host,
                      approximate_time(median(reactions))),
          {{"reaction_us", to_us(median(reactions))}}};
}

void require_ect(const std::vector<Packet>& packets) {
  if (!packets.front().is_ecn_capable)
    throw Skipped("the traffic is not ECN-capable; give it a traffic class such as 106");
}

struct CnpTrial {
  std::vector<Time> marks;
  std::vector<Time> cnps;
};

/// Every packet is marked, and the CNPs are kept from the sender, so that it does not slow down.
CnpTrial mark_all(NicTester& tester) {
  CnpTrial trial;
  bool is_marking = true;
  const auto script = [&](const Packet& packet) {
    if (packet.kind == Kind::kCnp) trial.cnps.push_back(packet.at);
    if (packet.kind == Kind::kCnp) return Action::kDrop;
    if (packet.kind != Kind::kData || !is_marking) return Action::kPass;
    trial.marks.push_back(packet.at);
    return Action::kMark;
  };
  const auto has_enough = [&] {
    const Time spent = trial.marks.empty() ? Time{} : tester.bench().now() - trial.marks.front();
    return trial.cnps.size() >= 100 ||
           (trial.marks.size() >= 200 && spent > (trial.cnps.empty() ? 50ms : 500ms));
  };
  tester.run(script, has_enough);
  if (trial.marks.empty()) throw Disturbed("no packet came to be marked");
  const std::size_t marked_cnps = trial.cnps.size();
  is_marking = false;
  // For those that are still owed.
  if (marked_cnps > 0)
    tester.run(
        script, [] { return false; }, later(tester.bench().now() - trial.marks.front(), 20us));
  trial.cnps.resize(marked_cnps);
  return trial;
}

Judgement test_cnp(NicTester& tester) {
  const std::vector<Packet> usual = tester.settle();
  require_ect(usual);
  const std::vector<CnpTrial> trials = tester.repeat([&] { return mark_all(tester); });
  const HostId receiver = tester.interposer().receiver().host;
  std::vector<Time> delays;
  std::vector<Time> cnp_gaps;
  std::vector<Time> mark_gaps;
  for (const CnpTrial& trial : trials) {
    if (!trial.cnps.empty()) delays.push_back(trial.cnps.front() - trial.marks.front());
    std::ranges::copy(gaps_between(trial.cnps, std::clamp<std::size_t>(trial.cnps.size() / 4, 1, 8)),
                      std::back_inserter(cnp_gaps));
    std::ranges::copy(gaps_between(trial.marks, 8), std::back_inserter(mark_gaps));
  }
  if (delays.empty())
    throw Failed(fmt::format("host{} ignores marks: it answered {} of them with no CNP", receiver,
                             trials.front().marks.size()));
  const Time delay =
      later(median(delays) - tester.cable_time(tester.interposer().receiver(), usual.front().size), {});
  const Time mark_gap = mark_gaps.empty() ? Time{} : median(mark_gaps);
  std::optional<Time> interval;
  if (!cnp_gaps.empty() && median(cnp_gaps) > mark_gap * 5 / 4) interval = median(cnp_gaps);
  return {Verdict::kPass,
          fmt::format(
              "host{} answers a mark with a CNP after {}, and then {}", receiver, approximate_time(delay),
              interval ? "sends one every " + approximate_time(*interval)
                       : fmt::format("one for each mark, which come {} apart", approximate_time(mark_gap))),
          {{"delay_us", tester.receivers_time(delay)},
           {"interval_us", interval ? std::optional(to_us(*interval)) : std::nullopt}}};
}

/// A sender's rate from the CNP on, as a share of what it was before.
class RateCurve {
 public:
  RateCurve(const std::vector<Time>& times, Time cnp_at, Time usual_gap) {
    const std::vector<Time> gaps = gaps_between(times);
    for (std::size_t index = 2; index + 2 < gaps.size(); ++index) {
      const auto middle = gaps.begin() + static_cast<std::ptrdiff_t>(index);
      shares_[times[index] - cnp_at] =
          to_seconds(usual_gap) / to_seconds(later(median(std::vector(middle - 2, middle + 3)), Time{1}));
    }
  }

  [[nodiscard]] Time end() const { return shares_.empty() ? Time{} : shares_.rbegin()->first; }
  [[nodiscard]] double at(Time time) const {
    const auto after = shares_.upper_bound(time);
    return after == shares_.begin() ? 1 : std::prev(after)->second;
  }

 private:
  std::map<Time, double> shares_;
};

RateCurve cut_rate(NicTester& tester, Time usual_gap) {
  std::vector<Time> times;
  std::optional<Time> cnp_at;
  Time marked_at = -kNever;
  const auto script = [&](const Packet& packet) {
    if (packet.kind == Kind::kCnp)
      return std::exchange(cnp_at, cnp_at.value_or(packet.at)) ? Action::kDrop : Action::kPass;
    if (packet.kind != Kind::kData) return Action::kPass;
    times.push_back(packet.at);
    if (cnp_at || packet.at < marked_at + 20ms) return Action::kPass;
    marked_at = packet.at;
    return Action::kMark;
  };
  if (!tester.run(
          script, [&] { return cnp_at.has_value(); }, 200ms))
    throw Failed("the NICs ignore marks: no CNP comes, and the rate stays as it is");
  const auto has_recovered = [&] {
    constexpr std::size_t kRecent = 64;
    return times.size() > kRecent &&
           times[times.size() - kRecent] > *cnp_at + later(200 * usual_gap, 100us) &&
           times.back() - times[times.size() - kRecent - 1] < scaled(usual_gap, kRecent / 0.98);
  };
  tester.run(script, has_recovered);
  // A sender that is not quite back at its full rate treats the next CNP differently.
  tester.bench().run_for(earlier(tester.bench().now() - cnp_at.value(), 100ms) + 1ms);
  return {times, cnp_at.value(), usual_gap};
}

/// DCQCN cuts from the line rate, so one CNP does not show in a sender that something else holds below that.
Judgement test_many_cnps(NicTester& tester, Time usual_gap) {
  std::vector<Time> times;
  const auto script = [&](const Packet& packet) {
    if (packet.kind != Kind::kData) return Action::kPass;
    times.push_back(packet.at);
    return Action::kMark;
  };
  constexpr std::size_t kRecent = 32;
  const auto has_slowed = [&] {
    return times.size() > kRecent &&
           times.back() - times[times.size() - kRecent - 1] > 2 * kRecent * usual_gap;
  };
  const HostId sender = tester.interposer().sender().host;
  if (!tester.run(script, has_slowed, later(2000 * usual_gap, 20ms)))
    throw Failed(fmt::format("host{} ignores CNPs: its rate stays as it is", sender));
  return {Verdict::kPass,
          fmt::format("a run of CNPs slows host{} down, but one alone does not show", sender)};
}

/// The median of the curves, in percent.
Series median_curve(std::span<const RateCurve> curves, Time usual_gap) {
  Series series{"rate", {}};
  const Time end = std::ranges::max(curves, {}, &RateCurve::end).end();
  for (Time time = later(usual_gap / 2, 200ns); time < end; time += time / 100) {
    std::vector<double> shares(curves.size());
    std::ranges::transform(curves, shares.begin(),
                           [&](const RateCurve& each) { return time <= each.end() ? each.at(time) : 1; });
    series.points.emplace_back(to_us(time), 100 * std::min(median(shares), 1.0));
  }
  return series;
}

double lowest_of(const Series& series) {
  double lowest = 100;
  for (const auto& point : series.points) lowest = std::min(lowest, point.second);
  return lowest;
}

Judgement describe_cut(const Series& series, double noise) {
  const auto& points = series.points;
  const auto percent = [](const std::pair<double, double>& point) { return point.second; };
  const auto first = [&](auto from, auto test) {
    return std::find_if(from, points.end(), [&](const auto& point) { return test(point.second); });
  };
  const auto level = [&](auto from, auto until) {
    std::vector<double> values(static_cast<std::size_t>(until - from));
    std::transform(from, until, values.begin(), percent);
    return median(values) / 100;
  };
  const double lowest = lowest_of(series);
  const auto fall = first(points.begin(), [&](double own) { return own < lowest + (100 - lowest) / 8; });
  const auto clear_rise = first(fall, [&](double own) { return own > lowest + (100 - lowest) / 5; });
  // After a small cut, it takes several steps to get that far.
  const auto settled =
      std::find_if(fall + 1, clear_rise, [&](const auto& point) { return point.first > 3 * fall->first; });
  auto rise = clear_rise;
  for (const double above = 100 * level(fall, settled) * (1 + noise);
       rise > fall + 1 && percent(rise[-1]) > above;)
    --rise;
  const auto back = first(rise, [](double own) { return own >= 95; });
  const auto time_of = [&](auto point) {
    return point != points.end() ? std::optional(point->first) : std::nullopt;
  };
  std::optional<double> step;
  if (rise != points.end()) {
    const double until = rise->first + (rise->first - fall->first) / 8;
    step = level(
        rise, std::find_if(rise + 1, points.end(), [&](const auto& point) { return point.first > until; }));
  }
  const auto text_of = [](double microseconds) { return approximate_time(scaled(1us, microseconds)); };
  return {back != points.end() ? Verdict::kPass : Verdict::kFail,
          fmt::format("one CNP cuts the rate to {:.3g}% within {}; it {}", 100 * level(fall, rise),
                      text_of(fall->first),
                      back != points.end() ? fmt::format("first rises after {}, and is back at 95% after {}",
                                                         text_of(rise->first), text_of(back->first))
                                           : "is not back at 95% after " + text_of(points.back().first)),
          {{"cut_share", level(fall, rise)},
           {"fall_us", fall->first},
           {"rise_us", time_of(rise)},
           {"first_rise_share", step},
           {"recovery_us", time_of(back)}},
          {{"Rate after one CNP", "time (µs)", "rate (% of what it was)", {series}, true}}};
}

Judgement test_rate_cut(NicTester& tester) {
  const std::vector<Packet> usual = tester.settle(256);
  require_ect(usual);
  const Time usual_gap = later(median(gaps_between(times_of(usual), 8)), Time{1});
  const std::vector<RateCurve> curves = tester.repeat([&] { return cut_rate(tester, usual_gap); });
  const Series of_all = median_curve(curves, usual_gap);
  // A sender that keeps its alpha lets it decay, and so cuts less each time. But one real trial is too noisy.
  const Series series =
      tester.bench().is_real() ? of_all : median_curve(std::span(curves).first(1), usual_gap);
  if (lowest_of(series) > 85) return test_many_cnps(tester, usual_gap);
  const bool repeats = lowest_of(of_all) < 1.05 * lowest_of(series);
  Judgement judgement = describe_cut(series, tester.bench().is_real() ? 0.05 : 0.01);
  if (!repeats) judgement.text += "; a later one alone cuts less";
  const Time at_line_rate = tester.interposer().sender().port.rate.time_for(wire_bytes(usual.front().size));
  judgement.figures.insert(
      judgement.figures.end(),
      {{"line_share", to_seconds(at_line_rate) / to_seconds(usual_gap)}, {"repeats_flag", repeats}});
  return judgement;
}

}  // namespace

std::vector<Test> congestion_tests(const NicSource& source) {
  const auto test = [&](const char* name, Judgement (*run)(NicTester&)) {
    return Test{"nic", name, [=] { return run(source()); }};
  };
  return {test("pause", test_pause), test("cnp", test_cnp), test("rate-cut", test_rate_cut)};
}

}  // namespace sluice::tester

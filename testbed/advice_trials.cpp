#include "testbed/advice_trials.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

// A job counts as faster or slower beyond these.
constexpr double kFaster = 0.97;
constexpr double kSlower = 1.05;

/// By the work in it, so that the findings are the same on every machine.
bool is_short(const RunResult& result, const Experiment& experiment) {
  constexpr double kMostPacketHops = 3e6;
  constexpr double kHopsForALink = 500;  // what it takes to build one
  constexpr double kHopsForAJob = 5000;
  auto hops = static_cast<double>(result.totals.packet_hops);  // in the flow engine, those that it spared
  // A run that broke down may be far longer once it is cured.
  if (result.status != Status::kCompleted && result.status != Status::kInterrupted) {
    for (const Job& job : experiment.jobs)
      hops += 8 * static_cast<double>(job.workload->total_bytes()) /
              static_cast<double>(job.nics.front()->settings.mtu);
  }
  hops += kHopsForALink * static_cast<double>(experiment.topology.links().size()) +
          kHopsForAJob * static_cast<double>(experiment.jobs.size());
  // The flow engine's work follows the connections, of which advice may make many more.
  constexpr double kHopsForAPair = 1000;
  for (const Job& job : experiment.jobs) {
    if (experiment.run.engine == EngineKind::kFlow && hops <= kMostPacketHops)
      job.workload->for_each_pair([&](Rank, Rank) { hops += kHopsForAPair; });
  }
  return !result.live && hops <= kMostPacketHops;
}

/// Advice that has not helped by then will not.
Time patience_for(const RunResult& result) {
  if (result.status == Status::kCompleted) return result.duration + result.duration / 10 + 1us;
  Time longest{};
  for (const JobResult& job : result.jobs) longest = later(longest, job.ideal);
  return 2 * result.duration + 10 * longest;
}

AdviceTrial::JobEffect effect_on(const JobResult& before, const JobResult& after) {
  AdviceTrial::JobEffect effect{before.name, before.time, after.time, std::nullopt};
  if (before.time && after.time && *before.time > Time{})
    effect.ratio = to_seconds(*after.time) / to_seconds(*before.time);
  if (!before.time && !after.time && before.acknowledged > 0 && after.acknowledged > 0)
    effect.ratio = static_cast<double>(before.acknowledged) / static_cast<double>(after.acknowledged);
  return effect;
}

/// Above 1 is worse. A job of requests also counts by their latency, since its time is that of their
/// arrivals.
std::pair<double, double> best_and_worst_ratio(const JobResult& before, const JobResult& after) {
  constexpr double kFar = 1e9;
  double ratio = effect_on(before, after).ratio.value_or(1);
  if (before.time.has_value() != after.time.has_value()) ratio = before.time ? kFar : 1 / kFar;
  if (!before.time && !after.time && (before.acknowledged == 0) != (after.acknowledged == 0))
    ratio = after.acknowledged == 0 ? kFar : 1 / kFar;
  if (!before.latency || !after.latency || !before.time || !after.time) return {ratio, ratio};
  const double of_latency = to_seconds(after.latency->p99) / to_seconds(later(before.latency->p99, Time{1}));
  return {std::min(ratio, of_latency), std::max(ratio, of_latency)};
}

/// In words, if the figure that the advice aims at has clearly fallen.
std::optional<std::string> gain_in(Advice::Aim aim, const Totals& before, const Totals& after) {
  const auto has_fallen = [](std::int64_t from, std::int64_t to) { return 5 * to < 4 * from; };
  const Bytes queue = before.queue_peak.value_or(0);
  if (aim == Advice::Aim::kQueue && has_fallen(queue, after.queue_peak.value_or(0)))
    return fmt::format("the deepest queue falls from {} to {}", approximate_size(queue),
                       approximate_size(after.queue_peak.value_or(0)));
  if (aim == Advice::Aim::kPauses && has_fallen(before.pauses, after.pauses))
    return fmt::format("pauses fall from {} to {}", before.pauses, after.pauses);
  if (aim == Advice::Aim::kDrops && has_fallen(before.drops, after.drops))
    return fmt::format("drops fall from {} to {}", before.drops, after.drops);
  return std::nullopt;
}

AdviceTrial compare_runs(const RunResult& before, const RunResult& after, Advice::Aim aim) {
  AdviceTrial trial;
  std::pair<double, std::size_t> best{1, 0};
  std::pair<double, std::size_t> worst{1, 0};
  for (std::size_t index = 0; index < before.jobs.size(); ++index) {
    trial.jobs.push_back(effect_on(before.jobs[index], after.jobs[index]));
    const auto [low, high] = best_and_worst_ratio(before.jobs[index], after.jobs[index]);
    best = std::min(best, {low, index});
    worst = std::max(worst, {high, index});
  }
  const std::optional<std::string> gain = gain_in(aim, before.totals, after.totals);
  if (after.status != before.status && after.status != Status::kCompleted) {
    trial.verdict = fmt::format("no help: the run ends as {}.", status_name(after.status));
  } else if (worst.first > kSlower) {
    trial.verdict = fmt::format("no help: it slows job {}.", Value{before.jobs[worst.second].name}.literal());
  } else {
    trial.helps = gain || best.first < kFaster;
    trial.verdict =
        trial.helps ? fmt::format("it helps{}.", gain ? ": " + *gain : "") : "no help: little changes.";
  }
  return trial;
}

class AdviceReview {
 public:
  AdviceReview(const RunResult& result, Trying trying, const Reloader& reload, const SideRunner& run)
      : result_(result), trying_(trying), reload_(reload), run_(run) {}

  void judge(Advice& advice) {
    // Advice that is not offered need not even be valid, unless it is to be run.
    if (trying_ == Trying::kNone && !advice.is_offered) return;
    const auto [entry, is_new] = trials_.try_emplace({advice.settings, advice.aim});
    if (is_new) entry->second = attempt(advice);
    const std::optional<AdviceTrial>& trial = entry->second;
    if (!trial) return;
    advice.is_judged = true;
    advice.is_offered = trial->helps;
    if (trying_ == Trying::kAlways) advice.trial = trial;
  }

 private:
  /// Nothing if it is valid, and was not run.
  [[nodiscard]] std::optional<AdviceTrial> attempt(const Advice& advice) const {
    Experiment changed;
    try {
      changed = reload_(advice.settings);
    } catch (const InputError& error) {
      return AdviceTrial{.verdict = fmt::format("the scenario refuses it: {}", error.what())};
    }
    if (trying_ == Trying::kNone) return std::nullopt;
    if (trying_ == Trying::kIfShort)
      changed.run.limit = earlier(changed.run.limit.value_or(kNever), patience_for(result_));
    changed.variant += ", with " + advice.as_options();
    const std::optional<RunResult> after = run_(changed);
    if (after && !after->has_figures())
      return AdviceTrial{.verdict = fmt::format("not known: {}.", after->reason)};
    return after ? std::optional(compare_runs(result_, *after, advice.aim)) : std::nullopt;
  }

  const RunResult& result_;
  Trying trying_;
  const Reloader& reload_;
  const SideRunner& run_;
  std::map<std::pair<std::vector<std::string>, Advice::Aim>, std::optional<AdviceTrial>> trials_;
};

}  // namespace

void review_advice(RunResult& result, const Experiment& experiment, Trying trying, const Reloader& reload,
                   const SideRunner& run) {
  if (trying == Trying::kIfShort && !is_short(result, experiment)) trying = Trying::kNone;
  AdviceReview review(result, trying, reload, run);
  for (Finding& finding : result.findings) {
    finding.can_be_tried = true;
    for (Advice& advice : finding.advice) review.judge(advice);
  }
}

}  // namespace sluice

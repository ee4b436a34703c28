// `sluice conform`: what every congestion controller should manage, with its default settings.
#include <fmt/format.h>

#include <cmath>

#include "cc/registry.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/load.hpp"
#include "testbed/run.hpp"

namespace sluice {
namespace {

struct Verdict {
  bool passes;
  std::string figures;
};

struct Trial {
  const char* name;
  const char* scenario;  ///< on a star, with a job of flows to host 0
  Verdict (*judge)(const RunResult& run);
};

Verdict judge_alone(const RunResult& run) {
  const double share = run.jobs[0].share_of_ideal.value();
  return {share >= 0.9, fmt::format("{:.1f}% of the ideal rate (at least 90)", 100 * share)};
}

Verdict judge_sharing(const RunResult& run) {
  const double share = run.jobs[0].share_of_ideal.value();
  const double fairness = run.jobs[0].fairness.value();
  return {share >= 0.5 && fairness >= 0.9 && run.totals.drops == 0,
          fmt::format("{:.1f}% of the ideal rate (at least 50), Jain's index {:.3f} (at least 0.9), {} drops",
                      100 * share, fairness, run.totals.drops)};
}

Verdict judge_loss(const RunResult& run) {
  return {run.totals.drops > 0, fmt::format("all data right after {} drops", run.totals.drops)};
}

/// The NIC has refused any rate or window that is not above 0.
Verdict judge_bounds(const RunResult& run) {
  std::size_t samples = 0;
  std::size_t faulty = 0;
  for (const FlowTrace& trace : run.dynamics.value().traces) {
    for (const FlowSample& sample : trace.samples) {
      ++samples;
      const bool is_finite =
          std::ranges::all_of(sample.controller, [](double value) { return std::isfinite(value); });
      faulty += is_finite && sample.controller.size() == trace.controller_variables.size() ? 0 : 1;
    }
  }
  return {faulty == 0,
          fmt::format("rates and windows above 0; variables missing or not finite in {} of {} samples",
                      faulty, samples)};
}

constexpr std::array<Trial, 6> kTrials{{
    {"fills an idle link", "job.f = { from = 1, size = '50MB' }", judge_alone},
    {"fills a slow, long link",
     "topology = { host_rate = '1Gbps', delay = '200us' }\njob.f = { from = 1, size = '20MB' }", judge_alone},
    {"shares a bottleneck", "job.f = { from = '1-4', size = '100MB' }", judge_sharing},
    {"survives loss", "topology.loss = 0.005\njob.f = { from = '1-2', size = '4MB', verify = true }",
     judge_loss},
    {"survives loss under MRC",
     "topology.loss = 0.005\nnic = { transport = 'mrc', paths = 'single' }\njob.f = { size = '1MB', verify = "
     "true }",
     judge_loss},
    {"stays within bounds",
     "topology.hosts = 65\nrun.sample = '20us'\njob.f.size = '500KB'\n"
     "event = [{ at = '300us', link = ['host0', 'switch0'], rate = '10Gbps', duration = '1ms' }, { at = "
     "'400us', link = ['host1', 'switch0'], rate = '1Gbps' }]",
     judge_bounds},
}};

Verdict run_trial(const Trial& trial, const std::string& controller) {
  const Scenario scenario =
      load(parse_document(trial.scenario, trial.name),
           {"job.f.pattern=flows", "nic.cc=" + Value{controller}.literal(), "run.limit=20s"});
  const RunResult result = run(scenario.experiments[0]);
  return result.status == Status::kCompleted ? trial.judge(result) : Verdict{false, result.reason};
}

}  // namespace

int conform_command(const std::vector<std::string>& names) {
  std::vector<std::string> controllers = names.empty() ? algorithm_names() : names;
  for (std::string& name : controllers) name = kind::Name{algorithm_names()}.parse({name});

  bool all_pass = true;
  for (const std::string& controller : controllers) {
    for (const Trial& trial : kTrials) {
      const Verdict verdict = run_trial(trial, controller);
      fmt::print("{}  {} {}: {}\n", verdict.passes ? "ok  " : "FAIL", controller, trial.name,
                 verdict.figures);
      all_pass &= verdict.passes;
    }
  }
  return all_pass ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice

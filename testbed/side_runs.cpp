#include "testbed/side_runs.hpp"

#include <fmt/format.h>

#include "model/automatic/automatic_values.hpp"

namespace sluice {
namespace {

class SideRuns {
 public:
  SideRuns(RunResult& result, const Experiment& experiment, const SideRunner& run)
      : result_(result), experiment_(experiment), run_(run) {}

  void add_alone(std::size_t index) {
    JobResult& shared = result_.jobs[index];
    const std::optional<JobResult> alone =
        experiment_.jobs.size() == 1
            ? shared
            : run_with({experiment_.jobs[index]}, 0, Value{shared.name}.literal() + " alone");
    if (!alone || !alone->time) return;
    shared.alone = {*alone->time, std::nullopt, alone->latency};
    if (shared.time && *alone->time > Time{})
      shared.alone->slowdown = to_seconds(*shared.time) / to_seconds(*alone->time);
  }

  /// Each GPU has the same work whatever their number, so efficiency is the ratio of step times.
  void add_scaling(std::size_t index) {
    std::vector<ScalingPoint>& points = result_.jobs[index].scaling;
    for (const Job& smaller : experiment_.jobs[index].scaled) {
      std::vector<Job> jobs = experiment_.jobs;
      jobs[index] = smaller;
      const std::size_t gpus = smaller.hosts.size();
      const std::optional<JobResult> job =
          gpus == result_.jobs[index].ranks
              ? result_.jobs[index]
              : run_with(std::move(jobs), index,
                         fmt::format("{} on {} GPUs", Value{smaller.name}.literal(), gpus));
      ScalingPoint& point =
          points.emplace_back(ScalingPoint{gpus, job ? job->step : std::nullopt, std::nullopt});
      if (const std::optional<StepResult>& base = points.front().step; base && point.step)
        point.efficiency = to_seconds(base->time) / to_seconds(point.step->time);
    }
  }

 private:
  std::optional<JobResult> run_with(std::vector<Job> jobs, std::size_t wanted, const std::string& what) {
    Experiment& side = side_ ? *side_ : side_.emplace(experiment_);
    side.variant = experiment_.variant + ", " + what;
    side.jobs = std::move(jobs);
    set_automatic_values(side);
    std::optional<RunResult> result = run_(side);
    const Status status = result ? result->status : Status::kInterrupted;
    if (result_.status == Status::kCompleted && status != Status::kCompleted) {
      result_.status = status;
      result_.reason = fmt::format("with job {}, {}", what, result ? result->reason : Outcome::kBySignal);
    }
    if (!result || !result->has_figures()) return std::nullopt;
    // Figures from a live run that fell behind would spoil the comparison unseen.
    for (const Finding& finding : result->findings) {
      if (finding.kind == "timing")
        result_.findings.insert(result_.findings.begin(),
                                {finding.kind, fmt::format("With job {}: {}", what, finding.text)});
    }
    return std::move(result->jobs[wanted]);
  }

  RunResult& result_;
  const Experiment& experiment_;
  const SideRunner& run_;
  std::optional<Experiment> side_;  // copied only once, since a copy has every job
};

}  // namespace

void add_side_runs(RunResult& result, const Experiment& experiment, const SideRunner& run) {
  SideRuns side_runs(result, experiment, run);
  for (std::size_t index = 0; index < experiment.jobs.size(); ++index) {
    if (experiment.run.alone) side_runs.add_alone(index);
    side_runs.add_scaling(index);
  }
}

}  // namespace sluice

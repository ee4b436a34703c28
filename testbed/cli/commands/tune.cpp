#include <spdlog/spdlog.h>

#include "testbed/cli/search_base.hpp"
#include "testbed/search/estimate.hpp"
#include "testbed/search/tuner.hpp"

namespace sluice {
namespace {

TuningGoal goal_of(const TuneArguments& arguments, const Experiment& experiment) {
  if (experiment.jobs.empty()) throw InputError(arguments.scenario + ": there is no job to tune for");
  TuningGoal goal{arguments.maximised.value_or(
                      arguments.minimised.value_or("job." + experiment.jobs.front().name + ".time_us")),
                  arguments.maximised.has_value(),
                  {}};
  const FigureNames names(experiment);
  names.require(goal.figure);
  for (const std::string& text : arguments.requirements)
    names.require(goal.requirements.emplace_back(text).figure);
  return goal;
}

std::string verdict_on(const Requirement& requirement, const std::vector<FigureRange>& ranges) {
  const FigureRange worst =
      std::ranges::max(ranges, {}, [&](FigureRange each) { return requirement.shortfall(each); });
  if (requirement.shortfall(worst) > 0) return fmt::format("fails with {:g}", requirement.closest_in(worst));
  const auto holds = [&](FigureRange each) { return requirement.holds_throughout(each); };
  return std::ranges::all_of(ranges, holds) ? "holds" : "is not decided";
}

std::string figures_of(const Candidate& candidate, const TuningGoal& goal) {
  if (!candidate.error.empty()) return candidate.error;
  const SeedFigures& samples = candidate.samples.at(goal.figure);
  std::string text = fmt::format("{} is {}", goal.figure, samples.text());
  for (const Requirement& requirement : goal.requirements)
    text += fmt::format("; {} {}", requirement.text,
                        verdict_on(requirement, candidate.samples.at(requirement.figure).ranges));
  if (candidate.cut_off > 0)
    text += fmt::format("; run.limit cut off {} of {} runs", candidate.cut_off, samples.ranges.size());
  return text;
}

/// Whether the winner is better beyond chance, seed by seed; or meets requirements that the scenario did not.
bool is_confirmed(const Candidate& winner, const Candidate& before, const TuningGoal& goal) {
  if (!winner.can_compete(before, goal) || winner.shortfall > 0) return false;
  if (!before.error.empty() || before.shortfall > 0) return true;
  // Where the scenario was cut off, it is taken to be as good as it could still have been.
  const std::vector<FigureRange>& olds = before.samples.at(goal.figure).ranges;
  std::vector<double> gains(olds.size());
  std::ranges::transform(olds, winner.samples.at(goal.figure).ranges, gains.begin(),
                         [&](FigureRange old, FigureRange fresh) {
                           return goal.is_maximised ? fresh.least - old.most : old.least - fresh.most;
                         });
  if (!std::ranges::all_of(gains, [](double each) { return std::isfinite(each); })) return false;
  const Estimate gain(gains);
  return gain.mean > gain.half_width.value_or(0);
}

}  // namespace

int tune_command(const TuneArguments& arguments) {
  const SearchBase base = start_search(arguments);
  const Entry document = read_document(base.scenario);
  const Scenario original = load(document, base.assignments, base.variants);
  if (original.experiments.size() > 1)
    throw InputError(fmt::format("{}: tune one variant at a time; pick one, as with --variant {}",
                                 base.scenario, original.experiments.front().variant));
  const TuningGoal goal = goal_of(arguments, original.experiments.front());
  std::vector<Knob> knobs(arguments.varied.begin(), arguments.varied.end());
  if (knobs.empty()) knobs = Knob::usual_for(original.experiments.front());
  if (knobs.empty())
    throw InputError(
        "this scenario uses no ECN, PFC or DCQCN; say what to change, with --vary KEY=LOW..HIGH");
  const Tuner::Budget budget{arguments.candidates,
                             parse_option("--time", kind::Duration{1s, 240h}, arguments.time)};
  std::vector<std::string> middle(knobs.size());
  std::ranges::transform(knobs, middle.begin(), [](const Knob& knob) { return knob.assignment(0.5); });
  if (!arguments.varied.empty()) (void)load(document, base.with(middle), base.variants);

  Tuner tuner(base, goal);
  const std::size_t seeds = arguments.seeds.value_or(4);
  const Candidate best = tuner.search(knobs, seeds, budget, [&](int tried, const Candidate& candidate) {
    spdlog::info("{}: {}", tried == 0 ? "as it is" : fmt::format("candidate {}", tried),
                 figures_of(candidate, goal));
    if (tried == 0 && candidate.cut_off > 0)
      spdlog::warn(
          "only settings that finish within run.limit can win; raise it, or set run.warm_up to measure up to "
          "it");
  });
  const auto fresh = static_cast<std::int64_t>(seeds) + 1;
  const Candidate before = tuner.evaluate({}, fresh, arguments.fresh_seeds);
  const Candidate after =
      best.assignments.empty() ? before : tuner.evaluate(best.assignments, fresh, arguments.fresh_seeds);
  const bool has_won = is_confirmed(after, before, goal);

  std::string heading;
  for (std::string line :
       {best.assignments.empty() ? "Nothing better than the scenario itself was found."
                                 : fmt::format("Tuned: --set {}", fmt::join(best.assignments, " --set ")),
        fmt::format("On the fresh seeds {} to {}, with 95% confidence intervals:", fresh,
                    seeds + arguments.fresh_seeds),
        "  before: " + figures_of(before, goal), "  after:  " + figures_of(after, goal),
        std::string(has_won ? "The gain is confirmed." : "No gain is confirmed.")}) {
    std::ranges::replace_if(
        line, [](unsigned char letter) { return letter < ' '; }, ' ');
    spdlog::info("{}", line);
    heading += "# " + line + "\n";
  }
  fmt::print("{}\n{}", heading, load(document, base.with(best.assignments), base.variants).resolved);
  spdlog::info("`sluice export KIND FILE` prints that scenario's settings for a real switch or NIC.");
  return has_won ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice

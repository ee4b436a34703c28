#include "testbed/search/tuner.hpp"

#include <fmt/format.h>
#include <nlopt.h>

#include <cmath>
#include <memory>

#include "core/error.hpp"

namespace sluice {
namespace {

using Objective = std::function<double(std::span<const double> places)>;

/// Over the unit cube, from `start`, for as long as `goes_on`.
void minimise(nlopt_algorithm algorithm, std::vector<double> start, const Objective& objective,
              const std::function<bool()>& goes_on) {
  const std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)> optimiser(
      nlopt_create(algorithm, static_cast<unsigned>(start.size())), nlopt_destroy);
  // No exception may pass through NLopt's C.
  std::exception_ptr failure;
  Objective guarded = [&](std::span<const double> places) {
    try {
      if (!failure && goes_on()) return objective(places);
    } catch (...) {
      failure = std::current_exception();
    }
    nlopt_force_stop(optimiser.get());
    return HUGE_VAL;
  };
  nlopt_set_min_objective(
      optimiser.get(),
      [](unsigned count, const double* places, double* /*gradient*/, void* opaque) {
        return (*static_cast<Objective*>(opaque))({places, count});
      },
      &guarded);
  nlopt_set_lower_bounds1(optimiser.get(), 0);
  nlopt_set_upper_bounds1(optimiser.get(), 1);
  nlopt_set_initial_step1(optimiser.get(), 0.15);
  nlopt_set_xtol_abs1(optimiser.get(), 0.005);
  double lowest = 0;
  nlopt_optimize(optimiser.get(), start.data(), &lowest);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

bool Candidate::can_compete(const Candidate& original, const TuningGoal& goal) const {
  constexpr double kLeastWork = 0.99;
  return error.empty() && cut_off == 0 &&
         (!leaves_work || goal.figure.starts_with("job.") || delivered >= kLeastWork * original.delivered);
}

Candidate Tuner::evaluate(std::vector<std::string> assignments, std::int64_t first_seed,
                          std::size_t seeds) const {
  Candidate candidate{std::move(assignments)};
  std::vector<ChildResult> results(seeds, {{}, {}, "it was interrupted"});
  const auto assignments_of = [&](std::size_t index) {
    std::vector<std::string> all = candidate.assignments;
    all.push_back(fmt::format("seed={}", first_seed + static_cast<std::int64_t>(index)));
    return all;
  };
  run_children(
      base_, {seeds, assignments_of,
              [&](std::size_t index, const ChildResult& result) { results[index] = result; }, longest_run_});

  std::set<std::string> figures{goal_.figure};
  for (const Requirement& requirement : goal_.requirements) figures.insert(requirement.figure);
  for (const ChildResult& result : results) {
    if (result.runs.empty()) return {candidate.assignments, {}, result.error};
    const Figures& run = result.runs.front();
    if (!run.ended_as_asked()) return {candidate.assignments, {}, run.text("reason")};
    for (const std::string& figure : figures) {
      const std::optional<FigureRange> range = run.range(figure);
      if (!range) return {candidate.assignments, {}, figure + " was not measured as a number"};
      candidate.samples[figure].ranges.push_back(*range);
    }
    bool is_decided = candidate.samples[goal_.figure].ranges.back().is_exact();
    for (const Requirement& requirement : goal_.requirements) {
      const FigureRange range = candidate.samples[requirement.figure].ranges.back();
      candidate.shortfall += requirement.shortfall(range);
      is_decided &= range.is_exact() || requirement.holds_throughout(range);
    }
    if (!is_decided) ++candidate.cut_off;
    candidate.leaves_work |= run.was_cut_off();
    candidate.delivered += run.number("totals.bytes_delivered").value_or(0);
  }
  return candidate;
}

double Tuner::cost(const Candidate& candidate) const {
  // Each of the four kinds has a band of its own.
  if (!candidate.error.empty()) return 4;
  if (!candidate.can_compete(original_, goal_))
    return 3 + 1 / (2 + candidate.delivered / std::max(original_.delivered, 1.0));
  if (candidate.shortfall > 0) return 2 + candidate.shortfall / (10 + candidate.shortfall);
  return std::atan((goal_.is_maximised ? -1 : 1) * candidate.samples.at(goal_.figure).bounds().least /
                   scale_);
}

Candidate Tuner::search(const std::vector<Knob>& knobs, std::size_t seeds, Budget budget,
                        const std::function<void(int, const Candidate&)>& on_better) {
  const auto began = std::chrono::steady_clock::now();
  const auto elapsed = [began] { return std::chrono::steady_clock::now() - began; };
  Candidate best = original_ = evaluate({}, 1, seeds);
  if (!best.error.empty()) throw RunError("the scenario as it is cannot be tuned from: " + best.error);
  on_better(0, best);
  const double usual = best.samples.at(goal_.figure).bounds().least;
  scale_ = usual > 0 ? usual : 1;
  longest_run_ = std::chrono::ceil<std::chrono::seconds>(10 * elapsed() + 5s);

  std::map<std::vector<std::string>, double> known;
  std::pair best_found{HUGE_VAL, std::vector<double>(knobs.size(), 0.5)};
  int asked = 0;
  const Objective objective = [&](std::span<const double> places) {
    std::vector<std::string> assignments(knobs.size());
    std::ranges::transform(knobs, places, assignments.begin(), &Knob::assignment);
    ++asked;
    if (known.contains(assignments)) return known.at(assignments);
    const Candidate candidate = evaluate(assignments, 1, seeds);
    const double own = known[assignments] = cost(candidate);
    if (own < best_found.first) best_found = {own, {places.begin(), places.end()}};
    if (own < cost(best) && candidate.can_compete(original_, goal_)) on_better(asked, best = candidate);
    return own;
  };
  for (const auto& stage : {std::pair(NLOPT_GN_DIRECT_L, 0.5), std::pair(NLOPT_LN_SBPLX, 1.0)}) {
    minimise(stage.first, best_found.second, objective, [&] {
      return asked < stage.second * budget.candidates && elapsed() < stage.second * budget.time &&
             !base_.must_stop();
    });
  }
  longest_run_ = {};
  return best;
}

}  // namespace sluice

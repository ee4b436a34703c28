#pragma once

#include "testbed/search/child_runs.hpp"
#include "testbed/search/estimate.hpp"
#include "testbed/search/tuning_problem.hpp"

namespace sluice {

struct TuningGoal {
  std::string figure;
  bool is_maximised;
  std::vector<Requirement> requirements;
};

/// Some settings, on some seeds.
struct Candidate {
  std::vector<std::string> assignments;
  std::map<std::string, SeedFigures> samples{};  ///< by figure
  std::string error{};                           ///< if some run failed, or lacks a figure
  double shortfall = 0;                          ///< against the requirements, over all seeds
  std::size_t cut_off = 0;   ///< runs that stopped before the goal's figure or a requirement was decided
  bool leaves_work = false;  ///< in any run
  double delivered = 0;      ///< bytes, over all seeds

  /// Whether it can be set against the scenario as it is, on the same seeds. Up to a limit, one that gets
  /// less done has fewer drops and pauses for that.
  [[nodiscard]] bool can_compete(const Candidate& original, const TuningGoal& goal) const;
};

/// Searches with NLopt: DIRECT-L over the whole range, and then Subplex around the best.
class Tuner {
 public:
  struct Budget {
    int candidates;
    std::chrono::duration<double> time;
  };

  Tuner(const SearchBase& base, TuningGoal goal) : base_(base), goal_(std::move(goal)) {}

  [[nodiscard]] Candidate evaluate(std::vector<std::string> assignments, std::int64_t first_seed,
                                   std::size_t seeds) const;

  /// The best on seeds from 1, which may be the scenario as it is. `on_better` hears of each new best.
  Candidate search(const std::vector<Knob>& knobs, std::size_t seeds, Budget budget,
                   const std::function<void(int tried, const Candidate&)>& on_better);

 private:
  /// Lower is better. Any that meets the requirements is below any that does not, and that below any that was
  /// cut off.
  [[nodiscard]] double cost(const Candidate& candidate) const;

  const SearchBase& base_;
  TuningGoal goal_;
  Candidate original_;
  double scale_ = 1;  // of the figure
  std::chrono::seconds longest_run_{};
};

}  // namespace sluice

// The tables [balance.NAME], [buffer_policy.NAME], [marking.NAME] and [logic.NAME].
#pragma once

#include "model/experiment.hpp"
#include "scenario/section.hpp"

namespace sluice {

class SwitchAlgorithms {
 public:
  /// Mistakes in the settings of an algorithm that is not chosen are reported too.
  explicit SwitchAlgorithms(const Section& root);

  /// Fills in `settings.algorithms`, for the names that `section` has left in it.
  void choose(SwitchSettings& settings, const Section& section);
  /// Refuses what the fabric's switches cannot do together.
  static void check(const Experiment& experiment, const Section& root);

  /// By the path of its table: the settings of each that has been chosen.
  [[nodiscard]] const std::map<std::string, Assignments>& chosen_tables() const { return chosen_tables_; }

 private:
  std::map<std::string, std::shared_ptr<SwitchAlgorithm>> by_path_;
  std::map<std::string, Assignments> chosen_tables_;
};

/// Gives every switch the switch parts of the controllers that the jobs use. Throws InputError.
void add_controllers_parts(Experiment& experiment, const Section& root);

}  // namespace sluice

// A run's figures by name, as [[expect]], sweeps and tuning ask for them.
#pragma once

#include "testbed/report/results.hpp"

namespace sluice {

/// Nothing unless the figure was measured, and is a number.
std::optional<double> number_of(const std::optional<Value>& figure);

/// A name is a dotted path into the run's summary, such as totals.drops or job.train.fct_us.p99. For each
/// kind of finding, finding.KIND counts them.
class Figures {
 public:
  explicit Figures(const RunResult& run);
  /// Of each run in what --json printed; of none if that is no summary.
  static std::vector<Figures> of_summary(const std::string& json);

  /// Nothing if the run did not measure it.
  [[nodiscard]] std::optional<Value> find(const std::string& name) const;

  [[nodiscard]] std::optional<double> number(const std::string& name) const { return number_of(find(name)); }
  /// Empty if it was not measured.
  [[nodiscard]] std::string text(const std::string& name) const {
    return find(name).value_or(Value{std::string()}).text();
  }
  /// Those that are measured numbers.
  [[nodiscard]] std::vector<std::string> numeric_names() const;
  /// Whether it completed or was interrupted, as by the run.limit that it was given.
  [[nodiscard]] bool ended_as_asked() const;

  /// Throws InputError, with the likely name, unless a run of the experiment could have this figure.
  static void require(const std::string& name, const Experiment& experiment);

 private:
  Figures() = default;

  std::map<std::string, std::optional<Value>> values_;
};

}  // namespace sluice

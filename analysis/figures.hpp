// A run's figures by name, as [[expect]], sweeps and tuning ask for them.
#pragma once

#include <cmath>

#include "analysis/results.hpp"

namespace sluice {

/// Nothing unless the figure was measured, and is a number.
std::optional<double> number_of(const std::optional<Value>& figure);

/// What is known of a figure, which is never below 0.
struct FigureRange {
  double least = 0;
  double most = HUGE_VAL;

  [[nodiscard]] bool is_exact() const { return least == most; }
};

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
  /// What it would be if the run had done all its work. Nothing if it is no number, or does not apply.
  [[nodiscard]] std::optional<FigureRange> range(const std::string& name) const;
  /// Empty if it was not measured.
  [[nodiscard]] std::string text(const std::string& name) const {
    return find(name).value_or(Value{std::string()}).text();
  }
  /// Those that are measured numbers.
  [[nodiscard]] std::vector<std::string> numeric_names() const;
  /// Of the jobs, each as job.NAME.
  [[nodiscard]] std::vector<std::string> jobs() const;
  /// Whether it completed or was interrupted, as by the run.limit that it was given.
  [[nodiscard]] bool ended_as_asked() const;
  /// Whether it left work undone.
  [[nodiscard]] bool was_cut_off() const { return was_cut_off_; }

 private:
  friend class FigureNames;

  Figures() = default;

  [[nodiscard]] FigureRange range_in_job(const std::string& job, const std::string& figure) const;

  std::map<std::string, std::optional<Value>> values_;
  std::map<std::string, bool, std::less<>> has_finished_;  // by job.NAME
  bool was_cut_off_ = false;
  bool is_steady_ = false;  // it was meant to be measured up to its limit, as run.warm_up says
};

/// The figures that a run of an experiment could have.
class FigureNames {
 public:
  explicit FigureNames(const Experiment& experiment);

  /// Throws InputError, with the likely name, unless this is one of them.
  void require(const std::string& name) const;

 private:
  [[nodiscard]] std::string closest_to(const std::string& name) const;

  std::set<std::string, std::less<>> of_run_;
  std::set<std::string, std::less<>> jobs_;    // each as job.NAME
  std::set<std::string, std::less<>> of_job_;  // with the first bucket of sizes for them all
  std::int64_t size_buckets_;
};

}  // namespace sluice

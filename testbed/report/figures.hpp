// A run's figures by name, as [[expect]] asks for them.
#pragma once

#include "testbed/report/results.hpp"

namespace sluice {

/// A name is a dotted path into the run's summary, such as totals.drops or job.train.fct_us.p99. For each
/// kind of finding, finding.KIND counts them.
class Figures {
 public:
  explicit Figures(const RunResult& run);

  /// Nothing if the run did not measure it.
  [[nodiscard]] std::optional<Value> find(const std::string& name) const;

  /// Throws InputError, with the likely name, unless a run of the experiment could have this figure.
  static void require(const std::string& name, const Experiment& experiment);

 private:
  std::map<std::string, std::optional<Value>> values_;
};

}  // namespace sluice

#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"

namespace sluice {

/// The variables of one algorithm in one node, at multiples of a period. It needs no timer, since they change
/// only in a call to the algorithm. When it is full, it drops every other instant and doubles the period.
struct VariableLog {
  struct Sampling {
    Time period = kNever;  ///< kNever takes no samples
    std::size_t most_samples = 0;
  };

  struct Sample {
    Time at;
    std::vector<double> values;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(at, values);
    }
  };

  std::vector<std::string> names{};  ///< such as "bolt.tokens"
  Sampling sampling{};
  std::vector<Sample> samples{};
  Time due_at = kNever;

  /// Before each call to the algorithm.
  template <class Traced>
  void sample(Time now, const Traced& traced) {
    if (now < due_at) return;
    Time& period = sampling.period;
    samples.push_back({now / period * period, traced.trace(now)});
    if (samples.size() > sampling.most_samples) {
      period *= 2;
      std::erase_if(samples, [&](const Sample& each) { return each.at % period != Time{}; });
    }
    due_at = (now / period + 1) * period;
  }

  template <class Component>
  static VariableLog of(const std::string& name, const Component& algorithm, Sampling sampling) {
    VariableLog log{.sampling = sampling};
    for (const auto& variable : algorithm.variables()) log.names.push_back(name + "." + variable.name);
    if (!log.names.empty() && sampling.period != kNever) log.due_at = {};
    return log;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(names, sampling, samples);
  }
};

}  // namespace sluice

#pragma once

#include <map>

#include "testbed/tester/test.hpp"

namespace sluice::tester {

/// Which frames were marked at which lengths of a queue, and the RED curve that explains that best.
class MarkingSamples {
 public:
  struct Fit {
    double kmin;
    double kmin_error;  ///< about two standard deviations
    /// The longest queue that left a frame unmarked. That is kmax, if the samples go beyond it.
    double top;
    double top_error;
    double top_share;    ///< the chance of a mark there
    double share_error;  ///< relative to that
    bool has_kmax;
  };

  void add(Bytes queue, bool is_marked);

  [[nodiscard]] std::int64_t marks() const { return marks_; }
  /// Of the lengths at which frames were marked.
  [[nodiscard]] double mean_marked_queue() const {
    return marked_bytes_ / static_cast<double>(std::max<std::int64_t>(marks_, 1));
  }

  /// There must be some marks.
  [[nodiscard]] Fit fit() const;
  /// The share that was marked, in percent, by the queue in KB.
  [[nodiscard]] Series shares(Bytes up_to) const;

 private:
  static constexpr Bytes kBin = 8;

  struct Counts {
    std::int64_t frames = 0;
    std::int64_t marks = 0;
  };

  void fit_ramp(Fit& fit, Bytes first_mark) const;

  std::map<Bytes, Counts> bins_;  // by their middle
  std::int64_t marks_ = 0;
  double marked_bytes_ = 0;
};

}  // namespace sluice::tester

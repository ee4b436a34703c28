#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"

namespace sluice {

/// Flow sizes, with straight lines between the points of a cumulative distribution, as in HPCC's generator.
class SizeDistribution {
 public:
  explicit SizeDistribution(Bytes only) : points_{{static_cast<double>(only), 1}} {}
  /// Throws InputError.
  static SizeDistribution read(const std::string& path);

  /// `share` is from 0, and below 1.
  [[nodiscard]] Bytes at(double share) const;
  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] const std::string& summary() const { return summary_; }

 private:
  struct Point {
    double size;
    double share;
  };

  std::vector<Point> points_;
  double mean_ = points_.front().size;
  std::string summary_;
};

}  // namespace sluice

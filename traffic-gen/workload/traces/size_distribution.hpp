#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"
#include "core/value.hpp"

namespace sluice {

/// Flow sizes, with straight lines between the points of a cumulative distribution, as in HPCC's generator.
class SizeDistribution {
 public:
  struct Point {
    double size;
    double share;
  };

  explicit SizeDistribution(Bytes only) : points_{{static_cast<double>(only), 1}} {}
  /// Neither sizes nor shares fall. The last share stands for all flows.
  explicit SizeDistribution(std::vector<Point> points);
  /// Throws InputError.
  static SizeDistribution read(const std::string& path);

  /// `share` is from 0, and below 1.
  [[nodiscard]] Bytes at(double share) const;
  [[nodiscard]] double mean() const { return mean_; }
  /// Of its file.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::vector<Point> points_;
  double mean_ = points_.front().size;
  std::vector<std::string> notes_;
};

namespace kind {

/// Such as [["1KB", 0], ["1MB", 1]].
struct SizePoints {
  static std::vector<SizeDistribution::Point> parse(const Value& value);
  static Value print(const std::vector<SizeDistribution::Point>& points);
  static std::string describe() {
    return R"(a list of [size, cumulative share], such as [["1KB", 0], ["10KB", 0.9], ["1MB", 1]])";
  }
};

}  // namespace kind

}  // namespace sluice

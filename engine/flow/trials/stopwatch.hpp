#pragma once

#include <tsl/robin_map.h>

#include <array>

#include "core/random.hpp"
#include "core/units.hpp"

namespace sluice::flow {

/// The time at which the slowest has done a share of its bytes is `fill + share * streaming`.
struct Timing {
  double fill;  ///< in picoseconds
  double streaming;
  bool is_exact;  ///< it ran to its end
};

/// Tells from the first part of a collective how long all of it takes. It notes when the last of its ranks or
/// hosts passes each of many even marks.
class Stopwatch {
 public:
  /// Of their bytes. With 1, the collective must run to its end.
  explicit Stopwatch(double share) : share_(share) {}

  void expect(std::uint64_t who, double bytes);
  void add(std::uint64_t who, double bytes, Time now);
  [[nodiscard]] bool has_seen_enough() const { return share_ < 1 && under_way_ == 0; }
  [[nodiscard]] Timing timing(Time end) const;

 private:
  static constexpr std::size_t kMarks = 192;

  struct Runner {
    double between_marks = 0;
    double bytes = 0;
    std::size_t marks = 0;
  };

  double share_;
  tsl::robin_map<std::uint64_t, Runner, MixedHash> runners_;
  std::size_t under_way_ = 0;
  std::array<double, kMarks> times_{};
};

}  // namespace sluice::flow

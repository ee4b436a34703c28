#include "engine/flow/trials/stopwatch.hpp"

#include <algorithm>

namespace sluice::flow {

void Stopwatch::expect(std::uint64_t who, double bytes) {
  if (bytes == 0) return;
  runners_[who].between_marks += bytes * share_ / kMarks;
  under_way_ = runners_.size();
}

void Stopwatch::add(std::uint64_t who, double bytes, Time now) {
  const auto found = runners_.find(who);
  if (found == runners_.end()) return;
  Runner& runner = found.value();
  runner.bytes += bytes;
  while (runner.marks < kMarks &&
         runner.bytes >= runner.between_marks * (static_cast<double>(runner.marks) + 0.5)) {
    times_[runner.marks++] = static_cast<double>(now.count());
    if (runner.marks == kMarks) --under_way_;
  }
}

/// Messages come in bursts, so the times form a staircase. Weights that fall to 0 at both ends keep a part of
/// a stair from tilting the line.
Timing Stopwatch::timing(Time end) const {
  constexpr std::size_t kFirst = kMarks / 4;
  constexpr double kMiddle = (kFirst + kMarks) / 2.0;
  double weights = 0;
  double mean = 0;
  double spread = 0;
  double slope = 0;
  for (std::size_t mark = kFirst; mark < kMarks; ++mark) {
    const double offset = static_cast<double>(mark) + 0.5 - kMiddle;
    const double fall = 1 - offset * offset / ((kMarks - kMiddle) * (kMarks - kMiddle));
    weights += fall * fall;
    mean += fall * fall * times_[mark];
    spread += fall * fall * offset * offset;
    slope += fall * fall * offset * times_[mark];
  }
  const double streaming = slope / spread * kMarks / share_;
  if (share_ < 1) return {mean / weights - slope / spread * kMiddle, streaming, false};
  const auto whole = static_cast<double>(end.count());
  return {whole - std::clamp(streaming, 0.0, whole), std::clamp(streaming, 0.0, whole), true};
}

}  // namespace sluice::flow

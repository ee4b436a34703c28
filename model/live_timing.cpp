#include "model/live_timing.hpp"

namespace sluice {
namespace {

double share(Time part, Time whole) { return whole > Time{} ? to_seconds(part) / to_seconds(whole) : 0; }

/// 1, 2, 5, 10, 20, ...
std::int64_t round_up_to_series(double value) {
  for (std::int64_t decade = 1;; decade *= 10) {
    for (const std::int64_t step : {1, 2, 5}) {
      if (static_cast<double>(decade * step) >= value) return decade * step;
    }
  }
}

}  // namespace

LiveTiming judge_timing(std::span<const LcoreTiming> lcores, double dilation, Time catch_up) {
  LiveTiming timing;
  double slowdown = 2;
  for (const LcoreTiming& lcore : lcores) {
    const auto gap_on_the_wall =
        static_cast<std::int64_t>(static_cast<double>(lcore.worst_gap.count()) * dilation);
    timing.worst_poll_gap = std::max(timing.worst_poll_gap, Time{gap_on_the_wall});
    timing.lost_share = std::max(timing.lost_share, share(lcore.lost, lcore.elapsed));
    timing.behind_share = std::max(timing.behind_share, share(lcore.behind, lcore.elapsed));
    timing.late_share =
        std::max(timing.late_share, static_cast<double>(lcore.late_frames) /
                                        static_cast<double>(std::max<std::int64_t>(lcore.frames, 1)));
    // Enough for the work to fill a third of the time, and for the other lcore to sit out the worst stall.
    slowdown = std::max({slowdown, 3 * share(lcore.working, lcore.elapsed - lcore.lost),
                         share(lcore.worst_gap, catch_up / 2)});
  }
  // A lagging lcore runs up to 28 us of the wall clock ahead of its partner.
  const double against_lateness = timing.late_share > LiveTiming::kMostLate ? share(28us, kLateFrame) : 0;
  timing.suggested_dilation = round_up_to_series(std::max(dilation * slowdown, against_lateness));
  return timing;
}

}  // namespace sluice

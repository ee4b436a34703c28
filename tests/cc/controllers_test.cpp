// Each expected figure is worked out here from the algorithm's published rule.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/algorithms.hpp"

namespace sluice::test {
namespace {

/// A flow at 100G with packets of 1000 B. With the base round trip of 12 us, its BDP is 150,000 B.
class Scripted {
 public:
  explicit Scripted(const std::string& name, const Given& given = {}, bool trims = false)
      : algorithm_(with_settings(make_algorithm(name), given)),
        controller_(algorithm_->start_flow({Rate::gbps(100), 12us, 1000, trims})) {}

  /// `ack` acknowledges all that was sent before the last one, and so ends a round trip.
  const Decision& round(Time now, Ack ack) {
    acknowledged_ = sent_ + 1;
    sent_ += 100'000;
    return within_round(now, ack);
  }

  const Decision& within_round(Time now, Ack ack) {
    ack.total_acknowledged = acknowledged_;
    ack.total_sent = sent_;
    controller_->on_ack(now, ack);
    return controller_->decision();
  }

  const Decision& lose(Time now, const Loss& loss) {
    controller_->on_loss(now, loss);
    return controller_->decision();
  }

 private:
  std::unique_ptr<Algorithm> algorithm_;
  std::unique_ptr<Controller> controller_;
  Bytes sent_ = 0;
  Bytes acknowledged_ = 0;
};

TEST(Timely, FollowsTheGradientBetweenItsThresholds) {
  Scripted flow("timely");
  EXPECT_EQ(flow.round({}, {.rtt = 60us}).rate_bps, 100e9);
  double rate = 100e9 * (1 - 0.8 * (0.875 * 10) / 20);
  EXPECT_NEAR(flow.round({}, {.rtt = 70us}).rate_bps, rate, 1);
  EXPECT_NEAR(flow.within_round({}, {.rtt = 400us}).rate_bps, rate, 1);
  rate *= 1 - 0.8 * (1 - 500.0 / 1000);
  EXPECT_NEAR(flow.round({}, {.rtt = 1000us}).rate_bps, rate, 1);
  for (const double step : {1e8, 1e8, 1e8, 1e8, 1e8, 5e8, 5e8})
    EXPECT_NEAR(flow.round({}, {.rtt = 49us}).rate_bps, rate += step, 1);
}

TEST(Dctcp, CutsOnceAWindowByHalfOfAlpha) {
  Scripted flow("dctcp");
  EXPECT_NEAR(flow.round({}, {.newly_acknowledged = 1000}).window_bytes, 300'000, 1e-6);
  EXPECT_NEAR(flow.within_round({}, {.newly_acknowledged = 1000, .marked = 1000}).window_bytes, 150'000,
              1e-6);
  EXPECT_NEAR(flow.within_round({}, {.newly_acknowledged = 1000, .marked = 1000}).window_bytes, 150'000,
              1e-6);
  EXPECT_NEAR(flow.round({}, {.newly_acknowledged = 5000}).window_bytes, 151'000, 1e-6);
  const double alpha = 15.0 / 16 + 2.0 / 8 / 16;
  const Decision& decision = flow.within_round({}, {.newly_acknowledged = 1000, .marked = 1000});
  EXPECT_NEAR(decision.window_bytes, 151'000 * (1 - alpha / 2), 1e-6);
  EXPECT_NEAR(decision.rate_bps, decision.window_bytes * 8 / 12e-6, 1);
}

TEST(Hpcc, ScalesToTheBusiestHopAndKeepsItsReferenceForARoundTrip) {
  Scripted flow("hpcc");
  // Over 12.8 us the first hop sends at half its rate, and the second at its full rate with a BDP queued. The
  // second's counters wrap.
  const std::array before{Hop{100e9, 0, 0, 0}, Hop{100e9, 150'000, (1U << 22U) - 1, (1U << 18U) - 1}};
  const std::array after{Hop{100e9, 0, 20'000, 625}, Hop{100e9, 200'000, 19'999, 1249}};
  const std::array later{Hop{100e9, 0, 40'000, 1250}, Hop{100e9, 0, 39'999, 2499}};
  flow.round({}, {.hops = before});
  const Decision& decision = flow.within_round({}, {.hops = after});
  EXPECT_NEAR(decision.rate_bps, 100e9 * 0.95 / 2 + 312.5e6, 1);
  EXPECT_NEAR(decision.window_bytes, decision.rate_bps / 8 * 12e-6, 1e-6);
  EXPECT_NEAR(flow.round({}, {.hops = later}).rate_bps, 100e9 * 0.95 + 312.5e6, 1);
}

TEST(Swift, CutsByTheExcessDelayAndPacesBelowOnePacket) {
  Scripted flow("swift", {{"base_target", "20us"}});
  EXPECT_NEAR(flow.round(1ms, {.rtt = 25us}).window_bytes, 250'000 * (1 - 0.8 * 5 / 25), 1e-6);
  EXPECT_NEAR(flow.round(1010us, {.rtt = 25us}).window_bytes, 210'000, 1e-6);
  EXPECT_NEAR(flow.round(1020us, {.newly_acknowledged = 21'000, .rtt = 19us}).window_bytes, 210'100, 1e-6);
  for (int halvings = 1; halvings < 9; ++halvings) flow.round(1ms + halvings * 2ms, {.rtt = 1ms});
  const Decision& decision = flow.round(100ms, {.rtt = 1ms});
  EXPECT_NEAR(decision.window_bytes, 210'100 / 512.0, 1e-6);
  EXPECT_NEAR(decision.rate_bps, 8 * decision.window_bytes / 1e-3, 1e-3);
}

TEST(PowerTcp, AnswersAQueuesLengthAndItsGrowth) {
  Scripted flow("powertcp");
  // In 12.8 us the link sends 160,000 B, and its queue grows by half of that, to 80,000 B.
  const std::array first{Hop{100e9, 0, 0, 0}};
  const std::array second{Hop{100e9, 80'000, 20'000, 1250}};
  EXPECT_EQ(flow.round({}, {.hops = first}).rate_bps, 100e9);
  const double power = 1.5 * (1 + 80'000 / 150'000.0);
  const double rate = 0.9 * (100e9 * 0.95 / power + 600e6) + 0.1 * 100e9;
  const Decision& decision = flow.round({}, {.hops = second});
  EXPECT_NEAR(decision.rate_bps, rate, 1);
  EXPECT_NEAR(decision.window_bytes, rate / 8 * 12e-6, 1e-3);
}

TEST(PowerTcp, ThetaReadsTheSameFromRoundTrips) {
  Scripted flow("powertcp", {{"flavour", "theta"}});
  flow.round(100us, {.rtt = 12us});
  const double power = (1 + 6.0 / 12) * 18 / 12;
  EXPECT_NEAR(flow.round(112us, {.rtt = 18us}).rate_bps, 0.7 * (100e9 * 1.05 / power + 600e6) + 0.3 * 100e9,
              1);
}

TEST(Nscc, ActsOnMarksAndDelayTogether) {
  Scripted flow("nscc", {{"delay_weight", "1"}}, true);  // the target is 9 us
  EXPECT_NEAR(flow.lose({}, {Loss::Signal::kTimeout, 25'000, 0}).window_bytes, 200'000, 1e-6);
  EXPECT_NEAR(flow.round(1us, {.newly_acknowledged = 1000, .rtt = 15us, .marked = 1000}).window_bytes,
              200'000, 1e-6);
  double window = 200'000 + 5 * 1000 * 9000 / 200'000.0;
  EXPECT_NEAR(flow.round(2us, {.newly_acknowledged = 9000, .rtt = 22us}).window_bytes, window, 1e-6);
  window += 4 * 1000 * 9000 * (9 - 3) / 12.0 / window;
  EXPECT_NEAR(flow.round(3us, {.newly_acknowledged = 9000, .rtt = 15us}).window_bytes, window, 1e-6);
  window = window * (1 - 0.8 * (12 - 9) / 12) + 0.15 * 1000;
  EXPECT_NEAR(flow.round(13us, {.newly_acknowledged = 1000, .rtt = 24us, .marked = 1000}).window_bytes,
              window, 1e-3);
}

TEST(Nscc, QuickAdaptTakesWhatGotThroughAndIgnoresWhatWasInFlight) {
  Scripted flow("nscc", {}, true);
  flow.round(1us, {.newly_acknowledged = 1000, .rtt = 12us});
  flow.round(5us, {.newly_acknowledged = 7000, .rtt = 30us, .marked = 1000});
  EXPECT_NEAR(flow.lose(6us, {Loss::Signal::kTrimmed, 1000, 50'000}).window_bytes, 224'000, 1e-6);
  EXPECT_EQ(flow.lose(23us, {Loss::Signal::kTrimmed, 1000, 2500}).window_bytes, 7000);
  for (const double window : {7000, 7000, 6000})
    EXPECT_EQ(flow.lose(24us, {Loss::Signal::kTrimmed, 1000, 0}).window_bytes, window);
}

}  // namespace
}  // namespace sluice::test

// Each expected rate is worked out here from the published rules, with alpha stepped period by period.
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "tests/support/algorithms.hpp"

namespace sluice {
namespace {

constexpr double kLine = 100e9;

/// One flow at 100G, with its timers run as a NIC would run them.
class Flow {
 public:
  explicit Flow(std::initializer_list<std::pair<const std::string, std::string>> given = {})
      : algorithm_(test::with_settings(make_algorithm("dcqcn"), given)) {
    controller_ = algorithm_->start_flow({Rate::gbps(100), 4us, 4096});
  }

  double rate_at(Time now) {
    while (controller_->decision().wake_at <= now) controller_->on_timer(controller_->decision().wake_at);
    return controller_->decision().rate_bps;
  }

  void cnp_at(Time now) {
    rate_at(now);
    controller_->on_cnp(now, 0);
  }

  Controller& controller() { return *controller_; }
  [[nodiscard]] const Algorithm& algorithm() const { return *algorithm_; }

 private:
  std::unique_ptr<Algorithm> algorithm_;
  std::unique_ptr<Controller> controller_;
};

TEST(DcqcnPaper, CutsAtOnceByTheOldAlphaAndRecoversHalfTheWayEachPeriod) {
  Flow flow{{"flavour", "paper"}};
  EXPECT_EQ(flow.rate_at(1ms), kLine);
  flow.cnp_at(1ms);
  EXPECT_EQ(flow.rate_at(1054us), 50e9);
  EXPECT_EQ(flow.rate_at(1055us), 75e9);
  EXPECT_EQ(flow.rate_at(1110us), 87.5e9);

  // Two periods without a CNP have decayed alpha twice.
  flow.cnp_at(1120us);
  const double cut = 87.5e9 * (1 - std::pow(255.0 / 256, 2) / 2);
  EXPECT_NEAR(flow.rate_at(1120us), cut, 1);
  // Four steps of fast recovery towards 87.5G; the fifth adds R_AI to the target first.
  const double after_four = 87.5e9 - (87.5e9 - cut) / 16;
  EXPECT_NEAR(flow.rate_at(1120us + 4 * 55us), after_four, 1);
  EXPECT_NEAR(flow.rate_at(1120us + 5 * 55us), (after_four + 87.54e9) / 2, 1);
}

TEST(DcqcnPaper, IncreasesFasterOnlyWhenTimerAndByteCounterBothPassF) {
  Flow flow{{"flavour", "paper"}, {"fast_recovery_steps", "1"}};
  flow.cnp_at(0us);
  flow.cnp_at(1us);  // the target is now 50G and the rate 25G
  double rate = 25e9;
  double target = 50e9;
  const auto step = [&](double raise) { return rate = (rate + (target += raise)) / 2; };
  step(40e6);
  EXPECT_NEAR(flow.rate_at(111us), step(40e6), 1);  // T = 2, BC = 0
  EXPECT_EQ(flow.controller().decision().wake_after_bytes, 10 * kMB);
  flow.controller().on_bytes_sent(112us, 10 * kMB);
  EXPECT_NEAR(flow.rate_at(112us), step(40e6), 1);  // T = 2, BC = 1
  flow.controller().on_bytes_sent(113us, 20 * kMB);
  EXPECT_NEAR(flow.rate_at(113us), step(200e6), 1);  // T = 2, BC = 2
}

TEST(DcqcnNs3, CutsOnTheMonitorGridAndKeepsItsTargetThroughBackToBackCuts) {
  Flow flow{{"flavour", "ns3"}};
  constexpr double kKeep = 255.0 / 256;
  flow.cnp_at(10us);
  EXPECT_EQ(flow.rate_at(13999ns), kLine);
  double alpha = std::pow(kKeep, 4);
  double rate = kLine * (1 - alpha / 2);
  EXPECT_NEAR(flow.rate_at(14us), rate, 1);

  flow.cnp_at(15500ns);
  flow.cnp_at(15600ns);
  alpha = (alpha * kKeep * kKeep + 1.0 / 256) * kKeep * kKeep;
  rate *= 1 - alpha / 2;
  EXPECT_NEAR(flow.rate_at(317us), rate, 1);
  EXPECT_NEAR(flow.rate_at(318us), (rate + kLine) / 2, 1);
}

TEST(DcqcnNs3, StepsScaleWithLineRate) {
  Flow flow{{"flavour", "ns3"}, {"g", "0"}};  // alpha stays 1
  flow.cnp_at(0us);
  EXPECT_EQ(flow.rate_at(304us), 75e9);
  flow.cnp_at(305us);  // after an increase, so the target follows the rate down
  EXPECT_EQ(flow.rate_at(308us), 37.5e9);
  EXPECT_EQ(flow.rate_at(608us), 56.25e9);
  const double additive = (56.25e9 + 75.02e9) / 2;
  EXPECT_NEAR(flow.rate_at(908us), additive, 1);
  EXPECT_NEAR(flow.rate_at(1208us), (additive + 75.22e9) / 2, 1);
}

TEST(DcqcnNvidia, StartsAt85PercentAndCutsOncePerMonitorPeriod) {
  Flow flow;
  flow.cnp_at(0us);
  EXPECT_EQ(flow.rate_at(3us), 85e9);
  const double rate = 85e9 * (1 - 1023.0 / 1024 * std::pow(1019.0 / 1024, 4) / 2);
  EXPECT_NEAR(flow.rate_at(4us), rate, 1);
  const double recovered = (rate + 85e9) / 2;
  EXPECT_NEAR(flow.rate_at(304us), recovered, 1);
  EXPECT_NEAR(flow.rate_at(604us), (recovered + 85.005e9) / 2, 1);
}

TEST(DcqcnNvidia, StopsAtItsFloorAndReleasesTheLimiterAtLineRate) {
  Flow flow;
  for (Time now{}; now < 400us; now += 4us) flow.cnp_at(now);
  EXPECT_EQ(flow.rate_at(500us), 1e6);
  EXPECT_EQ(flow.rate_at(2s), kLine);
  EXPECT_EQ(flow.controller().decision().wake_at, kNever);
  flow.cnp_at(2s);
  EXPECT_EQ(flow.rate_at(2s), 85e9);
}

TEST(Dcqcn, EachFlavourNamesItsCnpInterval) {
  EXPECT_EQ(Flow().algorithm().cnp_interval(), 4us);
  EXPECT_EQ((Flow{{"flavour", "paper"}}).algorithm().cnp_interval(), 50us);
  EXPECT_EQ((Flow{{"flavour", "ns3"}}).algorithm().cnp_interval(), 0us);
  EXPECT_EQ(make_algorithm("none")->cnp_interval(), std::nullopt);
}

}  // namespace
}  // namespace sluice

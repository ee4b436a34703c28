// Credits, QoS, partitions, storms and deadlock, on whole fabrics.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/bytes.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double kFullGoodput = 100.0 * 4096 / (4096 + 58 + 24);
constexpr Bytes kLargest = 4096 + 58 + 16 + 4;  // with a RETH and immediate data
constexpr Bytes kRoundTripBytes = 25'000;       // 100G for 2 us

constexpr const char* kOnCredit = R"(
topology.hosts = 5
switch.flow_control = "credit"
nic.cc = "none"
job = [{ name = "f", pattern = "flows", from = 1, size = "10MB" }])";

std::string lane_of(Bytes size) { return fmt::format("switch.lane_buffer={}B", size); }
double goodput(const RunResult& result, std::size_t job = 0) {
  return result.jobs.at(job).goodput_gbps.value();
}

TEST(CreditFlow, NeverDropsAtAnyBufferOfOneFrameOrMore) {
  for (const Bytes size : {kLargest, kLargest + 1, 2 * kLargest - 1, 3 * kLargest, kRoundTripBytes, kMB}) {
    const RunResult result = run(kOnCredit, {lane_of(size), "job.f.from=1-4", "job.f.size=1MB",
                                             "job.f.verify=true", "topology.kind=dumbbell"});
    EXPECT_EQ(result.status, Status::kCompleted) << size;
    EXPECT_EQ(result.totals.drops + result.totals.pause_frames + result.totals.nics.retransmits, 0) << size;
    EXPECT_LE(result.totals.queue_peak, 3 * (size + 64)) << size;
  }
  EXPECT_THAT([] { run(kOnCredit, {lane_of(kLargest - 1)}); },
              ThrowsMessage<InputError>(HasSubstr("cannot hold one frame")));
}

TEST(CreditFlow, ReachesLineRateAtARoundTripAndTwoFrames) {
  for (const auto& [link, in_flight, gbps] :
       {std::tuple("topology.delay=1us", kRoundTripBytes, 1.0),
        std::tuple("topology.delay=10us", 10 * kRoundTripBytes, 1.0),
        std::tuple("topology.host_rate=400Gbps", 4 * kRoundTripBytes, 4.0),
        std::tuple("topology.host_rate=10Gbps", kRoundTripBytes / 10, 0.1)}) {
    EXPECT_GT(goodput(run(kOnCredit, {link, lane_of(in_flight + 2 * kLargest), "job.f.size=100MB"})),
              0.99 * gbps * kFullGoodput)
        << link;
  }
}

TEST(CreditFlow, SlowsDownWherePfcWouldDrop) {
  // Three frames for each round trip, in which one frame and one report are also serialised.
  const double expected = 3 * 4096 * 8 / (2000 + (4178 + 84) * 0.08);
  EXPECT_NEAR(goodput(run(kOnCredit, {lane_of(3 * kLargest)})), expected, 0.02 * expected);
  const RunResult paused =
      run(kOnCredit,
          {"switch.flow_control=pfc", fmt::format("switch.headroom={}B", 3 * kLargest), "job.f.from=1-4"});
  EXPECT_GT(drops(paused, DropCause::kHeadroomOverflow), 0);
}

TEST(CreditFlow, RecoversFromLostReportsAndLostData) {
  const double clean = time_us(run(kOnCredit, {lane_of(kLargest), "job.f.size=1MB"}));
  int reports = 0;
  // With room for one frame, every report matters; the second and third to be lost are answers to its asking.
  const Tap lose_reports = [&](LinkEnd from, Time, const Frame& frame) {
    if (from.node != 5 || from.port != 1 || !parse_credit_report(frame.stored())) return true;
    ++reports;
    return reports < 10 || reports > 12;
  };
  const RunResult result = run(kOnCredit, {lane_of(kLargest), "job.f.size=1MB"}, {.tap = lose_reports});
  EXPECT_EQ(result.totals.nics.retransmits + result.totals.drops, 0);
  EXPECT_GT(time_us(result),
            clean + 2 * 5.3 - 2.4);  // two more askings, of which one round trip was due anyway
  EXPECT_LT(time_us(result), clean + 3 * 5.4 + 1);  // it asks every 2 x 33,348 B

  // Without healing, the lane's 9 frames of credit would be gone after 9 losses.
  const RunResult lossy = run(kOnCredit, {lane_of(40 * kKB), "topology.loss=1%", "nic.transport=rc-ooo"});
  EXPECT_EQ(lossy.status, Status::kCompleted);
  EXPECT_GT(lossy.totals.nics.retransmits, 20);
  EXPECT_EQ(drops(lossy, DropCause::kNoCredit), 0);
}

/// Two endless flows into host 0, in priorities 3 and 4.
constexpr const char* kTwoClasses = R"(
topology.hosts = 3
switch = { lossless = [3, 4], buffer = "2MB" }
nic.cc = "none"
run = { warm_up = "1ms", limit = "6ms" }
job = [{ name = "a", pattern = "flows", from = 1, size = "1GB" }, { name = "b", pattern = "flows", from = 2, size = "1GB", priority = 4 }])";

void expect_shares(const std::vector<std::string>& settings, double first, double second) {
  const RunResult result = run(kTwoClasses, settings);
  SCOPED_TRACE(fmt::format("{}", fmt::join(settings, " ")));
  EXPECT_NEAR(100 * result.jobs[0].steady_gbps.value() / kFullGoodput, first, 0.25);
  EXPECT_NEAR(100 * result.jobs[1].steady_gbps.value() / kFullGoodput, second, 0.25);
  EXPECT_EQ(result.totals.drops, 0);
}

TEST(Qos, WeightsOfThreeToOneGiveThreeQuarters) {
  expect_shares({"switch.weights=[1,1,1,3,1,1,1,1]"}, 75, 25);
  expect_shares({"switch.weights=[1,1,1,3,1,1,1,1]", "switch.flow_control=credit"}, 75, 25);
}

TEST(Qos, AGuaranteeHoldsEvenAgainstStrictPriority) {
  expect_shares({"switch.strict=[4]"}, 0, 100);
  expect_shares({"switch.strict=[4]", R"(switch.min_rates=[[3,"20Gbps"]])"}, 20, 80);
  expect_shares({R"(switch.min_rates=[[3,"70%"]])"}, 70, 30);
  expect_shares({R"(switch.min_rates=[[3,"20%"]])"}, 50, 50);
}

TEST(Qos, ACeilingHoldsEvenOnAnIdlePort) {
  expect_shares({R"(switch.max_rates=[[3,"30Gbps"]])"}, 30, 70);
  expect_shares({R"(switch.max_rates=[[3,"30%"],[4,"10%"]])"}, 30, 10);
  expect_shares({R"(switch.max_rates=[[3,"25%"]])", "switch.weights=[1,1,1,30,70,1,1,1]"}, 25, 75);
  expect_shares({R"(nic.max_rates=[[3,"15Gbps"]])", "job.b.from=1", "job.b.to=2"}, 15, 85);
  EXPECT_THAT([] { run(kTwoClasses, {R"(switch.min_rates=[[3,"60%"],[4,"50Gbps"]])"}); },
              ThrowsMessage<InputError>(HasSubstr("add up to 110Gbps")));
}

TEST(Qos, ArbitrationTablesShareByLane) {
  const std::string credit = "switch.flow_control=credit";
  // A frame takes just over 65 blocks, so a weight of 192 lasts for three and one of 64 for one.
  expect_shares({credit, "switch.arbitration.low=[[3,192],[4,64]]"}, 75, 25);
  expect_shares({credit, "switch.arbitration.low=[[3,64],[4,64],[3,64],[4,0]]"}, 66.7, 33.3);
  const std::string tables = "switch.arbitration={high=[[4,64]],low=[[3,64]]}";
  expect_shares({credit, tables}, 50, 50);
  expect_shares({credit, tables, "switch.arbitration.high_limit=4"}, 20, 80);
  expect_shares({credit, tables, "switch.arbitration.high_limit=255"}, 0, 100);
  expect_shares({credit, "switch.lanes=[0,0,0,1,2,0,6,7]", "switch.arbitration.low=[[1,64],[2,192]]"}, 25,
                75);
  const RunResult one_lane = run(kTwoClasses, {credit, "switch.lanes=[0,0,0,1,1,0,6,7]"});
  const auto& sent = port_between(one_lane, "switch0", "host0").counters.sent;
  EXPECT_GT(sent[1].frames, 0);
  EXPECT_EQ(sent[3].frames + sent[4].frames, 0);
}

TEST(Tenants, ReachOnlyTheirOwnPartition) {
  constexpr const char* kTenants = R"(
topology = { kind = "dumbbell", hosts = 6 }
nic = { retry_limit = 1, timeout = "50us" }
partition = [{ name = "red", hosts = "0", limited = "3,4" }, { name = "blue", key = 0x20, hosts = "1" }]
job = [{ name = "f", pattern = "flows", size = "100KB" }])";
  for (const auto& [from, to, works] :
       {std::tuple(3, 0, true), std::tuple(0, 4, true), std::tuple(2, 5, true), std::tuple(3, 4, false),
        std::tuple(1, 0, false), std::tuple(2, 0, false), std::tuple(0, 5, false)}) {
    const RunResult result =
        run(kTenants, {fmt::format("job.f.from={}", from), fmt::format("job.f.to={}", to)});
    EXPECT_EQ(result.status, works ? Status::kCompleted : Status::kFailed) << from << " to " << to;
    EXPECT_EQ(result.totals.nics.bytes_delivered, works ? 100'000 : 0);
    EXPECT_EQ(drops(result, DropCause::kPartition) == 0, works);
  }
  EXPECT_EQ(run(kTenants, {"partition=[{name='c',hosts='3,4'}]", "job.f.from=3", "job.f.to=4"}).status,
            Status::kCompleted);
  std::map<NodeId, unsigned> keys;
  run(kTenants, {"job.f.from=3"}, {.tap = [&](LinkEnd from, Time, const Frame& frame) {
        keys[from.node] = load_big_u16(frame.data() + 44);
        return true;
      }});
  EXPECT_EQ(keys[3], 0x0001);
  EXPECT_EQ(keys[0], 0x8001);
  EXPECT_EQ(run(kTenants, {"job.f.from=1", "job.f.partition=red"}).totals.nics.bytes_delivered, 0);
}

TEST(SlowReceiver, SetsThePaceWithoutLossUnderFlowControl) {
  for (const std::string mode : {"pfc", "credit", "none"}) {
    const RunResult result =
        run(kOnCredit, {"switch.flow_control=" + mode, "node.host0.nic.receive_rate=25Gbps"});
    EXPECT_EQ(result.totals.drops > 0, mode == "none");
    if (mode == "none") continue;
    EXPECT_NEAR(goodput(result), kFullGoodput / 4, 0.1);
    EXPECT_EQ(std::ranges::count(result.findings, "slow-receiver", &Finding::kind), 1);
  }
}

constexpr const char* kStorm = R"(
topology.hosts = 2
nic = { cc = "none", timeout = "8ms" }
event = [{ at = "100us", storm = "host0", duration = "5ms" }]
job = [{ name = "f", pattern = "flows", size = "10MB" }])";

TEST(Storm, HoldsItsPortForExactlyAsLongAsItLasts) {
  const double calm = time_us(run(kStorm, {"event.0.at=1s"}));
  EXPECT_NEAR(time_us(run(kStorm)), calm + 5000, 1);
  EXPECT_NEAR(time_us(run(kStorm, {"event=[{at='1ms',storm='host0',duration='1ms'}]"})), calm + 5000, 1);
  // The switch has credit for a buffer of 512 KiB, which takes 42 us to use up.
  EXPECT_NEAR(time_us(run(kStorm, {"switch.flow_control=credit"})), calm + 5000 - 21, 22);
}

TEST(Storm, TheWatchdogDetectsAndRestoresOnTime) {
  const auto until = [](const char* action, const char* limit) {
    return run(kStorm,
               {fmt::format(R"(switch.watchdog={{action="{}",detect="800us",restore="1600us"}})", action),
                fmt::format("run.limit={}", limit), "job.f.size=1GB"})
        .totals;
  };
  // It polls every 100 us. The first pause arrives just after 100 us, and the last just after 4,965 us.
  EXPECT_EQ(until("drop", "900us").storms, 0);
  EXPECT_EQ(until("drop", "900us").drops, 0);
  EXPECT_EQ(until("drop", "1001us").storms, 1);
  EXPECT_EQ(until("drop", "6500us").storms_ended, 0);
  const Totals dropped = until("drop", "6701us");
  EXPECT_EQ(dropped.storms_ended, 1);
  EXPECT_EQ(dropped.drops, dropped.drops_by_cause[static_cast<std::size_t>(DropCause::kWatchdog)]);
  EXPECT_NEAR(static_cast<double>(until("drop", "4ms").nics.bytes_delivered), 100 * kFullGoodput * 125, 2e4);
  EXPECT_NEAR(static_cast<double>(until("alert", "4ms").nics.bytes_delivered), 100 * kFullGoodput * 125, 2e4);
  EXPECT_EQ(until("alert", "4ms").drops, 0);
  EXPECT_NEAR(static_cast<double>(until("forward", "4ms").nics.bytes_delivered), 3100 * kFullGoodput * 125,
              2e4);
}

/// Five switches in a ring. Each flow has a short cut, until that fails and it must go two steps clockwise.
std::string ring_that_loses_its_chords() {
  std::string toml = R"(
nic.cc = "none"
switch.buffer = "1MB"
job = [{ name = "f", pattern = "flows", from = "0-4", to = [2, 3, 4, 0, 1], size = "4MB" }]
[topology]
kind = "custom"
hosts = 5
reroute_delay = 0
switches = ["s0", "s1", "s2", "s3", "s4"]
)";
  for (int at = 0; at < 5; ++at) {
    for (const std::string& peer :
         {fmt::format("host{}", at), fmt::format("s{}", (at + 1) % 5), fmt::format("s{}", (at + 2) % 5)})
      toml += fmt::format("[[topology.link]]\nbetween = ['s{}', '{}']\n", at, peer);
    toml += fmt::format("[[event]]\nat = '50us'\nlink = ['s{}', 's{}']\nstate = 'down'\n", at, (at + 2) % 5);
  }
  return toml;
}

TEST(Deadlocks, FollowFromReroutingAndNameTheirCycle) {
  const std::string ring = ring_that_loses_its_chords();
  for (const std::string mode : {"switch.flow_control=pfc", "switch.flow_control=credit"}) {
    const RunResult result = run(ring, {mode});
    ASSERT_EQ(result.status, Status::kDeadlock) << mode;
    EXPECT_EQ(result.deadlock.value().priority, 3);
    EXPECT_THAT(result.deadlock.value().cycle, ElementsAre("s0>s1", "s1>s2", "s2>s3", "s3>s4", "s4>s0"));
    EXPECT_EQ(all_figures(result), all_figures(run(ring, {mode}, {.window_divisor = 3})));
    EXPECT_EQ(run(ring, {mode, "event.3.state=up"}).status, Status::kCompleted);
  }
}

TEST(Deadlocks, AreNotDeclaredForAStormOrWhereSomethingWillEndThem) {
  for (const char* const rescue : {R"(switch.watchdog={action="drop",detect="2ms",restore="100us"})",
                                   R"(event=[{at="9ms",link=["s1","s2"],state="down"}])",
                                   R"(event=[{at="3ms",link=["s1","s2"],loss=1,duration="2ms"}])"})
    EXPECT_EQ(run(ring_that_loses_its_chords(), {rescue, "nic.retry_limit=200"}).status, Status::kCompleted)
        << rescue;
  EXPECT_EQ(
      run(kStorm, {"topology.kind=leaf-spine", "job.f.from=4-15", "switch.buffer=1MB", "job.f.size=1MB"})
          .status,
      Status::kCompleted);
}

TEST(Deadlocks, AreDeclaredWhenHelpWouldComeTooLate) {
  EXPECT_EQ(run(ring_that_loses_its_chords(), {R"(event=[{at="3s",link=["s1","s2"],state="down"}])"}).status,
            Status::kDeadlock);
}

TEST(Findings, ASwitchWithIdleHostsIsNotOversubscribedByThoseAlone) {
  const RunResult result = run(R"(
nic.cc = "none"
job = [{ pattern = "flows", from = 0, to = 2, size = "1MB" }]
[topology]
kind = "custom"
hosts = 3
switches = ["a", "b", "c"]
link = [{ between = ["host0", "a"] }, { between = ["host1", "b"] }, { between = ["host2", "c"] },
        { between = ["a", "b"] }, { between = ["b", "c"], rate = "25Gbps" }])");
  EXPECT_THAT(result.findings.at(0).text, HasSubstr("b>c had 4.0 times"));
}

TEST(PinnedRoutes, AreFollowedUntilTheirLinkFails) {
  constexpr const char* kPinned = R"(
topology = { kind = "leaf-spine", leaves = 2, spines = 3, hosts_per_leaf = 4, reroute_delay = 0 }
route = [{ switch = "leaf0", to = "host5", via = "spine2" }]
job = [{ name = "f", pattern = "flows", from = "0-3", to = "4-7", size = "40960B" }])";
  EXPECT_EQ(port_between(run(kPinned), "leaf0", "spine2").frames, 40);
  const RunResult failed = run(kPinned, {R"(event=[{link=["spine2","leaf0"],state="down"}])"});
  EXPECT_EQ(port_between(failed, "leaf0", "spine0").frames + port_between(failed, "leaf0", "spine1").frames,
            40);
  EXPECT_THAT([&] { run(kPinned, {R"(route=[{switch="spine2",to="leaf1",via="leaf0"}])"}); },
              ThrowsMessage<InputError>(HasSubstr("only in a loop")));
}

}  // namespace
}  // namespace sluice::test

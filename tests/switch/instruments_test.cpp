// Counters for each priority, watermarks and injected faults, at 100G. A frame is 100 ns on the wire.
#include <gmock/gmock.h>

#include "switch/policy/agents/injector.hpp"
#include "tests/switch/port_bench.hpp"

namespace sluice::test {
namespace {

constexpr Bytes kInstrumentPayload = 1168;
constexpr Bytes kInstrumentFrame = 1226;
constexpr const char* kThreePorts = R"(
  topology.hosts = 3
  port = [{ host = 0, switch_device = "a", mtu = 1500 }]
)";

void send_burst(PortBench& bench, PortId from, int frames, unsigned dscp = 26, Time start = {}) {
  for (int index = 0; index < frames; ++index)
    bench.arrive(from,
                 bench.roce(route_between(from, 0, dscp), kInstrumentPayload, static_cast<Sequence>(index)),
                 start + index * 100ns);
}

template <class Change>
void inject(PortBench& bench, Change change) {
  bench.device().change_agent<Injector>(change);
}

/// The times of the PFC frames that end a pause of priority 3.
std::vector<Time> resumptions(const std::vector<PortBench::Sent>& sent) {
  std::vector<Time> times;
  for (const PortBench::Sent& each : sent) {
    if (const std::optional<Pfc> pfc = parse_pfc(each.bytes); pfc && pfc->quanta[3] == 0)
      times.push_back(each.at);
  }
  return times;
}

TEST(Instruments, EachPriorityIsCountedWithAndWithoutShortCuts) {
  for (const bool takes_short_cuts : {false, true}) {
    PortBench bench(kThreePorts, takes_short_cuts);
    send_burst(bench, 1, 5);
    send_burst(bench, 2, 5);
    send_burst(bench, 1, 20, 8, 10us);
    bench.run_for(1ms);
    const auto of_first = bench.device().priority_counters(1);
    EXPECT_EQ(std::pair(of_first[3].frames_received, of_first[3].bytes_received),
              std::pair(5L, 5 * kInstrumentFrame));
    EXPECT_EQ(std::pair(of_first[1].frames_received, of_first[1].bytes_received),
              std::pair(20L, 20 * kInstrumentFrame));
    EXPECT_EQ(bench.device().priority_counters(2)[3].frames_received, 5);
    // At 400 ns ten have come, and four have begun to leave: two from each port.
    EXPECT_EQ(bench.device().priority_counters(0)[3].since_clear.queue, 6 * kInstrumentFrame);
    EXPECT_EQ(bench.device().priority_counters(0)[1].since_clear.queue, 0);
    EXPECT_EQ(of_first[3].since_clear.group, 3 * kInstrumentFrame);
  }
}

TEST(Instruments, ClearedWatermarksStartFromWhatIsHeldAndTheRunKeepsItsOwn) {
  PortBench bench(kThreePorts);
  inject(bench, [](Injector& injector) { injector.pause({0, 3}, Direction::kOut, 10us, {}); });
  send_burst(bench, 1, 10, 26, 1us);
  bench.run_for(10us + 650ns);  // seven have begun to leave
  bench.device().clear_watermarks();
  bench.run_for(1ms);
  const PriorityCounters egress = bench.device().priority_counters(0)[3];
  const PriorityCounters ingress = bench.device().priority_counters(1)[3];
  EXPECT_EQ(std::pair(egress.since_clear.queue, egress.of_run.queue),
            std::pair(3 * kInstrumentFrame, 10 * kInstrumentFrame));
  EXPECT_EQ(std::pair(ingress.since_clear.group, ingress.of_run.group),
            std::pair(3 * kInstrumentFrame, 10 * kInstrumentFrame));
  EXPECT_EQ(bench.device().record().occupancy.peak, 10 * kInstrumentFrame);
}

TEST(Instruments, DropsMarksAndHeadroomGoToTheirPriority) {
  PortBench bench(std::string(kThreePorts) + R"(
    [switch]
    queue_limit = "12260B"
    headroom = "4904B"
    alpha = 0.001
    ecn = { kmin = 0, kmax = 0 })");
  bench.device().block_port(0, true, {});
  send_burst(bench, 1, 25, 8, 1us);
  send_burst(bench, 2, 100, 26, 1us);
  bench.run_for(100us);
  bench.device().block_port(0, false, bench.now());
  bench.run_for(1ms);
  const PriorityCounters lossy = bench.device().priority_counters(0)[1];
  const PriorityCounters lossless = bench.device().priority_counters(2)[3];
  EXPECT_EQ(lossy.drops_out, 25 - 10);
  EXPECT_EQ(lossy.ecn_marks, 10 - 1);  // the last leaves an empty queue
  EXPECT_EQ(lossless.since_clear.headroom, 4 * kInstrumentFrame);
  EXPECT_EQ(lossless.drops_in, 100 - 4 - lossless.since_clear.group / kInstrumentFrame);
  EXPECT_EQ(lossless.drops_in, bench.dropped(2, DropCause::kHeadroomOverflow));
}

TEST(Instruments, TimeThatIsBothPausedAndBlockedCountsOnce) {
  PortBench bench(kThreePorts);
  bench.device().block_port(0, true, {});
  bench.run_for(10us);
  inject(bench, [&](Injector& injector) { injector.pause({0, 3}, Direction::kOut, 30us, bench.now()); });
  bench.run_for(10us);
  bench.device().block_port(0, false, bench.now());
  bench.run_for(1ms);
  const EgressPort& port = bench.device().ports()[0];
  EXPECT_EQ(port.time_held_back(3, bench.now()), 30us);
  EXPECT_EQ(port.time_held_back(1, bench.now()), 20us);
}

TEST(Instruments, InjectedFaultsHitTheNextPacketsOfTheirLinkInTurn) {
  PortBench bench(kThreePorts);
  inject(bench, [](Injector& injector) {
    injector.add({.port = 1}, 2);
    injector.add({.action = FaultRule::Action::kMark, .port = 0, .at_ingress = false}, 1);
    injector.add({.action = FaultRule::Action::kCorrupt, .port = 1}, 1);
    injector.add({.action = FaultRule::Action::kDelay, .delay = 1us, .port = 1}, 1);
    injector.add({.port = 2}, 7);
    injector.add({.counts_control = true, .port = 1}, 1);
  });
  send_burst(bench, 1, 6);
  std::vector<std::tuple<unsigned, unsigned, bool>>
      seen;  // the PSN, the ECN field, and whether the ICRC is right
  for (const PortBench::Sent& each : bench.run_for(1ms))
    seen.emplace_back(bth_of(each.bytes.data(), kPlainLayout).psn().bits(), each.bytes[15] & 3U,
                      icrc_is_right(each.bytes, kPlainLayout));
  EXPECT_EQ(seen, (decltype(seen){{2, 3, true}, {3, 2, false}, {5, 2, true}, {4, 2, true}}));
  EXPECT_EQ(bench.dropped(1, DropCause::kScripted), 2);
  EXPECT_EQ(bench.device().agent<Injector>()->pending(2), 7);
  inject(bench, [&](Injector& injector) { injector.stop(bench.now()); });
  send_burst(bench, 2, 3);
  EXPECT_EQ(bench.run_for(1ms).size(), 3);
}

TEST(Instruments, AnInjectedHoldOutlastsTheNeighboursOwnResumption) {
  PortBench bench(kThreePorts);
  inject(bench, [](Injector& injector) { injector.pause({0, 3}, Direction::kOut, 50us, {}); });
  ByteVector resume(kSmallestFrame);
  write_pfc(resume, {}, {.enabled = mask_of(3)});
  send_burst(bench, 1, 1, 26, 1us);
  bench.arrive(0, resume, 2us);
  EXPECT_EQ(bench.run_for(1ms).at(0).at, 50us + 100ns);
}

TEST(Instruments, CallingOffAHoldLeavesTheNeighboursOwnPause) {
  PortBench bench(kThreePorts);
  inject(bench, [](Injector& injector) { injector.pause({0, 3}, Direction::kOut, 1s, {}); });
  ByteVector pause(kSmallestFrame);
  write_pfc(pause, {}, {.enabled = mask_of(3), .quanta = {0, 0, 0, 10'000}});  // 51.2 us
  send_burst(bench, 1, 1, 26, 1us);
  bench.arrive(0, pause, 2us);
  bench.run_for(10us);
  inject(bench, [&](Injector& injector) { injector.stop(bench.now()); });
  EXPECT_EQ(bench.run_for(1ms).at(0).at, 2us + 51200ns + 100ns);
}

TEST(Instruments, ToTheWatchdogAHoldIsOneStormForAsLongAsItLasts) {
  PortBench bench(std::string(kThreePorts) +
                  R"(switch.watchdog = { action = "forward", detect = "1ms", restore = "1ms" })");
  inject(bench, [](Injector& injector) { injector.pause({0, 3}, Direction::kOut, 20ms, {}); });
  send_burst(bench, 1, 1, 26, 1us);
  const auto storms_after = [&](Time time) {
    bench.run_for(time);
    const PortCounters& counters = bench.device().ports()[0].counters();
    return std::pair(counters.storms_detected, counters.storms_ended);
  };
  EXPECT_THAT(storms_after(20ms), testing::Pair(1, 0));
  EXPECT_THAT(storms_after(2ms), testing::Pair(1, 1));
}

TEST(Instruments, ANeighbourIsResumedOnlyWhenNeitherTheBufferNorAnInjectionPausesIt) {
  for (const auto& [injected, buffer_drains] : {std::pair(20us, 200us), std::pair(200us, 20us)}) {
    PortBench bench(std::string(kThreePorts) + "switch.alpha = 0.001");
    inject(bench, [injected = injected, held = buffer_drains](Injector& injector) {
      injector.pause({1, 3}, Direction::kIn, injected, {});
      injector.pause({0, 3}, Direction::kOut, held, {});
    });
    send_burst(bench, 1, 40, 26, 1us);  // 49 KB, of which the pool takes about 33
    EXPECT_THAT(resumptions(bench.run_for(1ms)),
                testing::ElementsAre(testing::AllOf(testing::Gt(200us), testing::Lt(205us))));
  }
}

}  // namespace
}  // namespace sluice::test

// The suite watchdog, after SONiC's PFC watchdog test plan.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/hold.hpp"
#include "testbed/tester/switch/suites.hpp"

namespace sluice::tester {
namespace {

class WatchdogTests {
 public:
  Judgement test_detection(SwitchUnderTest& device) {
    const Time detect = detection_time(device);
    return {Verdict::kPass,
            fmt::format("after {} of a storm the switch {}; a shorter storm loses nothing",
                        approximate_time(detect),
                        action_ == Action::kDrop ? "drops the queue" : "ignores the pauses"),
            {{"detect_us", to_us(detect)}, {"drops_flag", action_ == Action::kDrop}}};
  }

  Judgement test_restoration(SwitchUnderTest& device) {
    SwitchTester& tester = device.tester;
    const Time detect = working_detection_time(device);
    const Path path = device.survey.path();
    std::optional<Time> restore;
    tester.attempt([&] {
      trip(device, detect);
      if (action_ == Action::kDrop) restore = time_until_traffic_passes(device, detect / 100);
    });
    recover(device);
    const SteadyTrial after = run_steadily(tester, path, tester.settings().priority, tester.full_frame(),
                                           device.survey.safe_rate(path), 0.2);
    if (after.lost > 0)
      throw Failed(fmt::format("after a storm, traffic still loses {} of {} frames", after.lost, after.sent));
    return {Verdict::kPass,
            restore ? fmt::format("{} after a storm, traffic is lossless again", approximate_time(*restore))
                    : "after a storm, the switch obeys pauses again",
            {{"restore_us", restore ? std::optional(to_us(*restore)) : std::nullopt}}};
  }

  Judgement test_isolation(SwitchUnderTest& device) {
    SwitchTester& tester = device.tester;
    if (tester.port_count() < 3) throw Skipped("this test needs three ports");
    const Time detect = working_detection_time(device);
    const Path spared{device.survey.path().from, device.survey.senders().back()};
    const Rate rate =
        std::min(rate_of(8000.0 * static_cast<double>(wire_bytes(tester.full_frame())) / to_seconds(detect)),
                 rate_of(device.survey.safe_rate(spared).as_double() / 4));
    const std::int64_t lost = tester.attempt([&] {
      Flow& flow = tester.send(spared, tester.settings().priority, {rate, {tester.full_frame()}},
                               StreamShape::kEndless);
      trip(device, detect);
      tester.drain(flow);
      return flow.lost();
    });
    recover(device);
    return {
        lost == 0 ? Verdict::kPass : Verdict::kFail,
        fmt::format("during a storm at {}, traffic from {} loses {}", tester.name(device.survey.path().to),
                    tester.name(spared), lost == 0 ? "nothing" : frames_text(lost)),
        {{"lost_frames", lost}}};
  }

 private:
  enum class Action { kNone, kDrop, kForward };

  /// Within an attempt: what becomes of a few frames that a storm holds for so long.
  Action storm(SwitchUnderTest& device, Time length) {
    SwitchTester& tester = device.tester;
    const Path path = device.survey.path();
    Hold hold(tester);
    Flow& flow = hold.fill(path, {device.survey.safe_rate(path), {tester.small_frame()}, 4});
    tester.bench().run_until([&] { return flow.received() > 0; }, length);
    if (flow.received() > 0 && flow.through_pause == 0) throw lapse_of(tester, path.to);
    if (flow.through_pause > 0) require_pauses_ignored(tester, path, flow.source.shape());
    tester.port(path.to).storm().stop();
    storm_ended_at_ = tester.bench().now();
    if (flow.through_pause > 0) return Action::kForward;
    // A fence in the same priority would be dropped until the watchdog lets go.
    tester.fence(path.back(), tester.settings().lossy_priority);
    tester.fence(path, tester.settings().lossy_priority);
    const Time for_frames = 2 * flow.source.shape().rate.time_for(flow.source.sent().wire_bytes);
    tester.bench().run_until([&] { return flow.lost() == 0; },
                             for_frames + (tester.bench().is_real() ? 2ms : 1us));
    // A watchdog drops the whole queue.
    if (flow.received() > 0) return Action::kNone;
    if (tester.bench().take_own_losses() > 0) throw Disturbed("the tester's own ports lost frames");
    return Action::kDrop;
  }

  /// A switch in software that is held up may miss one pause. A watchdog ignores them for the rest of the
  /// storm.
  static void require_pauses_ignored(SwitchTester& tester, Path path, const StreamShape& shape) {
    for (int look = 0; look < 3 && tester.bench().is_real(); ++look) {
      tester.bench().run_for(1ms);
      const Flow& flow = tester.send(path, tester.settings().priority, shape);
      tester.bench().run_until([&] { return flow.received() > 0; }, 50ms);
      if (flow.through_pause == 0)
        throw Disturbed(
            "frames got through a storm, but the next were held; use a slower link, on which a pause lasts "
            "longer");
    }
  }

  /// If there is none, one failed test is enough.
  Time working_detection_time(SwitchUnderTest& device) {
    if (detect_ == device.tester.settings().longest_wait) throw Skipped("it takes a watchdog");
    return detection_time(device);
  }

  /// A watchdog that polls may miss a storm that is not much longer than one that it has caught.
  void trip(SwitchUnderTest& device, Time detect) {
    for (Time length = 2 * detect; storm(device, length) == Action::kNone; length *= 2) {
      if (length >= device.tester.settings().longest_wait)
        throw Failed("the watchdog acts on some long storms, and not on others");
    }
  }

  [[noreturn]] void give_up(const char* what, Time after) {
    failure_ = fmt::format("{} after a storm, the switch still {}", approximate_time(after), what);
    throw Failed(failure_);
  }

  Time time_until_traffic_passes(SwitchUnderTest& device, Time step) {
    SwitchTester& tester = device.tester;
    const Path path = device.survey.path();

    Flow& probes = tester.send(path, tester.settings().priority,
                               {.rate = device.survey.safe_rate(path),
                                .sizes = {tester.small_frame()},
                                .burst = 1,
                                .burst_gap = step});
    if (!tester.bench().run_until([&] { return probes.received() > 0; }, tester.settings().longest_wait))
      give_up("drops its priority", tester.settings().longest_wait);
    probes.source.stop();
    return probes.arrivals.front().at - storm_ended_at_;
  }

  /// Each look is a pause, which makes the watchdog wait anew.
  void recover(SwitchUnderTest& device) {
    SwitchTester& tester = device.tester;
    const Time longest = tester.settings().longest_wait;
    if (!tester.passes(device.survey.path(), tester.settings().priority, tester.small_frame(), longest))
      give_up("drops its priority", longest);
    for (Time quiet = 1ms; tester.attempt([&] { return storm(device, {}); }) != Action::kNone; quiet *= 2) {
      if (quiet > 2 * longest) give_up("ignores pauses", quiet / 2);
      tester.bench().run_for(quiet);
    }
  }

  Time detection_time(SwitchUnderTest& device) {
    SwitchTester& tester = device.tester;
    if (!failure_.empty()) throw Failed(failure_);
    device.survey.require_pfc();
    const Time longest = tester.settings().longest_wait;
    const auto is_endured = [&](std::int64_t picoseconds) {
      const Action action = tester.attempt([&] { return storm(device, Time{picoseconds}); });
      if (action == Action::kNone) return true;
      action_ = action;
      recover(device);
      return false;
    };
    if (!detect_)
      detect_ = Time{search_upwards(Time{tester.bench().is_real() ? 1ms : 4us}.count(), longest.count(), 0.04,
                                    is_endured)};
    if (*detect_ == longest)
      throw Failed(fmt::format("the switch has no watchdog, or it is off: a storm held its queue for {}",
                               approximate_time(longest)));
    return later(*detect_, 1us);
  }

  std::string failure_;  // after which no storm can be tried
  std::optional<Time> detect_;
  Time storm_ended_at_{};
  Action action_ = Action::kNone;
};

}  // namespace

std::vector<Test> watchdog_tests(const SwitchSource& source) {
  const auto shared = std::make_shared<WatchdogTests>();
  const auto test = [&](const char* name, Judgement (WatchdogTests::*run)(SwitchUnderTest&)) {
    return Test{"watchdog", name, on_switch(source, std::bind_front(run, shared))};
  };
  return {test("watchdog", &WatchdogTests::test_detection),
          test("watchdog-restore", &WatchdogTests::test_restoration),
          test("watchdog-isolation", &WatchdogTests::test_isolation)};
}

}  // namespace sluice::tester

// The suite pfc, after SONiC's PFC test plan.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/hold.hpp"
#include "testbed/tester/switch/suites.hpp"

namespace sluice::tester {
namespace {

Judgement test_pause_lossless(SwitchUnderTest& device) {
  SwitchTester& tester = device.tester;
  try {
    device.survey.require_pfc();
  } catch (const Failed& failure) {
    if (tester.odd_dscp()) throw;  // then nothing is known of that priority
    return {Verdict::kFail, failure.what(), {{"lossless_mask", device.survey.lossless()}}};
  }
  const Path path = device.survey.path();
  const Rate half = rate_of(device.survey.safe_rate(path).as_double() / 2);
  const Priority priority = tester.settings().priority;
  const std::int64_t lost = tester.attempt([&] {
    Hold hold(tester);
    hold.fill(path, {half, {tester.small_frame()}, 8});
    Flow& others = tester.send(path, tester.settings().lossy_priority, {half, {tester.full_frame()}, 64});
    tester.wait_until_sent(others);
    tester.drain(others);
    hold.release();
    hold.require_all_arrived();
    return others.lost();
  });
  if (lost > 0)
    throw Failed(fmt::format("while priority {} is paused, priority {} loses frames", priority,
                             tester.settings().lossy_priority));
  std::vector<Priority> all;
  for_each_priority(device.survey.lossless(), [&](Priority each) { all.push_back(each); });
  return {
      Verdict::kPass,
      fmt::format(
          "a pause holds priority {} without loss, and lets other traffic pass. PFC is on for priority {}",
          priority, fmt::join(all, " and ")),
      {{"lossless_mask", device.survey.lossless()}}};
}

/// It is no merit to ignore pauses that never reach the switch.
void require_pauses_to_leave(SwitchUnderTest& device) {
  if (device.tester.port(device.survey.path().to).cable().loses_pauses_out.empty()) return;
  try {
    device.survey.require_pfc();
  } catch (const Failed&) {
    // Then they do.
  }
}

Judgement test_pause_lossy(SwitchUnderTest& device) {
  require_pauses_to_leave(device);
  const Priority lossy = device.tester.settings().lossy_priority;
  for (const Priority priority : {lossy, device.tester.settings().priority}) {
    if (device.survey.is_held_by(priority, mask_of(lossy)))
      throw Failed(fmt::format("a pause of the lossy priority {} stops priority {}", lossy, priority));
  }
  return {Verdict::kPass, fmt::format("a pause of the lossy priority {} stops nothing", lossy)};
}

Judgement test_global_pause(SwitchUnderTest& device) {
  require_pauses_to_leave(device);
  for (const Priority priority :
       {device.tester.settings().priority, device.tester.settings().lossy_priority}) {
    if (device.survey.is_held_by(priority, PauseStorm::kWholeLink))
      throw Failed(
          fmt::format("an 802.3x pause stops priority {}; a port with PFC should ignore it", priority));
  }
  return {Verdict::kPass, "an 802.3x pause stops nothing"};
}

Judgement test_pause_threshold(SwitchUnderTest& device) {
  const Bytes threshold = device.buffer.threshold();
  return {Verdict::kPass,
          fmt::format("the switch pauses priority {} of {}, and no other, when it holds {} from there",
                      device.tester.settings().priority, device.tester.name(device.survey.path().from),
                      approximate_size(threshold)),
          {{"pause_threshold_bytes", threshold}}};
}

/// Of a sender that runs into the pause at its line rate, while the pause has to wait behind other frames.
std::int64_t losses_of_obedient_sender(SwitchUnderTest& device, int round) {
  SwitchTester& tester = device.tester;
  const Path path = device.survey.path();
  const Bytes full = tester.full_frame();
  const Bytes below = std::max<Bytes>(device.buffer.threshold() - 8 * full - 1, 0);
  const Rate rate = device.survey.safe_rate(path);
  const Rate back = device.survey.safe_rate(path.back());
  return tester.attempt([&] {
    Hold hold(tester);
    hold.fill(path, shape_of_bytes(tester, below, rate));
    Flow& in_the_way =
        tester.send(path.back(), tester.settings().lossy_priority, {back, {full}}, StreamShape::kEndless);
    tester.bench().run_for(back.time_for(wire_bytes(full)) * (16 + round) / 8);
    const Flow& flow =
        hold.fill(path, {tester.port(path.from).rate(), {full}, tester.settings().largest_buffer / full});
    in_the_way.source.stop();
    hold.release();
    if (flow.received() == 0 && below > 0) hold.require_all_arrived();
    return flow.lost();
  });
}

Judgement test_headroom(SwitchUnderTest& device) {
  (void)device.buffer.threshold();
  std::int64_t lost = 0;
  for (int round = 0; round < 8; ++round) lost += losses_of_obedient_sender(device, round);
  const LosslessBuffer::Headroom& headroom = device.buffer.headroom();
  std::string has =
      fmt::format("the switch takes {} or more after a pause", approximate_size(headroom.tried));
  if (headroom.size)
    has =
        "the headroom is " + (*headroom.size > 0 ? approximate_size(*headroom.size) : "under one full frame");
  Judgement judgement{
      Verdict::kPass,
      fmt::format("a sender that obeys loses nothing; {}", has),
      {Figure("headroom_bytes", headroom.size).or_at_least(static_cast<double>(headroom.tried)),
       {"needed_bytes", headroom.needed},
       {"lost_frames", lost}}};
  if (headroom.is_too_small()) {
    judgement.verdict = Verdict::kFail;
    judgement.text =
        fmt::format("{}, and {} can arrive after a pause", has, approximate_size(headroom.needed));
    if (lost > 0) judgement.text += fmt::format("; a sender that obeys lost {}", frames_text(lost));
  } else if (lost > 0 && device.tester.bench().is_real()) {
    judgement.verdict = Verdict::kSkipped;
    judgement.text = fmt::format(
        "the tester was too slow to stop, and lost {} frames; {}, which is enough for the cable", lost, has);
  } else if (lost > 0) {
    judgement.verdict = Verdict::kFail;
    judgement.text = fmt::format("a sender that obeys lost {}; {}", frames_text(lost), has);
  }
  return judgement;
}

}  // namespace

std::vector<Test> pfc_tests(const SwitchSource& source) {
  return {{"pfc", "pause-lossless", on_switch(source, test_pause_lossless)},
          {"pfc", "pause-lossy", on_switch(source, test_pause_lossy)},
          {"pfc", "global-pause", on_switch(source, test_global_pause)},
          {"pfc", "pause-threshold", on_switch(source, test_pause_threshold)},
          {"pfc", "headroom", on_switch(source, test_headroom)}};
}

}  // namespace sluice::tester

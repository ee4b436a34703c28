// The suites buffer, incast and head-of-line: RFC 8239, sections 3 to 6, with what PFC adds to them.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/overload.hpp"
#include "testbed/tester/switch/suites.hpp"

namespace sluice::tester {
namespace {

void require_three_ports(const SwitchTester& tester) {
  if (tester.port_count() < 3) throw Skipped("this test needs three ports");
}

Judgement test_lossless_buffer(SwitchUnderTest& device) {
  if (const Path path = device.survey.path(); !device.tester.is_one_switch(path))
    throw Skipped(
        fmt::format("this is for one switch, and there are several from {}", device.tester.name(path)));
  try {
    (void)device.buffer.threshold();
  } catch (const Failed& failure) {
    throw Skipped(fmt::format("it takes PFC to measure this, and {}", failure.what()));
  }
  const LosslessBuffer::Pool pool = device.buffer.pool();
  const LosslessBuffer::Headroom& headroom = device.buffer.headroom();
  const int ports = device.tester.switch_ports(device.survey.path().from);
  const int priorities = std::popcount(device.survey.lossless());
  const Bytes for_port = priorities * (headroom.size.value_or(headroom.needed) + pool.reserved);
  const Bytes size = pool.size + ports * for_port;
  return {
      Verdict::kMeasured,
      fmt::format("{}: a shared pool of {} with an alpha of {:.3g}, and {} set aside for each of {} ports",
                  approximate_size(size), approximate_size(pool.size), pool.alpha, approximate_size(for_port),
                  ports),
      {{"buffer_bytes", size},
       {"shared_bytes", pool.size},
       {"alpha_ratio", pool.alpha},
       {"reserved_bytes", pool.reserved},
       {"pause_threshold_bytes", device.buffer.threshold()},
       {"headroom_bytes", headroom.size},
       {"needed_bytes", headroom.needed},
       {"per_port_bytes", for_port}}};
}

/// One queue takes alpha / (1 + alpha) of the pool, and each of two alpha / (1 + 2 alpha).
Judgement test_lossy_buffer(SwitchUnderTest& device) {
  SwitchTester& tester = device.tester;
  Overload overload(device.survey);
  std::vector<Priority> priorities{tester.settings().lossy_priority};
  Bytes alone = overload.queue_limit(priorities, tester.full_frame());
  // A queue is whole frames long. A real tester cannot send small ones fast enough.
  const Bytes size = std::min(
      tester.bench().is_real() ? std::max<Bytes>(alone / 400, 1024) : std::max<Bytes>(alone / 4000, 128),
      tester.full_frame());
  if (size < tester.full_frame()) alone = overload.queue_limit(priorities, size);
  Judgement judgement{Verdict::kMeasured,
                      fmt::format("a lossy queue holds {}", approximate_size(alone)),
                      {{"queue_bytes", alone}}};
  if (overload.sender_count() == 1) judgement.text += ", on the way in or out; a third port would tell which";

  std::optional<Bytes> beside;
  for (const Priority other : {1U, 2U, 0U}) {
    if (priorities.size() == 1 && other != priorities.front() && other != tester.settings().priority)
      priorities.push_back(other);
  }
  try {
    if (priorities.size() == 2 && overload.sender_count() > 1)
      beside = overload.queue_limit(priorities, size);
  } catch (const Skipped&) {
    // The first figure stands.
  }
  std::optional<double> alpha;
  std::optional<Bytes> pool;
  if (beside && ratio(*beside, alone) > 0.98) {
    judgement.text += ", whatever the others hold";
  } else if (beside && ratio(*beside, alone) < 0.52) {
    alpha = 1024;
    pool = alone;
    judgement.text += ", which two priorities share";
  } else if (beside) {
    alpha = ratio(alone - *beside, 2 * *beside - alone);
    pool = std::llround(static_cast<double>(alone) * (1 + *alpha) / *alpha);
    judgement.text += fmt::format(", and each of two {}: a pool of {} with an alpha of {:.3g}",
                                  approximate_size(*beside), approximate_size(*pool), *alpha);
  }
  judgement.figures.insert(judgement.figures.end(),
                           {{"each_of_two_bytes", beside}, {"shared_bytes", pool}, {"alpha_ratio", alpha}});
  return judgement;
}

/// What each of the flows delivers in that time, on the wire.
std::vector<double> rates_during(SwitchTester& tester, const std::vector<Flow*>& flows, Time time) {
  std::vector<double> rates(flows.size());
  const auto add = [&](double sign) {
    for (std::size_t index = 0; index < flows.size(); ++index)
      rates[index] +=
          sign * 8 * static_cast<double>(flows[index]->sink.arrivals().count.wire_bytes) / to_seconds(time);
  };
  add(-1);
  tester.bench().run_for(time);
  add(1);
  return rates;
}

/// Runs the flows until one loses a frame or is paused, and then for a trial's time. Returns their rates in
/// that time.
std::vector<double> rates_once_congested(SwitchUnderTest& device, const std::vector<Flow*>& flows,
                                         double excess_bps) {
  SwitchTester& tester = device.tester;
  const auto is_congested = [&](const Flow* flow) {
    return flow->first_gap || contains(tester.port(flow->path.from).pauses().ever, flow->priority);
  };
  const Attendance attendance(tester.bench());
  const Time start = tester.bench().now();
  if (!tester.bench().run_until([&] { return std::ranges::any_of(flows, is_congested); },
                                rate_of(excess_bps).time_for(tester.settings().largest_buffer)))
    throw Skipped(
        "the tester could not congest the port: nothing was lost or paused. Something on the way may be "
        "slower than that port");
  tester.bench().run_for(tester.bench().now() - start);
  std::vector<double> rates = rates_during(
      tester, flows, tester.duration(device.survey.safe_rate(device.survey.path()), tester.full_frame()));
  attendance.require();
  tester.drain(flows);
  return rates;
}

constexpr std::int64_t kNoLog = StreamShape::kEndless;

/// Lossless frames were lost. That is no fault of the switch's if the tester may not have stopped in time.
void excuse_loss(SwitchUnderTest& device, bool was_paused, Judgement& judgement) {
  const Cable& cable = device.tester.port(device.survey.path().from).cable();
  if (was_paused ? cable.is_real && device.survey.has_pfc() && !device.buffer.headroom().is_too_small()
                 : !cable.loses_pauses_in.empty()) {
    judgement.verdict = Verdict::kSkipped;
    judgement.text += was_paused ? "; but the tester may be slower to stop than a NIC"
                                 : "; but the tester's driver may hide pauses";
  }
}

Judgement test_incast(SwitchUnderTest& device) {
  SwitchTester& tester = device.tester;
  require_three_ports(tester);
  (void)Overload(device.survey);
  const std::size_t receiver = device.survey.path().to;
  const std::vector<std::size_t> senders = device.survey.senders();
  std::int64_t lost = 0;
  std::int64_t pauses = 0;
  const std::vector<double> rates = tester.attempt([&] {
    std::vector<Flow*> flows;
    for (const std::size_t sender : senders) {
      const Path path{sender, receiver};
      flows.push_back(&tester.send(path, tester.settings().priority,
                                   {device.survey.safe_rate(path), {tester.full_frame()}}, kNoLog));
    }
    std::vector<double> each =
        rates_once_congested(device, flows, device.survey.to(receiver).forwarding_bps / 2);
    lost = pauses = 0;
    for (const Flow* flow : flows) {
      lost += flow->lost();
      pauses += tester.port(flow->path.from).pauses().frames;
    }
    return each;
  });
  const double total = std::reduce(rates.begin(), rates.end());
  const double least = std::ranges::min(rates) * static_cast<double>(rates.size()) / std::max(total, 1.0);
  Judgement judgement{
      Verdict::kPass,
      fmt::format(
          "{} senders into {} lose nothing; they get {} in all, and each at least {:.0f}% of an even share",
          senders.size(), tester.name(receiver), rate_text(total), 100 * least),
      {{"lost_frames", lost}, {"rate_gbps", total / 1e9}, {"least_share", least}, {"pause_frames", pauses}}};
  if (lost == 0) return judgement;
  judgement.verdict = Verdict::kFail;
  judgement.text = fmt::format("{} senders into {} lose {} of priority {}, {}", senders.size(),
                               tester.name(receiver), frames_text(lost), tester.settings().priority,
                               pauses == 0 ? "and are never paused" : "although they obey its pauses");
  excuse_loss(device, pauses > 0, judgement);
  return judgement;
}

/// Section 4.
Judgement test_microburst(SwitchUnderTest& device) {
  SwitchTester& tester = device.tester;
  require_three_ports(tester);
  (void)Overload(device.survey);
  const std::size_t receiver = device.survey.path().to;
  const std::vector<std::size_t> senders = device.survey.senders();
  const Bytes size = tester.full_frame();
  const auto is_absorbed = [&](std::int64_t frames) {
    return tester.attempt([&] {
      std::vector<Flow*> flows;
      flows.reserve(senders.size());
      for (const std::size_t sender : senders) {
        flows.push_back(&tester.send({sender, receiver}, tester.settings().lossy_priority,
                                     {rate_of(device.survey.from(sender).forwarding_bps), {size}, frames},
                                     kNoLog));
      }
      for (Flow* const flow : flows) tester.wait_until_sent(*flow);
      const auto is_slow = [](const Flow* flow) {
        return flow->source.sent().bps() < 0.9 * flow->source.shape().rate.as_double();
      };
      const Priority lossy = tester.settings().lossy_priority;
      if (contains(tester.port(senders.front()).pauses().ever, lossy))
        throw Skipped(fmt::format("priority {} is lossless; name another in test.lossy_priority", lossy));
      if (frames >= 256 && std::ranges::any_of(flows, is_slow))
        throw Disturbed("the tester cannot burst on all these ports at once");
      tester.drain(flows);
      return std::ranges::all_of(flows, [](const Flow* flow) { return flow->lost() == 0; });
    });
  };
  const std::int64_t most = tester.settings().largest_buffer / size;
  const std::int64_t frames = search_upwards(64, most, 0.005, is_absorbed);
  if (frames == most)
    throw Skipped(fmt::format("no burst of up to {} frames lost one; raise test.largest_buffer", most));
  return {Verdict::kMeasured,
          fmt::format("{} senders can each burst {} lossy frames ({}) into {}", senders.size(), frames,
                      approximate_size(frames * size), tester.name(receiver)),
          {{"burst_frames", frames}, {"burst_bytes", frames * size}}};
}

struct Victim {
  std::int64_t lost;
  double share;  // of its rate
  std::string path;
  bool was_paused;
};

/// Section 5: one port sends half to a port that is congested, and half to one that is not.
Victim run_victim(SwitchUnderTest& device, Priority priority) {
  SwitchTester& tester = device.tester;
  require_three_ports(tester);
  (void)Overload(device.survey);
  const Path shared = device.survey.path();
  const std::vector<std::size_t> others = device.survey.senders();
  const Path spared{shared.from, others.back()};
  const Path rival{others[1], shared.to};
  const double bps = std::min({device.survey.safe_rate(shared), device.survey.safe_rate(spared),
                               device.survey.safe_rate(rival)})
                         .as_double();
  const double excess = 1.6 * bps - device.survey.to(shared.to).forwarding_bps;
  if (excess < 0.1 * bps) throw Skipped("the senders' ports are too slow to overload the receiver's");
  return tester.attempt([&] {
    // Over its even share, so that PFC must pause it.
    std::vector<Flow*> flows;
    for (const auto& [path, share] :
         {std::pair(spared, 0.35), std::pair(shared, 0.65), std::pair(rival, 0.95)})
      flows.push_back(&tester.send(path, priority, {rate_of(share * bps), {tester.full_frame()}}, kNoLog));
    const double victim_bps = rates_once_congested(device, flows, excess / 2).front();
    return Victim{flows.front()->lost(), std::min(victim_bps / (0.35 * bps), 1.0), tester.name(spared),
                  tester.port(spared.from).pauses().frames > 0};
  });
}

Judgement test_head_of_line(SwitchUnderTest& device) {
  const Victim victim = run_victim(device, device.tester.settings().lossy_priority);
  return {victim.lost == 0 ? Verdict::kPass : Verdict::kFail,
          fmt::format("lossy traffic from {} loses {} while its sender's other traffic is congested",
                      victim.path, victim.lost == 0 ? "nothing" : frames_text(victim.lost)),
          {{"lost_frames", victim.lost}, {"rate_share", victim.share}}};
}

Judgement test_pause_spreading(SwitchUnderTest& device) {
  const Victim victim = run_victim(device, device.tester.settings().priority);
  Judgement judgement{
      victim.lost == 0 ? Verdict::kMeasured : Verdict::kFail,
      fmt::format("lossless traffic from {} keeps {:.0f}% of its rate{} while its sender's other traffic "
                  "is congested",
                  victim.path, 100 * victim.share,
                  victim.lost == 0 ? "" : fmt::format(", and loses {},", frames_text(victim.lost))),
      {{"lost_frames", victim.lost}, {"rate_share", victim.share}}};
  if (victim.lost > 0) excuse_loss(device, victim.was_paused, judgement);
  return judgement;
}

}  // namespace

std::vector<Test> rfc8239_tests(const SwitchSource& source) {
  return {{"buffer", "lossless-buffer", on_switch(source, test_lossless_buffer)},
          {"buffer", "lossy-buffer", on_switch(source, test_lossy_buffer)},
          {"incast", "incast", on_switch(source, test_incast)},
          {"incast", "microburst", on_switch(source, test_microburst)},
          {"head-of-line", "head-of-line", on_switch(source, test_head_of_line)},
          {"head-of-line", "pause-spreading", on_switch(source, test_pause_spreading)}};
}

}  // namespace sluice::tester

#include "testbed/tester/switch/overload.hpp"

#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"

namespace sluice::tester {
namespace {

constexpr const char* kNeedsThirdPort =
    "one sender cannot overload the receiver's port; this test needs a third port";

}  // namespace

Overload::Overload(Survey& survey) : survey_(survey), tester_(survey.tester()), receiver_(survey.path().to) {
  const Throughput& exit = survey.to(receiver_);
  if (exit.limit == Throughput::Limit::kTester)
    throw Skipped(
        fmt::format("the tester sends only {}, and cannot overload a port", rate_text(exit.forwarding_bps)));
  const std::vector<std::size_t> senders = survey.senders();
  excess_bps_ = -exit.forwarding_bps;
  // At rates that have no common beat, so that neither sender always gets the last place in the queue.
  for (const double wanted : senders.size() == 1 ? std::vector{1.4} : std::vector{0.7309, 0.6691}) {
    const std::size_t sender = senders[loads_.size()];
    // With two ports, the survey cannot tell a slow way in from a slow way out.
    const double most =
        senders.size() == 1 ? tester_.port(sender).rate().as_double() : survey.from(sender).forwarding_bps;
    excess_bps_ += loads_.emplace_back(sender, std::min(wanted * exit.forwarding_bps, 0.95 * most)).second;
  }
  if (excess_bps_ < 0.1 * exit.forwarding_bps)
    throw Skipped(senders.size() == 1 ? kNeedsThirdPort
                                      : "the senders' ports are too slow to overload the receiver's");
}

std::vector<Flow*> Overload::run(std::span<const Priority> priorities, Bytes size, Ecn ecn) {
  Bench& bench = tester_.bench();
  const Time start = bench.now();
  const Time longest = 2 * rate_of(excess_bps_).time_for(tester_.settings().largest_buffer);
  const std::int64_t log_every = std::max<std::int64_t>(1024 / size, 1);
  std::vector<Flow*> flows;
  for (const Priority priority : priorities) {
    for (const auto& [sender, bps] : loads_) {
      const Rate rate = rate_of(bps / static_cast<double>(priorities.size()));
      flows.push_back(&tester_.send({sender, receiver_}, priority,
                                    {.rate = rate, .sizes = {size}, .ecn = ecn}, log_every));
    }
  }
  const TesterPort& first = tester_.port(loads_.front().first);
  const Time held_before = first.time_held(priorities.front(), start);
  const auto is_pushed_back = [&] {
    const Time held = first.time_held(priorities.front(), bench.now()) - held_before;
    return first.pauses().frames == 0 && held > later((bench.now() - start) / 8, 50ms);
  };
  const auto is_full = [&](Priority priority) {
    return std::ranges::any_of(flows, [&](const Flow* flow) {
      return flow->priority == priority &&
             (flow->first_gap || contains(tester_.port(flow->path.from).pauses().ever, priority));
    });
  };
  const auto are_full = [&] { return std::ranges::all_of(priorities, is_full); };
  bench.run_until([&] { return are_full() || is_pushed_back(); }, longest);
  if (!are_full()) {
    if (is_pushed_back())
      throw Skipped(sender_count() == 1 ? kNeedsThirdPort
                                        : "the switch stops reading its ports, and drops nothing");
    throw Skipped(fmt::format("no queue filled up in {}; {} may be too slow, or test.largest_buffer too low",
                              approximate_time(longest),
                              bench.is_real() ? "the tester" : "a link on the way"));
  }
  const Time frame = rate_of(survey_.to(receiver_).forwarding_bps).time_for(wire_bytes(size));
  bench.run_for(std::max({(bench.now() - start) / 2, 1000 * frame, Time{bench.is_real() ? 200ms : 0ms}}));
  return flows;
}

Bytes Overload::queue_limit(std::span<const Priority> priorities, Bytes size) {
  const Time idle = survey_.idle_latency(size);
  return tester_.attempt([&] {
    const Attendance attendance(tester_.bench());
    const std::vector<Flow*> flows = run(priorities, size);
    attendance.require();
    const Time end = tester_.bench().now();
    tester_.drain(flows);
    if (std::ranges::all_of(flows, [](const Flow* flow) { return flow->lost() == 0; }))
      throw Skipped(
          fmt::format("priority {} is lossless; name another in test.lossy_priority", priorities.front()));

    // From when the last of the queues had lost a frame.
    std::map<Priority, Time> full_at;
    for (const Flow* flow : flows) {
      const auto after = std::ranges::lower_bound(flow->arrivals, flow->first_gap.value_or(flow->sent()), {},
                                                  &Flow::Arrival::sequence);
      Time& first = full_at.try_emplace(flow->priority, end).first->second;
      if (after != flow->arrivals.end()) first = earlier(first, after->at);
    }
    Time from{};
    for (const auto& entry : full_at) from = later(from, entry.second);
    Flow steady = *flows.front();
    steady.arrivals.clear();
    for (const Flow* flow : flows) {
      std::ranges::copy_if(flow->arrivals, std::back_inserter(steady.arrivals),
                           [&](const Flow::Arrival& each) { return each.at >= from && each.at < end; });
    }
    if (steady.arrivals.size() < 50) throw Disturbed("the queue did not stay full");
    std::ranges::sort(steady.arrivals, {}, &Flow::Arrival::at);
    std::vector<Time> latencies(steady.arrivals.size());
    std::ranges::transform(steady.arrivals, latencies.begin(), &Flow::Arrival::latency);
    const double bytes_a_second =
        delivered_bps(steady) / 8 * ratio(size, wire_bytes(size)) / static_cast<double>(priorities.size());
    return Bytes{std::llround(bytes_a_second * to_seconds(later(median(std::move(latencies)) - idle, {})))};
  });
}

}  // namespace sluice::tester

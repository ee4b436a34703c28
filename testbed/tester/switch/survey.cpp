#include "testbed/tester/switch/survey.hpp"

#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/hold.hpp"

namespace sluice::tester {
namespace {

/// Ports whose rates differ by less count as alike.
constexpr double kAlike = 0.95;

}  // namespace

/// Each port sends to its two neighbours, so that one slow port does not hide another's rate.
void Survey::measure_ports() {
  if (!from_.empty()) return;
  const std::size_t count = tester_.port_count();
  std::set<Path> paths;
  for (std::size_t port = 0; port < count; ++port)
    paths.insert({{port, (port + 1) % count}, {(port + 1) % count, port}});
  std::vector<Throughput> from(count);
  std::vector<Throughput> to(count);
  for (const Path path : paths) {
    const Throughput found = saturate(tester_, path, tester_.full_frame(), 0.4);
    if (found.forwarding_bps == 0)
      throw Failed(fmt::format("hardly a frame gets from {}", tester_.name(path)));
    for (Throughput* const end : {&from[path.from], &to[path.to]}) {
      if (found.forwarding_bps > end->forwarding_bps) *end = found;
    }
  }
  std::tie(from_, to_) = std::pair(std::move(from), std::move(to));
}

const Throughput& Survey::from(std::size_t port) {
  measure_ports();
  return from_[port];
}

const Throughput& Survey::to(std::size_t port) {
  measure_ports();
  return to_[port];
}

Path Survey::path() {
  std::size_t slowest = 1;
  for (std::size_t port = 0; port < tester_.port_count(); ++port) {
    if (to(port).limit == Throughput::Limit::kSwitch &&
        to(port).forwarding_bps < kAlike * to(slowest).forwarding_bps)
      slowest = port;
  }
  std::size_t fastest = slowest == 0 ? 1 : 0;
  for (std::size_t port = 0; port < tester_.port_count(); ++port) {
    if (port != slowest && kAlike * from(port).forwarding_bps > from(fastest).forwarding_bps) fastest = port;
  }
  return {fastest, slowest};
}

std::vector<std::size_t> Survey::senders() {
  const Path main = path();
  std::vector<std::size_t> ports{main.from};
  for (std::size_t port = 0; port < tester_.port_count(); ++port) {
    if (port != main.from && port != main.to) ports.push_back(port);
  }
  return ports;
}

Rate Survey::safe_rate(Path path) {
  const Throughput& narrowest =
      std::min(from(path.from), to(path.to), [](const Throughput& one, const Throughput& other) {
        return one.forwarding_bps < other.forwarding_bps;
      });
  return rate_of(narrowest.forwarding_bps * (narrowest.limit == Throughput::Limit::kTester ? 0.5 : 0.95));
}

Time Survey::idle_latency(Bytes size) {
  if (const auto known = idle_latencies_.find(size); known != idle_latencies_.end()) return known->second;
  const Path way = path();
  const Rate rate = safe_rate(way);
  const auto measure = [&] {
    Flow& flow = tester_.send(way, tester_.settings().priority,
                              {.rate = rate,
                               .sizes = {size},
                               .count = 201,
                               .burst = 1,
                               .burst_gap = later(2 * rate.time_for(wire_bytes(size)), 200us)});
    tester_.wait_until_sent(flow);
    tester_.drain(flow);
    std::vector<Time> latencies(flow.arrivals.size());
    std::ranges::transform(flow.arrivals, latencies.begin(), &Flow::Arrival::latency);
    if (latencies.empty())
      throw Failed(fmt::format("no frame of {} B gets from {}", size + kFcsSize, tester_.name(way)));
    return median(std::move(latencies));
  };
  return idle_latencies_[size] = tester_.attempt(measure);
}

Time Survey::switch_latency() {
  const Bytes small = tester_.small_frame();
  const Bytes full = tester_.full_frame();
  const Time of_small = idle_latency(small);
  const Time of_bytes =
      later(idle_latency(full) - of_small, {}) * wire_bytes(small) / std::max<Bytes>(full - small, 1);
  const Time cables = tester_.cable_delay(path().from) + tester_.cable_delay(path().to);
  return later(std::chrono::round<std::chrono::nanoseconds>(of_small - of_bytes - cables), {});
}

bool Survey::is_held_by(Priority priority, PriorityMask storm) {
  if (const auto known = held_.find({priority, storm}); known != held_.end()) return known->second;
  const Path way = path();
  const Rate rate = safe_rate(way);
  constexpr std::int64_t kFrames = 8;
  // Any fence might be paused too, so this goes by time.
  const Time wait = 2 * idle_latency(tester_.full_frame()) +
                    rate.time_for(kFrames * wire_bytes(tester_.small_frame())) +
                    (tester_.bench().is_real() ? 20ms : 0ms);
  enum class Fate { kPassed, kHeld, kDropped };
  const auto try_storm = [&] {
    PauseStorm& pauses = tester_.port(way.to).storm();
    pauses.start(storm);
    // A switch that knows nothing of pauses may pass them on to the sender.
    tester_.port(way.from).ignore_pauses(priority, true, tester_.bench().now());
    tester_.fence(way.back(), tester_.settings().lossy_priority);
    Flow& flow = tester_.send(way, priority, {rate, {tester_.small_frame()}, kFrames});
    tester_.bench().run_until([&] { return flow.received() == kFrames; }, wait);
    if (flow.received() > flow.through_pause) throw lapse_of(tester_, way.to);
    const Fate fate = flow.received() == 0 ? Fate::kHeld : Fate::kPassed;
    pauses.stop();
    tester_.drain(flow);
    return flow.received() == 0 ? Fate::kDropped : fate;
  };
  // A switch in software that was itself held up can seem to hold a frame, or to miss a pause.
  Fate fate = tester_.attempt(try_storm);
  if (fate != tester_.attempt(try_storm)) fate = tester_.attempt(try_storm);
  if (fate == Fate::kDropped && priority == tester_.settings().priority)
    throw Failed(fmt::format("the switch drops frames of priority {} within {} of a pause", priority,
                             approximate_time(wait)));
  return held_[{priority, storm}] = fate == Fate::kHeld;
}

PriorityMask Survey::lossless() {
  PriorityMask mask = 0;
  const Path way = path();
  const Time patience = 100ms + 4 * idle_latency(tester_.full_frame());
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    // A switch may filter out a class that its network does not use.
    const auto passes = [&] { return tester_.passes(way, priority, tester_.small_frame(), patience); };
    if (tester_.attempt(passes) && is_held_by(priority, mask_of(priority))) mask |= mask_of(priority);
  }
  return mask;
}

void Survey::require_pfc() {
  const Priority priority = tester_.settings().priority;
  const Priority lossy = tester_.settings().lossy_priority;
  if (is_held_by(priority, mask_of(priority))) {
    if (!is_held_by(lossy, mask_of(priority))) return;
    throw Failed(fmt::format("a pause of priority {} also stops priority {}", priority, lossy));
  }
  const std::size_t receiver = path().to;
  if (const std::string& driver = tester_.port(receiver).cable().loses_pauses_out; !driver.empty())
    throw Skipped(fmt::format(
        "pauses had no effect, but {} may not send them; check with `sluice doctor --loop`", driver));
  for (Priority other = 0; other < kPriorities; ++other) {
    if (other != priority && is_held_by(priority, mask_of(other)))
      throw Failed(fmt::format(
          "the switch takes the traffic of priority {} for priority {}, and obeys only pauses of that",
          priority, other));
  }
  if (const std::optional<unsigned> dscp = tester_.odd_dscp())
    throw Failed(
        fmt::format("no pause stops DSCP {}, which is priority {} unless the switch maps it to {}; check "
                    "nic.dscp and the switch's map",
                    *dscp, *dscp / 8, priority));
  std::vector<Priority> others;
  for_each_priority(lossless(), [&](Priority each) { others.push_back(each); });
  throw Failed(fmt::format("the switch ignores pauses of priority {}: it goes on sending to {}, and {}",
                           priority, tester_.name(receiver),
                           others.empty()
                               ? "has no PFC"
                               : fmt::format("has PFC only for priority {}", fmt::join(others, " and "))));
}

bool Survey::has_pfc() {
  try {
    require_pfc();
    return true;
  } catch (const Failed&) {
    return false;
  } catch (const Skipped&) {
    return false;
  }
}

}  // namespace sluice::tester

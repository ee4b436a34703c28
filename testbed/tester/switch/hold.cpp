#include "testbed/tester/switch/hold.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"

namespace sluice::tester {

Flow& Hold::fill(Path path, StreamShape shape) {
  const Priority lossy = tester_.settings().lossy_priority;
  if (receivers_.insert(path.to).second) {
    tester_.port(path.to).storm().start(mask_of(priority_));
    tester_.fence(path.back(), lossy);
  }
  Flow& flow = *flows_.emplace_back(&tester_.send(path, priority_, std::move(shape)));
  const auto has_stopped = [&] { return flow.is_sent() || flow.received() > 0 || is_paused(path.from); };
  // A switch in software also pauses a sender while it catches up, and lifts that before the second fence is
  // back.
  do {
    tester_.bench().run_until(has_stopped, tester_.settings().longest_wait);
    tester_.fence(path, lossy);
    tester_.fence(path.back(), lossy);
  } while (!has_stopped());
  flow.source.stop();
  return flow;
}

void Hold::release() {
  lasted_ = time_held();
  for (const Flow* flow : flows_) {
    if (flow->through_pause > 0)
      throw Disturbed(fmt::format("the switch sent what it held within {} of a pause, as a watchdog would",
                                  approximate_time(lasted_)));
    if (flow->received() > 0) throw lapse_of(tester_, flow->path.to);
  }
  for (const std::size_t receiver : receivers_) tester_.port(receiver).storm().stop();
  tester_.drain(flows_);
}

void Hold::require_all_arrived() const {
  if (std::ranges::any_of(flows_, [](const Flow* flow) { return flow->lost() > 0; }))
    throw Disturbed(fmt::format("the switch dropped what it held within {} of a pause, as a watchdog would",
                                approximate_time(lasted_)));
}

StreamShape shape_of_bytes(const SwitchTester& tester, Bytes bytes, Rate rate) {
  const Bytes full = tester.full_frame();
  std::vector<Bytes> sizes(static_cast<std::size_t>(bytes / full), full);
  if (const Bytes rest = bytes % full; sizes.empty() || rest >= tester.small_frame()) {
    sizes.insert(sizes.begin(), std::max(rest, tester.small_frame()));
  } else if (rest > 0) {
    sizes.front() = (full + rest) / 2;
    sizes.insert(sizes.begin(), full + rest - sizes.front());
  }
  const auto count = std::ssize(sizes);
  return {rate, std::move(sizes), count};
}

Disturbed lapse_of(SwitchTester& tester, std::size_t receiver) {
  const PauseStorm& storm = tester.port(receiver).storm();
  const Time gap = storm.longest_gap(tester.bench().now());
  // It may have been held up between timing a pause and sending it.
  const std::string how_long = gap > storm.duration() / 2 ? " for " + approximate_time(gap) : "";
  return Disturbed{
      fmt::format("the tester could not hold a pause: it was kept from running{}, and a pause lasts "
                  "{}; give it a core of its own, or use a slower link",
                  how_long, approximate_time(storm.duration()))};
}

}  // namespace sluice::tester

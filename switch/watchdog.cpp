#include "switch/watchdog.hpp"

namespace sluice {

Watchdog::Watchdog(const WatchdogSettings& settings, PriorityMask lossless, std::size_t ports)
    : settings_(settings),
      lossless_(lossless),
      period_(earlier(settings.detect, settings.restore) / 8),
      queues_(ports) {}

void Watchdog::poll(std::span<EgressPort> ports, Time now, const OnChange& on_change) {
  bool is_any_paused = false;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    EgressPort& port = ports[index];
    for_each_priority(lossless_, [&](Priority priority) {
      Watched& queue = queues_[index][priority];
      is_any_paused |= port.is_paused(priority, now);
      if (!changes(queue, port, priority, now)) return;
      queue.in_storm = !queue.in_storm;
      queue.since = queue.in_storm ? now : kNever;
      storms_ += queue.in_storm ? 1 : -1;
      ++(queue.in_storm ? port.counters().storms_detected : port.counters().storms_ended);
      on_change(static_cast<PortId>(index), priority, queue.in_storm);
    });
  }
  next_poll_ = kNever;
  if (is_any_paused || storms_ > 0) wake(now);
}

bool Watchdog::changes(Watched& queue, const EgressPort& port, Priority priority, Time now) const {
  const std::int64_t pauses = port.counters().pauses_received_by_priority[priority];
  const bool has_new_pause = std::exchange(queue.pauses, pauses) != pauses;
  const bool is_paused = port.is_paused(priority, now);
  if (queue.in_storm) {
    if (has_new_pause || is_paused) queue.since = now;
    return now - queue.since >= settings_.restore;
  }
  queue.since = is_paused && !port.queue(priority).empty() ? earlier(queue.since, now) : kNever;
  const Time long_ago = now - settings_.detect;
  return queue.since <= long_ago && contains(port.paused_since(long_ago, now), priority);
}

}  // namespace sluice

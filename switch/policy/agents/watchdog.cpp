// Finds queues that a pause storm or a deadlock holds, as SONiC's PFC watchdog does. It polls, but only while
// some port is paused or in a storm.
#include "switch/policy/switch_agent.hpp"
#include "switch/policy/switch_settings.hpp"

namespace sluice {
namespace {

class Watchdog final : public SwitchAgent {
 public:
  Watchdog(const WatchdogSettings& settings, PriorityMask lossless, std::size_t ports)
      : settings_(settings),
        lossless_(lossless),
        period_(earlier(settings.detect, settings.restore) / 8),
        queues_(ports) {}

  void on_pause(Time now) override { next_poll_ = earlier(next_poll_, (now / period_ + 1) * period_); }

  [[nodiscard]] Time next_timer() const override { return next_poll_; }

  void on_timer(Time now, SwitchServices& services) override {
    bool must_go_on = false;
    for (std::size_t port = 0; port < queues_.size(); ++port) {
      for_each_priority(lossless_, [&](Priority priority) {
        const QueueId id{static_cast<PortId>(port), priority};
        Watched& queue = queues_[port][priority];
        must_go_on |= services.pauses(id.port).is_paused(priority, now);
        if (changes(queue, id, now, services)) change(queue, id, now, services);
        must_go_on |= queue.in_storm;
      });
    }
    next_poll_ = kNever;
    if (must_go_on) on_pause(now);
  }

 private:
  struct Watched {
    bool in_storm = false;
    Time since = kNever;  // it has had frames waiting; or in a storm, it has seen no pause
    std::int64_t pauses = 0;
  };

  /// Whether a storm begins or ends.
  bool changes(Watched& queue, QueueId id, Time now, SwitchServices& services) const {
    const std::int64_t count = services.counters(id.port).pauses_received_by_priority[id.priority];
    const bool has_new_pause = std::exchange(queue.pauses, count) != count;
    const PauseTimes& pauses = services.pauses(id.port);
    const bool is_paused = pauses.is_paused(id.priority, now);
    if (queue.in_storm) {
      if (has_new_pause || is_paused || services.is_held(id, now)) queue.since = now;
      return now - queue.since >= settings_.restore;
    }
    queue.since = is_paused && services.queued(id) > 0 ? earlier(queue.since, now) : kNever;
    const Time long_ago = now - settings_.detect;
    return queue.since <= long_ago && pauses.is_paused_since(id.priority, long_ago, now);
  }

  void change(Watched& queue, QueueId id, Time now, SwitchServices& services) const {
    queue.in_storm = !queue.in_storm;
    queue.since = queue.in_storm ? now : kNever;
    PortCounters& counters = services.counters(id.port);
    ++(queue.in_storm ? counters.storms_detected : counters.storms_ended);
    if (settings_.action == WatchdogSettings::Action::kDrop) services.drop_priority(id, queue.in_storm, now);
    if (settings_.action == WatchdogSettings::Action::kForward)
      services.ignore_pauses(id, queue.in_storm, now);
  }

  WatchdogSettings settings_;
  PriorityMask lossless_;
  Time period_;
  Time next_poll_ = kNever;
  std::vector<PerPriority<Watched>> queues_;
};

}  // namespace

std::unique_ptr<SwitchAgent> make_watchdog(const SwitchSettings& settings, std::size_t ports) {
  return std::make_unique<Watchdog>(settings.watchdog, settings.buffer.lossless_mask(), ports);
}

}  // namespace sluice

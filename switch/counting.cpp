// Counters and watermarks for each priority of a port. Only a switch on real ports spends time on them.
#include "switch/switch.hpp"

namespace sluice {

[[gnu::noinline]] void Switch::count_drop(QueueId queue, Direction direction, DropCause cause) {
  counters(queue.port).count_drop(cause);
  if (!on_real_ports_) return;
  PriorityCounters& own = priority_counters_[queue.port][queue.priority];
  ++(direction == Direction::kIn ? own.drops_in : own.drops_out);
}

void Switch::count_mark(QueueId queue) {
  ++counters(queue.port).ecn_marks;
  if (on_real_ports_) ++priority_counters_[queue.port][queue.priority].ecn_marks;
}

void Switch::count_received(QueueId ingress, std::int64_t frames, Bytes size) {
  PriorityCounters& own = priority_counters_[ingress.port][ingress.priority];
  own.frames_received += frames;
  own.bytes_received += frames * size;
}

void Switch::raise_watermark(QueueId queue) {
  Bytes& watermark = priority_counters_[queue.port][queue.priority].since_clear.queue;
  watermark = std::max(watermark, queued(queue));
}

PerPriority<PriorityCounters> Switch::priority_counters(PortId port) const {
  PerPriority<PriorityCounters> all = priority_counters_[port];
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    PriorityCounters& own = all[priority];
    buffer_.read_group(port, priority, own);
    for (const auto kind : {&Watermarks::queue, &Watermarks::group, &Watermarks::headroom})
      own.of_run.*kind = std::max(own.of_run.*kind, own.since_clear.*kind);
  }
  return all;
}

void Switch::clear_watermarks() {
  for (std::size_t index = 0; index < priority_counters_.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    priority_counters_[port] = priority_counters(port);
    for (Priority priority = 0; priority < kPriorities; ++priority)
      priority_counters_[port][priority].since_clear.queue = queued({port, priority});
  }
  buffer_.clear_watermarks();
}

}  // namespace sluice

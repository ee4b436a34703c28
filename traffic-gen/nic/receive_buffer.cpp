#include "traffic-gen/nic/receive_buffer.hpp"

namespace sluice {

Frame ReceiveBuffer::accept(Frame frame, Plane plane, Time now) {
  const Layout layout = parse_layout(frame.stored());
  if (layout.network == Network::kMacControl || layout.network == Network::kRunt) return frame;
  const Priority priority = config_.classifier.classify(frame.data(), layout);
  const Bytes size = frame.size();
  // What is slow is the way to memory, which ACKs and CNPs do not take.
  if (config_.rate && layout.bth != 0 && !is_control(bth_of(frame.data(), layout).opcode)) {
    if (admit(plane, priority, size, now)) {
      busy_until_ = later(busy_until_, now) + config_.rate->time_for(wire_bytes(size));
      turns_.push({busy_until_, priority});
      waiting_.push({std::move(frame), size, plane});
    }
    frame = {};
  }
  if (is_on_credit(plane, priority))
    ports_[plane].change_credits([&](Credits& credits) { credits.count_arrival(priority, size, now); });
  return frame;
}

bool ReceiveBuffer::admit(Plane plane, Priority priority, Bytes size, Time now) {
  PortState& state = states_[plane];
  const bool is_lossless = contains(config_.lossless, priority);
  // Under PFC, the headroom is taken to be enough.
  bool fits = is_lossless || state.held[priority] + size <= config_.size;
  if (is_on_credit(plane, priority))
    ports_[plane].change_credits([&](Credits& credits) { fits = credits.hold(priority, size); });
  if (!fits) {
    ports_[plane].counters().count_drop(is_lossless ? DropCause::kNoCredit : DropCause::kQueueLimit);
    return false;
  }
  state.held[priority] += size;
  if (is_lossless && state.held[priority] > config_.size) state.full |= mask_of(priority);
  tell_switch(plane, now);
  return true;
}

QueuedFrame ReceiveBuffer::take(Time now) {
  QueuedFrame next = waiting_.pop();
  const Priority priority = turns_.pop().priority;
  PortState& state = states_[next.ingress];
  state.held[priority] -= next.size;
  if (state.held[priority] <= config_.size / 4 * 3) state.full &= ~mask_of(priority);
  if (is_on_credit(next.ingress, priority))
    ports_[next.ingress].change_credits([&](Credits& credits) { credits.release(priority, next.size, now); });
  tell_switch(next.ingress, now);
  return next;
}

void ReceiveBuffer::change_storm(Plane plane, bool begins, Time now) {
  states_[plane].storms += begins ? 1 : -1;
  states_[plane].storm = states_[plane].storms > 0 ? config_.lossless : 0;
  if (ports_[plane].has_credits())
    ports_[plane].change_credits([&](Credits& credits) { credits.withhold(states_[plane].storm, now); });
  tell_switch(plane, now);
}

void ReceiveBuffer::tell_switch(Plane plane, Time now) {
  EgressPort& port = ports_[plane];
  if (port.has_credits()) return;
  const PriorityMask wanted = states_[plane].full | states_[plane].storm;
  for_each_priority(wanted ^ port.pausing_peer(), [&](Priority priority) {
    contains(wanted, priority) ? port.pause_peer(priority, now) : port.resume_peer(priority, now);
  });
}

}  // namespace sluice

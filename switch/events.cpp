// What happens to a switch besides frames: agents' timers, link events, new routes and new settings.
#include "switch/switch.hpp"

namespace sluice {

[[gnu::noinline]] void Switch::run_due_events(Time now) {
  for (const std::unique_ptr<SwitchAgent>& agent : policies_.agents) {
    if (agent->next_timer() <= now) agent->on_timer(now, *this);
  }
  while (port_events_.next_due() <= now) change_link(port_events_.take(), now);
  while (reroutes_.next_due() <= now) table_.reroute(reroutes_.take().routes);
  while (held_.next_due() <= now) {
    HeldFrame held = held_.take();
    held.meta.now = now;
    admit(held.meta, std::move(held.frame));
  }
  if (on_real_ports_) review_usual_frames();
  plan_events();
}

void Switch::plan_events() {
  events_due_ = std::min({port_events_.next_due(), reroutes_.next_due(), held_.next_due()});
  for (const std::unique_ptr<SwitchAgent>& agent : policies_.agents)
    events_due_ = earlier(events_due_, agent->next_timer());
}

[[gnu::noinline]] void Switch::tell_agents_of_pause(Time now) {
  if (policies_.agents.empty()) return;
  for (const std::unique_ptr<SwitchAgent>& agent : policies_.agents) agent->on_pause(now);
  plan_events();
}

void Switch::change_link(const PortEvent& event, Time now) {
  ports_[event.port].change_link(event.change, now);
  if (event.change.up && !faces_host_[event.port]) table_.set_link(event.port, *event.change.up);
  if (event.change.rate && !settings_.buffer.headroom && !settings_.buffer.uses_credits()) {
    const Rate rate = *event.change.rate;
    const Bytes needed = headroom_needed({rate, round_trips_[event.port]}, largest_frame_);
    // An automatic buffer is as large as its ports need.
    if (const Bytes more = buffer_.widen_headroom(event.port, needed); settings_.buffer.given_size)
      buffer_.shrink_pool(more);
    // A pause can wait behind a frame that began at the old rate. Hardware would retrain the link first, and
    // so needs no room for this.
    buffer_.widen_headroom(event.port,
                           needed + rate.bytes_in(later(ports_[event.port].last_frame_ends_at() - now, {})));
  }
  set_thresholds(event.port);
  reschedule(event.port, now);
}

void Switch::schedule(const PortEvent& event) {
  port_events_.insert(event);
  plan_events();
}

void Switch::schedule(Reroute reroute) {
  reroutes_.insert(std::move(reroute));
  plan_events();
}

void Switch::call_off_events(Time from) {
  port_events_.call_off_from(from);
  reroutes_.call_off_from(from);
  plan_events();
}

void Switch::reconfigure(const SwitchSettings& settings, const BufferPlan& plan) {
  settings_ = settings;
  buffer_.retune(plan);
  policies_.buffer->configure(settings_);
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].set_scheduler(settings.scheduler, largest_frame_);
    set_thresholds(static_cast<PortId>(port));
  }
}

void Switch::set_thresholds(PortId port) {
  light_pool_ = policies_.buffer->uncontested(buffer_.pool());
  MarkingPolicy::Floors& floors = queues_[port].marking = policies_.marking->configure(port, *this);
  if (hosted_.marking != nullptr && settings_.ecn.enabled)
    (settings_.ecn.at == MarkAt::kEnqueue ? floors.on_enqueue : floors.on_dequeue) = 0;
  queues_[port].lossy_limit = settings_.queue_limit_for(ports_[port].rate(), scales_[port]);
  queues_[port].short_queue = std::min(queues_[port].lossy_limit - largest_frame_, floors.on_enqueue);
}

void Switch::block_port(PortId port, bool blocked, Time now) {
  ports_[port].set_blocked(blocked, now);
  reschedule(port, now);
}

void Switch::skip(Window skipped) {
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].extend_pauses(skipped.from, skipped.until);
    reschedule(static_cast<PortId>(port), skipped.until);
  }
}

}  // namespace sluice

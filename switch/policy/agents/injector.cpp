#include "switch/policy/agents/injector.hpp"

#include "switch/policy/agents/fault_action.hpp"

namespace sluice {
namespace {

bool can_be_marked(const Packet& packet) {
  const unsigned ecn = traffic_class(packet.frame.data(), packet.layout) & kEcnMask;
  return ecn != 0 && ecn != kEcnCongested;
}

}  // namespace

void Injector::pause(QueueId queue, Direction direction, Time until, Time now) {
  std::erase_if(pauses_, [&](const Pause& each) {
    const bool is_same =
        each.queue.port == queue.port && each.queue.priority == queue.priority && each.direction == direction;
    if (is_same && !each.is_called_off) until = later(until, each.until);
    return is_same;
  });
  pauses_.push_back({queue, direction, until});
  next_timer_ = now;
}

void Injector::stop(Time now) {
  faults_.clear();
  for (Pause& each : pauses_) each.is_called_off = true;
  next_timer_ = now;
}

std::int64_t Injector::pending(PortId port) const {
  std::int64_t packets = 0;
  for (const Fault& each : faults_) packets += each.rule.port == port ? each.left : 0;
  return packets;
}

SwitchAgent::Verdict Injector::on_packet(Packet& packet, SwitchServices& services) {
  if (faults_.empty() || !packet.is_roce() || is_probe(packet)) return Verdict::kPass;
  const auto fault = std::ranges::find_if(faults_, [&](const Fault& each) {
    return is_subject_to(each.rule, packet) &&
           (each.rule.action != FaultRule::Action::kMark || can_be_marked(packet));
  });
  if (fault == faults_.end()) return Verdict::kPass;
  const FaultRule rule = fault->rule;
  if (--fault->left == 0) {
    faults_.erase(fault);
    next_timer_ = packet.now;  // after which the switch asks again whether it must show every packet
  }
  const Time delay = carry_out(rule, packet, services);
  if (delay > Time{}) services.hold(packet, packet.now + delay);
  return delay > Time{} || rule.action == FaultRule::Action::kDrop ? Verdict::kTaken : Verdict::kPass;
}

void Injector::on_timer(Time now, SwitchServices& services) {
  for (const Pause& each : pauses_) {
    const Time until = each.is_called_off ? now : each.until;

    if (each.direction == Direction::kIn) {
      services.keep_peer_paused(each.queue, until > now, now);
    } else {
      services.hold_until(each.queue, until, now);
    }
  }
  std::erase_if(pauses_, [now](const Pause& each) { return each.until <= now || each.is_called_off; });
  next_timer_ = pauses_.empty() ? kNever : std::ranges::min(pauses_, {}, &Pause::until).until;
}

}  // namespace sluice

#include "engine/live/cable_pauses.hpp"

namespace sluice {
namespace {

/// A NIC stops within microseconds, and a program once it has sent its burst.
constexpr Time kReactionTime = 1ms;
/// A program that obeys can still be interrupted in mid-burst, but not this often.
constexpr int kBurstsThatProve = 6;
/// Nor can it have this many rings of frames on their way.
constexpr std::size_t kRingsThatProve = 3;

}  // namespace

void CablePauses::set_paused(PriorityMask paused, Time now) {
  if (paused == sender_.paused()) return;
  if ((paused & ~sender_.paused()) != 0) wait_for_effect(kNever);
  if (paused == 0) is_hurried_ = false;
  sender_.set_paused(paused);
  due_at_ = now;
}

void CablePauses::hurry(Time now) {
  if (paused() == 0 || cable_.rate() || std::exchange(is_hurried_, true)) return;
  wait_for_effect(kNever);
  due_at_ = now;
}

Rate CablePauses::fastest_rate() const {
  return cable_.rate().value_or(std::max(port_.rate(), Rate::gbps(100)));
}

std::optional<Pfc> CablePauses::due(int quanta, Time now) const {
  return due_at_ <= now ? std::optional(sender_.next(quanta)) : std::nullopt;
}

void CablePauses::count_sent(int quanta, Time now) {
  const Time usual = pause_duration(quanta, cable_.rate().value_or(port_.rate()));
  const Time shortest = is_hurried_ ? pause_duration(quanta, fastest_rate()) : usual;
  sender_.count_sent(port_.counters(), now, usual);
  due_at_ = paused() != 0 ? now + shortest / 2 : kNever;
  if (heard_at_ == kNever || now > in_force_until_) wait_for_effect(now + kReactionTime);
  in_force_until_ = now + shortest;
}

void CablePauses::wait_for_effect(Time from) {
  heard_at_ = from;
  under_way_ = 2 * cable_.ring_frames;  // its ring and ours
  empty_polls_before_.reset();
  has_device_emptied_ = false;
  late_frames_ = late_bursts_ = 0;
}

void CablePauses::hear(std::span<const TimedFrame> frames, Time now) {
  if (!are_in_force(now)) return;
  if (under_way_ > 0) {
    // First the device's ring must empty, and then that of any relay.
    under_way_ -= has_device_emptied_ && frames.empty() ? under_way_ : std::min(under_way_, frames.size());
    const std::uint64_t empty_polls = cable_.empty_polls.load(std::memory_order_acquire);
    if (!empty_polls_before_) empty_polls_before_ = empty_polls;
    has_device_emptied_ = empty_polls > *empty_polls_before_ + 1;  // one may have begun too early
    return;
  }
  const std::int64_t late = count_paused(frames);
  if (late == 0) return;
  // It may only be counting faster.
  if (!cable_.rate() && !is_hurried_) return hurry(now);

  late_frames_ += late;
  if (now >= next_burst_at_)
    std::tie(late_bursts_, next_burst_at_) = std::pair(late_bursts_ + 1, now + kReactionTime);
  if (are_ignored() || late_bursts_ >= kBurstsThatProve ||
      std::cmp_greater(late_frames_, kRingsThatProve * cable_.ring_frames))
    port_.counters().frames_after_pause += std::exchange(late_frames_, 0);
}

std::int64_t CablePauses::count_paused(std::span<const TimedFrame> frames) const {
  return std::ranges::count_if(frames, [this](const TimedFrame& each) {
    const std::span<const std::uint8_t> frame = stored_bytes(each.mbuf());
    return !is_mac_control(frame) &&
           contains(paused(), classifier_.classify(frame.data(), parse_layout(frame)));
  });
}

}  // namespace sluice

#include "engine/live/ring_edge.hpp"

#include <array>

namespace sluice {

std::size_t RingEdge::receive(Time now, LcoreTiming& timing) {
  std::array<TimedFrame, kBurst> burst;
  std::size_t total = 0;
  for (std::size_t count = kBurst; count == kBurst && elastic_buffer_.size() + total < kSlackFrames;
       total += count) {
    count = port_->receive(burst);
    const std::span<const TimedFrame> frames = std::span(burst).first(count);
    if (is_host_) {
      hand_to_host(frames, now, timing);
      continue;
    }
    for (const TimedFrame& frame : frames) Frame::prefetch(frame.mbuf());
    elastic_buffer_.add(frames);
  }
  return total;
}

void RingEdge::hand_to_host(std::span<const TimedFrame> frames, Time now, LcoreTiming& timing) {
  if (frames.empty()) return;
  for (const TimedFrame& frame : frames) {
    Frame::prefetch_for_reuse(frame.mbuf());
    timing.count_frame(now - frame.at());
  }
  deliver(frames);
}

void RingEdge::before_window(Window window, LcoreTiming& timing) {
  if (elastic_buffer_.is_idle()) return;
  loop_.deliver_in_order(exit_.end, [&](auto deliver) {
    elastic_buffer_.release(window, [&](TimedFrame frame, Time at) {
      timing.count_frame(at - frame.at());
      late_in_a_row_ = at - frame.at() > kLateFrame ? late_in_a_row_ + 1 : 0;
      if (late_in_a_row_ > 0) std::tie(last_due_at_, last_lateness_) = std::pair(frame.at(), at - frame.at());
      deliver(frame, at);
    });
  });
}

void RingEdge::after_window(Window window) {
  const std::span<const TimedFrame> fresh = std::span(*exit_.frames).subspan(inspected_);
  inspected_ += fresh.size();
  // A blocked port cannot send its pause, but what has already come must wait as if it had.
  if (is_blocked_ && (egress_.pausing_peer() & ~elastic_buffer_.last_noted()) != 0)
    elastic_buffer_.note_pauses(egress_.pausing_peer() | elastic_buffer_.last_noted(), window.from);
  if (pfc_frames_seen_ == egress_.counters().pfc_frames_sent) return;
  for (const TimedFrame& frame : fresh) {
    const std::optional<Pfc> pfc = parse_pfc(stored_bytes(frame.mbuf()));
    if (!pfc) continue;
    ++pfc_frames_seen_;
    PriorityMask paused = 0;
    for_each_priority(pfc->enabled,
                      [&](Priority each) { paused |= pfc->quanta[each] != 0 ? mask_of(each) : 0; });
    elastic_buffer_.note_pauses(paused, frame.at());
  }
  // The link has lost a PFC frame. If that was a resume, the elastic buffer must not wait for it.
  if (std::exchange(pfc_frames_seen_, egress_.counters().pfc_frames_sent) !=
      egress_.counters().pfc_frames_sent) {
    elastic_buffer_.note_pauses(elastic_buffer_.last_noted() & egress_.pausing_peer(), window.until);
  }
}

void RingEdge::ask_for_rest() {
  constexpr std::int64_t kNoAccident = 64;
  if (late_in_a_row_ < kNoAccident || rest_->length.load() != Time{} || last_due_at_ <= rest_->ends_at.load())
    return;
  rest_->length = earlier(last_lateness_, elastic_buffer_.time_to_drain());
  late_in_a_row_ = 0;
}

void RingEdge::send(Time now) {
  if (is_host_ && rest_->length.load() != Time{}) [[unlikely]] {
    rest_->ends_at = resting_until_ = now + rest_->length.load();
    rest_->length = Time{};
  }
  if (unsent() == 0 && !is_blocked_ && now >= resting_until_) return;
  send_first(unsent(), now);
  inspected_ = unsent();
}

}  // namespace sluice

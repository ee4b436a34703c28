#include "engine/live/live_edge.hpp"

#include <array>

namespace sluice {
namespace {

constexpr std::size_t kBurst = 128;
/// A burst from a device should still be in the cache when it goes out again.
constexpr std::size_t kDeviceBurstBytes = 64 * kKiB;
constexpr std::size_t kSmallestDeviceBurst = 32;

ElasticBuffer::Config elastic_buffer_config(const Experiment& experiment, LinkEnd end) {
  const auto& settings = experiment.switches[end.node];
  return {experiment.top_rate(end), experiment.delay_from(experiment.topology.peer_of(end)),
          experiment.largest_frame, settings ? settings->classifier() : Classifier{}};
}

}  // namespace

LiveEdge::LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit,
                   std::shared_ptr<LivePort> port, Source source)
    : loop_(loop),
      exit_(exit),
      far_end_(fabric.experiment().topology.peer_of(exit.end)),
      egress_(fabric.ports_of(exit.end.node)[exit.end.port]),
      port_(std::move(port)),
      elastic_buffer_(elastic_buffer_config(fabric.experiment(), exit.end)),
      is_host_(fabric.experiment().topology.is_host(exit.end.node)),
      source_(source),
      device_burst_(kBurst) {
  if (is_host_) return;
  longest_window_ = fabric.experiment().round_trip(exit.end);
  pipeline_delay_ = fabric.experiment().switches[exit.end.node]->latency;
}

std::size_t LiveEdge::receive(Time now, LcoreTiming& timing) {
  std::array<TimedFrame, kBurst> burst;
  if (source_ == Source::kDevice) {
    if (elastic_buffer_.size() >= kSlackFrames) return 0;
    const std::span<TimedFrame> frames =
        std::span(burst).first(port_->receive(std::span(burst).first(device_burst_)));
    if (frames.empty()) return 0;
    device_burst_ = std::clamp<std::size_t>(kDeviceBurstBytes / (frames[0].mbuf()->pkt_len + 1),
                                            kSmallestDeviceBurst, kBurst);
    for (TimedFrame& frame : frames) frame = frame.moved_to(now + pipeline_delay_, 0);
    if (loop_.has_tap()) loop_.tap_arrivals(far_end_, frames);
    if (is_host_) loop_.deliver_in_order(exit_.end.node, frames);
    if (!is_host_) elastic_buffer_.add(frames);
    return frames.size();
  }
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

/// A host has no buffer for a late burst to overrun, and so needs no elastic buffer.
void LiveEdge::hand_to_host(std::span<const TimedFrame> frames, Time now, LcoreTiming& timing) {
  if (frames.empty()) return;
  for (const TimedFrame& frame : frames) {
    Frame::prefetch_for_reuse(frame.mbuf());
    timing.count_frame(now - frame.at());
  }
  loop_.deliver_in_order(exit_.end.node, frames);
}

void LiveEdge::before_window(Window window, LcoreTiming& timing) {
  if (source_ == Source::kDevice) elastic_buffer_.set_rate(egress_.rate());
  elastic_buffer_.release(window, [&](TimedFrame frame, Time at) {
    if (source_ == Source::kLcore) timing.count_frame(at - frame.at());
    loop_.deliver(exit_.end.node, frame.moved_to(at, exit_.end.port));
  });
}

void LiveEdge::after_window(Window window) {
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

void LiveEdge::send(Time now) {
  std::vector<TimedFrame>& frames = *exit_.frames;
  if (frames.empty()) return;
  frames.erase(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(port_->send(frames)));
  inspected_ = frames.size();
  if (is_blocked_ == !frames.empty()) return;
  is_blocked_ = !is_blocked_;
  loop_.block_port(exit_.end, is_blocked_, now);
}

}  // namespace sluice

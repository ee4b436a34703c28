#include "engine/live/device_edge.hpp"

#include <array>

#include "wire/pfc_frame.hpp"

namespace sluice {
namespace {

/// A burst should still be in the cache when it goes out again.
constexpr std::size_t kBurstBytes = 64 * kKiB;
constexpr std::size_t kFewestCopied = 32;
constexpr std::size_t kMostCopied = 64;

// Frames of one priority in the elastic buffer.
constexpr std::size_t kPauseAbove = 256;
constexpr std::size_t kResumeAt = 128;
constexpr std::size_t kMostLossy = LiveEdge::kSlackFrames / 2;  ///< so that they leave room for the lossless

/// No frame gets from one process to another sooner.
constexpr Time kShortestCrossing = 1us;

Classifier classifier_at(const Experiment& experiment, LinkEnd end) {
  const NodeId peer = experiment.topology.peer_of(end).node;
  return experiment.switches[std::max(end.node, peer)]->classifier();
}

}  // namespace

DeviceEdge::DeviceEdge(Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit,
                       std::shared_ptr<LivePort> port)
    : LiveEdge(fabric, loop, exit, std::move(port)),
      fabric_(fabric),
      cable_(port_->cable()),
      far_end_(fabric.experiment().topology.peer_of(exit.end)),
      pauses_(egress_, cable_, classifier_at(fabric.experiment(), exit.end)),
      uses_credits_(egress_.has_credits()),
      lead_(fabric.experiment().delay_from(exit.end) + kShortestCrossing) {
  egress_.leave_pauses_to_cable();
  if (is_host_) return;
  const SwitchSettings& settings = *fabric.experiment().switches[exit.end.node];
  pipeline_delay_ = settings.latency;
  if (!uses_credits_) lossless_ = settings.buffer.lossless_mask();
}

std::size_t DeviceEdge::receive(Time now, Time wall) {
  if (elastic_buffer_.size() < kSlackFrames) [[likely]] {
    has_filled_reserve_ = false;
  } else {
    if (!has_use_for_reserve()) return 0;
    hold_back_neighbour(wall);
    if (cable_.pushes_back && (has_filled_reserve_ || !pauses_.are_in_force(wall))) return 0;
  }
  std::array<TimedFrame, kBurst> burst;
  const std::size_t count = port_->receive(std::span(burst).first(burst_));
  std::span<TimedFrame> frames = std::span(burst).first(count);
  if (pauses_.paused() != 0) pauses_.hear(frames, wall);
  if (frames.empty()) return 0;

  if (cable_.copies)
    burst_ =
        std::clamp<std::size_t>(kBurstBytes / (frames[0].mbuf()->pkt_len + 1), kFewestCopied, kMostCopied);
  const Time at = now + pipeline_delay_;
  const PortId port = exit_.end.port;
  PortId marks = 0;
#pragma GCC unroll 4
  for (TimedFrame& frame : frames) {
    marks |= frame.port();
    frame = frame.moved_to(at, port);
  }
  if (loop_.has_tap()) loop_.tap_arrivals(far_end_, frames);
  if (marks == LivePort::kMayBeMacControl) frames = pass_pauses(frames, now, wall);
  if (is_host_) {
    deliver(frames);
  } else {
    elastic_buffer_.add(frames);
    if (lossless_ != 0) review_backlog();
  }
  return count;
}

/// A ring that stays full does not tell whether a paused neighbour is still sending. So until that is known,
/// the ring is emptied into a reserve behind the slack.
bool DeviceEdge::has_use_for_reserve() const {
  return pauses_.paused() != 0 && !pauses_.are_ignored() && !cable_.is_short_of_mbufs;
}

[[gnu::noinline]] void DeviceEdge::hold_back_neighbour(Time wall) {
  const std::size_t most = kSlackFrames + reserve_for(cable_.ring_frames);
  if (cable_.pushes_back) {
    pauses_.hurry(wall);
    has_filled_reserve_ |= elastic_buffer_.size() >= most;
  } else {
    // The ring would have overflowed by now.
    egress_.counters().drops[static_cast<std::size_t>(DropCause::kDevice)] +=
        elastic_buffer_.shed_longest(most);
  }
}

/// They go ahead of any backlog. Credit reports cannot, since they count the data before them.
[[gnu::noinline]] std::span<TimedFrame> DeviceEdge::pass_pauses(std::span<TimedFrame> frames, Time now,
                                                                Time wall) {
  // The lcore may have stalled since `wall`. A pause that came meanwhile would seem to have run out already.
  egress_.time_pauses_by(cable_.rate(), (clock_ ? clock_() : wall) - now);
  const auto rest_end = std::remove_if(frames.begin(), frames.end(), [&](const TimedFrame& frame) {
    if (!parse_pfc(stored_bytes(frame.mbuf()))) return false;
    loop_.deliver(exit_.end.node, frame.moved_to(now, exit_.end.port));
    return true;
  });
  return {frames.begin(), rest_end};
}

void DeviceEdge::review_backlog() {
  is_crowded_ = !cable_.pushes_back && (elastic_buffer_.size() > kPauseAbove || cable_.is_short_of_mbufs);
  if (!is_crowded_) return;
  elastic_buffer_.sort_by_priority();
  egress_.counters().drops[static_cast<std::size_t>(DropCause::kDevice)] +=
      elastic_buffer_.shed(~lossless_, kMostLossy);
}

[[gnu::noinline]] void DeviceEdge::review_pauses(Time wall) {
  PriorityMask wanted = egress_.pausing_peer();
  bool is_outrun = false;
  if (lossless_ != 0) {
    review_backlog();
    elastic_buffer_.sort_by_priority();
    PriorityMask full = lossless_ & elastic_buffer_.priorities_over(kPauseAbove);
    if (is_crowded_ && cable_.is_short_of_mbufs) full = lossless_;
    is_outrun = full != 0;
    // Where the ring pushes back, only the node starts a pause.
    if (is_crowded_ && (full & ~wanted & ~pauses_.paused()) != 0) ++egress_.counters().slack_pauses;
    if (is_crowded_) wanted |= full;
    wanted |= pauses_.paused() & elastic_buffer_.priorities_over(kResumeAt);
  }
  pauses_.set_paused(wanted, wall);
  if (is_outrun && is_crowded_) pauses_.hurry(wall);
  if (egress_.is_up()) send_pause(wall);
}

void DeviceEdge::send_pause(Time wall) {
  const NodeId node = exit_.end.node;
  const int quanta = is_host_ ? kMostQuanta : fabric_.switch_at(node).pause_quanta();
  const std::optional<Pfc> pfc = pauses_.due(quanta, wall);
  if (!pfc) return;
  const MacAddress source =
      is_host_ ? fabric_.host(node).mac() : switch_mac(node - fabric_.experiment().topology.host_count());
  const auto make = [&] { return std::array{TimedFrame(wall, build_pfc(fabric_.pools(), source, *pfc), 0)}; };
  if (std::array frames = make(); port_->send(frames) == 0) return free_frames(frames);
  pauses_.count_sent(quanta, wall);
  if (!loop_.has_tap()) return;
  const std::array copy = make();
  loop_.tap_arrivals(exit_.end, copy);
  free_frames(copy);
}

void DeviceEdge::before_window(Window window) {
  if (elastic_buffer_.is_idle()) return;
  elastic_buffer_.set_rate(egress_.rate());
  if (elastic_buffer_.flows_freely()) [[likely]] {
    // Its frames have their port already.
    elastic_buffer_.release_runs(
        window, [&](std::span<const TimedFrame> run) { loop_.deliver_run(exit_.end.node, run); });
    return;
  }
  loop_.deliver_in_order(exit_.end, [&](auto deliver) { elastic_buffer_.release(window, deliver); });
}

void DeviceEdge::after_window(Window window) {
  if (egress_.pausing_peer() != elastic_buffer_.last_noted() && !is_host_)
    elastic_buffer_.note_pauses(egress_.pausing_peer(), window.from);
}

/// A frame waits until the link would have sent its last bit, since the cable may take no time at all.
void DeviceEdge::send(Time now) {
  std::size_t ready = unsent();
  while (ready > 0 && (*exit_.frames)[ready - 1].at() > now + lead_) --ready;
  if (ready > 0) send_first(ready, now);
}

}  // namespace sluice

#include "testbed/fabric/live_edge.hpp"

#include <array>

namespace sluice {
namespace {

constexpr std::size_t kBurst = 128;

Intake::Config intake_config(const Experiment& experiment, LinkEnd end) {
  const auto& settings = experiment.switches[end.node];
  return {experiment.top_rate(end), experiment.delay_from(experiment.topology.peer_of(end)),
          experiment.largest_frame, settings ? settings->classifier() : Classifier{}};
}

void spread_evenly(std::span<TimedFrame> frames, Window interval) {
  const Time spacing = (interval.until - interval.from) / std::ssize(frames);
  Time at = interval.from;
  for (TimedFrame& frame : frames) frame = frame.moved_to(std::exchange(at, at + spacing), 0);
}

}  // namespace

LiveEdge::LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit,
                   std::shared_ptr<LivePort> port, Source source)
    : loop_(loop),
      exit_(exit),
      egress_(fabric.node(exit.end.node).ports()[exit.end.port]),
      port_(std::move(port)),
      intake_(intake_config(fabric.experiment(), exit.end)),
      is_host_(fabric.experiment().topology.is_host(exit.end.node)),
      source_(source) {
  if (is_host_) return;
  longest_window_ = fabric.experiment().round_trip(exit.end);
  pipeline_delay_ = fabric.experiment().switches[exit.end.node]->latency;
}

std::size_t LiveEdge::receive(Window interval, LcoreTiming& timing) {
  std::array<TimedFrame, kBurst> burst;
  std::size_t total = 0;
  while (intake_.size() + total < kSlackFrames) {
    const std::span<TimedFrame> frames = std::span(burst).first(port_->receive(burst));
    if (frames.empty()) break;
    total += frames.size();
    if (source_ == Source::kDevice)
      spread_evenly(frames, {interval.from + pipeline_delay_, interval.until + pipeline_delay_});
    if (is_host_) {
      hand_to_host(frames, interval.from, timing);
    } else {
      for (const TimedFrame& frame : frames) {
        Frame::prefetch(frame.mbuf());
        intake_.add(frame);
      }
    }
    if (source_ == Source::kDevice || frames.size() < kBurst) break;
  }
  return total;
}

/// A host has no buffer for a late burst to overrun, and so needs no intake.
void LiveEdge::hand_to_host(std::span<const TimedFrame> frames, Time now, LcoreTiming& timing) {
  if (source_ == Source::kLcore) {
    for (const TimedFrame& frame : frames) {
      Frame::prefetch_for_reuse(frame.mbuf());
      timing.count_frame(now - frame.at());
    }
  }
  loop_.deliver_in_order(exit_.end.node, frames);
}

void LiveEdge::before_window(Window window, LcoreTiming& timing) {
  intake_.release(window, [&](TimedFrame frame, Time at) {
    if (source_ == Source::kLcore) timing.count_frame(at - frame.at());
    loop_.deliver(exit_.end.node, frame.moved_to(at, exit_.end.port));
  });
}

void LiveEdge::after_window(Window window) {
  const std::span<const TimedFrame> fresh = std::span(*exit_.frames).subspan(inspected_);
  inspected_ += fresh.size();
  if (pfc_frames_seen_ == egress_.counters().pfc_frames_sent) return;
  for (const TimedFrame& frame : fresh) {
    const std::optional<Pfc> pfc = parse_pfc(stored_bytes(frame.mbuf()));
    if (!pfc) continue;
    ++pfc_frames_seen_;
    PriorityMask paused = 0;
    for_each_priority(pfc->enabled,
                      [&](Priority each) { paused |= pfc->quanta[each] != 0 ? mask_of(each) : 0; });
    intake_.note_pauses(paused, frame.at());
  }
  // The link has lost a PFC frame. If that was a resume, the intake must not wait for it.
  if (std::exchange(pfc_frames_seen_, egress_.counters().pfc_frames_sent) !=
      egress_.counters().pfc_frames_sent) {
    intake_.note_pauses(intake_.last_noted() & egress_.pausing_peer(), window.until);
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

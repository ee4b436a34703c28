#include "testbed/fabric/live_edge.hpp"

#include <array>

namespace sluice {
namespace {

constexpr std::size_t kBurst = 64;

Intake::Config intake_config(const Experiment& experiment, LinkEnd end) {
  // A host never pauses its peer, so its intake never classifies.
  const auto& settings = experiment.switches[end.node];
  return {experiment.top_rate(end), experiment.delay_from(experiment.topology.peer_of(end)),
          experiment.largest_frame, settings ? settings->classifier() : Classifier{}};
}

}  // namespace

LiveEdge::LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit,
                   std::shared_ptr<LivePort> port)
    : loop_(loop),
      exit_(exit),
      egress_(fabric.node(exit.end.node).ports()[exit.end.port]),
      port_(std::move(port)),
      intake_(intake_config(fabric.experiment(), exit.end)),
      is_host_(fabric.experiment().topology.is_host(exit.end.node)),
      frames_have_times_(!fabric.options().on_real_ports) {
  if (!is_host_) longest_window_ = fabric.experiment().round_trip(exit.end);
}

void LiveEdge::receive(Time now) {
  std::array<TimedFrame, kBurst> burst;
  for (std::size_t count = kBurst; count == kBurst && intake_.size() < kSlackFrames;) {
    count = port_->receive(burst, now);
    for (const TimedFrame& frame : std::span(burst).first(count)) {
      if (is_host_) {
        Frame::prefetch_for_reuse(frame.mbuf());
      } else {
        Frame::prefetch(frame.mbuf());
      }
      intake_.add(frame);
    }
  }
}

void LiveEdge::before_window(Window window, LcoreTiming& timing) {
  intake_.release(window, [&](TimedFrame frame, Time at) {
    if (frames_have_times_) timing.count_frame(at - frame.at());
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

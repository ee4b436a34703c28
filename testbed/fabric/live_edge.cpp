#include "testbed/fabric/live_edge.hpp"

#include <array>

namespace sluice {
namespace {

constexpr std::size_t kBurst = 64;
constexpr std::size_t kSlackFrames = 4096;

Intake::Config intake_config(const Experiment& experiment, LinkEnd end) {
  // A host never pauses its peer, so its intake never classifies.
  const auto& settings = experiment.switches[end.node];
  return {experiment.top_rate(end), experiment.delay_from(experiment.topology.peer_of(end)),
          experiment.largest_frame, settings ? settings->classifier() : Classifier{}};
}

}  // namespace

LiveEdge::LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit,
                   std::unique_ptr<LivePort> port)
    : loop_(loop),
      exit_(exit),
      egress_(fabric.node(exit.end.node).ports()[exit.end.port]),
      port_(std::move(port)),
      intake_(intake_config(fabric.experiment(), exit.end)) {}

void LiveEdge::take_in(Window window, LcoreTiming& timing) {
  std::array<StampedMbuf, kBurst> burst;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before use
  for (std::size_t count = kBurst; count == kBurst && intake_.size() < kSlackFrames;) {
    count = port_->receive(burst);
    for (const StampedMbuf& each : std::span(burst).first(count)) {
      Frame::prefetch(each.mbuf);
      intake_.add(each.at, Frame(each.mbuf));
    }
  }
  while (std::optional<Intake::Release> release = intake_.next(window)) {
    timing.count_frame(release->at - release->stamp);
    loop_.deliver(exit_.end, release->at, std::move(release->frame));
  }
}

void LiveEdge::send_out(Time now) {
  std::vector<Inbox::Entry>& frames = *exit_.frames;
  if (frames.empty()) return;
  if (pfc_frames_seen_ != egress_.counters().pfc_frames_sent) note_pauses();

  std::array<StampedMbuf, kBurst> burst;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before use
  std::size_t sent = 0;
  for (bool has_room = true; has_room && sent < frames.size();) {
    const std::size_t count = std::min(frames.size() - sent, kBurst);
    for (std::size_t index = 0; index < count; ++index)
      burst[index] = {frames[sent + index].at, frames[sent + index].mbuf};
    const std::size_t taken = port_->send(std::span(burst).first(count));
    has_room = taken == count;
    sent += taken;
  }
  frames.erase(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(sent));
  const bool was_blocked = std::exchange(unsent_, frames.size()) > 0;
  if (was_blocked != (unsent_ > 0)) loop_.block_port(exit_.end, unsent_ > 0, now);
}

void LiveEdge::note_pauses() {
  pfc_frames_seen_ = egress_.counters().pfc_frames_sent;
  for (const Inbox::Entry& entry : std::span(*exit_.frames).subspan(unsent_)) {
    Frame borrowed(entry.mbuf);
    const std::optional<Pfc> pfc = parse_pfc(borrowed.stored());
    (void)borrowed.release();
    if (pfc) intake_.note_pause(*pfc, entry.at, egress_.rate());
  }
}

}  // namespace sluice

#include "engine/live/live_edge.hpp"

namespace sluice {
namespace {

ElasticBuffer::Config elastic_buffer_config(const Experiment& experiment, LinkEnd end) {
  const auto& settings = experiment.switches[end.node];
  return {experiment.top_rate(end), experiment.delay_from(experiment.topology.peer_of(end)),
          experiment.largest_frame, settings ? settings->classifier() : Classifier{}};
}

}  // namespace

LiveEdge::LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit,
                   std::shared_ptr<LivePort> port)
    : loop_(loop),
      exit_(exit),
      egress_(fabric.port_at(exit.end)),
      port_(std::move(port)),
      elastic_buffer_(elastic_buffer_config(fabric.experiment(), exit.end)),
      is_host_(fabric.experiment().topology.is_host(exit.end.node)),
      longest_window_(is_host_ ? kNever : fabric.experiment().round_trip(exit.end)) {}

void LiveEdge::send_first(std::size_t count, Time now) {
  std::vector<TimedFrame>& frames = *exit_.frames;
  const std::size_t taken = port_->send(std::span(frames).first(count));
  frames.erase(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(taken));
  if (is_blocked_ == (taken < count || now < resting_until_)) return;
  is_blocked_ = !is_blocked_;
  loop_.block_port(exit_.end, is_blocked_, now);
}

}  // namespace sluice

#include "testbed/fabric/live_lcore.hpp"

#include <map>

namespace sluice {
namespace {

/// Long cables would allow longer windows, but frames should leave near their time.
constexpr Time kLongestWindow = 2us;

}  // namespace

LiveLcore::LiveLcore(Fabric& fabric, NodeId first, NodeId end)
    : fabric_(fabric), catch_up_(fabric.experiment().live.catch_up), loop_(fabric, first, end) {}

void LiveLcore::connect(LiveLcore& first, LiveLcore& second, unsigned ring_frames) {
  const Experiment& experiment = first.fabric_.experiment();
  std::map<std::pair<NodeId, PortId>, WindowLoop::Exit> exits_of_second;
  for (const WindowLoop::Exit& exit : second.loop_.exits())
    exits_of_second[{exit.end.node, exit.end.port}] = exit;
  for (const WindowLoop::Exit& exit : first.loop_.exits()) {
    const LinkEnd peer = experiment.topology.peer_of(exit.end);
    auto [near, far] = make_ring_cable(ring_frames);
    first.edges_.emplace_back(first.fabric_, first.loop_, exit, std::move(near));
    second.edges_.emplace_back(second.fabric_, second.loop_, exits_of_second.at({peer.node, peer.port}),
                               std::move(far));
    first.partner_delay_ = std::min(first.partner_delay_, experiment.delay_from(peer));
    second.partner_delay_ = std::min(second.partner_delay_, experiment.delay_from(exit.end));
  }
  first.partner_ = &second;
  second.partner_ = &first;
}

void LiveLcore::step(Time now, Time stop_at) {
  account(now);
  const Time longest = std::min(loop_.longest_window(), kLongestWindow);
  const Time until = horizon(now, std::min({now, time_ + longest, stop_at}));
  // A sliver of a window costs as much cache traffic between the lcores as a whole one.
  worked_ = until > time_ && (until - time_ >= longest / 2 || until == stop_at);
  if (!worked_) return;

  const Window window{time_, until};
  for (LiveEdge& edge : edges_) edge.take_in(window, timing_);
  if (loop_.next_work() < until) loop_.run(window);
  for (LiveEdge& edge : edges_) edge.send_out(until);
  time_ = until;
  published_time_.store(time_, std::memory_order_release);
}

void LiveLcore::account(Time now) {
  const Time gap = now - std::exchange(timing_.elapsed, now);
  const Time lag = now - time_;
  timing_.worst_gap = std::max(timing_.worst_gap, gap);
  if (worked_) timing_.working += gap;
  if (lag > kBehind) timing_.behind += std::min(gap, lag - kBehind);
  if (lag > catch_up_) {
    timing_.lost += lag - catch_up_;
    time_ = now - catch_up_;
  }
}

Time LiveLcore::horizon(Time now, Time wanted) {
  const Time patience_ends = now - catch_up_ / 2;
  if (wanted > std::max(partner_time_ + partner_delay_, patience_ends)) {
    partner_time_ = partner_->published_time_.load(std::memory_order_acquire);
  }
  return std::min(wanted, std::max(partner_time_ + partner_delay_, patience_ends));
}

}  // namespace sluice

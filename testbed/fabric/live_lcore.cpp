#include "testbed/fabric/live_lcore.hpp"

#include <map>

namespace sluice {
namespace {

/// Each exchange between two lcores costs some cache misses, however few frames it carries. This much of the
/// wall clock makes them small beside the work. A cable that is shorter on the wall clock can make frames
/// late by the difference; a longer one never does.
constexpr Time kUsefulBatch = 4us;

/// Long cables would allow longer batches, but frames should leave near their time.
constexpr Time kLongestBatch = 4us;

}  // namespace

LiveLcore::LiveLcore(Fabric& fabric, std::vector<NodeId> nodes, double dilation)
    : fabric_(fabric),
      catch_up_(fabric.experiment().live.catch_up),
      useful_batch_(static_cast<std::int64_t>(static_cast<double>(kUsefulBatch.count()) / dilation)),
      loop_(fabric, std::move(nodes)),
      longest_window_(loop_.longest_window()) {}

void LiveLcore::connect(LiveLcore& first, LiveLcore& second, unsigned ring_frames) {
  std::map<std::pair<NodeId, PortId>, WindowLoop::Exit> exits_of_second;
  for (const WindowLoop::Exit& exit : second.loop_.exits())
    exits_of_second[{exit.end.node, exit.end.port}] = exit;
  for (const WindowLoop::Exit& exit : first.loop_.exits()) {
    const LinkEnd peer = first.fabric_.experiment().topology.peer_of(exit.end);
    auto [near, far] = make_ring_cable(ring_frames);
    first.add_edge(exit, std::move(near));
    second.add_edge(exits_of_second.at({peer.node, peer.port}), std::move(far));
  }
  first.partner_ = &second;
  second.partner_ = &first;
}

void LiveLcore::plug_in(const std::function<std::shared_ptr<LivePort>(LinkEnd)>& port_at) {
  for (const WindowLoop::Exit& exit : loop_.exits()) add_edge(exit, port_at(exit.end));
}

void LiveLcore::add_edge(WindowLoop::Exit exit, std::shared_ptr<LivePort> port) {
  const Experiment& experiment = fabric_.experiment();
  const LiveEdge& edge = edges_.emplace_back(fabric_, loop_, exit, std::move(port));
  longest_window_ = earlier(longest_window_, edge.longest_window());
  partner_delay_ = earlier(partner_delay_, experiment.delay_from(experiment.topology.peer_of(exit.end)));
}

void LiveLcore::step(Time now, Time stop_at) {
  account(now);
  const Time batch = earlier(later(partner_delay_, useful_batch_), kLongestBatch);
  const Time until = horizon(now, earlier(earlier(now, stop_at), time_ + batch));
  worked_ = until > time_ && (until - time_ >= batch / 2 || until == stop_at);
  if (worked_) run_batch(until);
}

void LiveLcore::run_batch(Time until) {
  if (const auto since = std::exchange(skipping_since_, std::nullopt)) loop_.skip({*since, time_});
  for (const LiveEdge& edge : edges_) edge.port().prepare_to_receive();
  for (LiveEdge& edge : edges_) edge.receive(time_);
  while (time_ < until) {
    const Window window{time_, earlier(time_ + longest_window_, until)};
    for (LiveEdge& edge : edges_) edge.before_window(window, timing_);
    if (loop_.next_work() < window.until) loop_.run(window);
    for (LiveEdge& edge : edges_) edge.after_window(window);
    time_ = window.until;
  }
  for (const LiveEdge& edge : edges_) edge.port().prepare_to_send();
  for (LiveEdge& edge : edges_) edge.send(time_);
  published_time_.store(time_, std::memory_order_release);
}

void LiveLcore::account(Time now) {
  const Time gap = now - std::exchange(timing_.elapsed, now);
  const Time lag = now - time_;
  timing_.worst_gap = later(timing_.worst_gap, gap);
  if (worked_) timing_.working += gap;
  if (lag > kBehind) timing_.behind += earlier(gap, lag - kBehind);
  if (lag > catch_up_) {
    timing_.lost += lag - catch_up_;
    if (!skipping_since_) skipping_since_ = time_;
    time_ = now - catch_up_;
  }
}

/// How much of `wanted` it can run without getting ahead of frames that its partner has yet to send.
Time LiveLcore::horizon(Time now, Time wanted) {
  if (partner_ == nullptr) return wanted;
  const Time lead = later(partner_delay_, useful_batch_);
  // Waiting any longer would make this lcore skip time as well.
  const Time patience_ends = now - catch_up_ + 2 * kLongestBatch;
  if (wanted > later(partner_time_ + lead, patience_ends)) {
    partner_time_ = partner_->published_time_.load(std::memory_order_acquire);
  }
  return earlier(wanted, later(partner_time_ + lead, patience_ends));
}

}  // namespace sluice

#include "engine/live/live_lcore.hpp"

#include <map>

namespace sluice {
namespace {

/// Each exchange between two lcores costs some cache misses, however few frames it carries. This much of the
/// wall clock makes them small beside the work. A cable that is shorter on the wall clock can make frames
/// late by the difference; a longer one never does.
constexpr Time kUsefulBatch = 4us;

/// Long cables would allow longer batches, but frames should leave near their time.
constexpr Time kLongestBatch = 4us;

/// Drivers cost least with bursts of about this size.
constexpr std::size_t kFullBurst = 32;
/// An lcore that is catching up polls its devices again when it has sent this many more than it received.
constexpr std::size_t kLongestRunOfFrames = 256;

}  // namespace

LiveLcore::LiveLcore(Fabric& fabric, std::vector<NodeId> nodes, double dilation)
    : fabric_(fabric),
      catch_up_(fabric.experiment().live.catch_up),
      useful_batch_(static_cast<std::int64_t>(static_cast<double>(kUsefulBatch.count()) / dilation)),
      loop_(fabric, std::move(nodes)),
      longest_window_(loop_.longest_window()),
      paced_window_(kLongestBatch) {}

void LiveLcore::connect(std::span<LiveLcore* const> lcores, const PortFinder& device_at,
                        unsigned ring_frames) {
  std::map<NodeId, const LiveLcore*> lcore_of;
  for (const LiveLcore* lcore : lcores) {
    for (const NodeId node : lcore->nodes()) lcore_of[node] = lcore;
  }
  std::map<std::pair<NodeId, PortId>, RingEnd> far_ends;
  for (LiveLcore* lcore : lcores) {
    for (const WindowLoop::Exit& exit : lcore->loop_.exits()) {
      const LinkEnd peer = lcore->fabric_.experiment().topology.peer_of(exit.end);
      if (!lcore_of.contains(peer.node)) {
        lcore->add_device(exit, device_at(exit.end));
        continue;
      }
      RingEnd& own_end = far_ends[{exit.end.node, exit.end.port}];
      if (!own_end.port) {
        RingEnd& far_end = far_ends[{peer.node, peer.port}];
        std::tie(own_end.port, far_end.port) = make_ring_cable(ring_frames);
        own_end.rest = far_end.rest = std::make_shared<RestRequest>();
      }
      lcore->add_ring(exit, own_end, lcore_of[peer.node]);
    }
  }
}

void LiveLcore::add_device(WindowLoop::Exit exit, std::shared_ptr<LivePort> port) {
  devices_.push_back(std::make_unique<DeviceEdge>(fabric_, loop_, exit, std::move(port)));
  longest_window_ = earlier(longest_window_, devices_.back()->longest_window());
}

void LiveLcore::add_ring(WindowLoop::Exit exit, const RingEnd& end, const LiveLcore* partner) {
  const Experiment& experiment = fabric_.experiment();
  rings_.push_back(std::make_unique<RingEdge>(fabric_, loop_, exit, end.port, end.rest));
  longest_window_ = earlier(longest_window_, rings_.back()->longest_window());
  partner_delay_ = earlier(partner_delay_, experiment.delay_from(experiment.topology.peer_of(exit.end)));
  if (std::ranges::count(partners_, partner, &Partner::lcore) == 0) partners_.push_back({partner});
}

void LiveLcore::step(Time now, Time stop_at) {
  account(now);
  for (const auto& device : devices_) device->control_flow(now);
  Time until = earlier(now, stop_at);
  worked_ = until > time_;
  if (!partners_.empty()) {
    // Rather than skip time, it spends less of it on exchanges, and lets frames come later.
    const Time stretch = now - time_ > catch_up_ / 2 ? 3 * useful_batch_ : Time{};
    const Time lead = later(partner_delay_, useful_batch_);
    const Time batch = earlier(lead, kLongestBatch);
    until = horizon(now, earlier(until, time_ + batch + stretch), lead + 2 * stretch);
    worked_ = until > time_ && (until - time_ >= batch / 2 || until == stop_at);
    if (worked_ && stretch == Time{}) std::ranges::for_each(rings_, &RingEdge::ask_for_rest);
  }
  if (worked_) run_batch(until);
}

// Flattened, since the calls would cost as much as the work in them.
[[gnu::flatten]] void LiveLcore::run_batch(Time until) {
  if (const auto since = std::exchange(skipping_since_, std::nullopt)) loop_.skip({*since, time_});
  const std::size_t allowance = kLongestRunOfFrames + receive();
  for (std::size_t sent = 0; time_ < until && sent < allowance;) {
    run_window(until);
    if (partners_.empty()) sent += send_full_bursts();
    if (!has_arrivals()) time_ = earlier(later(time_, loop_.next_work()), until);
  }
  for (const auto& ring : rings_) ring->port().prepare_to_send();
  for (const auto& ring : rings_) ring->send(time_);
  for (const auto& device : devices_) device->send(time_);
  published_time_.store(time_, std::memory_order_release);
}

std::size_t LiveLcore::receive() {
  std::size_t frames = 0;
  // Where it can, one device's burst at a time: that comes in order, and stays in the cache.
  const std::size_t first = next_device_;
  for (std::size_t turn = 0, index = first; turn < devices_.size(); ++turn) {
    DeviceEdge& device = *devices_[index];
    index = index + 1 < devices_.size() ? index + 1 : 0;
    if (frames == 0) next_device_ = index;
    if (frames == 0 || !partners_.empty() || device.may_be_paused(time_))
      frames += device.receive(time_, timing_.elapsed);
  }
  for (const auto& ring : rings_) ring->port().prepare_to_receive();
  for (const auto& ring : rings_) frames += ring->receive(time_, timing_);
  return frames;
}

bool LiveLcore::has_arrivals() const {
  return std::ranges::any_of(rings_, &LiveEdge::has_arrivals) ||
         std::ranges::any_of(devices_, &LiveEdge::has_arrivals);
}

void LiveLcore::run_window(Time until) {
  const Window window{
      time_, earlier(time_ + earlier(longest_window_, partners_.empty() ? paced_window_ : kNever), until)};
  for (const auto& ring : rings_) ring->before_window(window, timing_);
  for (const auto& device : devices_) device->before_window(window);
  if (loop_.next_work() < window.until) loop_.run(window);
  for (const auto& ring : rings_) ring->after_window(window);
  for (const auto& device : devices_) device->after_window(window);
  time_ = window.until;
}

/// Says how many frames it offered, so a port that takes none also brings the batch to its end.
std::size_t LiveLcore::send_full_bursts() {
  std::size_t offered = 0;
  for (const auto& device : devices_) {
    if (device->unsent() < kFullBurst) continue;
    offered += device->unsent();
    device->send(time_);
  }
  // A generator makes a window's frames all at once, and they should leave while they are in the cache.
  if (offered > 2 * kFullBurst) paced_window_ = later(paced_window_ / 2, kLongestBatch / 16);
  if (offered == 0) paced_window_ = earlier(paced_window_ + paced_window_ / 8, kLongestBatch);
  return offered;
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

/// How much of `wanted` it can run without getting ahead of frames that its partners have yet to send.
Time LiveLcore::horizon(Time now, Time wanted, Time lead) {
  // Waiting any longer would make this lcore skip time as well.
  const Time patience_ends = now - catch_up_ + 2 * kLongestBatch;
  for (Partner& partner : partners_) {
    if (wanted <= later(partner.time + lead, patience_ends)) continue;
    partner.time = partner.lcore->published_time_.load(std::memory_order_acquire);
    wanted = earlier(wanted, later(partner.time + lead, patience_ends));
  }
  return wanted;
}

}  // namespace sluice

#include "traffic-gen/server.hpp"

namespace sluice {

Server::Server(std::vector<std::unique_ptr<Host>> gpus, Time link_delay)
    : gpus_(gpus.size()), link_delay_(link_delay), has_planes_(gpus.front()->ports().size() > 1) {
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    Gpu& gpu = gpus_[index];
    gpu.host = std::move(gpus[index]);
    gpu.first_port = static_cast<PortId>(gpu_of_port_.size());
    gpu_of_port_.insert(gpu_of_port_.end(), gpu.host->ports().size(), &gpu);
  }
}

Time Server::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  for (const TimedFrame& arrival : burst) {
    Frame::prefetch_for_reuse(arrival.mbuf());
    Gpu& gpu = *gpu_of_port_[arrival.port()];
    gpu.inbox.add(arrival.renumbered(-gpu.first_port));
    gpu.next_arrival = earlier(gpu.next_arrival, arrival.at());
  }
  for (Gpu& gpu : gpus_) {
    // Its host may have been changed from outside since the last poll.
    gpu.next_work = earlier(gpu.next_arrival, gpu.host->next_due());
    if (gpu.next_work < window.until) poll_gpu(gpu, window, departures);
  }
  Time next_work = kNever;
  for (const Gpu& gpu : gpus_) next_work = earlier(next_work, gpu.next_work);
  return next_work;
}

[[gnu::always_inline]] inline void Server::poll_gpu(Gpu& gpu, Window window, Departures& departures) {
  const Inbox::Burst burst =
      has_planes_ ? gpu.inbox.take(window, scratch_) : gpu.inbox.take_in_order(window.until);
  const std::size_t before = departures.size();
  gpu.next_arrival = burst.next_arrival;
  gpu.next_work = earlier(burst.next_arrival, gpu.host->poll(burst.frames, window, departures));
  for (TimedFrame& departure : std::span(departures).subspan(before))
    departure = departure.renumbered(gpu.first_port);
  if (!gpu.host->server_link().outbox().empty()) pass_messages(gpu.host->server_link());
}

[[gnu::noinline]] void Server::pass_messages(ServerLink& from) {
  for (LinkMessage& message : from.outbox()) {
    Gpu& to =
        *std::ranges::lower_bound(gpus_, message.to, {}, [](const Gpu& each) { return each.host->id(); });
    to.next_work = earlier(to.next_work, message.at);
    to.host->accept(std::move(message));
  }
  from.outbox().clear();
}

void Server::prefetch(Turn turn) const {
  if (turn == Turn::kAfterNext)
    return prefetch_lines(gpus_.data(), gpus_.size() * sizeof(Gpu) / kCacheLine + 1);
  for (const Gpu& gpu : gpus_) {
    prefetch_lines(gpu.host.get(), kFirstLines);
    gpu.inbox.prefetch();
  }
}

void Server::block_port(PortId port, bool blocked, Time now) {
  const Gpu& gpu = *gpu_of_port_[port];
  gpu.host->block_port(static_cast<PortId>(port - gpu.first_port), blocked, now);
}

void Server::skip(Window skipped) {
  for (const Gpu& gpu : gpus_) gpu.host->skip(skipped);
}

void Server::call_off_events(Time from) {
  for (const Gpu& gpu : gpus_) gpu.host->call_off_events(from);
}

}  // namespace sluice

#include "traffic-gen/streams/host_streams.hpp"

namespace sluice {

void HostStreams::start(std::uint32_t local_qp, const StreamShape& shape, const RoceRoute& route, Time now,
                        std::function<void(Time)> on_end) {
  Sender& sender = senders_.try_emplace(local_qp, Sender{{shape, route, now}, route.lane, std::move(on_end)})
                       .first->second;
  set_timer(local_qp, sender, now);
}

void HostStreams::set_timer(std::uint32_t local_qp, Sender& sender, Time at) {
  // The same node goes back in, so that no frame costs an allocation.
  if (auto node = timers_.extract({std::exchange(sender.timer, at), local_qp})) {
    node.value().first = at;
    timers_.insert(std::move(node));
  } else {
    timers_.emplace(at, local_qp);
  }
  config_.wake_at(timers_.begin()->first);
}

[[gnu::noinline]] void HostStreams::on_due(Time now) {
  const std::uint32_t local_qp = timers_.begin()->second;
  Sender& sender = senders_.at(local_qp);
  if (now >= sender.source.end() || sender.source.due() == kNever) {
    sender.source.stop();
    set_timer(local_qp, sender, kNever);
    return std::exchange(sender.on_end, nullptr)(now);
  }
  // It ends on time even if that frame is paused for good.
  set_timer(local_qp, sender, sender.source.end());
  Frame frame = sender.source.make_frame(config_.pools);
  queued_.emplace_back(frame.mbuf(), local_qp);
  config_.enqueue(std::move(frame), sender.lane, now);
}

[[gnu::noinline]] void HostStreams::on_departure(const Frame& frame, Time now, Rate port) {
  const auto queued = std::ranges::find(queued_, frame.mbuf(), &decltype(queued_)::value_type::first);
  if (queued == queued_.end()) return;
  const std::uint32_t local_qp = queued->second;
  queued_.erase(queued);
  Sender& sender = senders_.at(local_qp);
  sender.source.count_departure(frame, now, port);
  bytes_sent_ += frame.size() + kFcsSize;
  if (!sender.on_end) return;
  const Time due = sender.source.due();
  set_timer(local_qp, sender,
            due != kNever ? later(due, now) : now + port.time_for_frame(wire_bytes(frame.size())));
}

bool HostStreams::on_arrival(const Frame& frame, const StreamPacket& packet, Time now) {
  const auto sink = sinks_.find(packet.stream());
  if (sink == sinks_.end()) return false;
  sink->second.add(
      packet, config_.is_on_device ? StreamTime::of_device(frame) : StreamTime{now, Timestamps::kFabric});
  ++frames_received_;
  return true;
}

StreamCount HostStreams::sent(std::uint32_t local_qp) const {
  const auto sender = senders_.find(local_qp);
  return sender != senders_.end() ? sender->second.source.sent() : StreamCount{};
}

}  // namespace sluice

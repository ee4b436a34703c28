#pragma once

#include <map>
#include <set>

#include "traffic-gen/streams/stream_sink.hpp"
#include "traffic-gen/streams/stream_source.hpp"

namespace sluice {

/// The streams that one host sends and receives. Each that it sends keeps at most one frame in the NIC's
/// queue. They are named by the host's own QP numbers.
class HostStreams {
 public:
  struct Config {
    FramePools& pools;
    bool is_on_device;
    std::function<void(Frame, Priority, Time)> enqueue;
    std::function<void(Time)> wake_at;  ///< replaces the time of the next on_due()
  };

  explicit HostStreams(Config config) : config_(std::move(config)) {}

  void expect(std::uint32_t local_qp) { sinks_[local_qp]; }
  void start(std::uint32_t local_qp, const StreamShape& shape, const RoceRoute& route, Time now,
             std::function<void(Time)> on_end);
  void on_due(Time now);

  /// For every queued frame that the NIC starts to send.
  void on_departure(const Frame& frame, Time now, Rate port);
  /// Says whether it is a frame of one of its streams.
  bool on_arrival(const Frame& frame, const StreamPacket& packet, Time now);

  /// With the FCS.
  [[nodiscard]] Bytes bytes_sent() const { return bytes_sent_; }
  [[nodiscard]] std::int64_t frames_received() const { return frames_received_; }
  /// Nothing was sent of a stream that has not started.
  [[nodiscard]] StreamCount sent(std::uint32_t local_qp) const;
  [[nodiscard]] const StreamArrivals& arrivals(std::uint32_t local_qp) const {
    return sinks_.at(local_qp).arrivals();
  }

 private:
  struct Sender {
    StreamSource source;
    Priority lane;
    std::function<void(Time)> on_end;  // empty once it has been called
    Time timer = kNever;
  };

  void set_timer(std::uint32_t local_qp, Sender& sender, Time at);

  Config config_;
  std::map<std::uint32_t, Sender> senders_;
  std::map<std::uint32_t, StreamSink> sinks_;
  std::set<std::pair<Time, std::uint32_t>> timers_;
  std::vector<std::pair<const rte_mbuf*, std::uint32_t>> queued_;
  Bytes bytes_sent_ = 0;
  std::int64_t frames_received_ = 0;
};

}  // namespace sluice

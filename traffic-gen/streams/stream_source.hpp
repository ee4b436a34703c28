#pragma once

#include "traffic-gen/records/stream_record.hpp"
#include "traffic-gen/workload/stream_shape.hpp"
#include "wire/format/roce_route.hpp"
#include "wire/format/stream_packet.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {

/// Makes a stream's frames, and says when each is due. Its owner finds them a turn on the port.
class StreamSource {
 public:
  StreamSource(StreamShape shape, const RoceRoute& route, Time start);

  /// kNever once it is over.
  [[nodiscard]] Time due() const { return sent_.frames < shape_.count && due_ < end_ ? due_ : kNever; }
  /// When its duration is over.
  [[nodiscard]] Time end() const { return end_; }
  void stop() { end_ = {}; }

  /// The next one, header-only.
  [[nodiscard]] Frame make_frame(FramePools& pools) const;
  /// That frame starts to leave, by a port of that rate.
  void count_departure(const Frame& frame, Time now, Rate port);

  [[nodiscard]] const StreamShape& shape() const { return shape_; }
  [[nodiscard]] const StreamCount& sent() const { return sent_; }

 private:
  StreamShape shape_;
  RoceRoute::Prefix prefix_;
  Layout layout_;
  Time due_;
  Time end_;
  std::size_t turn_ = 0;  // in the shape's sizes
  StreamCount sent_;
};

}  // namespace sluice

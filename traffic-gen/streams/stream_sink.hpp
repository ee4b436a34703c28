#pragma once

#include "traffic-gen/records/stream_record.hpp"
#include "wire/arrival_stamp.hpp"
#include "wire/format/stream_packet.hpp"

namespace sluice {

/// When the last bit of a stream's frame arrived.
struct StreamTime {
  Time at;
  Timestamps by;

  static StreamTime of_device(const Frame& frame) {
    const ArrivalStamp stamp = ArrivalStamp::of(*frame.mbuf());
    return {stamp.at, stamp.is_by_nic ? Timestamps::kNic : Timestamps::kSoftware};
  }
};

/// Counts the frames of one stream as they arrive.
class StreamSink {
 public:
  /// Returns the frame's number, or nothing for a duplicate.
  std::optional<Sequence> add(const StreamPacket& packet, StreamTime time);

  [[nodiscard]] const StreamArrivals& arrivals() const { return arrivals_; }

 private:
  /// A frame that is later than so many others cannot be told from a duplicate, and counts as reordered.
  static constexpr Sequence kRemembered = 65536;

  bool is_new(Sequence sequence);

  StreamArrivals arrivals_;
  std::vector<bool> is_missing_;  // by number, round and round; empty until there is a gap
};

}  // namespace sluice

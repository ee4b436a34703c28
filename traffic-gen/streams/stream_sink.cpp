#include "traffic-gen/streams/stream_sink.hpp"

namespace sluice {

std::optional<Sequence> StreamSink::add(const StreamPacket& packet, StreamTime time) {
  const Sequence sequence = packet.sequence(std::max<Sequence>(arrivals_.next - kRemembered, 0));
  if (!is_new(sequence)) {
    ++arrivals_.duplicates;
    return std::nullopt;
  }
  if (arrivals_.count.frames == 0) arrivals_.first_wire_bytes = wire_bytes(packet.size());
  arrivals_.count.add(packet.size(), time.at, {});
  arrivals_.marked += packet.is_marked() ? 1 : 0;
  if (arrivals_.count.frames == 1 || time.by == Timestamps::kSoftware) arrivals_.timestamps = time.by;
  if (packet.has_stamp()) arrivals_.latencies.add(later(time.at - packet.sent_at(), {}));
  return sequence;
}

bool StreamSink::is_new(Sequence sequence) {
  const auto is_missing = [this](Sequence each) {
    return is_missing_[static_cast<std::size_t>(each % kRemembered)];
  };
  Sequence& next = arrivals_.next;
  if (sequence < next) {
    if (is_missing_.empty()) return false;
    if (sequence >= next - kRemembered) {
      if (!is_missing(sequence)) return false;
      is_missing(sequence) = false;
    }
    ++arrivals_.reordered;
    return true;
  }
  if (sequence > next) is_missing_.resize(kRemembered);
  if (!is_missing_.empty()) {
    for (Sequence each = std::max(next, sequence - kRemembered); each <= sequence; ++each)
      is_missing(each) = each != sequence;
  }
  next = sequence + 1;
  return true;
}

}  // namespace sluice

#include "traffic-gen/streams/stream_source.hpp"

namespace sluice {

StreamSource::StreamSource(StreamShape shape, const RoceRoute& route, Time start)
    : shape_(std::move(shape)),
      prefix_(route.prefix()),
      layout_(parse_layout(prefix_)),
      due_(start),
      end_(earlier(start + shape_.duration, kNever)) {
  const auto field = static_cast<std::uint8_t>(route.dscp << 2U | static_cast<unsigned>(shape_.ecn));
  if (layout_.network == Network::kIpv4) {
    header_at<Ipv4Header>(prefix_.data(), layout_.ip).traffic_class = field;
  } else {
    header_at<Ipv6Header>(prefix_.data(), layout_.ip).set_traffic_class(field);
  }
  header_at<Bth>(prefix_.data(), layout_.bth).flags = Bth::kMigrationRequest;
}

Frame StreamSource::make_frame(FramePools& pools) const {
  const auto size = static_cast<unsigned>(shape_.sizes[turn_]);
  // A RoCE packet is whole words long, so up to three bytes of the frame are Ethernet's padding.
  const unsigned end = size - (size - layout_.ip) % 4;
  const unsigned extension = layout_.bth + kBthSize;
  const bool has_stamp = end >= extension + kRethSize + kIcrcSize;
  const unsigned headers = extension + (has_stamp ? kRethSize : 0);

  Frame frame = pools.allocate(size, headers);
  std::uint8_t* const data = frame.data();
  std::copy_n(prefix_.begin(), extension, data);
  if (layout_.network == Network::kIpv4) {
    auto& ip = header_at<Ipv4Header>(data, layout_.ip);
    ip.total_length = low16(end - layout_.ip);
    ip.checksum = checksum_for(sum_of_words({&prefix_[layout_.ip], kIpv4Size}) + end - layout_.ip);
  } else {
    header_at<Ipv6Header>(data, layout_.ip).payload_length = low16(end - layout_.ports);
  }
  header_at<UdpHeader>(data, layout_.ports).length = low16(end - layout_.ports);
  auto& bth = header_at<Bth>(data, layout_.bth);
  bth.opcode = has_stamp ? kUcWriteOnly : kUcSendOnly;
  bth.psn_word = Psn(sent_.frames).bits();
  if (has_stamp) {
    header_at<StreamStamp>(data, extension) = {
        0, static_cast<std::uint32_t>(sent_.frames >> StreamPacket::kPsnBits), end - headers - kIcrcSize};
  }
  return frame;
}

void StreamSource::count_departure(const Frame& frame, Time now, Rate port) {
  StreamPacket::parse(frame, layout_).value().set_sent_at(now);
  const Bytes on_wire = wire_bytes(frame.size());
  const Time gap = shape_.rate.time_for_frame(on_wire);
  sent_.add(frame.size(), now, gap);
  turn_ = turn_ + 1 < shape_.sizes.size() ? turn_ + 1 : 0;
  // It makes up for a wait behind other frames, but not for a pause.
  constexpr Bytes kOtherFrames = 20'000;
  due_ = later(due_, now - port.time_for_frame(kOtherFrames)) + gap;
  if (shape_.burst != StreamShape::kEndless && sent_.frames % shape_.burst == 0) due_ += shape_.burst_gap;
  if (now + port.time_for_frame(on_wire) >= end_) stop();
}

}  // namespace sluice

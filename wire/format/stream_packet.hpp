// The frames of a stream are packets of InfiniBand's unreliable connection, which nobody acknowledges. Each
// is a WRITE Only whose RETH holds the time at which it left, or a SEND Only if it is too short for a RETH.
#pragma once

#include "wire/format/roce.hpp"

namespace sluice {

inline constexpr Opcode kUcSendOnly{0x24};
inline constexpr Opcode kUcWriteOnly{0x2A};
/// Testers count it in a frame's size, and mbufs do not hold it.
inline constexpr Bytes kFcsSize = 4;

struct StreamStamp {
  Be64 sent_at;        ///< the RETH's address: picoseconds
  Be32 high_sequence;  ///< its key: the bits above the PSN's
  Be32 dma_length;
};
static_assert(sizeof(StreamStamp) == kRethSize);

/// A view of a stream's frame.
class StreamPacket {
 public:
  static std::optional<StreamPacket> parse(FrameView frame, Layout layout) {
    if (layout.bth == 0) return std::nullopt;
    const Opcode opcode = bth_of(frame.data(), layout).opcode;
    if (opcode != kUcWriteOnly && opcode != kUcSendOnly) return std::nullopt;
    const StreamPacket packet(frame, layout);
    const std::int64_t end = ip_packet_end(frame.data(), layout);
    if (packet.payload_at() > frame.stored.size() || packet.payload_at() + kIcrcSize > end ||
        end > frame.size)
      return std::nullopt;
    return packet;
  }

  /// Its destination QP.
  [[nodiscard]] std::uint32_t stream() const { return bth().destination_qp(); }
  [[nodiscard]] Bytes size() const { return frame_.size; }
  [[nodiscard]] bool is_marked() const {
    return (traffic_class(frame_.data(), layout_) & kEcnMask) == kEcnCongested;
  }

  /// Without a stamp there is only the PSN, and it is taken to be `earliest` or later.
  [[nodiscard]] Sequence sequence(Sequence earliest) const {
    if (has_stamp()) return Sequence{stamp().high_sequence} << kPsnBits | bth().psn().bits();
    return earliest + ((bth().psn().bits() - static_cast<std::uint32_t>(earliest)) & kLow24Bits);
  }

  [[nodiscard]] bool has_stamp() const { return bth().opcode == kUcWriteOnly; }
  [[nodiscard]] unsigned payload_at() const { return layout_.bth + kBthSize + (has_stamp() ? kRethSize : 0); }
  /// If it has a stamp.
  [[nodiscard]] Time sent_at() const {
    return Time{static_cast<std::int64_t>(stamp().sent_at % static_cast<std::uint64_t>(kNever.count()))};
  }
  /// The frame must be header-only, since this changes its ICRC.
  void set_sent_at(Time time) const {
    if (has_stamp()) stamp().sent_at = static_cast<std::uint64_t>(time.count());
  }

  static constexpr unsigned kPsnBits = 24;

 private:
  StreamPacket(FrameView frame, Layout layout) : frame_(frame), layout_(layout) {}

  [[nodiscard]] const Bth& bth() const { return bth_of(frame_.data(), layout_); }
  [[nodiscard]] StreamStamp& stamp() const {
    return header_at<StreamStamp>(frame_.data(), layout_.bth + kBthSize);
  }

  FrameView frame_;
  Layout layout_;
};

}  // namespace sluice

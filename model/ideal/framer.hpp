#pragma once

#include "traffic-gen/setup/nic_settings.hpp"
#include "traffic-gen/setup/transport.hpp"

namespace sluice {

/// How a NIC's messages go on the wire. Its results are in bytes there.
class Framer {
 public:
  Framer(const NicSettings& nic, RdmaOperation operation, LinkLayer layer) : mtu_(nic.mtu), layer_(layer) {
    const auto size_of = [&](Opcode opcode, Bytes payload = 0) {
      return nic.encapsulation().frame_size(opcode, payload);
    };
    for (const bool first : {false, true}) {
      for (const bool last : {false, true})
        headers_[place_of(first, last)] =
            size_of(operation == RdmaOperation::kRead
                        ? read_response_opcode(first, last)
                        : data_opcode(nic.transport->framing_of(operation), first, last, true));
    }
    ack_ = wire_bytes(size_of(Opcode::kAcknowledge), layer);
    read_offer_ = wire_bytes(size_of(Opcode::kSendOnly, sizeof(ReadOffer)), layer);
    read_request_ = wire_bytes(size_of(Opcode::kReadRequest), layer);
  }

  [[nodiscard]] Bytes mtu() const { return mtu_; }
  /// By its place in its message.
  [[nodiscard]] Bytes frame(bool first, bool last, Bytes payload) const {
    return wire_bytes(headers_[place_of(first, last)] + (payload + 3) / 4 * 4, layer_);
  }
  [[nodiscard]] Bytes ack() const { return ack_; }
  // These two go before a READ's data.
  [[nodiscard]] Bytes read_offer() const { return read_offer_; }
  [[nodiscard]] Bytes read_request() const { return read_request_; }

  // Of a message of that size.
  [[nodiscard]] std::int64_t frames(Bytes size) const { return std::max<Bytes>((size + mtu_ - 1) / mtu_, 1); }
  [[nodiscard]] Bytes on_wire(Bytes size) const {
    if (size <= mtu_) return frame(true, true, size);
    const std::int64_t full = frames(size) - 1;
    return frame(true, false, mtu_) + (full - 1) * frame(false, false, mtu_) +
           frame(false, true, size - full * mtu_);
  }
  [[nodiscard]] Bytes longest_frame(Bytes size) const { return on_wire(std::min(size, mtu_)); }
  /// Of a long message.
  [[nodiscard]] double payload_share() const {
    return static_cast<double>(mtu_) / static_cast<double>(frame(false, false, mtu_));
  }

 private:
  static std::size_t place_of(bool first, bool last) { return (first ? 2U : 0U) + (last ? 1U : 0U); }

  Bytes mtu_;
  LinkLayer layer_;
  std::array<Bytes, 4> headers_{};
  Bytes ack_;
  Bytes read_offer_;
  Bytes read_request_;
};

}  // namespace sluice

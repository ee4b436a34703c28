#pragma once

#include "wire/format/frame_view.hpp"
#include "wire/format/ip_address.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

/// What a router reads and changes of a frame whose layout is_ip(), in either version.
class IpPacket {
 public:
  IpPacket(FrameView frame, Layout layout) : frame_(frame), layout_(layout) {}

  [[nodiscard]] bool is_v6() const { return layout_.network == Network::kIpv6; }
  [[nodiscard]] IpAddress source() const { return is_v6() ? IpAddress(v6().source) : IpAddress(v4().source); }
  [[nodiscard]] IpAddress destination() const {
    return is_v6() ? IpAddress(v6().destination) : IpAddress(v4().destination);
  }
  [[nodiscard]] std::uint8_t protocol() const { return is_v6() ? v6().next_header : v4().protocol; }
  [[nodiscard]] unsigned time_to_live() const { return is_v6() ? v6().hop_limit : v4().time_to_live; }
  [[nodiscard]] bool is_fragment() const {
    return !is_v6() && (v4().fragment & Ipv4Header::kFragmentBits) != 0;
  }

  /// The checks of RFC 1812 section 5.2.2. The calls below need them to have passed.
  [[nodiscard]] bool is_sound() const {
    const std::int64_t end = ip_packet_end(frame_.data(), layout_);
    if (end > frame_.size || frame_.data()[layout_.ip] >> 4U != (is_v6() ? 6 : 4)) return false;
    if (is_v6()) return true;
    const std::int64_t header_end = layout_.ip + v4().size();
    return v4().size() >= kIpv4Size && header_end <= std::min(end, std::ssize(frame_.stored)) &&
           checksum_for(sum_of_words(frame_.stored.subspan(layout_.ip, v4().size()))) == 0;
  }

  /// From its header on, as far as it is stored, and without Ethernet's padding.
  [[nodiscard]] std::span<const std::uint8_t> bytes() const {
    const auto end = static_cast<std::size_t>(ip_packet_end(frame_.data(), layout_));
    return frame_.stored.first(std::min(end, frame_.stored.size())).subspan(layout_.ip);
  }
  [[nodiscard]] std::span<const std::uint8_t> payload() const {
    return bytes().subspan(is_v6() ? kIpv6Size : v4().size());
  }

  /// The ICRC masks both fields that change.
  void decrement_time_to_live() const {
    if (is_v6()) {
      --v6().hop_limit;
      return;
    }
    --v4().time_to_live;
    // RFC 1624, equation 3: that word has fallen by 0x0100.
    v4().checksum = checksum_for((v4().checksum ^ 0xFFFFU) + (0x0100U ^ 0xFFFFU));
  }

  [[nodiscard]] FrameView frame() const { return frame_; }
  [[nodiscard]] Layout layout() const { return layout_; }

 private:
  [[nodiscard]] Ipv4Header& v4() const { return header_at<Ipv4Header>(frame_.data(), layout_.ip); }
  [[nodiscard]] Ipv6Header& v6() const { return header_at<Ipv6Header>(frame_.data(), layout_.ip); }

  FrameView frame_;
  Layout layout_;
};

}  // namespace sluice

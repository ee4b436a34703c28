#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <span>

#include "wire/format/roce_route.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {

/// Makes a route's frames by patching a copy of its ready-made headers.
class RoceBuilder {
 public:
  explicit RoceBuilder(const RoceRoute& route);

  [[nodiscard]] Frame header_only(FramePools& pools, const RoceHeaders& headers) const {
    return start_frame(pools, headers, false);
  }

  /// Of a packet in its connection, and of its payload in the receiver's memory.
  struct Place {
    Sequence sequence;
    std::uint64_t address;

    void advance(std::uint64_t payload_size) {
      ++sequence;
      address += payload_size;
    }
  };

  /// The headers of a run of packets that differ only in their place.
  struct HeaderTemplate {
    std::array<std::uint8_t, 128> bytes;
    unsigned size;
    unsigned header_size;
    Layout layout;

    [[nodiscard]] std::span<const std::uint8_t> headers() const {
      return std::span(bytes).first(header_size);
    }
    /// It may write zeros beyond the headers.
    void write(std::uint8_t* frame, Place place) const {
      std::memcpy(frame, bytes.data(), kLine);
      if (header_size > kLine) std::memcpy(frame + kLine, &bytes[kLine], kLine);
      header_at<Bth>(frame, layout.bth).psn_word = Psn(place.sequence).bits();
      if (header_size > layout.bth + kBthSize)
        header_at<Reth>(frame, layout.bth + kBthSize).address = place.address;
    }
  };
  [[nodiscard]] bool fits_template() const {
    return layout_.outer == 0 && prefix_size_ + kRethSize <= 2 * kLine;
  }
  [[nodiscard]] HeaderTemplate header_template(const RoceHeaders& headers) const;
  /// `fill` gets the payload to write, as a span of bytes.
  template <class Fill>
  [[nodiscard]] Frame whole(FramePools& pools, const RoceHeaders& headers, Fill fill) const {
    return make(pools, headers, true, fill);
  }
  /// Either of the two.
  template <class Fill>
  [[nodiscard]] Frame make(FramePools& pools, const RoceHeaders& headers, bool is_whole, Fill fill) const {
    Frame frame = start_frame(pools, headers, is_whole);
    if (!is_whole) return frame;
    fill(frame.stored().subspan(header_size(headers), static_cast<std::size_t>(headers.payload_size)));
    seal(frame, headers.payload_size);
    return frame;
  }

 private:
  // Copies of a fixed size are the fastest, and every mbuf has the room. IPv4 touches one cache line only.
  static constexpr std::size_t kLine = 64;

  [[nodiscard]] unsigned header_size(const RoceHeaders& headers) const {
    return prefix_size_ + extension_size(headers.opcode);
  }
  [[nodiscard]] unsigned frame_size(const RoceHeaders& headers) const;
  void write_headers(std::uint8_t* data, const RoceHeaders& headers, unsigned size) const;
  void write_rest_of_prefix(std::uint8_t* data, unsigned size) const;
  void write_extras(std::uint8_t* data, Layout layout, const RoceExtras& extras) const;
  void write_telemetry(std::uint8_t* data, std::optional<Tag> tag,
                       std::span<const std::uint8_t> echoed) const;
  Frame start_frame(FramePools& pools, const RoceHeaders& headers, bool whole) const;
  void seal(const Frame& frame, Bytes payload_size) const;

  std::array<std::uint8_t, kLine> prefix_{};
  std::vector<std::uint8_t> rest_of_prefix_;
  unsigned prefix_size_;
  Layout layout_;
  std::uint32_t ipv4_sum_ = 0;  // of the header, with length and checksum zero
};

}  // namespace sluice

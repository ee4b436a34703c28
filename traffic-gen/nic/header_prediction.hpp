#pragma once

#include <array>
#include <cstring>

#include "wire/format/roce.hpp"

namespace sluice {

/// The last packet of plain data that a NIC took. As in TCP (Jacobson, 1990), the next is usually the same
/// but for its place in the stream, and one comparison then does for all the checks.
class HeaderPrediction {
 public:
  /// The frame has the plain layout.
  void expect_more_like(FrameView frame, const RocePacket& packet) {
    size_ = frame.size;
    stored_ = frame.stored.size();
    std::memcpy(start_.data(), frame.data(), kPsnAt);
    has_reth_ = sluice::has_reth(packet.opcode());
    if (has_reth_) key_and_length_ = header_at<Le64>(frame.data(), kKeyAt);
    payload_size_ = packet.payload_size();
  }

  [[nodiscard]] bool matches(FrameView frame, Psn psn) const {
    const std::uint8_t* const data = frame.data();
    if (frame.size != size_ || frame.stored.size() != stored_ || header_at<Be32>(data, kPsnAt) != psn.bits())
      return false;
    // The last word overlaps the one before.
    std::uint64_t difference = differs_at(data, kPsnAt - sizeof(Le64));
    for (std::size_t at = 0; at + sizeof(Le64) < kPsnAt; at += sizeof(Le64))
      difference |= differs_at(data, at);
    return difference == 0 && (!has_reth_ || header_at<Le64>(data, kKeyAt) == key_and_length_);
  }

  [[nodiscard]] bool has_reth() const { return has_reth_; }
  [[nodiscard]] Bytes payload_size() const { return payload_size_; }
  [[nodiscard]] bool is_whole() const { return static_cast<Bytes>(stored_) == size_; }

 private:
  static constexpr std::size_t kPsnAt = kPlainLayout.bth + offsetof(Bth, psn_word);
  static constexpr std::size_t kKeyAt = kPlainLayout.bth + kBthSize + offsetof(Reth, key);

  [[nodiscard]] std::uint64_t differs_at(const std::uint8_t* data, std::size_t at) const {
    return header_at<Le64>(data, at) ^ header_at<Le64>(start_.data(), at);
  }

  std::array<std::uint8_t, kPsnAt> start_{};
  bool has_reth_ = false;
  Bytes size_ = -1;
  std::size_t stored_ = 0;
  std::uint64_t key_and_length_ = 0;
  Bytes payload_size_ = 0;
};

}  // namespace sluice

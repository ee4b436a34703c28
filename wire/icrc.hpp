// RoCEv2's invariant CRC: Ethernet's CRC-32 over all that no switch may change (annex A17.3.3).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "wire/format/layout.hpp"
#include "wire/frame.hpp"

namespace sluice {

/// The CRC so far, over the frame's first `end` bytes, which reach at least to the BTH's PSN.
std::uint32_t icrc_up_to(std::span<const std::uint8_t> frame, Layout layout, std::size_t end);

/// These take a whole RoCEv2 frame that is at least as long as its IP header says.
std::uint32_t compute_icrc(std::span<const std::uint8_t> frame, Layout layout);
bool icrc_is_right(std::span<const std::uint8_t> frame, Layout layout);
void write_icrc(std::span<std::uint8_t> frame, Layout layout);

/// Writes the ICRC and, over IPv6, the UDP checksum. RoCEv2 receivers ignore that checksum, but RFC 8200
/// forbids leaving it 0, and Wireshark marks such frames as errors.
void write_checksums(std::span<std::uint8_t> frame, Layout layout);
/// The bytes from `zeros_from` up to the ICRC must be zeros, and are not read.
void write_udp_checksum(std::span<std::uint8_t> frame, Layout layout, std::size_t zeros_from);

/// The frame as it would be on a cable. A header-only one gets its zeros and its checksums.
std::vector<std::uint8_t> whole_bytes(const Frame& frame);

}  // namespace sluice

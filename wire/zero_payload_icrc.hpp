#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>

#include "wire/headers.hpp"

namespace sluice {

/// The ICRC of a frame whose payload is all zeros, without reading the payload.
///
/// Running a CRC's register through n zero bytes is a linear map, so for each length in use it is tabulated
/// once, a byte of the register at a time.
class ZeroPayloadIcrc {
 public:
  /// Only the first `header_size` bytes of the frame are read.
  std::uint32_t compute(std::span<const std::uint8_t> frame, Layout layout, std::size_t header_size);

 private:
  using Table = std::array<std::array<std::uint32_t, 256>, 4>;

  /// A message's last packet can have any length, and only full packets are worth a table.
  static constexpr std::size_t kMostTables = 64;
  static constexpr std::size_t kShortestTabulated = 256;

  std::map<std::size_t, Table> tables_;
};

}  // namespace sluice

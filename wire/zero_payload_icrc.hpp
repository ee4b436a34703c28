#pragma once

#include <array>
#include <map>
#include <span>

#include "wire/format/layout.hpp"

namespace sluice {

/// The ICRC of a frame whose payload is all zeros, without running the payload through the CRC.
///
/// Running a CRC's register through n zero bytes is a linear map, so for each length in use it is tabulated
/// once, a byte of the register at a time. A flow's headers repeat up to the PSN, so the register at that
/// point is kept too.
class ZeroPayloadIcrc {
 public:
  using Table = std::array<std::array<std::uint32_t, 256>, 4>;

  /// What the frames share whose headers are the same up to the PSN.
  struct Prefix {
    std::array<std::uint8_t, 96> bytes{};
    std::uint32_t crc_register = 0;
    std::size_t header_size = 0;
    const Table* through_last_word = nullptr;  // and the zeros after it; null if they have no table
  };

  ZeroPayloadIcrc();

  /// `headers` is the frame up to its payload.
  std::uint32_t compute(std::span<const std::uint8_t> headers, Layout layout) {
    return finish(prefix_of(headers, layout), headers, layout);
  }
  /// Its two halves. The prefix holds until the next call for one.
  const Prefix& prefix_of(std::span<const std::uint8_t> headers, Layout layout);
  [[nodiscard]] std::uint32_t finish(const Prefix& prefix, std::span<const std::uint8_t> headers,
                                     Layout layout) const;

  /// A CRC's register after the zeros that the table is for.
  static std::uint32_t through(const Table& table, std::uint32_t crc) {
    return table[0][crc & 0xFFU] ^ table[1][crc >> 8U & 0xFFU] ^ table[2][crc >> 16U & 0xFFU] ^
           table[3][crc >> 24U];
  }

  /// As icrc_is_right(), for any payload, and several times faster for one of zeros.
  bool is_right(std::span<const std::uint8_t> frame, Layout layout, std::size_t header_size);

 private:
  /// A message's last packet can have any length, and only the commonest are worth a table.
  static constexpr std::size_t kMostTables = 64;

  const Table* table_for(std::size_t zeros);
  void remember(Prefix& prefix, std::span<const std::uint8_t> headers, Layout layout);

  std::map<std::size_t, Table> tables_;
  const Table* through_word_;
  std::array<Prefix, 16> prefixes_;  // by queue pair and opcode
};

}  // namespace sluice

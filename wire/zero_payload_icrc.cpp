#include "wire/zero_payload_icrc.hpp"

#include <isa-l/crc.h>

#include <bit>

#include "wire/icrc.hpp"
#include "wire/roce.hpp"

namespace sluice {
namespace {

std::uint32_t through_zeros(std::uint32_t crc, std::size_t count) {
  static constexpr std::array<std::uint8_t, 16384> kZeros{};
  return crc32_gzip_refl(crc, kZeros.data(), count);
}

}  // namespace

std::uint32_t ZeroPayloadIcrc::compute(std::span<const std::uint8_t> frame, Layout layout,
                                       std::size_t header_size) {
  const std::uint32_t crc = icrc_up_to(frame, layout, header_size);
  const std::size_t zeros =
      static_cast<std::size_t>(ip_packet_end(frame.data(), layout)) - kIcrcSize - header_size;
  auto table = tables_.find(zeros);
  if (table == tables_.end()) {
    if (zeros < kShortestTabulated || tables_.size() == kMostTables) return through_zeros(crc, zeros);
    table = tables_.try_emplace(zeros).first;
    // The register is the complement of the CRC.
    for (std::size_t byte = 0; byte < 4; ++byte) {
      auto& row = table->second[byte];
      for (std::uint32_t value = 1; value < row.size(); ++value) {
        const std::uint32_t top = std::bit_floor(value);
        row[value] =
            value == top ? ~through_zeros(~(value << (8 * byte)), zeros) : row[top] ^ row[value - top];
      }
    }
  }
  std::uint32_t result = 0;
  for (std::size_t byte = 0; byte < 4; ++byte) result ^= table->second[byte][(~crc >> (8 * byte)) & 0xFFU];
  return ~result;
}

}  // namespace sluice

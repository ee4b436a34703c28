#include "wire/zero_payload_icrc.hpp"

#include <isa-l/crc.h>

#include <bit>
#include <cstring>

#include "wire/format/roce.hpp"
#include "wire/icrc.hpp"

namespace sluice {
namespace {

constexpr std::array<std::uint8_t, 16384> kZeros{};
constexpr std::size_t kCrcWord = 4;
constexpr std::size_t kPsnOffset = offsetof(Bth, psn_word);

std::uint32_t through_zeros(std::uint32_t crc, std::size_t count) {
  return crc32_gzip_refl(crc, kZeros.data(), count);
}

std::size_t zeros_after(std::span<const std::uint8_t> headers, Layout layout) {
  return static_cast<std::size_t>(ip_packet_end(headers.data(), layout)) - kIcrcSize - headers.size();
}

}  // namespace

ZeroPayloadIcrc::ZeroPayloadIcrc() : through_word_(table_for(kCrcWord)) {}

const ZeroPayloadIcrc::Prefix& ZeroPayloadIcrc::prefix_of(std::span<const std::uint8_t> headers,
                                                          Layout layout) {
  const Bth& bth = bth_of(headers.data(), layout);
  const std::size_t fixed = layout.bth + kPsnOffset;
  Prefix& prefix = prefixes_[(static_cast<unsigned>(bth.opcode) + bth.destination_qp()) % prefixes_.size()];
  if (prefix.header_size != headers.size() || std::memcmp(prefix.bytes.data(), headers.data(), fixed) != 0)
      [[unlikely]] {
    remember(prefix, headers, layout);
  }
  return prefix;
}

std::uint32_t ZeroPayloadIcrc::finish(const Prefix& prefix, std::span<const std::uint8_t> headers,
                                      Layout layout) const {
  if (prefix.through_last_word == nullptr) [[unlikely]] {
    return through_zeros(icrc_up_to(headers, layout, headers.size()), zeros_after(headers, layout));
  }
  std::uint32_t crc = prefix.crc_register;
  for (std::size_t at = layout.bth + kPsnOffset; at < headers.size(); at += kCrcWord) {
    const Table& table = at + kCrcWord == headers.size() ? *prefix.through_last_word : *through_word_;
    crc = through(table, crc ^ header_at<Le32>(headers.data(), at));
  }
  return ~crc;  // the register is the complement of the CRC
}

bool ZeroPayloadIcrc::is_right(std::span<const std::uint8_t> frame, Layout layout, std::size_t header_size) {
  const std::span<const std::uint8_t> headers = frame.first(header_size);
  const std::size_t zeros = zeros_after(headers, layout);
  if (zeros > kZeros.size() || std::memcmp(&frame[header_size], kZeros.data(), zeros) != 0)
    return icrc_is_right(frame, layout);
  return header_at<Icrc>(frame.data(), header_size + zeros) == compute(headers, layout);
}

[[gnu::noinline]] void ZeroPayloadIcrc::remember(Prefix& prefix, std::span<const std::uint8_t> headers,
                                                 Layout layout) {
  const std::size_t fixed = layout.bth + kPsnOffset;
  prefix = {};
  if (fixed > prefix.bytes.size()) return;
  std::copy_n(headers.begin(), fixed, prefix.bytes.begin());
  prefix.crc_register = ~icrc_up_to(headers, layout, fixed);
  prefix.header_size = headers.size();
  prefix.through_last_word = table_for(kCrcWord + zeros_after(headers, layout));
}

const ZeroPayloadIcrc::Table* ZeroPayloadIcrc::table_for(std::size_t zeros) {
  if (const auto known = tables_.find(zeros); known != tables_.end()) return &known->second;
  if (tables_.size() == kMostTables || zeros > kZeros.size()) return nullptr;
  Table& table = tables_[zeros];
  for (std::size_t byte = 0; byte < kCrcWord; ++byte) {
    auto& row = table[byte];
    for (std::uint32_t value = 1; value < row.size(); ++value) {
      const std::uint32_t top = std::bit_floor(value);
      row[value] = value == top ? ~through_zeros(~(value << (8 * byte)), zeros) : row[top] ^ row[value - top];
    }
  }
  return &table;
}

}  // namespace sluice

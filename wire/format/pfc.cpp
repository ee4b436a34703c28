#include "wire/format/pfc.hpp"

#include <algorithm>

namespace sluice {
namespace {

constexpr MacAddress kMacControlGroup{0x01, 0x80, 0xC2, 0x00, 0x00, 0x01};
constexpr std::uint16_t kOpcodePause = 0x0001;
constexpr std::uint16_t kOpcodePfc = 0x0101;
constexpr std::size_t kOpcodeOffset = 14;
constexpr std::size_t kEnableOffset = 16;  // in a PAUSE, the time
constexpr std::size_t kTimesOffset = 18;

constexpr std::size_t time_offset(Priority priority) { return kTimesOffset + std::size_t{2} * priority; }

}  // namespace

void write_mac_control(std::span<std::uint8_t> frame, const MacAddress& source) {
  std::ranges::fill(frame, 0);
  std::ranges::copy(source, std::ranges::copy(kMacControlGroup, frame.begin()).out);
  store_be16(&frame[kEtherTypeOffset], kEtherTypeMacControl);
}

void write_pfc(std::span<std::uint8_t> frame, const MacAddress& source, const Pfc& pfc) {
  write_mac_control(frame, source);
  std::uint8_t* const data = frame.data();
  store_be16(data + kOpcodeOffset, kOpcodePfc);
  store_be16(data + kEnableOffset, pfc.enabled);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    store_be16(data + time_offset(priority), pfc.quanta[priority]);
  }
}

void tunnel_pause(std::span<std::uint8_t> frame) {
  if (!is_mac_control(frame)) return;
  std::ranges::copy(kTunnelledPauseGroup, frame.begin());
  store_be16(&frame[kEtherTypeOffset], kEtherTypeTunnelledPause);
}

std::optional<Pfc> parse_pfc(std::span<const std::uint8_t> frame) {
  const std::uint8_t* const data = frame.data();
  if (frame.size() < time_offset(kPriorities) || !is_mac_control(frame)) return std::nullopt;
  const std::uint16_t opcode = load_be16(data + kOpcodeOffset);
  if (opcode != kOpcodePfc && opcode != kOpcodePause) return std::nullopt;
  Pfc pfc{.enabled = opcode == kOpcodePfc ? data[kEnableOffset + 1] : 0xFFU};
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    pfc.quanta[priority] = load_be16(data + (opcode == kOpcodePfc ? time_offset(priority) : kEnableOffset));
  }
  return pfc;
}

}  // namespace sluice

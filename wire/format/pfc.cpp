#include "wire/format/pfc.hpp"

#include <algorithm>

namespace sluice {
namespace {

constexpr MacAddress kMacControlGroup{0x01, 0x80, 0xC2, 0x00, 0x00, 0x01};

struct PfcFrame {
  static constexpr std::uint16_t kOpcode = 0x0101;

  EthernetHeader ethernet;
  Be16 opcode;
  Be16 enabled;
  PerPriority<Be16> quanta;
};
static_assert(sizeof(PfcFrame) == 34);

struct PauseFrame {
  static constexpr std::uint16_t kOpcode = 0x0001;

  EthernetHeader ethernet;
  Be16 opcode;
  Be16 quanta;
};
static_assert(sizeof(PauseFrame) == 18);

}  // namespace

void write_mac_control(std::span<std::uint8_t> frame, const MacAddress& source) {
  std::ranges::fill(frame, 0);
  header_at<EthernetHeader>(frame.data()) = {kMacControlGroup, source, kEtherTypeMacControl};
}

void write_pfc(std::span<std::uint8_t> frame, const MacAddress& source, const Pfc& pfc) {
  write_mac_control(frame, source);
  auto& fields = header_at<PfcFrame>(frame.data());
  fields.opcode = PfcFrame::kOpcode;
  fields.enabled = low16(pfc.enabled);
  std::ranges::copy(pfc.quanta, fields.quanta.begin());
}

void write_global_pause(std::span<std::uint8_t> frame, const MacAddress& source, std::uint16_t quanta) {
  write_mac_control(frame, source);
  auto& fields = header_at<PauseFrame>(frame.data());
  fields.opcode = PauseFrame::kOpcode;
  fields.quanta = quanta;
}

bool is_global_pause(std::span<const std::uint8_t> frame) {
  return frame.size() >= sizeof(PauseFrame) && is_mac_control(frame) &&
         header_at<PauseFrame>(frame.data()).opcode == PauseFrame::kOpcode;
}

void tunnel_pause(std::span<std::uint8_t> frame) {
  if (!is_mac_control(frame)) return;
  auto& ethernet = header_at<EthernetHeader>(frame.data());
  ethernet.destination = kTunnelledPauseGroup;
  ethernet.type = kEtherTypeTunnelledPause;
}

std::optional<Pfc> parse_pfc(std::span<const std::uint8_t> frame) {
  if (frame.size() < sizeof(PfcFrame) || !is_mac_control(frame)) return std::nullopt;
  constexpr PriorityMask kAll = 0xFF;
  Pfc pfc{.enabled = kAll};
  if (is_global_pause(frame)) {
    pfc.quanta.fill(header_at<PauseFrame>(frame.data()).quanta);
    return pfc;
  }
  const auto& fields = header_at<PfcFrame>(frame.data());
  if (fields.opcode != PfcFrame::kOpcode) return std::nullopt;
  pfc.enabled &= fields.enabled;
  std::ranges::copy(fields.quanta, pfc.quanta.begin());
  return pfc;
}

}  // namespace sluice

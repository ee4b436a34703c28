#pragma once

#include "traffic-gen/setup/nic_settings.hpp"
#include "wire/format/mrc.hpp"

namespace sluice {

/// How a transport cuts a message into RDMA WRITEs. Always, the message's last packet has immediate data.
enum class Framing {
  kPerMessage,  ///< First, Middle, ..., Last: only the first has an address
  kPerPacket,   ///< every packet is a WRITE Only, with its own address
  kMrc,         ///< First, Middle, ..., Last, each with its own address
};

constexpr Opcode data_opcode(Framing framing, bool first, bool last, bool immediate) {
  if (framing == Framing::kPerPacket) return write_opcode(true, true, last && immediate);
  return framing == Framing::kMrc ? as_mrc(write_opcode(first, last, immediate))
                                  : write_opcode(first, last, immediate);
}

/// In packets. Under RC, a quarter of the PSN space keeps old and new packets apart at both ends.
constexpr Sequence most_outstanding(Framing framing) {
  return framing == Framing::kMrc ? mrc::kWindow : Sequence{1} << 22U;
}

constexpr Framing framing_of(Transport transport) {
  if (transport == Transport::kMrc) return Framing::kMrc;
  return transport == Transport::kRc ? Framing::kPerMessage : Framing::kPerPacket;
}

}  // namespace sluice

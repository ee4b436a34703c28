#include "testbed/tester/nic/interposer.hpp"

namespace sluice::tester {
namespace {

/// RC's SENDs and WRITEs.
bool is_request(Opcode opcode) { return opcode <= Opcode::kWriteOnlyImmediate; }

}  // namespace

Interposer::Interposer(std::span<const Cable> cables, FramePools& pools) : pools_(pools) {
  for (Cable cable : cables) {
    cable.address.mac = switch_mac(0);
    sides_.push_back({cable, PauseStorm(cable)});
  }
}

Time Interposer::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  for (const TimedFrame& arrival : burst) {
    const Time now = later(arrival.at(), window.from);
    send_pauses({window.from, now}, departures);
    Frame frame = arrival.claim();
    const auto side =
        std::ranges::find(sides_, arrival.port(), [](const Side& each) { return each.cable.port.id; });
    if (side != sides_.end())
      pass(static_cast<std::size_t>(side - sides_.begin()), std::move(frame), now, departures);
    window.from = now;
  }
  send_pauses(window, departures);
  return later(storm().due(), window.until);
}

void Interposer::send_pauses(Window window, Departures& departures) {
  for (Time now; (now = later(storm().due(), window.from)) < window.until;)
    send(sender_, storm().take(pools_, sender().is_real ? window.until : now), now, departures);
}

void Interposer::send(std::size_t side, Frame frame, Time now, Departures& departures) {
  Side& out = sides_[side];
  out.free_at = out.cable.is_real
                    ? now
                    : later(out.free_at, now) + out.cable.port.rate.time_for_frame(wire_bytes(frame.size()));
  departures.emplace_back(out.free_at, std::move(frame), out.cable.port.id);
}

void Interposer::pass(std::size_t side, Frame frame, Time now, Departures& departures) {
  const Layout layout = parse_layout(frame.stored());
  if (layout.network == Network::kMacControl && has_connection() && side != sender_) {
    receiver_pauses_ = true;
    if (storm().is_on()) return;  // it would lift the tester's pause
  }
  if (!has_connection() && layout.bth != 0) look_for_connection(side, frame, layout);
  const std::optional<Packet> packet =
      has_connection() ? read(side, frame, layout, sides_[side].cable.time_of(frame, now).at) : std::nullopt;
  const Action action = packet && script_ ? script_(*packet) : Action::kPass;
  if (action == Action::kDrop) return;
  if (action == Action::kSwap && !swapped_) {
    swapped_ = std::move(frame);
    return;
  }
  if (action == Action::kMark) mark_congestion(frame.data(), layout);
  send(1 - side, std::move(frame), now, departures);
  if (swapped_ && side == sender_ && packet) send(1 - side, std::exchange(swapped_, {}), now, departures);
}

/// An ACK names only its own end's QP, so its PSN has to tell whose it is.
void Interposer::look_for_connection(std::size_t side, const Frame& frame, Layout layout) {
  constexpr std::int64_t kEnoughPackets = 32;
  const Bth& bth = bth_of(frame.data(), layout);
  if (is_request(bth.opcode) && frame.size() > FramePools::kSmallCapacity) {
    Sighting& seen = sightings_[{side, bth.destination_qp()}];
    seen.highest =
        seen.packets++ == 0 ? bth.psn().bits() : std::max(seen.highest, bth.psn().nearest_to(seen.highest));
    const Priority of_dscp = traffic_class(frame.data(), layout) >> 5U;
    priority_ = layout.is_tagged && of_dscp == 0 ? header_at<VlanTag>(frame.data(), kEthernetSize).priority()
                                                 : of_dscp;
  }
  if (bth.opcode != Opcode::kAcknowledge) return;
  for (const auto& [whose, seen] : sightings_) {
    const Sequence behind = seen.highest - bth.psn().nearest_to(seen.highest);
    if (whose.first == side || seen.packets < kEnoughPackets || behind < 0 || behind > seen.packets) continue;
    std::tie(sender_, responder_qp_) = whose;
    highest_ = seen.highest;
    requester_qp_ = bth.destination_qp();
    timestamps_ = sides_[side].cable.time_of(frame, {}).by;
    return;
  }
}

std::optional<Interposer::Packet> Interposer::read(std::size_t side, const Frame& frame, Layout layout,
                                                   Time at) {
  const std::optional<RocePacket> roce = RocePacket::parse(frame, layout);
  if (!roce || roce->destination_qp() != (side == sender_ ? responder_qp_ : requester_qp_))
    return std::nullopt;
  Packet packet{Packet::Kind::kData, at, roce->psn().nearest_to(highest_), frame.size()};
  if (side != sender_) {
    if (roce->opcode() != Opcode::kAcknowledge && roce->opcode() != Opcode::kCnp) return std::nullopt;
    packet.kind = Packet::Kind::kCnp;
    if (roce->opcode() == Opcode::kAcknowledge)
      packet.kind = syndrome::is_ack(roce->syndrome()) ? Packet::Kind::kAck : Packet::Kind::kNak;
    return packet;
  }
  if (!is_request(roce->opcode())) return std::nullopt;
  packet.payload = roce->payload_size();
  packet.is_resent = packet.sequence <= highest_;
  packet.wants_ack = roce->ack_request();
  packet.is_ecn_capable = (traffic_class(frame.data(), layout) & kEcnMask) != 0;
  highest_ = std::max(highest_, packet.sequence);
  return packet;
}

}  // namespace sluice::tester

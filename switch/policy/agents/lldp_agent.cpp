#include "switch/policy/agents/lldp_agent.hpp"

namespace sluice {
namespace {

// 802.1AB's msgTxInterval, msgTxHold, msgFastTx and txFastInit.
constexpr Time kLldpInterval = 30s;
constexpr int kLldpHold = 4;
constexpr Time kQuickLldpInterval = 1s;
constexpr int kQuickLldpFrames = 4;

/// Until it has heard the quick frames, a willing neighbour tells of its own settings, and one that knows
/// both forms of DCBX may try the older.
constexpr Time kTimeToAdopt = 5s;

}  // namespace

LldpAgent::LldpAgent(const std::map<PortId, PortConfig>& ports) {
  for (const auto& [id, config] : ports) ports_.emplace(id, Port{config});
}

void LldpAgent::set_carrier(PortId port, bool has_carrier, Time now) {
  const auto found = ports_.find(port);
  if (found == ports_.end() || std::exchange(found->second.has_carrier, has_carrier) == has_carrier) return;
  found->second.due_at = kNever;
  send_soon(found->second, kQuickLldpFrames, now);
}

void LldpAgent::announce(Time now) {
  for (auto& entry : ports_) send_soon(entry.second, 1, now);
}

void LldpAgent::send_soon(Port& port, int frames, Time now) {
  if (!port.has_carrier || (port.config.waits_for_neighbour && port.neighbours.empty())) return;
  port.quick_frames_left = std::max(port.quick_frames_left, frames);
  port.due_at = later(now, port.rests_until);
  next_timer_ = earlier(next_timer_, port.due_at);
}

void LldpAgent::on_timer(Time now, SwitchServices& services) {
  next_timer_ = kNever;
  for (auto& [id, port] : ports_) {
    if (port.due_at <= now) {
      const Dcbx dcbx = dcbx_of(services.settings(), port.config.roce);
      if (services.send_on_link(id, lldp_frame(port.config.identity, kLldpHold * kLldpInterval, dcbx), now)) {
        ++port.counts.sent;
        port.quick_frames_left = std::max(port.quick_frames_left - 1, 0);
      } else {
        port.quick_frames_left = std::max(port.quick_frames_left, 1);
      }
      port.rests_until = now + kQuickLldpInterval;
      port.due_at = port.quick_frames_left > 0 ? port.rests_until : now + kLldpInterval;
    }
    next_timer_ = earlier(next_timer_, port.due_at);
  }
}

SwitchAgent::Verdict LldpAgent::on_lldp(Packet& packet, SwitchServices& /*services*/) {
  const auto found = ports_.find(packet.ingress);
  if (found == ports_.end()) return Verdict::kPass;
  Port& port = found->second;
  std::optional<Lldpdu> said = parse_lldp(packet.frame.stored.subspan(kEthernetSize));
  ++port.counts.received;
  if (!said || !take_in(port, std::move(*said), packet.now)) ++port.counts.discarded;
  return Verdict::kTaken;
}

/// False if there is no room for its sender.
bool LldpAgent::take_in(Port& port, Lldpdu said, Time now) {
  auto known = std::ranges::find_if(port.neighbours,
                                    [&](const Heard& each) { return each.said.has_same_sender(said); });
  const Time expires_at = now + said.time_to_live;
  if (said.time_to_live == Time{}) {
    if (known != port.neighbours.end()) known->expires_at = earlier(known->expires_at, now);
    return true;
  }
  if (known != port.neighbours.end() && known->expires_at > now) {
    *known = {std::move(said), known->since, expires_at};
    return true;
  }
  // One that has left stays for the results, while there is room.
  if (known == port.neighbours.end() && port.neighbours.size() == kMostNeighbours)
    known = std::ranges::min_element(port.neighbours, {}, &Heard::expires_at);
  if (known != port.neighbours.end() && known->expires_at <= now) port.neighbours.erase(known);
  if (port.neighbours.size() == kMostNeighbours) return false;
  port.neighbours.push_back({std::move(said), now, expires_at});
  send_soon(port, kQuickLldpFrames, now);
  return true;
}

LldpRecord LldpAgent::record(PortId port, const SwitchSettings& settings, Time now) const {
  const auto found = ports_.find(port);
  if (found == ports_.end()) return {};
  const PortConfig& config = found->second.config;
  LldpRecord record = found->second.counts;
  record.identity = config.identity;
  for (const Heard& each : found->second.neighbours) {
    const Dcbx& theirs = each.said.dcbx;
    const bool may_change = theirs.pfc ? theirs.pfc->is_willing : theirs.has_cee;
    const bool may_yet_adopt = may_change && earlier(now, each.expires_at) < each.since + kTimeToAdopt;
    record.neighbours.push_back(
        {each.said, each.expires_at > now,
         may_yet_adopt ? std::vector<std::string>{} : dcbx_mismatches(theirs, settings, config.roce)});
  }
  return record;
}

}  // namespace sluice

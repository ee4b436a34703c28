#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/units.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

enum class DropCause : std::uint8_t {
  kLinkDown,          ///< sent into a link that is down
  kLinkLoss,          ///< lost by a link's loss rate
  kNoRoute,           ///< no path to the destination
  kQueueLimit,        ///< a lossy queue was full, in a switch or a slow receiver
  kHeadroomOverflow,  ///< a lossless priority got more after its pause than the headroom holds
  kMalformed,         ///< too short, too long, or at odds with its own headers
  kBadIcrc,
  kUnknownQueuePair,  ///< not for any connection of the host that received it
  kDevice,            ///< a real port had no room for it
  kScripted,          ///< by a [[fault]], or by `sluice ctl inject`
  kBadAccess,         ///< a WRITE with a wrong key, or outside the buffer
  kNoCredit,          ///< its sender went beyond a lane's credit
  kWatchdog,
  kPartition,  ///< its P_Key is not for that host
  kDamaged,    ///< refused by a real device, as for a wrong CRC
  kOversize,   ///< too long for a real device
  // Only a switch with routed ports has these.
  kTtlExpired,
  kNoNeighbour,  ///< its destination did not answer ARP or a solicitation, or too many frames waited for that
  kNoService,    ///< for a gateway itself, which answers only pings
};

inline constexpr std::array<std::string_view, 19> kDropCauseNames{
    "link_down",  "link_loss", "no_route",    "queue_limit",  "headroom_overflow", "malformed", "bad_icrc",
    "unknown_qp", "device",    "scripted",    "bad_access",   "no_credit",         "watchdog",  "partition",
    "damaged",    "oversize",  "ttl_expired", "no_neighbour", "no_service"};

using DropCounts = std::array<std::int64_t, kDropCauseNames.size()>;

inline void add_drops(DropCounts& sum, const DropCounts& more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus{});
}

struct PortCounters {
  struct Traffic {
    std::int64_t frames = 0;
    Bytes bytes = 0;
  };

  Time busy{};  ///< spent serialising
  PerPriority<Traffic> sent{};
  std::int64_t lost_on_link = 0;  ///< of those sent
  std::int64_t link_replays = 0;
  std::int64_t ecn_marks = 0;
  std::int64_t trims = 0;
  std::int64_t pfc_frames_sent = 0;
  std::int64_t pauses_sent = 0;   ///< PFC frames that pause some priority, refreshes included
  std::int64_t pause_lapses = 0;  ///< refreshes that left after the pause had run out
  Time longest_refresh_gap{};     ///< between two PFC frames, while a pause was held
  std::int64_t pauses_received = 0;
  std::int64_t frames_after_pause = 0;  ///< that a neighbour on a real cable sent although it was paused
  std::int64_t slack_pauses = 0;        ///< begun because frames piled up in front of a real port
  std::int64_t credit_frames_sent = 0;
  std::int64_t storms_detected = 0;  ///< by the watchdog
  std::int64_t storms_ended = 0;
  PerPriority<std::int64_t> pauses_sent_by_priority{};
  PerPriority<std::int64_t> pauses_received_by_priority{};
  /// Queue limits and link faults count at the egress port; a [[fault]], a partition and the watchdog at the
  /// port that they apply to; and the rest at the ingress port.
  DropCounts drops{};

  [[nodiscard]] Priority busiest_priority() const {
    return static_cast<Priority>(std::ranges::max_element(sent, {}, &Traffic::bytes) - sent.begin());
  }
  void count_drop(DropCause cause) { ++drops[static_cast<std::size_t>(cause)]; }
  [[nodiscard]] std::int64_t dropped(DropCause cause) const { return drops[static_cast<std::size_t>(cause)]; }
};

}  // namespace sluice

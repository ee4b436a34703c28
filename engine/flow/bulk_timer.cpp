#include "engine/flow/bulk_timer.hpp"

namespace sluice::flow {

BulkTimer::BulkTimer(const Experiment& experiment, Network& network, Paces& paces, Trials& trials)
    : experiment_(experiment),
      network_(network),
      trials_(trials),
      rehearsals_(experiment, network.router().bundles(), paces) {}

void BulkTimer::time(Bulk& bulk, const Loads& loads) {
  const std::optional<Timing> measured = try_in_packets(bulk, loads);
  const double on_links =
      network_.time_for(bulk.parts, measured ? Network::Scope::kAll : Network::Scope::kHostLinks);
  Timing timing = measured ? *measured : rehearsals_.of(bulk, loads, on_links);
  bulk.ack = bulk.parts.empty() ? experiment_.servers.delay : picoseconds(bulk.parts.front().first->ack_time);
  if (!timing.is_exact) timing.fill += picoseconds_in(bulk.ack);
  const double alone = timing.fill + timing.streaming;
  bulk.tail = picoseconds(alone);
  if (bulk.parts.empty()) return;

  double tail = std::max(timing.fill, bulk.parts.front().first->round_trip());
  // The links are then the limit, and they are known better than a pace that was extrapolated.
  const bool fills_links = !timing.is_exact && !measured && alone - tail < 1.015 * on_links;
  if (!fills_links) tail = std::max(std::min(tail, alone - on_links), 0.0);
  // What packets have measured must not count as contention a second time.
  const double streaming = std::max(alone - tail, measured ? 1.001 * on_links : 0);
  for (auto& part : bulk.parts) {
    part.second.limit = fills_links ? HUGE_VAL : part.second.bytes / streaming;
    part.second.is_measured = measured.has_value();
  }
  bulk.tail = picoseconds(tail);
}

/// If some NIC hears from two others, or a link between switches has more to do than the hosts' own.
bool BulkTimer::may_congest(const Bulk& bulk) const {
  if (bulk.parts.empty()) return false;
  // A receiver that hands out credits holds up even a lone sender's messages.
  if (experiment_.jobs[bulk.job].nics.front()->algorithm->receiver() != nullptr) return true;
  std::map<Rank, Rank> sender_to;
  bool is_spread = false;
  for (const auto& part : bulk.parts) {
    is_spread |= part.first->is_spread;
    for (const Leg& leg : part.first->legs) {
      if (sender_to.try_emplace(leg.pair.to, leg.pair.from).first->second != leg.pair.from) return true;
    }
  }
  return network_.time_for(bulk.parts, Network::Scope::kBetweenSwitches) >
         (is_spread ? 0.5 : 1.02) * network_.time_for(bulk.parts, Network::Scope::kHostLinks);
}

/// How a collective's own queue pairs get in each other's way depends on when each has data. So one that is
/// small enough runs in packets as a whole, for as long as that can be afforded.
std::optional<Timing> BulkTimer::try_in_packets(const Bulk& bulk, const Loads& loads) {
  // In packet-hops.
  constexpr double kOneTrial = 2e6;
  constexpr double kAllTrials = 3e6;
  constexpr double kForAMessage = 40;
  constexpr double kMessagesOnEach = 12;
  const Job& job = experiment_.jobs[bulk.job];
  if (bulk.is_message() || !experiment_.events.empty() || job.first_qp + job.qp_count() > kLow24Bits ||
      spent_ >= kAllTrials || !may_congest(bulk))
    return std::nullopt;

  double hops = 0;
  for (const auto& [transfer, work] : bulk.parts) {
    for (const Leg& leg : transfer->legs) hops += transfer->packet_hops(work.bytes * leg.share);
  }
  const double budget = std::min(kOneTrial, kAllTrials - spent_);
  // It spares a rehearsal, whose messages would have cost as much.
  const bool spares_as_much = spent_ == 0 && Rehearsals::servers_of(bulk, loads) == bulk.group().servers;
  const double spared = spares_as_much ? std::min(budget / hops, Rehearsals::share_of(loads)) : 0;
  hops += kForAMessage * loads.messages();
  const double affordable = std::max(budget / hops, spared);

  const double streaming = network_.time_for(bulk.parts, Network::Scope::kAll);
  // DCQCN's first milliseconds say little about the rest.
  const bool settles_slowly = job.nics.front()->algorithm->cnp_interval().has_value();
  const double least = std::max({0.999 * kMessagesOnEach * loads.connections() / loads.messages(),
                                 40 * bulk.parts.front().first->round_trip() / streaming,
                                 settles_slowly ? std::min(0.2, picoseconds_in(10ms) / streaming) : 0});
  if (affordable < 1 && (affordable < least || bulk.collective().plans().front()->last_lap_share() > 0.1))
    return std::nullopt;

  const double share = affordable >= 1 ? 1 : std::min(affordable, 0.8);
  Trials::CollectivePlan plan{
      bulk.job, bulk.collective(), bulk.group().first_channel, {}, share, picoseconds(share * streaming)};
  for (const auto& [transfer, work] : bulk.parts) {
    for (const Leg& leg : transfer->legs) plan.payloads[leg.pair] += work.payload * leg.share;
  }
  spent_ += share * hops;
  const Trials::CollectiveResult result = trials_.run(plan);
  // Others' flows would meet its pauses, and only trials of single ports let the audit see that.
  const bool is_alone =
      experiment_.jobs.size() == 1 && bulk.program.groups.size() == 1 && bulk.program.message_tags == 0;
  return result.paused_share < kFewPauses || is_alone ? std::optional(result.timing) : std::nullopt;
}

}  // namespace sluice::flow

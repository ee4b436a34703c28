#include "engine/flow/collectives/bulk_timer.hpp"

#include "traffic-gen/lowering/nccl/nccl_settings.hpp"

namespace sluice::flow {
namespace {

/// Whether some NIC hears from two others.
bool has_fan_in(const Bulk& bulk) {
  std::map<Rank, Rank> sender_to;
  for (const auto& part : bulk.parts) {
    for (const Leg& leg : part.first->legs) {
      if (sender_to.try_emplace(leg.pair.to, leg.pair.from).first->second != leg.pair.from) return true;
    }
  }
  return false;
}

/// Of a chain: the most hops that lie between the places that one rank has on different channels.
std::size_t spread_of_places(const Loads& loads) {
  std::map<Rank, std::pair<std::size_t, std::size_t>> places;  // the first and the last
  std::size_t spread = 0;
  for (const std::vector<Loads::Load>& of_channel : loads.by_channel()) {
    std::map<Rank, Rank> next;
    std::set<Rank> heads;
    for (const Loads::Load& load : of_channel) heads.insert(next.emplace(load.from, load.to).first->first);
    for (const Loads::Load& load : of_channel) heads.erase(load.to);
    if (heads.empty()) continue;
    auto link = next.find(*heads.begin());
    for (std::size_t place = 0; place < next.size() && link != next.end();
         link = next.find(link->second), ++place) {
      auto& [first, last] = places.try_emplace(link->second, place, place).first->second;
      first = std::min(first, place);
      last = std::max(last, place);
      spread = std::max(spread, last - first);
    }
  }
  return spread;
}

}  // namespace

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
  const Operation operation =
      bulk.is_message() ? Operation::kSendReceive : bulk.collective().call().operation;
  const bool is_tree = !measured && operation == Operation::kAllReduce && has_fan_in(bulk);
  for (auto& part : bulk.parts) {
    part.second.limit = fills_links ? HUGE_VAL : part.second.bytes / streaming;
    part.second.is_measured = measured.has_value();
    part.second.is_of_tree = is_tree;
  }
  bulk.tail = picoseconds(tail);
  // The head of a chain begins its next run while the last piece of this one is still on its way. A rank that
  // is early on one channel and late on another holds that up.
  if (operation != Operation::kBroadcast && operation != Operation::kReduce) return;
  const auto hops = static_cast<double>(bulk.group().ranks.size() - 1);
  const Time launch = experiment_.nccl ? experiment_.nccl->gpu.launch : Time{};
  bulk.overlap = later(
      scaled(bulk.tail - launch, 1 - static_cast<double>(1 + spread_of_places(loads)) / hops) - 2 * bulk.ack,
      {});
}

bool BulkTimer::may_congest(const Bulk& bulk) const {
  if (bulk.parts.empty()) return false;
  // A receiver that hands out credits holds up even a lone sender's messages.
  if (experiment_.jobs[bulk.job].nics.front()->algorithm->receiver() != nullptr) return true;
  if (has_fan_in(bulk)) return true;
  const bool is_spread =
      std::ranges::any_of(bulk.parts, [](const auto& part) { return part.first->is_spread; });
  return network_.time_for(bulk.parts, Network::Scope::kBetweenSwitches) >
         (is_spread ? 0.5 : 1.02) * network_.time_for(bulk.parts, Network::Scope::kHostLinks);
}

/// How a collective's own queue pairs get in each other's way depends on when each has data. So one that is
/// small enough runs in packets as a whole, for as long as that can be afforded.
std::optional<Timing> BulkTimer::try_in_packets(const Bulk& bulk, const Loads& loads) {
  // In packet-hops.
  constexpr double kOneTrial = 3e6;
  constexpr double kAllTrials = 3.5e6;
  constexpr double kForAMessage = 40;
  const Job& job = experiment_.jobs[bulk.job];
  if (bulk.is_message() || !experiment_.events.empty() || job.first_qp + job.qp_count() > kLow24Bits ||
      spent_ >= kAllTrials || !may_congest(bulk))
    return std::nullopt;

  double hops = kForAMessage * loads.messages();
  for (const auto& [transfer, work] : bulk.parts) {
    for (const Leg& leg : transfer->legs) hops += transfer->packet_hops(work.bytes * leg.share);
  }
  const double affordable = std::min(kOneTrial, kAllTrials - spent_) / hops;

  const double streaming = network_.time_for(bulk.parts, Network::Scope::kAll);
  // The ends of a tree or a chain run far ahead at first.
  const double messages_on_each =
      loads.connections() == static_cast<double>(loads.by_channel().size() * bulk.group().ranks.size()) ? 12
                                                                                                        : 32;
  // Under DCQCN or TIMELY, the first milliseconds say little about the rest.
  const bool settles_slowly = bulk.parts.front().first->pace->settles_slowly;
  const double least = std::max({messages_on_each * loads.connections() / loads.messages(),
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

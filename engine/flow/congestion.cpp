#include "engine/flow/congestion.hpp"

#include "engine/flow/fingerprint.hpp"

namespace sluice::flow {
namespace {

/// Of its capacity: what flows must offer a port for a queue to build.
constexpr double kOverload = 1.02;
constexpr double kNearlyFull = 0.9;
/// Sprayed packets meet by chance, and some controllers slow down for that.
constexpr double kBusyWithSpray = 0.6;

}  // namespace

Congestion::Congestion(const Experiment& experiment, Network& network, Trials& trials)
    : experiment_(experiment),
      network_(network),
      ports_(network.ports()),
      solver_(network.solver()),
      measurements_(experiment, network.router(), trials) {}

/// `visit` gets each transfer, its use of the port, and whether the port holds it.
template <class Visit>
void Congestion::for_each_user(PortSlot slot, Visit visit) const {
  for (std::uint32_t nth = 0; nth < ports_.lane_count(); ++nth) {
    const ResourceId resource = ports_.resource_at(slot, nth);
    for (const MaxMin::User& user : solver_.users(resource))
      visit(*network_.running()[user.flow], Use{resource, user.weight},
            solver_.bottleneck(user.flow) == resource);
  }
}

/// A NIC serves its queue pairs in turn, until their controllers hold them back.
double Congestion::offered_by(const Transfer& transfer) const {
  const ResourceId nic = transfer.uses.front().resource;
  return std::max(std::min(solver_.limit(transfer.flow), solver_.capacity(nic) / solver_.weight(nic)),
                  transfer.rate);
}

/// Fills in found_.
bool Congestion::find_contention(PortSlot slot, Time now) {
  const Ports::Port& port = ports_[slot];
  const std::uint32_t width = network_.router().bundles().width_of(port.index);
  bool holds_any = false;
  for (std::uint32_t nth = 0; nth < ports_.lane_count(); ++nth)
    holds_any |= solver_.is_bottleneck(ports_.resource_at(slot, nth));
  const bool is_nearly_full = width > 1 && ports_.load(slot) > kBusyWithSpray * ports_.capacity(slot);
  if (!holds_any && !is_nearly_full) return false;

  // Mice count only when there are enough of them to fill a queue.
  double in_mice = 0;
  for_each_user(slot, [&](const Transfer& transfer, Use use, bool /*is_held*/) {
    if (transfer.is_mouse) in_mice += use.weight * transfer.backlog_at(now) / transfer.round_trip();
  });
  const bool counts_mice = in_mice > 3 * ports_.capacity(slot);

  found_.port = port.index;
  found_.members.clear();
  found_.length = HUGE_VAL;
  PerPriority<double> offered{};
  PerPriority<double> queue_pairs{};
  std::set<const NicProfile*> nics;
  double overload = 0;
  for_each_user(slot, [&](Transfer& transfer, Use use, bool is_held) {
    if (transfer.rate == 0 || (transfer.is_mouse && !counts_mice)) return;
    const Contention::Member& member = found_.members.emplace_back(
        Contention::Member{&transfer, is_held ? offered_by(transfer) : transfer.rate, is_held, port.index});
    const Priority lane = ports_.lane_of(use.resource);
    const double weight = use.weight * transfer.pace->utilisation;
    offered[lane] += weight * member.offered;
    queue_pairs[lane] += transfer.legs.size() == 1 ? 1 : weight * width;
    overload = std::max(overload, offered[lane] / solver_.capacity(use.resource));
    nics.insert(experiment_.jobs[transfer.job].nics[transfer.legs.front().pair.from].get());
    if (is_held || !holds_any)
      found_.length = std::min(found_.length, transfer.backlog_at(now) / transfer.rate);
  });
  if (found_.length == HUGE_VAL || overload < (width > 1 ? kBusyWithSpray : kOverload)) return false;
  found_.length = std::max(found_.length, found_.members.front().transfer->round_trip());

  const SwitchSettings* const settings =
      experiment_.switches[experiment_.topology.end_with(port.index).node].get();
  std::uint64_t family = fingerprint(settings, network_.router().rate(port.index).in_bps(), width,
                                     overload < kOverload, overload < 1.4);
  for (const NicProfile* const nic : nics) family = fingerprint(family, nic);
  std::uint64_t kind = fingerprint(family, find_neighbours(slot), port.faces_host, overload < kNearlyFull,
                                   step_of(std::max(overload, kOverload) - kNearlyFull, 1),
                                   step_of(found_.members.front().transfer->round_trip(), 1));
  for (const double count : queue_pairs) {
    family = fingerprint(family, count > 0, step_of(1.01 * count, 1));
    kind = fingerprint(kind, count > 0, step_of(1.01 * count, 2));
  }
  found_.family = family;
  found_.kind = kind;
  return true;
}

/// A controller that goes by round trips feels every queue on its way, and on that of its ACKs. Returns the
/// most such ports that any member has, each way.
std::int64_t Congestion::find_neighbours(PortSlot own) {
  found_.neighbours.clear();
  std::set<PortSlot> seen{own};
  std::array<std::int64_t, 2> most{};
  for (const Contention::Member& member : found_.members) {
    const Transfer& transfer = *member.transfer;
    const Job& job = experiment_.jobs[transfer.job];
    if (transfer.legs.size() > 1 || !job.nics[transfer.legs.front().pair.from]->algorithm->needs().feedback)
      continue;
    const std::array<std::span<const Use>, 2> ways{
        {{transfer.uses.data(), transfer.uses.size()}, transfer.answers}};
    for (std::size_t way = 0; way < ways.size(); ++way) {
      std::int64_t count = 0;
      for (const Use& use : ways[way]) {
        const PortSlot slot = ports_.slot_of(use.resource);
        const bool has_rivals = solver_.users(use.resource).size() > 1;
        if (ports_[slot].is_nic || !has_rivals ||
            (!ports_[slot].is_watched &&
             ports_.load(slot) < (transfer.is_spread ? kBusyWithSpray : kNearlyFull) * ports_.capacity(slot)))
          continue;
        ++count;
        if (!seen.insert(slot).second) continue;
        for_each_user(slot, [&](Transfer& other, Use /*use*/, bool is_held) {
          if (other.rate > 0 && !other.is_mouse)
            found_.neighbours.push_back(
                {&other, is_held ? offered_by(other) : other.rate, is_held, ports_[slot].index});
        });
      }
      most[way] = std::max(most[way], std::min<std::int64_t>(count, 3));
    }
  }
  return 4 * most[0] + most[1];
}

void Congestion::review(PortSlot slot, Time now) {
  if (ports_[slot].is_watched) {
    // Its flows have met a narrower place.
    if (ports_.load(slot) < 0.8 * episodes_[slot].load / episodes_[slot].stretch) before_change(slot, now);
    return;
  }
  if (!find_contention(slot, now)) return;
  for (; episodes_.size() <= slot; episodes_.emplace_back()) renewals_.add_slot();
  Episode& episode = episodes_[slot];
  episode.age = HUGE_VAL;
  for (const Contention::Member& member : found_.members)
    episode.age = std::min(episode.age, picoseconds_in(member.transfer->contended_for));
  const double length = found_.length;
  found_.length += episode.age;
  episode.measurement = &measurements_.of(found_, now);
  episode.since = now;
  episode.load = ports_.load(slot);
  episode.queue_peak = std::max(episode.queue_peak, episode.measurement->queue_peak);
  has_seen_pauses_ |= episode.measurement->paused_share > 0;
  ports_[slot].is_watched = true;
  ports_[slot].wait = network_.router().rate(found_.port).time_for(episode.measurement->usual_queue);
  apply(slot, length, now);
}

void Congestion::apply(PortSlot slot, double length, Time now) {
  Episode& episode = episodes_[slot];
  episode.stretch = episode.measurement->stretch(episode.age + picoseconds_in(now - episode.since), length);
  ports_[slot].most = episode.stretch > 1.002 ? episode.load / episode.stretch : HUGE_VAL;
  ports_.make_stale(slot);
  renewals_.set(slot, now + picoseconds(1.01 * length * episode.stretch));
}

/// It has lasted longer than its senders' work promised, because they have had more.
void Congestion::renew(PortSlot slot, Time now) {
  double length = HUGE_VAL;
  for_each_user(slot, [&](const Transfer& transfer, Use /*use*/, bool is_held) {
    if (is_held && transfer.rate > 0 && !transfer.is_mouse)
      length = std::min(length, transfer.backlog_at(now) / transfer.rate / episodes_[slot].stretch);
  });
  if (length == HUGE_VAL) return before_change(slot, now);
  apply(slot, std::max(length, picoseconds_in(now - episodes_[slot].since) / 2), now);
}

void Congestion::before_change(PortSlot slot, Time now) {
  Episode& episode = episodes_[slot];
  std::optional<Recovery>& recovery = std::exchange(episode.measurement, nullptr)->recovery;
  ports_[slot].is_watched = false;
  ports_[slot].most = HUGE_VAL;
  ports_.make_stale(slot);
  renewals_.set(slot, kNever);
  if (!recovery) return;
  for_each_user(slot, [&](Transfer& transfer, Use /*use*/, bool is_held) {
    // No controller hears of a queue within a round trip.
    if (!is_held || transfer.is_mouse || picoseconds_in(now - episode.since) < transfer.round_trip()) return;
    transfer.slowed += now - episode.since;
    transfer.contended_for += now - episode.since;
    transfer.recovery = &*recovery;
    transfer.released_rate = transfer.rate * episode.stretch;
    transfer.released_at = now;
    // It may be about to end, and then needs no trial.
    timers_.push({transfer.recovers_at = now, timers_set_++, &transfer});
  });
}

void Congestion::follow_recovery(Transfer& transfer, Time now) {
  if (transfer.recovery == nullptr) return;
  const std::vector<Recovery::Stage>& stages = measurements_.stages_of(*transfer.recovery);
  const auto stage =
      std::ranges::upper_bound(stages, now - transfer.released_at, {}, &Recovery::Stage::until);
  if (stage == stages.end()) {
    transfer.recovery = nullptr;
    transfer.contended_for = {};
    return network_.set_allowed(transfer, HUGE_VAL);
  }
  const double share = transfer.released_rate;
  network_.set_allowed(transfer, std::max(share + (transfer.line - share) * stage->regained, share / 4));
  if (const Time next = transfer.released_at + stage->until;
      std::exchange(transfer.recovers_at, next) != next)
    timers_.push({next, timers_set_++, &transfer});
}

Time Congestion::next_due() const {
  return earlier(renewals_.earliest(), timers_.empty() ? kNever : timers_.top().at);
}

void Congestion::run_due(Time now) {
  while (renewals_.earliest() <= now) renew(renewals_.earliest_slot(), now);
  while (!timers_.empty() && timers_.top().at <= now) {
    const Timer timer = timers_.top();
    timers_.pop();
    if (timer.transfer->recovers_at == timer.at && !timer.transfer->works.empty())
      follow_recovery(*timer.transfer, now);
  }
}

}  // namespace sluice::flow

#include "engine/flow/rates/network.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"
#include "engine/flow/refusal.hpp"

namespace sluice::flow {
namespace {

/// Answers below this share of their data are counted, but take nothing from other flows.
constexpr double kFewAnswers = 0.004;

template <class Uses>
void merge_uses(Uses& uses) {
  const ResourceId first = uses.front().resource;
  std::ranges::stable_sort(uses, {},
                           [first](const Use& use) { return use.resource == first ? 0 : use.resource + 1; });
  auto kept = uses.begin();
  for (auto next = kept + 1; next != uses.end(); ++next) {
    if (next->resource == kept->resource) {
      kept->weight += next->weight;
    } else {
      *++kept = *next;
    }
  }
  uses.erase(kept + 1, uses.end());
}

}  // namespace

Network::Network(const Experiment& experiment, Router& router, Paces& paces, Scope scope)
    : experiment_(experiment),
      router_(router),
      paces_(paces),
      scope_(scope),
      ports_(experiment, router, solver_) {}

Transfer& Network::transfer(std::uint32_t job, QueuePair pair) {
  const auto known = of_pair_.find({job, pair});
  if (known != of_pair_.end()) return *known->second;
  const Leg leg{pair};
  return *(of_pair_[{job, pair}] = &add_transfer(job, {&leg, 1}));
}

Transfer& Network::transfer(std::uint32_t job, const std::vector<Leg>& legs) {
  if (legs.size() == 1) return transfer(job, legs.front().pair);
  Transfer*& known = of_legs_[{job, legs}];
  if (known == nullptr) known = &add_transfer(job, legs);
  return *known;
}

Transfer& Network::add_transfer(std::uint32_t job, std::span<const Leg> legs) {
  Transfer& transfer = transfers_.emplace_back(Transfer{job, {legs.begin(), legs.end()}});
  for (const Leg& leg : legs) {
    const Pace& pace = paces_.of(job, leg.pair);
    if (transfer.pace == nullptr || pace.limit < transfer.pace->limit) transfer.pace = &pace;
  }
  route(transfer);
  return transfer;
}

void Network::route(Transfer& transfer) {
  if (std::exchange(transfer.epoch, router_.epoch()) == router_.epoch()) return;
  const Job& job = experiment_.jobs[transfer.job];
  const Pace& pace = *transfer.pace;
  transfer.uses.clear();
  transfer.answers.clear();
  transfer.is_broken = transfer.is_spread = false;
  const auto add = [&](auto& uses, const Path& path, double weight, double utilisation) {
    transfer.is_broken |= path.is_broken;
    transfer.is_spread |= path.is_spread;
    for (const Path::Hop& hop : path.hops) {
      const bool is_nic = experiment_.topology.is_host(experiment_.topology.end_with(hop.port).node);
      if (scope_ == Scope::kAll || is_nic ||
          experiment_.topology.is_host(experiment_.topology.end_with(hop.port ^ 1U).node))
        uses.push_back({ports_.resource_for(hop.port, job.lane()),
                        static_cast<float>(weight * hop.share / (is_nic ? 1 : utilisation))});
    }
  };
  for (const Leg& leg : transfer.legs) {
    const Path there = router_.path(job, leg.pair, Router::Frames::kData);
    const Path back = router_.path(job, leg.pair, Router::Frames::kAcks);
    add(transfer.uses, there, leg.share, pace.utilisation);
    add(transfer.answers, back, leg.share * pace.answer_share, 1);
    if (&leg != &transfer.legs.front()) continue;
    transfer.delay = there.delay;
    transfer.byte_time = there.byte_time - there.slowest_byte_time;
    // An offer and a request go before a READ's data, and a release stands for the last ACK.
    const bool is_read = job.settings.operation == RdmaOperation::kRead;
    transfer.ack_time = back.delay + back.byte_time * static_cast<double>(is_read ? pace.framer.read_offer()
                                                                                  : pace.framer.ack());
    if (is_read)
      transfer.delay += there.delay + there.byte_time * static_cast<double>(pace.framer.read_offer()) +
                        back.delay + back.byte_time * static_cast<double>(pace.framer.read_request());
    transfer.line = speed_of(router_.rate(there.hops.front().port)) / (there.hops.front().share * leg.share);
  }
  if (transfer.legs.size() == 1) return;
  merge_uses(transfer.uses);
  merge_uses(transfer.answers);
  transfer.uses.shrink_to_fit();
  transfer.answers.shrink_to_fit();
}

void Network::post(Transfer& transfer, Work work, Time now) {
  const double limit = transfer.pace->limit;
  if (!transfer.works.empty()) {
    work.limit = std::min(work.limit, limit);
    transfer.backlog += work.bytes;
    return transfer.works.push(work);
  }
  route(transfer);
  // A window that has had time to open lets the first round trip's data go at once.
  const bool is_rested =
      transfer.first == kNever || picoseconds_in(now - transfer.last) >= transfer.round_trip();
  const double at_once = is_rested ? std::min(work.bytes, limit * transfer.round_trip()) : 0;
  if (limit < transfer.line)
    work.limit =
        std::min(work.limit, work.bytes / ((work.bytes - at_once) / limit + at_once / transfer.line));
  transfer.works.push(work);
  transfer.left = work.bytes;
  transfer.is_mouse = work.bytes < transfer.line * transfer.round_trip();
  transfer.first = earlier(transfer.first, now);
  transfer.active -= now;
  if (regulator_ != nullptr) regulator_->on_start(transfer, now);
  join(transfer, now);
}

bool Network::slip_through(Transfer& transfer, const Work& work, Time now) {
  constexpr double kTiny = 256;
  route(transfer);
  if (work.bytes > kTiny || !transfer.works.empty() || transfer.is_broken) return false;
  if (transfer.unbooked.frames == 0) unbooked_.push_back(&transfer);
  transfer.unbooked.bytes += work.bytes;
  transfer.unbooked.frames += work.frames;
  transfer.done.payload += work.payload;
  transfer.first = earlier(transfer.first, now);
  transfer.last = now;
  return true;
}

Time Network::queue_wait(const Transfer& transfer) const {
  double wait = 0;
  for (const Use& use : transfer.uses) {
    const Ports::Port& port = ports_[ports_.slot_of(use.resource)];
    if (!port.is_watched || !solver_.is_bottleneck(use.resource)) continue;
    const double here =
        picoseconds_in(port.wait) *
        std::min<double>(use.weight * static_cast<float>(router_.bundles().width_of(port.index)), 1);
    wait = transfer.legs.size() == 1 ? wait + here : std::max(wait, here);
  }
  return picoseconds(wait);
}

bool Network::meets(const Transfer& transfer, const std::function<bool(const Transfer&)>& is_sought) const {
  const auto has_one = [&](const Use& use) {
    return solver_.load(use.resource) > 0.9 * solver_.capacity(use.resource) &&
           std::ranges::any_of(solver_.users(use.resource),
                               [&](const MaxMin::User& user) { return is_sought(*running_[user.flow]); });
  };
  return std::ranges::any_of(transfer.uses, has_one) || std::ranges::any_of(transfer.answers, has_one);
}

double Network::time_for(std::span<const std::pair<Transfer*, Work>> parts, Scope links) const {
  tsl::robin_map<std::uint64_t, double, MixedHash> busy;
  double longest = 0;
  for (const auto& part : parts) {
    const auto add = [&](const Use& use) {
      if (const Ports::Port& port = ports_[ports_.slot_of(use.resource)];
          links == Scope::kAll || (links == Scope::kHostLinks) == (port.is_nic || port.faces_host))
        longest = std::max(longest, busy[use.resource] +=
                                    part.second.bytes * use.weight / ports_.best_capacity(use.resource));
    };
    std::ranges::for_each(part.first->uses, add);
    if (part.first->pace->answer_share >= kFewAnswers) std::ranges::for_each(part.first->answers, add);
  }
  return longest;
}

double Network::limit_of(const Transfer& transfer) {
  // So that a full NIC is the bottleneck, and gets its share among priorities.
  constexpr double kBeyondLine = 1.0001;
  return std::min(
      {transfer.line * kBeyondLine, transfer.works.front().limit, transfer.allowed, transfer.lagging});
}

void Network::follow_limits(const Transfer& transfer) {
  if (transfer.flow != kNone) solver_.set_limit(transfer.flow, limit_of(transfer));
}

void Network::tell_regulator(const Transfer& transfer, Time now) {
  if (regulator_ == nullptr || transfer.is_mouse) return;
  for (const Use& use : transfer.uses) {
    if (ports_.of(use.resource).is_watched) regulator_->before_change(ports_.slot_of(use.resource), now);
  }
}

void Network::join(Transfer& transfer, Time now) {
  transfer.since = now;
  if (transfer.is_broken) {
    transfer.broken_since = earlier(transfer.broken_since, now);
    return broken_.push_back(&transfer);
  }
  tell_regulator(transfer, now);
  transfer.flow = solver_.add({transfer.uses.data(), transfer.uses.size()}, limit_of(transfer));
  if (transfer.flow == running_.size()) {
    running_.push_back(nullptr);
    ends_.add_slot();
  }
  running_[transfer.flow] = &transfer;
  transfer.is_new = true;
  next_solve_ = earlier(next_solve_, now + picoseconds(transfer.left / transfer.line / 2));
}

void Network::leave(Transfer& transfer, Time now) {
  tell_regulator(transfer, now);
  solver_.remove(transfer.flow);
  ends_.set(transfer.flow, kNever);
  running_[std::exchange(transfer.flow, kNone)] = nullptr;
  transfer.rate = 0;
  load_answers(transfer);
}

void Network::catch_up(Transfer& transfer, Time now) {
  const double left = transfer.left_at(now);
  const double moved = std::exchange(transfer.left, left) - left;
  transfer.since = now;
  if (moved == 0) return;
  if (transfer.unbooked.frames == 0) unbooked_.push_back(&transfer);
  transfer.unbooked.bytes += moved;
  transfer.unbooked.frames += moved * transfer.works.front().frames / transfer.works.front().bytes;
}

void Network::plan_end(const Transfer& transfer, Time now) {
  ends_.set(transfer.flow, transfer.rate > 0
                               ? later(transfer.since + picoseconds(transfer.left / transfer.rate), now)
                               : kNever);
}

void Network::load_answers(Transfer& transfer) {
  if (transfer.pace->answer_share < kFewAnswers) return;
  const double change = transfer.rate - transfer.answered_rate;
  if (transfer.rate > 0 && std::abs(change) < 0.1 * transfer.rate) return;
  transfer.answered_rate = transfer.rate;
  for (const Use& use : transfer.answers) {
    ports_.of(use.resource).answers += change * use.weight;
    ports_.make_stale(ports_.slot_of(use.resource));
  }
}

void Network::book(Transfer& transfer) {
  const Ports::Traffic traffic = std::exchange(transfer.unbooked, {});
  const Pace& pace = *transfer.pace;
  for (const Use& use : transfer.uses) {
    const double share = use.weight * (ports_.of(use.resource).is_nic ? 1 : pace.utilisation);
    ports_.book(use.resource, {traffic.bytes * share, traffic.frames * share});
  }
  for (const Use& use : transfer.answers) {
    const double bytes = traffic.bytes * use.weight;
    ports_.book(use.resource, {bytes, bytes / static_cast<double>(pace.framer.ack())});
  }
}

Time Network::next_due() const {
  return std::min({ends_.earliest(), router_.next_change(), solver_.has_changes() ? next_solve_ : kNever,
                   resuming_.empty() ? kNever : resuming_.begin()->first});
}

void Network::run_due(Time now, const Done& on_done) {
  while (ends_.earliest() <= now) {
    Transfer& transfer = *running_[ends_.earliest_slot()];
    catch_up(transfer, now);
    if (const Job& job = experiment_.jobs[transfer.job];
        experiment_.jobs.size() > 1 && !transfer.was_crowded && job.ideal < kBrief * job.longest_rtt)
      transfer.was_crowded =
          meets(transfer, [&](const Transfer& other) { return other.job != transfer.job; });
    const Work work = transfer.works.pop();
    transfer.done.payload += work.payload;
    if (transfer.works.empty()) {
      transfer.backlog = transfer.left = 0;
      transfer.last = now;
      transfer.active += now;
      leave(transfer, now);
    } else {
      transfer.backlog -= transfer.left = transfer.works.front().bytes;
      transfer.is_mouse &= picoseconds_in(transfer.active + now) < 2 * transfer.round_trip();
      solver_.set_limit(transfer.flow, limit_of(transfer));
      plan_end(transfer, now);
    }
    on_done(transfer, work);
  }
  if (router_.next_change() <= now) change_links(now);
  while (!resuming_.empty() && resuming_.begin()->first <= now) {
    Transfer& transfer = *resuming_.extract(resuming_.begin()).mapped();
    route(transfer);
    if (!transfer.is_broken) transfer.broken_since = kNever;
    join(transfer, now);
  }
}

void Network::change_links(Time now) {
  std::vector<Transfer*> moving;
  std::ranges::copy_if(running_, std::back_inserter(moving),
                       [](const Transfer* each) { return each != nullptr; });
  for (Transfer* const transfer : moving) catch_up(*transfer, now);
  for (Transfer* const transfer : std::exchange(unbooked_, {})) book(*transfer);
  std::vector<Rate> rates_before;
  for (PortSlot slot = 0; slot < ports_.count(); ++slot)
    rates_before.push_back(router_.rate(ports_[slot].index));
  router_.advance(now);
  count_losses(now);
  for (PortSlot slot = 0; slot < rates_before.size(); ++slot) {
    if (router_.rate(ports_[slot].index) == rates_before[slot]) continue;
    if (ports_[slot].is_watched) regulator_->before_change(slot, now);
    ports_.make_stale(slot);
  }

  const std::vector<Transfer*> were_broken = std::exchange(broken_, {});
  for (Transfer* const transfer : moving) {
    Transfer anew{transfer->job, transfer->legs, transfer->pace};
    route(anew);
    const auto is_same = [](const Use& one, const Use& other) {
      return one.resource == other.resource && one.weight == other.weight;
    };
    if (!anew.is_broken && anew.line == transfer->line &&
        std::ranges::equal(anew.uses, transfer->uses, is_same) &&
        std::ranges::equal(anew.answers, transfer->answers, is_same))
      continue;
    leave(*transfer, now);
    route(*transfer);
    join(*transfer, now);
  }
  for (Transfer* const transfer : were_broken) resume_or_wait(*transfer, now);
}

/// What was on its way over a link that has failed is lost, and may take a timeout to be missed.
void Network::count_losses(Time now) {
  const auto is_dead = [this](const Use& use) { return router_.is_down(ports_.of(use.resource).index); };
  for (Transfer& transfer : transfers_) {
    const Time in_flight = picoseconds(2 * transfer.round_trip()) + queue_wait(transfer);
    const bool has_data_out =
        transfer.flow != kNone || (transfer.first != kNever && now < transfer.last + in_flight);
    if (has_data_out &&
        (std::ranges::any_of(transfer.uses, is_dead) || std::ranges::any_of(transfer.answers, is_dead)) &&
        !keeps_sending(transfer, now, in_flight))
      transfer.harmed += timeout_of(transfer);
  }
}

Time Network::timeout_of(const Transfer& transfer) const {
  const Job& job = experiment_.jobs[transfer.job];
  const QueuePair pair = transfer.legs.front().pair;
  return timers_for(*job.nics[pair.from], job.paths->between(job.hosts[pair.from], job.hosts[pair.to]),
                    job.condition_of_paths(true))
      .timeout;
}

/// Without ACKs, for so much more time.
bool Network::keeps_sending(const Transfer& transfer, Time now, Time more) const {
  const NicProfile& nic = *experiment_.jobs[transfer.job].nics[transfer.legs.front().pair.from];
  return transfer.legs.size() == 1 && !nic.algorithm->needs().feedback && !nic.settings.window &&
         transfer.backlog_at(now) > transfer.line * picoseconds_in(more);
}

/// A sender that was still sending hears of its loss as soon as a packet gets through. Any other waits for
/// its timeout.
void Network::resume_or_wait(Transfer& transfer, Time now) {
  route(transfer);
  if (transfer.is_broken) return broken_.push_back(&transfer);
  const Job& job = experiment_.jobs[transfer.job];
  const QueuePair pair = transfer.legs.front().pair;
  const NicProfile& nic = *job.nics[pair.from];
  const Time outage = now - transfer.broken_since;
  const Time timeout = timeout_of(transfer);
  const std::int64_t timeouts = outage / timeout + 1;
  if (timeouts > nic.settings.retry_limit && !nic.settings.transport->has_sacks)
    throw Refusal(fmt::format("{} has no way to {} for {}, and its queue pair may fail",
                              experiment_.topology.name_of(job.hosts[pair.from]),
                              experiment_.topology.name_of(job.hosts[pair.to]), approximate_time(outage)));
  const Time resumes =
      keeps_sending(transfer, now, outage) ? now : transfer.broken_since + timeouts * timeout;
  // When it resumes is in doubt if a window may not have closed, or if it repairs its losses one by one.
  if (transfer.is_spread || nic.settings.transport->has_sacks) {
    transfer.harmed += resumes - transfer.broken_since;
  } else if (picoseconds_in(outage) < kBrief * transfer.round_trip()) {
    transfer.harmed += resumes - now;
  }
  resuming_.emplace(resumes, &transfer);
}

void Network::take_rates(Time now) {
  constexpr std::size_t kFew = 16;
  constexpr double kMany = 128;
  constexpr double kMostGathered = 0.04;
  const std::span<const FlowId> solved = solver_.solved_flows();
  double ends_each_picosecond = 0;
  for (const FlowId flow : solved) {
    Transfer& transfer = *running_[flow];
    ends_each_picosecond += solver_.rate(flow) / transfer.works.front().bytes;
    if (!std::exchange(transfer.is_new, false)) {
      if (solver_.rate(flow) == transfer.rate) continue;
      catch_up(transfer, now);
    }
    transfer.rate = solver_.rate(flow);
    plan_end(transfer, now);
    load_answers(transfer);
  }
  const auto count = static_cast<double>(solved.size());
  if (solved.size() > kFew && ends_each_picosecond > 0)
    next_solve_ = later(next_solve_, now + picoseconds(kMostGathered * std::min(count / kMany, 1.0) * count /
                                                       ends_each_picosecond));
}

void Network::settle(Time now) {
  // Priorities, answers and controllers each change capacities by the rates, and mostly agree at once.
  constexpr int kMostRounds = 24;
  ports_.refresh();
  if (now < next_solve_) return;
  next_solve_ = now;
  for (int round = 1; solver_.has_changes(); ++round) {
    solver_.solve();
    take_rates(now);
    if (round == kMostRounds) return;
    for (const ResourceId resource : solver_.touched_resources()) {
      if (ports_.lane_count() > 1) ports_.make_stale(ports_.slot_of(resource));
      if (regulator_ != nullptr && !ports_.of(resource).is_nic) touched_.push_back(ports_.slot_of(resource));
    }
    ports_.refresh();
    if (solver_.has_changes()) continue;
    for (const PortSlot slot : touched_) regulator_->review(slot, now);
    touched_.clear();
    ports_.refresh();
  }
}

void Network::stop(Time now) {
  for (Transfer& transfer : transfers_) {
    if (transfer.works.empty()) continue;
    catch_up(transfer, now);
    transfer.last = now;
    transfer.active += now;
  }
  for (Transfer* const transfer : std::exchange(unbooked_, {})) book(*transfer);
}

}  // namespace sluice::flow

#pragma once

#include <optional>

#include "core/prefetch.hpp"
#include "core/random.hpp"
#include "wire/credits.hpp"
#include "wire/format/pfc.hpp"
#include "wire/frame_queue.hpp"
#include "wire/port/link_change.hpp"
#include "wire/port/pause_sender.hpp"
#include "wire/port/port_record.hpp"
#include "wire/port/scheduler.hpp"
#include "wire/port/shaper.hpp"
#include "wire/timed_frame.hpp"

namespace sluice {

/// The sending end of a cable, in a switch or a NIC: eight queues, their scheduler, serialisation at the
/// link's rate, and both halves of PFC or of credits. Its owner calls it in time order and decides what is
/// queued.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its members are laid out by cache line
class alignas(kCacheLine) EgressPort {
 public:
  struct Config {
    PortId id;
    Rate rate;
    double loss;
    RandomStream loss_draws;
    CreditPlan credits{};
    std::optional<Time> retry_after{};       ///< with link-level retry: the cable's round trip
    LinkLayer layer = LinkLayer::kEthernet;  ///< InfiniBand needs credits
  };

  EgressPort(const Config& config, const SchedulerSettings& scheduler, Bytes largest_frame);

  [[nodiscard]] PortId id() const { return id_; }
  [[nodiscard]] Rate rate() const { return rate_; }
  [[nodiscard]] LinkLayer layer() const { return layer_; }
  [[nodiscard]] bool is_up() const { return up_; }
  [[nodiscard]] PortCounters& counters() { return counters_; }
  [[nodiscard]] const PortCounters& counters() const { return counters_; }

  /// All that frames of those priorities will touch, apart from their places in the queues.
  void prefetch(PriorityMask priorities) const {
    prefetch_lines(&free_at_);
    for_each_priority(priorities, [this](Priority priority) {
      prefetch_lines(&counters_.sent[priority]);
      prefetch_lines(&queues_[priority]);
    });
  }
  /// Those places. It waits for prefetch().
  void prefetch_queues(PriorityMask priorities) const {
    for_each_priority(priorities, [this](Priority priority) { queues_[priority].prefetch(); });
  }

  // Queues.

  [[nodiscard]] PriorityMask backlogged() const { return backlogged_; }
  [[nodiscard]] const FrameQueue& queue(Priority priority) const { return queues_[priority]; }

  void enqueue(QueuedFrame frame, Priority priority) {
    queues_[priority].push(std::move(frame));
    backlogged_ |= mask_of(priority);
  }
  void enqueue(Frame frame, Priority priority) {
    const Bytes size = frame.size();
    enqueue({std::move(frame), size, 0}, priority);
  }

  QueuedFrame dequeue(Priority priority) {
    QueuedFrame frame = queues_[priority].pop();
    // A branch would be a coin toss.
    backlogged_ &= ~(static_cast<PriorityMask>(queues_[priority].empty()) << priority);
    return frame;
  }

  // Sending.

  /// Whether a frame could skip the queues without overtaking or delaying anything.
  [[nodiscard]] bool is_idle(Priority priority, Time now) const {
    return backlogged_ == 0 && open_at(priority) <= now && control_due_at_ == kNever;
  }

  /// When the port could next start a frame of this priority.
  [[nodiscard]] Time open_at(Priority priority) const {
    return all_open_at_ <= free_at_ ? free_at_ : later(free_at_, closed_until_[priority]);
  }

  /// Whether it just sends frame after frame from then on: nothing pauses, shapes or loses them, and it owes
  /// no control frame.
  [[nodiscard]] bool runs_freely(Time from) const {
    return is_plain_ && control_due_at_ == kNever && all_open_at_ <= from && !has_frame_due(from);
  }
  // These three are for a port with no closed priority. They take no branch, which would be a coin toss.
  /// Of a queued frame; or, without any, of one that is ready then.
  [[nodiscard]] Time next_start(Time ready = kNever) const {
    return later(free_at_, ready * static_cast<int>(backlogged_ == 0));
  }
  [[nodiscard]] bool has_frame_due(Time before) const {
    return free_at_ < before * static_cast<int>(backlogged_ != 0);
  }
  /// Once it has sent all that was due before `now`. With a backlog, it is then busy until `now` at least.
  [[nodiscard]] bool is_free(Time now) const { return free_at_ + Time{backlogged_} <= now; }

  [[nodiscard]] Time free_at() const { return free_at_; }

  /// When it can next send a queued frame or a control frame. That may be in the past, or kNever.
  [[nodiscard]] Time next_departure() const {
    if (all_open_at_ <= free_at_) return next_start(control_due_at_);
    Time time = control_due_at_;
    for_each_priority(backlogged_, [&](Priority priority) { time = earlier(time, closed_until_[priority]); });
    return later(time, free_at_);
  }

  /// Which of the priorities that are `waiting` sends next. Some must be open.
  template <class HeadCost>
  Priority pick(PriorityMask waiting, Time now, HeadCost head_cost) {
    if (const PriorityMask first = first_in_line(waiting); first != 0 && all_open_at_ <= now) [[likely]] {
      return highest_of(first);
    }
    return (waiting & (waiting - 1)) == 0 ? highest_of(waiting) : pick_among_several(waiting, now, head_cost);
  }

  template <class HeadCost>
  [[gnu::noinline]] Priority pick_among_several(PriorityMask waiting, Time now, HeadCost head_cost) {
    PriorityMask ready = waiting;
    if (all_open_at_ > now) {
      for_each_priority(waiting, [&](Priority priority) {
        if (closed_until_[priority] > now) ready &= ~mask_of(priority);
      });
    }
    if (const std::optional<Priority> owed = shaper_ ? shaper_->most_owed(ready, now) : std::nullopt)
      return *owed;
    return scheduler_.pick(ready, waiting, head_cost);
  }

  /// What pick() would say, if that does not depend on which of the `others` are waiting beside its queues.
  [[nodiscard]] std::optional<Priority> strict_ahead_of(PriorityMask others, Time now) const {
    const PriorityMask strict = backlogged_ & strict_;
    if (strict <= (others & strict_) || all_open_at_ > now) return std::nullopt;
    return highest_of(strict);
  }

  /// pick(), of priorities that have frames in its queues.
  Priority pick_queued(PriorityMask waiting, Time now) {
    return pick(waiting, now, [this](Priority each) { return wire_bytes(queues_[each].head_size()); });
  }
  /// Of all that have, at a port that runs freely.
  Priority pick_freely(Time now) {
    const PriorityMask first = first_in_line(backlogged_);
    return first != 0 ? highest_of(first) : pick_queued(backlogged_, now);
  }
  void set_scheduler(const SchedulerSettings& settings, Bytes largest_frame);

  /// Starts to serialise the frame. The port must be free.
  void transmit(Frame frame, Bytes size, Priority priority, Time now, Departures& departures) {
    count_and_occupy(size, priority, now);
    if (!is_plain_ && !charge_and_survive(priority, size, now)) [[unlikely]] {
      return;
    }
    append(departures, {free_at_, std::move(frame), id_});
  }

  /// It is up, loses nothing, and has no shaper and no credits. The next two calls need that.
  [[nodiscard]] bool is_plain() const { return is_plain_; }
  void transmit_plainly(Frame frame, Bytes size, Priority priority, Time now, Departures& departures) {
    count_and_occupy(size, priority, now);
    append(departures, {free_at_, std::move(frame), id_});
  }
  /// For a run of frames that its owner has put among the departures itself.
  void count_run(std::int64_t frames, Bytes size, Priority priority, Time last_ends_at) {
    counters_.sent[priority].frames += frames;
    counters_.sent[priority].bytes += frames * size;
    counters_.busy += frames * rate_.time_for_frame(wire_bytes(size));
    free_at_ = last_ends_at;
  }

  [[nodiscard]] Time last_frame_ends_at() const {
    return free_at_ == kNever ? free_when_unblocked_ : free_at_;
  }
  /// Up to `now`, or to the end of the frame that it is sending.
  [[nodiscard]] Time time_idle(Time now) const { return later(now, last_frame_ends_at()) - counters_.busy; }

  /// While a device's transmit ring is full, the port starts no frame.
  void set_blocked(bool blocked, Time now);
  /// For how long the priority has been paused, or the port blocked, or both.
  [[nodiscard]] Time time_held_back(Priority priority, Time now) const {
    return pauses_.time_paused(now, priority) + (blocks_ ? time_only_blocked(priority, now) : Time{});
  }

  /// A link that is down goes on draining its queues, and counts each frame as a drop.
  void change_link(const LinkChange& change, Time now);

  // What its peer holds back, by a pause or for want of credit.

  /// Obeys a MAC control frame, or counts it as malformed.
  void obey(const Frame& mac_control, Time now);

  [[nodiscard]] const PauseTimes& pauses() const { return pauses_; }
  /// By its peer or its shaper.
  [[nodiscard]] bool has_closed_priority(Time now) const { return all_open_at_ > now; }
  /// The priorities that are paused, and have been without a break since then.
  [[nodiscard]] PriorityMask paused_since(Time since, Time now) const;
  /// At the start: the priorities for which it has PFC.
  void obey_only(PriorityMask priorities) { ignored_ = ~priorities; }
  /// Holds the priority until then as a pause would, in place of any earlier hold. Its peer's pauses go on
  /// beside that.
  void hold_until(Priority priority, Time until, Time now);
  [[nodiscard]] bool is_held(Priority priority, Time now) const {
    return holds_ && holds_->until[priority] > now;
  }
  /// Pauses of this priority have no effect while it is ignored.
  void ignore_pauses(Priority priority, bool ignored, Time now);

  /// Time that the live clock skipped does not count towards a pause, since no refresh could be sent in it.
  void extend_pauses(Time skipped_from, Time skipped_until);
  /// Of that time, what the priority could otherwise have used.
  [[nodiscard]] Time time_skipped(Priority priority) const { return time_skipped_[priority]; }

  // Pauses and credit reports that it sends. They go ahead of all queues.

  /// It is refreshed at half its time.
  void pause_peer(Priority priority, Time now) { set_pausing_peer(pausing_peer() | mask_of(priority), now); }
  void resume_peer(Priority priority, Time now) {
    set_pausing_peer(pausing_peer() & ~mask_of(priority), now);
  }
  [[nodiscard]] PriorityMask pausing_peer() const { return pause_sender_.paused(); }

  [[nodiscard]] bool has_credits() const { return credits_ != nullptr; }
  /// Calls `change` with the port's Credits.
  template <class Change>
  void change_credits(Change change) {
    change(*credits_);
    control_due_at_ = earlier(pause_due_at_, credits_->report_due_at());
  }
  [[nodiscard]] bool holds_peer_back(Priority priority) const {
    return credits_ && credits_->grants() ? credits_->is_full(priority) : contains(pausing_peer(), priority);
  }

  [[nodiscard]] Time control_due_at() const { return control_due_at_; }
  void transmit_control(FramePools& pools, const MacAddress& source, int quanta, Time now,
                        Departures& departures);

  // On a real cable, whose far end goes by the wall clock and by the cable's own rate.

  /// It then makes no PFC frames. The caller does, from pausing_peer().
  void leave_pauses_to_cable() { sends_pauses_ = false; }
  /// For the pauses that it obeys from now on. The node's time is `lag` behind the wall clock.
  void time_pauses_by(std::optional<Rate> cable_rate, Time lag) {
    cable_rate_ = cable_rate;
    lag_ = lag;
  }

  [[nodiscard]] PortRecord record() const {
    return {rate_, up_, has_credits(), counters_, pauses_, pause_spans_};
  }

 private:
  struct Holds {
    PerPriority<Time> until;
    PerPriority<Time> peers_until;
  };

  struct Blocks {
    PerPriority<Time> while_not_paused;  // of those that have ended
    PerPriority<Time> paused_before_last;
  };

  /// The strict ones among them, or the only one. None if the scheduler must decide. It takes no branch.
  [[nodiscard]] PriorityMask first_in_line(PriorityMask waiting) const {
    return waiting & (strict_ | -static_cast<PriorityMask>((waiting & (waiting - 1)) == 0));
  }
  [[nodiscard]] Time time_only_blocked(Priority priority, Time now) const;
  [[nodiscard]] Time time_of_quanta(int quanta) const {
    return pause_duration(quanta, cable_rate_.value_or(rate_));
  }

  void occupy(Bytes size, Time now) {
    const Time duration = rate_.time_for_frame(wire_bytes(size));
    free_at_ = now + duration;
    counters_.busy += duration;
  }

  void count_and_occupy(Bytes size, Priority priority, Time now) {
    ++counters_.sent[priority].frames;
    counters_.sent[priority].bytes += size;
    occupy(size, now);
  }

  /// Makes the frame that has just occupied the link take as long as so many bytes.
  void retime(Bytes size, Bytes on_wire);
  void set_pause_due(Time at);
  bool charge_and_survive(Priority priority, Bytes size, Time now);
  bool loses_frame(Bytes size);
  void set_pausing_peer(PriorityMask paused, Time now);
  void obey(const Pfc& pfc, Time now);
  void follow_credits(Priority lane, Time now);
  void set_peers_pause(Priority priority, Time until, Time now);
  void set_pause(Priority priority, Time until, Time now);
  void set_gate(Priority priority);
  void review_plainness() { is_plain_ = up_ && loss_ == 0 && !credits_ && !shaper_; }

  // What every frame touches comes first.
  Time free_at_{};  // kNever while blocked
  Time control_due_at_ = kNever;
  Time all_open_at_{};  // the latest of closed_until_
  Rate rate_;
  PriorityMask backlogged_ = 0;
  PriorityMask strict_ = 0;  // the scheduler's, unless a shaper can overrule it
  PortId id_;
  bool is_plain_ = true;
  bool up_ = true;
  PortCounters counters_;
  alignas(kCacheLine) PerPriority<FrameQueue> queues_;
  PerPriority<Time> closed_until_{};  // by the peer or the shaper
  Scheduler scheduler_;
  std::unique_ptr<Shaper> shaper_;
  std::unique_ptr<Credits> credits_;

  double loss_;
  RandomStream loss_draws_;
  std::optional<Time> retry_after_;
  std::optional<Rate> cable_rate_;
  Time lag_{};

  Time free_when_unblocked_{};
  PauseTimes pauses_;
  Spans pause_spans_{256};
  std::unique_ptr<Holds> holds_;  // once there has been one
  PriorityMask ignored_ = 0;
  bool sends_pauses_ = true;
  bool has_given_up_ = false;  // on retries, until a frame gets through
  LinkLayer layer_;
  PauseSender pause_sender_;
  Time pause_due_at_ = kNever;
  std::unique_ptr<Blocks> blocks_;  // once there has been one
  PerPriority<Time> time_skipped_{};
};

}  // namespace sluice

#pragma once

#include <optional>

#include "core/random.hpp"
#include "core/time_series.hpp"
#include "wire/frame_queue.hpp"
#include "wire/pfc.hpp"
#include "wire/port_counters.hpp"
#include "wire/scheduler.hpp"
#include "wire/timed_frame.hpp"

namespace sluice {

/// What a link event does. Whatever is absent stays as it is.
struct LinkChange {
  std::optional<bool> up{};
  std::optional<Rate> rate{};
  std::optional<double> loss{};
};

/// The sending end of a cable, in a switch or a NIC: eight queues, their scheduler, serialisation at the
/// link's rate, and both halves of PFC. Its owner calls it in time order and decides what is queued.
class EgressPort {
 public:
  struct Config {
    PortId id;
    Rate rate;
    double loss;
    RandomStream loss_draws;
    std::optional<Rate> physical_rate{};  ///< of a real NIC, whose peer counts pause quanta at that rate
  };

  EgressPort(const Config& config, const SchedulerSettings& scheduler, Bytes largest_frame)
      : rate_(config.rate),
        id_(config.id),
        faulty_(config.loss > 0),
        scheduler_(scheduler, wire_bytes(largest_frame)),
        loss_(config.loss),
        loss_draws_(config.loss_draws),
        physical_rate_(config.physical_rate) {}

  [[nodiscard]] Rate rate() const { return rate_; }
  [[nodiscard]] bool is_up() const { return up_; }
  [[nodiscard]] PortCounters& counters() { return counters_; }
  [[nodiscard]] const PortCounters& counters() const { return counters_; }

  // Queues.

  [[nodiscard]] PriorityMask backlogged() const { return backlogged_; }
  [[nodiscard]] const FrameQueue& queue(Priority priority) const { return queues_[priority]; }

  void enqueue(Frame frame, Priority priority, PortId ingress = 0) {
    queues_[priority].push(std::move(frame), ingress);
    backlogged_ |= mask_of(priority);
  }

  QueuedFrame dequeue(Priority priority) {
    QueuedFrame frame = queues_[priority].pop();
    backlogged_ &=
        ~(static_cast<PriorityMask>(queues_[priority].empty()) << priority);  // a branch would be a coin toss
    return frame;
  }

  // Sending.

  /// Whether a frame could skip the queues without overtaking or delaying anything.
  [[nodiscard]] bool is_idle(Priority priority, Time now) const {
    return backlogged_ == 0 && later(free_at_, paused_until_[priority]) <= now && pfc_due_at_ == kNever;
  }

  /// When the port could next start a frame of this priority.
  [[nodiscard]] Time open_at(Priority priority) const { return later(free_at_, paused_until_[priority]); }

  /// When it can next send a queued frame or a PFC frame. That may be in the past, or kNever.
  [[nodiscard]] Time next_departure() const {
    if (all_pauses_end_ <= free_at_) return later(free_at_, pfc_due_at_ * static_cast<int>(backlogged_ == 0));
    Time time = pfc_due_at_;
    for_each_priority(backlogged_, [&](Priority priority) { time = earlier(time, paused_until_[priority]); });
    return later(time, free_at_);
  }

  /// Of the priorities that are `waiting` to send, those that no pause holds.
  [[nodiscard]] PriorityMask unpaused(PriorityMask waiting, Time now) const {
    if (all_pauses_end_ <= now) return waiting;
    PriorityMask ready = 0;
    for_each_priority(waiting, [&](Priority priority) {
      if (paused_until_[priority] <= now) ready |= mask_of(priority);
    });
    return ready;
  }

  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }

  /// Starts to serialise the frame. The port must be free.
  void transmit(Frame frame, Bytes size, Priority priority, Time now, Departures& departures) {
    ++counters_.sent[priority].frames;
    counters_.sent[priority].bytes += size;
    serialise(std::move(frame), size, now, departures);
  }

  /// Up to `now`, or to the end of the frame that it is sending.
  [[nodiscard]] Time time_idle(Time now) const {
    return later(now, free_at_ == kNever ? free_when_unblocked_ : free_at_) - counters_.busy;
  }

  /// While a device's transmit ring is full, the port starts no frame.
  void set_blocked(bool blocked, Time now);

  /// A link that is down goes on draining its queues, and counts each frame as a drop.
  void change_link(const LinkChange& change, Time now);

  // Pauses that it receives.

  /// Obeys a MAC control frame, or counts it as malformed.
  void obey(const Frame& mac_control, Time now);

  /// Time that the live clock skipped does not count towards a pause, since no refresh could be sent in it.
  void extend_pauses(Time skipped_from, Time skipped_until);

  /// Summed over the priorities, up to `now`.
  [[nodiscard]] Time time_paused(Time now) const;
  [[nodiscard]] Time time_paused(Time now, Priority priority) const {
    return pause_totals_[priority] - later(paused_until_[priority] - now, {});
  }
  /// When any priority was.
  [[nodiscard]] const Spans& pause_spans() const { return pause_spans_; }

  // Pauses that it sends. They go ahead of all queues, and are refreshed at half their time.

  void pause_peer(Priority priority, Time now);
  void resume_peer(Priority priority, Time now);
  [[nodiscard]] PriorityMask pausing_peer() const { return pausing_peer_; }
  [[nodiscard]] bool pfc_is_due(Time now) const { return pfc_due_at_ <= now; }
  void transmit_pfc(FramePools& pools, const MacAddress& source, int quanta, Time now,
                    Departures& departures);

 private:
  void serialise(Frame frame, Bytes size, Time now, Departures& departures) {
    const Time duration = rate_.time_for_frame(wire_bytes(size));
    free_at_ = now + duration;
    counters_.busy += duration;
    if (faulty_ && loses_frame()) [[unlikely]] {
      return;
    }
    departures.emplace_back(free_at_, std::move(frame), id_);
  }

  bool loses_frame();
  void set_pause(Priority priority, Time until, Time now);

  // What every frame touches comes first.
  Time free_at_{};  // kNever while blocked
  Time pfc_due_at_ = kNever;
  Time all_pauses_end_{};  // the latest of paused_until_
  Rate rate_;
  PriorityMask backlogged_ = 0;
  PortId id_;
  bool faulty_;  // down or lossy
  bool up_ = true;
  PerPriority<Time> paused_until_{};
  PortCounters counters_;
  PerPriority<FrameQueue> queues_;
  Scheduler scheduler_;

  double loss_;
  RandomStream loss_draws_;
  std::optional<Rate> physical_rate_;
  Time free_when_unblocked_{};
  PerPriority<Time> pause_totals_{};  // including what is still to run
  Spans pause_spans_{256};
  PriorityMask pausing_peer_ = 0;
  PriorityMask resuming_peer_ = 0;
  Time peer_pause_ends_ = kNever;
  Time last_pfc_at_{};
};

}  // namespace sluice

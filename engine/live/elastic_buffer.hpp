#pragma once

#include <optional>

#include "core/fifo.hpp"
#include "wire/format/priority.hpp"
#include "wire/node.hpp"

namespace sluice {

/// The slack between a live port and its node, outside the modelled buffer.
///
/// A frame that is on time passes untouched. After a stall, frames come late and all at once, and from a
/// sender that has not yet seen the node's pause. The elastic buffer then stands in for an ideal sender: it
/// spaces them at the link's rate and obeys the pause, so that the node's thresholds and headroom mean what
/// they do on the virtual clock.
class ElasticBuffer {
 public:
  struct Config {
    Rate top_rate;
    Time delay;  ///< from the sender to the node
    Bytes largest_frame;
    Classifier classifier;  ///< the node's
  };

  explicit ElasticBuffer(const Config& config) : config_(config) {}
  ElasticBuffer(const ElasticBuffer&) = delete;
  ElasticBuffer& operator=(const ElasticBuffer&) = delete;
  ~ElasticBuffer();

  [[nodiscard]] std::size_t size() const { return waiting_.size() + held_count_; }
  /// At most, unless it is paused.
  [[nodiscard]] Time time_to_drain() const {
    return config_.top_rate.time_for(static_cast<Bytes>(size()) * wire_bytes(config_.largest_frame));
  }
  /// Then release() has nothing to do.
  [[nodiscard]] bool is_idle() const { return size() == 0 && changes_.empty(); }

  /// For a sender that does not know when its link is slowed.
  void set_rate(Rate rate) { config_.top_rate = rate; }

  /// Their times are when they should arrive.
  void add(std::span<const TimedFrame> frames) { waiting_.push(frames); }

  /// Puts all that waits in a queue for its priority, so that the two below know of it.
  void sort_by_priority();
  [[nodiscard]] PriorityMask priorities_over(std::size_t frames) const;
  /// Frees the newest frames of those priorities, beyond so many of each. Says how many.
  std::int64_t shed(PriorityMask priorities, std::size_t most);
  /// Likewise of whichever priority has the most, until so many are left in all.
  std::int64_t shed_longest(std::size_t most);

  /// The node has sent a PFC frame, which reaches the sender at `at` and leaves these priorities paused. Here
  /// they stay so until the next one, since a stall can make the refresh late.
  void note_pauses(PriorityMask paused, Time at) {
    changes_.push({at + config_.delay, paused});
    last_noted_ = paused;
  }

  [[nodiscard]] PriorityMask last_noted() const { return last_noted_; }

  /// No pause has any bearing on it.
  [[nodiscard]] bool flows_freely() const { return closed_ == 0 && held_count_ == 0 && changes_.empty(); }

  /// Calls deliver(frame, at) for each frame that arrives within the window, in order. The frame still has
  /// the time that it was added with. The window must be no longer than the cable's round trip if the node
  /// can pause.
  template <class Deliver>
  void release(Window window, Deliver deliver) {
    if (!flows_freely()) [[unlikely]] {
      while (const std::optional<TimedFrame> frame = next_under_pause(window)) deliver(*frame, last_arrival_);
      return;
    }
    release_freely([&](std::span<TimedFrame> run) { return space_out(run, window, deliver); });
  }

  /// The same while it flows freely, and faster: deliver(run) gets many frames at once, with their new times.
  template <class Deliver>
  void release_runs(Window window, Deliver deliver) {
    release_freely([&](std::span<TimedFrame> run) {
      const std::size_t due = retime(run, window);
      if (due > 0) deliver(run.first(due));
      return due;
    });
  }

 private:
  struct PauseChange {
    Time from;  // when a frame's first bit would reach the node
    PriorityMask paused;
  };

  struct Candidate {
    Time at = kNever;
    Time start = kNever;
    Time came_at = kNever;
    std::optional<Priority> held{};  // or else it is the first that waits
  };

  [[nodiscard]] Time serialisation(const TimedFrame& frame) const {
    return config_.top_rate.time_for_frame(wire_bytes(frame.mbuf()->pkt_len));
  }

  /// take(run) says how many from the front of the run it has passed on.
  template <class Take>
  void release_freely(Take take) {
    while (!waiting_.empty()) {
      const std::span<TimedFrame> run = waiting_.front_run();
      const std::size_t taken = take(run);
      waiting_.skip(taken);
      if (taken < run.size()) return;
    }
  }

  /// Calls arrive(frame, at) for those that arrive within the window, and says how many they are.
  template <class Arrive>
  std::size_t space_out(std::span<TimedFrame> frames, Window window, Arrive arrive) {
    std::uint32_t size = frames.front().mbuf()->pkt_len;
    Time duration = serialisation(frames.front());
    Time last = later(last_arrival_, window.from - duration);
    TimedFrame* next = frames.data();
    const TimedFrame* const end = next + frames.size();
#pragma GCC unroll 2
    for (; next != end; ++next) {
      if (next->mbuf()->pkt_len != size) [[unlikely]] {
        size = next->mbuf()->pkt_len;
        duration = serialisation(*next);
      }
      const Time at = later(next->at(), last + duration);
      if (at >= window.until) break;
      arrive(*next, last = at);
    }
    if (next != frames.data()) last_arrival_ = last;
    return static_cast<std::size_t>(next - frames.data());
  }

  std::size_t retime(std::span<TimedFrame> frames, Window window);
  std::optional<TimedFrame> next_under_pause(Window window);
  [[nodiscard]] Candidate earliest_candidate(Window window) const;
  [[nodiscard]] Priority priority_of(std::span<const std::uint8_t> frame) const {
    return config_.classifier.classify(frame.data(), parse_layout(frame));
  }
  bool hold_if_paused();

  Config config_;
  Fifo<TimedFrame> waiting_;
  Time last_arrival_{};
  PriorityMask closed_ = 0;
  std::size_t held_count_ = 0;
  Fifo<PauseChange> changes_;
  PriorityMask last_noted_ = 0;
  PerPriority<Time> opened_at_{};
  PerPriority<Fifo<TimedFrame>> held_;
};

}  // namespace sluice

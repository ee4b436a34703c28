#pragma once

#include <optional>

#include "core/fifo.hpp"
#include "wire/node.hpp"

namespace sluice {

/// The slack between a live port and its node, outside the modelled buffer.
///
/// A frame that is on time passes untouched. After a stall, frames come late and all at once, and from a
/// sender that has not yet seen the node's pause. The intake then stands in for an ideal sender: it spaces
/// them at the link's rate and obeys the pause, so that the node's thresholds and headroom mean what they do
/// on the virtual clock.
class Intake {
 public:
  struct Config {
    Rate top_rate;
    Time delay;  ///< from the sender to the node
    Bytes largest_frame;
    Classifier classifier;  ///< the node's
  };

  struct Release {
    Time at;
    Time stamp;  ///< when it should have arrived
    Frame frame;
  };

  explicit Intake(const Config& config) : config_(config) {}

  [[nodiscard]] std::size_t size() const { return waiting_.size() + held_count_; }
  void add(Time stamp, Frame frame) { waiting_.push({stamp, std::move(frame)}); }

  /// The node has sent a PFC frame, which reaches the sender at `at`.
  void note_pause(const Pfc& pfc, Time at, Rate rate);

  /// The next frame that arrives within the window, if any.
  std::optional<Release> next(Window window) {
    if (closed_ != 0 || held_count_ > 0 || !changes_.empty()) [[unlikely]] {
      return next_under_pause(window);
    }
    if (waiting_.empty() || waiting_.front().stamp >= window.until) return std::nullopt;
    const Time at = arrival_of(waiting_.front().frame.size(), waiting_.front().stamp, window);
    if (at >= window.until) return std::nullopt;
    return release(waiting_, at);
  }

 private:
  struct Waiting {
    Time stamp;
    Frame frame;
  };

  /// Times here are those at which a frame's first bit would reach the node.
  struct PauseChange {
    Time from;
    Time until;
    Priority priority;
  };

  struct Candidate {
    Time at = kNever;
    Time start = kNever;
    std::optional<Priority> held{};  // or else it is the first that waits
  };

  [[nodiscard]] Time serialisation(Bytes size) const {
    return config_.top_rate.time_for_frame(wire_bytes(size));
  }

  [[nodiscard]] Time arrival_of(Bytes size, Time earliest, Window window) const {
    return std::max({earliest, last_arrival_ + serialisation(size), window.from});
  }

  Release release(Fifo<Waiting>& queue, Time at) {
    Waiting first = queue.pop();
    last_arrival_ = at;
    return {at, first.stamp, std::move(first.frame)};
  }

  std::optional<Release> next_under_pause(Window window);
  [[nodiscard]] Candidate earliest_candidate(Window window) const;
  bool hold_if_paused(Time start);

  Config config_;
  Fifo<Waiting> waiting_;
  Time last_arrival_{};
  PriorityMask closed_ = 0;
  std::size_t held_count_ = 0;
  Fifo<PauseChange> changes_;
  PerPriority<Time> closed_until_{};
  PerPriority<Fifo<Waiting>> held_;
};

}  // namespace sluice

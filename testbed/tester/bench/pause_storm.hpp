#pragma once

#include "testbed/tester/bench/bench.hpp"
#include "wire/pfc_frame.hpp"

namespace sluice::tester {

/// Pauses that are refreshed long before they run out. It knows when the tester was too late for that.
class PauseStorm {
 public:
  /// In place of some priorities: IEEE 802.3x's pause of the whole link.
  static constexpr PriorityMask kWholeLink = ~PriorityMask{0};

  explicit PauseStorm(const Cable& cable)
      : source_(cable.address.mac),
        duration_(pause_duration(kMostQuanta, cable.own_rate.value_or(cable.port.rate))),
        // The device at the end of a virtual cable may count faster than the scenario says.
        period_(earlier(duration_ / 8, cable.is_real ? 100us : kNever)) {}

  void start(PriorityMask priorities) {
    priorities_ = priorities;
    is_on_ = true;
    due_ = longest_gap_ = {};
    held_since_ = kNever;
  }
  /// A few more frames lift the pause. If a cable lost the only one, the held frames would pass for dropped.
  void stop() {
    if (std::exchange(is_on_, false)) std::tie(due_, resumptions_left_) = std::pair(Time{}, 3);
  }

  [[nodiscard]] bool is_on() const { return is_on_; }
  [[nodiscard]] Time due() const { return due_; }
  /// The next frame, which leaves at that time.
  Frame take(FramePools& pools, Time now) {
    if (held_since_ != kNever) longest_gap_ = later(longest_gap_, now - last_at_);
    if (held_since_ == kNever || now > held_until()) held_since_ = now;
    last_at_ = now;
    if (is_on_) {
      due_ = now + period_;
    } else if (--resumptions_left_ == 0) {
      due_ = kNever;
    }

    const std::uint16_t quanta = is_on_ ? kMostQuanta : 0;
    Pfc pfc{.enabled = priorities_ & 0xFFU};
    for_each_priority(pfc.enabled, [&](Priority priority) { pfc.quanta[priority] = quanta; });
    Frame frame = build_pfc(pools, source_, pfc);
    if (priorities_ == kWholeLink) write_global_pause(frame.stored(), source_, quanta);
    return frame;
  }

  /// Whether it has surely been in force throughout that time.
  [[nodiscard]] bool has_held(Window time) const {
    return is_on_ && held_since_ <= time.from && time.until <= held_until();
  }
  /// Between two of its frames since it started, or since the last.
  [[nodiscard]] Time longest_gap(Time now) const {
    return later(longest_gap_, is_on_ ? now - last_at_ : Time{});
  }
  [[nodiscard]] Time duration() const { return duration_; }

 private:
  /// With a margin for the frame's way to the wire.
  [[nodiscard]] Time held_until() const { return last_at_ + duration_ * 3 / 4; }

  MacAddress source_;
  Time duration_;
  Time period_;
  PriorityMask priorities_ = 0;
  bool is_on_ = false;
  int resumptions_left_ = 0;
  Time due_ = kNever;
  Time last_at_{};
  Time held_since_ = kNever;
  Time longest_gap_{};
};

}  // namespace sluice::tester

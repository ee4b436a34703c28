#pragma once

#include <algorithm>
#include <memory>

#include "cc/controller.hpp"
#include "core/prefetch.hpp"
#include "traffic-gen/setup/nic_settings.hpp"
#include "traffic-gen/workload/messaging.hpp"

namespace sluice {

/// Turns a controller's rate into send times. All calls to the controller go through it.
class Pacer {
 public:
  Pacer(const NicProfile& profile, const FlowContext& flow);

  [[nodiscard]] std::vector<double> trace(Time now) const { return controller_->trace(now); }
  [[nodiscard]] Rate rate() const { return rate_; }
  [[nodiscard]] Bytes total_sent() const { return total_sent_; }
  [[nodiscard]] Time next_send() const { return next_send_; }
  [[nodiscard]] Bytes window() const { return window_; }
  [[nodiscard]] bool is_slowed() const { return rate_ < line_rate_; }
  [[nodiscard]] Rate line_rate() const { return line_rate_; }
  /// Or else the controller's is the smaller.
  [[nodiscard]] bool window_is_the_setting() const { return settings_.window == window_; }
  [[nodiscard]] const Decision& decision() const { return decision_; }

  void prefetch() const { prefetch_lines(controller_.get(), 4); }

  /// When frames of one size may leave. A copy of it can stay in registers during a run of them.
  struct Cadence {
    Time credit;  ///< lets a flow keep its rate when its turn falls inside someone else's frame
    Time gap;
    Time next_send;

    void step(Time now) { next_send = later(next_send, now - credit) + gap; }
  };

  [[nodiscard]] Cadence cadence(Time now, Bytes on_wire) const {
    if (decision().rigid_pacing) return {{}, rate_.time_for_frame(on_wire), now};
    return {line_rate_.time_for_frame(on_wire), rate_.time_for_frame(on_wire), next_send_};
  }

  [[nodiscard]] std::int64_t frames_before_waking(Bytes on_wire) const {
    return (decision().wake_after_bytes - total_sent_ - 1) / on_wire;
  }

  /// After so many steps of the cadence, none of which wakes the controller.
  void count_run(const Cadence& cadence, std::int64_t frames, Bytes on_wire) {
    next_send_ = cadence.next_send;
    slot_start_ = next_send_ - cadence.gap;
    slot_bytes_ = on_wire;
    total_sent_ += frames * on_wire;
  }

  void on_sent(Time now, Bytes on_wire) {
    Cadence one = cadence(now, on_wire);
    one.step(now);
    count_run(one, 1, on_wire);
    if (total_sent_ >= decision().wake_after_bytes) {
      controller_->on_bytes_sent(now, total_sent_);
      follow_decision(now);
    }
  }

  void hold_until(Time time) { slot_start_ = next_send_ = later(next_send_, time); }

  void on_ack(Time now, const Ack& ack) {
    controller_->on_ack(now, ack);
    follow_decision(now);
  }

  void set_line_rate(Time now, Rate rate) {
    line_rate_ = rate;
    decision_.rate_bps = 0;  // so that it is clamped anew
    controller_->set_line_rate(rate);
    follow_decision(now);
  }

  void on_cnp(Time now) {
    controller_->on_cnp(now, total_sent_);
    follow_decision(now);
  }

  void on_loss(Time now, const Loss& loss) { tell(&Controller::on_loss, now, loss); }

  /// For the events that are rare, or that few controllers have.
  template <class... Parameters, class... Arguments>
  void tell(void (Controller::*event)(Time, Parameters...), Time now, Arguments&&... arguments) {
    (*controller_.*event)(now, std::forward<Arguments>(arguments)...);
    follow_decision(now);
  }
  Entropy choose_path(Time now, PortId plane);
  void follow_settings(Time now);
  [[noreturn]] void refuse_decision(const std::string& fault) const;

  void on_timer(Time now) {
    controller_->on_timer(now);
    if (controller_->decision().wake_at <= now) refuse_decision("left its timer in the past");
    follow_decision(now);
  }

 private:
  void refuse_bad_figures() const;

  void follow_decision(Time now) {
    const double old_rate = decision_.rate_bps;
    decision_ = controller_->decision();
    if (!(decision_.rate_bps > 0 && decision_.window_bytes > 0)) refuse_bad_figures();
    decision_.wake_at = later(decision_.wake_at, now);
    auto largest_window = static_cast<double>(settings_.window.value_or(kLargestMessage));
    if (settings_.window_follows_rate)
      largest_window *= std::min(decision_.rate_bps / line_rate_.as_double(), 1.0);
    window_ = static_cast<Bytes>(std::min(largest_window, decision_.window_bytes));
    if (decision_.rate_bps == old_rate) return;
    rate_ = Rate::bps(static_cast<std::int64_t>(
        std::clamp<double>(decision_.rate_bps, Rate::kSlowestBps, line_rate_.as_double())));
    // Without this, a flow that was cut to 1 Mb/s would sit out its 33 ms however its rate had recovered.
    if (!decision().rigid_pacing)
      next_send_ = earlier(next_send_, slot_start_ + rate_.time_for_frame(slot_bytes_));
  }

  std::unique_ptr<Controller> controller_;
  const NicSettings& settings_;
  Rate line_rate_;
  Rate rate_;

  Bytes window_ = 0;
  Decision decision_{.rate_bps = 0};  // a copy, close at hand
  Time next_send_{};
  Time slot_start_{};  // of the last packet
  Bytes slot_bytes_ = 0;
  Bytes total_sent_ = 0;
};

}  // namespace sluice

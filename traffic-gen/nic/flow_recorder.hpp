#pragma once

#include "traffic-gen/records/flow_record.hpp"

namespace sluice {

/// Keeps a FlowRecord up to date. It is told only of changes, so it costs next to nothing for each packet.
class FlowRecorder {
 public:
  FlowRecorder(std::uint32_t local_qp, Plane plane) : record_{.local_qp = local_qp, .plane = plane} {}

  void begin_work(Time now) {
    record_.first = earlier(record_.first, now);
    working_since_ = now;
  }

  void end_work(Time now) {
    if (working_since_ == kNever) return;
    record_.active += later(now - std::exchange(working_since_, kNever), {});
    record_.last = now;
  }

  [[nodiscard]] bool has_work() const { return working_since_ != kNever; }

  void set_limit(Limit limit, Time now) {
    if (limit != limit_) change_limit(limit, now);
  }

  void note_move(Plane plane, Time now) { record_.moves.push_back({now, plane}); }

  /// A window that only a timeout could open was shut by the loss, and by nothing else. Returns for how long.
  Time note_timeout(Time length, bool is_shut, Time now) {
    if (!is_shut || limit_ == Limit::kNone) return {};
    const Time shut_for = earlier(length, now - limited_since_);
    limited_since_ += shut_for;
    change_limit(limit_, now);
    return shut_for;
  }

  [[nodiscard]] FlowRecord until(Time now, Bytes acknowledged) const {
    FlowRecorder closed = *this;
    closed.change_limit(Limit::kNone, now);
    closed.end_work(now);
    closed.record_.acknowledged = acknowledged;
    return closed.record_;
  }

 private:
  void change_limit(Limit limit, Time now) {
    if (limit_ != Limit::kNone)
      record_.limited[static_cast<std::size_t>(limit_)] += later(now - limited_since_, {});
    limited_since_ = now;
    limit_ = limit;
  }

  Limit limit_ = Limit::kNone;
  Time limited_since_{};
  Time working_since_ = kNever;
  FlowRecord record_;
};

}  // namespace sluice

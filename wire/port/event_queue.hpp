// Events that a node is told of before their time.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "wire/format/address.hpp"
#include "wire/port/link_change.hpp"

namespace sluice {

struct PortEvent {
  Time at;
  PortId port;
  LinkChange change;
  Time cause_at{};  ///< when the event began that this starts or ends
};

/// Rare events, such as PortEvents. Those at the same time keep their order.
template <class Event>
class EventQueue {
 public:
  explicit EventQueue(std::vector<Event> events = {}) : events_(std::move(events)) {
    std::ranges::stable_sort(events_, {}, &Event::at);
  }

  [[nodiscard]] Time next_due() const { return next_ < events_.size() ? events_[next_].at : kNever; }
  Event take() { return std::move(events_[next_++]); }

  /// Drops what is still to come of the events that begin at `time` or later.
  void call_off_from(Time time) {
    const auto due = events_.begin() + static_cast<std::ptrdiff_t>(next_);
    events_.erase(
        std::remove_if(due, events_.end(), [time](const Event& each) { return each.cause_at >= time; }),
        events_.end());
  }

  void insert(Event event) {
    events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_, 0)));
    events_.insert(std::ranges::upper_bound(events_, event.at, {}, &Event::at), std::move(event));
  }

 private:
  std::vector<Event> events_;
  std::size_t next_ = 0;
};

}  // namespace sluice

// Events that a node is told of before their time.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "wire/egress_port.hpp"

namespace sluice {

struct PortEvent {
  Time at;
  PortId port;
  LinkChange change;
};

/// Rare events, such as PortEvents. Those at the same time keep their order.
template <class Event>
class Timetable {
 public:
  explicit Timetable(std::vector<Event> events = {}) : events_(std::move(events)) {
    std::ranges::stable_sort(events_, {}, &Event::at);
  }

  [[nodiscard]] Time next_due() const { return next_ < events_.size() ? events_[next_].at : kNever; }
  Event take() { return std::move(events_[next_++]); }

  void insert(Event event) {
    events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_, 0)));
    events_.insert(std::ranges::upper_bound(events_, event.at, {}, &Event::at), std::move(event));
  }

 private:
  std::vector<Event> events_;
  std::size_t next_ = 0;
};

}  // namespace sluice

// The arithmetic behind a job's ideal time.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "traffic-gen/messaging.hpp"

namespace sluice {

/// What one message takes if it has the fabric to itself.
struct TransferCost {
  Time delivery;         ///< until the receiver has it all
  Time acknowledgement;  ///< from then until the sender knows
  Time propagation;      ///< the part of those two that is cable and pipeline
  // How long it occupies a link.
  Time at_sender;
  Time at_receiver;
  Time at_narrowest;
  bool is_inside = false;  ///< it stays in a server
};

using CostModel = std::function<TransferCost(Rank from, Rank to, Bytes size)>;

/// Far beyond any job that may run, and small enough that a few such times add up without overflow.
constexpr Time capped(Time time) { return earlier(time, kNever / 8); }
constexpr Time repeated(Time time, std::int64_t count) {
  return count == 0 || time < kNever / 8 / count ? time * count : kNever / 8;
}
constexpr Time scaled(Time time, double factor) {
  return Time{static_cast<std::int64_t>(
      std::min(static_cast<double>(time.count()) * factor, static_cast<double>(kNever.count()) / 8))};
}

/// How long the ranks' own links are busy.
class LinkLoads {
 public:
  explicit LinkLoads(std::size_t ranks) : free_at_(ranks) {}

  /// `count` such messages, none before `start`. Calls must come in the order of `start`.
  void add(Rank from, Rank to, const TransferCost& cost, std::int64_t count = 1, Time start = {}) {
    const auto occupy = [&](Time& free_at, Time each) {
      free_at = capped(later(free_at, start) + repeated(each, count));
      busiest_ = later(busiest_, free_at);
    };
    occupy(free_at_[from][cost.is_inside ? 2 : 0], cost.at_sender);
    occupy(free_at_[to][cost.is_inside ? 3 : 1], cost.at_receiver);
    propagation_ = earlier(propagation_, cost.propagation);
  }

  [[nodiscard]] Time busiest() const { return busiest_; }
  /// The busiest link, and the shortest round trip.
  [[nodiscard]] Time bound() const { return propagation_ == kNever ? Time{} : busiest_ + propagation_; }

 private:
  std::vector<std::array<Time, 4>> free_at_;  // out and in, to the fabric and then inside the server
  Time busiest_{};
  Time propagation_ = kNever;
};

}  // namespace sluice

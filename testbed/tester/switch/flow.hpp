#pragma once

#include <deque>

#include "traffic-gen/streams/stream_sink.hpp"
#include "traffic-gen/streams/stream_source.hpp"

namespace sluice::tester {

/// Two of the tester's ports, by their places among them.
struct Path {
  std::size_t from;
  std::size_t to;

  [[nodiscard]] Path back() const { return {to, from}; }
  auto operator<=>(const Path&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// A stream between two of the tester's ports, with what both have seen of it.
struct Flow {
  struct Arrival {
    Sequence sequence;
    Time at;
    Time latency;
    bool is_marked;
  };

  Path path;
  Priority priority;
  StreamSource source;
  std::int64_t log_every;

  StreamSink sink{};
  // Of the first frame, and then of one in every `log_every`.
  std::vector<Time> departures{};
  std::vector<Arrival> arrivals{};
  std::optional<Sequence> first_gap{};
  std::int64_t through_pause = 0;  ///< frames that came while the receiver's storm was surely in force

  [[nodiscard]] bool is_sent() const { return source.due() == kNever; }
  [[nodiscard]] std::int64_t sent() const { return source.sent().frames; }
  [[nodiscard]] std::int64_t received() const { return sink.arrivals().count.frames; }
  [[nodiscard]] std::int64_t marked() const { return sink.arrivals().marked; }

  // Once it has drained.
  [[nodiscard]] std::int64_t lost() const { return sent() - received(); }
  /// The frames before the first that was lost.
  [[nodiscard]] std::int64_t intact() const { return lost() == 0 ? sent() : first_gap.value_or(received()); }
};

/// The flows of the trial under way. Their destination QPs count up, so that a straggler is not taken for a
/// later one's.
class FlowTable {
 public:
  [[nodiscard]] std::uint32_t next_qp() const { return qp_of(flows_.size()); }
  Flow& add(Flow flow) { return flows_.emplace_back(std::move(flow)); }

  [[nodiscard]] Flow* find(std::uint32_t qp) {
    const std::size_t place = (qp + kNumbers - qp_of(0)) % kNumbers;
    return place < flows_.size() && qp == qp_of(place) ? &flows_[place] : nullptr;
  }
  [[nodiscard]] std::deque<Flow>& all() { return flows_; }

  void clear() {
    earlier_ += flows_.size();
    flows_.clear();
  }

 private:
  static constexpr std::uint32_t kFirstQp = 0x100;
  static constexpr std::size_t kNumbers = kLow24Bits - kFirstQp;

  [[nodiscard]] std::uint32_t qp_of(std::size_t place) const {
    return kFirstQp + static_cast<std::uint32_t>((earlier_ + place) % kNumbers);
  }

  std::deque<Flow> flows_;
  std::size_t earlier_ = 0;
};

}  // namespace sluice::tester

// What one rank measures of itself, in memory that does not grow with the length of its job.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "core/random.hpp"
#include "core/time_series.hpp"
#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

/// One message, from when it was posted until its sender had the last acknowledgement.
struct SendRecord {
  MessageId message;
  Bytes size;
  Time start;
  Time end;
};

/// Durations: how many, their mean and the longest.
struct TimeSums {
  std::int64_t count = 0;
  double picoseconds = 0;
  Time longest{};

  void add(Time time) { merge({1, static_cast<double>(time.count()), time}); }
  void merge(const TimeSums& other) {
    count += other.count;
    picoseconds += other.picoseconds;
    longest = later(longest, other.longest);
  }
  /// There must be some.
  [[nodiscard]] Time mean() const {
    return Time{static_cast<std::int64_t>(picoseconds / static_cast<double>(count))};
  }
};

/// The times of iterations or requests.
class LatencyHistogram {
 public:
  void add(Time time, Time target);
  void merge(const LatencyHistogram& other);

  [[nodiscard]] const TimeSums& sums() const { return sums_; }
  [[nodiscard]] std::int64_t within_target() const { return within_target_; }
  /// A time that was measured, at most 0.1% above the one of nearest rank.
  [[nodiscard]] Time percentile(std::int64_t per_thousand) const;
  /// By the least time that each may hold, in picoseconds.
  [[nodiscard]] const std::map<std::int64_t, TimeSums>& bins() const { return bins_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(sums_, within_target_, bins_);
  }

 private:
  TimeSums sums_;
  std::int64_t within_target_ = 0;
  std::map<std::int64_t, TimeSums> bins_;  // by a time's leading bits
};

class SendLog {
 public:
  struct Channel {
    Rank peer = 0;
    std::uint32_t number = 0;
    std::uint32_t outstanding = 0;
    Bytes bytes = 0;  ///< of the messages that have ended
    Time active{};    ///< with a message outstanding; while one is, less the time now
  };

  SendLog() = default;
  /// It keeps the record of each message with the chance `keep_share`, and counts them all.
  SendLog(double keep_share, RandomStream draws, std::size_t most_spans)
      : keep_share_(keep_share), draws_(draws), spans_(most_spans) {}

  /// The channel stays where it is.
  Channel& start(MessageId message, Time now);
  void finish(Channel& channel, const SendRecord& send);

  // For messages that are not followed one by one.
  void begin_sending(Time now) {
    if (outstanding_++ == 0) outstanding_since_ = now;
  }
  void end_sending(Time now) {
    if (--outstanding_ == 0) spans_.add(outstanding_since_, now);
  }
  /// `sums` has what so many messages came to.
  void count_condensed(const Channel& sums, std::int64_t messages);
  /// They would no longer be a fair sample.
  void forget_kept() { kept_ = {}; }

  [[nodiscard]] const std::vector<SendRecord>& kept() const { return kept_; }
  [[nodiscard]] const TimeSums& sums() const { return sums_; }
  /// By peer, then channel, as of `now`.
  [[nodiscard]] std::vector<Channel> channels(Time now) const;
  /// When it had any message outstanding.
  [[nodiscard]] Spans spans(Time now) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(kept_, sums_, spans_, outstanding_, outstanding_since_, channels_);
  }

 private:
  Channel& channel_for(Rank peer, std::uint32_t number);

  double keep_share_ = 1;
  RandomStream draws_{0};
  std::vector<SendRecord> kept_;
  TimeSums sums_;
  Spans spans_;
  std::int64_t outstanding_ = 0;
  Time outstanding_since_{};
  std::unordered_map<std::uint64_t, Channel> channels_;
};

/// A message that is posted, or an iteration or a request that has begun, and that has not ended.
struct OpenStep {
  bool is_timed;
  Rank peer;
  Bytes size;
  Time start;
  Time target;  ///< of a request
};

/// What the ranks of one host have done, which they keep current so that nobody has to visit them all.
struct RankTally {
  struct End {
    std::uint32_t place;  ///< among the host's ranks
    bool has_failed;      ///< or else it has finished; one rank may do both
  };

  std::int64_t steps_finished = 0;
  std::int64_t timers = 0;  ///< ranks that are computing, or have yet to start
  std::vector<End> ends;
};

/// A send, receive or compute step that has started and not finished.
struct PendingStep {
  Step::Kind kind;
  Rank peer;
  Bytes size;
  bool needs_clearance;  ///< a send whose receiver has yet to say that it is ready
};

struct RankRecord {
  SendLog sends{};
  Spans compute_spans = sends.spans({});  ///< with as much room
  LatencyHistogram latencies{};
  Time computing{};  ///< with at least one compute step under way
  ByParallelism<Time> exposed{};
  std::optional<Time> started_at{};
  std::optional<Time> finished_at{};
  std::optional<Rank> unreachable_peer{};
  std::uint64_t steps_taken = 0;

  // As the rank was when the run stopped.
  std::optional<std::int64_t> wrong{};  ///< elements, if it carries real data
  bool has_timer = false;
  std::optional<PendingStep> oldest_step{};
  std::vector<OpenStep> open_steps{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(sends, compute_spans, latencies, computing, exposed, started_at, finished_at, unreachable_peer,
            steps_taken, wrong, has_timer, oldest_step, open_steps);
  }
};

}  // namespace sluice

#include "analysis/stream_results.hpp"

#include <map>

namespace sluice {
namespace {

void add_arrivals(StreamResult& result, const StreamArrivals& arrivals, const StreamShape& shape,
                  bool is_complete) {
  const StreamCount& count = arrivals.count;
  result.received = count.frames;
  result.reordered = arrivals.reordered;
  result.duplicates = arrivals.duplicates;
  result.marked = arrivals.marked;
  // The time starts when the first frame has arrived.
  if (count.until > count.from)
    result.received_gbps = 8e-9 * static_cast<double>(count.wire_bytes - arrivals.first_wire_bytes) /
                           to_seconds(count.until - count.from);

  std::optional<std::int64_t> due = result.sent;
  if (!due && shape.duration == kNever) due = shape.count;
  if (!is_complete) due = arrivals.next;
  if (due) result.lost = std::max<std::int64_t>(*due - count.frames, 0);

  // Two processes have no clock in common.
  if (!result.sent || arrivals.latencies.count() == 0) return;
  result.latencies = arrivals.latencies;
  result.timestamps = arrivals.timestamps;
}

template <class Number>
std::optional<Number> sum_of(const std::vector<StreamResult>& streams,
                             std::optional<Number> StreamFigures::*figure) {
  std::optional<Number> sum;
  for (const StreamResult& stream : streams) {
    if (stream.*figure) sum = sum.value_or(0) + *(stream.*figure);
  }
  return sum;
}

/// A host's streams may have the link at different times, so their own rates do not add up.
class RatesByHost {
 public:
  /// The `untimed` bytes came before the count's time began.
  void add(HostId host, const StreamCount& count, Bytes untimed) {
    if (count.frames == 0) return;
    auto& [all, all_untimed] = hosts_[host];
    if (count.from < all.from) all_untimed = untimed;
    all = {all.frames + count.frames, all.wire_bytes + count.wire_bytes, earlier(all.from, count.from),
           later(all.until, count.until)};
  }

  [[nodiscard]] std::optional<double> sum_gbps() const {
    std::optional<double> sum;
    for (const auto& [host, entry] : hosts_) {
      const auto& [all, untimed] = entry;
      if (all.until > all.from)
        sum = sum.value_or(0) +
              8e-9 * static_cast<double>(all.wire_bytes - untimed) / to_seconds(all.until - all.from);
    }
    return sum;
  }

 private:
  std::map<HostId, std::pair<StreamCount, Bytes>> hosts_;
};

StreamFigures total_of(const std::vector<StreamResult>& streams) {
  StreamFigures total;
  for (const auto figure : {&StreamFigures::sent, &StreamFigures::received, &StreamFigures::lost,
                            &StreamFigures::reordered, &StreamFigures::duplicates, &StreamFigures::marked})
    total.*figure = sum_of(streams, figure);

  for (const StreamResult& stream : streams) {
    if (stream.received && !stream.lost) total.lost.reset();
    total.latencies.merge(stream.latencies);
    if (stream.timestamps && total.timestamps != Timestamps::kSoftware) total.timestamps = stream.timestamps;
  }
  return total;
}

}  // namespace

StreamResults measure_streams(const Job& job, const JobRanks& ranks, bool is_complete) {
  StreamResults results;
  RatesByHost sending;
  RatesByHost receiving;
  for (const Stream& stream : job.workload->streams()) {
    const PlacedRank* const sender = ranks[stream.from];
    const PlacedRank* const receiver = ranks[stream.to];
    if (sender == nullptr && receiver == nullptr) continue;
    StreamResult& result = results.each.emplace_back();
    result.from = job.hosts[stream.from];
    result.to = job.hosts[stream.to];
    if (sender != nullptr) {
      const StreamCount& sent = sender->streams_to.at(stream.to);
      result.sent = sent.frames;
      sending.add(result.from, sent, 0);
      if (sent.frames > 0) result.sent_gbps = sent.bps() / 1e9;
    }
    if (receiver == nullptr) continue;
    const StreamArrivals& arrivals = receiver->streams_from.at(stream.from);
    add_arrivals(result, arrivals, stream.shape, is_complete);
    receiving.add(result.to, arrivals.count, arrivals.first_wire_bytes);
  }
  results.total = total_of(results.each);
  results.total.sent_gbps = sending.sum_gbps();
  results.total.received_gbps = receiving.sum_gbps();
  return results;
}

}  // namespace sluice

#include "model/ideal/message_time.hpp"

#include <boost/container/static_vector.hpp>

#include "model/ideal/framer.hpp"

namespace sluice {
namespace {

/// The rate of a hop whose slow links count as one fast one, since spraying can use them so.
Rate pooled_rate(const Way::Hop& hop, const Way& way) {
  if (hop.links == 1) return hop.fastest;
  const double most = std::min(way.hops.front().total_bps, way.hops.back().total_bps);
  return std::max(hop.fastest, Rate::bps(static_cast<std::int64_t>(std::min(hop.total_bps, most))));
}

/// One stripe as frames on the wire: a first, some alike in the middle, and a last unless there is only one.
struct Train {
  Bytes first = 0;
  Bytes middle = 0;
  std::int64_t middle_count = 0;
  Bytes last = 0;

  [[nodiscard]] Bytes bytes() const { return first + middle * middle_count + last; }
};

Train train_of(const Framer& framer, Bytes size) {
  const Bytes mtu = framer.mtu();
  if (size <= mtu) return {.first = framer.frame(true, true, size)};
  const std::int64_t full_packets = framer.frames(size) - 1;
  return {.first = framer.frame(true, false, mtu),
          .middle = framer.frame(false, false, mtu),
          .middle_count = full_packets - 1,
          .last = framer.frame(false, true, size - full_packets * mtu)};
}

/// A message's stripes: some of full size, perhaps a shorter one, and the rest empty.
struct Stripes {
  Stripes(const Sending& sending, const Framer& framer, Bytes size) {
    const Bytes each = stripe_start(size, 1, sending.stripes);
    full_count = each > 0 ? size / each : sending.stripes;
    full = train_of(framer, each);
    if (size > full_count * each) shorter = train_of(framer, size - full_count * each);
    empty_count = sending.stripes - full_count - (shorter.first > 0 ? 1 : 0);
    if (empty_count > 0) empty = train_of(framer, 0);
  }

  [[nodiscard]] Bytes bytes() const {
    return full.bytes() * full_count + shorter.bytes() + empty.bytes() * empty_count;
  }

  Train full;
  Train shorter;
  Train empty;
  std::int64_t full_count;
  std::int64_t empty_count;
};

Time time_at(double bps, Bytes bytes) { return scaled(1s, 8 * static_cast<double>(bytes) / bps); }

/// If the hop's links in all those planes share the bytes perfectly.
Time shared_time(const Way::Hop& hop, std::int64_t planes, Bytes bytes) {
  const Time spread = capped(hop.fastest.time_for(bytes)) / (hop.links * planes);
  return hop.links == 1 ? spread : later(spread, time_at(hop.total_bps * static_cast<double>(planes), bytes));
}

/// Moves `count` equal frames through a chain of store-and-forward links. `done` says when each link has sent
/// all that came before, leaving out the cables' delay. The last frame leaves link j after the slowest way
/// through links i..j: one frame over each, and the rest over the slowest of them.
void pass_frames(std::vector<Time>& done, const std::vector<Rate>& rates, Bytes frame, std::int64_t count) {
  if (count == 0 || frame == 0) return;
  for (std::size_t last = done.size(); last-- > 0;) {
    Time one_each{};
    Time latest{};
    Rate slowest = rates[last];
    for (std::size_t first = last + 1; first-- > 0;) {
      one_each += rates[first].time_for(frame);
      slowest = std::min(slowest, rates[first]);
      latest = std::max(latest, done[first] + one_each + capped(slowest.time_for(frame * (count - 1))));
    }
    done[last] = latest;
  }
}

/// Exact, for frames that follow each other along one path.
Time time_in_order(const Way& way, const Train& train) {
  std::vector<Rate> rates;
  rates.reserve(way.hops.size());
  for (const Way::Hop& hop : way.hops) rates.push_back(pooled_rate(hop, way));
  std::vector<Time> done(rates.size());
  pass_frames(done, rates, train.first, 1);
  pass_frames(done, rates, train.middle, train.middle_count);
  pass_frames(done, rates, train.last, 1);
  return done.back();
}

/// Frames that may go side by side and overtake each other. Take any hop and any set of frames: they need
/// until the earliest of them can be there, then their time on that hop, then the smallest one's way onward.
class LooseFrames {
 public:
  LooseFrames(const Sending& sending, const Way& way, std::int64_t planes)
      : way_(way), planes_(planes), ports_(sending.sprays ? planes : 1) {}

  [[nodiscard]] Time time(const Stripes& stripes) const {
    const Time any_order = time(batches_of(stripes, {}));
    const Bytes big = stripes.full.first;
    const Bytes small = stripes.shorter.first;
    if (planes_ > 1 || small == 0 || small >= big) return any_order;
    // On one port, the short stripe either follows the others' first frames, or holds one of them up.
    const Time firsts = on_port(big, stripes.full_count);
    return later(any_order,
                 earlier(time(batches_of(stripes, firsts)), firsts + on_port(small, 1) + onward(0, big)));
  }

  /// The least that such messages take beyond their time on that hop.
  [[nodiscard]] Time around(std::size_t hop, const Stripes& stripes) const {
    Time there = kNever;
    Bytes smallest = stripes.full.first;
    for (const Batch& batch : batches_of(stripes, {})) {
      there = earlier(there, batch.leaves + across(0, hop, batch.frame));
      smallest = std::min(smallest, batch.frame);
    }
    return there + onward(hop, smallest);
  }

 private:
  struct Batch {
    Bytes frame;
    std::int64_t count;
    Time leaves;  // none of them sooner
  };
  using Batches = boost::container::static_vector<Batch, 7>;

  [[nodiscard]] Time on_port(Bytes frame, std::int64_t count) const {
    return repeated(way_.hops.front().fastest.time_for(frame), count);
  }
  [[nodiscard]] Time across(std::size_t first, std::size_t end, Bytes frame) const {
    Time time{};
    for (std::size_t hop = first; hop < end; ++hop) time += way_.hops[hop].fastest.time_for(frame);
    return time;
  }
  [[nodiscard]] Time onward(std::size_t hop, Bytes frame) const {
    return across(hop + 1, way_.hops.size(), frame);
  }

  /// A queue pair starts its frames in their order, as many at once as it has ports.
  [[nodiscard]] Batches batches_of(const Stripes& stripes, Time shorter_leaves) const {
    Batches batches;
    const auto add = [&](const Train& train, std::int64_t count, Time start) {
      if (count == 0 || train.first == 0) return;
      batches.push_back({train.first, count, start});
      const auto leaves_after = [&](std::int64_t frames) {
        return start + (ports_ == 1 ? on_port(train.first, 1) + on_port(train.middle, frames - 1)
                                    : on_port(train.middle, frames / ports_));
      };
      if (train.middle_count > 0)
        batches.push_back({train.middle, count * train.middle_count, leaves_after(1)});
      if (train.last > 0) batches.push_back({train.last, count, leaves_after(1 + train.middle_count)});
    };
    add(stripes.full, stripes.full_count, {});
    add(stripes.shorter, 1, shorter_leaves);
    add(stripes.empty, stripes.empty_count, {});
    return batches;
  }

  [[nodiscard]] Time time(Batches batches) const {
    Time longest{};
    for (std::size_t hop = 0; hop < way_.hops.size(); ++hop) {
      std::ranges::sort(batches, std::greater{}, &Batch::leaves);
      for (const Batch& smallest : batches)
        longest = later(longest, clear(hop, batches, smallest.frame) + onward(hop, smallest.frame));
      for (Batch& batch : batches) batch.leaves += way_.hops[hop].fastest.time_for(batch.frame);
    }
    return longest;
  }

  /// When the frames of at least that size are over the hop. The batches that get there last come first.
  [[nodiscard]] Time clear(std::size_t index, const Batches& batches, Bytes smallest) const {
    const Way::Hop& hop = way_.hops[index];
    const Time each = hop.fastest.time_for(smallest);
    Bytes bytes = 0;
    std::int64_t frames = 0;
    Time end{};
    for (const Batch& batch : batches) {
      if (batch.frame < smallest) continue;
      bytes += batch.frame * batch.count;
      frames += batch.count;
      const std::int64_t turns = (frames - 1) / (hop.links * planes_) + 1;
      end = later(end, batch.leaves + later(shared_time(hop, planes_, bytes), repeated(each, turns)));
    }
    return end;
  }

  const Way& way_;
  std::int64_t planes_;
  std::int64_t ports_;  // of one queue pair
};

Time time_of_one_frame(const Way& way, Bytes frame) {
  Time time = way.delay;
  for (const Way::Hop& hop : way.hops) time += hop.fastest.time_for(frame);
  return time;
}

bool keeps_order(const Sending& sending, const Way& way) {
  if (sending.may_be_delayed || (sending.sprays && sending.planes > 1)) return false;
  return (!sending.sprays && sending.keeps_to_path) ||
         std::ranges::all_of(way.hops, [](const Way::Hop& hop) { return hop.links == 1; });
}

}  // namespace

TransferCost message_cost(const Sending& sending, const Way& there, const Way& back, Bytes size) {
  const Framer framer(sending.nic, sending.operation, sending.layer);
  const Stripes stripes(sending, framer, size);
  const Bytes bytes = stripes.bytes();
  const std::int64_t planes =
      sending.sprays ? sending.planes : std::min<std::int64_t>(sending.stripes, sending.planes);

  std::size_t narrowest = 0;
  Time at_narrowest{};
  for (std::size_t hop = 0; hop < there.hops.size(); ++hop) {
    const Time busy = shared_time(there.hops[hop], planes, bytes);
    if (busy > at_narrowest) std::tie(narrowest, at_narrowest) = std::pair(hop, busy);
  }
  const bool is_in_order = keeps_order(sending, there);
  Time transit = is_in_order ? time_in_order(there, stripes.full) : Time{};
  Time around = transit - at_narrowest;
  if (!is_in_order || sending.stripes > 1) {
    const LooseFrames frames(sending, there, planes);
    transit = later(transit, frames.time(stripes));
    around = frames.around(narrowest, stripes);
  }
  if (const Time at_cut = time_at(there.cut_bps * static_cast<double>(planes), bytes);
      at_cut > at_narrowest + Time{1}) {  // beyond rounding
    transit = later(transit, at_narrowest = at_cut);
    around = {};
  }

  // An offer and a request go before a READ's data, and a release stands for the last ACK.
  const bool is_read = sending.operation == RdmaOperation::kRead;
  const Time asking =
      is_read ? time_of_one_frame(there, framer.read_offer()) + time_of_one_frame(back, framer.read_request())
              : Time{};
  return {.delivery = asking + transit + there.delay,
          .acknowledgement = time_of_one_frame(back, is_read ? framer.read_offer() : framer.ack()),
          .propagation = (is_read ? 2 : 1) * (there.delay + back.delay),
          .at_sender = shared_time(there.hops.front(), sending.planes, bytes),
          .at_receiver = shared_time(there.hops.back(), sending.planes, bytes),
          .at_narrowest = at_narrowest,
          .latency = asking + around + there.delay};
}

}  // namespace sluice

#include "traffic-gen/lowering/nccl/peer_to_peer.hpp"

#include <bit>
#include <numeric>

namespace sluice::nccl {
namespace {

constexpr std::int64_t kRoundsInBatch = 8;

Bytes slice_within(const NcclSettings& settings, Bytes wanted) {
  return std::min(wanted, settings.buffsize / kSlots) / kElementSize * kElementSize;
}
Bytes net_slice_of(const NcclSettings& settings) {
  return slice_within(settings, settings.p2p_net_chunksize);
}
Bytes inside_slice_of(const NcclSettings& settings) { return slice_within(settings, 512 * kKiB); }

/// What goes to one peer on one channel.
struct Stream {
  Bytes first;  ///< within the whole message
  Bytes size;
  Bytes slice;

  /// A small message takes fewer channels, and on the network smaller slices. Nothing if it leaves this one
  /// out.
  static std::optional<Stream> of(Bytes whole, std::int64_t part, std::int64_t most_parts, Bytes slice,
                                  bool is_inside) {
    const std::int64_t parts = std::clamp<std::int64_t>(whole / (slice / kSlots), 1, most_parts);
    if (part >= parts) return std::nullopt;
    const Extent own = Extent{0, divide_up(whole, kElementSize)}.part(part, parts);
    if (!is_inside && whole < kSlots * slice)
      slice = slice / (whole < slice ? 4 : 2) / kElementSize * kElementSize;
    return Stream{own.first * kElementSize, std::min(own.size(), whole - own.first * kElementSize), slice};
  }

  [[nodiscard]] std::int64_t slices() const { return std::max<std::int64_t>(divide_up(size, slice), 1); }
  [[nodiscard]] Bytes size_of(std::int64_t index) const { return std::min(slice, size - index * slice); }

  /// One slice of the step that stands for the whole message.
  [[nodiscard]] Step cut(Step whole, std::int64_t index) const {
    whole.size = size_of(index);
    whole.data.position += first + index * slice;
    whole.message.tag = wrap_tag(whole.message.tag + index);
    return whole;
  }
};

/// `sharing` streams divide the channel's threads among them.
std::unique_ptr<Schedule> schedule_stream(const LaneCosts& costs, const Step& whole, Stream stream,
                                          bool is_inside, std::int64_t sharing, Time launch) {
  const std::int64_t window = std::min(kSlots, 2 * kRoundsInBatch / sharing);
  return schedule_lane(costs, {stream.slices(), window, 1}, launch,
                       [&costs, whole, stream, is_inside, sharing](std::int64_t index, Primitive& primitive) {
                         (whole.kind == Step::Kind::kSend ? primitive.sends : primitive.receives)
                             .push_back({stream.cut(whole, index), is_inside, index});
                         primitive.work = costs.time_for(sharing * stream.size_of(index));
                         primitive.cuts_through = true;  // its work is the copy to the peer
                       });
}

/// What the channels of one exchange have in common.
struct Exchange {
  /// In a round, a member sends so many blocks and so many places in its block ahead, and receives from as
  /// far behind. A block is up to 8 GPUs of a server.
  struct Offset {
    std::int64_t blocks;
    std::int64_t places;
  };

  const RankGroup& group;
  LaneCosts costs;
  std::int64_t block;
  std::vector<Offset> rounds;
  std::vector<Extent> shares;  ///< by receiver
  std::int64_t channels_per_peer;
  Bytes slice;
  Time launch;

  [[nodiscard]] Member peer_of(Member member, std::int64_t round, int direction) const {
    const Offset offset = rounds[static_cast<std::size_t>(round)];
    return wrap_around(member / block + direction * offset.blocks, std::ssize(shares) / block) * block +
           wrap_around(member + direction * offset.places, block);
  }

  [[nodiscard]] std::optional<Stream> stream(Member from, Member to, std::int64_t part) const {
    if (from == to) return std::nullopt;
    return Stream::of(shares[static_cast<std::size_t>(to)].size(), part, channels_per_peer, slice,
                      group.shares_server(from, to));
  }
};

/// The offsets between blocks are triangular numbers, which meet every offset once.
std::vector<Exchange::Offset> all_to_all_rounds(std::int64_t blocks, std::int64_t block) {
  const auto modulus = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(blocks)));
  std::vector<Exchange::Offset> rounds;
  for (std::int64_t step = 0, offset = 0; step < modulus; offset = (offset + ++step) % modulus) {
    for (std::int64_t places = 0; places < block && offset < blocks; ++places)
      rounds.push_back({offset, places});
  }
  return rounds;
}

/// One channel: some batches of rounds, one after another, and in each one part of every message.
class ExchangePlan final : public Plan {
 public:
  struct Batch {
    std::int64_t first_round;
    std::int64_t part;
  };

  ExchangePlan(std::shared_ptr<const Exchange> exchange, std::vector<Batch> batches)
      : exchange_(std::move(exchange)), batches_(std::move(batches)) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    return write_steps(std::ssize(batches_), 1, [this, context](std::int64_t index, StepWriter& steps) {
      steps.nest(schedule_batch(context, batches_[static_cast<std::size_t>(index)],
                                index == 0 ? exchange_->launch : Time{}));
    });
  }

  [[nodiscard]] std::int64_t tags() const override {
    return std::ranges::max(exchange_->shares, {}, &Extent::count).size() / (exchange_->slice / 8) + 1;
  }
  [[nodiscard]] bool has_exact_sizes() const override { return true; }

  void for_each_load(const LoadVisitor& visit) const override {
    for (Member from = 0; from < std::ssize(exchange_->shares); ++from) {
      for (const Batch& batch : batches_) {
        for (std::int64_t round = batch.first_round; round < batch.first_round + rounds_in(batch); ++round) {
          const Member to = exchange_->peer_of(from, round, 1);
          const std::optional<Stream> stream = exchange_->stream(from, to, batch.part);
          if (!stream) continue;
          const bool is_even = stream->size_of(stream->slices() - 1) == stream->slice;
          if (const std::int64_t whole = stream->slices() - (is_even ? 0 : 1); whole > 0)
            visit(from, to, stream->slice, whole);
          if (!is_even) visit(from, to, stream->size_of(stream->slices() - 1), 1);
        }
      }
    }
  }

  /// Each member waits for the launches of those that it hears from in its first batch.
  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    const std::vector<Time> starts(times.all.begin(), times.all.end());
    const Batch& batch = batches_.front();
    const Time launch = cost_of(0, 0, 0).is_instant ? Time{} : exchange_->launch;
    for (Member from = 0; from < std::ssize(starts); ++from) {
      for (std::int64_t round = batch.first_round; round < batch.first_round + rounds_in(batch); ++round) {
        const Member to = exchange_->peer_of(from, round, 1);
        const std::optional<Stream> stream = exchange_->stream(from, to, batch.part);
        if (!stream) continue;
        const TransferCost cost = cost_of(from, to, stream->size_of(0));
        times.note_arrival(from, to, starts[static_cast<std::size_t>(from)] + launch + cost.delivery, cost);
      }
    }
  }

 private:
  [[nodiscard]] std::int64_t rounds_in(const Batch& batch) const {
    return std::min(kRoundsInBatch, std::ssize(exchange_->rounds) - batch.first_round);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule_batch(const RankContext& context, Batch batch,
                                                         Time launch) const {
    return write_steps(
        2 * rounds_in(batch), Schedule::kAllAtOnce, [=, this](std::int64_t index, StepWriter& steps) {
          const bool sends = index % 2 == 1;
          const Member peer =
              exchange_->peer_of(context.member, batch.first_round + index / 2, sends ? 1 : -1);
          const Member receiver = sends ? peer : context.member;
          const std::optional<Stream> stream =
              exchange_->stream(sends ? context.member : peer, receiver, batch.part);
          if (!stream) return;
          const Extent share = exchange_->shares[static_cast<std::size_t>(receiver)];
          Step whole =
              sends ? context.send(peer, 0, share) : context.receive(peer, 0, share, StepData::Use::kCheck);
          whole.needs_clearance = true;
          steps.nest(schedule_stream(exchange_->costs, whole, *stream,
                                     exchange_->group.shares_server(context.member, peer), rounds_in(batch),
                                     launch));
        });
  }

  std::shared_ptr<const Exchange> exchange_;
  std::vector<Batch> batches_;
};

}  // namespace

std::vector<std::unique_ptr<Plan>> plan_exchange(const System& system, const Communicator& communicator,
                                                 const RankGroup& group, std::vector<Extent> shares,
                                                 bool is_with_all) {
  const NcclSettings& settings = system.settings;
  const std::int64_t members = communicator.ranks();
  std::int64_t block = is_with_all ? kRoundsInBatch : 1;
  for (const std::vector<Member>& in_server : communicator.members())
    block = std::gcd(block, std::ssize(in_server));
  const auto exchange = std::make_shared<const Exchange>(
      Exchange{.group = group,
               .costs = {system, Protocol::kSimple, settings.p2p_speed},
               .block = block,
               .rounds = is_with_all ? all_to_all_rounds(members / block, block)
                                     : std::vector<Exchange::Offset>{{1, 0}},
               .shares = std::move(shares),
               .channels_per_peer = communicator.p2p_channels_per_peer(),
               .slice = communicator.servers() > 1 ? net_slice_of(settings) : inside_slice_of(settings),
               .launch = system.gpu.launch + (is_with_all ? members - 1 : 0) * settings.peer_time});

  const std::int64_t parts =
      divide_up(std::ssize(exchange->rounds), kRoundsInBatch) * exchange->channels_per_peer;
  std::vector<std::vector<ExchangePlan::Batch>> by_channel(
      static_cast<std::size_t>(std::min(parts, communicator.p2p_channels())));
  for (std::int64_t part = 0; part < parts; ++part) {
    by_channel[static_cast<std::size_t>(part) % by_channel.size()].push_back(
        {part / exchange->channels_per_peer * kRoundsInBatch, part % exchange->channels_per_peer});
  }
  std::vector<std::unique_ptr<Plan>> plans;
  plans.reserve(by_channel.size());
  for (auto& batches : by_channel)
    plans.push_back(std::make_unique<ExchangePlan>(exchange, std::move(batches)));
  return plans;
}

LoneSends::LoneSends(const System& system)
    : costs_(system, Protocol::kSimple, system.settings.p2p_speed),
      net_channels_(channels_per_net_peer(system)),
      net_slice_(net_slice_of(system.settings)),
      inside_slice_(inside_slice_of(system.settings)) {}

std::vector<SendLowering::Part> LoneSends::parts_of(Bytes size, bool is_inside) const {
  std::vector<SendLowering::Part> parts;
  while (const std::optional<Stream> stream =
             Stream::of(size, std::ssize(parts), is_inside ? kInsideChannels : net_channels_,
                        is_inside ? inside_slice_ : net_slice_, is_inside))
    parts.push_back({stream->size, stream->slices()});
  return parts;
}

std::unique_ptr<Schedule> LoneSends::schedule(const Step& whole, bool is_inside) const {
  const std::int64_t parts = is_inside ? kInsideChannels : net_channels_;
  // A program may have posted thousands of receives, so each looks at one channel at a time.
  const std::size_t at_once = whole.kind == Step::Kind::kSend ? Schedule::kAllAtOnce : 1;
  return write_steps(parts, at_once, [=, this](std::int64_t part, StepWriter& steps) {
    const std::optional<Stream> stream =
        Stream::of(whole.size, part, parts, is_inside ? inside_slice_ : net_slice_, is_inside);
    if (!stream) return;
    Step own = whole;
    own.message.channel += static_cast<std::uint32_t>(part) * costs_.qps;
    if (own.kind == Step::Kind::kSend)
      return steps.nest(schedule_stream(costs_, own, *stream, is_inside, 1, costs_.launch));
    steps.nest(write_steps(stream->slices(), 1, [=, this](std::int64_t index, StepWriter& slices) {
      Step slice = stream->cut(own, index);
      if (!is_inside) slice.message.channel += static_cast<std::uint32_t>(index % costs_.qps);
      slices.add(std::move(slice));
    }));
  });
}

}  // namespace sluice::nccl

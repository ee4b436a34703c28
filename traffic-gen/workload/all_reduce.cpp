// Pattern "all-reduce": a ring, pipelined as in NCCL.
//
// With n ranks, each piece of the buffer goes round the ring for 2(n-1) rounds: n-1 in which every rank adds
// its own input, and n-1 that hand the sum to the others. A rank works on several pieces at once, one in each
// lane, so that its link is busy while it waits. A buffer too large for one pass of all lanes takes several.
#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "traffic-gen/workload/pattern.hpp"
#include "traffic-gen/workload/payload.hpp"

namespace sluice {
namespace {

constexpr Bytes kElementSize = 4;

struct Ring {
  std::int64_t ranks = 0;
  std::int64_t lanes = 0;
  std::int64_t passes = 0;
  std::int64_t elements = 0;
  std::uint32_t total_weight = 0;

  [[nodiscard]] std::int64_t rounds() const { return 2 * (ranks - 1); }
  [[nodiscard]] std::int64_t pieces() const { return passes * ranks * lanes; }
  [[nodiscard]] Rank wrap(std::int64_t rank) const {
    return static_cast<Rank>((rank % ranks + ranks) % ranks);
  }

  /// Pieces differ by one element at most; the larger come first.
  [[nodiscard]] Bytes piece_start(std::int64_t piece) const {
    return kElementSize * (piece * (elements / pieces()) + std::min(piece, elements % pieces()));
  }
};

class RingSchedule final : public Schedule {
 public:
  RingSchedule(const Ring& ring, Rank rank) : ring_(ring), rank_(rank) {}

  /// Steps come round by round and lane by lane, a send and then a receive.
  std::optional<Step> next() override {
    const std::int64_t id = next_id_++;
    const std::int64_t steps_per_round = 2 * ring_.lanes;
    const std::int64_t pass = id / steps_per_round / ring_.rounds();
    if (pass == ring_.passes) return std::nullopt;
    const std::int64_t round = id / steps_per_round % ring_.rounds();
    const std::int64_t lane = id % steps_per_round / 2;
    const bool is_send = id % 2 == 0;

    const std::int64_t sender = is_send ? rank_ : rank_ - 1;
    const std::int64_t piece = (pass * ring_.ranks + ring_.wrap(sender - round)) * ring_.lanes + lane;
    Step step{.kind = is_send ? Step::Kind::kSend : Step::Kind::kReceive,
              .message = {.peer = ring_.wrap(is_send ? rank_ + 1 : rank_ - 1),
                          .tag = static_cast<std::uint32_t>(id / 2 % (1 << kTagBits))},
              .size = ring_.piece_start(piece + 1) - ring_.piece_start(piece),
              .data = {ring_.piece_start(piece)}};
    if (is_send) {
      const std::int64_t last_receive = id + 1 - steps_per_round;
      if (last_receive > 0) step.after.push_back(static_cast<StepId>(last_receive));
      if (round > 0) step.data.source = static_cast<StepId>(last_receive);
      // A lane has two send buffers.
      if (id >= 2 * steps_per_round) step.after.push_back(static_cast<StepId>(id - 2 * steps_per_round));
    } else {
      step.data.reduces = round < ring_.ranks - 1;
      step.data.is_forwarded = round + 1 < ring_.rounds();
      if (round >= ring_.ranks - 2) step.data.expected_weight = ring_.total_weight;
    }
    return step;
  }

  [[nodiscard]] std::size_t lookahead() const override {
    constexpr std::size_t kRoundsAhead = 4;
    return kRoundsAhead * 2 * static_cast<std::size_t>(ring_.lanes);
  }

 private:
  const Ring& ring_;
  std::int64_t rank_;
  std::int64_t next_id_ = 0;
};

class AllReduce final : public Pattern {
 public:
  void declare(Settings& settings) override {
    placement_.declare(settings);
    settings.add("size", size_, kind::Size{kElementSize, kTiB}, "Each rank's buffer, of 4-byte elements.")
        .then([this] {
          if (size_ % kElementSize == 0) return;
          throw InputError(fmt::format("{} B is not a whole number of 4-byte elements; did you mean \"{}B\"?",
                                       size_, size_ / kElementSize * kElementSize));
        });
    settings.add("chunk", chunk_, kind::Size{kKiB, kTiB}, "The largest piece that goes as one message.");
    settings.add("pipeline", pipeline_, kind::Integer{1, 1024},
                 "The most pieces that a rank works on at once. Pieces are not cut below 32KiB to reach it.");
  }

  std::vector<HostId> place(const Cluster& cluster) override {
    std::vector<HostId> hosts = placement_.place(cluster);
    if (hosts.size() < 2) throw SettingError("hosts", "an all-reduce needs at least two hosts");
    constexpr Bytes kSmallestSlice = 32 * kKiB;
    const auto divide_up = [](std::int64_t dividend, std::int64_t divisor) {
      return (dividend + divisor - 1) / divisor;
    };
    ring_.ranks = std::ssize(hosts);
    ring_.elements = size_ / kElementSize;
    const std::int64_t share = divide_up(ring_.elements, ring_.ranks);
    const std::int64_t chunks = divide_up(share, chunk_ / kElementSize);
    ring_.lanes = std::min(std::max(chunks, share * kElementSize / kSmallestSlice), pipeline_);
    ring_.passes = divide_up(chunks, ring_.lanes);
    for (Rank rank = 0; rank < hosts.size(); ++rank) ring_.total_weight += input_weight(rank);
    return hosts;
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank) const override {
    return std::make_unique<RingSchedule>(ring_, rank);
  }

  void for_each_pair(const std::function<void(Rank, Rank)>& visit) const override {
    for (Rank rank = 0; rank < ring_.ranks; ++rank) visit(rank, ring_.wrap(rank + 1));
  }

  [[nodiscard]] Bytes total_bytes() const override { return ring_.rounds() * size_; }

  [[nodiscard]] std::optional<double> bus_bytes() const override {
    return static_cast<double>(total_bytes()) / static_cast<double>(ring_.ranks);
  }

  /// The busiest link, or else one piece's way round the ring, whichever is longer.
  [[nodiscard]] Time ideal_time(const CostModel& cost_of) const override {
    const Bytes smallest_piece = ring_.elements / ring_.pieces() * kElementSize;
    const auto repeat = [](Time time, std::int64_t count) {
      return time < kNever / count ? time * count : kNever;
    };
    Time busiest{};
    Time lap{};
    Time acknowledgement = kNever;
    for_each_pair([&](Rank from, Rank to) {
      const TransferCost cost = cost_of(from, to, smallest_piece);
      busiest = std::max(
          busiest, repeat(cost.at_narrowest, ring_.passes * ring_.rounds() * ring_.lanes) + cost.propagation);
      lap = std::min(lap + cost.delivery, kNever);
      acknowledgement = std::min(acknowledgement, cost.acknowledgement);
    });
    return std::max(busiest, repeat(lap / ring_.ranks, ring_.passes * ring_.rounds()) + acknowledgement);
  }

 private:
  RankPlacement placement_;
  Bytes size_ = 64 * kMiB;
  Bytes chunk_ = 512 * kKiB;
  std::int64_t pipeline_ = 8;
  Ring ring_;
};

}  // namespace

std::unique_ptr<Pattern> make_all_reduce() { return std::make_unique<AllReduce>(); }

}  // namespace sluice

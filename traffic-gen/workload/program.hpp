// A workload in which each rank has a fixed graph of compute steps, messages and collectives, which it may
// repeat. Collectives and iterations are unfolded only as they run.
#pragma once

#include <deque>

#include "core/random.hpp"
#include "core/settings.hpp"
#include "traffic-gen/lowering/collective.hpp"

namespace sluice {

struct Repetition {
  std::int64_t iterations = 1;
  std::int64_t warmup = 0;
  Time interval{};
  double jitter = 0;  ///< see the pattern "training"

  void declare(Settings& settings);
  [[nodiscard]] std::int64_t all() const { return warmup + iterations; }
};

using OpId = std::uint32_t;

/// For each op, some others.
struct OpLists {
  std::vector<std::uint32_t> starts;  // by op, and one more
  std::vector<OpId> items;

  [[nodiscard]] std::span<const OpId> of(OpId op) const {
    return std::span(items).subspan(starts[op], starts[op + 1] - starts[op]);
  }
};

/// Made by a ProgramBuilder.
struct Program final : Workload {
  struct Op {
    Step::Kind kind;  ///< a collective is nested
    std::optional<std::uint8_t> processor{};
    std::optional<Parallelism> exposes{};
    Rank rank = 0;
    std::uint32_t peer = 0;  ///< of a message; for a collective, the rank's own number in the group
    std::uint32_t link = 0;  ///< a receive's send, or a collective's instance
    std::uint32_t tag = 0;
    std::uint32_t place = 0;  ///< in the input
    std::uint32_t index = 0;  ///< among its rank's
    std::int64_t amount = 0;  ///< bytes or picoseconds
  };

  struct Group : RankGroup {
    std::uint32_t first_channel = 0;
    std::int64_t tags = 0;  ///< in an iteration
  };

  /// One run of a collective.
  struct CollectiveInstance {
    std::uint32_t group;
    std::uint32_t collective;
    std::int64_t first_tag;
  };

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank) const override;
  /// Whether an op, which is a collective or one end of a sliced message, becomes one condensed step.
  using Condenses = std::function<bool(const Op&)>;
  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank, Condenses condenses) const;
  void for_each_pair(const PairVisitor& visit) const override;
  void for_each_send(const SendVisitor& visit) const override;
  void for_each_load(const LoadVisitor& visit) const override;
  [[nodiscard]] std::uint32_t channels() const override {
    if (message_tags == 0) return message_channel;
    return message_channel + (slicer() != nullptr ? slicer()->send_channels() : 1);
  }
  [[nodiscard]] Bytes total_bytes() const override;
  [[nodiscard]] double generated_messages() const override;
  [[nodiscard]] Time ideal_time(const CostModel& cost) const override;
  [[nodiscard]] std::optional<double> bus_bytes() const override { return bus; }
  [[nodiscard]] std::optional<Computation> computation() const override;
  /// By how much jitter stretches its compute steps.
  [[nodiscard]] double slowdown_of(Rank rank, std::int64_t iteration) const;

  [[nodiscard]] const Collective& collective_of(const Op& op) const {
    return collectives[instances[op.link].collective];
  }
  /// Null if its sends go whole.
  [[nodiscard]] const SendLowering* slicer() const { return lowering->for_sends(); }
  [[nodiscard]] std::uint32_t tags_of(const Op& send) const {
    return slicer() != nullptr ? wrap_tag(slicer()->most_slices(send.amount)) : 1;
  }

  std::shared_ptr<const Lowering> lowering;
  std::vector<HostId> hosts;  ///< by rank
  std::vector<Op> ops;
  OpLists before;
  /// Every op comes after those that it waits for, and a instance's stand together.
  std::vector<OpId> order;
  std::vector<std::vector<OpId>> ops_of_rank;  ///< in that order
  std::deque<Group> groups;
  std::deque<Collective> collectives;
  std::vector<CollectiveInstance> instances;
  std::uint32_t message_channel = 0;  ///< of sends and receives, above those of the groups
  std::uint32_t message_tags = 0;     ///< in an iteration
  Repetition repetition;
  RandomStream draws{0};
  std::optional<double> bus;

 private:
  [[nodiscard]] Step step_of(OpId id, std::int64_t iteration, double slowdown,
                             const Condenses& condenses) const;
};

}  // namespace sluice

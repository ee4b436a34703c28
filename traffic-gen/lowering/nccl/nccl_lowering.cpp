#include "traffic-gen/lowering/nccl/nccl_lowering.hpp"

#include <bit>

#include "traffic-gen/lowering/nccl/kernel.hpp"
#include "traffic-gen/lowering/nccl/peer_to_peer.hpp"

namespace sluice::nccl {
namespace {

std::shared_ptr<const Seating> seated_by_server(const Communicator& communicator, const RankGroup& group) {
  std::vector<Member> order;
  for (const std::vector<Member>& members : communicator.members())
    order.insert(order.end(), members.begin(), members.end());
  return std::make_shared<const Seating>(group, std::move(order));
}

/// RingOrder, for servers with unequal numbers of members.
std::shared_ptr<const Seating> seated_as_ring(const Communicator& communicator, const RankGroup& group,
                                              std::int64_t turn) {
  std::vector<Member> order;
  for (bool goes_forwards = true; const std::vector<Member>& members : communicator.members()) {
    for (std::int64_t place = 0; place < std::ssize(members); ++place)
      order.push_back(members[static_cast<std::size_t>(
          wrap_around(goes_forwards ? turn + place : turn - 1 - place, std::ssize(members)))]);
    goes_forwards = !goes_forwards;
  }
  return std::make_shared<const Seating>(group, std::move(order));
}

/// One call, once its algorithm is chosen.
class KernelCall {
 public:
  KernelCall(const System& system, const Communicator& communicator, const CollectiveCall& call)
      : system_(system),
        communicator_(communicator),
        call_(call),
        choice_(communicator.choose(call.operation, call.size)) {}

  /// PAT's rounds change with the number of servers.
  [[nodiscard]] bool keeps_its_pace() const { return communicator_.is_even() && !is(Algorithm::kPat); }

  /// `among` is the group's own communicator. If that has fewer members than the call, each sends the same
  /// pieces.
  [[nodiscard]] std::vector<std::unique_ptr<Plan>> plans(const RankGroup& group,
                                                         const Communicator& among) const {
    const bool goes_round = is(Algorithm::kRing) && call_.operation != Operation::kBroadcast &&
                            call_.operation != Operation::kReduce;
    Extent buffer = call_.buffer();
    if (goes_round && among.ranks() < communicator_.ranks())
      buffer.count = divide_up(buffer.count, communicator_.ranks()) * among.ranks();
    const bool has_big_chunks = goes_round && choice_.protocol == Protocol::kSimple;
    // Those are four slots, and go as two slices.
    KernelSizes sizes = has_big_chunks
                            ? KernelSizes{buffer, 4 * slot(), 2, kSlots / 2}
                            : KernelSizes{buffer, chunk() / kElementSize * kElementSize, 1, kSlots};
    std::vector<std::unique_ptr<Plan>> plans;
    const bool is_even = among.is_even();
    std::shared_ptr<const Seating> seating = seated_by_server(among, group);
    for (std::int64_t channel = 0; channel < choice_.channels; ++channel) {
      if (!is_even) seating = seated_as_ring(among, group, channel);
      if (call_.operation == Operation::kAllGather || call_.operation == Operation::kReduceScatter)
        sizes.owners = seating->members;
      const KernelTask task{.operation = call_.operation,
                            .root = seating->seats[static_cast<std::size_t>(call_.root % among.ranks())],
                            .members = among.ranks(),
                            .per_server = is_even ? among.per_server() : 1,
                            .heads = is_even ? among.heads() : 1,
                            .channel = channel,
                            .channels = choice_.channels};
      plans.push_back(
          unseat(plan_kernel(kernel(task), task, sizes, {system_, choice_.protocol, speed()}, seating->group),
                 seating));
    }
    return plans;
  }

 private:
  [[nodiscard]] bool is(Algorithm algorithm) const { return choice_.algorithm == algorithm; }

  [[nodiscard]] std::unique_ptr<Kernel> kernel(const KernelTask& task) const {
    // In one server, a head has only its first lane, with the threads of both.
    const double head_speed = std::min(system_.settings.head_speed * (task.servers() == 1 ? 2 : 1), 1.0);
    switch (choice_.algorithm) {
      case Algorithm::kTree:
        return tree_kernel(task, Between::kTrees);
      case Algorithm::kCollNetChain:
        return tree_kernel(task, Between::kSwitches);
      case Algorithm::kCollNetDirect:
        return heads_kernel(task, Between::kSwitches, 1, head_speed);
      case Algorithm::kNvls:
        return heads_kernel(task, task.servers() > 1 ? Between::kSwitches : Between::kTrees,
                            nvls_link_share(), head_speed);
      case Algorithm::kNvlsTree:
        return heads_kernel(task, Between::kTrees, nvls_link_share(), head_speed);
      case Algorithm::kPat:
        return pat_kernel(
            task, std::clamp<std::int64_t>(slot() / std::min(chunk(), share_on_channel()), 1, kSlots));
      case Algorithm::kRing:
        break;
    }
    return ring_kernel(task, system_.settings.cross_nic != 1);
  }

  [[nodiscard]] double speed() const {
    return is(Algorithm::kTree) || is(Algorithm::kCollNetChain) ? system_.settings.tree_speed : 1;
  }

  /// With h heads among g GPUs, a head's link carries 1 + 1/h buffers each way under NVLS. Without it, that
  /// is (h - 1)/h to the other heads and (g - 1)/h from them. Half of an all-reduce carries one buffer, for
  /// (g - 1)/g.
  [[nodiscard]] double nvls_link_share() const {
    const auto heads = static_cast<double>(communicator_.heads());
    const auto gpus = static_cast<double>(communicator_.per_server());
    const double load =
        call_.operation == Operation::kAllReduce ? (heads + 1) / (heads + gpus - 2) : gpus / (gpus - 1);
    return load * system_.servers.rate.as_double() / system_.gpu.nvls_rate.value().as_double();
  }

  /// The data in one of a connection's slots.
  [[nodiscard]] Bytes slot() const {
    if (choice_.protocol == Protocol::kSimple) return system_.settings.buffsize / kSlots / 16 * 16;
    return choice_.protocol == Protocol::kLL ? 32 * kKiB : 576'000;
  }

  [[nodiscard]] Bytes share_on_channel() const {
    return std::max<Bytes>(call_.size / communicator_.ranks() / choice_.channels, 1);
  }

  /// Chunks are halved, down to `least`, until each channel has so many.
  [[nodiscard]] Bytes halved(Bytes chunk, Bytes least, double count) const {
    while (chunk > least &&
           static_cast<double>(call_.size) < count * static_cast<double>(choice_.channels * chunk))
      chunk /= 2;
    return chunk;
  }

  /// As calcCollChunking() in NCCL's enqueue.cc.
  [[nodiscard]] Bytes chunk() const {
    const auto heads = static_cast<double>(communicator_.heads());
    const auto gpus = static_cast<double>(communicator_.per_server());
    const Bytes nvls = std::min(slot(), 128 * kKiB);
    switch (choice_.algorithm) {
      case Algorithm::kTree: {
        if (choice_.protocol != Protocol::kLL128) break;
        const double depth =
            static_cast<double>(std::bit_width(static_cast<std::uint64_t>(communicator_.servers()))) +
            0.1 * gpus;
        return halved(halved(slot(), 128 * kKiB, depth * 64 / gpus), 32 * kKiB, depth * 16 / gpus);
      }
      case Algorithm::kCollNetDirect:
        return halved(halved(slot(), 128 * kKiB, 128 * heads), 32 * kKiB, 16 * heads);
      case Algorithm::kCollNetChain:
        return halved(
            halved(halved(std::min(slot(), 256 * kKiB), 128 * kKiB, 64 * gpus), 64 * kKiB, 8 * gpus),
            32 * kKiB, gpus);
      case Algorithm::kNvls:
        return halved(halved(halved(nvls, 64 * kKiB, 64 * heads), 32 * kKiB, 8 * heads), 16 * kKiB,
                      2 * heads);
      case Algorithm::kNvlsTree: {
        const bool is_small =
            communicator_.servers() >= 4 && system_.gpu.generation != GpuGeneration::kBlackwell;
        return halved(halved(is_small ? nvls / 2 : nvls, 64 * kKiB, 4 * heads), 32 * kKiB, heads);
      }
      case Algorithm::kPat:
        return halved(slot(), 64 * kKiB, call_.operation == Operation::kAllGather ? 32 : 16);
      case Algorithm::kRing:
        break;
    }
    return slot();
  }

  const System& system_;
  const Communicator& communicator_;
  const CollectiveCall& call_;
  Choice choice_;
};

bool is_exchange(const CollectiveCall& call) {
  return call.operation == Operation::kAllToAll || call.operation == Operation::kSendReceive;
}

class NcclLowering final : public Lowering, private SendLowering {
 public:
  NcclLowering(std::shared_ptr<const System> system, JobWishes wishes)
      : system_(std::move(system)), wishes_(std::move(wishes)), sends_(*system_) {}

  [[nodiscard]] std::int64_t channels(const RankGroup& group) const override {
    const Communicator communicator(*system_, group, wishes_);
    const bool has_nvls = system_->gpu.nvls_rate && communicator.heads() > 1;
    return qps_per_channel() *
           std::max(communicator.p2p_channels(), has_nvls ? communicator.nvls_channels() : 1);
  }
  [[nodiscard]] std::uint32_t qps_per_channel() const override { return system_->settings.qps_in_turn(); }

  [[nodiscard]] std::vector<std::unique_ptr<Plan>> lower(const CollectiveCall& call,
                                                         const RankGroup& group) const override {
    const Communicator communicator(*system_, group, wishes_);
    if (!is_exchange(call)) return KernelCall(*system_, communicator, call).plans(group, communicator);
    if (call.operation == Operation::kSendReceive)
      return plan_exchange(*system_, communicator, group, std::vector(group.ranks.size(), call.buffer()),
                           false);
    const std::shared_ptr<const Seating> seating = seated_by_server(communicator, group);
    const std::vector<Extent> by_member = call.shares(communicator.ranks());
    std::vector<Extent> shares(by_member.size());
    std::ranges::transform(seating->members, shares.begin(),
                           [&](Member member) { return by_member[static_cast<std::size_t>(member)]; });
    std::vector<std::unique_ptr<Plan>> plans =
        plan_exchange(*system_, communicator, seating->group, std::move(shares), true);
    for (std::unique_ptr<Plan>& plan : plans) plan = unseat(std::move(plan), seating);
    return plans;
  }

  [[nodiscard]] std::vector<std::unique_ptr<Plan>> lower_among(const RankGroup& few,
                                                               const CollectiveCall& call,
                                                               const RankGroup& group) const override {
    if (is_exchange(call)) return {};
    const Communicator communicator(*system_, group, wishes_);
    const KernelCall chosen(*system_, communicator, call);
    if (!chosen.keeps_its_pace()) return {};
    return chosen.plans(few, Communicator(*system_, few, wishes_));
  }

  [[nodiscard]] std::optional<AlgorithmName> algorithm_for(const CollectiveCall& call,
                                                           const RankGroup& group) const override {
    if (is_exchange(call)) return AlgorithmName{"p2p", protocol_name(Protocol::kSimple)};
    const Choice choice = Communicator(*system_, group, wishes_).choose(call.operation, call.size);
    return AlgorithmName{name_of(choice.algorithm), protocol_name(choice.protocol)};
  }

  [[nodiscard]] LoweringNeeds needs() const override {
    const NcclSettings& settings = system_->settings;
    return {.clearances = true,
            .keeps_to_rails = !settings.pxn_disable || settings.cross_nic == 0,
            // NCCL splits each message over the ports of a NIC.
            .stripes = static_cast<std::uint32_t>(system_->planes) *
                       (settings.ib_split_data_on_qps ? settings.ib_qps_per_connection : 1),
            .ignored_keys = wishes_.ignored_keys};
  }

  [[nodiscard]] const SendLowering* for_sends() const override { return this; }

 private:
  [[nodiscard]] std::uint32_t send_channels() const override {
    return qps_per_channel() * static_cast<std::uint32_t>(sends_.channels());
  }
  [[nodiscard]] std::int64_t most_slices(Bytes size) const override { return sends_.most_slices(size); }
  [[nodiscard]] std::unique_ptr<Schedule> slices_of(const Step& whole, HostId one,
                                                    HostId other) const override {
    return sends_.schedule(whole, system_->servers.joins(one, other));
  }
  [[nodiscard]] std::vector<Part> parts_of(Bytes size, HostId one, HostId other) const override {
    return sends_.parts_of(size, system_->servers.joins(one, other));
  }

  std::shared_ptr<const System> system_;
  JobWishes wishes_;
  LoneSends sends_;
};

}  // namespace

std::shared_ptr<const Lowering> make_lowering(std::shared_ptr<const System> system, const JobWishes& wishes) {
  return std::make_shared<NcclLowering>(std::move(system), wishes);
}

}  // namespace sluice::nccl

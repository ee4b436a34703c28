// NCCL's sends and receives, alone or grouped into an all-to-all.
#pragma once

#include "traffic-gen/lowering/nccl/lane.hpp"
#include "traffic-gen/lowering/nccl/tuner.hpp"

namespace sluice::nccl {

/// All-to-all or send-receive: a plan for each channel. `shares` is by receiver. The system and the group
/// must outlive them.
std::vector<std::unique_ptr<Plan>> plan_exchange(const System& system, const Communicator& communicator,
                                                 const RankGroup& group, std::vector<Extent> shares,
                                                 bool is_with_all);

/// A lone message, as between the stages of a pipeline. It does not wait for its receiver, so that a program
/// which counts on buffering cannot hang.
class LoneSends {
 public:
  explicit LoneSends(const System& system);

  [[nodiscard]] std::int64_t channels() const { return std::max(net_channels_, kInsideChannels); }
  [[nodiscard]] std::int64_t most_slices(Bytes size) const {
    return size / std::min(net_slice_, inside_slice_) + kSlots + channels();
  }
  /// `whole` is a send or a receive.
  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Step& whole, bool is_inside) const;
  [[nodiscard]] std::vector<SendLowering::Part> parts_of(Bytes size, bool is_inside) const;

 private:
  static constexpr std::int64_t kInsideChannels = 16;

  LaneCosts costs_;
  std::int64_t net_channels_;
  Bytes net_slice_;
  Bytes inside_slice_;
};

}  // namespace sluice::nccl

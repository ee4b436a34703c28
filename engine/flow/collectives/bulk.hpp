// A ring of a thousand GPUs sends millions of slices, and all its links go at one pace. So each channel of a
// pipelined collective, or of a wide all-to-all, becomes one piece of work for one Transfer, whatever its
// size. So does each channel of a message that NCCL slices.
#pragma once

#include "engine/flow/rates/network.hpp"
#include "traffic-gen/workload/program.hpp"

namespace sluice::flow {

/// All the messages of a collective, or the slices of one message.
class Loads {
 public:
  /// So many messages of one size, on one of a schedule's channels.
  struct Load {
    Rank from;
    Rank to;
    std::uint32_t channel;
    Bytes size;
    std::int64_t count;
    Bytes bytes;  ///< of them all, exactly
  };

  Loads(const Collective& collective, std::uint32_t first_channel, const Program& program,
        const Servers& servers);
  /// Of a collective or a send.
  Loads(const Program::Op& op, const Program& program, const Servers& servers);

  /// By NCCL's channel.
  [[nodiscard]] const std::vector<std::vector<Load>>& by_channel() const { return by_channel_; }
  [[nodiscard]] double messages() const { return messages_; }
  /// A pair of ranks counts once on each channel.
  [[nodiscard]] double connections() const { return connections_; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }

  void keep_only(std::span<const std::size_t> channels);
  void keep_those_to(std::span<const Rank> receivers);

  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::vector<Load>& of_channel : by_channel_) std::ranges::for_each(of_channel, visit);
  }

 private:
  void add_collective(const Collective& collective, std::uint32_t first_channel, const Program& program,
                      const Servers& servers);
  void add(Load load, const Program& program, const Servers& servers);
  void end_channel(Bytes total);

  std::vector<std::vector<Load>> by_channel_;
  double messages_ = 0;
  double connections_ = 0;
  Bytes bytes_ = 0;
};

/// A collective among one group, or a message of one size between two ranks.
struct Bulk {
  std::uint32_t job;
  const Program& program;
  const Program::Op& op;  ///< one of those that it stands for
  std::vector<std::pair<Transfer*, Work>> parts{};
  Bytes bytes = 0;
  Time tail{};                   ///< from the end of its last part, or all its time if it has none
  Time ack{};                    ///< the last of that, in which only a message's sender still waits
  Time overlap{};                ///< of its tail, with a run that follows at once
  Time inside{};                 ///< for which it keeps the busiest link in a server full, before its tail
  Time queued_inside{};          ///< what it can have waiting there at once
  std::vector<Use> gpu_links{};  ///< by host, as shares of those
  Time ended_at = kNever;
  std::int64_t runs = 0;
  Time active{};

  [[nodiscard]] bool is_message() const { return op.kind == Step::Kind::kSend; }
  /// On one connection.
  [[nodiscard]] Bytes most_in_flight() const {
    return is_message() ? kTiB : collective().plans().front()->most_in_flight();
  }
  // These two are for one that is no message.
  [[nodiscard]] const Collective& collective() const { return program.collective_of(op); }
  [[nodiscard]] const Program::Group& group() const {
    return program.groups[program.instances[op.link].group];
  }

  /// One for each channel that uses the fabric. Throws Refusal.
  void add_parts(const Loads& loads, const Experiment& experiment, Network& network);
  /// Once it has been timed.
  void add_gpu_links(const Loads& loads, const Experiment& experiment);
};

}  // namespace sluice::flow

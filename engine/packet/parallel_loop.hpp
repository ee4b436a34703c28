#pragma once

#include "engine/packet/lcores/worker_pool.hpp"
#include "engine/packet/peers.hpp"
#include "engine/packet/progress_reader.hpp"
#include "engine/packet/window_loop.hpp"

namespace sluice {

/// The shards of a fabric, each with a WindowLoop and an lcore, in one process or several. They run side by
/// side for as long as none can affect another, and then hand over the frames between them.
///
/// Every process must make the same calls, and gets the same answers.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
class ParallelLoop {
 public:
  /// `peers` is null if there is one process. `window_divisor` cuts each window into that many.
  ParallelLoop(Fabric& fabric, Peers* peers, int window_divisor, const Tap& tap);
  ParallelLoop(const ParallelLoop&) = delete;
  ParallelLoop& operator=(const ParallelLoop&) = delete;
  ~ParallelLoop();

  [[nodiscard]] Time next_work() const { return next_work_; }
  /// Throws RunError, whichever process failed.
  void run_until(Time end);

  /// For nodes that were changed from outside, in every process.
  void wake_all(Time now);

  void take_snapshot(ProgressSnapshot& snapshot, Time now);
  [[nodiscard]] bool has_frames();

 private:
  struct Parcel;

  struct RemoteFrame {
    TimedFrame frame;
    NodeId to;
  };

  /// Frames for one shard. They are written in one round and read in the next, so there are two.
  struct alignas(128) Mailbox {
    std::array<std::vector<RemoteFrame>, 2> frames;
  };

  struct Outlet {
    std::vector<TimedFrame>* frames;
    NodeId to;
    Mailbox* mailbox;
  };

  struct alignas(128) Shard {
    std::unique_ptr<WindowLoop> loop;
    std::vector<Outlet> outlets;
    std::vector<Mailbox> mail;  // for each shard of this process, and then for each process
    Time next_work{};           // of its nodes and the frames that it has just posted
    std::optional<ProgressReader> reader;
    const ProgressSnapshot* snapshot = nullptr;
  };

  void run_shard(std::size_t index, Time end);
  void trade_with_peers(const std::string& failure);
  void take_remote_frames(const Parcel& parcel);

  Fabric& fabric_;
  const Sharding& sharding_;
  Peers* peers_;

  int window_divisor_;
  WorkerPool workers_;
  std::vector<Shard> shards_;
  std::vector<Mailbox> from_peers_;  // by shard
  std::size_t writing_ = 0;          // which of each mailbox's two
  Time next_work_{};
};

}  // namespace sluice

#include "testbed/fabric/live_clock.hpp"

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_pause.h>

#include <condition_variable>
#include <mutex>

#include "testbed/fabric/eal.hpp"

namespace sluice {
namespace {

constexpr unsigned kRingFrames = 1024;
constexpr std::size_t kReservedFrames = 16384;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps a cache line apart
class LiveClock {
 public:
  LiveClock(Fabric& fabric, std::vector<LiveLcore*> lcores, const LiveClockOptions& options)
      : lcores_(std::move(lcores)),
        fabric_(fabric),
        options_(options),
        referee_(fabric),
        picoseconds_per_cycle_(1e12 / tsc_hz() / options.dilation) {
    fabric.pools().small.reserve(kReservedFrames);
    fabric.pools().hollow.reserve(kReservedFrames);
  }

  LiveOutcome run() {
    unsigned worker = -1U;
    for (std::size_t launched = 0; launched < lcores_.size(); ++launched) {
      worker = rte_get_next_lcore(worker, 1, 0);
      if (worker >= RTE_MAX_LCORE || rte_eal_remote_launch(enter, this, worker) != 0) {
        finish(
            {Status::kFailed, "DPDK has no lcore left to poll with; give it one more than the main one", {}});
        break;
      }
    }
    supervise();
    rte_eal_mp_wait_lcore();
    Outcome outcome = outcome_.value();
    std::vector<LcoreTiming> timings;
    for (const LiveLcore* lcore : lcores_) {
      outcome.stopped_at = later(outcome.stopped_at, lcore->time());
      timings.push_back(lcore->timing());
    }
    return {outcome, judge_timing(timings, options_.dilation, fabric_.experiment().live.catch_up)};
  }

 private:
  static int enter(void* opaque) {
    auto& self = *static_cast<LiveClock*>(opaque);
    try {
      const std::size_t index = self.start_together();
      if (index == 0) self.poll_and_judge(*self.lcores_[0]);
      while (!self.stopping_.load(std::memory_order_relaxed)) self.lcores_[index]->step(self.now());
    } catch (const std::exception& error) {
      self.finish({Status::kFailed, error.what(), {}});
    }
    return 0;
  }

  /// The clock starts when the last lcore is running. Returns the caller's place among them.
  std::size_t start_together() {
    const std::size_t index = lcores_ready_++;
    if (index + 1 == lcores_.size()) start_tsc_ = rte_rdtsc();
    while (start_tsc_ == 0 && !stopping_) rte_pause();
    return index;
  }

  [[nodiscard]] Time now() const {
    const auto cycles = static_cast<std::int64_t>(rte_rdtsc() - start_tsc_.load(std::memory_order_relaxed));
    return Time{static_cast<std::int64_t>(static_cast<double>(cycles) * picoseconds_per_cycle_)};
  }

  void poll_and_judge(LiveLcore& lcore) {
    Time judgement = referee_.next_judgement({});
    while (!stopping_.load(std::memory_order_relaxed)) {
      lcore.step(now(), judgement);
      if (lcore.time() < judgement) continue;
      if (options_.errands && options_.errands(lcore.time())) lcore.wake_all();
      if (const auto outcome = referee_.judge(lcore.time(), false)) return finish(*outcome);
      judgement = referee_.next_judgement(lcore.time());
      judged_at_.store(lcore.time(), std::memory_order_relaxed);
      share_done_.store(referee_.share_done(), std::memory_order_relaxed);
    }
  }

  /// Wakes seldom, since on a small machine it takes a polling lcore's CPU.
  void supervise() {
    std::unique_lock lock(outcome_lock_);
    while (!finished_.wait_for(lock, 100ms, [this] { return outcome_.has_value(); })) {
      lock.unlock();
      if (options_.observer && !options_.observer({judged_at_, share_done_}))
        finish(Referee::interrupted({}));
      lock.lock();
    }
  }

  /// The first outcome stands.
  void finish(const Outcome& outcome) {
    stopping_ = true;
    const std::scoped_lock lock(outcome_lock_);
    if (!outcome_) outcome_ = outcome;
    finished_.notify_all();
  }

  std::vector<LiveLcore*> lcores_;
  Fabric& fabric_;
  const LiveClockOptions& options_;
  Referee referee_;
  std::atomic<Time> judged_at_{};
  std::atomic<double> share_done_ = 0;
  std::mutex outcome_lock_;
  std::condition_variable finished_;
  std::optional<Outcome> outcome_;

  // Both lcores read these all the time, so nothing that changes may share their cache line.
  alignas(128) double picoseconds_per_cycle_;
  std::atomic<std::uint64_t> start_tsc_ = 0;
  std::atomic<std::size_t> lcores_ready_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace

Time shortest_live_timeout(const Experiment& experiment, double dilation) {
  return Time{
      static_cast<std::int64_t>(static_cast<double>(experiment.live.timeout_floor.count()) / dilation)};
}

LiveOutcome run_on_live_clock(Fabric& fabric, const LiveClockOptions& options) {
  LiveLcore generator(fabric, fabric.experiment().topology.host_nodes(), options.dilation);
  LiveLcore switches(fabric, fabric.experiment().topology.switch_nodes(), options.dilation);
  LiveLcore::connect(generator, switches, kRingFrames);
  return run_lcores(fabric, {&generator, &switches}, options);
}

LiveOutcome run_lcores(Fabric& fabric, std::vector<LiveLcore*> lcores, const LiveClockOptions& options) {
  return LiveClock(fabric, std::move(lcores), options).run();
}

}  // namespace sluice

#include "testbed/fabric/live_clock.hpp"

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_pause.h>

#include <condition_variable>
#include <mutex>

#include "testbed/fabric/eal.hpp"
#include "testbed/fabric/live_lcore.hpp"

namespace sluice {
namespace {

constexpr unsigned kRingFrames = 1024;
constexpr std::size_t kReservedFrames = 16384;

class LiveClock {
 public:
  LiveClock(Fabric& fabric, const LiveClockOptions& options)
      : generator_(fabric, 0, fabric.experiment().topology.host_count(), options.dilation),
        switches_(fabric, fabric.experiment().topology.host_count(),
                  fabric.experiment().topology.node_count(), options.dilation),
        fabric_(fabric),
        options_(options),
        referee_(fabric),
        picoseconds_per_cycle_(1e12 / tsc_hz() / options.dilation) {
    LiveLcore::connect(generator_, switches_, kRingFrames);
    fabric.pools().small.reserve(kReservedFrames);
    fabric.pools().hollow.reserve(kReservedFrames);
  }

  LiveOutcome run() {
    const unsigned first_worker = rte_get_next_lcore(-1U, 1, 0);
    launch<&LiveClock::run_generator>(first_worker);
    launch<&LiveClock::run_switches>(rte_get_next_lcore(first_worker, 1, 0));
    supervise();
    rte_eal_mp_wait_lcore();
    Outcome outcome = outcome_.value();
    outcome.stopped_at = std::max(generator_.time(), switches_.time());
    const std::array timings{generator_.timing(), switches_.timing()};
    return {outcome, judge_timing(timings, options_.dilation, fabric_.experiment().live.catch_up)};
  }

 private:
  template <void (LiveClock::*Body)()>
  void launch(unsigned lcore) {
    const auto enter = [](void* opaque) {
      auto& self = *static_cast<LiveClock*>(opaque);
      try {
        self.start_together();
        (self.*Body)();
      } catch (const std::exception& error) {
        self.finish({Status::kFailed, error.what(), {}});
      }
      return 0;
    };
    if (lcore >= RTE_MAX_LCORE || rte_eal_remote_launch(enter, this, lcore) != 0) {
      finish({Status::kFailed, "DPDK has no free lcore for the live clock", {}});
    }
  }

  /// The clock starts when the last lcore is running.
  void start_together() {
    if (++lcores_ready_ == kLiveLcores) start_tsc_ = rte_rdtsc();
    while (start_tsc_ == 0 && !stopping_) rte_pause();
  }

  [[nodiscard]] Time now() const {
    const auto cycles = static_cast<std::int64_t>(rte_rdtsc() - start_tsc_.load(std::memory_order_relaxed));
    return Time{static_cast<std::int64_t>(static_cast<double>(cycles) * picoseconds_per_cycle_)};
  }

  void run_generator() {
    Time judgement = referee_.next_judgement({});
    while (!stopping_.load(std::memory_order_relaxed)) {
      generator_.step(now(), judgement);
      if (generator_.time() < judgement) continue;
      if (const auto outcome = referee_.judge(generator_.time(), false)) return finish(*outcome);
      judgement = referee_.next_judgement(generator_.time());
      judged_at_.store(generator_.time(), std::memory_order_relaxed);
      share_done_.store(referee_.share_done(), std::memory_order_relaxed);
    }
  }

  void run_switches() {
    while (!stopping_.load(std::memory_order_relaxed)) switches_.step(now());
  }

  /// Wakes seldom, since on a small machine it takes a polling lcore's CPU.
  void supervise() {
    std::unique_lock lock(outcome_lock_);
    while (!finished_.wait_for(lock, 200ms, [this] { return outcome_.has_value(); })) {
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

  LiveLcore generator_;
  LiveLcore switches_;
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
  return LiveClock(fabric, options).run();
}

}  // namespace sluice

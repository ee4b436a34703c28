#include "engine/packet/virtual_clock.hpp"

#include "core/error.hpp"
#include "engine/packet/parallel_loop.hpp"

namespace sluice {
namespace {

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
class VirtualClock {
 public:
  VirtualClock(Fabric& fabric, const VirtualClockOptions& options)
      : fabric_(fabric),
        options_(options),
        loop_(fabric, options.peers, options.window_divisor, options.tap),
        monitor_(fabric) {}

  Outcome run() {
    Outcome outcome = run_to_end();
    loop_.gather_nodes(outcome.stopped_at);
    return outcome;
  }

 private:
  Outcome run_to_end() {
    try {
      Outcome outcome = run_to_verdict();
      if (outcome.status == Status::kCompleted) drain();
      outcome.stopped_at = now_;
      return outcome;
    } catch (const RunError& error) {
      return {Status::kFailed, error.what(), now_};
    }
  }

  Outcome run_to_verdict() {
    while (true) {
      advance();
      loop_.take_snapshot(snapshot_, now_);
      if (auto outcome = monitor_.judge(now_, snapshot_, loop_.next_work() == kNever)) return *outcome;
      const bool stops = options_.observer && !options_.observer({now_, monitor_.share_done()});
      if (options_.peers != nullptr ? options_.peers->any(stops) : stops)
        return RunMonitor::interrupted(now_);
    }
  }

  /// To the next judgement that has any work before it.
  void advance() {
    now_ = monitor_.next_judgement(loop_.next_work());
    loop_.run_until(now_);
  }

  /// Late duplicates and CNPs may still be under way. Letting them land makes the counters add up.
  void drain() {
    fabric_.call_off_events(now_);
    const Time deadline = std::min(now_ + monitor_.stall_timeout(), monitor_.next_judgement(kNever));
    while (loop_.has_frames() && loop_.next_work() < deadline) advance();
  }

  Fabric& fabric_;
  const VirtualClockOptions& options_;
  ParallelLoop loop_;
  RunMonitor monitor_;
  ProgressSnapshot snapshot_;
  Time now_{};
};

}  // namespace

Outcome run_on_virtual_clock(Fabric& fabric, const VirtualClockOptions& options) {
  return VirtualClock(fabric, options).run();
}

}  // namespace sluice

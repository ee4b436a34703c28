#include "testbed/fabric/virtual_clock.hpp"

#include "core/error.hpp"

namespace sluice {
namespace {

class VirtualClock {
 public:
  VirtualClock(Fabric& fabric, const VirtualClockOptions& options)
      : fabric_(fabric),
        observer_(options.observer),
        loop_(fabric, fabric.experiment().topology.all_nodes()),
        referee_(fabric),
        window_(std::max(loop_.longest_window() / options.window_divisor, Time{1})) {
    loop_.add_tap(options.tap);
  }

  Outcome run() {
    try {
      Outcome outcome = run_to_verdict();
      if (outcome.status == Status::kCompleted) drain();
      outcome.stopped_at = now_;
      return outcome;
    } catch (const RunError& error) {
      return {Status::kFailed, error.what(), now_};
    }
  }

 private:
  Outcome run_to_verdict() {
    while (true) {
      advance();
      survey_.take(fabric_, loop_.nodes(), now_);
      if (auto outcome = referee_.judge(now_, survey_, loop_.next_work() == kNever)) return *outcome;
      if (observer_ && !observer_({now_, referee_.share_done()})) return Referee::interrupted(now_);
    }
  }

  /// To the next judgement that has any work before it.
  void advance() {
    now_ = referee_.next_judgement(loop_.next_work());
    for (Time from; (from = loop_.next_work()) < now_;) loop_.run({from, std::min(from + window_, now_)});
  }

  /// Late duplicates and CNPs may still be under way. Letting them land makes the counters add up.
  void drain() {
    const Time deadline = std::min(now_ + referee_.stall_timeout(), referee_.next_judgement(kNever));
    while (fabric_.pools().frames_in_use() > 0 && loop_.next_work() < deadline) advance();
  }

  Fabric& fabric_;
  const ProgressObserver& observer_;
  WindowLoop loop_;
  Referee referee_;
  Survey survey_;
  Time window_;
  Time now_{};
};

}  // namespace

Outcome run_on_virtual_clock(Fabric& fabric, const VirtualClockOptions& options) {
  return VirtualClock(fabric, options).run();
}

}  // namespace sluice

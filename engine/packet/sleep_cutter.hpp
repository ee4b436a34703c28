#pragma once

#include <unistd.h>

#include <csignal>
#include <ctime>

namespace sluice {

/// While it lives, a signal ends this thread's sleeps within 2 ms. Other system calls resume.
class SleepCutter {
 public:
  SleepCutter() {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSignal;
    event._sigev_un._tid = gettid();
    is_running_ =
        sigaction(kSignal, &action, nullptr) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
    constexpr timespec kPeriod{0, 2'000'000};
    constexpr itimerspec kRepeatedly{kPeriod, kPeriod};
    if (is_running_) timer_settime(timer_, 0, &kRepeatedly, nullptr);
  }
  SleepCutter(const SleepCutter&) = delete;
  SleepCutter& operator=(const SleepCutter&) = delete;
  ~SleepCutter() {
    if (!is_running_) return;
    timer_delete(timer_);
    (void)std::signal(kSignal, SIG_DFL);
  }

 private:
  static constexpr int kSignal = SIGURG;  // ignored by default, so a late one does no harm

  timer_t timer_{};
  bool is_running_;
};

}  // namespace sluice

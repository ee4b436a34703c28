#include "testbed/cli/interrupts.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <initializer_list>

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

/// `timeout` and its like signal both a process and its group, which is one request.
constexpr std::chrono::seconds kShortestRepeat{1};

std::atomic<Clock::time_point> first_interrupt;

void on_interrupt(int signal) {
  const Clock::time_point now = Clock::now();
  Clock::time_point first{};
  if (first_interrupt.compare_exchange_strong(first, now) || now - first < kShortestRepeat) return;
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool was_interrupted() { return first_interrupt.load() != Clock::time_point{}; }

}  // namespace sluice

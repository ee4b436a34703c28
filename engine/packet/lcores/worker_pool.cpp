#include "engine/packet/lcores/worker_pool.hpp"

#include <rte_pause.h>
#include <sched.h>

#include <utility>

namespace sluice {
namespace {

/// A window can be shorter than a wake-up. Yielding keeps it going where there are more threads than CPUs.
template <class Condition>
void spin_until(Condition holds) {
  constexpr int kSpinsBeforeYielding = 200;
  for (int spins = 0; !holds();) {
    if (spins == kSpinsBeforeYielding) {
      sched_yield();
    } else {
      ++spins;
      rte_pause();
    }
  }
}

}  // namespace

WorkerPool::WorkerPool(std::size_t size) : failures_(size), workers_(size - 1, [this] { serve(); }) {}

WorkerPool::~WorkerPool() {
  task_ = nullptr;
  ++tasks_begun_;
}

void WorkerPool::run(const Task& task) {
  if (failures_.size() == 1) return task(0);
  task_ = &task;
  working_ = failures_.size() - 1;
  ++tasks_begun_;
  attempt(0);
  spin_until([this] { return working_ == 0; });
  std::exception_ptr first;
  for (std::exception_ptr& failure : failures_) {
    if (failure && !first) first = failure;
    failure = nullptr;
  }
  if (first) std::rethrow_exception(first);
}

void WorkerPool::serve() {
  const std::size_t member = joined_++;
  for (std::uint64_t done = 0;; ++done) {
    spin_until([&] { return tasks_begun_ != done; });
    if (task_ == nullptr) return;
    attempt(member);
    --working_;
  }
}

void WorkerPool::attempt(std::size_t member) {
  try {
    (*task_)(member);
  } catch (...) {
    failures_[member] = std::current_exception();
  }
}

}  // namespace sluice

#include "testbed/fabric/crew.hpp"

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_pause.h>
#include <sched.h>

#include <utility>

#include "core/error.hpp"
#include "testbed/fabric/eal.hpp"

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

Crew::Crew(std::size_t size) : failures_(size) {
  if (size > worker_lcores() + 1) throw RunError("DPDK has too few lcores for so many cores");
  unsigned lcore = -1U;
  for (std::size_t launched = 1; launched < size; ++launched) {
    lcore = rte_get_next_lcore(lcore, 1, 0);
    rte_eal_remote_launch(serve, this, lcore);
  }
}

Crew::~Crew() {
  task_ = nullptr;
  ++tasks_begun_;
  rte_eal_mp_wait_lcore();
}

void Crew::run(const Task& task) {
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

int Crew::serve(void* opaque) {
  auto& self = *static_cast<Crew*>(opaque);
  const std::size_t member = self.joined_++;
  for (std::uint64_t done = 0;; ++done) {
    spin_until([&] { return self.tasks_begun_ != done; });
    if (self.task_ == nullptr) return 0;
    self.attempt(member);
    --self.working_;
  }
}

void Crew::attempt(std::size_t member) {
  try {
    (*task_)(member);
  } catch (...) {
    failures_[member] = std::current_exception();
  }
}

}  // namespace sluice

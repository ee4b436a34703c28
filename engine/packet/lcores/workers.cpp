#include "engine/packet/lcores/workers.hpp"

#include <fmt/format.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "core/error.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {

Workers::Workers(std::size_t count, std::function<void()> work) : work_(std::move(work)) {
  if (count > worker_lcores())
    throw RunError(
        fmt::format("this needs {} lcores beside the main one, and DPDK has {}", count, worker_lcores()));
  ++handovers_;
  unsigned lcore = -1U;
  for (std::size_t launched = 0; launched < count; ++launched) {
    lcore = rte_get_next_lcore(lcore, 1, 0);
    rte_eal_remote_launch(enter, this, lcore);
  }
}

Workers::~Workers() {
  if (worker_lcores() > 0) rte_eal_mp_wait_lcore();
  ++handovers_;
}

int Workers::enter(void* opaque) {
  auto& self = *static_cast<Workers*>(opaque);
  ++self.handovers_;
  FramePool::enter_lcore();
  self.work_();
  ++self.handovers_;
  return 0;
}

}  // namespace sluice

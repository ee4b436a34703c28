#include "traffic-gen/nic/send_order.hpp"

#include <gtest/gtest.h>

#include "core/random.hpp"

namespace sluice::test {
namespace {

TEST(SendOrder, AgreesWithALinearSearchAndPrefersTheLowestSlot) {
  RandomStream draws(1);
  SendOrder order;
  std::vector<Time> times;
  for (int change = 0; change < 5000; ++change) {
    if (change % 500 == 0) {
      order.add_slot();
      times.push_back(kNever);
    }
    const std::uint32_t slot = draws.below(static_cast<std::uint32_t>(times.size()));
    times[slot] = draws.chance(0.6) ? kNever : Time{draws.below(4)};
    order.set(slot, times[slot]);

    const auto first = std::ranges::min_element(times);
    ASSERT_EQ(order.earliest(), *first);
    if (*first != kNever) {
      ASSERT_EQ(order.earliest_slot(), first - times.begin());
    }
    std::vector<Time> others = times;
    others[slot] = kNever;
    ASSERT_EQ(order.earliest_besides(slot), std::ranges::min(others));
  }
}

}  // namespace
}  // namespace sluice::test

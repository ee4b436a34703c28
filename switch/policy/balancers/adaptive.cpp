// Adaptive routing: each packet takes the port with the shortest wait, and equal ports take turns.
#include "switch/policy/balancers/turns.hpp"

namespace sluice {
namespace {

class Adaptive final : public Balancer {
 public:
  explicit Adaptive(const BalancerContext& context) : turns_(context) {}

  PortId choose(const Packet& packet, const NextHops& hops, const SwitchView& view) override {
    const auto grade_at = [&](std::size_t index) {
      return grade(view.load({hops.ports[index], packet.priority}), packet.now);
    };

    std::size_t index = turns_.take(packet, hops);
    std::size_t best = index;
    std::int64_t lowest = grade_at(best);
    for (std::size_t tried = 1; tried < hops.count() && lowest > 0; ++tried) {
      index = index + 1 < hops.count() ? index + 1 : 0;
      if (const std::int64_t own = grade_at(index); own < lowest)
        std::tie(best, lowest) = std::pair(index, own);
    }
    return hops.ports[best];
  }

 private:
  /// Coarse, as in hardware. By exact waits, a steady flow would keep to the port that its last frame is just
  /// leaving, and such flows would collide on the way down.
  static std::int64_t grade(const PortLoad& load, Time now) {
    constexpr Bytes kGrade = 32 * kKiB;
    const Time closed_for = load.open_at - now;
    const Time per_grade = load.rate.time_for_frame(kGrade);
    return (closed_for < per_grade ? 0 : closed_for / per_grade) + load.queued / kGrade;
  }

  Turns turns_;
};

const bool kAdaptive = Registry<BalancerKind>::add("adaptive", {.summary = "by the shortest queue.",
                                                                .sprays = true,
                                                                .avoids_queues = true,
                                                                .make = make_balancer<Adaptive>});

}  // namespace

}  // namespace sluice

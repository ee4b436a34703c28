// RED marking on the instantaneous length of an egress queue, as DCQCN expects it.
#include "switch/policy/marking_policy.hpp"
#include "switch/policy/switch_settings.hpp"

namespace sluice {
namespace {

class Red final : public MarkingPolicy {
 public:
  Red(std::size_t ports, RandomStream draws) : profiles_of_(ports), draws_(draws) {}

  Floors configure(PortId port, const SwitchView& view) override {
    const EcnSettings& ecn = view.settings().ecn;
    const PortScale& scale = view.scale(port);
    const Rate rate = view.load({port, 0}).rate;
    PerPriority<EcnProfile> profiles{};
    for (Priority priority = 0; priority < kPriorities; ++priority) {
      const bool is_like_first = priority > 0 && scale.marking[priority] == scale.marking[0];
      profiles[priority] = is_like_first ? profiles[0] : ecn.profile_for(rate, scale, priority);
    }
    profiles_of_[port] = place_for(profiles);
    const Bytes lowest = std::ranges::min(profiles, {}, &EcnProfile::kmin).kmin;
    return ecn.at == MarkAt::kEnqueue ? Floors{.on_enqueue = lowest} : Floors{.on_dequeue = lowest};
  }

  bool marks(QueueId queue, Bytes queued) override {
    return profiles_[profiles_of_[queue.port]][queue.priority].marks(queued, draws_);
  }

 private:
  std::uint32_t place_for(const PerPriority<EcnProfile>& profiles) {
    if (const auto known = std::ranges::find(profiles_, profiles); known != profiles_.end())
      return static_cast<std::uint32_t>(known - profiles_.begin());
    std::uint32_t unused = 0;
    while (unused < profiles_.size() && std::ranges::count(profiles_of_, unused) > 0) ++unused;
    if (unused == profiles_.size()) profiles_.emplace_back();
    profiles_[unused] = profiles;
    return unused;
  }

  std::vector<PerPriority<EcnProfile>> profiles_;  // each once, so that they stay in the cache
  std::vector<std::uint32_t> profiles_of_;         // by port
  RandomStream draws_;
};

}  // namespace

std::unique_ptr<MarkingPolicy> make_red(std::size_t ports, RandomStream draws) {
  return std::make_unique<Red>(ports, draws);
}

}  // namespace sluice

#include "traffic-gen/nic/pacer.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace sluice {

Pacer::Pacer(const NicProfile& profile, const FlowContext& flow)
    : controller_(profile.algorithm->start_flow(flow)),
      settings_(profile.settings),
      line_rate_(flow.line_rate),
      rate_(flow.line_rate) {
  if (!controller_) refuse_decision("gave nothing for a flow");
  follow_decision({});
}

Entropy Pacer::choose_path(Time now, PortId plane) {
  const Entropy entropy = controller_->choose_path(now, plane);
  follow_decision(now);
  return entropy;
}

void Pacer::follow_settings(Time now) {
  controller_->on_new_settings();
  follow_decision(now);
}

[[gnu::noinline]] void Pacer::refuse_decision(const std::string& fault) const {
  throw RunError(fmt::format("the controller \"{}\" {}", settings_.cc_name(), fault));
}

[[gnu::noinline]] void Pacer::refuse_bad_figures() const {
  refuse_decision(
      decision_.rate_bps > 0
          ? fmt::format("asked for a window of {} B, which must be above 0", decision_.window_bytes)
          : fmt::format("asked for a rate of {} b/s, which must be above 0", decision_.rate_bps));
}

}  // namespace sluice

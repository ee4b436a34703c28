#include "engine/packet/link_capture.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

constexpr std::uint32_t kNotCaptured = ~std::uint32_t{0};

Recorder::Config recorder_config(const Experiment& experiment, const CaptureSettings& settings,
                                 LinkCapture::Clock clock, Time now) {
  const bool is_live = clock != LinkCapture::Clock::kVirtual;
  Recorder::Config config{{},
                          settings.snap_length,
                          settings.size_limit,
                          {},
                          clock == LinkCapture::Clock::kWall
                              ? std::chrono::system_clock::now().time_since_epoch() -
                                    std::chrono::duration_cast<std::chrono::nanoseconds>(now)
                              : 0ns,
                          is_live};
  Rate slowest = kFastestLink;
  for (const LinkEvent& event : experiment.events)
    slowest = std::min(slowest, event.change.rate.value_or(slowest));
  for (const LinkEnd end : settings.ends_in(experiment.topology)) {
    const Rate rate = experiment.topology.link_at(end).rate;
    config.interfaces.push_back({.name = experiment.topology.name_of(end), .speed = rate});
    // A frame is handed in when it starts, some time in a window, and is stamped with its end.
    config.disorder =
        later(config.disorder, experiment.round_trip(end) +
                                   std::min(rate, slowest).time_for(wire_bytes(experiment.largest_frame)));
  }
  if (is_live) config.disorder += 2 * experiment.live.catch_up;
  return config;
}

}  // namespace

LinkCapture::LinkCapture(const Experiment& experiment, const CaptureSettings& settings, Clock clock, Time now)
    : interface_of_(experiment.topology.node_count()),
      recorder_(settings.file, recorder_config(experiment, settings, clock, now)) {
  std::uint32_t interface = 0;
  for (const LinkEnd end : settings.ends_in(experiment.topology)) {
    interface_of_[end.node].resize(experiment.topology.port_count(end.node), kNotCaptured);
    interface_of_[end.node][end.port] = interface++;
  }
}

std::function<Tap()> LinkCapture::taps() {
  return [this]() -> Tap {
    return [this, input = recorder_.add_input()](LinkEnd from, Time at, const Frame& frame) {
      const std::vector<std::uint32_t>& interfaces = interface_of_[from.node];
      if (!interfaces.empty() && interfaces[from.port] != kNotCaptured)
        input(interfaces[from.port], at, frame);
      return true;
    };
  };
}

}  // namespace sluice

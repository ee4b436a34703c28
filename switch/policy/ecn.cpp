#include "switch/policy/ecn.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {

namespace {

EcnProfile profile_of(Marking marking, Rate rate, const PortScale& scale) {
  if (marking == Marking::kNscc) return {scale.bdp(rate) / 5, scale.bdp(rate) * 4 / 5, 1};
  const Bytes least = scale.least_to_mark();
  if (marking == Marking::kDcqcn)
    return {std::max(rate.bytes_in(32us), least), std::max(rate.bytes_in(128us), 4 * least), 0.2};
  if (marking == Marking::kDcqcnPaper)
    return {std::max(rate.bytes_in(1us), least), std::max(rate.bytes_in(40us), 4 * least), 0.01};
  const Bytes step = std::max(rate.bytes_in(24us), least);
  return {step, step, 1};
}

}  // namespace

void EcnSettings::declare(Settings& settings) {
  const kind::Size threshold{0, kTiB};
  settings.add("ecn.enabled", enabled, kind::Flag{},
               "Whether the switch marks. Frames without ECT are never marked.");
  settings.add_automatic(
      "ecn.profile", profile, kind::Choice<Marking>{"dcqcn", "dctcp", "dcqcn-paper", "nscc"},
      "What auto means in the next three. dcqcn: 400KB and 1600KB for each 100Gbps of the port, and 0.2. "
      "dcqcn-paper: 5KB and 200KB for each 40Gbps, and 0.01. "
      "dctcp: a step at 300KB for each 100Gbps. nscc: 0.2 and 0.8 bandwidth-delay products, and 1. "
      "None starts below three frames. auto follows the controller of the flows in each queue.");
  settings.add_automatic("ecn.kmin", kmin, threshold, "Queue length up to which nothing is marked.");
  settings.add_automatic("ecn.kmax", kmax, threshold, "Queue length above which everything is marked.");
  settings.add_automatic("ecn.pmax", pmax, kind::kProbability,
                         "The chance of a mark at kmax; it rises linearly from kmin.");
  settings.add("ecn.for_rate", for_rate, kind::BitRate{},
               "A kmin and kmax that are given hold at this rate, and grow with a port's.");
  settings.add("ecn.at", at, kind::Choice<MarkAt>{"dequeue", "enqueue"},
               "Mark by the bytes behind a frame as it leaves, or by those ahead of it as it joins.");
}

EcnProfile EcnSettings::profile_for(Rate rate, const PortScale& scale, Priority priority) const {
  if (!enabled) return {std::numeric_limits<Bytes>::max(), std::numeric_limits<Bytes>::max(), 0};
  EcnProfile usual = profile_of(profile.value_or(scale.marking[priority]), rate, scale);
  const auto scaled = [&](Bytes size) {
    return static_cast<Bytes>(static_cast<double>(size) *
                              (rate.as_double() / for_rate.value_or(rate).as_double()));
  };
  // A threshold that is given takes along an automatic one that depends on the flows, and cannot be foreseen.
  if (usual.kmin == scale.least_to_mark() || (!profile && scale.marking[priority] != Marking::kDcqcn)) {
    if (kmin) usual.kmax = std::max(usual.kmax, scaled(*kmin));
    if (kmax) usual.kmin = std::min(usual.kmin, scaled(*kmax));
  }
  const EcnProfile result{kmin ? scaled(*kmin) : usual.kmin, kmax ? scaled(*kmax) : usual.kmax,
                          pmax.value_or(usual.pmax)};
  if (result.kmin > result.kmax) {
    throw SettingError(
        kmin ? "ecn.kmin" : "ecn.kmax",
        fmt::format("on a {} port kmin ({}) is above kmax ({}); set both, with kmin at most kmax",
                    format_rate(rate), format_size(result.kmin), format_size(result.kmax)));
  }
  return result;
}

}  // namespace sluice

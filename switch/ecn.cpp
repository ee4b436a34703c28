#include "switch/ecn.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {

void EcnSettings::declare(Settings& settings) {
  const kind::Size threshold{0, kTiB};
  settings.add("ecn.enabled", enabled, kind::Flag{},
               "Whether the switch marks. Frames without ECT are never marked.");
  settings.add(
      "ecn.profile", profile, kind::Choice<Profile>{"dcqcn", "dctcp", "nscc"},
      "What auto means in the next three. dcqcn: 400KB and 1600KB for each 100Gbps of the port, and 0.2. "
      "dctcp: a step at 300KB for each 100Gbps. nscc: 0.2 and 0.8 bandwidth-delay products, and 1.");
  settings.add_automatic("ecn.kmin", kmin, threshold, "Queue length up to which nothing is marked.");
  settings.add_automatic("ecn.kmax", kmax, threshold, "Queue length above which everything is marked.");
  settings.add_automatic("ecn.pmax", pmax, kind::kProbability,
                         "The chance of a mark at kmax; it rises linearly from kmin.");
  settings.add("ecn.for_rate", for_rate, kind::BitRate{},
               "A kmin and kmax that are given hold at this rate, and grow with a port's.");
  settings.add("ecn.at", at, kind::Choice<MarkAt>{"dequeue", "enqueue"},
               "Mark by the bytes behind a frame as it leaves, or by those ahead of it as it joins.");
}

EcnProfile EcnSettings::profile_for(Rate rate, Bytes bdp) const {
  if (!enabled) return {std::numeric_limits<Bytes>::max(), std::numeric_limits<Bytes>::max(), 0};
  EcnProfile usual{rate.bytes_in(32us), rate.bytes_in(128us), 0.2};
  if (profile == Profile::kDctcp) usual = {rate.bytes_in(24us), rate.bytes_in(24us), 1};
  if (profile == Profile::kNscc) usual = {bdp / 5, bdp * 4 / 5, 1};
  const auto scaled = [&](Bytes size) {
    return static_cast<Bytes>(static_cast<double>(size) *
                              (rate.as_double() / for_rate.value_or(rate).as_double()));
  };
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

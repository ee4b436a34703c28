#include "traffic-gen/nic/pacer.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace sluice {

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

#pragma once

#include "core/units.hpp"

namespace sluice {

/// Tells when an algorithm makes frames faster than a link could carry them.
class NoticeBudget {
 public:
  /// They may run so far ahead of the link.
  static constexpr Bytes kMostBacklog = kMiB;

  [[nodiscard]] bool admits(Bytes on_wire, Rate rate, Time now) {
    sent_by_ = later(sent_by_, now) + rate.time_for(on_wire);
    return sent_by_ <= now + rate.time_for(kMostBacklog);
  }

 private:
  Time sent_by_{};
};

}  // namespace sluice

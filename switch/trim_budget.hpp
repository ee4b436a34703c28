#pragma once

#include <algorithm>

#include "core/units.hpp"

namespace sluice {

/// Holds trimmed packets to a share of one link, as NDP's switches do (Handley et al., SIGCOMM 2017, section
/// 3.1). Each draws a resend, so with strict priority a wide incast would leave no room for data.
class TrimBudget {
 public:
  [[nodiscard]] bool is_spent() const { return left_ < 0; }

  [[nodiscard]] bool is_full() const { return left_ == kBurst; }

  /// For one that leaves while other frames wait.
  void charge_header(Bytes on_wire, double share) { left_ -= static_cast<double>(on_wire) * (1 - share); }
  void credit_data(Bytes on_wire, double share) {
    left_ = std::min(left_ + static_cast<double>(on_wire) * share, kBurst);
  }

 private:
  /// The few headers of ordinary congestion never wait.
  static constexpr double kBurst = 4096;

  double left_ = kBurst;
};

}  // namespace sluice

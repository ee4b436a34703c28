#pragma once

#include <vector>

#include "core/units.hpp"

namespace sluice {

/// A requester with work, at one instant.
struct FlowSample {
  Time at;
  std::uint32_t local_qp;
  Bytes acknowledged;  ///< in all
  Bytes sent;          ///< in all, on the wire
  Rate allowed = kSlowestLink;
  Bytes window;
  std::vector<double> controller;  ///< its variables
  std::vector<double> chooser;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(at, local_qp, acknowledged, sent, allowed, window, controller, chooser);
  }
};

}  // namespace sluice

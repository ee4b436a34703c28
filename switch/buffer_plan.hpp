// How a switch's memory is divided before any frame arrives.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/settings.hpp"
#include "wire/pfc.hpp"

namespace sluice {

enum class FlowControl { kPfc, kNone };

struct BufferSettings {
  Bytes size = 32 * kMiB;
  FlowControl flow_control = FlowControl::kPfc;
  std::vector<int> lossless{3};
  std::optional<Bytes> headroom;
  Bytes reserved = 4 * kKiB;
  double alpha = 0.125;
  std::optional<Bytes> xon_offset;
  int quanta = kMostQuanta;
  double lossy_alpha = 1;

  void declare(Settings& settings);
  [[nodiscard]] PriorityMask lossless_mask() const {
    return flow_control == FlowControl::kPfc ? mask_of(lossless) : 0;
  }
};

/// A port's cable, as far as headroom depends on it.
struct PauseLoop {
  Rate rate;        ///< the highest that the link ever has
  Time round_trip;  ///< the cable both ways, and the pipelines at both ends
};

/// The most that can arrive on one priority from the moment when a frame sets off its pause.
Bytes headroom_needed(const PauseLoop& loop, Bytes largest_frame);

struct BufferPlan {
  PriorityMask lossless;
  std::vector<Bytes> headroom;  ///< by port, for each of its lossless priorities
  Bytes reserved;               ///< likewise
  Bytes shared;                 ///< all the rest
  Bytes xon_offset;
  double alpha;
  double lossy_alpha;
};

/// Throws SettingError, with the arithmetic, if the settings cannot work.
BufferPlan plan_buffer(const BufferSettings& settings, std::span<const PauseLoop> ports, Bytes largest_frame);

}  // namespace sluice

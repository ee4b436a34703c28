// How a switch's memory is divided before any frame arrives.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/settings.hpp"
#include "wire/format/pfc.hpp"

namespace sluice {

enum class FlowControl { kPfc, kNone, kCredit };

struct BufferSettings {
  static constexpr Bytes kUsualSize = 32 * kMiB;

  Bytes size = kUsualSize;
  FlowControl flow_control = FlowControl::kPfc;
  std::vector<int> lossless{3};
  std::optional<Bytes> headroom;
  Bytes reserved = 4 * kKiB;
  double alpha = 0.125;
  std::optional<Bytes> xon_offset;
  int pause_quanta = kMostQuanta;
  double lossy_alpha = 1;
  std::optional<Bytes> lane_buffer;
  std::vector<int> lanes{kOwnLanes.begin(), kOwnLanes.end()};
  std::optional<Bytes> given_size{};  ///< or else `size` follows from the ports

  void declare(Settings& settings);
  [[nodiscard]] bool uses_credits() const { return flow_control == FlowControl::kCredit; }
  [[nodiscard]] LaneMap lane_map() const;
  /// Of queues: a lane is lossless if any of its priorities is.
  [[nodiscard]] PriorityMask lossless_mask() const;
};

/// A port's cable, as far as headroom depends on it.
struct PauseLoop {
  Rate rate;
  Time round_trip;  ///< the cable both ways, and the pipelines at both ends
};

/// The most that can arrive on one priority from the moment when a frame sets off its pause.
Bytes headroom_needed(const PauseLoop& loop, Bytes largest_frame);

/// The least that keeps a link busy under credits.
inline Bytes line_rate_buffer(const PauseLoop& loop, Bytes largest_frame) {
  return loop.rate.bytes_in(loop.round_trip) + 2 * largest_frame;
}

struct BufferPlan {
  PriorityMask lossless;
  std::vector<Bytes> headroom;  ///< by port, for each of its lossless priorities
  Bytes reserved;               ///< likewise; with credits, all that a lane has
  Bytes shared;                 ///< all the rest
  Bytes xon_offset;
  double alpha;
  double lossy_alpha;

  /// Where each of so many groups pauses, when they fill up together.
  [[nodiscard]] Bytes xoff(std::int64_t groups) const {
    const double share = alpha / (1 + alpha * static_cast<double>(groups));
    return reserved + static_cast<Bytes>(share * static_cast<double>(shared));
  }
};

/// With too little memory, the plan's shared pool is too small or below 0.
BufferPlan divide_buffer(const BufferSettings& settings, std::span<const PauseLoop> ports,
                         Bytes largest_frame);

/// What an automatic buffer has to be, for a switch with many ports or long cables.
Bytes automatic_size(const BufferSettings& settings, std::span<const PauseLoop> ports, Bytes largest_frame);

/// The arithmetic, if the buffer cannot hold all that the plan sets aside.
std::optional<std::string> overcommitment(const BufferSettings& settings, const BufferPlan& plan,
                                          Bytes largest_frame);

/// Throws SettingError, with the arithmetic, if the settings cannot work.
BufferPlan plan_buffer(const BufferSettings& settings, std::span<const PauseLoop> ports, Bytes largest_frame);

}  // namespace sluice

#pragma once

#include "switch/policy/packet.hpp"
#include "switch/policy/port_scale.hpp"
#include "wire/port/pause_times.hpp"

namespace sluice {

struct SwitchSettings;

struct PortLoad {
  Rate rate;
  Bytes queued;  ///< in all priorities
  Time open_at;  ///< when the port could next start a frame of the priority that was asked about
};

/// What a policy may read of its switch.
class SwitchView {
 public:
  virtual ~SwitchView() = default;

  /// `sluice ctl` can change them during a run.
  [[nodiscard]] virtual const SwitchSettings& settings() const = 0;
  [[nodiscard]] virtual const PortScale& scale(PortId port) const = 0;

  [[nodiscard]] virtual PortLoad load(QueueId queue) const = 0;
  [[nodiscard]] virtual Bytes queued(QueueId queue) const = 0;
  [[nodiscard]] virtual const PauseTimes& pauses(PortId port) const = 0;
};

}  // namespace sluice

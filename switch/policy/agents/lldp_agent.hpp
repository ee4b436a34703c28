#pragma once

#include <map>

#include "switch/policy/dcbx.hpp"
#include "switch/policy/lldp_record.hpp"
#include "switch/policy/switch_agent.hpp"

namespace sluice {

/// Speaks LLDP with DCBX on real cables, at IEEE 802.1AB's usual times, and keeps what the neighbours say.
class LldpAgent final : public SwitchAgent {
 public:
  struct PortConfig {
    LldpIdentity identity;
    RoceClasses roce;
    bool waits_for_neighbour = false;  ///< it is silent until it has heard one
  };

  /// A NIC's firmware and its host may each have an agent.
  static constexpr std::size_t kMostNeighbours = 4;

  explicit LldpAgent(const std::map<PortId, PortConfig>& ports);

  /// Only a device knows whether its cable is plugged in. A port is silent until it is told so.
  void set_carrier(PortId port, bool has_carrier, Time now);
  /// The switch's settings have changed.
  void announce(Time now);

  /// Empty for a port without LLDP. It includes the last of those who have gone.
  [[nodiscard]] LldpRecord record(PortId port, const SwitchSettings& settings, Time now) const;

  Verdict on_lldp(Packet& packet, SwitchServices& services) override;
  [[nodiscard]] Time next_timer() const override { return next_timer_; }
  void on_timer(Time now, SwitchServices& services) override;

 private:
  struct Heard {
    Lldpdu said;
    Time since;
    Time expires_at;
  };

  struct Port {
    PortConfig config;
    LldpRecord counts{};
    std::vector<Heard> neighbours{};
    bool has_carrier = false;
    int quick_frames_left = 0;
    Time due_at = kNever;
    Time rests_until{};
  };

  bool take_in(Port& port, Lldpdu said, Time now);
  void send_soon(Port& port, int frames, Time now);

  std::map<PortId, Port> ports_;
  Time next_timer_ = kNever;
};

}  // namespace sluice

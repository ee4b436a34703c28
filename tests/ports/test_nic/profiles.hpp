// How each driver behaves in DPDK 22.11. Where only the firmware knows, the profile takes the worse case.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sluice::test_nic {

struct Profile {
  enum class Reclaim { kWhenNearlyFull, kEvery32, kFrom64 };
  enum class FlowControl { kMissing, kForwards, kIgnoresForwarding };

  std::string_view name;
  const char* driver;
  std::uint16_t least_ring;
  std::uint16_t most_receive_ring;
  std::uint16_t ring_multiple;
  std::uint16_t burst_multiple;  ///< a receive burst is rounded down to it
  Reclaim reclaim;               ///< when a send call frees the mbufs that have left
  FlowControl flow_control;
  bool sends_pauses;
  bool restarts_link;  ///< when its flow control is set
  // Extended counters; null if it has them in the basic ones.
  const char* port_discards = nullptr;
  const char* crc_errors = nullptr;
  bool has_clock = false;  ///< that stamps the frames it receives, and can be read
};

inline constexpr auto kProfiles = [] {
  using enum Profile::Reclaim;
  using enum Profile::FlowControl;
  return std::to_array<Profile>({
      {"mlx5", "mlx5_pci", 1, 32768, 1, 4, kEvery32, kIgnoresForwarding, false, false,
       "rx_phy_discard_packets", "rx_phy_crc_errors", true},
      {"ice", "net_ice", 64, 4096, 32, 8, kWhenNearlyFull, kMissing, true, false},
      {"i40e", "net_i40e", 64, 4096, 32, 8, kWhenNearlyFull, kForwards, false, true},
      {"ixgbe", "net_ixgbe", 64, 4096, 8, 4, kWhenNearlyFull, kForwards, true, false},
      {"bnxt", "net_bnxt", 16, 8192, 1, 8, kFrom64, kIgnoresForwarding, false, true, "rx_stat_discard",
       "rx_fcs_err_frames"},
      // It has the name alone, so that Sluice guards its bursts.
      {"memif", "net_memif", 1, 16384, 1, 1, kEvery32, kForwards, true, false},
  });
}();

}  // namespace sluice::test_nic

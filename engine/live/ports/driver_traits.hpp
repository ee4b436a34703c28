// How DPDK's drivers differ, from their source in 22.11. docs/lab-bench.md has the evidence.
#pragma once

#include <array>
#include <string_view>

namespace sluice {

struct DriverTraits {
  enum class Medium {
    kWire,    ///< a NIC's cable, which has a rate of its own
    kRing,    ///< shared memory: a full ring stops the sender
    kSocket,  ///< on an interface of the kernel's. The driver says that its link is always up
    kTap,
    kHypervisor,
  };

  std::string_view name;
  Medium medium;
  bool sends_pauses = true;  ///< a PFC frame from software is known to leave
  bool receives_pauses =
      true;  ///< one from the wire is known to reach software, if MAC control forwarding is on

  [[nodiscard]] bool is(std::string_view driver) const { return name.starts_with(driver); }
};

inline DriverTraits traits_of(std::string_view driver, bool is_pci) {
  using enum DriverTraits::Medium;
  constexpr auto kKnown = std::to_array<DriverTraits>({
      {"net_memif", kRing},
      {"net_ring", kRing},
      {"net_vhost", kRing},
      {"net_af_packet", kSocket},
      {"net_af_xdp", kSocket},
      {"net_tap", kTap},
      {"net_virtio", kHypervisor},
      {"net_vmxnet3", kHypervisor, false, false},
      {"net_ixgbe", kWire},
      {"net_e1000_igb", kWire},
      {"net_e1000_em", kWire},
      {"net_i40e", kWire, false, true},
      // These give software no control over MAC control frames.
      {"net_ice", kWire, false, false},
      {"net_bnxt", kWire, false, false},
      {"mlx5", kWire, false, false},
  });
  for (const DriverTraits& traits : kKnown) {
    if (driver.starts_with(traits.name) && !driver.ends_with("_vf")) return traits;
  }
  return {driver, is_pci ? kWire : kHypervisor, false, false};
}

}  // namespace sluice

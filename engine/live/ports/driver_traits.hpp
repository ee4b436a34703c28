// What DPDK's drivers do with pause frames, from their source in 22.11. docs/lab-bench.md has the evidence.
#pragma once

#include <array>
#include <string_view>

namespace sluice {

struct DriverTraits {
  std::string_view name;
  bool sends_pauses;      ///< a PFC frame from software is known to leave
  bool receives_pauses;   ///< one from the wire is known to reach software, if MAC control forwarding is on
  std::string_view loss;  ///< why it cannot be lossless, if it cannot
};

inline DriverTraits traits_of(std::string_view driver) {
  constexpr std::string_view kKernelDrops =
      "the kernel drops what overflows its ring, and nothing pushes back";
  constexpr std::array<DriverTraits, 10> kKnown{{
      {"net_memif", true, true, ""},
      {"net_ring", true, true, ""},
      {"net_af_packet", true, true, kKernelDrops},
      {"net_af_xdp", true, true, kKernelDrops},
      {"net_tap", true, true, kKernelDrops},
      {"net_virtio", true, true, "the hypervisor may drop what overflows its ring"},
      {"net_ixgbe", true, true, ""},
      {"net_e1000_igb", true, true, ""},
      {"net_e1000_em", true, true, ""},
      {"net_i40e", false, true, ""},
  }};
  for (const DriverTraits& traits : kKnown) {
    if (driver.starts_with(traits.name) && !driver.ends_with("_vf")) return traits;
  }
  // Among these are ice, mlx5 and bnxt, which give software no control over MAC control frames.
  return {driver, false, false, ""};
}

}  // namespace sluice

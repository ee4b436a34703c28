#pragma once

#include <optional>
#include <string>

#include "core/units.hpp"

namespace sluice {

/// One of the kernel's network interfaces, under a DPDK device.
class KernelInterface {
 public:
  struct State {
    bool has_carrier;
    bool is_promiscuous;
    std::int64_t unsent_frames;  ///< its tx_dropped
  };

  /// By its index, which outlasts a new name.
  explicit KernelInterface(unsigned index) : index_(index) {}

  // These give nothing once it has left this network namespace.
  [[nodiscard]] std::optional<State> state() const;
  [[nodiscard]] std::optional<Bytes> mtu() const;

  void set_mtu(Bytes mtu) const;
  void set_queue_length(int frames) const;

 private:
  unsigned index_;
};

}  // namespace sluice

#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "engine/live/ports/device_spec.hpp"
#include "engine/live/ports/driver_traits.hpp"

struct rte_mbuf;
struct rte_mempool;

namespace sluice {

/// A started ethdev with one queue each way. One lcore polls it, and one other thread may tend it.
class Device {
 public:
  static constexpr std::uint16_t kRingSize = 1024;

  /// EAL must have probed it. Throws InputError.
  Device(DeviceSpec spec, rte_mempool* receive_pool, Bytes largest_frame);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// The NUMA node of a device that EAL has probed. Throws InputError if it has not.
  static int socket_of(const DeviceSpec& spec);

  [[nodiscard]] const DeviceSpec& spec() const { return spec_; }
  [[nodiscard]] const DriverTraits& traits() const { return traits_; }

  // For the polling lcore.
  [[nodiscard]] bool is_up() const { return is_up_.load(std::memory_order_acquire); }
  std::size_t receive(std::span<rte_mbuf*> into);
  /// Takes as many from the front as it has room for, and says how many.
  std::size_t send(std::span<rte_mbuf*> frames);

  // For the other thread.
  /// Follows the link's state, and reconnects a memif client. Says whether the state changed.
  bool tend();
  /// A NIC's, while its link is up. A virtual device has none.
  [[nodiscard]] std::optional<Rate> physical_rate() const;
  /// Frames that were lost in its rings, or that it could not send or receive.
  [[nodiscard]] std::int64_t frames_lost();

 private:
  void configure(rte_mempool* receive_pool, Bytes largest_frame);
  void forward_mac_control();

  DeviceSpec spec_;
  std::uint16_t id_;
  bool is_memif_;
  bool is_memif_client_;
  bool was_promiscuous_ = false;
  DriverTraits traits_{};
  std::atomic<bool> is_up_ = false;
  int tendings_while_down_ = 0;
  int packet_socket_ = -1;
  std::int64_t kernel_drops_ = 0;
};

}  // namespace sluice

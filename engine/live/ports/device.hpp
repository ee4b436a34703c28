#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <span>

#include "engine/live/live_port.hpp"
#include "engine/live/ports/device_clock.hpp"
#include "engine/live/ports/device_losses.hpp"
#include "engine/live/ports/device_spec.hpp"
#include "engine/live/ports/memif_client.hpp"

struct rte_mbuf;
struct rte_mempool;

namespace sluice {

/// A started ethdev with one queue each way. One lcore polls it, and one other thread may tend it. What it
/// changes of the device, or of the kernel's interface under that, it puts back at its end.
class Device {
 public:
  /// EAL must have probed it. Throws InputError.
  Device(DeviceSpec spec, rte_mempool* receive_pool, Bytes largest_frame, bool times_frames = false);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // Of a device that EAL has probed. They throw InputError if it has not.
  static int socket_of(const DeviceSpec& spec);  ///< its NUMA node
  static Bytes largest_mtu_of(const DeviceSpec& spec);

  [[nodiscard]] const DeviceSpec& spec() const { return spec_; }
  [[nodiscard]] const DriverTraits& traits() const { return traits_; }
  [[nodiscard]] CableState& cable() { return cable_; }

  // For the polling lcore.
  /// Only if it times frames.
  [[nodiscard]] const std::optional<ArrivalClock>& arrival_clock() const { return arrival_clock_; }
  [[nodiscard]] bool is_up() const { return is_up_.load(std::memory_order_acquire); }
  std::size_t receive(std::span<rte_mbuf*> into);
  /// Takes as many from the front as it has room for, and says how many.
  std::size_t send(std::span<rte_mbuf*> frames);

  // For the other thread.
  /// Follows the link, and reconnects a memif client. Says whether the link's state or rate changed.
  bool tend();
  /// Whether its kernel interface is no longer in this network namespace.
  [[nodiscard]] bool has_lost_interface() const { return interface_ && !interface_->mtu(); }
  [[nodiscard]] DropCounts losses();
  /// The frames of bursts that broke off as they were sent; see FaultGuard.
  [[nodiscard]] std::int64_t lost_in_faults() const { return lost_in_faults_; }

 private:
  /// Runs its steps at its end, the last first.
  struct UndoList : std::vector<std::function<void()>> {
    UndoList() = default;
    UndoList(const UndoList&) = delete;
    UndoList& operator=(const UndoList&) = delete;
    ~UndoList() {
      for (; !empty(); pop_back()) back()();
    }
  };

  void require(int result, const char* step) const;
  /// Returns the socket that its driver has opened, or -1.
  int configure(rte_mempool* receive_pool, Bytes largest_frame, bool with_timestamps);
  void raise_mtu(std::uint16_t mtu);
  void take_every_address();
  void forward_mac_control();
  std::size_t count_fault(std::size_t frames);

  CableState cable_;
  DeviceSpec spec_;
  std::uint16_t id_;
  DriverTraits traits_{};
  bool is_memif_ = false;
  std::optional<MemifClient> memif_client_;
  std::optional<KernelInterface> interface_;
  std::atomic<bool> is_up_ = false;
  bool was_down_ = false;  // since the losses were last read

  std::optional<DeviceLosses> losses_;
  std::optional<ArrivalClock> arrival_clock_;
  std::atomic<std::int64_t> lost_in_faults_ = 0;
  UndoList undo_;
};

}  // namespace sluice

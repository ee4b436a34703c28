#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "wire/timed_frame.hpp"

namespace sluice {

/// What a port knows of its cable. Any thread may read it.
struct CableState {         // NOLINT(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
  bool pushes_back = true;  ///< a full ring stops the sender, and loses nothing
  bool copies = true;       ///< the driver does, so whole frames pass through the cache
  std::size_t ring_frames = 1024;     ///< that can wait to be received
  std::atomic<std::int64_t> bps = 0;  ///< 0 for a virtual cable, and until a link has come up
  std::atomic<bool> is_short_of_mbufs = false;
  /// Counts the polls that found the device's ring empty. Behind a relay, the node's own polls do not tell.
  alignas(128) std::atomic<std::uint64_t> empty_polls = 0;

  [[nodiscard]] std::optional<Rate> rate() const {
    const std::int64_t known = bps.load(std::memory_order_relaxed);
    return known > 0 ? std::optional(Rate::bps(known)) : std::nullopt;
  }
};

/// One end of a cable that leaves an lcore. Only that lcore may use it. Neither call blocks.
class LivePort {
 public:
  /// A device gives this as the port of a frame that may be MAC control, and 0 for any other.
  static constexpr PortId kMayBeMacControl = 1;

  virtual ~LivePort() = default;

  /// Hints that receive() or send() comes next. Giving them to all ports first lets their cache misses
  /// overlap.
  virtual void prepare_to_receive() const {}
  virtual void prepare_to_send() const {}

  /// Fills the front of `into` and says how many; the caller then owns those.
  virtual std::size_t receive(std::span<TimedFrame> into) = 0;
  /// Takes as many from the front as it has room for, and says how many; the caller keeps the rest, some of
  /// which may have been replaced by copies.
  virtual std::size_t send(std::span<TimedFrame> frames) = 0;

  [[nodiscard]] const CableState& cable() const { return *cable_; }
  void lead_to(const CableState& cable) { cable_ = &cable; }

 private:
  static inline const CableState kIdealCable{};

  const CableState* cable_ = &kIdealCable;
};

/// The two ends of a cable made of an rte_ring in each direction. Frames keep their times.
std::pair<std::unique_ptr<LivePort>, std::unique_ptr<LivePort>> make_ring_cable(unsigned frames_each_way);

}  // namespace sluice

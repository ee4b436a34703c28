#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "wire/format/address.hpp"
#include "wire/frame.hpp"

namespace sluice {

/// An arrival or a departure: a frame, a port, and the time at which its last bit passes that port.
///
/// It is 16 bytes of plain data, so that bursts can be sorted and put in rings by copying. Whoever holds it
/// last must claim() the frame, once.
class TimedFrame {
 public:
  TimedFrame() = default;
  TimedFrame(Time at, Frame frame, PortId port)
      : TimedFrame(at, reinterpret_cast<std::uintptr_t>(frame.release()), port) {}

  [[nodiscard]] Time at() const { return at_; }
  [[nodiscard]] PortId port() const { return static_cast<PortId>(packed_); }
  [[nodiscard]] Frame claim() const { return Frame(mbuf()); }

  void set_time(Time at) { at_ = at; }

  /// For one that was made without a frame.
  void give(Frame frame) { packed_ |= reinterpret_cast<std::uintptr_t>(frame.release()) << kPortBits; }

  /// For a look without claiming it.
  [[nodiscard]] rte_mbuf* mbuf() const {
    return reinterpret_cast<rte_mbuf*>(address());  // NOLINT(performance-no-int-to-ptr)
  }

  [[nodiscard]] FrameView view() const { return {stored_bytes(mbuf()), mbuf()->pkt_len}; }

  /// The same frame at another time and port.
  [[nodiscard]] TimedFrame moved_to(Time at, PortId port) const { return {at, address(), port}; }

  /// So much later, and at the port whose number is so much higher.
  [[nodiscard]] TimedFrame shifted(Time delay, std::int64_t ports) const {
    TimedFrame result = *this;
    result.at_ += delay;
    result.packed_ += static_cast<std::uintptr_t>(ports);
    return result;
  }
  [[nodiscard]] TimedFrame renumbered(int by) const { return shifted({}, by); }

 private:
  // Linux keeps a process's addresses below 2^48 unless it asks for more.
  static constexpr unsigned kPortBits = 16;

  TimedFrame(Time at, std::uintptr_t address, PortId port) : at_(at), packed_(address << kPortBits | port) {}
  [[nodiscard]] std::uintptr_t address() const { return packed_ >> kPortBits; }

  Time at_;
  std::uintptr_t packed_;
};

using Departures = std::vector<TimedFrame>;

namespace detail {
[[gnu::noinline, gnu::cold]] inline void grow_by(std::vector<TimedFrame>& frames, TimedFrame frame) {
  frames.push_back(frame);
}
}  // namespace detail

/// push_back() for the packet path, where the code to grow a vector would take registers from the rest.
inline void append(std::vector<TimedFrame>& frames, TimedFrame frame) {
  if (std::to_address(frames.end()) == frames.data() + frames.capacity())
    return detail::grow_by(frames, frame);
  frames.push_back(frame);
}

/// A core drops prefetches that come too many at once, so each frame of a burst is asked for this many turns
/// before its own.
inline constexpr std::size_t kPrefetchDistance = 24;

/// From this one on, a frame has none so far behind it.
inline const TimedFrame* last_to_prefetch(std::span<const TimedFrame> burst) {
  return burst.data() + (std::max(burst.size(), kPrefetchDistance) - kPrefetchDistance);
}

inline void free_frames(std::span<const TimedFrame> frames) {
  for (const TimedFrame& each : frames) (void)each.claim();
}

}  // namespace sluice

#pragma once

#include <memory>
#include <span>
#include <utility>

#include "wire/timed_frame.hpp"

namespace sluice {

/// One end of a cable that leaves an lcore. Only that lcore may use it. Neither call blocks.
class LivePort {
 public:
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
};

/// The two ends of a cable made of an rte_ring in each direction. Frames keep their times.
std::pair<std::unique_ptr<LivePort>, std::unique_ptr<LivePort>> make_ring_cable(unsigned frames_each_way);

}  // namespace sluice

// The boundary between a workload and whatever carries its messages.
#pragma once

#include <compare>
#include <cstdint>
#include <span>

#include "core/units.hpp"

namespace sluice {

/// A participant's number within its job.
using Rank = std::uint32_t;

inline constexpr unsigned kTagBits = 24;
inline constexpr Bytes kLargestMessage = Bytes{1} << (64 - kTagBits);

/// Names a message from one end: `peer` is the other. A send matches the receive with its channel and tag.
struct MessageId {
  Rank peer = 0;
  std::uint32_t channel = 0;  ///< each channel between two ranks is a queue pair of its own
  std::uint32_t tag = 0;      ///< kTagBits wide

  auto operator<=>(const MessageId&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct OutgoingMessage {
  MessageId id;
  Bytes size = 0;
  std::uint64_t cookie = 0;  ///< handed back to the MessageClient
};

/// What a rank runs on. It carries the rank's messages reliably, and in order on each channel.
class Messenger {
 public:
  virtual ~Messenger() = default;
  /// Never calls back into the client before it returns.
  virtual void send(const OutgoingMessage& message, Time now) = 0;
  /// Replaces the time at which the rank's own timer is next due.
  virtual void wake_at(Time time) = 0;
};

/// One rank, as its Messenger sees it. The completion calls may send further messages.
class MessageClient {
 public:
  virtual ~MessageClient() = default;

  /// The last acknowledgement is in.
  virtual void on_sent(std::uint64_t cookie, Time now) = 0;
  /// All of it has arrived, perhaps before the rank asked for it.
  virtual void on_received(MessageId id, Time now) = 0;
  /// Nothing more will be sent to the peer.
  virtual void on_connection_failed(Rank peer, Time now) = 0;

  // Only for jobs that carry real data. Offsets are multiples of 4. A piece may be read many times; it is
  // written once, and pieces may come in any order.
  virtual void read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) = 0;
  virtual void write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) = 0;
};

}  // namespace sluice

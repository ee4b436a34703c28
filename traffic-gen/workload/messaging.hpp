// The boundary between a workload and whatever carries its messages.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>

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
  /// Where it goes in the peer's registered buffer, if the peer has one. The tag is then all 32 bits of
  /// immediate data.
  std::optional<std::uint64_t> address{};
  /// Inside a server, the share of its size that takes time on the link. NVLS has less than 1, since the
  /// switch adds and copies. With 0 it is only a flag, and is never reported as sent.
  double link_share = 1;
};

enum class Failure { kNoAnswer, kRefused };

/// A message goes in as many stripes as there are queue pairs to the peer, one on each; some may be empty.
/// This is where one starts, or for the one after the last, the size.
constexpr Bytes stripe_start(Bytes size, std::uint32_t stripe, std::uint32_t stripes) {
  constexpr Bytes kAlignment = 128;
  const Bytes unit = kAlignment * stripes;
  return std::min(size, (size + unit - 1) / unit * kAlignment * stripe);
}

struct Step;

/// What a rank runs on. It carries the rank's messages reliably, and in order on each channel.
class Messenger {
 public:
  virtual ~Messenger() = default;
  /// It may read the payload at once, but completes nothing before it returns.
  virtual void send(const OutgoingMessage& message, Time now) = 0;
  /// Replaces the time at which the rank's own timer is next due.
  virtual void wake_at(Time time) = 0;
  /// Only one that has asked for condensed steps gets any. It answers with RankRunner::on_carried_out().
  virtual void carry_out(const Step& /*step*/, std::uint64_t /*cookie*/, Time /*now*/) {
    throw std::logic_error("a condensed step needs the flow engine");
  }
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
  virtual void on_connection_failed(Rank peer, Failure failure) = 0;

  // Only for jobs that carry real data. Offsets are multiples of 4. A piece may be read many times; it is
  // written once, and pieces may come in any order.
  virtual void read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) = 0;
  virtual void write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) = 0;
};

}  // namespace sluice

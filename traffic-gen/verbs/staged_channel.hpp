#pragma once

#include <functional>

#include "core/fifo.hpp"
#include "traffic-gen/setup/peer_info.hpp"
#include "traffic-gen/workload/messaging.hpp"

namespace sluice {

/// One RDMA WRITE with immediate data, from the outgoing buffer to the same place in the peer's incoming one.
struct StagedWrite {
  Bytes offset;
  Bytes size;
  std::uint32_t immediate;
};

/// Carries messages of any size, both ways between two ranks, through buffers of a fixed size: a real NIC
/// writes only to registered memory. Real and emulated NICs both use it, which is what lets them mix.
///
/// A message goes in pieces, each to the next slot of a ring. With real data, a slot is used again only when
/// the receiver has returned a credit for it. Without, nobody reads it, and there is one slot and no credit.
class StagedChannel {
 public:
  struct Config {
    Rank peer;
    std::uint32_t channel;
    VerbsSettings settings;
    bool carries_data;
    // Of buffer_size() each. Without data they are not touched.
    std::span<std::uint8_t> outgoing;
    std::span<const std::uint8_t> incoming;
  };
  using Poster = std::function<void(const StagedWrite&, Time now)>;

  static Bytes buffer_size(const VerbsSettings& settings, bool carries_data) {
    return settings.piece * (carries_data ? settings.depth : 1);
  }
  static int most_writes(const VerbsSettings& settings) { return settings.depth + 1; }

  StagedChannel(const Config& config, MessageClient& client, Poster post)
      : config_(config), client_(client), post_(std::move(post)), credits_(config.settings.depth) {}

  void send(const OutgoingMessage& message, Time now);
  /// The oldest WRITE has been acknowledged. Returns its size.
  Bytes on_write_done(Time now);
  /// One of the peer's has arrived.
  void on_immediate(std::uint32_t immediate, Bytes size, Time now);

 private:
  struct Posted {
    std::uint64_t cookie;
    Bytes size;
    std::uint32_t immediate;
  };

  void post_what_fits(Time now);
  [[nodiscard]] Bytes slot_of(std::int64_t piece) const {
    return config_.carries_data ? piece % config_.settings.depth * config_.settings.piece : 0;
  }

  Config config_;
  MessageClient& client_;
  Poster post_;

  Fifo<OutgoingMessage> waiting_;
  Bytes sent_of_message_ = 0;
  std::int64_t pieces_sent_ = 0;
  int pieces_under_way_ = 0;
  std::int64_t credits_;
  Fifo<Posted> posted_;

  Bytes received_of_message_ = 0;
  std::int64_t pieces_received_ = 0;
  std::uint32_t credits_owed_ = 0;
  bool credit_under_way_ = false;
};

}  // namespace sluice

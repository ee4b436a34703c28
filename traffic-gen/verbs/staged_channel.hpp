#pragma once

#include <functional>

#include "core/fifo.hpp"
#include "traffic-gen/setup/operation.hpp"
#include "traffic-gen/setup/peer_info.hpp"
#include "traffic-gen/workload/messaging.hpp"

namespace sluice {

/// Part of the outgoing buffer, and 32 bits that go with it. A WRITE or a READ takes it to the same place in
/// the peer's incoming buffer.
struct StagedPiece {
  Bytes offset;
  Bytes size;
  std::uint32_t immediate;
};

/// Carries messages of any size, both ways between two ranks, through buffers of a fixed size: a real NIC
/// writes only to registered memory. Real and emulated NICs both use it, which is what lets them mix.
///
/// A message goes in pieces, each to the next slot of a ring. With real data, a slot is used again only when
/// the receiver has returned a credit for it. Without, nobody reads it, and there is one slot.
class StagedChannel {
 public:
  /// What both ends agree on.
  struct Terms {
    VerbsSettings settings;
    bool carries_data;
    RdmaOperation operation = RdmaOperation::kWrite;
    bool is_managed = false;  ///< by the connection manager

    /// On iWARP, a SEND that finds no receive ends the connection, so credits stand for receives too. A READ
    /// is not done before its receiver has said so, and needs none.
    [[nodiscard]] bool has_credits() const {
      return operation != RdmaOperation::kRead && (carries_data || is_managed);
    }
    [[nodiscard]] Bytes buffer_size() const { return settings.piece * (carries_data ? settings.depth : 1); }
    [[nodiscard]] Bytes slot_of(std::int64_t piece) const {
      return carries_data ? piece % settings.depth * settings.piece : 0;
    }
    /// Pieces, and one credit.
    [[nodiscard]] int most_posted() const { return settings.depth + 1; }
  };

  struct Config {
    Rank peer;
    std::uint32_t channel;
    Terms terms;
    // Of at least buffer_size() each. Without data they are not touched.
    std::span<std::uint8_t> outgoing;
    std::span<const std::uint8_t> incoming;
  };
  using Poster = std::function<void(const StagedPiece&, Time now)>;

  StagedChannel(const Config& config, MessageClient& client, Poster post)
      : config_(config), client_(client), post_(std::move(post)), credits_(config.terms.settings.depth) {}

  void send(const OutgoingMessage& message, Time now);
  /// The oldest piece has been acknowledged. Returns its size.
  Bytes on_piece_done(Time now);
  /// One of the peer's has arrived, in the incoming buffer's next slot unless `place` says where.
  void on_arrival(std::uint32_t immediate, Bytes size, Time now, std::optional<Bytes> place = {});

 private:
  struct Posted {
    std::uint64_t cookie;
    Bytes size;
    std::uint32_t immediate;
  };

  void post_what_fits(Time now);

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

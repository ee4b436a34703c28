#pragma once

#include <vector>

#include "traffic-gen/nic/nic.hpp"
#include "traffic-gen/verbs/staged_channel.hpp"

namespace sluice {

/// An emulated NIC's end of a StagedChannel with a real one. To the NIC it is a client whose messages are the
/// pieces, and its buffers stand in for registered memory.
class EmulatedEnd final : public MessageClient {
 public:
  /// `remote_buffer` is the address of the peer's incoming one.
  EmulatedEnd(StagedChannel::Config config, MessageClient& rank, Nic& nic, std::uint32_t requester_qp,
              std::uint64_t remote_buffer)
      : rank_(rank),
        is_write_(config.terms.operation == RdmaOperation::kWrite),
        outgoing_(config.terms.carries_data ? static_cast<std::size_t>(config.terms.buffer_size()) : 0),
        incoming_(outgoing_.size()),
        channel_({config.peer, config.channel, config.terms, outgoing_, incoming_}, rank,
                 [&nic, requester_qp, remote_buffer](const StagedPiece& piece, Time now) {
                   const auto offset = static_cast<std::uint64_t>(piece.offset);
                   nic.post(requester_qp,
                            {{.tag = piece.immediate}, piece.size, offset, remote_buffer + offset}, now);
                 }) {}

  void send(const OutgoingMessage& message, Time now) { channel_.send(message, now); }

  void on_sent(std::uint64_t /*cookie*/, Time now) override { channel_.on_piece_done(now); }
  void on_received(MessageId id, Time now) override {
    // Only a WRITE has a place in the buffer. Any other piece is at its start.
    channel_.on_arrival(id.tag, std::exchange(written_, 0), now,
                        is_write_ ? std::nullopt : std::optional<Bytes>(0));
  }
  void on_connection_failed(Rank peer, Failure failure) override {
    rank_.on_connection_failed(peer, failure);
  }
  void read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) override {
    std::copy_n(outgoing_.begin() + static_cast<Bytes>(cookie) + offset, piece.size(), piece.begin());
  }
  /// The responder has checked that it lies in the buffer.
  void write_payload(MessageId /*id*/, Bytes offset, std::span<const std::uint8_t> piece) override {
    if (piece.empty()) return;
    std::ranges::copy(piece, incoming_.begin() + offset);
    written_ += std::ssize(piece);
  }

 private:
  MessageClient& rank_;
  bool is_write_;
  std::vector<std::uint8_t> outgoing_;
  std::vector<std::uint8_t> incoming_;
  Bytes written_ = 0;  // of the piece under way
  StagedChannel channel_;
};

}  // namespace sluice

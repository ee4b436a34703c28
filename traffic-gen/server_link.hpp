// The fast link between the GPUs of a server, such as NVLink with its switch. It carries no frames and loses
// nothing: each GPU sends, and takes in, one piece of a message after another at the link's rate.
#pragma once

#include <deque>
#include <vector>

#include "traffic-gen/setup/connection.hpp"
#include "traffic-gen/setup/servers.hpp"

namespace sluice {

/// What one GPU tells another in its server. It arrives a link's delay after it was sent.
struct LinkMessage {
  enum class Kind { kPieceStarts, kPieceEnds, kMessageTaken };

  Kind kind;
  Time at{};
  HostId from = 0;
  HostId to = 0;
  std::uint32_t qp = 0;  ///< at `to`: its number names the job, the peer and the channel
  OutgoingMessage about;
  Bytes offset = 0;
  Bytes size = 0;
  std::vector<std::uint8_t> bytes{};  ///< if the job carries real data
  std::uint64_t number = 0;           ///< among those of `from`
};

/// One GPU's end.
class ServerLink {
 public:
  ServerLink(HostId host, const Servers& servers, ConnectionDirectory& directory)
      : host_(host), servers_(servers), directory_(directory) {}

  void post(std::uint32_t local_qp, const OutgoingMessage& message, Time now);
  void accept(LinkMessage message);
  /// The Server passes these on, and empties it.
  std::vector<LinkMessage>& outbox() { return outbox_; }

  [[nodiscard]] Time next_due() const {
    return earlier(inbox_.empty() ? kNever : inbox_.front().at, waiting_.empty() ? kNever : can_send_at_);
  }
  void on_due(Time now);

  [[nodiscard]] Bytes bytes_delivered() const { return bytes_delivered_; }

 private:
  struct Waiting {
    std::uint32_t qp;
    OutgoingMessage message;
    Bytes sent = 0;
  };

  void send_piece(Time now);
  void emit(LinkMessage message, const Connection& connection, Time now);
  void handle(LinkMessage message, Time now);

  HostId host_;
  Servers servers_;
  ConnectionDirectory& directory_;
  std::deque<Waiting> waiting_;
  std::vector<LinkMessage> inbox_;  // a heap
  std::vector<LinkMessage> outbox_;
  Time can_send_at_{};
  Time can_take_at_{};
  std::uint64_t messages_sent_ = 0;
  Bytes bytes_delivered_ = 0;
};

}  // namespace sluice

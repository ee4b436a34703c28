#include "traffic-gen/server_link.hpp"

namespace sluice {
namespace {

constexpr Bytes kLargestPiece = 256 * kKiB;

bool comes_later(const LinkMessage& one, const LinkMessage& other) {
  return std::tie(one.at, one.from, one.number) > std::tie(other.at, other.from, other.number);
}

}  // namespace

void ServerLink::post(std::uint32_t local_qp, const OutgoingMessage& message, Time now) {
  waiting_.push_back({local_qp, message});
  can_send_at_ = later(can_send_at_, now);
}

void ServerLink::accept(LinkMessage message) {
  inbox_.push_back(std::move(message));
  std::ranges::push_heap(inbox_, comes_later);
}

void ServerLink::on_due(Time now) {
  if (inbox_.empty() || inbox_.front().at > now) return send_piece(now);
  std::ranges::pop_heap(inbox_, comes_later);
  LinkMessage message = std::move(inbox_.back());
  inbox_.pop_back();
  handle(std::move(message), now);
}

void ServerLink::send_piece(Time now) {
  Waiting& first = waiting_.front();
  const Connection connection = directory_.connection_of(first.qp).value();
  LinkMessage piece{.kind = LinkMessage::Kind::kPieceStarts,
                    .about = first.message,
                    .offset = first.sent,
                    .size = std::min(first.message.size - first.sent, kLargestPiece)};
  if (connection.carries_data) {
    piece.bytes.resize(static_cast<std::size_t>(piece.size));
    connection.client->read_payload(first.message.cookie, piece.offset, piece.bytes);
  }
  can_send_at_ = now + servers_.rate.time_for(piece.size);
  first.sent += piece.size;
  if (first.sent == first.message.size) waiting_.pop_front();
  emit(std::move(piece), connection, now);
}

void ServerLink::emit(LinkMessage message, const Connection& connection, Time now) {
  message.at = now + servers_.delay;
  message.from = host_;
  message.to = connection.remote_host;
  message.qp = connection.remote_qp;
  message.number = messages_sent_++;
  outbox_.push_back(std::move(message));
}

void ServerLink::handle(LinkMessage message, Time now) {
  if (message.kind == LinkMessage::Kind::kPieceStarts) {
    message.kind = LinkMessage::Kind::kPieceEnds;
    message.at = can_take_at_ = later(can_take_at_, now) + servers_.rate.time_for(message.size);
    return accept(std::move(message));
  }
  const Connection connection = directory_.connection_of(message.qp).value();
  if (message.kind == LinkMessage::Kind::kMessageTaken)
    return connection.client->on_sent(message.about.cookie, now);

  const MessageId id{connection.peer, connection.channel, message.about.id.tag};
  bytes_delivered_ += message.size;
  if (connection.carries_data) connection.client->write_payload(id, message.offset, message.bytes);
  if (message.offset + message.size < message.about.size) return;
  emit({.kind = LinkMessage::Kind::kMessageTaken, .about = message.about}, connection, now);
  connection.client->on_received(id, now);
}

}  // namespace sluice

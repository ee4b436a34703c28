#include "traffic-gen/server_link.hpp"

namespace sluice {
namespace {

constexpr Bytes kLargestPiece = 256 * kKiB;

bool comes_later(const Signal& one, const Signal& other) {
  return std::tie(one.at, one.from, one.number) > std::tie(other.at, other.from, other.number);
}

}  // namespace

void ServerLink::post(std::uint32_t local_qp, const OutgoingMessage& message, Time now) {
  waiting_.push_back({local_qp, message});
  can_send_at_ = later(can_send_at_, now);
}

void ServerLink::accept(Signal signal) {
  inbox_.push_back(std::move(signal));
  std::ranges::push_heap(inbox_, comes_later);
}

void ServerLink::on_due(Time now) {
  if (inbox_.empty() || inbox_.front().at > now) return send_piece(now);
  std::ranges::pop_heap(inbox_, comes_later);
  Signal signal = std::move(inbox_.back());
  inbox_.pop_back();
  handle(std::move(signal), now);
}

void ServerLink::send_piece(Time now) {
  Waiting& first = waiting_.front();
  const Connection connection = directory_.connection_of(first.qp).value();
  Signal piece{.kind = Signal::Kind::kPieceStarts,
               .message = first.message,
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

void ServerLink::emit(Signal signal, const Connection& connection, Time now) {
  signal.at = now + servers_.delay;
  signal.from = host_;
  signal.to = connection.remote_host;
  signal.qp = connection.remote_qp;
  signal.number = signals_sent_++;
  outbox_.push_back(std::move(signal));
}

void ServerLink::handle(Signal signal, Time now) {
  if (signal.kind == Signal::Kind::kPieceStarts) {
    signal.kind = Signal::Kind::kPieceEnds;
    signal.at = can_take_at_ = later(can_take_at_, now) + servers_.rate.time_for(signal.size);
    return accept(std::move(signal));
  }
  const Connection connection = directory_.connection_of(signal.qp).value();
  if (signal.kind == Signal::Kind::kMessageTaken)
    return connection.client->on_sent(signal.message.cookie, now);

  const MessageId id{connection.peer, connection.channel, signal.message.id.tag};
  bytes_delivered_ += signal.size;
  if (connection.carries_data) connection.client->write_payload(id, signal.offset, signal.bytes);
  if (signal.offset + signal.size < signal.message.size) return;
  emit({.kind = Signal::Kind::kMessageTaken, .message = signal.message}, connection, now);
  connection.client->on_received(id, now);
}

}  // namespace sluice

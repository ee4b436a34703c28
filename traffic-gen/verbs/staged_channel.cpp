#include "traffic-gen/verbs/staged_channel.hpp"

namespace sluice {
namespace {

// The immediate data: these flags, and below them the message's tag or the number of credits.
constexpr std::uint32_t kCreditFlag = 1U << 31U;
constexpr std::uint32_t kLastPieceFlag = 1U << 30U;
constexpr std::uint32_t kTagMask = (1U << kTagBits) - 1;

template <class Byte>
std::span<Byte> part_of(std::span<Byte> buffer, Bytes offset, Bytes size) {
  return buffer.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
}

}  // namespace

void StagedChannel::send(const OutgoingMessage& message, Time now) {
  waiting_.push(message);
  post_what_fits(now);
}

void StagedChannel::post_what_fits(Time now) {
  // Without data there is no hurry, and half of them keep the sender going.
  const int worth_returning = config_.terms.carries_data ? 1 : (config_.terms.settings.depth + 1) / 2;
  if (std::cmp_greater_equal(credits_owed_, worth_returning) && !credit_under_way_) {
    credit_under_way_ = true;
    posted_.push({0, 0, kCreditFlag});
    post_({0, 0, kCreditFlag | std::exchange(credits_owed_, 0)}, now);
  }
  while (!waiting_.empty() && pieces_under_way_ < config_.terms.settings.depth && credits_ > 0) {
    const OutgoingMessage message = waiting_.front();
    StagedPiece piece{config_.terms.slot_of(pieces_sent_++),
                      std::min(message.size - sent_of_message_, config_.terms.settings.piece),
                      message.id.tag};
    if (config_.terms.has_credits()) --credits_;
    if (config_.terms.carries_data) {
      client_.read_payload(message.cookie, sent_of_message_,
                           part_of(config_.outgoing, piece.offset, piece.size));
    }
    sent_of_message_ += piece.size;
    if (sent_of_message_ == message.size) {
      piece.immediate |= kLastPieceFlag;
      sent_of_message_ = 0;
      waiting_.pop();
    }
    ++pieces_under_way_;
    posted_.push({message.cookie, piece.size, piece.immediate});
    post_(piece, now);
  }
}

Bytes StagedChannel::on_piece_done(Time now) {
  const Posted done = posted_.pop();
  if (done.immediate == kCreditFlag) {
    credit_under_way_ = false;
  } else {
    --pieces_under_way_;
  }
  if ((done.immediate & kLastPieceFlag) != 0) client_.on_sent(done.cookie, now);
  post_what_fits(now);
  return done.size;
}

void StagedChannel::on_arrival(std::uint32_t immediate, Bytes size, Time now, std::optional<Bytes> place) {
  if ((immediate & kCreditFlag) != 0) {
    credits_ += immediate & kTagMask;
    return post_what_fits(now);
  }
  const MessageId id{config_.peer, config_.channel, immediate & kTagMask};
  if (config_.terms.carries_data && !config_.incoming.empty()) {
    size = std::min(size, config_.terms.settings.piece);  // more would show as a message that is not covered
    client_.write_payload(
        id, received_of_message_,
        part_of(config_.incoming, place.value_or(config_.terms.slot_of(pieces_received_++)), size));
    received_of_message_ += size;
  }
  if (config_.terms.has_credits()) ++credits_owed_;
  if ((immediate & kLastPieceFlag) != 0) {
    received_of_message_ = 0;
    client_.on_received(id, now);
  }
  post_what_fits(now);
}

}  // namespace sluice

// The end of an RC connection that has the data, when that goes by READ. It stands where a WRITE's requester
// does, since it is the end that is paced. To InfiniBand it is the requester of the offers only, and the
// responder of the READs and releases, whose PSNs count apart from those of the offers.
#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "traffic-gen/nic/go_back_n.hpp"
#include "traffic-gen/nic/requester.hpp"

namespace sluice {
namespace {

class ReadSource final : public Requester {
 public:
  ReadSource(const Connection& connection, const NicResources& nic)
      : Requester(connection, nic),
        released_(acknowledged_),
        retries_left_(settings_.retry_limit),
        expected_(acknowledged_) {}

  void post(const OutgoingMessage& message, Time now) override {
    if (failed_) return;
    if (messages_.empty()) recorder_.begin_work(now);
    messages_.push({next_address_, message.size, message.cookie, message.id.tag});
    next_address_ += static_cast<std::uint64_t>(message.size);
    ++posted_;
    offered_ += message.size;
    unsent_ += message.size;
    pacer_.tell(&Controller::on_message, now, message.size);
    review(now);
  }

  Bytes next_frame_size() override {
    const RoceHeaders headers = next_headers();
    return settings_.encapsulation().frame_size(headers.opcode, headers.payload_size);
  }

  Frame take_frame(Plane plane, Time now) override {
    RoceHeaders headers = next_headers();
    RoceExtras extras;
    if (paths_.sprays()) headers.extras = &(extras = paths_.extras_for(plane, paths_.choose(plane, now)));
    Frame frame = has_offer()      ? take_offer(headers, now)
                  : has_responses_ ? take_response(headers)
                                   : take_answer(headers);
    pacer_.on_sent(now, wire_bytes(frame.size(), settings_.link_layer));
    review(now);
    return frame;
  }

 private:
  /// From when it is posted until it is released. Messages follow each other in one range of addresses.
  struct Message {
    std::uint64_t address;
    Bytes size;
    std::uint64_t cookie;
    std::uint32_t tag;
  };

  /// A READ that it has accepted, kept so that it can be answered again.
  struct Read {
    Sequence first;
    Sequence end;
    Sequence message;  // the PSN of its offer
    Bytes offset;      // in the message
    Bytes size;
    Sequence start;       // of the responses to the latest request for it
    Sequence next;        // of those; `end` once all have gone
    Sequence sent_until;  // anything before it has gone before
    Sequence msn;
  };

  [[nodiscard]] Backlog backlog() const override { return {offered_, failed_ ? 0 : unsent_, unsent_}; }

  [[nodiscard]] bool has_offer() const {
    return !resends_.empty() || (sent_ < posted_ && sent_ - acknowledged_ < most_outstanding_);
  }
  [[nodiscard]] const Message& message_at(Sequence offer) const {
    return messages_[static_cast<std::size_t>(offer - released_)];
  }

  /// Offers go first, so that the next READ is asked for while the last is still being answered.
  [[nodiscard]] RoceHeaders next_headers() const {
    if (has_offer())
      return {.opcode = Opcode::kSendOnly,
              .ack_request = true,
              .psn = Psn(next_to_send()),
              .payload_size = sizeof(ReadOffer)};
    if (!has_responses_) return answer_headers();
    const Read& read = reads_[answering_];
    return {.opcode = read_response_opcode(read.next == read.start, read.next + 1 == read.end),
            .syndrome = syndrome::kAck,
            .psn = Psn(read.next),
            .msn = static_cast<std::uint32_t>(read.msn),
            .payload_size = std::min(read.size - (read.next - read.first) * mtu_, mtu_)};
  }

  [[nodiscard]] RoceHeaders answer_headers() const {
    const std::uint8_t code = owed_.value();
    return {.opcode = Opcode::kAcknowledge,
            .syndrome = code,
            .psn = Psn(syndrome::is_ack(code) ? expected_ - 1 : expected_),
            .msn = static_cast<std::uint32_t>(requests_done_)};
  }

  Frame take_offer(const RoceHeaders& headers, Time now) {
    const Sequence sequence = next_to_send();
    if (sequence < sent_) {
      note_resend(sequence, headers.payload_size);
    } else {
      ++sent_;
    }
    if (transport_timer_ == kNever) transport_timer_ = now + timeout_;
    const Message& message = message_at(sequence);
    return builder_.whole(nic_.pools, headers, [&](std::span<std::uint8_t> payload) {
      header_at<ReadOffer>(payload.data()) = {message.address, static_cast<std::uint64_t>(message.size),
                                              local_qp(), message.tag};
    });
  }

  Frame take_response(const RoceHeaders& headers) {
    Read& read = reads_[answering_];
    const Bytes offset = read.offset + (read.next - read.first) * mtu_;
    if (read.next++ < read.sent_until) {
      count_resend(headers.payload_size);
    } else {
      read.sent_until = read.next;
      unsent_ -= headers.payload_size;
      count_progress(headers.payload_size);  // nothing acknowledges a response
    }
    if (read.next == read.end) find_responses();
    if (!carries_data_) return builder_.header_only(nic_.pools, headers);
    return builder_.whole(nic_.pools, headers, [&](std::span<std::uint8_t> payload) {
      if (!payload.empty()) client_.read_payload(message_at(read.message).cookie, offset, payload);
    });
  }

  Frame take_answer(const RoceHeaders& headers) {
    owed_.reset();
    if (!syndrome::is_ack(headers.syndrome)) ++nic_.counters.naks;
    return builder_.make(nic_.pools, headers, carries_data_, [](auto /*no payload*/) {});
  }

  /// They go in the order of their PSNs.
  void find_responses() {
    answering_ = 0;
    while (answering_ < reads_.size() && reads_[answering_].next == reads_[answering_].end) ++answering_;
    has_responses_ = answering_ < reads_.size();
  }

  void review(Time /*now*/) override {
    if (std::isfinite(pacer_.decision().window_bytes))
      throw RunError(
          fmt::format("the controller \"{}\" asked for a window, but nothing acknowledges READ responses",
                      settings_.cc_name()));
    is_ready_ = (has_offer() || has_responses_ || owed_) && !pacer_.decision().holds;
  }

  void on_answer(const RocePacket& packet, Plane plane, Time now) override {
    if (packet.opcode() == Opcode::kAcknowledge) return on_offer_answered(packet, now);
    const Sequence sequence = packet.psn().nearest_to(expected_);
    if (sequence > expected_) {
      ++nic_.counters.out_of_order;
      if (std::exchange(is_in_step_, false)) answer(syndrome::kSequenceError, plane);
    } else if (sequence < expected_) {
      ++nic_.counters.duplicates;
      // The sink tries another plane after a timeout.
      move_to(plane, now);
      packet.opcode() == Opcode::kReadRequest ? answer_again(packet, sequence)
                                              : answer(syndrome::kAck, plane);
    } else if (packet.opcode() == Opcode::kReadRequest) {
      accept_read(packet, plane);
    } else {
      accept_release(packet, plane, now);
    }
  }

  /// An ACK or NAK waits for the responses before it, or the sink would take those for lost.
  void answer(std::uint8_t code, Plane plane) {
    if (!owed_ || !syndrome::is_ack(code)) owed_ = code;
    if (!has_responses_) nic_.ports[plane].enqueue(take_answer(answer_headers()), priority_);
  }

  void refuse(std::uint8_t code, Plane plane) {
    nic_.ports[plane].counters().count_drop(DropCause::kBadAccess);
    answer(code, plane);
  }

  void count_request(Sequence psns) {
    expected_ += psns;
    ++requests_done_;
    is_in_step_ = true;
    owed_.reset();  // the answer to this one says as much
  }

  /// Of the offered message that holds all that the request asks for.
  [[nodiscard]] std::optional<Sequence> offer_holding(const RocePacket& request) const {
    for (Sequence offer = released_; offer < sent_ && request.key() == local_qp(); ++offer) {
      const Message& message = message_at(offer);
      if (request.address() < message.address) break;
      const std::uint64_t offset = request.address() - message.address;
      const auto size = static_cast<std::uint64_t>(message.size);
      if (offset <= size && request.dma_length() <= size - offset) return offer;
    }
    return std::nullopt;
  }

  void accept_read(const RocePacket& request, Plane plane) {
    const Bytes size = request.dma_length();
    const Sequence packets = std::max<Sequence>((size + mtu_ - 1) / mtu_, 1);
    // An empty READ needs neither key nor address (C9-88).
    const std::optional<Sequence> offer = size == 0 ? kNoOffer : offer_holding(request);
    if (!offer) return refuse(syndrome::kAccessError, plane);
    const bool is_full = std::ssize(reads_) == settings_.max_reads;
    if (packets > most_outstanding_ || (is_full && reads_.front().sent_until < reads_.front().end))
      return refuse(syndrome::kInvalidRequest, plane);
    if (is_full) reads_.pop();

    const Sequence first = expected_;
    count_request(packets);
    const Bytes offset = size == 0 ? 0 : static_cast<Bytes>(request.address() - message_at(*offer).address);
    reads_.push({first, expected_, *offer, offset, size, first, first, first, requests_done_});
    find_responses();
  }

  /// A duplicate asks for the rest of a READ, from its own PSN on. Any other is dropped.
  void answer_again(const RocePacket& request, Sequence sequence) {
    for (std::size_t index = 0; index < reads_.size(); ++index) {
      Read& read = reads_[index];
      if (sequence < read.first || sequence >= read.end || sequence > read.sent_until) continue;
      const Bytes done = (sequence - read.first) * mtu_;
      if (request.dma_length() != read.size - done) return;
      if (read.size > 0 && (offer_holding(request) != read.message ||
                            request.address() != message_at(read.message).address +
                                                     static_cast<std::uint64_t>(read.offset + done)))
        return;
      read.start = read.next = sequence;
      return find_responses();
    }
  }

  void accept_release(const RocePacket& packet, Plane plane, Time now) {
    const ReadOffer* const offer = offer_in(packet);
    if (offer == nullptr || released_ == sent_ || offer->tag != messages_.front().tag)
      return refuse(syndrome::kInvalidRequest, plane);
    count_request(1);
    // The sink has it all, so a duplicate that is still being answered need not be.
    for (std::size_t index = 0; index < reads_.size(); ++index) {
      if (Read& read = reads_[index]; read.message == released_) read.next = read.sent_until = read.end;
    }
    find_responses();
    answer(syndrome::kAck, plane);

    const Message done = messages_.pop();
    acknowledge_before(++released_, now);
    nic_.counters.bytes_acknowledged += done.size;
    if (messages_.empty()) recorder_.end_work(now);
    client_.on_sent(done.cookie, now);
  }

  void on_offer_answered(const RocePacket& packet, Time now) {
    const Sequence psn = packet.psn().nearest_to(acknowledged_);
    if (psn < acknowledged_ || psn >= sent_) return;
    const std::uint8_t code = packet.syndrome();
    acknowledge_before(syndrome::is_ack(code) ? psn + 1 : psn, now);
    if (syndrome::is_ack(code)) return;
    if (syndrome::is_not_ready(code)) {
      pacer_.hold_until(now + syndrome::not_ready_delay(code));
      retries_left_ = settings_.retry_limit;
    } else if (code != syndrome::kSequenceError) {
      return give_up(Failure::kRefused, now);
    }
    offer_again();
  }

  void acknowledge_before(Sequence end, Time now) {
    if (end <= acknowledged_) return;
    acknowledged_ = end;
    resends_.erase_below(end);
    retries_left_ = settings_.retry_limit;
    wait_ = {};
    transport_timer_ = end < sent_ && resends_.empty() ? now + timeout_ : kNever;
  }

  void offer_again() {
    wait_ = {};
    transport_timer_ = kNever;
    resends_.insert(acknowledged_, sent_);
  }

  void on_transport_timer(Time now) override {
    if (!has_timed_out(wait_, now)) return;
    if (retries_left_-- == 0) return give_up(Failure::kNoAnswer, now);
    offer_again();
  }

  void on_plane_lost() override { offer_again(); }

  void give_up(Failure failure, Time now) {
    has_responses_ = false;
    fail(failure, now);
  }

  static constexpr Sequence kNoOffer = -1;

  // As the requester of the offers, it has acknowledged_, sent_ and posted_.
  Fifo<Message> messages_;
  Sequence released_;  // the PSN of the first one's offer
  Bytes offered_ = 0;
  Bytes unsent_ = 0;
  std::uint64_t next_address_ = 0;
  Wait wait_;
  int retries_left_;

  // As a responder.
  Sequence expected_;
  Sequence requests_done_ = 0;
  bool is_in_step_ = true;
  Fifo<Read> reads_;                  // the last nic.max_reads
  std::size_t answering_ = 0;         // among those, if it has responses
  std::optional<std::uint8_t> owed_;  // the syndrome of an ACK or NAK
};

}  // namespace

std::unique_ptr<Requester> make_read_source(const Connection& connection, const NicResources& nic) {
  return std::make_unique<ReadSource>(connection, nic);
}

}  // namespace sluice

#include "traffic-gen/nic/requester.hpp"

namespace sluice {

Requester::Requester(const Connection& connection, const NicResources& nic, Framing framing)
    : acknowledged_(connection.sender->settings.first_psn),
      sent_(acknowledged_),
      posted_(acknowledged_),
      mtu_(connection.sender->settings.mtu),
      pacer_(*connection.sender->algorithm, {nic.port.rate(), connection.base_rtt, mtu_},
             connection.sender->settings.window.value_or(kLargestMessage)),
      until_ack_request_(connection.sender->settings.ack_every),
      timeout_(connection.timeout),
      retries_left_(connection.sender->settings.retry_limit),
      framing_(framing),
      carries_data_(connection.carries_data),
      priority_(connection.priority),
      peer_(connection.peer),
      key_(connection.key()),
      settings_(connection.sender->settings),
      client_(*connection.client),
      nic_(nic),
      builder_(connection.route()) {}

void Requester::post(const OutgoingMessage& message) {
  if (failed_) return;
  const Bytes largest_write = kGiB / mtu_ * mtu_;
  Bytes offset = 0;
  do {
    const Bytes size = std::min(message.size - offset, largest_write);
    const Sequence packets = std::max<Sequence>((size + mtu_ - 1) / mtu_, 1);
    works_.push({.first = posted_,
                 .end = posted_ + packets,
                 .size = size,
                 .offset = offset,
                 .address = message.address.value_or(WriteAddress::of(message.id.tag, 0)) +
                            static_cast<std::uint64_t>(offset),
                 .bytes_before = bytes_posted_,
                 .cookie = message.cookie,
                 .tag = message.id.tag,
                 .ends_message = offset + size == message.size});
    posted_ += packets;
    bytes_posted_ += size;
    offset += size;
  } while (offset < message.size);
}

void Requester::probe() {
  nic_.port.enqueue(
      builder_.hollow(
          nic_.pools,
          {.opcode = Opcode::kWriteOnly, .ack_request = true, .psn = Psn(acknowledged_ - 1), .key = key_}),
      priority_);
}

Requester::Work Requester::find_work(Sequence sequence) const {
  std::size_t low = 0;
  for (std::size_t high = works_.size() - 1; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (works_[middle].end <= sequence) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return works_[low];
}

RoceHeaders Requester::headers_for(Sequence sequence, const Work& work) const {
  const Bytes offset = (sequence - work.first) * mtu_;
  const Bytes payload = std::min(work.size - offset, mtu_);
  return {
      .opcode = data_opcode(framing_, sequence == work.first, sequence + 1 == work.end, work.ends_message),
      .psn = Psn(sequence),
      .dma_length = static_cast<std::uint32_t>(framing_ == Framing::kPerPacket ? payload : work.size),
      .address = work.address + static_cast<std::uint64_t>(offset),
      .key = key_,
      .immediate = work.tag,
      .payload_size = payload};
}

Bytes Requester::next_frame_size() {
  const Sequence sequence = next_to_send();
  const RoceHeaders headers = headers_for(sequence, work_holding(sequence));
  return settings_.encapsulation().frame_size(headers.opcode, headers.payload_size);
}

Frame Requester::take_frame(Time now) {
  const Sequence sequence = next_to_send();
  const Work& work = work_holding(sequence);
  RoceHeaders headers = headers_for(sequence, work);
  const bool is_resend = sequence < sent_;
  if (is_resend) {
    resends_.erase_below(sequence + 1);
    ++nic_.counters.retransmits;
  } else {
    ++sent_;
    bytes_sent_ += headers.payload_size;
  }

  // The timeout runs only while an ACK is owed. A slow flow between two requests is not late.
  headers.ack_request = wants_ack(sequence, work, is_resend);
  if (headers.ack_request) {
    awaited_ = std::max(awaited_, sequence + 1);
    if (timeout_at_ == kNever) timeout_at_ = now + timeout_;
  }

  Frame frame = carries_data_ ? builder_.whole(nic_.pools, headers,
                                               [&](std::span<std::uint8_t> payload) {
                                                 client_.read_payload(
                                                     work.cookie,
                                                     work.offset + (sequence - work.first) * mtu_, payload);
                                               })
                              : builder_.hollow(nic_.pools, headers);
  pacer_.on_sent(now, wire_bytes(frame.size()));
  return frame;
}

Time Requester::send_plain_run(Window window, Time rival_ready, Departures& departures) {
  Time now = window.from;
  if (now >= window.until || until_ack_request_ == 1 || carries_data_ || !resends_.empty() ||
      sent_ <= recent_work_.first)
    return now;
  const Sequence most = std::min({recent_work_.end - sent_, Sequence{until_ack_request_},
                                  acknowledged_ + kMostInFlight - sent_}) -
                        1;
  if (most <= 0) return now;
  const RoceHeaders headers = headers_for(sent_, recent_work_);
  const RoceBuilder::Stencil stencil = builder_.stencil(headers);
  const Bytes on_wire = wire_bytes(stencil.size);
  const Bytes window_left = pacer_.window() - (bytes_sent_ - bytes_acknowledged_);

  if (nic_.for_device != nullptr) nic_.for_device->prepare(stencil);

  Sequence count = 0;
  while (count < most && now < window.until && (count + 1) * mtu_ < window_left &&
         !pacer_.wakes_on_sending(on_wire)) {
    const Psn psn(sent_ + count);
    const std::uint64_t address = headers.address + static_cast<std::uint64_t>(count * mtu_);
    Frame frame = nic_.for_device != nullptr ? nic_.for_device->whole(stencil, psn, address) : Frame();
    if (!frame) {
      frame = nic_.pools.allocate(stencil.size, stencil.header_size);
      stencil.write(frame.data(), psn, address);
    }
    nic_.port.transmit(std::move(frame), stencil.size, priority_, now, departures);
    pacer_.pace(now, on_wire);
    ++count;
    now = pacer_.next_send() < rival_ready ? later(pacer_.next_send(), nic_.port.open_at(priority_)) : kNever;
  }
  sent_ += count;
  bytes_sent_ += count * mtu_;
  until_ack_request_ -= static_cast<int>(count);
  return now;
}

bool Requester::wants_ack(Sequence sequence, const Work& work, bool is_resend) {
  const bool wanted = --until_ack_request_ == 0 || sequence + 1 == work.end ||
                      (is_resend ? resends_.empty() : window_is_full());
  if (wanted) until_ack_request_ = settings_.ack_every;
  return wanted;
}

void Requester::on_acknowledge(const RocePacket& packet, Time now) {
  answered_ = true;
  if (failed_) return;
  const Sequence psn = packet.psn().nearest_to(acknowledged_);
  if (!syndrome::is_ack(packet.syndrome())) [[unlikely]] {
    return on_nak(packet, psn, now);
  }
  if (psn < sent_) acknowledge_before(psn + 1, now);
}

void Requester::acknowledge_before(Sequence end, Time now) {
  if (end <= acknowledged_) return;
  acknowledged_ = end;
  resends_.erase_below(end);
  retries_left_ = settings_.retry_limit;
  timeout_postponed_ = false;
  timeout_at_ = end < awaited_ ? now + timeout_ : kNever;

  while (!works_.empty() && works_.front().end <= end) {
    const Work done = works_.pop();
    if (done.ends_message) client_.on_sent(done.cookie, now);
  }
  const Bytes through =
      works_.empty() ? bytes_posted_ : works_.front().bytes_before + (end - works_.front().first) * mtu_;
  const Bytes newly_acknowledged = through - std::exchange(bytes_acknowledged_, through);
  nic_.counters.bytes_acknowledged += newly_acknowledged;
  pacer_.on_ack(now, newly_acknowledged);
}

void Requester::on_cnp(Time now) {
  ++nic_.counters.cnps_handled;
  pacer_.on_cnp(now);
}

void Requester::on_timer(Time now) {
  if (pacer_.decision().wake_at <= now) pacer_.on_timer(now);
  if (timeout_at_ > now) return;
  // Only a stall of the live clock makes a timer late, and the ACK may then be waiting in a ring.
  if (timeout_at_ < now && !std::exchange(timeout_postponed_, true)) {
    timeout_at_ = now + timeout_;
    return;
  }
  ++nic_.counters.timeouts;
  if (retries_left_-- == 0) return fail(Failure::kNoAnswer);
  pacer_.on_loss(now, LossSignal::kTimeout);
  restart_timeout();
  on_timeout();
}

void Requester::resend(Sequence first, Sequence end) {
  resends_.insert(std::max(first, acknowledged_), std::min(end, sent_));
}

void Requester::restart_timeout() {
  timeout_at_ = kNever;
  timeout_postponed_ = false;
  awaited_ = acknowledged_;
  until_ack_request_ = 1;
}

void Requester::fail(Failure failure) {
  failed_ = true;
  timeout_at_ = kNever;
  resends_.clear();
  works_.clear();
  posted_ = sent_;
  client_.on_connection_failed(peer_, failure);
}

}  // namespace sluice

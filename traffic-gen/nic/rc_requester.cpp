#include "traffic-gen/nic/rc_requester.hpp"

#include "wire/format/telemetry.hpp"

namespace sluice {

RcRequester::RcRequester(const Connection& connection, const NicResources& nic)
    : Requester(connection, nic),
      ack_every_(connection.sender->ack_every()),
      until_ack_request_(ack_every_),
      retries_left_(settings_.retry_limit),
      wants_feedback_(connection.sender->wants_feedback()),
      has_extras_(paths_.sprays() || has_tags_) {
  may_send_runs_ =
      nic.takes_short_cuts && !carries_data_ && !has_extras_ && builder_.fits_template() && ack_every_ > 1;
}

void RcRequester::review(Time /*now*/) {
  // With no ACK owed, only another packet can ask for one, however far the window has shrunk.
  is_ready_ = (!resends_.empty() || (sent_ < posted_ && (awaited_ <= acknowledged_ || !window_is_full()))) &&
              !pacer_.decision().holds;
}

[[gnu::flatten]] Frame RcRequester::take_frame(Plane plane, Time now) {
  if (!next_is_usual() || framing() != Framing::kPerMessage) return take_any_frame(plane, now);
  return send(sent_, headers_for(sent_, recent_work_, Opcode::kWriteMiddle), plane, now);
}

[[gnu::noinline, gnu::flatten]] Frame RcRequester::take_any_frame(Plane plane, Time now) {
  const Sequence sequence = next_to_send();
  return send(sequence, headers_for(sequence, work_holding(sequence)), plane, now);
}

Frame RcRequester::send(Sequence sequence, RoceHeaders headers, Plane plane, Time now) {
  const bool is_resend = sequence < sent_;
  if (is_resend) {
    note_resend(sequence, headers.payload_size);
    requests_.clear();  // their ACKs now wait for this one
  } else {
    ++sent_;
    bytes_sent_ += headers.payload_size;
  }

  // The timeout runs only while an ACK is owed. A slow flow between two requests is not late.
  headers.ack_request = wants_ack(sequence, recent_work_, is_resend);
  if (headers.ack_request) {
    awaited_ = std::max(awaited_, sequence + 1);
    if (transport_timer_ == kNever) transport_timer_ = now + timeout_;
    if (wants_feedback_ && !is_resend) requests_.push({sequence, now});
  }
  Frame frame = has_extras_ ? make_frame_with_extras(sequence, headers, is_resend, plane, now)
                            : make_frame(sequence, headers, now);
  review(now);
  return frame;
}

[[gnu::noinline, gnu::flatten]] Frame RcRequester::make_frame_with_extras(Sequence sequence,
                                                                          RoceHeaders headers, bool is_resend,
                                                                          Plane plane, Time now) {
  const Entropy entropy = paths_.choose(plane, now);
  RoceExtras extras = paths_.extras_for(plane, entropy);
  if (has_tags_) extras.tag = tag_for(headers.opcode, headers.payload_size, is_resend, now);
  if (!requests_.empty() && requests_[requests_.size() - 1].sequence == sequence)
    requests_[requests_.size() - 1].unanswered_on = entropy;
  headers.extras = &extras;
  return make_frame(sequence, headers, now);
}

/// How many of the next packets are full, like those in the middle of a message, and ask for nothing.
Sequence RcRequester::plain_packets() {
  if (until_ack_request_ == 1 || !resends_.empty()) return 0;
  if (sent_ == work_holding(sent_).first && framing() != Framing::kPerPacket) return 0;
  const Sequence in_window = (pacer_.window() - in_flight() - 1) / mtu_;
  return std::min({recent_work_.end - sent_ - 1, Sequence{until_ack_request_} - 1,
                   acknowledged_ + most_outstanding_ - sent_ - 1, in_window});
}

[[gnu::noinline, gnu::flatten]] void RcRequester::make_run_template() {
  nic_.run_template = {this, builder_.header_template(headers_for(sent_, recent_work_))};
}

[[gnu::flatten]] Time RcRequester::send_plain_run(Window window, Time rival_ready, Departures& departures) {
  Sequence most = plain_packets();
  EgressPort& port = nic_.ports[paths_.first_plane()];
  if (most <= 0 || !port.is_plain()) return window.from;
  if (nic_.run_template.owner != this) make_run_template();
  const RoceBuilder::HeaderTemplate& headers = nic_.run_template.headers;
  const Bytes on_wire = wire_bytes(headers.size);
  most = std::min(most, pacer_.frames_before_waking(on_wire));
  if (most <= 0) return window.from;

  // First the times, and then the frames: writing those would make the compiler read all else anew.
  const std::size_t first = departures.size();
  const Time serialisation = port.rate().time_for_frame(on_wire);
  Pacer::Cadence cadence = pacer_.cadence(window.from, on_wire);
  Time now = window.from;
  Time ends_at{};
  Sequence count = 0;
  do {
    ends_at = now + serialisation;
    departures.emplace_back(ends_at, Frame(), port.id());
    cadence.step(now);
    now = later(cadence.next_send, ends_at);
  } while (++count < most && now < window.until && cadence.next_send < rival_ready);
  make_run(std::span(departures).subspan(first));

  port.count_run(count, headers.size, priority_, ends_at);
  pacer_.count_run(cadence, count, on_wire);
  sent_ += count;
  bytes_sent_ += count * mtu_;
  until_ack_request_ -= static_cast<int>(count);
  return cadence.next_send < rival_ready ? now : kNever;
}

void RcRequester::make_run(std::span<TimedFrame> run) const {
  const RoceBuilder::HeaderTemplate& headers = nic_.run_template.headers;
  const auto mtu = static_cast<std::uint64_t>(mtu_);
  RoceBuilder::Place place{
      sent_, recent_work_.address + static_cast<std::uint64_t>(sent_ - recent_work_.first) * mtu};
  if (nic_.for_device != nullptr) run = run.subspan(nic_.for_device->fill(run, headers, place, mtu));
  nic_.pools.fitting(headers.size, headers.header_size)
      .allocate_each(run, headers.size, headers.header_size, [&](TimedFrame& departure, Frame frame) {
        headers.write(frame.data(), place);
        departure.give(std::move(frame));
        place.advance(mtu);
      });
}

bool RcRequester::wants_ack(Sequence sequence, const Work& work, bool is_resend) {
  const bool wanted = --until_ack_request_ == 0 || sequence + 1 == work.end ||
                      (is_resend ? resends_.empty() : window_is_full());
  if (wanted) until_ack_request_ = ack_every_;
  return wanted;
}

[[gnu::flatten]] void RcRequester::on_answer(const RocePacket& packet, Plane plane, Time now) {
  Sequence psn = packet.psn().nearest_to(acknowledged_);
  if (!syndrome::is_ack(packet.syndrome())) [[unlikely]] {
    on_nak(packet, psn, now);
    if (failed_ || packet.syndrome() != syndrome::kSelectiveNak) return;
    --psn;  // it is also an ACK of all before the gap
  }
  if (psn >= sent_) return;
  const bool is_news = psn >= acknowledged_;
  const Bytes newly_acknowledged = acknowledge_before(psn + 1, now);
  const Ack ack{newly_acknowledged, bytes_acknowledged_, bytes_sent_, in_flight()};
  if (wants_feedback_ && bytes_sent_ > 0) return add_feedback(ack, packet, plane, now);
  if (is_news) pacer_.on_ack(now, ack);
}

[[gnu::noinline]] void RcRequester::add_feedback(Ack ack, const RocePacket& packet, Plane plane, Time now) {
  if (const auto entropy = paths_.sprays() ? paths_.entropy_of(packet.source_port()) : std::nullopt)
    ack.path = {.signal = packet.echoes_mark() ? PathFeedback::Signal::kMarked : PathFeedback::Signal::kClean,
                .entropy = entropy,
                .rtt = rtt_on(*entropy, now)};
  while (!requests_.empty() && requests_.front().sequence < acknowledged_)
    ack.rtt = now - requests_.pop().sent_at;
  ack.marked = packet.echoes_mark() ? mtu_ : 0;
  telemetry::Hops hops;
  ack.hops = telemetry::read_hops(packet.telemetry(), hops);
  ack.tag = telemetry::read_tag(packet.telemetry());
  pacer_.on_ack(now, ack);
  if (ack.path) paths_.report(plane, *ack.path, now);
}

/// An ACK is cumulative, and names only the path of the packet that drew it. That is the oldest on that path.
std::optional<Time> RcRequester::rtt_on(Entropy entropy, Time now) {
  // Behind a gap that waits for its resend, the search would grow without end.
  constexpr std::size_t kLongestSearch = 256;
  for (std::size_t index = 0; index < std::min(requests_.size(), kLongestSearch); ++index) {
    if (requests_[index].unanswered_on != entropy) continue;
    requests_[index].unanswered_on.reset();
    return now - requests_[index].sent_at;
  }
  return std::nullopt;
}

Bytes RcRequester::acknowledge_before(Sequence end, Time now) {
  if (end <= acknowledged_) return 0;
  acknowledged_ = end;
  resends_.erase_below(end);
  retries_left_ = settings_.retry_limit;
  wait_ = {};
  transport_timer_ = end < awaited_ ? now + timeout_ : kNever;
  const Bytes newly_acknowledged = complete_before(end, now) - bytes_acknowledged_;
  count_acknowledged(newly_acknowledged);
  return newly_acknowledged;
}

void RcRequester::on_transport_timer(Time now) {
  if (!has_timed_out(wait_, now)) return;
  if (spends_a_try() && retries_left_-- == 0) return fail(Failure::kNoAnswer, now);
  pacer_.on_loss(now, {Loss::Signal::kTimeout, in_flight(), in_flight()});
  for (Plane plane = 0; plane < static_cast<Plane>(nic_.ports.size()); ++plane)
    paths_.report(plane, {.signal = PathFeedback::Signal::kLost, .entropy = std::nullopt, .by_timeout = true},
                  now);
  restart_timeout();
  on_timeout();
}

void RcRequester::on_plane_lost() {
  if (sent_ == acknowledged_) return;
  restart_timeout();
  resend(acknowledged_, sent_);
}

void RcRequester::resend(Sequence first, Sequence end) {
  resends_.insert(std::max(first, acknowledged_), std::min(end, sent_));
}

void RcRequester::restart_timeout() {
  transport_timer_ = kNever;
  wait_ = {};
  awaited_ = acknowledged_;
  until_ack_request_ = 1;
}

void RcRequester::hold_until(Time time) {
  pacer_.hold_until(time);
  retries_left_ = settings_.retry_limit;
}

}  // namespace sluice

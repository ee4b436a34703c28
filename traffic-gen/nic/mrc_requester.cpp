// Transport "mrc", the sending end (OCP MRC 1.0). It follows each packet, and resends one when it is trimmed,
// when packets sent well after it have arrived, or when it times out.
#include <bit>

#include "core/error.hpp"
#include "traffic-gen/nic/mrc_responder.hpp"
#include "traffic-gen/nic/requester.hpp"
#include "wire/format/telemetry.hpp"

namespace sluice {
namespace {

class MrcRequester final : public Requester {
 public:
  /// After retry_limit timeouts in a row, there are this many more, each twice as long.
  static constexpr int kDoublings = 5;

  MrcRequester(const Connection& connection, const NicResources& nic)
      : Requester(connection, nic),
        unjudged_(sent_),
        ack_every_(connection.sender->ack_every()),
        reports_every_packet_(connection.sender->paths->needs().every_packet),
        ends_{static_cast<std::uint16_t>(connection.local_qp),
              static_cast<std::uint16_t>(connection.remote_qp)} {}

  [[gnu::flatten]] Frame take_frame(Plane plane, Time now) override {
    if (!next_is_usual()) return take_any_frame(plane, now);
    return send(sent_, headers_for(sent_, recent_work_, as_mrc(Opcode::kWriteMiddle)), plane, now);
  }

  void prefetch() const override {
    Requester::prefetch();
    packets_.prefetch();
    // The next SACKs will mostly speak of those after the newest that has arrived.
    packets_.prefetch(static_cast<std::size_t>(std::bit_width(arrived_mask_)), 3);
  }

 private:
  static constexpr int kMostPolls = 2;
  static constexpr Sequence kMaskBits = 64;

  enum class State : std::uint8_t { kInFlight, kLost, kArrived };

  struct Packet {
    Time sent_at{};  // the last time
    std::uint16_t payload = 0;
    std::uint16_t size = 0;  // as the responder counts it
    Entropy entropy = 0;
    Plane plane = 0;
    std::uint8_t sends = 1;  // 3 stands for more as well
    State state = State::kInFlight;
  };

  struct Resend {
    Sequence sequence;
    Time at;
  };

  Packet& packet_at(Sequence sequence) {
    return packets_[static_cast<std::size_t>(sequence - acknowledged_)];
  }
  [[nodiscard]] bool is_known_packet(Sequence sequence) const {
    return sequence >= acknowledged_ && sequence < sent_;
  }
  /// By the responder's count, which covers more than a SACK's bitmap can.
  [[nodiscard]] Bytes in_flight() const { return std::max<Bytes>(not_lost_ - received_, 0); }
  [[nodiscard]] Time timeout() const {
    return timeout_ * (1 << std::max(timeouts_in_a_row_ - settings_.retry_limit, 0));
  }

  [[gnu::noinline, gnu::flatten]] Frame take_any_frame(Plane plane, Time now) {
    const Sequence sequence = next_to_send();
    return send(sequence, headers_for(sequence, work_holding(sequence)), plane, now);
  }

  Frame send(Sequence sequence, RoceHeaders headers, Plane plane, Time now) {
    const bool is_resend = sequence < sent_;
    const auto payload = static_cast<std::uint16_t>(headers.payload_size);
    const auto size = static_cast<std::uint16_t>(
        mrc::counted_size(Encapsulation{}.frame_size(headers.opcode, payload) - kPlainLayout.ports));
    if (is_resend) [[unlikely]] {
      count_as_resent(sequence, now);
    } else {
      total_sent_ += size;
      ++sent_;
    }
    const Entropy entropy = paths_.choose(plane, now);
    if (is_resend) [[unlikely]] {
      Packet& packet = packet_at(sequence);
      packet = {now, payload, size, entropy, plane, static_cast<std::uint8_t>(std::min(packet.sends + 1, 3))};
    } else {
      packets_.push({now, payload, size, entropy, plane});
    }
    not_lost_ += size;
    ++outstanding_;
    end_silence(now);
    RoceExtras extras = paths_.extras_for(plane, entropy);
    extras.is_retransmission = is_resend;
    if (has_tags_) extras.tag = tag_for(headers.opcode, payload, is_resend, now);
    headers.extras = &extras;

    // A new packet behind others leaves the oldest as it was.
    is_resend || outstanding_ == 1 ? review(now) : review_readiness(now);
    // The first packet's answer gives the controller a round-trip time as early as can be.
    headers.ack_request = !is_ready_ || total_sent_ == size || ++since_request_ >= ack_every_;
    if (headers.ack_request) since_request_ = 0;
    return make_frame(sequence, headers, now);
  }

  [[gnu::noinline]] void count_as_resent(Sequence sequence, Time now) {
    note_resend(sequence, packet_at(sequence).payload);
    resent_.push({sequence, now});
  }

  [[gnu::noinline, gnu::flatten]] void review(Time now) override {
    while (!resends_.empty() &&
           (resends_.lowest() < acknowledged_ || packet_at(resends_.lowest()).state != State::kLost))
      resends_.erase_below(resends_.lowest() + 1);
    expires_at_ = expiry();
    review_readiness(now);
  }

  void review_readiness(Time now) {
    const bool has_work = !resends_.empty() || (sent_ < posted_ && sent_ - acknowledged_ < most_outstanding_);
    is_ready_ = has_work && !pacer_.decision().holds && (outstanding_ == 0 || in_flight() < pacer_.window());
    // A timer that is overdue stays so, since that is how a stall shows; but none is set in the past.
    transport_timer_ =
        later(earlier(expires_at_, works_.empty() ? kNever : earlier(paths_.next_probe_at(), next_poll())),
              earlier(transport_timer_, now));
  }

  /// With nothing more to send, a lost answer would cost a timeout. So it asks again, in the time before
  /// that.
  [[nodiscard]] Time next_poll() const {
    const bool is_owed_nothing = pacer_.decision().holds && outstanding_ == 0 && !awaits_completion();
    return is_ready_ || is_owed_nothing || polls_ == kMostPolls
               ? kNever
               : quiet_since_ + reorder_window_ * (polls_ + 1);
  }

  void end_silence(Time now) {
    quiet_since_ = now;
    polls_ = 0;
  }

  // First sends are in the order of their numbers, and resends in their queue.
  std::optional<Sequence> oldest_first_send() {
    unjudged_ = std::max(unjudged_, acknowledged_);
    while (unjudged_ < sent_ &&
           (packet_at(unjudged_).state != State::kInFlight || packet_at(unjudged_).sends > 1))
      ++unjudged_;
    return unjudged_ < sent_ ? std::optional(unjudged_) : std::nullopt;
  }

  std::optional<Sequence> oldest_resend() {
    for (; !resent_.empty(); resent_.pop()) {
      const auto [sequence, at] = resent_.front();
      if (sequence >= acknowledged_ && packet_at(sequence).state == State::kInFlight &&
          packet_at(sequence).sent_at == at)
        return sequence;
    }
    return std::nullopt;
  }

  /// When the oldest packet that is owed an answer was sent; kNever if none is.
  Time oldest_unanswered() {
    Time oldest = awaits_completion() ? completion_asked_at_ : kNever;
    for (const std::optional<Sequence> sequence : {oldest_first_send(), oldest_resend()}) {
      if (sequence) oldest = earlier(oldest, packet_at(*sequence).sent_at);
    }
    return oldest;
  }

  Time expiry() {
    const Time oldest = oldest_unanswered();
    return oldest == kNever ? kNever : later(oldest + timeout(), grace_until_);
  }

  /// A whole WRITE has arrived, and its transport ACK has not.
  [[nodiscard]] bool awaits_completion() const {
    return !works_.empty() && works_.front().end <= acknowledged_;
  }

  void on_answer(const RocePacket& packet, Plane plane, Time now) override {
    const Bytes before = bytes_acknowledged_;
    take_answer(packet, plane, now);
    if (bytes_acknowledged_ > before) end_silence(now);
  }

  void take_answer(const RocePacket& packet, Plane plane, Time now) {
    if (packet.opcode() == Opcode::kMrcSack) return on_sack(packet, plane, now);
    if (packet.opcode() == Opcode::kMrcNack) return on_nack(packet, now);
    const Sequence end = packet.psn().nearest_to(acknowledged_) + 1;
    if (!syndrome::is_ack(packet.syndrome())) return fail(Failure::kRefused, now);
    if (end > sent_) return;
    arrived_before(end, now);
    if (!works_.empty() && works_.front().end <= end) note_progress();
    completion_asked_at_ = now;
    complete_before(end, now);
    // Another connection can have the memory while it is still in the cache.
    if (works_.empty() && packets_.empty()) packets_.shrink();
  }

  [[gnu::flatten]] void on_sack(const RocePacket& packet, Plane plane, Time now) {
    const mrc::Sack sack = mrc::Sack::decode(packet.extension());
    const Sequence cumulative = sack.cumulative.nearest_to(acknowledged_);
    if (cumulative >= sent_) return;
    Ack ack{.marked = sack.is_marked ? mtu_ : 0};
    if (const Sequence trigger = cumulative + sack.trigger; !sack.answers_probe && is_known_packet(trigger)) {
      const Packet& sent = packet_at(trigger);
      if (sent.state != State::kArrived && sent.sends == (packet.is_retransmission() ? 2 : 1) &&
          sack.service_time < 0xFFFF * mrc::kTimestampUnit) {
        ack.rtt = now - sent.sent_at - sack.service_time;
        newest_arrived_ = later(newest_arrived_, sent.sent_at);
      }
      arrived(trigger);
    }
    const Sequence base = cumulative + sack.bitmap_offset;
    for (std::uint64_t bits = sack.bitmap & ~known_arrivals(base); bits != 0; bits &= bits - 1) {
      if (const Sequence sequence = base + std::countr_zero(bits); is_known_packet(sequence))
        arrived_unmarked(sequence, now);
    }
    arrived_before(cumulative + 1, now);
    if (paths_.sprays()) {
      ack.path = {sack.is_marked ? PathFeedback::Signal::kMarked : PathFeedback::Signal::kClean,
                  paths_.entropy_of(sack.source_port), sack.answers_probe, false, ack.rtt};
      paths_.report(plane, *ack.path, now);
    }

    // The count wraps at 2^32, and one that goes back is from an overtaken SACK.
    ack.newly_acknowledged = std::max(static_cast<std::int32_t>(sack.received - received_), 0);
    received_ += ack.newly_acknowledged;
    ack.total_acknowledged = received_;
    ack.total_sent = total_sent_;
    ack.in_flight = in_flight();
    telemetry::Hops hops;
    ack.hops = telemetry::read_hops(packet.telemetry(), hops);
    ack.tag = telemetry::read_tag(packet.telemetry());
    if (total_sent_ > 0 && (!sack.answers_probe || ack.newly_acknowledged > 0)) pacer_.on_ack(now, ack);

    // The specification lets this resend a packet only once.
    const auto is_overtaken = [&](Sequence sequence) {
      const Time lead = newest_arrived_ - packet_at(sequence).sent_at;
      return lead > reorder_window_ && lead > timers_at(now).reorder_window;
    };
    for (std::optional<Sequence> old; (old = oldest_first_send()) && is_overtaken(*old);)
      lose(*old, Loss::Signal::kReported, PathFeedback::Signal::kLost, now);
  }

  [[gnu::noinline]] void on_nack(const RocePacket& packet, Time now) {
    const mrc::Nack nack = mrc::Nack::decode(packet.extension());
    const Sequence sequence = nack.psn.nearest_to(acknowledged_);
    const bool is_trim = nack.reason == mrc::Nack::kTrimmed || nack.reason == mrc::Nack::kTrimmedAtLastHop;
    if (is_trim) note_progress();  // however late it comes, the path works
    if (!is_known_packet(sequence) || packet_at(sequence).state != State::kInFlight) return;
    if (nack.reason == mrc::Nack::kUnexpected) return fail(Failure::kRefused, now);
    if (is_trim && packet.is_retransmission() != (packet_at(sequence).sends > 1))
      return;  // of an earlier send
    // Every path shares the last hop.
    lose(sequence, is_trim ? Loss::Signal::kTrimmed : Loss::Signal::kReported,
         nack.reason == mrc::Nack::kTrimmed ? PathFeedback::Signal::kTrimmed : PathFeedback::Signal::kClean,
         now);
  }

  /// A bit for each packet from `first` on. It is set only if that has arrived.
  [[nodiscard]] std::uint64_t known_arrivals(Sequence first) const {
    const Sequence ahead = first - acknowledged_;
    if (ahead >= 0) return ahead < kMaskBits ? arrived_mask_ >> ahead : 0;
    return -ahead < kMaskBits ? ~(~arrived_mask_ << -ahead) : ~std::uint64_t{0};
  }

  void arrived(Sequence sequence) {
    Packet& packet = packet_at(sequence);
    if (const Sequence ahead = sequence - acknowledged_; ahead < kMaskBits)
      arrived_mask_ |= std::uint64_t{1} << ahead;
    const State was = std::exchange(packet.state, State::kArrived);
    if (was == State::kArrived) return;
    if (was == State::kLost) not_lost_ += packet.size;
    if (was == State::kInFlight) --outstanding_;
    count_acknowledged(packet.payload);
    note_progress();
  }

  /// For a packet that a SACK covers, but that did not draw it. A mark would have drawn one at once.
  void arrived_unmarked(Sequence sequence, Time now) {
    const Packet& packet = packet_at(sequence);
    if (reports_every_packet_ && packet.state == State::kInFlight && packet.sends == 1)
      paths_.report(packet.plane, {PathFeedback::Signal::kClean, packet.entropy}, now);
    arrived(sequence);
  }

  void arrived_before(Sequence end, Time now) {
    if (!awaits_completion()) completion_asked_at_ = now;
    while (acknowledged_ < end) {
      if ((arrived_mask_ & 1U) == 0) arrived_unmarked(acknowledged_, now);
      const auto done =
          std::min<Sequence>({std::countr_one(arrived_mask_), end - acknowledged_, kMaskBits - 1});
      packets_.skip(static_cast<std::size_t>(done));
      acknowledged_ += done;
      arrived_mask_ >>= done;
    }
  }

  void note_progress() {
    timeouts_in_a_row_ = 0;
    has_had_grace_ = false;
  }

  [[gnu::noinline]] void lose(Sequence sequence, Loss::Signal signal, PathFeedback::Signal for_path,
                              Time now) {
    Packet& packet = packet_at(sequence);
    packet.state = State::kLost;
    not_lost_ -= packet.size;
    --outstanding_;
    resends_.insert(sequence, sequence + 1);
    pacer_.on_loss(now, {signal, packet.size, in_flight()});
    paths_.report(
        packet.plane,
        {.signal = for_path, .entropy = packet.entropy, .by_timeout = signal == Loss::Signal::kTimeout}, now);
  }

  void on_transport_timer(Time now) override {
    const bool is_late = std::exchange(transport_timer_, kNever) < now;
    if (!works_.empty() && paths_.next_probe_at() <= now) send_probe(now);
    if (!works_.empty() && next_poll() <= now) {
      ++polls_;
      probe(now);
    }
    if (expiry() > now) return;
    if (is_late && !std::exchange(has_had_grace_, true)) {
      grace_until_ = now + grace();
      return;
    }
    const Time length = later(timeout(), timers_at(now).timeout);
    const Time sent_by = now - length;
    if (const Time oldest = oldest_unanswered(); oldest > sent_by) {
      grace_until_ = earlier(oldest + length, now + timeout_);
      return;
    }
    if (now >= round_ends_) {  // packets that were sent together time out one by one, and that counts once
      count_timeout(length, now);
      if (timeouts_in_a_row_++ == settings_.retry_limit + kDoublings) return fail(Failure::kNoAnswer, now);
      round_ends_ = now + later(timeout(), length);
    }
    for (const auto oldest : {&MrcRequester::oldest_first_send, &MrcRequester::oldest_resend}) {
      for (std::optional<Sequence> old; (old = (this->*oldest)()) && packet_at(*old).sent_at <= sent_by;)
        lose(*old, Loss::Signal::kTimeout, PathFeedback::Signal::kLost, now);
    }
    if (awaits_completion() && completion_asked_at_ <= sent_by) {
      completion_asked_at_ = now;
      probe(now);
    }
  }

  void send_probe(Time now) {
    const auto [plane, entropy] = paths_.take_probe(now);
    if (++probes_at_once_ > kEntropies * kMostPlanes && now == last_probe_at_)
      throw RunError("the path chooser \"" + settings_.paths_name() + "\" left its next probe in the past");
    if (std::exchange(last_probe_at_, now) != now) probes_at_once_ = 0;
    // Probes must not pile up behind a port that cannot send.
    if (nic_.ports[plane].queue(priority_).bytes() > 64 * kKiB) return;
    const auto header = mrc::encode_probe(probes_sent_++, ends_);
    RoceExtras extras = paths_.extras_for(plane, entropy);
    extras.extension = header;
    nic_.ports[plane].enqueue(
        builder_.header_only(nic_.pools, {.opcode = Opcode::kMrcProbe, .extras = &extras}), priority_);
  }

  Fifo<Packet> packets_;            // from acknowledged_ to sent_
  std::uint64_t arrived_mask_ = 0;  // of the first of those, so that a SACK's old news costs nothing
  Fifo<Resend> resent_;
  Sequence unjudged_;
  Sequence outstanding_ = 0;  // packets in flight
  Bytes total_sent_ = 0;
  Bytes not_lost_ = 0;
  Bytes received_ = 0;
  Time newest_arrived_{};  // when it was sent

  int ack_every_;
  bool reports_every_packet_;
  int since_request_ = 0;

  Time expires_at_ = kNever;  // as of the last review
  Time completion_asked_at_{};
  Time quiet_since_{};
  int polls_ = 0;  // since then
  int timeouts_in_a_row_ = 0;
  Time round_ends_{};
  Time grace_until_{};
  bool has_had_grace_ = false;

  mrc::Ends ends_;
  std::uint16_t probes_sent_ = 0;
  std::uint32_t probes_at_once_ = 0;
  Time last_probe_at_{};
};

const bool kMrc = Registry<TransportKind>::add("mrc", {.summary = "OCP's Multipath Reliable Connection.",
                                                       .title = "MRC",
                                                       .framing = Framing::kMrc,
                                                       .has_sacks = true,
                                                       .is_trimmable = true,
                                                       .steers_paths = true,
                                                       .extra_timeouts = 2 << MrcRequester::kDoublings,
                                                       .why_only_write = "its specification has only WRITE",
                                                       .usual_cc = "nscc",
                                                       .usual_paths = "mrc",
                                                       .usual_preset = "mrc",
                                                       .make_requester = make_end<Requester, MrcRequester>,
                                                       .make_responder = make_mrc_responder});

}  // namespace
}  // namespace sluice

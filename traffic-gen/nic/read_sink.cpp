// The end of an RC connection that gets the data, when that goes by READ. It stands where a WRITE's responder
// does, since it places data and sends CNPs. To InfiniBand it is the responder of the offers only, and the
// requester of the READs and releases, whose PSNs count apart from those of the offers.
#include "core/fifo.hpp"
#include "traffic-gen/nic/go_back_n.hpp"

namespace sluice {
namespace {

class ReadSink final : public InOrderResponder<ReadSink> {
 public:
  ReadSink(const Connection& connection, const NicResources& nic)
      : InOrderResponder(connection, nic),
        resources_(nic),
        builder_(connection.route()),
        lane_(connection.route().lane),
        settings_(connection.sender->settings),
        stalls_(*connection.stalls),
        largest_read_(largest_read(settings_)),
        base_rtt_(connection.base_rtt),
        has_slow_memory_(connection.receiver->settings.receive_rate.has_value()),
        sends_cnps_(connection.sender->algorithm->cnp_interval() || connection.region),
        awaited_(settings_.first_psn),
        executed_(awaited_),
        next_(awaited_),
        retries_left_(settings_.retry_limit) {}

  /// An offer.
  void accept(const RocePacket& packet, Time now) {
    const ReadOffer* const offer = offer_in(packet);
    if (offer == nullptr || offer->size > static_cast<std::uint64_t>(largest_message()))
      return refuse(syndrome::kInvalidRequest, frontier());
    offers_.push(*offer);
    ask_for_more(now);
    advance(packet, true);
  }

 private:
  /// A READ, which takes a PSN for each packet of its response; or a release.
  struct Request {
    Sequence first;
    Sequence end;
    bool is_read;
    ReadOffer offer;
    Bytes offset = 0;  // in the message
    Bytes size = 0;
  };

  /// Two fit the window, so that one is asked for while the other is answered.
  static Bytes largest_read(const NicSettings& settings) {
    const Bytes most = std::min(kGiB, settings.window.value_or(kLargestMessage) / 2);
    return std::clamp<Sequence>(most / settings.mtu, 1, most_outstanding(Framing::kPerMessage) / 2) *
           settings.mtu;
  }

  void receive(const RocePacket& packet, Time now) override {
    if (has_failed_) return;
    if (sends_cnps_ && !settings_.timeout) follow_pace(packet, now);
    if (is_read_response(packet.opcode())) return on_response(packet, now);
    if (packet.opcode() == Opcode::kAcknowledge) return on_acknowledge(packet, now);
    InOrderResponder::receive(packet, now);
  }

  void ask_for_more(Time now) {
    while (!offers_.empty() && reads_ < settings_.max_reads) {
      const ReadOffer offer = offers_.front();
      const Bytes left = static_cast<Bytes>(std::uint64_t{offer.size}) - asked_of_offer_;
      const Bytes size = std::min(left, largest_read_);
      const Sequence packets = std::max<Sequence>((size + settings_.mtu - 1) / settings_.mtu, 1);
      if (reads_ > 0 && (bytes_awaited_ + size > settings_.window.value_or(kLargestMessage) ||
                         next_ + packets - awaited_ > most_outstanding(Framing::kPerMessage)))
        return;
      ++reads_;
      bytes_awaited_ += size;
      request({next_, next_ + packets, true, offer, asked_of_offer_, size}, now);
      asked_of_offer_ = size == left ? 0 : asked_of_offer_ + size;
      if (size == left) offers_.pop();
    }
  }

  void request(const Request& request, Time now) {
    if (requests_.empty()) restart_timeout(now);
    requests_.push(request);
    next_ = request.end;
    send(request);
  }

  /// Of a READ, only what has yet to come.
  void send(const Request& request) const {
    if (!request.is_read) return send_release(request);
    const Sequence from = std::max(request.first, awaited_);
    const Bytes done = (from - request.first) * settings_.mtu;
    send_control(last_plane(),
                 {.opcode = Opcode::kReadRequest,
                  .ack_request = true,
                  .psn = Psn(from),
                  .dma_length = static_cast<std::uint32_t>(request.size - done),
                  .address = request.offer.address + static_cast<std::uint64_t>(request.offset + done),
                  .key = request.offer.key});
  }

  void send_release(const Request& release) const {
    const RoceHeaders headers{.opcode = Opcode::kSendOnly,
                              .ack_request = true,
                              .psn = Psn(release.first),
                              .payload_size = sizeof(ReadOffer)};
    const auto fill = [&](std::span<std::uint8_t> payload) {
      header_at<ReadOffer>(payload.data()) = release.offer;
    };
    resources_.ports[last_plane()].enqueue(builder_.whole(resources_.pools, headers, fill), lane_);
  }

  void on_response(const RocePacket& packet, Time now) {
    const Sequence sequence = packet.psn().nearest_to(awaited_);
    if (sequence < awaited_) return count_duplicate(packet);
    if (sequence >= next_) return count_refusal();
    note_executed_before(sequence, now);
    if (sequence > awaited_) {
      ++counters().out_of_order;
      // Once for each gap, as with a NAK.
      if (!has_gone_back_) go_back(now);
      return;
    }
    const Request read = requests_.front();
    const Bytes done = (sequence - read.first) * settings_.mtu;
    if (!read.is_read || packet.payload_size() != std::min(read.size - done, settings_.mtu))
      return count_refusal();
    place(WriteAddress::of(read.offer.tag, read.offset + done), packet);
    bytes_awaited_ -= packet.payload_size();
    has_gone_back_ = false;
    count_progress(now);
    if (awaited_ == read.end) finish_read(now);
  }

  void finish_read(Time now) {
    const Request read = requests_.pop();
    --reads_;
    note_executed_before(awaited_, now);
    const bool ends_message = static_cast<std::uint64_t>(read.offset + read.size) == read.offer.size;
    if (ends_message) request({next_, next_ + 1, false, read.offer}, now);
    ask_for_more(now);
    if (ends_message) complete_message(read.offer.tag, now);
  }

  void on_acknowledge(const RocePacket& packet, Time now) {
    const Sequence psn = packet.psn().nearest_to(awaited_);
    if (psn < awaited_ || psn >= next_) return;
    const std::uint8_t code = packet.syndrome();
    note_executed_before(syndrome::is_ack(code) ? psn + 1 : psn, now);
    if (code == syndrome::kSequenceError) return go_back(now);
    if (syndrome::is_not_ready(code)) {
      retries_left_ = settings_.retry_limit;  // the timeout sends it again
    } else if (!syndrome::is_ack(code)) {
      fail(Failure::kRefused);
    } else if (awaited_ <= psn && !has_gone_back_ && !has_slow_memory_) {
      // An ACK beyond a READ implies that its response was lost, unless that is waiting in this NIC.
      go_back(now);
    }
  }

  /// Any answer acknowledges the releases before it. A READ is done only when its response has come.
  void note_executed_before(Sequence end, Time now) {
    executed_ = std::max(executed_, end);
    while (!requests_.empty() && !requests_.front().is_read && awaited_ < executed_) {
      requests_.pop();
      count_progress(now);
    }
  }

  void count_progress(Time now) {
    ++awaited_;
    retries_left_ = settings_.retry_limit;
    restart_timeout(now);
  }

  void go_back(Time now) {
    has_gone_back_ = reads_ > 0;
    restart_timeout(now);
    for (std::size_t index = 0; index < requests_.size(); ++index) {
      if (!requests_[index].is_read && requests_[index].first < executed_) continue;
      ++counters().retransmits;
      send(requests_[index]);
    }
  }

  void restart_timeout(Time now) {
    waiting_since_ = now;
    has_had_grace_ = false;
    check_gaps_by(now + timers().timeout);
  }

  /// Keeps a bound on the gap that the source's controller leaves between two packets. A mark at most halves
  /// its rate. Once all CNPs have had their effect, the gaps that it sees are the better bound.
  void follow_pace(const RocePacket& packet, Time now) {
    if (packet.congested()) {
      widen_pacing_gap(2);
      last_mark_at_ = now;
    } else if (now - last_mark_at_ > timers().timeout && is_read_response(packet.opcode())) {
      pacing_gap_ = earlier(pacing_gap_, 2 * (now - last_response_at_));
    }
    if (is_read_response(packet.opcode())) last_response_at_ = now;
  }

  void widen_pacing_gap(int factor) {
    constexpr Rate kLeastRate = Rate::bps(1'000'000);  // DCQCN's, on a ConnectX
    pacing_gap_ = earlier(factor * later(pacing_gap_, base_rtt_),
                          kLeastRate.time_for(wire_bytes(settings_.largest_frame())));
  }

  /// A source that CNPs have slowed is not late. A gap, though, is a loss, so the first try to mend that gets
  /// only the usual time.
  [[nodiscard]] Time patience(Time now) const {
    const bool is_mending = has_gone_back_ && retries_left_ == settings_.retry_limit;
    return timeout_at(now) + (is_mending ? Time{} : pacing_gap_);
  }

  Time check_gaps(Time now) override {
    if (requests_.empty()) return kNever;
    const Time deadline = waiting_since_ + patience(now);
    if (now < deadline) return deadline;
    if (now > deadline && !std::exchange(has_had_grace_, true)) return now + grace_after(timers().timeout);
    ++counters().timeouts;
    stalls_.count_timeout(now - waiting_since_, {}, now);
    if (retries_left_-- == 0) {
      fail(Failure::kNoAnswer);
      return kNever;
    }
    if (pacing_gap_ > Time{}) widen_pacing_gap(8);  // in case a CNP cut deeper
    leave_plane();
    go_back(now);
    return now + timers().timeout;
  }

  void fail(Failure failure) {
    has_failed_ = true;
    requests_.clear();
    report_failure(failure);
  }

  const NicResources& resources_;
  RoceBuilder builder_;
  Priority lane_;
  const NicSettings& settings_;
  StallCounters& stalls_;
  Bytes largest_read_;
  Time base_rtt_;
  bool has_slow_memory_;
  bool sends_cnps_;

  Fifo<ReadOffer> offers_;  // that it has yet to ask for in full
  Bytes asked_of_offer_ = 0;
  Fifo<Request> requests_;  // that are outstanding
  int reads_ = 0;           // among those
  Bytes bytes_awaited_ = 0;
  Sequence awaited_;   // the first PSN that is not done
  Sequence executed_;  // the source has had all requests before it
  Sequence next_;

  Time pacing_gap_{};
  Time last_mark_at_{};
  Time last_response_at_{};
  Time waiting_since_{};
  int retries_left_;
  bool has_gone_back_ = false;
  bool has_had_grace_ = false;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<Responder> make_read_sink(const Connection& connection, const NicResources& nic) {
  return std::make_unique<ReadSink>(connection, nic);
}

}  // namespace sluice

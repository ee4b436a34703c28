// Transport "mrc", the receiving end (OCP MRC 1.0). Packets are placed as they come. A SACK says that they
// arrived, and a transport ACK that their WRITE was carried out.
#include "traffic-gen/nic/mrc_responder.hpp"

#include <array>

namespace sluice {
namespace {

/// A bit for each packet of a window that slides. Unlike std::bitset, it gives 64 at once.
class WindowBits {
 public:
  [[nodiscard]] bool has(Sequence sequence) const {
    return (words_[word_of(sequence)] >> bit_of(sequence) & 1U) != 0;
  }
  void flip(Sequence sequence) { words_[word_of(sequence)] ^= std::uint64_t{1} << bit_of(sequence); }

  void prefetch(Sequence sequence) const { prefetch_lines(&words_[word_of(sequence)]); }

  /// The first 64 from `first` on, with zeros from `end` on.
  [[nodiscard]] std::uint64_t from(Sequence first, Sequence end) const {
    const unsigned shift = bit_of(first);
    // In two steps, since a shift by all 64 is undefined.
    const std::uint64_t upper = words_[word_of(first + kBits)] << 1U << (kBits - 1 - shift);
    const std::uint64_t bits = words_[word_of(first)] >> shift | upper;
    return end - first < kBits ? bits & ((std::uint64_t{1} << std::max<Sequence>(end - first, 0)) - 1) : bits;
  }

 private:
  static constexpr unsigned kBits = 64;
  static_assert(mrc::kBitmapSize == kBits && mrc::kWindow % kBits == 0);

  static std::size_t word_of(Sequence sequence) {
    return static_cast<std::size_t>(sequence) % mrc::kWindow / kBits;
  }
  static unsigned bit_of(Sequence sequence) { return static_cast<unsigned>(sequence) % kBits; }

  std::array<std::uint64_t, mrc::kWindow / kBits> words_{};
};

class MrcResponder final : public Responder {
 public:
  MrcResponder(const Connection& connection, const NicResources& nic)
      : Responder(connection, nic),
        missing_(connection.sender->settings.first_psn),
        ends_{static_cast<std::uint16_t>(connection.remote_qp),
              static_cast<std::uint16_t>(connection.local_qp)},
        routes_to_(connection.sender->settings.routing == Routing::kSrv6
                       ? std::optional(connection.remote_host)
                       : std::nullopt) {}

  void prefetch() const override {
    if (ahead_) ahead_->prefetch(missing_);
  }

 private:
  void answer_trimmed(const mrc::Trimmed& packet, Plane plane) override {
    RoceExtras extras = way_back(plane, packet.source_port);
    extras.is_retransmission = packet.is_retransmission;
    extras.udp_length = packet.udp_length;
    nack(packet.at_last_hop ? mrc::Nack::kTrimmedAtLastHop : mrc::Nack::kTrimmed, packet.psn, plane, extras);
  }

  static constexpr Bytes kSackThreshold = 16 * kKiB;
  static constexpr Sequence kNone = std::numeric_limits<Sequence>::max();

  /// The packet that the next SACK speaks of.
  struct Trigger {
    Sequence sequence = 0;
    Time at{};
    Plane plane = 0;
    std::uint16_t source_port = 0;
    bool is_retransmission = false;
  };

  struct WriteEnd {
    Sequence sequence;
    std::optional<std::uint32_t> immediate;
  };

  void receive(const RocePacket& packet, Time now) override {
    if (packet.opcode() == Opcode::kMrcProbe) return answer_probe(packet);
    const Sequence sequence = packet.psn().nearest_to(missing_);
    if (!may_write(packet) || packet.payload_size() > packet.dma_length()) {
      count_refusal();
      return nack(mrc::Nack::kUnexpected, packet);
    }
    if (sequence >= missing_ + mrc::kWindow) return nack(mrc::Nack::kOutsideWindow, packet);

    trigger_ = {sequence, now, last_plane(), packet.source_port(), packet.is_retransmission()};
    unreported_ = std::min(unreported_, sequence);
    if (has_arrived(sequence)) {
      count_duplicate(packet);
      sack(now, &packet);
      return acknowledge();
    }
    const bool request_was_waiting = asked_ >= missing_;
    take(sequence, packet);
    const bool gaps_have_closed = request_was_waiting && asked_ < missing_;
    if (since_sack_ >= kSackThreshold || packet.ack_request() || packet.congested() ||
        packet.is_retransmission() || gaps_have_closed) {
      sack(now, &packet);
    } else {
      check_gaps_by(now + longest_delay());
    }
    if (!write_ends_.empty() && write_ends_.front().sequence < missing_) carry_out(now);
  }

  [[nodiscard]] Time longest_delay() const { return timers().timeout / 4; }

  [[nodiscard]] bool has_arrived(Sequence sequence) const {
    return sequence < missing_ || (sequence < frontier() && ahead_->has(sequence));
  }

  void take(Sequence sequence, const RocePacket& packet) {
    place(packet.address(), packet);
    received_ += mrc::counted_size(packet.udp_length());
    since_sack_ += std::max(packet.payload_size(), kKiB);
    if (packet.ack_request() && asked_ < missing_) asked_ = sequence;
    if (ends_write(packet.opcode())) {
      write_ends_.insert(
          std::ranges::upper_bound(write_ends_, sequence, {}, &WriteEnd::sequence),
          {sequence, has_immediate(packet.opcode()) ? std::optional(packet.immediate()) : std::nullopt});
    }
    set_frontier(std::max(frontier(), sequence + 1));
    if (sequence > missing_) {
      if (!ahead_) ahead_ = std::make_unique<WindowBits>();
      ahead_->flip(sequence);
      ++ahead_count_;
      ++counters().out_of_order;
      return;
    }
    for (++missing_; ahead_count_ > 0 && ahead_->has(missing_); --ahead_count_) ahead_->flip(missing_++);
  }

  void carry_out(Time now) {
    const auto end = std::ranges::lower_bound(write_ends_, missing_, {}, &WriteEnd::sequence);
    writes_done_ += end - write_ends_.begin();
    acknowledge();
    std::for_each(write_ends_.begin(), end, [&](const WriteEnd& each) {
      if (each.immediate) complete_message(*each.immediate, now);
    });
    write_ends_.erase(write_ends_.begin(), end);
  }

  /// A slow flow would time out before it reached the threshold.
  Time check_gaps(Time now) override {
    if (unreported_ != kNone) sack(now, nullptr);
    return unreported_ != kNone ? now + longest_delay() : kNever;
  }

  /// The answer takes the request's plane and entropy, since that much is known to work.
  [[nodiscard]] RoceExtras way_back(Plane plane, std::uint16_t source_port) const {
    if (!routes_to_) return {.source_port = source_port};
    return {.source_port = source_port, .segments = source_router()(*routes_to_, plane, source_port)};
  }

  /// Its bitmap starts at the lowest packet not yet reported, or else ends with the highest.
  mrc::Sack next_sack() {
    const Sequence cumulative = missing_ - 1;
    const Sequence base = std::max(std::min(unreported_, frontier() - mrc::kBitmapSize), cumulative);
    mrc::Sack sack{.ends = ends_,
                   .cumulative = Psn(cumulative),
                   .bitmap_offset = static_cast<std::int16_t>(base - cumulative),
                   .out_of_order = static_cast<std::uint16_t>(ahead_count_),
                   .received = received_};
    // The base is no lower than the last packet in order, and nothing from the frontier on has arrived.
    if (ahead_count_ > 0) sack.bitmap = ahead_->from(base, frontier());
    if (base == cumulative) sack.bitmap |= 1U;
    unreported_ = base + mrc::kBitmapSize < frontier() ? base + mrc::kBitmapSize : kNone;
    since_sack_ = 0;
    return sack;
  }

  /// `packet` is the trigger, if that has just come.
  [[gnu::noinline, gnu::flatten]] void sack(Time now, const RocePacket* packet) {
    mrc::Sack sack = next_sack();
    sack.is_marked = packet != nullptr && packet->congested();
    sack.trigger = static_cast<std::int16_t>(std::max<Sequence>(trigger_.sequence - (missing_ - 1), -0x8000));
    sack.source_port = trigger_.source_port;
    sack.service_time = now - trigger_.at;
    RoceExtras extras = way_back(trigger_.plane, trigger_.source_port);
    extras.is_retransmission = trigger_.is_retransmission;
    if (packet != nullptr) extras.telemetry = packet->telemetry();
    send(Opcode::kMrcSack, sack.cumulative, sack.encode(), trigger_.plane, extras);
    if (unreported_ != kNone) check_gaps_by(now + longest_delay());
  }

  void answer_probe(const RocePacket& probe) {
    // Its way back may be a bad one, so what it reports stays unreported.
    const std::pair before(unreported_, since_sack_);
    mrc::Sack sack = next_sack();
    std::tie(unreported_, since_sack_) = before;
    sack.is_marked = probe.congested();
    sack.answers_probe = true;
    sack.trigger = static_cast<std::int16_t>(mrc::probe_id(probe.extension()));
    sack.source_port = probe.source_port();
    send(Opcode::kMrcSack, {}, sack.encode(), last_plane(), way_back(last_plane(), probe.source_port()));
  }

  void nack(std::uint8_t reason, const RocePacket& packet) {
    nack(reason, packet.psn(), last_plane(), way_back(last_plane(), packet.source_port()));
  }

  void nack(std::uint8_t reason, Psn psn, Plane plane, const RoceExtras& extras) {
    ++counters().naks;
    send(Opcode::kMrcNack, psn, mrc::Nack{reason, extras.source_port.value(), ends_, psn}.encode(), plane,
         extras);
  }

  void send(Opcode opcode, Psn psn, std::span<const std::uint8_t> extension, Plane plane, RoceExtras extras) {
    extras.extension = extension;
    send_control(plane, {.opcode = opcode, .psn = psn, .extras = &extras});
  }

  void acknowledge() {
    const RoceExtras extras = way_back(trigger_.plane, trigger_.source_port);
    send_control(trigger_.plane, {.opcode = Opcode::kMrcAcknowledge,
                                  .syndrome = syndrome::kAck,
                                  .psn = Psn(missing_ - 1),
                                  .msn = static_cast<std::uint32_t>(writes_done_),
                                  .extras = &extras});
  }

  Sequence missing_;                   // the first that has not come
  std::unique_ptr<WindowBits> ahead_;  // those after it that have; a flow in order needs none
  Sequence ahead_count_ = 0;
  Sequence unreported_ = kNone;  // the lowest that came and was in no SACK
  Sequence asked_ = -1;          // a packet with AckReq, which may still have gaps before it
  Bytes since_sack_ = 0;
  Bytes received_ = 0;
  Trigger trigger_;
  std::vector<WriteEnd> write_ends_;
  Sequence writes_done_ = 0;
  mrc::Ends ends_;

  std::optional<HostId> routes_to_;
};

}  // namespace

std::unique_ptr<Responder> make_mrc_responder(const Connection& connection, const NicResources& nic) {
  return std::make_unique<MrcResponder>(connection, nic);
}

}  // namespace sluice

#pragma once

#include "traffic-gen/nic/cnp_source.hpp"
#include "traffic-gen/nic/connection.hpp"

namespace sluice {

/// The receiving end of a connection: placing data, completing messages, ACKs and CNPs.
/// A transport derives from it to say which packets it accepts and how it reports a gap.
class Responder {
 public:
  Responder(const Connection& connection, const NicResources& nic)
      : frontier_(connection.sender->settings.first_psn),
        nic_(nic),
        client_(*connection.client),
        peer_(connection.peer),
        channel_(connection.channel),
        key_(connection.key()),
        region_size_(connection.region ? connection.region->size : 0),
        carries_data_(connection.carries_data),
        acks_(connection.route(), connection.carries_data),
        cnps_(connection) {}
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  virtual ~Responder() = default;

  void on_write(const RocePacket& packet, Time now) {
    if (packet.congested()) {
      ++nic_.counters.marked_received;
      cnps_.on_mark(nic_, now);
    }
    receive(packet, now);
  }

  /// Plain data that is next in line, and whose bytes are of no interest, needs no time and leads to nothing.
  [[nodiscard]] bool can_absorb(const RocePacket& packet) const {
    return is_in_step_ && !carries_data_ && packet.psn() == Psn(frontier_) && may_write(packet);
  }
  void absorb(const RocePacket& packet) {
    nic_.counters.bytes_delivered += packet.payload_size();
    ++frontier_;
  }

  [[nodiscard]] Time next_timer() const { return earlier(cnps_.next_timer(), gap_check_at_); }

  void on_timer(Time now) {
    cnps_.on_timer(nic_, now);
    if (gap_check_at_ <= now) gap_check_at_ = check_gaps(now);
  }

 protected:
  virtual void receive(const RocePacket& packet, Time now) = 0;

  /// One past the highest packet that it has taken.
  [[nodiscard]] Sequence frontier() const { return frontier_; }
  void set_frontier(Sequence frontier) { frontier_ = frontier; }
  /// No packet is known to be missing.
  [[nodiscard]] bool is_in_step() const { return is_in_step_; }
  void set_in_step(bool in_step) { is_in_step_ = in_step; }

  /// Called at the time given to check_gaps_by(). Returns when to call it again.
  virtual Time check_gaps(Time /*now*/) { return kNever; }
  void check_gaps_by(Time time) { gap_check_at_ = earlier(gap_check_at_, time); }

  [[nodiscard]] NicCounters& counters() const { return nic_.counters; }

  void count_duplicate(const RocePacket& packet) const {
    if (!packet.is_probe()) ++nic_.counters.duplicates;
  }

  /// Whether its RETH, if it has one, has the key and stays in the buffer. An empty WRITE needs neither
  /// (C9-88).
  [[nodiscard]] bool may_write(const RocePacket& packet) const {
    if (!has_reth(packet.opcode()) || packet.dma_length() == 0) return true;
    const auto size = static_cast<std::uint64_t>(region_size_);
    return packet.key() == key_ &&
           (size == 0 || (packet.address() <= size && packet.dma_length() <= size - packet.address()));
  }

  /// Unlike hardware it stays usable, so that a stray packet cannot end a job.
  void refuse(std::uint8_t code, Sequence psn) {
    nic_.port.counters().count_drop(DropCause::kBadAccess);
    send_acknowledge(code, psn, 0);
  }

  void place(std::uint64_t address, const RocePacket& packet) {
    nic_.counters.bytes_delivered += packet.payload_size();
    if (!carries_data_ || packet.payload() == nullptr) return;
    client_.write_payload({peer_, channel_, WriteAddress::tag(address)}, WriteAddress::offset(address),
                          {packet.payload(), static_cast<std::size_t>(packet.payload_size())});
  }

  void complete_message(std::uint32_t tag, Time now) { client_.on_received({peer_, channel_, tag}, now); }

  void send_acknowledge(std::uint8_t code, Sequence psn, Sequence msn) {
    if (!syndrome::is_ack(code)) ++nic_.counters.naks;
    acks_.send(nic_, {.opcode = Opcode::kAcknowledge,
                      .syndrome = code,
                      .psn = Psn(psn),
                      .msn = static_cast<std::uint32_t>(msn)});
  }

 private:
  Sequence frontier_;
  NicResources nic_;
  MessageClient& client_;
  Rank peer_;
  std::uint32_t channel_;
  std::uint32_t key_;
  Bytes region_size_;  // 0 if any address will do
  bool carries_data_;
  bool is_in_step_ = true;
  Time gap_check_at_ = kNever;
  ControlSender acks_;
  CnpSource cnps_;
};

}  // namespace sluice

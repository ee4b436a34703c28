#pragma once

#include "traffic-gen/nic/cnp_source.hpp"
#include "traffic-gen/nic/connection.hpp"

namespace sluice {

/// The receiving end of a connection: placing data, completing messages, ACKs and CNPs.
/// A transport derives from it to say which packets it accepts and how it reports a gap.
class Responder {
 public:
  Responder(const Connection& connection, const NicResources& nic)
      : nic_(nic),
        client_(*connection.client),
        peer_(connection.peer),
        channel_(connection.channel),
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

  [[nodiscard]] Time next_timer() const { return earlier(cnps_.next_timer(), gap_check_at_); }

  void on_timer(Time now) {
    cnps_.on_timer(nic_, now);
    if (gap_check_at_ <= now) gap_check_at_ = check_gaps(now);
  }

 protected:
  virtual void receive(const RocePacket& packet, Time now) = 0;

  /// Called at the time given to check_gaps_by(). Returns when to call it again.
  virtual Time check_gaps(Time /*now*/) { return kNever; }
  void check_gaps_by(Time time) { gap_check_at_ = earlier(gap_check_at_, time); }

  [[nodiscard]] NicCounters& counters() const { return nic_.counters; }

  /// A requester's probe, which is empty, is not one.
  void count_duplicate(const RocePacket& packet) const {
    if (packet.payload_size() > 0 || has_immediate(packet.opcode())) ++nic_.counters.duplicates;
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
  NicResources nic_;
  MessageClient& client_;
  Rank peer_;
  std::uint32_t channel_;
  bool carries_data_;
  Time gap_check_at_ = kNever;
  ControlSender acks_;
  CnpSource cnps_;
};

}  // namespace sluice

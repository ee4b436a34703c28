#pragma once

#include "traffic-gen/nic/nic_resources.hpp"
#include "traffic-gen/nic/paths.hpp"
#include "traffic-gen/nic/receivers.hpp"
#include "traffic-gen/setup/timers.hpp"
#include "wire/format/mrc.hpp"

namespace sluice {

/// Which kind of responder takes an opcode's packets as its data.
enum class Dialect : std::uint8_t { kWrite, kSend, kRead, kMrc, kNone };

inline constexpr auto kDialects = [] {
  std::array<Dialect, 256> dialects{};
  for (unsigned code = 0; code < dialects.size(); ++code) {
    const auto opcode = static_cast<Opcode>(code);
    if (is_send(opcode)) dialects[code] = Dialect::kSend;
    if (is_read_response(opcode)) dialects[code] = Dialect::kRead;
    if (is_mrc(opcode)) dialects[code] = Dialect::kMrc;
    if (opcode == Opcode::kReadRequest) dialects[code] = Dialect::kNone;
  }
  return dialects;
}();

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
        local_qp_(connection.local_qp),
        key_(connection.key()),
        region_size_(connection.region ? connection.region->size : 0),
        carries_data_(connection.carries_data),
        dialect_(dialect_of(connection)),
        receiver_hears_all_(connection.receiver_hears_all()),
        receiver_hears_marks_(connection.receiver_hears_marks()),
        absorbs_(nic.takes_short_cuts && !carries_data_ && !receiver_hears_all_ ? dialect_ : Dialect::kNone),
        gives_feedback_(connection.sender->wants_feedback()),
        echoes_port_(connection.sender->paths->needs().sprays),
        may_be_slowed_(connection.may_be_slowed),
        timers_{connection.timeout, connection.reorder_window},
        acks_(ack_route(connection), connection.carries_data),
        settings_(connection.sender->settings) {}
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  virtual ~Responder() = default;

  [[nodiscard]] bool takes_as_data(Opcode opcode) const {
    return kDialects[static_cast<unsigned>(opcode)] == dialect_;
  }
  /// What else is for it: probes, and under READ the offers and the answers to its requests.
  [[nodiscard]] bool takes_besides(const RocePacket& packet) const {
    if (dialect_ == Dialect::kMrc) return false;
    if (packet.opcode() == Opcode::kWriteOnly) return packet.is_probe();
    return dialect_ == Dialect::kRead &&
           (is_send(packet.opcode()) || packet.opcode() == Opcode::kAcknowledge);
  }
  [[nodiscard]] std::uint32_t local_qp() const { return local_qp_; }
  /// What it has on the heap, and will need for its next packets.
  virtual void prefetch() const {}
  /// Takes over its timers.
  void retime(const Connection& connection) { timers_ = {connection.timeout, connection.reorder_window}; }

  void on_trimmed(const mrc::Trimmed& packet, Plane plane, Time now) {
    answer_trimmed(packet, plane);
    if (!receiver_hears_all_) return;
    using Trimmed = ReceivedPacket::Trimmed;
    open_receiver(now);
    receiver_->on_packet(
        flow_, {.trimmed = packet.at_last_hop ? Trimmed::kAtLastHop : Trimmed::kInFabric, .tag = packet.tag},
        {plane, packet.source_port}, now);
  }

  void on_notice(const Tag& content, WayBack way, Time now) {
    open_receiver(now);
    receiver_->on_notice(flow_, content, way, now);
  }

  void on_request(const RocePacket& packet, Plane plane, Time now) {
    plane_ = plane;
    nic_.counters.marked_received += packet.congested() ? 1 : 0;
    if (receiver_hears_all_ || (receiver_hears_marks_ && packet.congested())) tell_receiver(packet, now);
    receive(packet, now);
  }

  [[nodiscard]] bool may_absorb() const { return absorbs_ == Dialect::kWrite || absorbs_ == Dialect::kSend; }
  /// Plain data that is next in line, and whose bytes are of no interest, needs no time and leads to nothing.
  [[nodiscard]] bool can_absorb(const RocePacket& packet) const {
    return is_in_step_ && kDialects[static_cast<unsigned>(packet.opcode())] == absorbs_ &&
           packet.psn() == Psn(frontier_) && may_write(packet) && fits(packet);
  }
  /// How many more it could absorb that are like one that it has, but for their PSNs and addresses.
  [[nodiscard]] std::int64_t room_for(bool with_reth, Bytes payload) const {
    if (!is_in_step_ || payload == 0) return 0;
    if (!with_reth) return bytes_left_ / payload;
    return region_size_ == 0 ? std::numeric_limits<std::int64_t>::max() : 0;
  }
  void absorb(std::int64_t packets, bool with_reth, Bytes payload) {
    if (!with_reth) bytes_left_ -= packets * payload;
    nic_.counters.bytes_delivered += packets * payload;
    frontier_ += packets;
  }
  /// One past the highest packet that it has taken.
  [[nodiscard]] Sequence frontier() const { return frontier_; }

  [[nodiscard]] Time next_timer() const { return gap_check_at_; }

  void on_timer(Time now) {
    if (gap_check_at_ <= now) gap_check_at_ = check_gaps(now);
  }

 protected:
  virtual void receive(const RocePacket& packet, Time now) = 0;
  virtual void answer_trimmed(const mrc::Trimmed& /*packet*/, Plane /*plane*/) {}

  void set_frontier(Sequence frontier) { frontier_ = frontier; }
  /// No packet is known to be missing.
  [[nodiscard]] bool is_in_step() const { return is_in_step_; }
  void set_in_step(bool in_step) { is_in_step_ = in_step; }

  /// Called at the time given to check_gaps_by(). Returns when to call it again.
  virtual Time check_gaps(Time /*now*/) { return kNever; }
  void check_gaps_by(Time time) { gap_check_at_ = earlier(gap_check_at_, time); }

  [[nodiscard]] const Timers& timers() const { return timers_; }
  /// Longer than its own while a link of its path is slowed.
  [[nodiscard]] Time reorder_window_at(Time now) const {
    return later(timers_.reorder_window,
                 may_be_slowed_ ? nic_.directory.slowed_timers(local_qp_, now).reorder_window : Time{});
  }
  [[nodiscard]] Time timeout_at(Time now) const {
    return later(timers_.timeout,
                 may_be_slowed_ ? nic_.directory.slowed_timers(local_qp_, now).timeout : Time{});
  }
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

  /// Whether its payload is within the length that its WRITE announced.
  [[nodiscard]] bool fits(const RocePacket& packet) const {
    return packet.payload_size() <= (has_reth(packet.opcode()) ? packet.dma_length() : bytes_left_);
  }
  /// For a transport whose WRITEs span packets.
  void count_written(const RocePacket& packet) {
    bytes_left_ = (has_reth(packet.opcode()) ? packet.dma_length() : bytes_left_) - packet.payload_size();
  }
  /// A SEND announces no length, and may fill the buffer.
  void set_bytes_left(Bytes bytes) { bytes_left_ = bytes; }
  [[nodiscard]] Bytes largest_message() const { return region_size_ != 0 ? region_size_ : kLargestMessage; }

  /// Unlike hardware it stays usable, so that a stray packet cannot end a job.
  void count_refusal() const { nic_.ports[plane_].counters().count_drop(DropCause::kBadAccess); }
  void refuse(std::uint8_t code, Sequence psn) {
    count_refusal();
    send_acknowledge(code, psn, 0);
  }

  /// With the NAK for a packet that came early.
  [[gnu::noinline]] void note_gap(const RocePacket& packet, Time now) {
    if (!settings_.naks_draw_cnps || packet.congested() || receiver_hears_all_) return;
    open_receiver(now);
    receiver_->on_packet(flow_, {packet.payload_size(), true}, {plane_, packet.source_port()}, now);
  }
  /// The sender's.
  [[nodiscard]] const NicSettings& settings() const { return settings_; }

  /// For a transport in which each packet has its own address. It refuses one that may not be placed.
  bool may_place(const RocePacket& packet, Sequence sequence) {
    const bool has_access = may_write(packet);
    if (has_access && has_reth(packet.opcode()) && fits(packet)) return true;
    refuse(has_access ? syndrome::kInvalidRequest : syndrome::kAccessError, sequence);
    return false;
  }

  void place(std::uint64_t address, const RocePacket& packet) {
    nic_.counters.bytes_delivered += packet.payload_size();
    if (carries_data_ && packet.payload() != nullptr) deliver(address, payload_of(packet));
  }
  /// Empty unless the job carries real data.
  [[nodiscard]] std::span<const std::uint8_t> payload_of(const RocePacket& packet) const {
    if (!carries_data_ || packet.payload() == nullptr) return {};
    return {packet.payload(), static_cast<std::size_t>(packet.payload_size())};
  }
  void deliver(std::uint64_t address, std::span<const std::uint8_t> bytes) {
    client_.write_payload({peer_, channel_, WriteAddress::tag(address)}, WriteAddress::offset(address),
                          bytes);
  }

  void complete_message(std::uint32_t tag, Time now) { client_.on_received({peer_, channel_, tag}, now); }
  void report_failure(Failure failure) { client_.on_connection_failed(peer_, failure); }

  [[nodiscard]] bool owes_feedback(const RocePacket& packet) const {
    return gives_feedback_ && (packet.ack_request() || packet.congested());
  }

  /// With feedback, it tells how `trigger` came: by which source port, whether marked, and its telemetry.
  [[gnu::flatten]] void send_acknowledge(std::uint8_t code, Sequence psn, Sequence msn,
                                         const RocePacket* trigger = nullptr) {
    if (!syndrome::is_ack(code)) ++nic_.counters.naks;
    if (gives_feedback_ || echoes_port_ || carries_data_)
      return send_any_acknowledge(code, psn, msn, trigger);
    acks_.send_header_only(nic_, plane_, acknowledge_headers(code, psn, msn));
  }

  void send_control(Plane plane, const RoceHeaders& headers) const { acks_.send(nic_, plane, headers); }
  [[nodiscard]] Plane last_plane() const { return plane_; }
  /// For the next that is up, until a packet comes.
  void leave_plane() {
    for (std::size_t step = 0; step < nic_.ports.size(); ++step) {
      plane_ = static_cast<Plane>((plane_ + 1U) % nic_.ports.size());
      if (nic_.ports[plane_].is_up()) return;
    }
  }
  [[nodiscard]] const SourceRouter& source_router() const { return nic_.source_router; }

 private:
  static Dialect dialect_of(const Connection& connection) {
    if (connection.transport()->framing == Framing::kMrc) return Dialect::kMrc;
    if (connection.operation == RdmaOperation::kWrite) return Dialect::kWrite;
    return connection.operation == RdmaOperation::kSend ? Dialect::kSend : Dialect::kRead;
  }

  static RoceRoute ack_route(const Connection& connection) {
    return connection.sender->settings.answers_in_class_of_cnps() ? connection.control_route()
                                                                  : connection.route();
  }

  static RoceHeaders acknowledge_headers(std::uint8_t code, Sequence psn, Sequence msn) {
    return {.opcode = Opcode::kAcknowledge,
            .syndrome = code,
            .psn = Psn(psn),
            .msn = static_cast<std::uint32_t>(msn)};
  }

  [[gnu::noinline]] void send_any_acknowledge(std::uint8_t code, Sequence psn, Sequence msn,
                                              const RocePacket* trigger) {
    RoceHeaders headers = acknowledge_headers(code, psn, msn);
    RoceExtras extras;
    if (echoes_port_) extras.source_port = trigger != nullptr ? trigger->source_port() : Paths::kNoEcho;
    if (trigger != nullptr)
      std::tie(extras.echoes_mark, extras.telemetry) = std::pair(trigger->congested(), trigger->telemetry());
    if (gives_feedback_ || echoes_port_) headers.extras = &extras;
    send_control(plane_, headers);
  }

  void open_receiver(Time now) {
    if (receiver_ != nullptr) return;
    const Connection connection = nic_.directory.connection_of(local_qp_).value();
    receiver_ = &nic_.receivers.open(connection.chosen_receiver(), nic_, now);
    flow_ = receiver_->add_flow(connection, now);
  }

  [[gnu::noinline]] void tell_receiver(const RocePacket& packet, Time now) {
    const bool is_data =
        takes_as_data(packet.opcode()) && !packet.is_probe() && packet.opcode() != Opcode::kMrcProbe;
    if (!is_data && receiver_hears_all_) return;
    open_receiver(now);
    receiver_->on_packet(flow_,
                         {.payload = packet.payload_size(),
                          .is_marked = packet.congested(),
                          .tag = telemetry::read_tag(packet.telemetry()).value_or(Tag())},
                         {plane_, packet.source_port()}, now);
  }

  Sequence frontier_;
  Bytes bytes_left_ = 0;  // of the WRITE under way
  const NicResources& nic_;
  MessageClient& client_;
  Rank peer_;
  std::uint32_t channel_;
  std::uint32_t local_qp_;
  std::uint32_t key_;
  Bytes region_size_;  // 0 if any address will do
  bool carries_data_;
  Dialect dialect_;
  bool receiver_hears_all_;
  bool receiver_hears_marks_;
  Dialect absorbs_;  // only WRITE and SEND have plain data
  bool gives_feedback_;
  bool echoes_port_;
  bool is_in_step_ = true;
  Plane plane_ = 0;  // of the last request, and so one that works
  Time gap_check_at_ = kNever;
  bool may_be_slowed_;
  Timers timers_;
  ControlSender acks_;
  const NicSettings& settings_;
  HostedReceiver* receiver_ =
      nullptr;  // once it has something to hear; most of a large job's connections see no mark
  FlowId flow_ = 0;
};

}  // namespace sluice

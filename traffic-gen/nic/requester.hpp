#pragma once

#include "core/fifo.hpp"
#include "traffic-gen/nic/connection.hpp"
#include "traffic-gen/nic/pacer.hpp"
#include "traffic-gen/nic/sequence_set.hpp"
#include "wire/node.hpp"

namespace sluice {

/// How a transport cuts a message into RDMA WRITEs. Either way the message's last packet has immediate data.
enum class Framing {
  kPerMessage,  ///< First, Middle, ..., Last: only the first has an address
  kPerPacket,   ///< every packet is a WRITE Only, with its own address
};

constexpr Opcode data_opcode(Framing framing, bool first, bool last, bool immediate) {
  return framing == Framing::kPerPacket ? write_opcode(true, true, last && immediate)
                                        : write_opcode(first, last, immediate);
}

/// The sending end of a connection: segmentation, pacing, acknowledgements and the timeout.
/// A transport derives from it to say what a NAK or a timeout makes it resend.
class Requester {
 public:
  Requester(const Connection& connection, const NicResources& nic, Framing framing);
  Requester(const Requester&) = delete;
  Requester& operator=(const Requester&) = delete;
  virtual ~Requester() = default;

  [[nodiscard]] Priority priority() const { return priority_; }

  void post(const OutgoingMessage& message);

  /// Queues an empty WRITE with the PSN before the first. Any responder takes it for a duplicate, and
  /// acknowledges it.
  void probe();
  [[nodiscard]] bool has_been_answered() const { return answered_; }

  /// When it would like to send; kNever if it has nothing, or its window is shut.
  [[nodiscard]] Time ready_at() const {
    return !resends_.empty() || (sent_ < posted_ && window_is_open()) ? pacer_.next_send() : kNever;
  }

  /// These two need ready_at() to have come.
  [[nodiscard]] Bytes next_frame_size();
  Frame take_frame(Time now);
  /// A short cut for take_frame() and the port's transmit(), over the packets that follow while they are all
  /// alike: full, hollow and asking for nothing. It sends from the window's start, while it is ready before
  /// `rival_ready`. Returns when its next packet would leave, or kNever if the turn has passed.
  Time send_plain_run(Window window, Time rival_ready, Departures& departures);

  void on_acknowledge(const RocePacket& packet, Time now);
  void on_cnp(Time now);
  void set_line_rate(Rate rate) { pacer_.set_line_rate(rate); }

  [[nodiscard]] Time next_timer() const { return earlier(timeout_at_, pacer_.decision().wake_at); }
  void on_timer(Time now);

 protected:
  /// `psn` may be stale, or beyond anything sent.
  virtual void on_nak(const RocePacket& packet, Sequence psn, Time now) = 0;
  /// Must resend at least one packet.
  virtual void on_timeout() = 0;

  [[nodiscard]] Sequence oldest_unacknowledged() const { return acknowledged_; }
  [[nodiscard]] Sequence next_unsent() const { return sent_; }

  void acknowledge_before(Sequence end, Time now);
  /// Of first .. end-1, those that are still unacknowledged.
  void resend(Sequence first, Sequence end);
  /// Stops the timeout, and starts it anew with the next packet, which asks for an ACK.
  void restart_timeout();
  void report_loss(Time now) { pacer_.on_loss(now, LossSignal::kReported); }
  void fail(Failure failure);
  /// Sends nothing until then, and does not count it as a try.
  void hold_until(Time time) {
    pacer_.hold_until(time);
    retries_left_ = settings_.retry_limit;
  }

 private:
  /// One RDMA WRITE, if the framing is per message. A message of over 1 GiB takes several.
  struct Work {
    Sequence first;
    Sequence end;
    Bytes size;
    Bytes offset;  // in its message
    std::uint64_t address;
    Bytes bytes_before;  // on this connection
    std::uint64_t cookie;
    std::uint32_t tag;
    bool ends_message;
  };

  /// A quarter of the PSN space keeps old and new packets apart at both ends.
  static constexpr Sequence kMostInFlight = Sequence{1} << 22U;

  [[nodiscard]] bool window_is_full() const {
    return bytes_sent_ - bytes_acknowledged_ >= pacer_.window() || sent_ - acknowledged_ >= kMostInFlight;
  }

  /// With no ACK owed, only another packet can ask for one, however far the window has shrunk.
  [[nodiscard]] bool window_is_open() const { return awaited_ <= acknowledged_ || !window_is_full(); }

  [[nodiscard]] Sequence next_to_send() const { return resends_.empty() ? sent_ : resends_.lowest(); }
  const Work& work_holding(Sequence sequence) {
    if (sequence < recent_work_.first || sequence >= recent_work_.end) [[unlikely]] {
      recent_work_ = find_work(sequence);
    }
    return recent_work_;
  }

  [[nodiscard]] Work find_work(Sequence sequence) const;
  [[nodiscard]] RoceHeaders headers_for(Sequence sequence, const Work& work) const;
  bool wants_ack(Sequence sequence, const Work& work, bool is_resend);

  // acknowledged_ <= sent_ <= posted_; each is the first number that is not so.
  Sequence acknowledged_;
  Sequence sent_;
  Sequence posted_;
  Bytes bytes_acknowledged_ = 0;
  Bytes bytes_sent_ = 0;
  Bytes bytes_posted_ = 0;
  SequenceSet resends_;
  Fifo<Work> works_;
  Work recent_work_{};  // a copy of the one that was sent from last

  Bytes mtu_;
  Pacer pacer_;

  int until_ack_request_;
  Sequence awaited_ = 0;  // an ACK was asked for that takes acknowledged_ this far
  Time timeout_at_ = kNever;
  Time timeout_;
  int retries_left_;
  bool timeout_postponed_ = false;
  bool failed_ = false;
  bool answered_ = false;

  Framing framing_;
  bool carries_data_;
  Priority priority_;
  Rank peer_;
  std::uint32_t key_;
  const NicSettings& settings_;
  MessageClient& client_;
  NicResources nic_;
  RoceBuilder builder_;
};

}  // namespace sluice

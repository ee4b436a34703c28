#pragma once

#include "traffic-gen/nic/requester.hpp"

namespace sluice {

/// A requester whose ACKs are cumulative, with one timeout. The RC transports derive from it to say what a
/// NAK or a timeout makes it resend.
class RcRequester : public Requester {
 public:
  RcRequester(const Connection& connection, const NicResources& nic);

  Frame take_frame(Plane plane, Time now) final;
  Time send_plain_run(Window window, Time rival_ready, Departures& departures) final;

 protected:
  /// `psn` may be stale, or beyond anything sent.
  virtual void on_nak(const RocePacket& packet, Sequence psn, Time now) = 0;
  /// Must resend at least one packet.
  virtual void on_timeout() = 0;
  /// Whether the timeout that has just come counts against nic.retry_limit.
  [[nodiscard]] virtual bool spends_a_try() const { return true; }

  /// Returns the payload that this adds.
  Bytes acknowledge_before(Sequence end, Time now);
  /// Of first .. end-1, those that are still unacknowledged.
  void resend(Sequence first, Sequence end);
  /// Stops the timeout, and starts it anew with the next packet, which asks for an ACK.
  void restart_timeout();
  void report_loss(Sequence packets, Time now) {
    pacer_.on_loss(now, {Loss::Signal::kReported, packets * mtu_, in_flight()});
  }
  /// Sends nothing until then, and does not count it as a try.
  void hold_until(Time time);

 private:
  struct Request {
    Sequence sequence;
    Time sent_at;
    std::optional<Entropy> unanswered_on{};  ///< if it is sprayed
  };

  void on_answer(const RocePacket& packet, Plane plane, Time now) final;
  void on_transport_timer(Time now) final;
  void review(Time now) final;
  void on_plane_lost() final;
  Frame take_any_frame(Plane plane, Time now);
  Frame send(Sequence sequence, RoceHeaders headers, Plane plane, Time now);
  Frame make_frame_with_extras(Sequence sequence, RoceHeaders headers, bool is_resend, Plane plane, Time now);
  std::optional<Time> rtt_on(Entropy entropy, Time now);
  void add_feedback(Ack ack, const RocePacket& packet, Plane plane, Time now);

  [[nodiscard]] Bytes in_flight() const { return bytes_sent_ - bytes_acknowledged_; }
  [[nodiscard]] bool window_is_full() const {
    return in_flight() >= pacer_.window() || sent_ - acknowledged_ >= most_outstanding_;
  }
  [[nodiscard]] Sequence plain_packets();
  void make_run_template();
  void make_run(std::span<TimedFrame> run) const;
  bool wants_ack(Sequence sequence, const Work& work, bool is_resend);

  Bytes bytes_sent_ = 0;
  int ack_every_;
  int until_ack_request_;
  Sequence awaited_ = 0;  // an ACK was asked for that takes acknowledged_ this far
  Wait wait_;
  int retries_left_;
  bool wants_feedback_;
  bool has_extras_;
  Fifo<Request> requests_;  // for an ACK, if it wants feedback
};

}  // namespace sluice

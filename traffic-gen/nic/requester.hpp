#pragma once

#include "core/fifo.hpp"
#include "traffic-gen/nic/flow_recorder.hpp"
#include "traffic-gen/nic/nic_resources.hpp"
#include "traffic-gen/nic/pacer.hpp"
#include "traffic-gen/nic/paths.hpp"
#include "traffic-gen/nic/sequence_set.hpp"
#include "traffic-gen/records/flow_sample.hpp"
#include "traffic-gen/setup/transport.hpp"
#include "wire/format/mrc.hpp"
#include "wire/node.hpp"

namespace sluice {

/// The sending end of a connection, as far as all transports are alike: segmentation, pacing, paths and
/// completion. A transport derives from it to say what has arrived, and what to send again.
class Requester : private SenderAccess {
 public:
  Requester(const Connection& connection, const NicResources& nic);
  Requester(const Requester&) = delete;
  Requester& operator=(const Requester&) = delete;
  ~Requester() override = default;

  [[nodiscard]] Priority priority() const { return priority_; }
  [[nodiscard]] std::uint32_t local_qp() const { return local_qp_; }

  [[nodiscard]] PlaneMask planes() const { return paths_.planes(); }
  [[nodiscard]] bool speaks_mrc() const { return framing_ == Framing::kMrc; }
  [[nodiscard]] bool takes_as_answer(Opcode opcode) const {
    return speaks_mrc() ? is_mrc(opcode) || opcode == Opcode::kCnp : opcode <= Opcode::kCnp;
  }
  [[nodiscard]] bool is_read() const { return is_read_; }
  virtual void post(const OutgoingMessage& message, Time now);

  /// What it has on the heap, and will need for its next packets.
  virtual void prefetch() const;

  /// Queues an empty WRITE with a PSN that has been used. Any responder takes it for a duplicate, and
  /// acknowledges it.
  void probe(Time now);
  [[nodiscard]] bool has_been_answered() const { return answered_; }

  /// When it would like to send; kNever if it has nothing, or its window is shut.
  [[nodiscard]] Time ready_at() const { return is_ready_ ? pacer_.next_send() : kNever; }
  /// These two need ready_at() to have come.
  [[nodiscard]] virtual Bytes next_frame_size();
  virtual Frame take_frame(Plane plane, Time now) = 0;
  [[nodiscard]] bool may_send_runs() const { return may_send_runs_; }
  /// A short cut for take_frame() and the port's transmit(), over any next packets that are all alike.
  /// It sends from the window's start, which must lie before its end, and goes on while it is ready before
  /// `rival_ready`. Returns when its next packet would leave, or kNever if the turn has passed.
  virtual Time send_plain_run(Window window, Time /*rival_ready*/, Departures& /*departures*/) {
    return window.from;
  }

  /// Under READ, also the peer's requests.
  void on_control(const RocePacket& packet, Plane plane, Time now);
  void on_notice(const Tag& content, Time now);
  void follow_links(Time now);
  void follow_settings(Time now);
  /// Takes over its timers.
  void retime(const Connection& connection, Time now);
  [[nodiscard]] Time next_timer() const { return earlier(transport_timer_, pacer_.decision().wake_at); }
  void on_timer(Time now);

  /// After each event, so that the records know whether it has data waiting, and why.
  void update_records(Time now) {
    const bool is_waiting = !failed_ && (sent_ < posted_ || !resends_.empty() || has_responses_);
    if (const PlaneMask planes = is_waiting ? paths_.planes() : 0; planes != waiting_planes_) [[unlikely]] {
      change_waiting(planes, now);
    }
    recorder_.set_limit(is_waiting ? limit() : Limit::kNone, now);
  }

  [[nodiscard]] FlowRecord record(Time now) const { return recorder_.until(now, bytes_acknowledged_); }

  [[nodiscard]] bool has_work() const { return recorder_.has_work(); }
  [[nodiscard]] const Pacer& pacer() const { return pacer_; }
  [[nodiscard]] Bytes bytes_acknowledged() const { return bytes_acknowledged_; }
  /// Nothing if it has no work.
  [[nodiscard]] std::optional<FlowSample> sample(Time now) const;

 protected:
  /// One WRITE or SEND, unless the framing is per packet. A message of over 1 GiB takes several.
  struct Work {
    Sequence first;
    Sequence end;
    Bytes size;
    Bytes offset;  ///< in its message
    std::uint64_t address;
    Bytes bytes_before;  ///< on this connection
    std::uint64_t cookie;
    std::uint32_t tag;
    std::uint16_t writes_before;
    std::uint16_t messages_before;
    bool ends_message;
  };

  /// For an ACK, since the last progress.
  struct Wait {
    Time length{};
    Time step{};  ///< that the timer was last set for, unless that is the timeout
    bool has_had_grace = false;
  };

  /// Anything but a CNP, while it has not failed.
  virtual void on_answer(const RocePacket& packet, Plane plane, Time now) = 0;
  /// At transport_timer_.
  virtual void on_transport_timer(Time now) = 0;
  /// Brings is_ready_ and transport_timer_ up to date.
  virtual void review(Time now) = 0;
  /// It has moved to another plane, and what is on its way in the old one may be lost.
  virtual void on_plane_lost() {}
  /// How long has_timed_out() waits now. The timer is first set for timeout_, so it is no less.
  [[nodiscard]] virtual Time patience() const { return timeout_; }

  [[nodiscard]] Framing framing() const { return framing_; }
  [[nodiscard]] Sequence next_to_send() const { return resends_.empty() ? sent_ : resends_.lowest(); }
  const Work& work_holding(Sequence sequence) {
    if (sequence < recent_work_.first || sequence >= recent_work_.end) [[unlikely]] {
      recent_work_ = find_work(sequence);
    }
    return recent_work_;
  }
  [[nodiscard]] RoceHeaders headers_for(Sequence sequence, const Work& work) const;
  [[nodiscard]] RoceHeaders headers_for(Sequence sequence, const Work& work, Opcode opcode) const;
  /// The usual packet is new, and neither first nor last in its work, which is then recent_work_. A transport
  /// compiles its code for sending twice, since with that packet's opcode the headers' offsets are constants.
  [[nodiscard]] bool next_is_usual() const {
    return resends_.empty() && sent_ > recent_work_.first && sent_ + 1 < recent_work_.end;
  }
  /// Asks a controller that has tags, once the packet counts as sent.
  Tag tag_for(Opcode opcode, Bytes payload, bool is_resend, Time now);
  /// Builds the frame, and charges the pacer for it.
  Frame make_frame(Sequence sequence, const RoceHeaders& headers, Time now);
  /// Completes the messages that end by `end`, and returns the payload of all packets before that.
  Bytes complete_before(Sequence end, Time now);
  void count_acknowledged(Bytes bytes) {
    nic_.counters.bytes_acknowledged += bytes;
    count_progress(bytes);
  }
  /// For the flow's samples and records.
  void count_progress(Bytes bytes) {
    bytes_acknowledged_ += bytes;
    stalls_.count_acknowledged(bytes);
  }
  void note_resend(Sequence sequence, Bytes payload) {
    resends_.erase_below(sequence + 1);
    count_resend(payload);
  }
  void count_resend(Bytes payload) {
    ++nic_.counters.retransmits;
    stalls_.count_resend(pacer_.line_rate().time_for_frame(payload));
  }
  [[nodiscard]] Time grace() const { return grace_after(timeout_); }
  /// Longer than its own while a link of its path is slowed.
  [[nodiscard]] Timers timers_at(Time now) const;
  void count_timeout(Time length, Time now);
  /// At transport_timer_. It either counts a timeout, or sets the timer to wait longer.
  bool has_timed_out(Wait& wait, Time now);
  /// Unless it sprays.
  void move_to(Plane plane, Time now);
  void fail(Failure failure, Time now);

  // acknowledged_ <= sent_ <= posted_; each is the first number that is not so.
  Sequence acknowledged_;
  Sequence sent_;
  Sequence posted_;
  Bytes bytes_acknowledged_ = 0;
  Bytes bytes_posted_ = 0;
  SequenceSet resends_;
  Fifo<Work> works_;
  Work recent_work_{};  // a copy of the one that was sent from last
  Bytes mtu_;
  Time transport_timer_ = kNever;
  Time timeout_;
  Time reorder_window_;
  Sequence most_outstanding_;  // packets
  bool is_ready_ = false;
  bool failed_ = false;
  bool has_responses_ = false;  // to READs, waiting to be sent
  PlaneMask waiting_planes_ = 0;
  bool carries_data_;
  bool has_tags_;
  bool may_send_runs_ = false;
  Priority priority_;
  const NicSettings& settings_;
  const NicResources& nic_;
  Paths paths_;
  Pacer pacer_;
  RoceBuilder builder_;
  FlowRecorder recorder_;
  MessageClient& client_;

 private:
  struct Notices {
    ControlSender sender;
    std::uint16_t sent = 0;
  };

  [[nodiscard]] Backlog backlog() const override;
  [[nodiscard]] int waiting_flows() const final { return nic_.waiting_flows; }
  void send_notice(Time now, const Tag& content) final;
  FlowContext flow_context(const Connection& connection);

  [[nodiscard]] Limit limit() const {
    if (is_ready_) return pacer_.is_slowed() ? Limit::kController : Limit::kNone;
    if (resends_.empty() && sent_ - acknowledged_ >= most_outstanding_) return Limit::kTransport;
    return pacer_.window_is_the_setting() ? Limit::kWindow : Limit::kController;
  }
  void read_payload(Sequence sequence, std::span<std::uint8_t> payload);
  void change_waiting(PlaneMask planes, Time now);
  void probe(Plane plane, Time now);
  void look_home(Plane answered_on, Time now);
  /// After its paths have changed. Says whether it keeps to one plane, and that is no longer `before`.
  bool follow_paths(Plane before, Time now);
  [[nodiscard]] Work find_work(Sequence sequence) const;

  StallCounters& stalls_;
  Framing framing_;
  bool is_read_;
  bool may_be_slowed_;
  bool answered_ = false;
  Time next_look_home_{};
  std::uint16_t writes_posted_ = 0;
  std::uint16_t messages_posted_ = 0;
  Rank peer_;
  std::uint32_t local_qp_;
  std::uint32_t key_;
  std::unique_ptr<Notices> notices_;  // from the first on
};

}  // namespace sluice

#pragma once

#include <tsl/robin_map.h>

#include <memory>
#include <optional>
#include <vector>

#include "core/deadline_tree.hpp"
#include "traffic-gen/nic/header_prediction.hpp"
#include "traffic-gen/nic/receive_buffer.hpp"
#include "traffic-gen/nic/requester.hpp"
#include "traffic-gen/nic/responder.hpp"
#include "traffic-gen/nic/send_order.hpp"
#include "wire/zero_payload_icrc.hpp"

namespace sluice {

class HostStreams;

/// A RoCEv2 NIC with a port in each plane. It builds a data frame only when a port is free for it, so a pause
/// or a new rate takes effect with the very next frame. Within a priority, ACKs and CNPs go first, and then
/// the queue pair that has been due longest.
class Nic {
 public:
  struct Config {
    HostAddress address;
    std::vector<EgressPort::Config> ports;
    SchedulerSettings scheduler;
    Bytes largest_frame;
    rte_mempool* zeroed_pool = nullptr;  ///< of its device, if it has one; see ZeroedFrames
    RandomStream draws{0};
    SourceRouter source_router{};
    std::optional<ReceiveBuffer::Config> receive_buffer{};
    Receivers::Config receivers{};
    /// absorb() and Requester::send_plain_run(), which save time and change no result.
    bool takes_short_cuts = true;
  };

  Nic(const Config& config, ConnectionDirectory& directory, FramePools& pools);
  Nic(const Nic&) = delete;
  Nic& operator=(const Nic&) = delete;
  ~Nic() = default;

  /// `local_qp` names a requester.
  void post(std::uint32_t local_qp, const OutgoingMessage& message, Time now);
  /// Queues a frame that belongs to no connection.
  void inject(Frame frame, Priority priority, Time now);
  /// They hear of frames that it was given, and of those that are for no queue pair. They must outlive it.
  void attach(HostStreams& streams) { streams_ = &streams; }
  /// Asks the requester's peer whether it is there.
  void probe(std::uint32_t local_qp, Time now);
  bool has_been_answered(std::uint32_t local_qp) {
    return sender_of(local_qp).requester->has_been_answered();
  }
  /// With many queue pairs, each has left the cache by its next packet. This fetches those of a burst
  /// together.
  void prefetch_for(std::span<const TimedFrame> burst) const {
    constexpr std::size_t kInCache = 64;
    if (queue_pairs_.size() > kInCache) [[unlikely]] {
      prefetch_queue_pairs(burst);
    }
  }
  /// Each was opened by its first packet.
  [[nodiscard]] std::size_t responder_count() const { return responders_.size(); }

  [[nodiscard]] Time next_due() const {
    return earlier(transmit_at_, earlier(requester_timers_.earliest(), responder_timers_.earliest()));
  }
  /// Nothing else will happen to it before `quiet_until`, so it may also send what is due by then.
  void on_due(Time now, Time quiet_until, Departures& departures);

  /// It expects the queue pairs that were last at work.
  void prefetch(Node::Turn turn) const;

  /// Claims frames from the front for which it does not matter when they came, and says how many. Any other
  /// is for on_arrival().
  std::size_t absorb(std::span<const TimedFrame> burst);
  void on_arrival(Time now, Plane plane, const Frame& frame);

  /// If so, frames go to on_buffered_arrival() in place of the two above.
  [[nodiscard]] bool has_receive_buffer() const { return receive_buffer_ != nullptr; }
  void on_buffered_arrival(Time now, Plane plane, Frame frame);
  [[nodiscard]] Time next_buffered() const { return receive_buffer_->next_due(); }
  void take_buffered(Time now);

  void extend_pauses(Time skipped_from, Time skipped_until);
  void block_port(Plane plane, bool blocked, Time now);
  void change_link(Plane plane, const LinkChange& change, Time now);
  /// Asks the directory anew for every connection's timers.
  void retime(Time now);
  /// Its controllers' settings have changed.
  void follow_settings(Time now);

  [[nodiscard]] std::span<const EgressPort> ports() const { return ports_; }
  [[nodiscard]] EgressPort& port(Plane plane) { return ports_[plane]; }
  [[nodiscard]] const MacAddress& mac() const { return address_.mac; }
  [[nodiscard]] const NicCounters& counters() const { return counters_; }
  [[nodiscard]] std::span<const std::unique_ptr<Requester>> requesters() const { return requesters_; }
  /// Appends one for each requester that has work.
  void sample(Time now, std::vector<FlowSample>& samples) const;

  /// Of each requester. `now` is when the run stopped.
  [[nodiscard]] std::vector<FlowRecord> flow_records(Time now) const;
  [[nodiscard]] std::vector<VariableLog> receiver_logs() const { return receivers_.logs(); }

 private:
  static constexpr std::uint32_t kFirstResponderSlot = Receivers::kTimerSlot + 1;

  /// `index` is into senders_ or responders_.
  struct QueuePair {
    std::uint32_t number = ~std::uint32_t{0};
    Role role{};
    std::uint32_t index = 0;
  };

  struct Sender {
    Requester* requester;
    std::uint32_t index;
    std::uint32_t slot;  // in its priority's SendQueue
  };

  /// The requesters of one priority, by when they want to send.
  struct SendQueue {
    std::vector<SendOrder> ready_at;  // by plane
    std::vector<Sender> senders;
  };

  Sender sender_of(std::uint32_t local_qp);
  const QueuePair* find(std::uint32_t number, Role role);
  const QueuePair* open(std::uint32_t number, Role role);
  [[nodiscard]] bool is_for_me(FrameView frame) const {
    return std::memcmp(frame.data(), address_.mac.data(), sizeof address_.mac) == 0;
  }
  void prefetch_queue_pairs(std::span<const TimedFrame> burst) const;
  bool absorb_any(FrameView frame);
  std::size_t absorb_predicted(std::span<const TimedFrame> burst);
  bool is_intact(FrameView frame, Layout layout, const RocePacket& packet);
  bool is_intact(FrameView frame, Layout layout, std::size_t payload_at);
  void on_unusual_arrival(Time now, Plane plane, const Frame& frame);
  void receive(Time now, Plane plane, const Frame& frame, Layout layout);
  void on_other_frame(const Frame& frame, Layout layout, Plane plane, Time now);
  void on_trimmed(const mrc::Trimmed& packet, Plane plane, Time now);
  void dispatch(const RocePacket& packet, Plane plane, Time now);
  void dispatch_unusual(RocePacket packet, Plane plane, Time now);
  void give_to_requester(std::uint32_t index, const RocePacket& packet, Plane plane, Time now);
  void give_to_responder(std::uint32_t index, const RocePacket& packet, Plane plane, Time now);
  void run_responder_timer(Time now);
  [[nodiscard]] Time next_send(Plane plane) const;
  Priority choose_priority(Plane plane, Time now);
  void transmit(Time now, Time quiet_until, Departures& departures);
  void send_frame(Requester& requester, Plane plane, Time now, Departures& departures);
  void send_run(const Sender& sender, Plane plane, Window quiet, Departures& departures);
  void refresh(const Sender& sender, Time now);
  void reorder(const Sender& sender);
  void plan_transmission(Time now);
  void plan_for_all_ports(Time now);
  [[nodiscard]] Sender first_sender(Plane plane, Priority priority) const {
    return send_queues_[priority].senders[send_queues_[priority].ready_at[plane].earliest_slot()];
  }

  // What most frames touch comes first.
  Time transmit_at_ = kNever;
  PriorityMask used_priorities_ = 0;     // by some requester
  PriorityMask control_priorities_ = 0;  // by frames that have waited in a port's queues
  Plane plane_count_;
  Plane last_plane_ = 0;  // that sent
  bool may_absorb_ = false;
  SendOrder* only_order_ = nullptr;  // if it has one port, and its requesters one priority
  HostAddress address_;
  DeadlineTree requester_timers_;
  DeadlineTree responder_timers_{kFirstResponderSlot};
  std::vector<EgressPort> ports_;
  std::vector<Sender> senders_;
  std::vector<std::unique_ptr<Responder>> responders_;
  Sender last_sender_{};
  Responder* last_responder_ = nullptr;  // saves a cache miss in responders_
  std::uint32_t last_responders_index_ = 0;
  std::array<QueuePair, 16> recent_;  // a direct-mapped cache of queue_pairs_
  Responder* predicted_ = nullptr;
  HostStreams* streams_ = nullptr;
  std::unique_ptr<ReceiveBuffer> receive_buffer_;
  NicCounters counters_;
  HeaderPrediction prediction_;
  PerPriority<SendQueue> send_queues_;
  std::vector<std::unique_ptr<Requester>> requesters_;
  tsl::robin_map<std::uint32_t, QueuePair, MixedHash> queue_pairs_;
  FramePools& pools_;
  RandomStream draws_;
  SourceRouter source_router_;
  std::unique_ptr<ZeroedFrames> for_device_;
  Receivers receivers_;
  int waiting_flows_ = 0;
  NoticeBudget notice_budget_;
  RunTemplate run_template_;
  NicResources resources_;
  std::unique_ptr<ZeroPayloadIcrc> zero_icrc_;  // once a payload of zeros has come in full
};

}  // namespace sluice

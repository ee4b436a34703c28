#pragma once

#include <memory>
#include <vector>

#include "core/deadline_tree.hpp"
#include "core/prefetch.hpp"
#include "switch/bridge.hpp"
#include "switch/policy/switch_settings.hpp"
#include "switch/queue_gauge.hpp"
#include "switch/scripted_faults.hpp"
#include "switch/shared_buffer.hpp"
#include "switch/trim_budget.hpp"
#include "switch/watchdog.hpp"
#include "wire/format/partition.hpp"
#include "wire/node.hpp"
#include "wire/port/event_queue.hpp"

namespace sluice {

struct Reroute {
  Time at;
  std::shared_ptr<const RouteTable> routes;
  Time cause_at{};  ///< as of a PortEvent
};

struct SwitchConfig {
  SwitchSettings settings;
  MacAddress mac;
  Bytes largest_frame;
  BufferPlan buffer;
  std::vector<EgressPort::Config> ports;
  std::shared_ptr<const HostDirectory> hosts;
  std::uint32_t edge;  ///< or kNotAnEdge
  std::shared_ptr<const RouteTable> routes;
  std::vector<PortEvent> port_events;
  std::vector<Reroute> reroutes;
  RandomStream draws;
  bool bridges = false;  ///< it learns and floods, and every frame has a FabricTag
  std::vector<FaultRule> faults{};
  std::vector<bool> faces_host{};  ///< by port
  bool is_one_of_many = false;     ///< so that it has left the cache by its next poll
  Priority usual_priority = 3;
  bool keeps_history = false;                       ///< of its queues
  std::vector<const PartitionTable*> partitions{};  ///< by port, for its hosts; empty if there are none
  std::vector<PortScale> scales{};                  ///< by port
  std::vector<Time> round_trips{};                  ///< likewise, of the cables
};

/// An output-queued, store-and-forward switch with a shared buffer.
///
/// A frame holds buffer space from its arrival until it starts to leave, so one that finds its port idle
/// holds none. The clock adds the pipeline delay to the cable's.
class Switch final : public Node {
 public:
  Switch(SwitchConfig config, FramePools& pools);

  Time poll(std::span<const TimedFrame> burst, Window window, Departures& departures) override;
  void block_port(PortId port, bool blocked, Time now) override;
  void skip(Window skipped) override;
  [[nodiscard]] std::span<const EgressPort> ports() const override { return ports_; }

  // Changes between polls. The node needs a poll afterwards.
  /// Takes over ECN, the scheduler, and PFC's thresholds and quanta.
  void reconfigure(const SwitchSettings& settings, const BufferPlan& plan);
  void schedule(const PortEvent& event);
  void schedule(Reroute reroute);
  void call_off_events(Time from);

  [[nodiscard]] const QueueGauge& queue_gauge(PortId port) const { return queues_[port].gauge; }
  [[nodiscard]] const SharedBuffer& buffer() const { return buffer_; }
  [[nodiscard]] const Forwarder& forwarder() const { return forwarder_; }
  [[nodiscard]] Bytes buffer_in_use() const { return buffer_.bytes_in_use(); }

  /// All that results are read from; see core/archive.hpp.
  template <class Archive>
  void transfer(Archive& archive) {
    for (EgressPort& port : ports_) archive(port);
    for (QueueState& queue : queues_) archive(queue.gauge);
    archive(buffer_);
  }

 private:
  struct DelayedFrame {
    Time at;
    Frame frame;
    PortId ingress;
    PortId egress;
  };

  struct alignas(kCacheLine) QueueState {
    Bytes lossy_limit = 0;
    QueueGauge gauge;
    EcnProfile ecn{};  // of the usual priority
    PriorityMask marks_otherwise = 0;
    TrimBudget trim_budget;
  };

  [[nodiscard]] Time next_due() const { return earlier(events_due_, port_timers_.earliest()); }
  void prefetch_ports(std::size_t arrivals) const;
  void on_due(Time now);
  void on_arrival(Time now, PortId ingress, Frame frame);
  void on_any_arrival(Time now, PortId ingress, Frame frame);

  void route(Time now, PortId ingress, Frame frame, Layout layout);
  PortId choose_port(HostId destination, const std::uint8_t* frame, Layout layout, Time now);
  void follow_source_route(Time now, PortId ingress, Frame frame, Layout layout);
  void bridge(Time now, PortId ingress, Frame frame, Layout layout);
  void forward(Time now, PortId ingress, PortId egress, Frame frame, Layout layout);
  bool is_let_through(PortId ingress, PortId egress, const Frame& frame, Layout layout);
  bool survives_faults(Time now, PortId ingress, PortId egress, Frame& frame, Layout layout);
  void change_link(const PortEvent& event, Time now);
  void offer(Time now, PortId ingress, PortId egress, Frame frame, Layout layout);
  bool admit_lossless(PortId ingress, Priority priority, Bytes size, Time now);
  bool admit_on_credit(PortId ingress, Priority lane, Bytes size);
  void release(const QueuedFrame& left, Priority priority, Time now);
  [[nodiscard]] bool is_spared_limit(const Frame& frame, Layout layout, PortId egress,
                                     Priority priority) const;
  void trim_or_drop(Time now, PortId ingress, PortId egress, Frame frame, Layout layout);
  void add_telemetry(std::span<std::uint8_t> frame, PortId egress, Time now);
  void set_thresholds(PortId port);
  void send_next(PortId egress, Time now);
  Priority pick_beside_trimmed(PortId egress, Time now);
  [[nodiscard]] bool marks_by_own_profile(PortId egress, Priority priority);
  void mark_if_congested(const Frame& frame, PortId egress, Priority priority);
  void wake_watchdog(Time now);
  void on_storm(PortId port, Priority priority, bool in_storm, Time now);
  void review_plainness();
  void run_due_events(Time now);
  void plan_events();
  void reschedule(PortId port, Time now);

  Departures* departures_ = nullptr;  // during a poll
  Time events_due_{};
  DeadlineTree port_timers_;
  Bytes largest_frame_;
  Bytes largest_plain_frame_ = 0;  // that needs only forwarding; 0 while every frame needs more
  Classifier classifier_;
  Forwarder forwarder_;
  std::unique_ptr<AddressTable> addresses_;  // null unless it bridges
  std::vector<EgressPort> ports_;
  std::vector<QueueState> queues_;
  SharedBuffer buffer_;
  SwitchSettings settings_;
  bool has_seen_telemetry_ = false;
  PriorityMask trimmed_classes_;  // none unless it trims
  bool uses_credits_;
  bool is_one_of_many_;
  Priority usual_priority_;
  std::vector<bool> faces_host_;
  RandomStream ecn_draws_;

  MacAddress mac_;
  FramePools& pools_;
  EventQueue<PortEvent> port_events_;
  EventQueue<Reroute> reroutes_;
  ScriptedFaults faults_;
  EventQueue<DelayedFrame> delayed_;
  std::vector<const PartitionTable*> partitions_;
  std::vector<PortScale> scales_;
  std::vector<Time> round_trips_;
  std::unique_ptr<Watchdog> watchdog_;  // null if it is off
};

}  // namespace sluice

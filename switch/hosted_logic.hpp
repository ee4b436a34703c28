#pragma once

#include <map>
#include <set>

#include "core/variable_log.hpp"
#include "switch/policy/algorithm_choice.hpp"
#include "switch/policy/balancer.hpp"
#include "switch/policy/switch_agent.hpp"
#include "wire/egress_port.hpp"
#include "wire/format/notice.hpp"
#include "wire/format/telemetry.hpp"
#include "wire/port/notice_budget.hpp"

namespace sluice {

class Switch;

/// Runs one SwitchAlgorithm in one switch. It describes frames to it, carries out what it asks for, and ends
/// the run if that is impossible.
class HostedLogic final : public SwitchAgent, private SwitchAccess {
 public:
  HostedLogic(Switch& owner, ChosenAlgorithm chosen, RandomStream draws, VariableLog::Sampling sampling);

  [[nodiscard]] const VariableLog& log() const { return log_; }

  /// Before the lookup, if it talks to other switches. It takes notices, and clears the tag of a host's
  /// frame.
  bool takes_arrival(const Metadata& meta, Frame& frame);

  /// It refers to this object.
  std::unique_ptr<Balancer> make_balancer();
  Bytes pause_threshold(QueueId ingress, Bytes free, Bytes usual, Time now);
  Bytes drop_threshold(const Metadata& meta, const Frame& frame, Bytes free, Bytes usual);
  bool marks(QueueId queue, Bytes queued, Time now);

  [[nodiscard]] bool sees_every_packet() const override { return true; }
  Verdict on_packet(Packet& packet, SwitchServices& services) override;
  [[nodiscard]] Time next_timer() const override;
  void on_timer(Time now, SwitchServices& services) override;

 private:
  struct Held {
    Metadata meta;
    Frame frame;
  };

  [[nodiscard]] Time now() const override { return now_; }
  RandomStream& draws() override { return draws_; }
  [[nodiscard]] Time flowlet_gap() const override;
  [[nodiscard]] EdgeId edge() const override;
  [[nodiscard]] EdgeId edge_count() const override;
  [[nodiscard]] Route route(EdgeId to) const override;
  [[nodiscard]] PortId port_count() const override;
  [[nodiscard]] Rate rate(PortId port) const override;
  [[nodiscard]] Time base_rtt(PortId port) const override;
  [[nodiscard]] Bytes port_queued(PortId port) const override;
  [[nodiscard]] Bytes queued(QueueId queue) const override;
  [[nodiscard]] Bytes sent(QueueId queue) const override;
  [[nodiscard]] bool is_paused(QueueId queue) const override;
  void wake_at(Time time) override;
  void release(std::uint64_t key) override;
  void send_notice(EdgeId to, const Tag& content) override;
  void notify_sender(const Tag& content) override;

  template <class Call>
  auto call(Time now, Call call_logic);
  [[noreturn]] void refuse(const std::string& fault) const;
  [[nodiscard]] const EgressPort& checked(QueueId queue) const;
  void check_edge(EdgeId other) const;

  [[nodiscard]] SwitchPacket describe(const Metadata& meta, const Frame& frame) const;
  PortId choose(const Metadata& meta, const Frame& frame, const NextHops& hops);
  [[nodiscard]] HostId destination_of(const Frame& frame, Time now) const;
  /// Null unless the frame is data with a tag that this algorithm may read.
  [[nodiscard]] telemetry::SendersTag* senders_tag(const Frame& frame, Layout layout) const;
  void store_tags(const Frame& frame, Layout layout, const SwitchPacket& packet) const;
  void hold(std::uint64_t key, const Metadata& meta, Frame frame);
  void carry_out_requests();
  [[nodiscard]] PortId port_for(const NoticeFrame& notice) const;
  void launch(const NoticeFrame& notice);
  void launch_to_sender(const Packet& packet, const Frame& data, const Tag& content);

  Switch& owner_;
  ChosenAlgorithm chosen_;
  RandomStream draws_;
  VariableLog log_;
  Time now_{};
  Time wake_at_ = kNever;
  std::map<std::uint64_t, std::vector<Held>> held_;
  std::set<std::pair<Time, std::uint64_t>> held_since_;  // one for each key
  std::vector<std::uint64_t> releases_;
  std::vector<NoticeFrame> notices_;
  std::vector<NoticeBudget> notice_budgets_;  // by port
  bool may_notify_sender_ = false;
  std::optional<Tag> for_sender_;
  std::unique_ptr<SwitchLogic> logic_;
};

}  // namespace sluice

#pragma once

#include "core/deadline_tree.hpp"
#include "core/variable_log.hpp"
#include "traffic-gen/nic/nic_resources.hpp"

namespace sluice {

/// Where a packet came from, and so a way back that works.
struct WayBack {
  Plane plane = 0;
  std::uint16_t source_port = 0;
};

/// Runs one ReceiverAlgorithm in one NIC, and ends the run if it asks for the impossible.
class HostedReceiver final : private ReceiverAccess {
 public:
  HostedReceiver(ChosenReceiver chosen, Receivers& all, const NicResources& nic, Time now);

  [[nodiscard]] const std::string& name() const { return chosen_.name; }
  [[nodiscard]] const VariableLog& log() const { return log_; }

  FlowId add_flow(const Connection& connection, Time now);
  void on_packet(FlowId flow, const ReceivedPacket& packet, WayBack way, Time now);
  void on_notice(FlowId flow, const Tag& content, WayBack way, Time now);
  [[nodiscard]] Time next_timer() const { return wake_at_; }
  void on_timer(Time now);

 private:
  struct Flow {
    std::uint32_t local_qp;
    WayBack way{};
    // Each is made when it is first needed.
    std::unique_ptr<ControlSender> cnps{};
    std::unique_ptr<ControlSender> notices{};
  };

  [[nodiscard]] Time now() const override { return now_; }
  [[nodiscard]] Rate line_rate() const override;
  [[nodiscard]] double oversubscription() const override;
  RandomStream& draws() override { return draws_; }
  void wake_at(Time time) override;
  void send_cnp(FlowId id) override;
  void send_notice(FlowId id, const Tag& content) override;

  template <class Call>
  void call(Time now, Call call_receiver);
  [[noreturn]] void refuse(const std::string& fault) const;
  Flow& about_to_send(FlowId id);

  ChosenReceiver chosen_;
  Receivers& all_;
  const NicResources& nic_;
  RandomStream draws_;
  VariableLog log_;
  Time now_{};
  Time wake_at_ = kNever;
  std::vector<Flow> flows_;
  std::unique_ptr<Receiver> receiver_;
};

/// A NIC's receivers: one for each algorithm, from the first packet that it has to hear of.
class Receivers {
 public:
  static constexpr std::uint32_t kTimerSlot = 0;

  struct Config {
    VariableLog::Sampling sampling{};
    double oversubscription = 1;
  };

  /// They share kTimerSlot of `timers`.
  Receivers(DeadlineTree& timers, Config config) : timers_(timers), config_(config) {}

  HostedReceiver& open(const ChosenReceiver& chosen, const NicResources& nic, Time now);
  void on_timer(Time now);
  [[nodiscard]] std::vector<VariableLog> logs() const;

  // For a HostedReceiver.
  void wake_by(Time time) { timers_.bring_forward(kTimerSlot, time); }
  [[nodiscard]] const Config& config() const { return config_; }

 private:
  DeadlineTree& timers_;
  Config config_;
  std::vector<std::unique_ptr<HostedReceiver>> hosted_;
};

}  // namespace sluice

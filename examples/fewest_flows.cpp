// A balancer as a plugin: a new flow takes the port that has the fewest flows, and a timer forgets those that
// have ended. docs/switch-plugins.md walks through it.
#include <map>

#include "cc/switch_algorithm.hpp"

namespace {

using namespace sluice;  // NOLINT(google-build-using-namespace): the whole file is about it

class FewestFlowsSwitch final : public SwitchLogic {
 public:
  FewestFlowsSwitch(SwitchAccess& access, Time idle)
      : access_(access), idle_(idle), counts_(access.port_count()) {}

  PortId choose(SwitchPacket& packet, std::span<const PortId> ports) override {
    if (!packet.is_data) return packet.ecmp_port(ports);
    if (flows_.empty()) access_.wake_at(packet.now + idle_);
    Flow& flow = flows_[packet.flow];
    flow.last_seen = packet.now;
    // After a link has failed, its old port may no longer be offered.
    if (std::ranges::count(ports, flow.port) > 0) return flow.port;
    if (flow.port != kNoPort) --counts_[flow.port];
    flow.port = std::ranges::min(ports, {}, [this](PortId port) { return counts_[port]; });
    ++counts_[flow.port];
    return flow.port;
  }

  void on_timer() override {
    std::erase_if(flows_, [this](const auto& each) {
      const bool has_ended = access_.now() - each.second.last_seen >= idle_;
      counts_[each.second.port] -= has_ended ? 1 : 0;
      return has_ended;
    });
    if (!flows_.empty()) access_.wake_at(access_.now() + idle_);
  }

 private:
  struct Flow {
    PortId port = kNoPort;
    Time last_seen{};
  };

  SwitchAccess& access_;
  Time idle_;
  std::vector<int> counts_;  // by port
  std::map<std::uint64_t, Flow> flows_;
};

class FewestFlows final : public SwitchAlgorithm {
 public:
  [[nodiscard]] std::string summary() const override { return "A new flow takes the port with the fewest."; }
  [[nodiscard]] SwitchTraits traits() const override { return {.balances = true}; }

  void declare(Settings& settings) override {
    settings.add("idle", idle_, kind::Duration{1us, 1s}, "A flow that is idle this long has ended.");
  }

  [[nodiscard]] std::unique_ptr<SwitchLogic> start_switch(SwitchAccess& access) const override {
    return std::make_unique<FewestFlowsSwitch>(access, idle_);
  }

 private:
  Time idle_ = 1ms;
};

const bool kFewestFlows = register_algorithm<FewestFlows>("fewest-flows");

}  // namespace

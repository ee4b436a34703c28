#include <fmt/format.h>

#include "engine/packet/window_loop.hpp"
#include "testbed/tester/bench/bench.hpp"

namespace sluice::tester {
namespace {

/// A host that takes no part.
class Unplugged final : public Node {
 public:
  Time poll(std::span<const TimedFrame> burst, Window /*window*/, Departures& /*departures*/) override {
    free_frames(burst);
    return kNever;
  }
  void block_port(PortId /*port*/, bool /*blocked*/, Time /*now*/) override {}
  void skip(Window /*skipped*/) override {}
  void call_off_events(Time /*from*/) override {}
};

class VirtualBench final : public Bench {
 public:
  explicit VirtualBench(const Plan& plan) : observer_(plan.observer) {
    const Topology& topology = plan.experiment.topology;
    fabric_.emplace(plan.experiment,
                    FabricOptions{.stand_in = std::bind_front(&VirtualBench::stand_in, this, plan)});
    loop_.emplace(*fabric_, topology.all_nodes());
    for (const LinkEvent& event : plan.experiment.events) {
      for (const HostId host : plan.hosts) {
        if (event.change.up == false && event.link == topology.links_of(host)[0] &&
            event.at < unplugged_.first)
          unplugged_ = {event.at, host};
      }
    }
  }

  [[nodiscard]] bool is_real() const override { return false; }
  [[nodiscard]] Time now() const override { return now_; }
  std::int64_t take_own_losses() override { return 0; }

 private:
  Node* stand_in(const Plan& plan, NodeId node, const NodeBuilder& builder, FramePools& pools) {
    const Topology& topology = plan.experiment.topology;
    std::vector<Cable> cables;
    for (const HostId host : plan.hosts) {
      const LinkEnd end = plan.place == Place::kHosts ? LinkEnd{host, 0} : topology.peer_of({host, 0});
      if (end.node == node)
        cables.push_back({host, builder.port_config(end), builder.port_events(node), host_address(host)});
    }
    if (!cables.empty()) {
      own_nodes_.push_back(node);
      return nodes_.emplace_back(plan.make_node(cables, pools)).get();
    }
    const bool is_spare_host = topology.is_host(node) && std::ranges::count(plan.hosts, node) == 0;
    return is_spare_host ? nodes_.emplace_back(std::make_unique<Unplugged>()).get() : nullptr;
  }

  void wake_nodes() override {
    for (const NodeId node : own_nodes_) loop_.value().wake(node, now_);
  }

  void step(Time end) override {
    constexpr Time kSlice = 2us;
    now_ = earlier(later(now_, loop_.value().next_work()) + kSlice, end);
    loop_.value().run_until(now_, 1);
    if (now_ >= unplugged_.first)
      throw BenchFailure(fmt::format("host{}'s link went down", unplugged_.second));
    if (observer_.wants_to_stop()) throw BenchFailure("interrupted");
  }

  Observer& observer_;
  std::optional<Fabric> fabric_;  // before the nodes, which hold its frames
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<NodeId> own_nodes_;
  std::optional<WindowLoop> loop_;
  std::pair<Time, HostId> unplugged_{kNever, 0};
  Time now_{};
};

}  // namespace

std::unique_ptr<Bench> make_virtual_bench(const Bench::Plan& plan) {
  return std::make_unique<VirtualBench>(plan);
}

}  // namespace sluice::tester

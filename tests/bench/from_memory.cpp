#include <fmt/format.h>

#include "engine/live/live_clock.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "scenario/scenario.hpp"
#include "tests/bench/instruments.hpp"
#include "tests/support/frames.hpp"
#include "wire/icrc.hpp"

namespace sluice::bench {
namespace {

/// A host that sends whatever its partner has received, so the same frames go round for ever.
class MemoryPort final : public LivePort {
 public:
  ~MemoryPort() override { free_frames(supply_); }

  void feed(MemoryPort& receiver, Frame frame) {
    receiver.source_ = this;
    supply_.emplace_back(Time{}, std::move(frame), 0);
  }
  std::size_t receive(std::span<TimedFrame> into) override {
    const std::size_t count = std::min(into.size(), supply_.size());
    std::ranges::copy(std::span(supply_).last(count), into.begin());
    supply_.resize(supply_.size() - count);
    return count;
  }
  std::size_t send(std::span<TimedFrame> frames) override {
    source_->supply_.insert(source_->supply_.end(), frames.begin(), frames.end());
    received_ += frames.size();
    return frames.size();
  }
  [[nodiscard]] std::size_t received() const { return received_; }

 private:
  std::vector<TimedFrame> supply_;
  MemoryPort* source_ = nullptr;
  std::size_t received_ = 0;
};

/// Each of four hosts sends to the next, for a second.
double frames_a_second(const std::string& host_rate, const std::string& slowed_to) {
  constexpr HostId kHosts = 4;
  std::string toml = fmt::format("topology = {{ hosts = {}, host_rate = '{}' }}\nrun.limit = '1s'\n[[job]]\n",
                                 kHosts, host_rate);
  for (HostId host = 0; host < kHosts; ++host)
    toml += fmt::format("[[event]]\nlink = ['host{}', 'switch0']\nrate = '{}'\n", host, slowed_to);
  const Scenario scenario = load_scenario(parse_document(toml, "memory"));
  Fabric fabric(scenario.experiments[0], {.nodes = {.part = {.on_real_ports = true}}});

  std::array<std::shared_ptr<MemoryPort>, kHosts> ports;
  for (auto& port : ports) port = std::make_shared<MemoryPort>();
  for (HostId host = 0; host < kHosts; ++host) {
    const HostId next = (host + 1) % kHosts;
    std::vector<std::uint8_t> bytes =
        whole_bytes(test::data_frame(fabric.pools(), test::route_between(host, next), 0));
    bytes.resize(kSmallestFrame);
    for (int copy = 0; copy < 256; ++copy) ports[host]->feed(*ports[next], fabric.pools().copy_of(bytes));
  }
  LiveLcore lcore(fabric, scenario.experiments[0].topology.switch_nodes(), 1);
  const LcorePlan plan{{&lcore}};
  LiveLcore::connect(plan.with_nodes, [&](LinkEnd end) { return ports[end.port]; });
  run_lcores(fabric, plan, {});
  std::size_t frames = 0;
  for (const auto& port : ports) frames += port->received();
  return static_cast<double>(frames) / to_seconds(lcore.timing().elapsed);
}

}  // namespace

void forward_from_memory() {
  start_eal({.workers = {usable_cpus()}});
  // In the second, the ports are slower than the arrivals, so every frame waits in the shared buffer.
  fmt::print(R"({{"unhindered": {}, "queued": {}}})"
             "\n",
             frames_a_second("100G", "100G"), frames_a_second("100G", "10G"));
}

}  // namespace sluice::bench

#include <fmt/format.h>

#include <list>

#include "engine/live/live_lcore.hpp"
#include "engine/live/ports/device_port.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "scenario/scenario.hpp"
#include "tests/bench/instruments.hpp"

namespace sluice::bench {

void step_switch(const std::string& host_rate, std::int64_t frames) {
  const Scenario scenario = load_scenario(parse_document(
      fmt::format("topology = {{ hosts = 2, host_rate = '{}' }}\n[[job]]\n", host_rate), "steps"));
  const Experiment& experiment = scenario.experiments.front();
  const std::vector<DeviceSpec> specs{{"net_null0", experiment.largest_frame},
                                      {"net_null1", experiment.largest_frame}};
  const DevicePools::Size size = DevicePools::Size::for_one_core(specs);
  EalOptions eal = eal_options_for(specs);
  eal.device_memory = size.memory();
  start_eal(eal);
  DevicePools pools(size, SOCKET_ID_ANY);
  std::list<Device> devices;

  Fabric fabric(experiment, {.nodes = {.part = {.on_real_ports = true}}});
  LiveLcore lcore(fabric, experiment.topology.switch_nodes(), 1);
  LiveLcore::connect(std::array{&lcore}, [&](LinkEnd end) {
    Device& device = devices.emplace_back(specs.at(end.port), pools.receive_pool(), experiment.largest_frame);
    device.tend();
    return std::make_shared<DevicePort>(device, pools, DevicePort::Config{end.port, false});
  });
  const std::span<const EgressPort> ports = fabric.switch_at(lcore.nodes().front()).ports();
  const auto sent = [&, lane = experiment.jobs.front().lane()] {
    return ports[0].counters().sent[lane].frames + ports[1].counters().sent[lane].frames;
  };
  // Always behind the clock, as a core at its limit is.
  while (sent() < frames) lcore.step(lcore.time() + kBehind);
  fmt::print("{}\n", sent());
}

}  // namespace sluice::bench

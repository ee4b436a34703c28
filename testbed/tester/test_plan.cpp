#include "testbed/tester/test_plan.hpp"

#include <fmt/format.h>

#include "testbed/tester/nic/nic_tester.hpp"
#include "testbed/tester/switch/suites.hpp"

namespace sluice::tester {
namespace {

std::vector<HostId> usable_hosts(const Experiment& experiment, bool is_nic, bool on_devices) {
  if (!on_devices) return experiment.topology.host_nodes();
  std::vector<HostId> hosts;
  for (const auto& [host, port] : experiment.ports) {
    if (is_nic ? port.switch_device : port.host_device) hosts.push_back(host);
  }
  if (hosts.size() >= 2) return hosts;
  throw SettingError(
      "port",
      fmt::format("this suite needs two or more with a {}; --virtual tests the scenario's own {} instead",
                  is_nic ? "switch_device" : "host_device", is_nic ? "NIC" : "switch"));
}

void check_virtual_bench(const Experiment& experiment, const std::vector<HostId>& hosts, bool is_nic) {
  const Topology& topology = experiment.topology;
  if (topology.plane_count() > 1)
    throw SettingError("topology.planes", "a tester's port has one cable, so this must be 1");
  if (experiment.leaf_settings(hosts.front()).buffer.uses_credits())
    throw SettingError("switch.flow_control", "the tester speaks PFC, and has no credits");
  if (!is_nic) return;
  if (topology.peer_of({hosts[0], 0}).node != topology.peer_of({hosts[1], 0}).node ||
      experiment.servers.joins(hosts[0], hosts[1]))
    throw SettingError("test.hosts", "the two NICs must be on one switch, and in different servers");
  if (experiment.nics[hosts[0]]->settings.transport->has_sacks)
    throw SettingError("nic.transport", "the tester follows RC, and not MRC");
}

/// Without the FCS.
std::vector<Bytes> frame_sizes_of(const Experiment& experiment, HostId host) {
  const NicSettings& nic = experiment.nics[host]->settings;
  const Bytes least =
      std::max(Encapsulation{nic.ip == IpVersion::kV6, nic.vlan}.frame_size(kUcSendOnly, 0), kSmallestFrame);
  const Bytes full = std::min(experiment.largest_frame, nic.largest_frame());
  std::set<Bytes> sizes;
  if (!experiment.test.frame_sizes) {
    for (const Bytes size : {64, 128, 256, 512, 1024, 1280, 1518})
      sizes.insert(std::clamp(size - kFcsSize, least, std::max(full, least)));
    sizes.insert(full);
  }
  for (const Bytes size : experiment.test.frame_sizes.value_or(std::vector<Bytes>{})) {
    if (size - kFcsSize < least || size - kFcsSize > experiment.largest_frame)
      throw SettingError("test.frame_sizes",
                         fmt::format("this scenario's frames have from {} to {} B; nic.mtu sets the most",
                                     least + kFcsSize, experiment.largest_frame + kFcsSize));
    sizes.insert(size - kFcsSize);
  }
  return {sizes.begin(), sizes.end()};
}

}  // namespace

std::vector<HostId> hosts_to_test(const Experiment& experiment, std::string_view suite, bool on_devices) {
  const bool is_nic = suite == kNicSuite;
  const std::vector<HostId> usable = usable_hosts(experiment, is_nic, on_devices);
  std::vector<HostId> hosts = experiment.test.hosts.value_or(usable);
  if (!experiment.test.hosts && (is_nic || !on_devices))
    hosts.resize(std::min<std::size_t>(hosts.size(), is_nic ? 2 : 4));
  if (hosts.size() < 2 || (is_nic && hosts.size() > 2) ||
      std::set(hosts.begin(), hosts.end()).size() < hosts.size())
    throw SettingError("test.hosts",
                       is_nic ? "expected two different hosts" : "expected two or more different hosts");
  for (const HostId host : hosts) {
    if (!std::ranges::binary_search(usable, host))
      throw SettingError(
          "test.hosts",
          fmt::format(on_devices ? fmt::runtime("host{} has no [[port]] with a device for the tester")
                                 : fmt::runtime("there is no host{}"),
                      host));
  }
  if (experiment.test.priority == experiment.test.lossy_priority)
    throw SettingError("test.lossy_priority", "this must differ from test.priority");
  if (!on_devices) check_virtual_bench(experiment, hosts, is_nic);
  return hosts;
}

/// Each is made, and connected, when a test first asks for it.
struct TestPlan::Testers {
  const Experiment& experiment;
  const std::vector<HostId>& hosts;
  MakeBench make_bench;
  Observer& observer;
  std::optional<SwitchTester> switch_tester{};
  std::optional<SwitchUnderTest> device{};
  std::optional<NicTester> nic_tester{};

  SwitchUnderTest& for_switch() {
    if (device) return *device;
    switch_tester.emplace(experiment, hosts, make_bench, observer).connect();
    return device.emplace(*switch_tester);
  }
  NicTester& for_nic() {
    if (!nic_tester) nic_tester.emplace(experiment, hosts, make_bench, observer).connect();
    return *nic_tester;
  }
};

TestPlan::TestPlan(const Experiment& experiment, const std::string& suite, bool on_devices,
                   MakeBench make_bench, Observer& observer)
    : run_{suite, on_devices, hosts_to_test(experiment, suite, on_devices)},
      testers_(std::make_unique<Testers>(Testers{experiment, run_.hosts, std::move(make_bench), observer})) {
  const SwitchSource on_switch = std::bind_front(&Testers::for_switch, testers_.get());
  const NicSource on_nics = std::bind_front(&Testers::for_nic, testers_.get());
  // The watchdog comes last, since a switch may be slow to forget a storm.
  for (const std::vector<Test>& tests :
       run_.suite == kNicSuite
           ? std::vector{transport_tests(on_nics), congestion_tests(on_nics)}
           : std::vector{rfc2544_tests(on_switch, frame_sizes_of(experiment, run_.hosts.front())),
                         rfc8239_tests(on_switch), pfc_tests(on_switch), ecn_tests(on_switch),
                         watchdog_tests(on_switch)}) {
    std::ranges::copy_if(tests, std::back_inserter(tests_), [this](const Test& test) {
      return run_.suite == "all" || test.suite == run_.suite;
    });
  }
}

TestPlan::~TestPlan() = default;

std::vector<std::string> TestPlan::names() const {
  std::vector<std::string> names(tests_.size());
  std::ranges::transform(tests_, names.begin(), &Test::name);
  return names;
}

TestResult TestPlan::run_one(const Test& test) {
  const auto start = std::chrono::steady_clock::now();
  Judgement judgement{Verdict::kSkipped, "not run: " + run_.failure};
  try {
    if (run_.failure.empty()) judgement = test.run();
  } catch (const Failed& failure) {
    judgement = {Verdict::kFail, failure.what()};
  } catch (const Skipped& reason) {
    judgement = {Verdict::kSkipped, reason.what()};
  } catch (const RunError& failure) {
    judgement.text += run_.failure = failure.what();
  }
  return {std::move(judgement), test.suite, test.name,
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
}

TestRun TestPlan::run(const std::function<void(TestResult&)>& review) {
  for (const Test& test : tests_) {
    TestResult& result = run_.results.emplace_back(run_one(test));
    if (run_.failure.empty()) review(result);
  }
  if (testers_->switch_tester) run_.timestamps = testers_->switch_tester->timestamps();
  if (testers_->nic_tester && testers_->nic_tester->interposer().has_connection())
    run_.timestamps = testers_->nic_tester->timestamps();
  TestRun run = run_;
  testers_.reset();
  return run;
}

}  // namespace sluice::tester

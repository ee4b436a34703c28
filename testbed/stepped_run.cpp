#include "testbed/stepped_run.hpp"

#include <fmt/format.h>

#include <numeric>

#include "cc/registry.hpp"
#include "testbed/running_settings.hpp"

namespace sluice {
namespace {

/// On a copy of the running algorithm.
void try_change(const std::string& name, Algorithm& running, const Section& table) {
  const std::unique_ptr<Algorithm> trial = make_algorithm(name);
  Settings present;
  Settings settings;
  running.declare(present);
  trial->declare(settings);
  for (const Setting& setting : settings.all()) {
    if (setting.is_preset && table.has(setting.key))
      table.fail(setting.key, "this cannot change while running");
    const auto own = std::ranges::find(present.all(), setting.key, &Setting::key);
    if (const std::optional<Value> value = own == present.all().end() ? std::nullopt : own->write())
      setting.read(*value);
  }
  table.read(settings);
  if (trial->needs() != running.needs())
    table.fail("", "this would change what it needs of the fabric, which cannot be while running");
}

}  // namespace

SteppedRun::SteppedRun(Experiment experiment, Observer& observer)
    : experiment_(std::move(experiment)),
      fabric_(experiment_),
      clock_(std::in_place, fabric_, VirtualOptions{}, engine_, observer),
      switches_(experiment_.switches) {
  if (experiment_.run.engine == EngineKind::kFlow)
    throw InputError("steps read and change packets' state, so they need run.engine = packet");
  for (const Job& job : experiment_.jobs) {
    for (const auto& nic : job.nics) controllers_[nic->settings.cc_name()].insert(nic->algorithm);
  }
}

void SteppedRun::advance(Time by) {
  if (!outcome_) outcome_ = clock_->run_until(now() + by);
}

void SteppedRun::check_controllers(const Section& tables) const {
  tables.read({}, algorithm_names());
  for (const std::string& name : algorithm_names()) {
    const Section table = tables.child(name);
    if (!table.exists()) continue;
    if (!controllers_.contains(name)) table.fail("", "no job uses this controller");
    for (const std::shared_ptr<const Algorithm>& running : controllers_.at(name))
      try_change(name, *std::const_pointer_cast<Algorithm>(running), table);
  }
}

void SteppedRun::change_controllers(const Section& tables) {
  for (const auto& [name, algorithms] : controllers_) {
    for (const std::shared_ptr<const Algorithm>& each : algorithms)
      tables.child(name).read_into(*std::const_pointer_cast<Algorithm>(each));
  }
  for (const HostId host : experiment_.topology.host_nodes()) fabric_.host(host).follow_settings(now());
}

void SteppedRun::set(const std::vector<std::string>& assignments) {
  Entry document{.origin = "set"};
  for (const std::string& assignment : assignments) document.merge(parse_assignment(assignment, "set"));
  for (const Entry& table : document.children) {
    if (table.key != "switch" && table.key != "node" && table.key != "cc")
      throw InputError(
          fmt::format("{}: while running, only settings under switch, node.SWITCH.switch and cc can change",
                      table.origin));
  }
  Warnings ignored;
  const Section root(document, ignored);
  const Topology& topology = experiment_.topology;
  auto switches = switches_;
  std::map<NodeId, BufferPlan> plans;
  const auto read = [&](const Section& section, const std::vector<NodeId>& nodes) {
    for (NewSwitchSettings& change : read_switch_changes(section, nodes, switches, experiment_)) {
      switches[change.node] = change.settings;
      plans[change.node] = std::move(change.plan);
    }
  };
  if (root.has("switch")) read(root.child("switch"), topology.switch_nodes());
  for (const Section& own : root.items("node")) {
    own.read({}, {"switch"});
    read(own.child("switch"), {own.placing_errors("", [&] { return topology.require(own.name()); })});
  }
  check_controllers(root.child("cc"));

  switches_ = std::move(switches);
  for (const auto& [node, plan] : plans) fabric_.switch_at(node).reconfigure(*switches_[node], plan);
  if (root.has("cc")) change_controllers(root.child("cc"));
  clock_->wake_all();
}

std::vector<SteppedRun::PortReading> SteppedRun::ports() const {
  const Topology& topology = experiment_.topology;
  std::vector<PortReading> readings;
  for (const NodeId node : topology.switch_nodes()) {
    for (const EgressPort& port : fabric_.ports_of(node)) {
      const PortCounters& counters = port.counters();
      PortReading& reading = readings.emplace_back(PortReading{
          topology.name_of(node), port.id(), topology.name_of(topology.peer_of({node, port.id()}).node),
          port.rate(), 0, 0, counters.ecn_marks, counters.pauses_sent,
          std::reduce(counters.drops.begin(), counters.drops.end())});
      for (Priority priority = 0; priority < kPriorities; ++priority) {
        reading.queued += port.queue(priority).bytes();
        reading.sent +=
            counters.sent[priority].bytes + counters.sent[priority].frames * overhead_of(port.layer());
      }
    }
  }
  return readings;
}

std::vector<SteppedRun::FlowReading> SteppedRun::flows() const {
  std::vector<FlowReading> readings;
  for (const HostId host : experiment_.topology.host_nodes()) {
    for (const std::unique_ptr<Requester>& flow : fabric_.host(host).requesters()) {
      const Job& job = *std::ranges::find_if(experiment_.jobs, [&](const Job& each) {
        return flow->local_qp() >= each.first_qp && flow->local_qp() - each.first_qp < each.qp_count();
      });
      const auto [peer, channel] = job.peer_and_channel(flow->local_qp());
      const Bytes window = flow->pacer().window();
      readings.push_back({job.name, host, job.hosts[peer], channel, flow->pacer().rate(),
                          window < kLargestMessage ? std::optional(window) : std::nullopt,
                          flow->bytes_acknowledged(), flow->has_work()});
    }
  }
  return readings;
}

NicCounters SteppedRun::nic_totals() const {
  NicCounters totals;
  for (const HostId host : experiment_.topology.host_nodes()) {
    for (const NicCounterField& field : kNicCounterFields)
      totals.*field.member += fabric_.host(host).counters().*field.member;
  }
  return totals;
}

RunResult SteppedRun::finish() {
  const Outcome outcome = outcome_.value_or(Outcome{Status::kInterrupted, "its caller ended it", now()});
  clock_.reset();
  const RunRecord record = fabric_.take_record(outcome);
  experiment_.switches = switches_;  // so that findings quote the thresholds that it ended with
  return analyse(experiment_, record);
}

}  // namespace sluice

#include "testbed/control/counter_reader.hpp"

#include <fmt/format.h>

#include <numeric>

#include "switch/policy/agents/injector.hpp"
#include "switch/policy/agents/lldp_agent.hpp"

namespace sluice {
namespace {

/// Copied on the lcore, and named off it.
struct PortSample {
  LinkEnd end;
  PortCounters counters{};
  PerPriority<Bytes> queued{};
  PauseTimes pauses{};
  Time at{};
  bool is_up = false;
  NicCounters nic{};  // of a host; the rest are of a switch
  PerPriority<PriorityCounters> priorities{};
  LldpRecord lldp{};
  std::int64_t faults_pending = 0;
};

void take_sample(PortSample& sample, const RunningFabric& running, Time now) {
  const auto [node, id] = sample.end;
  const EgressPort& port = running.fabric.ports_of(node)[id];
  const DeviceReport report = running.report_on(sample.end);
  sample.counters = port.counters();
  report.add_to(sample.counters);
  for (Priority priority = 0; priority < kPriorities; ++priority)
    sample.queued[priority] = port.queue(priority).bytes();
  sample.pauses = port.pauses();
  sample.is_up = port.is_up() && report.is_up;
  sample.at = now;
  if (running.fabric.experiment().topology.is_host(node)) {
    sample.nic = running.fabric.host(node).counters();
    return;
  }
  const Switch& device = running.fabric.switch_at(node);
  sample.priorities = device.priority_counters(id);
  sample.lldp = device.agent<LldpAgent>()->record(id, device.settings(), now);
  sample.faults_pending = device.agent<Injector>()->pending(id);
}

void name_priority(const PortSample& sample, Priority priority, bool is_switch, PortReading& reading) {
  const auto add = [&](std::string_view stem, std::string_view rest, std::int64_t value) {
    reading.counters.emplace_back(fmt::format("{}{}_{}", stem, priority, rest), value);
  };
  add("tx_prio", "packets", sample.counters.sent[priority].frames);
  add("tx_prio", "bytes", sample.counters.sent[priority].bytes);
  add("tx_prio", "pause", sample.counters.pauses_sent_by_priority[priority]);
  add("rx_prio", "pause", sample.counters.pauses_received_by_priority[priority]);
  add("rx_prio", "pause_duration_us", sample.pauses.time_paused(sample.at, priority) / 1us);
  if (!is_switch) return;
  const PriorityCounters& own = sample.priorities[priority];
  add("rx_prio", "packets", own.frames_received);
  add("rx_prio", "bytes", own.bytes_received);
  add("rx_prio", "discards", own.drops_in);
  add("tx_prio", "discards", own.drops_out);
  add("tx_prio", "marked", own.ecn_marks);
  add("queue", "bytes", sample.queued[priority]);
  add("queue", "watermark_bytes", own.since_clear.queue);
  add("pg", "bytes", own.group_bytes);
  add("pg", "watermark_bytes", own.since_clear.group);
  add("pg", "headroom_watermark_bytes", own.since_clear.headroom);
}

PortReading name_counters(const PortSample& sample, const Topology& topology) {
  PortReading reading{topology.name_of(sample.end.node),
                      sample.end.port,
                      topology.name_of(topology.peer_of(sample.end).node),
                      {}};
  const auto add = [&](std::string name, std::int64_t value) {
    reading.counters.emplace_back(std::move(name), value);
  };
  add("uptime_us", sample.at / 1us);
  add("link_up", sample.is_up ? 1 : 0);
  add("queue_bytes", std::reduce(sample.queued.begin(), sample.queued.end()));
  add("trimmed", sample.counters.trims);
  add("ecn_marked", sample.counters.ecn_marks);
  add("tx_credit_frames", sample.counters.credit_frames_sent);
  add("storms_detected", sample.counters.storms_detected);
  add("storms_ended", sample.counters.storms_ended);
  add("rx_packets_after_pause", sample.counters.frames_after_pause);
  add("slack_pauses", sample.counters.slack_pauses);
  add("rx_pause_duration_us", sample.pauses.time_paused(sample.at) / 1us);
  const bool is_switch = !topology.is_host(sample.end.node);
  for (Priority priority = 0; priority < kPriorities; ++priority)
    name_priority(sample, priority, is_switch, reading);
  for (std::size_t cause = 0; cause < kDropCauseNames.size(); ++cause) {
    add(fmt::format("drops_{}", kDropCauseNames[cause]), sample.counters.drops[cause]);
  }
  if (is_switch) {
    add("faults_pending", sample.faults_pending);
    add("tx_lldp_frames", sample.lldp.sent);
    add("rx_lldp_frames", sample.lldp.received);
    add("rx_lldp_discards", sample.lldp.discarded);
    return reading;
  }
  add("np_ecn_marked_roce_packets", sample.nic.marked_received);
  add("np_cnp_sent", sample.nic.cnps);
  add("rp_cnp_handled", sample.nic.cnps_handled);
  add("out_of_sequence", sample.nic.out_of_order);
  add("duplicate_request", sample.nic.duplicates);
  add("local_ack_timeout_err", sample.nic.timeouts);
  add("retransmitted_packets", sample.nic.retransmits);
  return reading;
}

}  // namespace

std::vector<PortReading> CounterReader::read(bool clears_watermarks) const {
  Fabric& fabric = running_.fabric;
  const Topology& topology = fabric.experiment().topology;
  std::vector<PortSample> samples;
  for (const NodeId node : topology.all_nodes()) {
    for (PortId port = 0; fabric.runs(node) && port < topology.port_count(node); ++port)
      samples.push_back({{node, port}});
  }
  running_.mailbox.send([&](NodeId node, Time now) {
    if (clears_watermarks && !topology.is_host(node)) fabric.switch_at(node).clear_watermarks();
    auto next =
        std::ranges::lower_bound(samples, node, {}, [](const PortSample& each) { return each.end.node; });
    for (; next != samples.end() && next->end.node == node; ++next) take_sample(*next, running_, now);
  });
  std::vector<PortReading> readings;
  readings.reserve(samples.size());
  for (const PortSample& sample : samples) readings.push_back(name_counters(sample, topology));
  return readings;
}

std::vector<PortReading> CounterReader::since_clear() const {
  std::vector<PortReading> readings = totals();
  for (std::size_t port = 0; port < readings.size(); ++port) {
    auto& counters = readings[port].counters;
    const auto before = [&](std::size_t index) {
      return at_clear_.empty() ? 0 : at_clear_[port].counters[index].second;
    };
    // The first is the uptime.
    for (std::size_t index = 1; index < counters.size(); ++index)
      counters[index].second -= PortReading::is_gauge(counters[index].first) ? 0 : before(index);
    counters.emplace(counters.begin() + 1, "since_clear_us", counters.front().second - before(0));
  }
  return readings;
}

void CounterReader::clear() { at_clear_ = read(true); }

}  // namespace sluice

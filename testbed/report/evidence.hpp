// What findings are drawn from: a stopped fabric.
#pragma once

#include "testbed/report/results.hpp"

namespace sluice {

/// One queue pair's messages through the fabric.
struct TracedFlow {
  std::size_t job;
  HostId from;
  HostId to;
  Bytes bytes;
  Time active;                ///< with a message outstanding
  std::vector<LinkEnd> path;  ///< the ports that it leaves by; if it is sprayed, one of its ways
  bool is_hashed;             ///< it keeps to that path

  [[nodiscard]] bool crosses(LinkEnd end) const { return std::ranges::count(path, end) > 0; }
};

class Evidence {
 public:
  Evidence(const Fabric& of_fabric, const RunResult& of_result, Time stopped_at);

  [[nodiscard]] const EgressPort& port(LinkEnd end) const { return fabric.node(end.node).ports()[end.port]; }
  [[nodiscard]] Time busy(LinkEnd end) const { return port(end).counters().busy; }
  [[nodiscard]] Time paused(LinkEnd end) const { return port(end).time_paused(stopped_at_); }
  /// Of a switch's port, here and below.
  [[nodiscard]] Bytes queue_peak(LinkEnd end) const {
    return fabric.switch_at(end.node).queue_gauge(end.port).peak();
  }
  [[nodiscard]] const SwitchSettings& settings(LinkEnd end) const { return *experiment.switches[end.node]; }
  [[nodiscard]] Bytes bdp(LinkEnd end) const { return settings(end).scale.bdp(port(end).rate()); }
  /// The port with the deepest queue.
  [[nodiscard]] LinkEnd fullest_port(NodeId a_switch) const;

  [[nodiscard]] std::string name(LinkEnd end) const;
  [[nodiscard]] static std::string name(const TracedFlow& flow);
  [[nodiscard]] std::string job_name(std::size_t job) const {
    return "job " + Value{result.jobs[job].name}.literal();
  }
  /// How long it ran, finished or not.
  [[nodiscard]] Time job_time(std::size_t job) const;

  /// Worked out when first asked for. Of a very large job it has only some of the senders.
  [[nodiscard]] const std::vector<TracedFlow>& flows() const;
  /// The largest first.
  [[nodiscard]] std::vector<const TracedFlow*> flows_across(LinkEnd end) const;

  const Fabric& fabric;
  const Experiment& experiment;
  const Topology& topology;
  const RunResult& result;

 private:
  void trace_rank(std::size_t index, Rank rank) const;

  Time stopped_at_;
  mutable std::optional<std::vector<TracedFlow>> flows_;
};

using Findings = std::vector<Finding>;

// Each adds at most one finding of a kind, or for loss, of a cause.
void find_overloaded_links(const Evidence& evidence, Findings& findings);
void find_incast(const Evidence& evidence, Findings& findings);
void find_head_of_line_blocking(const Evidence& evidence, Findings& findings);
void find_pfc_before_ecn(const Evidence& evidence, Findings& findings);
void find_controller_faults(const Evidence& evidence, Findings& findings);
void find_straggler(const Evidence& evidence, Findings& findings);
void find_reordering(const Evidence& evidence, Findings& findings);
void find_slow_receiver(const Evidence& evidence, Findings& findings);
/// These two also work on the part of a fabric that is on real ports.
void find_pause_storm(const Evidence& evidence, Findings& findings);
void find_loss(const Evidence& evidence, Findings& findings);

/// A setting's value for advice, rounded up to whole KB.
std::string size_setting(Bytes size);
/// The key by which advice reaches a job's NICs, whatever else sets them.
std::string job_key(const Job& job, std::string_view key);

}  // namespace sluice

// Looks at a run a few hundred times: for pauses that would reach other flows, for the share of the time that
// rests on packets, and for the plots.
#pragma once

#include "engine/flow/rates/congestion.hpp"
#include "traffic-gen/records/flow_sample.hpp"

namespace sluice::flow {

class Audit {
 public:
  /// All three must outlive it.
  Audit(const Experiment& experiment, Network& network, const Congestion& congestion, bool keeps_history);

  [[nodiscard]] Time next_due() const { return next_; }
  /// The rates have settled.
  void look(Time now);

  /// Of a job that took so long, and perhaps `doubt` longer. Throws Refusal if what the rates leave out could
  /// have cost over a tenth of that.
  [[nodiscard]] FluidRecord::Trust judge(std::uint32_t job, Time length, Time doubt) const;
  /// Throws Refusal.
  void rule_out_deadlock() const;

  [[nodiscard]] Time period() const { return period_; }
  /// By the sending host.
  [[nodiscard]] const std::vector<std::pair<HostId, FlowSample>>& samples() const { return samples_; }

 private:
  /// Behind a port whose flows are held back by pauses.
  struct Backlog {
    double rate;  // of the slowest of those
    double paused_share;
    PortIndex cause;
  };
  struct Harm {
    Time time{};
    PortIndex cause = 0;
    HostId victim = 0;
  };

  /// What its legs that cross the port pass on their way there.
  const std::vector<ResourceId>& upstream_of(const Transfer& transfer, PortIndex port);
  std::map<ResourceId, Backlog> backlogs();
  void find_victims();
  void find_mixes();
  void find_skew();
  void sample(const Transfer& transfer, Time now);

  const Experiment& experiment_;
  Network& network_;
  const Congestion& congestion_;
  bool keeps_history_;
  Time period_ = kNever;
  Time next_;
  // By job: for how long it had flows at measured rates, and flows whose controllers remembered congestion.
  std::vector<Time> measured_;
  std::vector<Time> remembering_;
  std::vector<Time> mixed_;  // and flows at a full port with those of another controller
  bool has_several_controllers_ = false;
  std::map<std::pair<std::uint32_t, Rank>, Harm> harms_;  // by job and sender
  std::map<std::uint32_t, Harm> skews_;                   // by job
  std::map<std::pair<const Transfer*, PortIndex>, std::vector<ResourceId>> upstream_;
  std::uint32_t epoch_ = 0;  // of the routes that upstream_ is for
  std::set<const Transfer*> plotted_;
  std::vector<std::pair<HostId, FlowSample>> samples_;
};

}  // namespace sluice::flow

#include "engine/flow/outlook.hpp"

#include "engine/flow/condenser.hpp"
#include "engine/flow/refusal.hpp"

namespace sluice {
namespace {

// In seconds, as measured.
constexpr double kHopInCache = 65e-9;
constexpr double kHopBeyondCache = 120e-9;
constexpr double kMessageInPackets = 5e-6;
constexpr double kStepInFlows = 2.5e-6;
constexpr double kMessageInFlows = 20e-6;
constexpr double kTrials = 0.5;

double seconds_in_packets(const Experiment& experiment, const Job& job) {
  const NicProfile& nic = *job.nics.front();
  const double answers = 1.0 / std::min(nic.ack_every(), 16);
  double hops = 0;
  double messages = 0;
  job.workload->for_each_load([&](Rank from, Rank to, Bytes size, double count) {
    messages += count;
    if (experiment.servers.joins(job.hosts[from], job.hosts[to])) return;
    const NicRoutes::Ends nics = job.nics_of({from, to}, 0).first;
    const PathSpan path = job.paths->between(job.hosts[nics.from], job.hosts[nics.to]);
    const Bytes packets = size / nic.settings.mtu + 1;
    hops += count * static_cast<double>(packets) * (1 + answers) * path.picoseconds_per_byte *
            flow::speed_of(path.slowest);
  });
  return hops * (job.hosts.size() > 256 ? kHopBeyondCache : kHopInCache) + messages * kMessageInPackets;
}

double seconds_in_flows(const Job& job) {
  const auto* const program = dynamic_cast<const Program*>(job.workload.get());
  double messages = 0;
  if (program == nullptr) {
    job.workload->for_each_send([&](Rank, Rank, double) { ++messages; });
    return std::max(messages, job.workload->generated_messages()) * job.stripes * kMessageInFlows;
  }
  for (const Program::Op& op : program->ops) {
    if (op.kind == Step::Kind::kSend) ++messages;
    if (op.kind == Step::Kind::kNested && op.peer == 0 && !flow::is_condensed(op, *program, job))
      messages += static_cast<double>(program->collective_of(op).messages());
  }
  const double of_messages = program->slicer() != nullptr ? kStepInFlows : job.stripes * kMessageInFlows;
  return static_cast<double>(program->repetition.all()) *
         (static_cast<double>(program->ops.size()) * kStepInFlows + messages * of_messages);
}

}  // namespace

Outlook outlook_for(const Experiment& experiment) {
  Outlook outlook;
  double in_flows = kTrials;
  for (const Job& job : experiment.jobs) {
    if (experiment.run.engine == EngineKind::kPacket)
      outlook.in_packets += seconds_in_packets(experiment, job);
    in_flows += seconds_in_flows(job);
  }
  if (!flow::obstacle_in(experiment)) outlook.in_flows = in_flows;
  return outlook;
}

}  // namespace sluice

#include "engine/flow/outlook.hpp"

#include "engine/flow/collectives/condenser.hpp"
#include "engine/flow/refusal.hpp"

namespace sluice {
namespace {

// In seconds, as measured.
constexpr double kHopInCache = 50e-9;
constexpr double kHopBeyondCache = 110e-9;
constexpr double kMessageInPackets = 1e-6;
constexpr double kStepInFlows = 1e-6;
constexpr double kMessageInFlows = 20e-6;
constexpr double kForEachRival = 1e-6;  // of a message: they change each other's rates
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
  return hops * (job.hosts.size() >= 256 ? kHopBeyondCache : kHopInCache) + messages * kMessageInPackets;
}

double seconds_in_flows(const Job& job) {
  const auto* const program = dynamic_cast<const Program*>(job.workload.get());
  double messages = 0;
  if (program == nullptr) {
    job.workload->for_each_send([&](Rank, Rank, double) { ++messages; });
    return std::max(messages, job.workload->generated_messages()) * job.stripes * kMessageInFlows;
  }
  double rivals = 0;
  for (const Program::Op& op : program->ops) {
    if (op.kind == Step::Kind::kSend) ++messages;
    if (op.kind != Step::Kind::kNested || op.peer != 0 || flow::is_condensed(op, *program, job)) continue;
    const Collective& collective = program->collective_of(op);
    messages += static_cast<double>(collective.messages());
    if (collective.call().operation == Operation::kAllToAll)
      rivals = std::max(rivals, static_cast<double>(collective.ranks().size()));
  }
  const double of_messages =
      program->slicer() != nullptr ? kStepInFlows : job.stripes * (kMessageInFlows + kForEachRival * rivals);
  return static_cast<double>(program->repetition.all()) *
         (static_cast<double>(program->ops.size()) * kStepInFlows + messages * of_messages);
}

}  // namespace

Outlook outlook_for(const Experiment& experiment) {
  Outlook outlook;
  double in_flows = kTrials;
  for (const Job& job : experiment.jobs) {
    const Time limit = experiment.run.limit.value_or(kNever);
    const double share = job.ideal > limit ? to_seconds(limit) / to_seconds(job.ideal) : 1;
    if (experiment.run.engine == EngineKind::kPacket)
      outlook.in_packets += share * seconds_in_packets(experiment, job);
    in_flows += share * seconds_in_flows(job);
  }
  const bool is_long = std::max(outlook.in_packets, in_flows) >= Outlook::kLong;
  if (is_long && !flow::obstacle_in(experiment)) outlook.in_flows = in_flows;
  return outlook;
}

}  // namespace sluice

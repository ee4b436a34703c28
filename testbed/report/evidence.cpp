#include "testbed/report/evidence.hpp"

#include <fmt/format.h>

#include <cctype>

namespace sluice {

Evidence::Evidence(const Fabric& of_fabric, const RunResult& of_result, Time stopped_at)
    : fabric(of_fabric),
      experiment(fabric.experiment()),
      topology(experiment.topology),
      result(of_result),
      stopped_at_(stopped_at) {}

LinkEnd Evidence::fullest_port(NodeId a_switch) const {
  LinkEnd fullest{a_switch, 0};
  for (PortId each = 1; each < topology.port_count(a_switch); ++each) {
    if (queue_peak({a_switch, each}) > queue_peak(fullest)) fullest.port = each;
  }
  return fullest;
}

std::string Evidence::name(LinkEnd end) const { return topology.name_of(end); }
std::string Evidence::name(const TracedFlow& flow) {
  return fmt::format("host{} to host{}", flow.from, flow.to);
}

Time Evidence::job_time(std::size_t job) const {
  return later(result.jobs[job].time.value_or(result.duration - experiment.jobs[job].settings.start),
               Time{1});
}

void Evidence::trace_rank(std::size_t index, Rank rank) const {
  const Job& job = experiment.jobs[index];
  const RankRunner& runner = *fabric.ranks_of(index)[rank];
  for (const SendLog::Channel& channel : runner.record().sends.channels(stopped_at_)) {
    const HostId to = job.hosts[channel.peer];
    if (experiment.servers.joins(job.hosts[rank], to)) continue;
    for (std::uint32_t stripe = 0; stripe < job.stripes; ++stripe) {
      const std::uint32_t qp =
          job.qp_number(channel.peer, channel.number * job.stripes + stripe, Role::kRequester);
      const RoceBuilder::Stencil headers = RoceBuilder(job.route(rank, qp)).prefix();
      TracedFlow flow{
          index,
          job.hosts[rank],
          to,
          channel.bytes / job.stripes,
          channel.active,
          {{job.hosts[rank], 0}},
          !job.nics[rank]->paths->needs().sprays && job.nics[rank]->settings.routing == Routing::kHash};
      for (NodeId node = 0; !topology.is_host(node = topology.peer_of(flow.path.back()).node) &&
                            flow.path.size() < topology.node_count();) {
        const Forwarder& forwarder = fabric.switch_at(node).forwarder();
        const PortId port = forwarder.hashed_port(to, headers.bytes.data(), headers.layout);
        if (port == kNoPort) break;
        flow.is_hashed &= experiment.switches[node]->balance == Balance::kEcmp;
        flow.path.push_back({node, port});
      }
      flows_.value().push_back(std::move(flow));
    }
  }
}

const std::vector<TracedFlow>& Evidence::flows() const {
  if (flows_) return *flows_;
  constexpr std::size_t kMostOfAJob = 200'000;
  flows_.emplace();
  for (std::size_t index = 0; index < experiment.jobs.size(); ++index) {
    const std::size_t before = flows_->size();
    for (Rank rank = 0; rank < experiment.jobs[index].hosts.size() && flows_->size() - before < kMostOfAJob;
         ++rank)
      trace_rank(index, rank);
  }
  return *flows_;
}

std::vector<const TracedFlow*> Evidence::flows_across(LinkEnd end) const {
  std::vector<const TracedFlow*> found;
  for (const TracedFlow& flow : flows()) {
    if (flow.crosses(end)) found.push_back(&flow);
  }
  std::ranges::stable_sort(found, std::greater{}, &TracedFlow::bytes);
  return found;
}

std::string size_setting(Bytes size) { return fmt::format("{}KB", (size + kKB - 1) / kKB); }

std::string job_key(const Job& job, std::string_view key) {
  return fmt::format("job.{}.{}", key_literal(job.name), key);
}

}  // namespace sluice

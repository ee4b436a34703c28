#include "analysis/node_traces.hpp"

namespace sluice {

bool has_node_variables(const Experiment& experiment) {
  const auto has_some = [](const Component* algorithm) {
    return algorithm != nullptr && !algorithm->variables().empty();
  };
  const auto in_switch = [&](const std::shared_ptr<const SwitchSettings>& settings) {
    return settings && std::ranges::any_of(settings->algorithms, [&](const ChosenAlgorithm& each) {
             return has_some(each.algorithm.get());
           });
  };
  const auto in_receivers = [&](const Job& job) {
    return std::ranges::any_of(job.nics, [&](const auto& nic) {
      return has_some(nic->algorithm->receiver()) || has_some(nic->receiver.algorithm.get());
    });
  };
  return std::ranges::any_of(experiment.switches, in_switch) ||
         std::ranges::any_of(experiment.jobs, in_receivers);
}

std::vector<NodeTrace> node_traces(const Topology& topology, const RunRecord& record) {
  std::vector<NodeTrace> traces;
  for (const NodeId node : topology.all_nodes()) {
    if (!record.has(node)) continue;
    for (const VariableLog& log :
         topology.is_host(node) ? record.host(node).receivers : record.switch_at(node).algorithms)
      traces.push_back({topology.name_of(node), log});
  }
  return traces;
}

void for_each_value(const NodeTrace& trace,
                    const std::function<void(Time, const std::string&, double)>& visit) {
  for (const VariableLog::Sample& sample : trace.log.samples) {
    for (std::size_t index = 0; index < std::min(trace.log.names.size(), sample.values.size()); ++index)
      visit(sample.at, trace.log.names[index], sample.values[index]);
  }
}

}  // namespace sluice

// The variables of the algorithms in switches and receivers.
#pragma once

#include "model/run_record.hpp"

namespace sluice {

struct NodeTrace {
  std::string node;
  VariableLog log;
};

/// Whether a run of it could have any.
bool has_node_variables(const Experiment& experiment);

std::vector<NodeTrace> node_traces(const Topology& topology, const RunRecord& record);

void for_each_value(const NodeTrace& trace,
                    const std::function<void(Time at, const std::string& name, double value)>& visit);

}  // namespace sluice

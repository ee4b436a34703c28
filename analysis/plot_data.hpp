// What the report draws. Each part is bounded, whatever the size and length of the run.
#pragma once

#include "analysis/dynamics.hpp"
#include "core/time_series.hpp"

namespace sluice {

struct QueuePlot {
  std::string port;
  Time period;
  std::vector<Bytes> peaks;  ///< the most in each period
  std::optional<EcnProfile> ecn;
  std::optional<Bytes> pfc;  ///< about the depth at which its senders are paused
};

struct SpanRow {
  std::string name;
  std::string kind;  ///< "paused", "computing" or "sending"
  std::vector<Spans::Span> spans;
};

struct PlotData {
  std::vector<std::uint32_t> tier_of_node;  ///< hops from the nearest host; 1 for a switch that reaches none
  std::vector<std::string> node_names;
  std::vector<std::array<std::size_t, 2>> links;  ///< the two ends, in RunResult::ports
  std::vector<std::array<NodeId, 2>> link_nodes;
  std::vector<QueuePlot> queues;  ///< the deepest
  std::vector<SpanRow> pauses;    ///< the ports that were paused longest
  std::vector<FlowTrace> flows;   ///< those that had work longest
  std::vector<SpanRow> ranks;
};

/// The record must have its history.
PlotData gather_plot_data(const Experiment& experiment, const RunRecord& record, Time duration);

}  // namespace sluice

#include "scenario/import/hpcc_flows.hpp"

#include <fmt/format.h>

#include <cmath>

#include "scenario/import/hpcc_config.hpp"

namespace sluice {

HpccFlows HpccFlows::read(const std::string& path, const HpccNetwork& network, ImportReport& report) {
  WordFile file(path, true);
  const std::int64_t count = file.integer("the number of flows", 0, 1 << 24);
  // traffic_gen.py writes the count over a longer estimate, which can leave digits behind it.
  if (file.words_on_next_line() == 1 && file.line_goes_on()) file.word("");
  const std::size_t columns = file.numbers_on_next_line();
  const auto read_host = [&](std::string_view what) {
    const std::int64_t id = file.integer(what, 0, std::ssize(network.node_of_id) - 1);
    const NodeId node = network.node_of_id[static_cast<std::size_t>(id)];
    if (!network.topology.is_host(node))
      file.fail(fmt::format("node {} is a switch, and cannot be {}", id, what));
    return node;
  };

  HpccFlows result{{}, 3, count > 0 ? kHpccEpoch : Time{}};
  for (std::int64_t index = 0; index < count; ++index) {
    const HostId from = read_host("a flow's source");
    const HostId to = read_host("a flow's destination");
    if (from == to) file.fail("a flow's source is also its destination");
    const auto priority = static_cast<int>(file.integer("a flow's priority", 0, 7));
    if (index == 0) result.priority = priority;
    if (priority != result.priority)
      report.skipped(fmt::format("priorities of flows, since all have the first one's, {}", result.priority),
                     file.here());
    if (columns != 5) file.integer("a flow's destination port", 0, 65535);  // ConWeave's rows lack it
    const Bytes size = file.integer("a flow's size", 0, kTiB);
    const Time start = std::llround(file.number("a flow's start in seconds", 0, 3600) * 1e9) * 1ns;
    if (start < kHpccEpoch) result.epoch = {};
    result.flows.push_back({from, to, size, start});
    // Twelve or more are further rows on the same line.
    if (columns > 6 && columns < 12 && file.line_goes_on()) {
      report.skipped("ends of flow rows, after their sixth column", file.here());
      file.skip_rest_of_line();
    }
  }
  skip_surplus(file, "flow", count, report);
  for (ScenarioDraft::Flow& flow : result.flows) flow.start -= result.epoch;
  return result;
}

}  // namespace sluice

#include "scenario/import/scenario_draft.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "core/quantity.hpp"
#include "scenario/scenario.hpp"

namespace sluice {
namespace {

std::string comment(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter >= 0x7F; }, '?');
  return "# " + text + "\n";
}

std::string ends_of_link(const Topology& topology, const Link& link) {
  return fmt::format("{}, {}", Value{topology.name_of(link.ends[0].node)}.literal(),
                     Value{topology.name_of(link.ends[1].node)}.literal());
}

bool reaches_host(const Topology& topology, const Link& link) {
  return topology.is_host(std::min(link.ends[0].node, link.ends[1].node));
}

std::optional<Rate> commonest_rate(const Topology& topology, bool of_hosts) {
  std::map<std::int64_t, std::size_t> counts;
  for (const Link& link : topology.links()) {
    if (reaches_host(topology, link) == of_hosts) ++counts[link.rate.in_bps()];
  }
  if (counts.empty()) return std::nullopt;
  return Rate::bps(std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first);
}

}  // namespace

std::string file_name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

void Import::try_out() {
  try {
    const Scenario loaded = load_scenario(parse_document(scenario, "the scenario"));
    for (const Job& job : loaded.experiments.front().jobs)
      notes.insert(notes.end(), job.notes.begin(), job.notes.end());
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: Sluice cannot run this: {}", source, error.what()));
  }
}

void ScenarioDraft::set(const std::string& table, const std::string& key, const std::string& value) {
  tables_[table] += fmt::format("{} = {}\n", key, value);
}

void ScenarioDraft::set(const std::string& table, const std::string& key, Time time) {
  set_text(table, key, format_time(time));
}
void ScenarioDraft::set(const std::string& table, const std::string& key, Rate rate) {
  set_text(table, key, format_rate(rate));
}
void ScenarioDraft::set_size(const std::string& table, const std::string& key, Bytes size) {
  set_text(table, key, format_size(size));
}
void ScenarioDraft::set_text(const std::string& table, const std::string& key, const std::string& text) {
  set(table, key, Value{text}.literal());
}

/// The links that have the usual rates and delay leave them out, so that they can be set in one place.
void ScenarioDraft::set_topology(const Topology& topology) {
  const Rate host_rate = commonest_rate(topology, true).value();
  const Rate fabric_rate = commonest_rate(topology, false).value_or(host_rate);
  const Time delay = topology.link_at({0, 0}).delay;
  set_text("topology", "kind", "custom");
  set("topology", "hosts", std::to_string(topology.host_count()));
  set("topology", "host_rate", host_rate);
  if (fabric_rate != host_rate) set("topology", "fabric_rate", fabric_rate);
  set("topology", "delay", delay);
  std::string hosts;
  for (HostId host = 0; const std::string& name : topology.host_names())
    hosts += fmt::format("  {}, # {}\n", Value{name}.literal(), host++);
  if (!hosts.empty()) set("topology", "host_names", "[\n" + hosts + "]");
  Value::List switches;
  for (const NodeId node : topology.switch_nodes()) switches.push_back({topology.name_of(node)});
  set("topology", "switches", Value{switches}.literal());

  std::string links;
  for (const Link& link : topology.links()) {
    links += fmt::format("  {{ between = [{}]", ends_of_link(topology, link));
    if (const std::array ports{topology.port_name(link.ends[0]), topology.port_name(link.ends[1])};
        !ports[0].empty() && !ports[1].empty())
      links += fmt::format(", ports = [{}, {}]", Value{ports[0]}.literal(), Value{ports[1]}.literal());
    if (link.rate != (reaches_host(topology, link) ? host_rate : fabric_rate))
      links += fmt::format(R"(, rate = "{}")", format_rate(link.rate));
    if (link.delay != delay) links += fmt::format(R"(, delay = "{}")", format_time(link.delay));
    if (link.loss > 0) links += fmt::format(", loss = {}", link.loss);
    links += " },\n";
  }
  set("topology", "link", "[\n" + links + "]");
}

void ScenarioDraft::take_down(const Topology& topology, LinkId link, Time at) {
  // Both simulators change their routes in the instant of a failure.
  if (events_.empty()) set("topology", "reroute_delay", "0");
  const auto [from, to] = topology.links()[link].ends;
  const auto cable = std::ranges::count_if(
      std::span(topology.links_of(from.node)).first(from.port), [&, peer = to.node](LinkId each) {
        return std::ranges::count(topology.links()[each].ends, peer, &LinkEnd::node) > 0;
      });
  events_ += fmt::format("\n[[event]]\nat = \"{}\"\nlink = [{}, {}]\nstate = \"down\"\n", format_time(at),
                         ends_of_link(topology, topology.links()[link]), cable);
}

void ScenarioDraft::add_flows(const std::vector<Flow>& flows, int priority) {
  std::string text = fmt::format("priority = {}\nflows = [\n", priority);
  for (const Flow& flow : flows) {
    text += fmt::format(R"(  [{}, {}, "{}", "{}")", flow.from, flow.to, format_size(flow.size),
                        format_time(flow.start));
    for (const std::size_t earlier : flow.after) text += fmt::format(", {}", earlier);
    text += "],\n";
  }
  add_job("flows", "flow-list", text + "]\n");
  imported("flows", std::ssize(flows));
}

void ScenarioDraft::add_job(std::string_view name, std::string_view pattern, const std::string& keys) {
  jobs_ += fmt::format("\n[[job]]\nname = \"{}\"\npattern = \"{}\"\n{}", name, pattern, keys);
}

Import ScenarioDraft::finish(const std::string& source) const {
  const std::vector<std::string> notes = lines();
  std::string text = comment("From " + source + ":");
  for (const std::string& each : notes) text += comment("- " + each);
  for (const auto& [table, keys] : tables_)
    text += (table.empty() ? "\n" : fmt::format("\n[{}]\n", table)) + keys;
  return {source, text + events_ + jobs_, notes};
}

}  // namespace sluice

#include "scenario/import/scenario_draft.hpp"

#include <fmt/format.h>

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
  return fmt::format(R"("{}", "{}")", topology.name_of(link.ends[0].node),
                     topology.name_of(link.ends[1].node));
}

/// The usual rates and delay are those of the first links, so that they can be set in one place.
std::string topology_text(const Topology& topology) {
  const auto is_host_link = [&](const Link& link) {
    return topology.is_host(std::min(link.ends[0].node, link.ends[1].node));
  };
  const Link& host_link = topology.link_at({0, 0});
  const auto other = std::ranges::find_if_not(topology.links(), is_host_link);
  const Rate fabric_rate = other == topology.links().end() ? host_link.rate : other->rate;
  std::vector<std::string> names;
  for (const NodeId node : topology.switch_nodes()) names.push_back(topology.name_of(node));

  std::string text = fmt::format(
      "\n[topology]\nkind = \"custom\"\nhosts = {}\nhost_rate = \"{}\"\nfabric_rate = \"{}\"\ndelay = "
      "\"{}\"\nswitches = [\"{}\"]\nlink = [\n",
      topology.host_count(), format_rate(host_link.rate), format_rate(fabric_rate),
      format_time(host_link.delay), fmt::join(names, "\", \""));
  for (const Link& link : topology.links()) {
    text += fmt::format("  {{ between = [{}]", ends_of_link(topology, link));
    if (link.rate != (is_host_link(link) ? host_link.rate : fabric_rate))
      text += fmt::format(R"(, rate = "{}")", format_rate(link.rate));
    if (link.delay != host_link.delay) text += fmt::format(R"(, delay = "{}")", format_time(link.delay));
    if (link.loss > 0) text += fmt::format(", loss = {}", link.loss);
    text += " },\n";
  }
  return text + "]\n";
}

}  // namespace

void ScenarioDraft::set(const std::string& table, const std::string& key, const std::string& value) {
  auto place = std::ranges::find(tables_, table, &std::pair<std::string, std::string>::first);
  if (place == tables_.end()) place = tables_.emplace(place, table, "");
  place->second += fmt::format("{} = {}\n", key, value);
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

void ScenarioDraft::take_down(const Topology& topology, LinkId link, Time at) {
  const auto same_ends = [&](const Link& each) {
    return ends_of_link(topology, each) == ends_of_link(topology, topology.links()[link]);
  };
  const auto cable = std::ranges::count_if(std::span(topology.links()).first(link), same_ends);
  events_ += fmt::format("\n[[event]]\nat = \"{}\"\nlink = [{}, {}]\nstate = \"down\"\n", format_time(at),
                         ends_of_link(topology, topology.links()[link]), cable);
}

void ScenarioDraft::note(std::string text) {
  if (std::ranges::find(notes_, text) == notes_.end()) notes_.push_back(std::move(text));
}

Import ScenarioDraft::finish(const std::string& source, const Topology& topology,
                             const std::vector<Flow>& flows, int priority) const {
  // Both simulators change their routes in the instant of a failure.
  std::string text = topology_text(topology) + (events_.empty() ? "" : "reroute_delay = 0\n" + events_);
  text += fmt::format("\n[[job]]\nname = \"flows\"\npattern = \"flow-list\"\npriority = {}\nflows = [\n",
                      priority);
  for (const Flow& flow : flows) {
    text += fmt::format(R"(  [{}, {}, "{}", "{}")", flow.from, flow.to, format_size(flow.size),
                        format_time(flow.start));
    for (const std::size_t earlier : flow.after) text += fmt::format(", {}", earlier);
    text += "],\n";
  }
  return finish(source, text + "]\n");
}

Import ScenarioDraft::finish(const std::string& source, const std::string& rest) const {
  std::string text = comment("Imported from " + source + ".");
  if (!notes_.empty()) text += "#\n# Not carried over as it was:\n";
  for (const std::string& each : notes_) text += comment("- " + each);
  for (const auto& [table, lines] : tables_) {
    if (!lines.empty()) text += (table.empty() ? "\n" : fmt::format("\n[{}]\n", table)) + lines;
  }
  text += rest;
  try {
    load_scenario(parse_document(text, "the scenario"));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: Sluice cannot run this: {}", source, error.what()));
  }
  return {text, notes_};
}

}  // namespace sluice

#include "testbed/fabric/link_event.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/spelling.hpp"

namespace sluice {

void EventSettings::declare(Settings& settings) {
  settings.add("at", at, kind::Duration{0ns, kind::kLongestTime}, "When it happens.");
  settings
      .add(
          "link", link, kind::Texts{},
          R"(The link's ends, such as ["leaf0", "spine1"]. A third item, from 0, picks one of parallel cables.)")
      .required();
  settings.add("state", state, kind::Choice<State>{"down", "up"},
               "Routes follow after topology.reroute_delay.");
  settings.add("rate", rate, kind::BitRate{}, "The link's new rate.");
  settings.add("loss", loss, kind::kProbability, "Its new chance of losing a frame.");
}

LinkEvent EventSettings::resolve(const Topology& topology) const {
  if (link.size() != 2 && link.size() != 3)
    throw InputError(R"(expected two names, such as ["leaf0", "spine1"])");
  if (!state && !rate && !loss)
    throw InputError("the event changes nothing; give it a state, a rate or a loss");
  const NodeId first = topology.require(link[0]);
  const NodeId second = topology.require(link[1]);
  std::vector<LinkId> cables;
  std::vector<std::string> neighbours;
  for (PortId port = 0; port < topology.port_count(first); ++port) {
    const NodeId peer = topology.peer_of({first, port}).node;
    if (peer == second) cables.push_back(topology.links_of(first)[port]);
    neighbours.push_back(topology.name_of(peer));
  }
  if (cables.empty()) {
    throw InputError(fmt::format("{} has no link to {}; {}", link[0], link[1], suggest(link[1], neighbours)));
  }
  const kind::Integer cable{0, std::ssize(cables) - 1};
  if (link.size() == 2 && cables.size() > 1) {
    throw InputError(fmt::format("{} cables join {} and {}; pick one with a third item, {}", cables.size(),
                                 link[0], link[1], cable.describe()));
  }
  const std::int64_t chosen = link.size() == 3 ? cable.parse(Value{link[2]}) : 0;
  return {at,
          cables[static_cast<std::size_t>(chosen)],
          {state ? std::optional(*state == State::kUp) : std::nullopt, rate, loss}};
}

}  // namespace sluice

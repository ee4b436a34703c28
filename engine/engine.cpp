#include "engine/engine.hpp"

#include <fmt/format.h>

#include "core/spelling.hpp"

namespace sluice {
namespace {

void choose_links(const std::string& text, const Topology& topology, std::vector<bool>& is_chosen) {
  if (text == "all" && !topology.find(text)) return is_chosen.assign(is_chosen.size(), true);
  const std::size_t comma = topology.find(text) ? std::string::npos : text.find_first_of(",:");
  const NodeId node = topology.require(trim(std::string_view(text).substr(0, comma)));
  const NodeId peer =
      comma == std::string::npos ? node : topology.require(trim(std::string_view(text).substr(comma + 1)));
  bool found = false;
  for (PortId port = 0; port < topology.port_count(node); ++port) {
    if (comma == std::string::npos || topology.peer_of({node, port}).node == peer)
      is_chosen[topology.links_of(node)[port]] = found = true;
  }
  if (!found) throw InputError("no link joins those");
}

}  // namespace

std::vector<LinkEnd> CaptureSettings::ends_in(const Topology& topology) const {
  std::vector<bool> is_chosen(topology.links().size());
  for (const std::string& text : links) {
    try {
      choose_links(text, topology, is_chosen);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--capture {}: {}", text, error.what()));
    }
  }
  std::vector<LinkEnd> ends;
  for (std::size_t link = 0; link < is_chosen.size(); ++link) {
    if (is_chosen[link])
      ends.insert(ends.end(), topology.links()[link].ends.begin(), topology.links()[link].ends.end());
  }
  return ends;
}

}  // namespace sluice

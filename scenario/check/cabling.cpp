// Mistakes in a topology that lists its own links. What most of its kind have is taken to be what was meant.
#include <fmt/format.h>

#include "core/quantity.hpp"
#include "core/random.hpp"
#include "scenario/check/inspection.hpp"

namespace sluice {
namespace {

/// Of a map from values to counts. The larger value wins a tie, since faults take things away.
template <class Counts>
auto commonest(const Counts& counts) {
  return std::max_element(counts.rbegin(), counts.rend(),
                          [](const auto& one, const auto& other) { return one.second < other.second; })
      ->first;
}

/// The remarks of one check. Beyond a screenful, they are only counted.
class Oddities {
 public:
  Oddities(std::string_view check, Inspection& inspection) : check_(check), inspection_(inspection) {}

  void add(const std::string& text, const std::string& at_switch = "") {
    if (++count_ <= kMostNamed) inspection_.add(check_, Safety::kWarning, text, at_switch);
  }
  void finish(const std::string& if_none) {
    if (count_ == 0) inspection_.add(check_, Safety::kOk, if_none);
    if (count_ > kMostNamed)
      inspection_.add(check_, Safety::kWarning,
                      fmt::format("and {} more faults of {}.", count_ - kMostNamed, check_));
  }

 private:
  static constexpr std::size_t kMostNamed = 50;

  std::string_view check_;
  Inspection& inspection_;
  std::size_t count_ = 0;
};

/// A rail is the NICs that have the same place in their servers.
class Rails {
 public:
  explicit Rails(const Experiment& experiment) : topology_(experiment.topology) {
    for (const HostId host : topology_.host_nodes()) {
      const std::string name = topology_.name_of(host);
      const std::size_t slash = name.rfind('/');
      const HostId gpus = experiment.servers.gpus;
      servers_[slash != std::string::npos || gpus == 1
                   ? name.substr(0, slash)
                   : "the server of " + topology_.name_of(host - host % gpus)]
          .push_back(host);
    }
    std::map<std::size_t, std::size_t> nics_by_count;
    for (const auto& entry : servers_) nics_by_count[entry.second.size()] += entry.second.size();
    count_ = commonest(nics_by_count);
  }

  void inspect(Inspection& inspection) {
    if (count_ == 1) return;
    Oddities oddities("rails", inspection);
    std::size_t whole = 0;
    std::size_t on_one_leaf = 0;
    std::set<std::string> families;
    for (const auto& [name, nics] : servers_) {
      if (nics.size() == count_) families.insert(family_of(name));
    }
    for (const auto& [name, nics] : servers_) {
      if (nics.size() != count_ && families.contains(family_of(name)))
        oddities.add(
            fmt::format("{} has {} cabled NICs, where most servers have {}, so its rails cannot be told.",
                        name, nics.size(), count_));
      if (nics.size() != count_) continue;
      ++whole;
      if (leaves_of(nics).size() == 1) ++on_one_leaf;
    }
    2 * on_one_leaf > whole ? find_strays(oddities) : find_crossed(oddities);
    oddities.finish(fmt::format("the {} NICs of each server are cabled like those of the others.", count_));
  }

 private:
  /// Servers of another kind, such as storage, have other letters in their names.
  static std::string family_of(std::string name) {
    std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    return name;
  }

  [[nodiscard]] NodeId leaf_of(HostId host) const { return topology_.peer_of({host, 0}).node; }
  [[nodiscard]] std::map<NodeId, std::size_t> leaves_of(const std::vector<HostId>& nics) const {
    std::map<NodeId, std::size_t> leaves;
    for (const HostId host : nics) ++leaves[leaf_of(host)];
    return leaves;
  }

  /// Where a server has all its NICs on one leaf.
  void find_strays(Oddities& oddities) const {
    for (const auto& entry : servers_) {
      const NodeId home = commonest(leaves_of(entry.second));
      for (const HostId host : entry.second) {
        if (leaf_of(host) != home)
          oddities.add(fmt::format("{} is here, and the rest of its server on {}.", topology_.name_of(host),
                                   topology_.name_of(home)),
                       topology_.name_of(leaf_of(host)));
      }
    }
  }

  /// Where a leaf serves one rail, or a few.
  void find_crossed(Oddities& oddities) const {
    std::map<NodeId, std::map<std::size_t, std::vector<HostId>>> by_leaf;  // and by rail
    for (const auto& entry : servers_) {
      for (std::size_t rail = 0; rail < count_ && entry.second.size() == count_; ++rail)
        by_leaf[leaf_of(entry.second[rail])][rail].push_back(entry.second[rail]);
    }
    std::set<HostId> crossed;
    for (const auto& [leaf, rails] : by_leaf) {
      const auto& [usual, most] =
          *std::ranges::max_element(rails, {}, [](const auto& each) { return each.second.size(); });
      for (const auto& [rail, hosts] : rails) {
        if (2 * hosts.size() > most.size()) continue;
        crossed.insert(hosts.begin(), hosts.end());
        for (const HostId host : hosts)
          oddities.add(
              fmt::format("{} is miscabled: it belongs to rail {}, and this leaf has {} NICs of rail {}.",
                          topology_.name_of(host), rail, most.size(), usual),
              topology_.name_of(leaf));
      }
    }
    find_far_leaves(crossed, oddities);
  }

  /// Servers that share their other leaves should share this one too.
  void find_far_leaves(const std::set<HostId>& crossed, Oddities& oddities) const {
    std::map<std::uint64_t, std::vector<HostId>> alike;  // by their rail, and their servers' other leaves
    for (const auto& entry : servers_) {
      const std::vector<HostId>& nics = entry.second;
      if (nics.size() != count_) continue;
      const auto hash_of = [&](std::size_t rail) { return mix_bits(rail << 32U | leaf_of(nics[rail])); };
      std::uint64_t all = 0;
      for (std::size_t rail = 0; rail < count_; ++rail) all += hash_of(rail);
      for (std::size_t rail = 0; rail < count_; ++rail) alike[all - hash_of(rail)].push_back(nics[rail]);
    }
    std::map<HostId, NodeId> homes;
    for (const auto& entry : alike) {
      std::map<NodeId, std::size_t> leaves = leaves_of(entry.second);
      const NodeId home = commonest(leaves);
      for (const HostId host : entry.second) {
        if (leaves[leaf_of(host)] == 1 && leaves[home] > 2 && !crossed.contains(host)) homes[host] = home;
      }
    }
    for (const auto& [host, home] : homes)
      oddities.add(
          fmt::format(
              "{} is miscabled: the servers that share its server's other leaves have this NIC on {}.",
              topology_.name_of(host), topology_.name_of(home)),
          topology_.name_of(leaf_of(host)));
  }

  const Topology& topology_;
  std::map<std::string, std::vector<HostId>> servers_;
  std::size_t count_;
};

void inspect_uplinks(const Topology& topology, const std::vector<std::uint32_t>& tiers,
                     Inspection& inspection) {
  std::map<NodeId, std::map<NodeId, std::size_t>> cables;  // from a switch to each above it
  std::map<std::uint32_t, std::map<std::size_t, std::size_t>>
      totals;  // by tier: how many switches have so many
  std::map<std::uint32_t, std::map<std::size_t, std::size_t>> spreads;  // likewise, of the switches above
  const auto total_of = [&](NodeId node) {
    std::size_t total = 0;
    for (const auto& entry : cables[node]) total += entry.second;
    return total;
  };
  for (const NodeId node : topology.switch_nodes()) {
    for (PortId port = 0; port < topology.port_count(node); ++port) {
      if (const NodeId peer = topology.peer_of({node, port}).node; tiers[peer] > tiers[node])
        ++cables[node][peer];
    }
    ++totals[tiers[node]][total_of(node)];
    ++spreads[tiers[node]][cables[node].size()];
  }
  Oddities oddities("uplinks", inspection);
  for (const auto& [node, above] : cables) {
    if (const std::size_t usual = commonest(totals[tiers[node]]); total_of(node) != usual)
      oddities.add(fmt::format("the uplinks are uneven: {}, where most switches of this tier have {}.",
                               total_of(node), usual),
                   topology.name_of(node));
    else if (const std::size_t spread = commonest(spreads[tiers[node]]); above.size() != spread)
      oddities.add(
          fmt::format("the uplinks are uneven: they reach {} switches, and those of most of this tier {}.",
                      above.size(), spread),
          topology.name_of(node));
    std::map<std::size_t, std::size_t> bundles;
    for (const auto& entry : above) ++bundles[entry.second];
    for (const auto& [peer, count] : above) {
      if (count != commonest(bundles))
        oddities.add(fmt::format("the uplinks are uneven: {} to {}, and {} to each of most others.", count,
                                 topology.name_of(peer), commonest(bundles)),
                     topology.name_of(node));
    }
  }
  oddities.finish("the switches of a tier have equally many uplinks, evenly spread.");
}

std::string ports_of(const Topology& topology, const Link& link) {
  const std::string first = topology.port_name(link.ends[0]);
  return first.empty() ? "" : fmt::format(" (port {} to {})", first, topology.port_name(link.ends[1]));
}

void inspect_link_rates(const Topology& topology, const std::vector<std::uint32_t>& tiers,
                        Inspection& inspection) {
  const auto tiers_of = [&](const Link& link) -> std::pair<std::uint32_t, std::uint32_t> {
    return std::minmax(tiers[link.ends[0].node], tiers[link.ends[1].node]);
  };
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::map<std::int64_t, std::size_t>> rates;
  for (const Link& link : topology.links()) ++rates[tiers_of(link)][link.rate.in_bps()];
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::int64_t> usual;
  for (const auto& [pair, counts] : rates) usual[pair] = commonest(counts);
  Oddities oddities("link-rates", inspection);
  for (const Link& link : topology.links()) {
    if (const Rate rate = Rate::bps(usual[tiers_of(link)]); link.rate != rate)
      oddities.add(fmt::format("{}{} runs at {}, and most links of its tier at {}.",
                               topology.name_of(link.ends[0]), ports_of(topology, link),
                               format_rate(link.rate), format_rate(rate)));
  }
  oddities.finish("the links of a tier have one rate.");
}

}  // namespace

void inspect_cabling(const Experiment& experiment, Inspection& inspection) {
  if (!experiment.lists_links) return;
  Rails(experiment).inspect(inspection);
  const std::vector<std::uint32_t> tiers = experiment.topology.tiers();
  inspect_uplinks(experiment.topology, tiers, inspection);
  inspect_link_rates(experiment.topology, tiers, inspection);
}

}  // namespace sluice

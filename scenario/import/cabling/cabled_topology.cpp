// A host has one link, so each cabled port of a server becomes a host, called SERVER/NIC.
#include <fmt/format.h>

#include <boost/pending/disjoint_sets.hpp>
#include <cstring>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "model/topology_settings.hpp"
#include "scenario/import/cabling/cabling.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

using CabledRole = Cabling::Role;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

/// With no letter right before it.
bool starts_a_word(std::string name, const std::string& start) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
  return contains(" " + name, " " + start);
}

bool is_switchs_name(const std::string& name) {
  return contains_any(name, {"leaf", "spine", "switch"}) ||
         std::ranges::any_of(std::array{"tor", "sw", "agg", "core"},
                             [&](const char* start) { return starts_a_word(name, start); });
}

bool is_management_port(const std::string& port) {
  return port == "eth0" || starts_with_any(lower_case(port), {"mgmt", "management"});
}

CabledRole role_by_name(const std::string& name) {
  if (contains_any(name, {"host", "server", "gpu", "node", "dgx", "hgx", "compute"}))
    return CabledRole::kHost;
  return is_switchs_name(name) ? CabledRole::kSwitch : CabledRole::kUnknown;
}

CabledRole role_by_port(const std::string& port, const std::string& device) {
  const std::string name = lower_case(port);
  if (contains(name, "/") || name.starts_with("swp")) return CabledRole::kSwitch;
  // Both SONiC and Windows have this name.
  if (name.starts_with("ethernet") && (is_switchs_name(device) || role_by_name(device) != CabledRole::kHost))
    return CabledRole::kSwitch;
  return starts_with_any(name, {"eth", "en", "em", "ib", "bond", "mlx", "nic", "rail", "rdma", "roce"})
             ? CabledRole::kHost
             : CabledRole::kUnknown;
}

bool is_before(const std::string& one, const std::string& other) {
  return strverscmp(one.c_str(), other.c_str()) < 0;
}

/// Without the letters that part names in a link's name or an option.
std::string printable_name(const std::string& given) {
  constexpr std::size_t kLongest = 90;
  std::string name = given.substr(0, kLongest);
  std::ranges::replace_if(
      name,
      [](unsigned char letter) {
        return letter <= ' ' || letter >= 0x7F || letter == '>' || letter == '#' || letter == ',';
      },
      '-');
  return name;
}

class CabledTopology {
 public:
  CabledTopology(Cabling cabling, ScenarioDraft& draft)
      : cabling_(std::move(cabling)), devices_(cabling_.devices), draft_(draft) {}

  void build() && {
    settle_roles();
    set_management_switches_aside();
    std::erase_if(cabling_.cables, [this](const Cabling::Cable& cable) { return !is_of_fabric(cable); });
    drop_empty_leaves();
    find_nics();
    if (nics_.size() < 2) refuse_for_lack_of_hosts();
    Topology topology(static_cast<HostId>(nics_.size()));
    topology.name_hosts(host_names());
    add_switches_and_links(topology);
    draft_.imported("hosts", topology.host_count());
    draft_.imported("switches", topology.node_count() - topology.host_count());
    draft_.imported("links", std::ssize(topology.links()));
    if (cabling_.is_infiniband) draft_.set_text("", "preset", "infiniband");
    set_servers();
    draft_.set_topology(topology);
    add_job(topology);
  }

 private:
  struct CabledNic {
    std::string server;
    std::string name;
    std::size_t cable;
  };

  [[nodiscard]] CabledRole role_at(const Cabling::End& end) const { return devices_[end.device].role; }

  [[noreturn]] void refuse_for_lack_of_hosts() const {
    std::string text = fmt::format(
        "a topology needs two hosts that are cabled to a switch, and this has {}, with {} switches and {} "
        "cables",
        nics_.size(), std::ranges::count(devices_, CabledRole::kSwitch, &Cabling::Device::role),
        cabling_.cables.size());
    for (const std::string& remark : draft_.remarks()) text += "; " + remark;
    throw InputError(
        text +
        ". A server is known by a name such as host1 or gpu1, or in topology.dot by function=\"host\"");
  }

  void settle_roles() {
    std::vector<std::set<CabledRole>> by_ports(devices_.size());
    std::vector<int> cables(devices_.size());
    for (const Cabling::Cable& cable : cabling_.cables) {
      for (const Cabling::End& end : cable.ends) {
        by_ports[end.device].insert(role_by_port(end.port, lower_case(devices_[end.device].name)));
        ++cables[end.device];
      }
    }
    std::map<CabledRole, int> guesses;
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      Cabling::Device& device = devices_[index];
      if (cables[index] == 0) draft_.skipped("devices without a cable", [&] { return excerpt(device.name); });
      if (cables[index] > 0 && device.role == CabledRole::kUnknown)
        ++guesses[device.role = guess_role(device, by_ports[index], cables[index])];
    }
    if (!guesses.empty())
      draft_.assume(
          fmt::format("of the devices without a stated role, {} are switches and {} are servers, by their "
                      "names and their ports'",
                      guesses[CabledRole::kSwitch], guesses[CabledRole::kHost]));
  }

  static CabledRole guess_role(const Cabling::Device& device, const std::set<CabledRole>& by_ports,
                               int cables) {
    const std::string name = lower_case(device.name);
    if (starts_a_word(name, "oob") || name.starts_with("mgmt") || starts_a_word(name + " ", "mgmt ") ||
        is_among(name, {"air-internal", "unconnected", "outbound"}))
      return CabledRole::kOutside;
    if (by_ports.contains(CabledRole::kSwitch)) return CabledRole::kSwitch;
    if (role_by_name(name) != CabledRole::kUnknown) return role_by_name(name);
    if (by_ports.contains(CabledRole::kHost)) return CabledRole::kHost;
    if (device.likely_role != CabledRole::kUnknown) return device.likely_role;
    return cables == 1 ? CabledRole::kHost : CabledRole::kSwitch;
  }

  /// Those that other switches reach only by their management ports.
  void set_management_switches_aside() {
    std::map<std::size_t, bool> only_manages;  // by device
    for (const Cabling::Cable& cable : cabling_.cables) {
      if (role_at(cable.ends[0]) != CabledRole::kSwitch || role_at(cable.ends[1]) != CabledRole::kSwitch)
        continue;
      for (const std::size_t side : {0U, 1U}) {
        if (is_management_port(cable.ends[side].port)) continue;
        only_manages.try_emplace(cable.ends[side].device, true).first->second &=
            is_management_port(cable.ends[1 - side].port);
      }
    }
    for (const auto& [device, is_aside] : only_manages) {
      if (is_aside) devices_[device].role = CabledRole::kOutside;
    }
  }

  /// A switch without hosts that is cabled like several with hosts would pass for a tier above its spines.
  void drop_empty_leaves() {
    std::map<std::size_t, std::set<std::size_t>> peers;
    std::set<std::size_t> leaves;
    for (const Cabling::Cable& cable : cabling_.cables) {
      for (const std::size_t side : {0U, 1U}) {
        const Cabling::End& peer = cable.ends[1 - side];
        role_at(peer) == CabledRole::kHost ? leaves.insert(cable.ends[side].device)
                                           : peers[cable.ends[side].device].insert(peer.device);
      }
    }
    std::map<std::set<std::size_t>, int> surplus;  // of those with hosts, by their peers
    std::erase_if(peers,
                  [this](const auto& each) { return devices_[each.first].role != CabledRole::kSwitch; });
    for (const auto& [device, own] : peers) surplus[own] += leaves.contains(device) ? 1 : -1;
    for (const auto& [device, own] : peers) {
      if (leaves.contains(device) || surplus[own] <= 0) continue;
      devices_[device].role = CabledRole::kOutside;
      draft_.skipped("leaves without hosts", [&name = devices_[device].name] { return excerpt(name); });
    }
    std::erase_if(cabling_.cables, [this](const Cabling::Cable& cable) {
      return role_at(cable.ends[0]) == CabledRole::kOutside || role_at(cable.ends[1]) == CabledRole::kOutside;
    });
  }

  bool is_of_fabric(const Cabling::Cable& cable) {
    const auto is_aside = [this](const Cabling::End& end) {
      return role_at(end) == CabledRole::kOutside ||
             (role_at(end) == CabledRole::kSwitch && is_management_port(end.port));
    };
    const char* reason = nullptr;
    if (std::ranges::any_of(cable.ends, is_aside)) {
      reason = "cables for management, or to a stand-in or an aggregation node";
    } else if (role_at(cable.ends[0]) == CabledRole::kHost && role_at(cable.ends[1]) == CabledRole::kHost) {
      reason = "cables between two servers";
    }
    if (reason != nullptr)
      draft_.skipped(reason, [&] {
        return excerpt(devices_[cable.ends[0].device].name) + " to " +
               excerpt(devices_[cable.ends[1].device].name);
      });
    return reason == nullptr;
  }

  /// Servers with the usual number of NICs come first, and all in the order in which people count.
  void find_nics() {
    std::map<std::size_t, int> ports_of;  // by device
    for (const Cabling::Cable& cable : cabling_.cables) {
      for (const Cabling::End& end : cable.ends) ++ports_of[end.device];
    }
    for (std::size_t index = 0; index < cabling_.cables.size(); ++index) {
      for (const Cabling::End& end : cabling_.cables[index].ends) {
        if (role_at(end) != CabledRole::kHost) continue;
        const Cabling::Device& device = devices_[end.device];
        const std::string port = end.port.empty() ? std::to_string(nics_of_server_[device.name]) : end.port;
        const std::string name = device.adapter.empty() ? port : device.adapter + ":" + port;
        nics_.push_back({device.name, ports_of[end.device] > 1 ? name : device.adapter, index});
        ++nics_of_server_[device.name];
      }
    }
    std::map<std::size_t, std::size_t> nics_by_count;
    for (const auto& entry : nics_of_server_) nics_by_count[entry.second] += entry.second;
    if (!nics_.empty())
      usual_nics_ =
          std::ranges::max_element(nics_by_count, {}, [](const auto& each) { return each.second; })->first;
    std::ranges::stable_sort(nics_, [](const CabledNic& one, const CabledNic& other) {
      return one.server != other.server ? is_before(one.server, other.server)
                                        : is_before(one.name, other.name);
    });
    usual_hosts_ =
        static_cast<std::size_t>(std::stable_partition(nics_.begin(), nics_.end(),
                                                       [this](const CabledNic& nic) {
                                                         return nics_of_server_[nic.server] == usual_nics_;
                                                       }) -
                                 nics_.begin());
  }

  /// Like no other.
  std::string unique_name(const std::string& given) {
    std::string name = given.empty() ? "-" : printable_name(given);
    while (const int earlier = uses_of_name_[name]++) name += fmt::format("@{}", earlier + 1);
    return name;
  }

  std::vector<std::string> host_names() {
    std::vector<std::string> names;
    names.reserve(nics_.size());
    for (CabledNic nic : nics_) {
      std::ranges::replace(nic.server, '/', '-');
      std::ranges::replace(nic.name, '/', '-');
      names.push_back(unique_name(nic.name.empty() ? nic.server : nic.server + "/" + nic.name));
    }
    return names;
  }

  void add_switches_and_links(Topology& topology) {
    std::map<std::size_t, NodeId> node_of;  // by device
    for (const Cabling::Cable& cable : cabling_.cables) {
      for (const Cabling::End& end : cable.ends) {
        if (role_at(end) == CabledRole::kSwitch) node_of[end.device];
      }
    }
    std::vector<std::size_t> switches;
    switches.reserve(node_of.size());
    for (const auto& entry : node_of) switches.push_back(entry.first);
    std::ranges::stable_sort(switches, is_before, [this](std::size_t device) -> const std::string& {
      return devices_[device].name;
    });
    for (const std::size_t device : switches) {
      const std::string& name = devices_[device].name;
      const bool is_like_host = name.starts_with("host") && integer_in(name.substr(4));
      node_of[device] = topology.add_switch(unique_name(is_like_host ? name + "-switch" : name));
    }

    add_links(topology, node_of);
  }

  /// That of most links that have one.
  Rate usual_rate() {
    std::map<std::optional<Rate>, std::size_t> counts;
    for (const Cabling::Cable& cable : cabling_.cables) ++counts[cable.rate];
    const std::size_t unknown = counts[std::nullopt];
    counts[std::nullopt] = 0;
    const std::optional<Rate> commonest =
        std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
    const Rate rate = commonest.value_or(TopologySettings{}.host_rate);
    if (unknown > 0)
      draft_.assume(fmt::format("the {} links without a rate have {}{}", unknown, format_rate(rate),
                                commonest ? ", as most others do" : "; topology.host_rate sets that"));
    return rate;
  }

  void add_links(Topology& topology, const std::map<std::size_t, NodeId>& node_of) {
    const TopologySettings usual;
    const Rate rate = usual_rate();
    const auto add = [&](NodeId node, const Cabling::Cable& cable, std::size_t side) {
      const Cabling::End& far = cable.ends[1 - side];
      topology.connect(node, node_of.at(far.device), {cable.rate.value_or(rate), usual.delay, 0});
      topology.name_last_ports({printable_name(cable.ends[side].port), printable_name(far.port)});
    };
    for (HostId host = 0; host < nics_.size(); ++host) {
      const Cabling::Cable& cable = cabling_.cables[nics_[host].cable];
      add(host, cable, role_at(cable.ends[0]) == CabledRole::kHost ? 0 : 1);
    }
    for (const Cabling::Cable& cable : cabling_.cables) {
      if (role_at(cable.ends[0]) == role_at(cable.ends[1])) add(node_of.at(cable.ends[0].device), cable, 0);
    }
    draft_.assume(fmt::format("every link takes {}; topology.delay sets that", format_time(usual.delay)));
  }

  void set_servers() {
    if (usual_nics_ == 1) return;
    if (usual_hosts_ < nics_.size() || usual_nics_ > 1024)
      return draft_.not_carried_over(fmt::format(
          "servers, since they differ in their NICs ({} have {}, and {} another number): the NICs of one "
          "server reach each other only through the fabric",
          usual_hosts_ / usual_nics_, usual_nics_, nics_of_server_.size() - usual_hosts_ / usual_nics_));
    draft_.set("topology", "gpus_per_server", std::to_string(usual_nics_));
    draft_.assume(fmt::format(
        "a server has a GPU for each of its {} NICs; topology.gpus_per_server = 1 parts them", usual_nics_));
  }

  /// Among the most hosts that can reach each other.
  void add_job(const Topology& topology) {
    boost::disjoint_sets_with_storage<> sets(topology.node_count());
    for (const Link& link : topology.links())
      sets.union_set(std::size_t{link.ends[0].node}, std::size_t{link.ends[1].node});
    std::map<std::size_t, std::vector<HostId>> parts;
    for (const HostId host : topology.host_nodes()) parts[sets.find_set(std::size_t{host})].push_back(host);
    std::vector<HostId> hosts =
        std::ranges::max_element(parts, {}, [](const auto& each) { return each.second.size(); })->second;
    if (parts.size() > 1)
      draft_.note(fmt::format("the hosts are on {} fabrics that no cable joins", parts.size()));
    if (hosts.size() < 2) return;
    draft_.add_job("permutation", "permutation",
                   fmt::format("hosts = {}\nsize = \"1MB\"\n", kind::HostList::print(hosts).literal()));
  }

  Cabling cabling_;
  std::vector<Cabling::Device>& devices_;
  ScenarioDraft& draft_;
  std::vector<CabledNic> nics_;
  std::unordered_map<std::string, std::size_t> nics_of_server_;
  std::size_t usual_nics_ = 1;
  std::size_t usual_hosts_ = 0;  // in servers with so many
  std::unordered_map<std::string, int> uses_of_name_;
};

}  // namespace

void set_cabled_topology(Cabling cabling, ScenarioDraft& draft) {
  CabledTopology(std::move(cabling), draft).build();
}

}  // namespace sluice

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

/// With no letter right before or after it.
bool has_word(std::string name, const std::string& word) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
  return contains(" " + name + " ", " " + word + " ");
}

CabledRole role_by_port(const std::string& port) {
  const std::string name = lower_case(port);
  if (contains(name, "/") || starts_with_any(name, {"swp", "ethernet"})) return CabledRole::kSwitch;
  return starts_with_any(name, {"eth", "en", "em", "ib", "bond", "mlx"}) ? CabledRole::kHost
                                                                         : CabledRole::kUnknown;
}

CabledRole role_by_name(const std::string& name) {
  if (contains_any(name, {"host", "server", "gpu", "node", "dgx", "compute"})) return CabledRole::kHost;
  const bool is_switch =
      contains_any(name, {"leaf", "spine", "switch"}) || starts_with_any(name, {"tor", "sw", "agg", "core"});
  return is_switch ? CabledRole::kSwitch : CabledRole::kUnknown;
}

bool is_before(const std::string& one, const std::string& other) {
  return strverscmp(one.c_str(), other.c_str()) < 0;
}

class CabledTopology {
 public:
  CabledTopology(Cabling cabling, ScenarioDraft& draft)
      : cabling_(std::move(cabling)), devices_(cabling_.devices), draft_(draft) {}

  void build() && {
    settle_roles();
    std::erase_if(cabling_.cables, [this](const Cabling::Cable& cable) { return !is_of_fabric(cable); });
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
    throw InputError(text);
  }

  void settle_roles() {
    std::vector<std::set<CabledRole>> by_ports(devices_.size());
    std::vector<int> cables(devices_.size());
    for (const Cabling::Cable& cable : cabling_.cables) {
      for (const Cabling::End& end : cable.ends) {
        by_ports[end.device].insert(role_by_port(end.port));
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
    if (has_word(name, "oob") || has_word(name, "mgmt") ||
        is_among(name, {"air-internal", "unconnected", "outbound"}))
      return CabledRole::kOutside;
    if (by_ports.contains(CabledRole::kSwitch)) return CabledRole::kSwitch;
    if (role_by_name(name) != CabledRole::kUnknown) return role_by_name(name);
    if (by_ports.contains(CabledRole::kHost)) return CabledRole::kHost;
    if (device.likely_role != CabledRole::kUnknown) return device.likely_role;
    return cables == 1 ? CabledRole::kHost : CabledRole::kSwitch;
  }

  bool is_of_fabric(const Cabling::Cable& cable) {
    const auto is_aside = [this](const Cabling::End& end) {
      const bool manages =
          end.port == "eth0" || starts_with_any(lower_case(end.port), {"mgmt", "management"});
      return role_at(end) == CabledRole::kOutside || (role_at(end) == CabledRole::kSwitch && manages);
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

  /// Without the letters that part names in a link's name or an option, and like no other.
  std::string unique_name(std::string name) {
    constexpr std::size_t kLongest = 90;
    std::ranges::replace_if(
        name,
        [](unsigned char letter) {
          return letter <= ' ' || letter >= 0x7F || letter == '>' || letter == '#' || letter == ',';
        },
        '-');
    name.resize(std::clamp<std::size_t>(name.size(), 1, kLongest), '-');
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

    const TopologySettings usual;
    const auto link_for = [&](const Cabling::Cable& cable) {
      return LinkProperties{cable.rate.value_or(usual.host_rate), usual.delay, 0};
    };
    for (HostId host = 0; host < nics_.size(); ++host) {
      const Cabling::Cable& cable = cabling_.cables[nics_[host].cable];
      topology.connect(host,
                       node_of.at(cable.ends[role_at(cable.ends[0]) == CabledRole::kHost ? 1 : 0].device),
                       link_for(cable));
    }
    for (const Cabling::Cable& cable : cabling_.cables) {
      if (role_at(cable.ends[0]) == role_at(cable.ends[1]))
        topology.connect(node_of.at(cable.ends[0].device), node_of.at(cable.ends[1].device), link_for(cable));
    }
    if (const auto unknown =
            std::ranges::count(cabling_.cables, std::optional<Rate>{}, &Cabling::Cable::rate);
        unknown > 0)
      draft_.assume(fmt::format("the {} links without a rate have {}; topology.host_rate sets that", unknown,
                                format_rate(usual.host_rate)));
    draft_.assume(fmt::format("every link takes {}; topology.delay sets that", format_time(usual.delay)));
  }

  void set_servers() {
    if (usual_nics_ == 1) return;
    if (usual_hosts_ < nics_.size() || usual_nics_ > 1024)
      return draft_.not_carried_over(fmt::format(
          "servers, since {} have {} NICs and {} have not: NICs of one server reach each other only through "
          "the fabric",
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

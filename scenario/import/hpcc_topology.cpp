#include "scenario/import/hpcc_topology.hpp"

#include <fmt/format.h>

#include <boost/pending/disjoint_sets.hpp>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/text_file.hpp"
#include "scenario/import/hpcc_config.hpp"
#include "traffic-gen/setup/connection.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

class Ns3TopologyReader {
 public:
  Ns3TopologyReader(const std::string& path, double usual_loss, ScenarioDraft& draft)
      : file_(path, true), draft_(draft), usual_loss_(usual_loss) {}

  HpccNetwork read() && {
    const std::int64_t links = read_nodes();
    for (std::int64_t count = 0; count < links; ++count) read_link();
    skip_surplus(file_, "link", links, draft_);
    for (const Id host : hosts_) {
      if (nodes_[host].links.empty())
        file_.fail_at(
            1, fmt::format("node {} is a host, and none of the {} links joins it to a switch", host, links));
    }
    draft_.imported("hosts", std::ssize(hosts_));
    draft_.imported("switches", std::ssize(switches_));
    draft_.imported("links", std::ssize(cables_));
    set_servers();
    const std::size_t planes = count_planes();
    if (planes > 1) {
      draft_.set("topology", "planes", std::to_string(planes));
      draft_.note(fmt::format("its switches are {} like planes, whose copies all have the names of the first",
                              planes));
    }
    return placing_errors([this] { return file_.path(); }, [&] { return build(planes); });
  }

 private:
  using Id = std::size_t;
  enum class Kind { kHost, kSwitch, kNvSwitch };

  struct Cable : LinkProperties {
    Id one;
    Id other;
  };

  struct Ns3Node {
    Kind kind = Kind::kHost;
    std::vector<std::size_t> links{};  ///< of a host, in cables_
    std::optional<Id> nvswitch{};      ///< the first
    std::int64_t nvlink_bps = 0;
    std::size_t part = 0;  ///< of a switch: the same for those that cables join
  };

  /// Returns the count of links.
  std::int64_t read_nodes() {
    const std::size_t numbers = file_.numbers_on_next_line();
    const std::int64_t nodes = file_.integer("the number of nodes", 3, kMostHosts);
    const bool is_simai = numbers == 5;
    if (is_simai) gpus_ = static_cast<std::size_t>(file_.integer("the GPUs of a server", 1, 1024));
    const std::int64_t nvswitches = is_simai ? file_.integer("the number of NVSwitches", 0, nodes - 3) : 0;
    const std::int64_t switches = file_.integer(
        "the number of switches", 1, std::min<std::int64_t>(nodes - nvswitches - 2, Topology::kMostSwitches));
    if (numbers == 4 || numbers == 6) file_.integer("the number of ToRs", 0, nodes);
    const std::int64_t links = file_.integer("the number of links", 1, Topology::kMostLinks);
    if (numbers > 3) read_rest_of_heading(is_simai);

    nodes_.resize(static_cast<std::size_t>(nodes));
    for (std::int64_t count = 0; count < nvswitches + switches; ++count) {
      const Id id = read_id("a switch's id");
      if (nodes_[id].kind != Kind::kHost) file_.fail(fmt::format("switch {} is listed twice", id));
      nodes_[id].kind = count < nvswitches ? Kind::kNvSwitch : Kind::kSwitch;
      if (count >= nvswitches) switches_.push_back(id);
    }
    for (Id id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].kind == Kind::kHost) hosts_.push_back(id);
    }
    if (hosts_.back() >= hosts_.size())
      draft_.not_carried_over(
          "node ids: hosts are numbered from 0 in the order of their ids, leaving out the switches'");
    return links;
  }

  void read_rest_of_heading(bool is_simai) {
    if (is_simai && file_.line_goes_on())
      draft_.not_carried_over(
          fmt::format("the GPU, {}: collectives are the textbook's, unless server.model names one",
                      excerpt(file_.word("a GPU"))));
    while (file_.line_goes_on()) draft_.unused("words of the first line", file_.word(""), file_.here());
  }

  Id read_id(std::string_view what) {
    return static_cast<Id>(file_.integer(what, 0, std::ssize(nodes_) - 1));
  }

  void read_link() {
    const Id one = read_id("a link's first node");
    const Id other = read_id("a link's second node");
    const auto [lower, higher] =
        std::minmax(one, other, [this](Id left, Id right) { return nodes_[left].kind < nodes_[right].kind; });
    if (one == other || nodes_[higher].kind == Kind::kHost)
      file_.fail("a link needs a switch at one end, and another node at the other");
    // Some files make NVLink faster than any link, so that it takes no time.
    const Rate rate =
        read_ns3_rate(file_, "a link's rate", kSlowestLink,
                      nodes_[higher].kind == Kind::kNvSwitch ? Rate::gbps(1'000'000) : kFastestLink);
    Cable cable{{rate, read_ns3_delay(file_), file_.number("a link's loss", 0, 1)}, one, other};
    if (cable.loss == 0) cable.loss = usual_loss_;
    if (cable.delay < 1ns) draft_.not_carried_over("link delays below 1ns, which become 1ns");
    cable.delay = std::max<Time>(cable.delay, 1ns);
    if (nodes_[higher].kind == Kind::kNvSwitch) return add_nvlink(nodes_[lower], higher, cable);
    if (nodes_[lower].kind == Kind::kHost) nodes_[lower].links.push_back(cables_.size());
    cables_.push_back(cable);
  }

  void add_nvlink(Ns3Node& gpu, Id nvswitch, const Cable& cable) {
    if (gpu.kind != Kind::kHost) return draft_.skipped("links from an NVSwitch to a switch", file_.here());
    gpu.nvswitch = gpu.nvswitch.value_or(nvswitch);
    gpu.nvlink_bps = std::min(gpu.nvlink_bps + cable.rate.in_bps(), Rate::gbps(1'000'000).in_bps());
    nvlink_delay_ = later(nvlink_delay_, cable.delay);
    ++nvlinks_;
  }

  void set_servers() {
    if (nvlinks_ == 0) return;
    std::int64_t slowest = kFastestLink.in_bps();
    for (std::size_t index = 0; index < hosts_.size(); ++index) {
      const Ns3Node& gpu = nodes_[hosts_[index]];
      if (!gpu.nvswitch || gpu.nvswitch != nodes_[hosts_[index - index % gpus_]].nvswitch)
        file_.fail_at(
            1,
            fmt::format("a server is {} GPUs in a row, but node {} does not share the NVSwitch of its first",
                        gpus_, hosts_[index]));
      slowest = std::min(slowest, gpu.nvlink_bps);
    }
    if (const auto faster =
            std::ranges::count_if(hosts_, [&](Id host) { return nodes_[host].nvlink_bps > slowest; });
        faster > 0)
      draft_.not_carried_over(
          fmt::format("the faster NVLink of {} GPUs: all have {}", faster, format_rate(Rate::bps(slowest))));
    draft_.imported("NVLinks", nvlinks_);
    draft_.set("topology", "gpus_per_server", std::to_string(gpus_));
    if (gpus_ == 1) return;
    draft_.set("topology", "server_rate", Rate::bps(slowest));
    draft_.set("topology", "server_delay", earlier(2 * nvlink_delay_, 1s));
  }

  [[nodiscard]] bool is_host(Id id) const { return nodes_[id].kind == Kind::kHost; }
  [[nodiscard]] std::size_t part_of(const Cable& cable) const {
    return nodes_[is_host(cable.one) ? cable.other : cable.one].part;
  }

  /// Numbers the parts of the fabric, in the order of their first switches. Returns how many there are.
  std::size_t find_parts() {
    boost::disjoint_sets_with_storage<> sets(nodes_.size());
    for (const Cable& cable : cables_) {
      if (!is_host(cable.one) && !is_host(cable.other)) sets.union_set(cable.one, cable.other);
    }
    std::map<Id, std::size_t> numbers;
    for (const Id id : switches_)
      nodes_[id].part = numbers.try_emplace(sets.find_set(id), numbers.size()).first->second;
    return numbers.size();
  }

  /// Parts are planes if they are cabled alike, switch by switch in the order of the list.
  std::size_t count_planes() {
    const std::size_t parts = find_parts();
    if (parts == 1 || parts > kMostPlanes) return 1;
    std::vector<std::size_t> sizes(parts);
    std::map<Id, std::size_t> place;
    for (const Id id : switches_) place[id] = nodes_.size() + sizes[nodes_[id].part]++;
    std::vector<std::multiset<std::tuple<std::size_t, std::size_t, std::int64_t, Time, double>>> shapes(
        parts);
    for (const Cable& cable : cables_) {
      const std::size_t one = is_host(cable.one) ? cable.one : place[cable.one];
      const std::size_t other = is_host(cable.other) ? cable.other : place[cable.other];
      shapes[part_of(cable)].emplace(std::min(one, other), std::max(one, other), cable.rate.in_bps(),
                                     cable.delay, cable.loss);
    }
    return std::ranges::count(shapes, shapes.front()) == std::ssize(shapes) ? parts : 1;
  }

  /// A host has one link in a plane. Of several to one part, hosts take turns at which they keep, and that
  /// gets the rate of all. So neither a host nor a switch loses capacity.
  void keep_one_link(std::size_t turn, const Ns3Node& host, std::vector<bool>& is_kept) {
    std::vector<std::size_t> own;
    std::ranges::copy_if(host.links, std::back_inserter(own),
                         [&](std::size_t link) { return is_kept[link]; });
    const std::size_t part = part_of(cables_[own.front()]);
    for (const std::size_t link : own) is_kept[link] = false;
    draft_.skipped("links of a host to a fabric that its first link does not reach", {},
                   static_cast<std::int64_t>(
                       std::erase_if(own, [&](std::size_t link) { return part_of(cables_[link]) != part; })));
    std::int64_t bps = 0;
    for (const std::size_t link : own)
      bps = std::min(bps + cables_[link].rate.in_bps(), kFastestLink.in_bps());
    // By the bits of its number, since neighbours and hosts on one rail should both alternate.
    const std::size_t kept = own[static_cast<std::size_t>(std::popcount(turn)) % own.size()];
    is_kept[kept] = true;
    cables_[kept].rate = Rate::bps(bps);
    draft_.skipped("further links of hosts, each of which keeps one with the rate of all", {},
                   std::ssize(own) - 1);
  }

  HpccNetwork build(std::size_t planes) {
    HpccNetwork network{Topology(static_cast<HostId>(hosts_.size())), std::vector(nodes_.size(), kNoHost),
                        cables_[nodes_[hosts_.front()].links.front()].rate};
    std::vector<bool> is_kept;
    is_kept.reserve(cables_.size());
    for (const Cable& cable : cables_) is_kept.push_back(planes == 1 || part_of(cable) == 0);
    for (HostId host = 0; host < hosts_.size(); ++host) {
      network.node_of_id[hosts_[host]] = host;
      keep_one_link(host, nodes_[hosts_[host]], is_kept);
    }
    for (const Id id : switches_) {
      if (planes == 1 || nodes_[id].part == 0)
        network.node_of_id[id] = network.topology.add_switch(fmt::format("switch{}", id));
    }
    for (std::size_t link = 0; link < cables_.size(); ++link) {
      const Cable& cable = cables_[link];
      if (is_kept[link])
        network.topology.connect(network.node_of_id[cable.one], network.node_of_id[cable.other], cable);
    }
    return network;
  }

  WordFile file_;
  ScenarioDraft& draft_;
  double usual_loss_;
  std::vector<Ns3Node> nodes_;
  std::vector<Id> hosts_;
  std::vector<Id> switches_;
  std::vector<Cable> cables_;
  std::size_t gpus_ = 1;
  std::int64_t nvlinks_ = 0;
  Time nvlink_delay_{};
};

}  // namespace

HpccNetwork HpccNetwork::read(const std::string& path, double usual_loss, ScenarioDraft& draft) {
  return Ns3TopologyReader(path, usual_loss, draft).read();
}

}  // namespace sluice

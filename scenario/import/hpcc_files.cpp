#include "scenario/import/hpcc_files.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "core/error.hpp"
#include "core/value.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

/// A number and its unit, with no gap.
double read_quantity(WordFile& file, std::string_view what, Units units, double least, double most) {
  const std::string text = file.word(what);
  double value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  for (const auto& [unit, scale] : units) {
    if (error != std::errc{} || unit != rest) continue;
    if (value * scale >= least && value * scale <= most) return value * scale;
    file.fail(fmt::format("{} is beyond what Sluice takes for {}", text, what));
  }
  file.fail(
      fmt::format("expected {} with its unit, but found {}", what, Value{text.substr(0, 40)}.literal()));
}

Rate read_rate(WordFile& file, std::string_view what, Rate least) {
  constexpr double kKi = 1024;
  const Units units{{"bps", 1},
                    {"b/s", 1},
                    {"kbps", 1e3},
                    {"kb/s", 1e3},
                    {"Kbps", 1e3},
                    {"Kb/s", 1e3},
                    {"Mbps", 1e6},
                    {"Mb/s", 1e6},
                    {"Gbps", 1e9},
                    {"Gb/s", 1e9},
                    {"Bps", 8},
                    {"B/s", 8},
                    {"kBps", 8e3},
                    {"kB/s", 8e3},
                    {"KBps", 8e3},
                    {"KB/s", 8e3},
                    {"MBps", 8e6},
                    {"MB/s", 8e6},
                    {"GBps", 8e9},
                    {"GB/s", 8e9},
                    {"Kib/s", kKi},
                    {"Mib/s", kKi * kKi},
                    {"Gib/s", kKi * kKi * kKi},
                    {"KiB/s", 8 * kKi},
                    {"MiB/s", 8 * kKi * kKi},
                    {"GiB/s", 8 * kKi * kKi * kKi}};
  return Rate::bps(
      std::llround(read_quantity(file, what, units, least.as_double(), kFastestLink.as_double())));
}

Time read_delay(WordFile& file) {
  return Time{std::llround(
      read_quantity(file, "a link's delay",
                    {{"s", 1e12}, {"ms", 1e9}, {"us", 1e6}, {"ns", 1e3}, {"ps", 1}, {"fs", 1e-3}}, 0, 1e12))};
}

bool looks_like_key(std::string_view word) {
  return word.size() > 3 && std::isupper(static_cast<unsigned char>(word[0])) != 0 &&
         word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
}

}  // namespace

HpccConfig::HpccConfig(const std::string& path) : file_(path, false) {
  const std::set<std::string> rates{"RATE_AI", "RATE_HAI", "MIN_RATE", "DCTCP_RATE_AI", "DATA_RATE"};
  while (!file_.at_end()) {
    const std::string key = file_.word("a key");
    Given given{file_.line()};
    // config_doc.txt has remarks in braces, and names keys in them.
    if (key.starts_with('{')) {
      for (std::string word = key; word.find('}') == std::string::npos && file_.line_goes_on();)
        word = file_.word("a remark");
      continue;
    }
    if (!looks_like_key(key)) {
      strangers_.insert(key.substr(0, 40));
      continue;
    }
    const std::string what = "a value for " + key;
    if (key.ends_with("_FILE") || key == "LINK_DELAY") {
      given.text = file_.word(what);
    } else if (rates.contains(key)) {
      given.rate = read_rate(file_, what, Rate::bps(1));
    } else {
      const std::int64_t scalars = key == "LINK_DOWN" ? 3 : 1;
      for (std::int64_t left = key.ends_with("_MAP") ? 2 * file_.integer("the size of " + key, 0, 1000)
                                                     : scalars;
           left > 0; --left)
        given.numbers.push_back(file_.number(what, 0, 1e18));
    }
    values_[key] = given;
  }
}

const HpccConfig::Given* HpccConfig::use(const std::string& key) {
  const auto found = values_.find(key);
  if (found == values_.end()) return nullptr;
  found->second.is_used = true;
  return &found->second;
}

std::vector<double> HpccConfig::numbers(const std::string& key) {
  return has(key) ? use(key)->numbers : std::vector<double>{};
}
double HpccConfig::number(const std::string& key, double otherwise) {
  return has(key) ? use(key)->numbers.at(0) : otherwise;
}
std::optional<Rate> HpccConfig::rate(const std::string& key) {
  return has(key) ? use(key)->rate : std::nullopt;
}

std::string HpccConfig::path(const std::string& key) {
  namespace fs = std::filesystem;
  if (!has(key))
    throw InputError(fmt::format("{}: there is no {}; is this a config.txt?", file_.path(), key));
  const std::string name = use(key)->text;
  // The simulator runs in its own folder, and ConWeave keeps a run's config three below that.
  constexpr int kMostFoldersUp = 4;
  fs::path folder = fs::path(file_.path()).parent_path();
  std::error_code ignored;
  for (int up = 0; up < kMostFoldersUp; ++up, folder /= "..") {
    if (fs::exists(folder / name, ignored)) return (folder / name).string();
  }
  if (fs::exists(name, ignored)) return fs::path(name).string();
  fail(key, fmt::format("cannot find {} from the config's folder, from those above it, or from here",
                        Value{name}.literal()));
}

std::set<std::string> HpccConfig::unused() const {
  std::set<std::string> keys = strangers_;
  for (const auto& [key, given] : values_) {
    if (!given.is_used) keys.insert(key);
  }
  return keys;
}

void HpccConfig::fail(const std::string& key, const std::string& problem) const {
  file_.fail_at(has(key) ? values_.at(key).line : 1, key + ": " + problem);
}

HpccNetwork read_hpcc_topology(const std::string& path, double usual_loss, ScenarioDraft& draft) {
  WordFile file(path, false);
  const std::int64_t nodes = file.integer("the number of nodes", 3, kMostHosts);
  const std::int64_t switches =
      file.integer("the number of switches", 1, std::min<std::int64_t>(nodes - 2, Topology::kMostSwitches));
  const std::int64_t links = file.integer("the number of links", 1, Topology::kMostLinks);
  const auto read_id = [&](std::string_view what) {
    return static_cast<std::size_t>(file.integer(what, 0, nodes - 1));
  };

  HpccNetwork network{Topology(static_cast<HostId>(nodes - switches)),
                      std::vector(static_cast<std::size_t>(nodes), kNoHost)};
  Topology& topology = network.topology;
  for (std::int64_t count = 0; count < switches; ++count) {
    const std::size_t id = read_id("a switch's id");
    if (network.node_of_id[id] != kNoHost) file.fail(fmt::format("switch {} is listed twice", id));
    network.node_of_id[id] = topology.add_switch(fmt::format("switch{}", id));
  }
  HostId hosts = 0;
  for (std::size_t id = 0; id < network.node_of_id.size(); ++id) {
    if (network.node_of_id[id] != kNoHost) continue;
    if (id != hosts)
      draft.note("node ids: hosts are numbered from 0 in the order of their ids, leaving out the switches'");
    network.node_of_id[id] = hosts++;
  }

  for (std::int64_t count = 0; count < links; ++count) {
    const NodeId one = network.node_of_id[read_id("a link's first node")];
    const NodeId other = network.node_of_id[read_id("a link's second node")];
    LinkProperties link{read_rate(file, "a link's rate", kSlowestLink), read_delay(file),
                        file.number("a link's loss", 0, 1)};
    if (link.loss == 0) link.loss = usual_loss;
    if (link.delay < 1ns) draft.note("link delays below 1ns, which become 1ns");
    link.delay = std::max<Time>(link.delay, 1ns);
    if (one == other || topology.is_host(std::max(one, other)))
      file.fail("a link needs a switch at one end, and another node at the other");
    if (topology.is_host(std::min(one, other)) && topology.port_count(std::min(one, other)) > 0) {
      draft.note("hosts with several links: each keeps only its first");
    } else {
      topology.connect(one, other, link);
    }
  }
  for (std::size_t id = 0; id < network.node_of_id.size(); ++id) {
    const NodeId node = network.node_of_id[id];
    if (topology.is_host(node) && topology.port_count(node) == 0)
      file.fail_at(1, fmt::format("node {} is a host, and none of the {} links reaches it", id, links));
  }
  return network;
}

HpccFlows read_hpcc_flows(const std::string& path, const HpccNetwork& network, ScenarioDraft& draft) {
  WordFile file(path, false);
  const std::int64_t count = file.integer("the number of flows", 1, 1 << 24);
  // traffic_gen.py writes the count over a longer estimate, which can leave digits behind it.
  if (file.words_on_next_line() == 1 && file.line_goes_on()) file.word("");
  const bool has_ports = file.words_on_next_line() != 5;  // ConWeave's rows lack them
  const auto read_host = [&](std::string_view what) {
    const std::int64_t id = file.integer(what, 0, std::ssize(network.node_of_id) - 1);
    const NodeId node = network.node_of_id[static_cast<std::size_t>(id)];
    if (!network.topology.is_host(node))
      file.fail(fmt::format("node {} is a switch, and cannot be {}", id, what));
    return node;
  };

  HpccFlows result{{}, 0, kHpccEpoch};
  for (std::int64_t index = 0; index < count; ++index) {
    const HostId from = read_host("a flow's source");
    const HostId to = read_host("a flow's destination");
    if (from == to) file.fail("a flow's source is also its destination");
    const auto priority = static_cast<int>(file.integer("a flow's priority", 0, 7));
    if (index == 0) result.priority = priority;
    if (priority != result.priority)
      draft.note(fmt::format("the flows' priorities: all have the first one's, {}", result.priority));
    if (has_ports) file.integer("a flow's destination port", 0, 65535);
    const Bytes size = file.integer("a flow's size", 0, kTiB);
    const Time start = std::llround(file.number("a flow's start in seconds", 0, 3600) * 1e9) * 1ns;
    if (start < kHpccEpoch) result.epoch = {};
    result.flows.push_back({from, to, size, start});
  }
  for (ScenarioDraft::Flow& flow : result.flows) flow.start -= result.epoch;
  return result;
}

}  // namespace sluice

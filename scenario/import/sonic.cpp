// A switch of Sluice's treats all its ports alike, so it takes the settings of the commonest kind of port.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/config_db.hpp"
#include "scenario/import/scenario_draft.hpp"
#include "switch/policy/switch_settings.hpp"
#include "traffic-gen/setup/nic_settings.hpp"

namespace sluice {
namespace {

ConfigDb::UsedFields used_sonic_fields() {
  const std::set<std::string> watchdog{"action", "detection_time", "restoration_time"};
  return {
      {"PORT", {"speed", "mtu"}},
      {"CABLE_LENGTH", {}},
      {"PORT_QOS_MAP",
       {"pfc_enable", "dscp_to_tc_map", "tc_to_queue_map", "tc_to_pg_map", "pfc_to_queue_map"}},
      {"DSCP_TO_TC_MAP", {}},
      {"TC_TO_QUEUE_MAP", {}},
      {"TC_TO_PRIORITY_GROUP_MAP", {}},
      {"MAP_PFC_PRIORITY_TO_QUEUE", {}},
      {"BUFFER_PG", {"profile"}},
      {"BUFFER_QUEUE", {"profile"}},
      {"BUFFER_PROFILE", {"pool", "size", "xoff", "xon_offset", "dynamic_th"}},
      {"BUFFER_POOL", {"size"}},
      {ConfigDb::kLookup, {"size", "xoff", "xon_offset", "dynamic_th"}},
      {"QUEUE", {"scheduler", "wred_profile"}},
      {"SCHEDULER", {"type", "weight", "cir", "pir", "meter_type"}},
      {"WRED_PROFILE",
       {"ecn", "wred_green_enable", "green_min_threshold", "green_max_threshold", "green_drop_probability"}},
      {"PFC_WD", watchdog},
      {"PFC_WD_TABLE", watchdog}};
}

class SonicImporter {
 public:
  SonicImporter(const ConfigDb& db, ScenarioDraft& draft) : db_(db), draft_(draft) {}

  void run() && {
    choose_port();
    note_dangling_references();
    read_priorities();
    read_maps();
    read_buffers();
    read_ecn();
    read_schedulers();
    read_watchdog();
    db_.report_all_but(used_sonic_fields(), draft_);
    draft_.add_job("incast", "flows",
                   fmt::format("from = \"1-{}\"\npriority = {}\n", std::min<std::size_t>(port_count_ - 1, 8),
                               priority_));
  }

 private:
  using Fields = ConfigDb::Fields;

  static std::string text(const Fields* fields, const std::string& name) {
    return fields != nullptr && fields->contains(name) ? fields->at(name) : "";
  }

  std::optional<std::int64_t> number(const Fields* fields, const std::string& name, std::int64_t least = 0,
                                     std::int64_t most = kTiB) const {
    if (text(fields, name).empty()) return std::nullopt;
    const std::optional<std::int64_t> value = integer_in(trim(text(fields, name)));
    if (value >= least && value <= most) return value;
    throw InputError(fmt::format("in {}, {} is {}; expected a whole number from {} to {}",
                                 db_.name_of(fields), excerpt(name), excerpt(text(fields, name)), least,
                                 most));
  }

  const Fields* follow(const Fields* from, const std::string& field, const std::string& table) const {
    return text(from, field).empty() ? nullptr : db_.find(table, text(from, field));
  }

  void assume(const std::string& table, const std::string& assumption) {
    draft_.note(fmt::format("{}, so {}",
                            db_.table(table).empty()
                                ? "there is no table " + table
                                : fmt::format("{} has nothing usable for {}", table, port_),
                            assumption));
  }

  [[nodiscard]] std::string cable_of(const std::string& port) const {
    for (const auto& entry : db_.table("CABLE_LENGTH")) {
      if (entry.second.contains(port)) return lower_case(entry.second.at(port));
    }
    return "";
  }

  [[nodiscard]] std::string pfc_of(const std::string& port) const {
    return text(db_.entry_of("PORT_QOS_MAP", port), "pfc_enable");
  }

  [[nodiscard]] std::string describe(const std::string& port) const {
    std::string words = pfc_of(port).empty() ? "no PFC" : "PFC on " + pfc_of(port);
    if (const std::string speed = text(db_.find("PORT", port), "speed"); !speed.empty())
      words += ", " + speed + " Mb/s";
    if (!cable_of(port).empty()) words += ", " + cable_of(port);
    const Fields* const profile = least_profile(port, indices_in(pfc_of(port)));
    return profile != nullptr ? fmt::format("{}, xoff {}", words, number(profile, "xoff").value_or(0))
                              : words;
  }

  [[nodiscard]] std::vector<Fields> settings_of(const std::string& port) const {
    std::vector<Fields> all;
    if (const Fields* const qos = db_.entry_of("PORT_QOS_MAP", port)) all.push_back(*qos);
    for (const char* const table : {"BUFFER_PG", "QUEUE"}) {
      for (const auto& entry : db_.of_port(table, port)) all.push_back(*entry.second);
    }
    return all;
  }

  /// Of those groups' profiles, the one with the least headroom.
  [[nodiscard]] const Fields* least_profile(const std::string& port, const std::vector<int>& groups) const {
    const Fields* least = nullptr;
    auto entries = db_.of_port("BUFFER_PG", port);
    for (const int group : groups) {
      const Fields* const profile = follow(entries[group], "profile", "BUFFER_PROFILE");
      if (profile != nullptr && (least == nullptr || number(profile, "xoff") < number(least, "xoff")))
        least = profile;
    }
    return least;
  }

  void choose_port() {
    std::set<std::string> ports;
    for (const char* const table : {"PORT", "PORT_QOS_MAP"}) {
      for (const auto& entry : db_.table(table)) {
        std::vector<std::string_view> names;
        split_words(entry.first, ", ", names);
        ports.insert(names.begin(), names.end());
      }
    }
    ports.erase("global");
    if (ports.empty())
      throw InputError("there is neither a PORT nor a PORT_QOS_MAP table; give the switch's config_db.json");
    if (ports.size() > 4096) throw InputError("it has more than 4096 ports, which is the most possible");
    // By whether it has PFC, its description, and all else that is taken from it.
    std::map<std::tuple<bool, std::string, std::vector<Fields>>, std::vector<std::string>> kinds;
    for (const std::string& port : ports)
      kinds[{!pfc_of(port).empty(), describe(port), settings_of(port)}].push_back(port);
    const auto usual = std::ranges::max_element(
        kinds, {}, [](const auto& kind) { return std::pair(std::get<0>(kind.first), kind.second.size()); });
    draft_.imported("ports", std::ssize(ports));
    port_ = usual->second.front();
    port_count_ = std::max<std::size_t>(ports.size(), 2);
    for (const auto& [kind, members] : kinds) {
      if (kind == usual->first) continue;
      const std::string own =
          std::get<1>(kind) != describe(port_) ? std::get<1>(kind) : "other maps or profiles";
      draft_.not_carried_over(fmt::format("{} port{} such as {} ({}) taken to be like {} ({})",
                                          members.size(), members.size() == 1 ? "" : "s", members.front(),
                                          own, port_, describe(port_)));
    }
    read_link();
  }

  void read_link() {
    const auto megabits = number(db_.find("PORT", port_), "speed", 1, kFastestLink.in_bps() / 1'000'000);
    if (!megabits) assume("PORT", "the ports run at 100Gbps");
    std::string cable = cable_of(port_);
    if (cable.ends_with('m')) cable.pop_back();
    const std::optional<double> metres = number_in(cable);
    const bool has_cable = metres >= 0.0 && metres <= 1e6;
    if (!has_cable) assume("CABLE_LENGTH", "the cables are 5m long");
    constexpr double kNanosecondsPerMetre = 1 / 0.198;  // as SONiC reckons
    loop_ = {Rate::mbps(megabits.value_or(100'000)),
             2 * later(std::llround((has_cable ? metres.value() : 5) * kNanosecondsPerMetre) * 1ns, 1ns)};
    draft_.set_text("topology", "kind", "star");
    draft_.set("topology", "hosts", std::to_string(port_count_));
    draft_.set("topology", "host_rate", loop_.rate);
    draft_.set("topology", "delay", loop_.round_trip / 2);
    // As a NIC chooses it: the largest that fits with its headers.
    constexpr Bytes kHeaders = 104;
    const Bytes mtu = number(db_.find("PORT", port_), "mtu", 256 + kHeaders).value_or(kTiB);
    while (nic_.mtu + kHeaders > mtu) nic_.mtu /= 2;
    if (nic_.mtu != NicSettings{}.mtu) draft_.set("nic", "mtu", std::to_string(nic_.mtu));
  }

  void note_dangling_references() {
    const std::array<std::array<const char*, 3>, 9> references{
        {{"PORT_QOS_MAP", "dscp_to_tc_map", "DSCP_TO_TC_MAP"},
         {"PORT_QOS_MAP", "tc_to_queue_map", "TC_TO_QUEUE_MAP"},
         {"PORT_QOS_MAP", "tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP"},
         {"PORT_QOS_MAP", "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE"},
         {"BUFFER_PG", "profile", "BUFFER_PROFILE"},
         {"BUFFER_QUEUE", "profile", "BUFFER_PROFILE"},
         {"BUFFER_PROFILE", "pool", "BUFFER_POOL"},
         {"QUEUE", "scheduler", "SCHEDULER"},
         {"QUEUE", "wred_profile", "WRED_PROFILE"}}};
    for (const auto& [from, field, to] : references) {
      std::set<std::string> told{"", "NULL"};
      for (const auto& [key, fields] : db_.table(from)) {
        if (follow(&fields, field, to) == nullptr && told.insert(text(&fields, field)).second)
          draft_.not_carried_over(fmt::format("{} {} refers to {}, which is not in {}", from, excerpt(key),
                                              excerpt(text(&fields, field)), to));
      }
    }
  }

  void read_priorities() {
    const Fields* const qos = db_.entry_of("PORT_QOS_MAP", port_);
    if (qos == nullptr) assume("PORT_QOS_MAP", "priorities 3 and 4 are lossless, as in SONiC's template");
    lossless_ = qos == nullptr ? std::vector{3, 4} : indices_in(text(qos, "pfc_enable"));
    if (std::ranges::any_of(lossless_, [](int each) { return each > kPriorityKind.max; }))
      throw InputError("pfc_enable: priorities are 0 to 7");
    if (lossless_.empty()) {
      prefer_queue_that_marks();
      return draft_.set_text("switch", "flow_control", "none");
    }
    draft_.set("switch", "lossless", fmt::format("[{}]", fmt::join(lossless_, ", ")));
    for (const int each : lossless_) {
      const auto queue =
          number(follow(qos, "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE"), std::to_string(each));
      if (queue && queue != each)
        draft_.not_carried_over(
            fmt::format("a pause of priority {0} stops queue {1}; here it stops queue {0}", each, *queue));
    }
    if (std::ranges::count(lossless_, priority_) == 0) priority_ = lossless_.front();
  }

  void prefer_queue_that_marks() {
    std::vector<int> marking;
    for (const auto& [queue, entry] : db_.of_port("QUEUE", port_)) {
      if (queue <= kPriorityKind.max && follow(entry, "wred_profile", "WRED_PROFILE") != nullptr)
        marking.push_back(queue);
    }
    if (!marking.empty() && std::ranges::count(marking, priority_) == 0) priority_ = marking.front();
  }

  /// A frame's one priority here is its queue there.
  void read_maps() {
    const Fields* const qos = db_.entry_of("PORT_QOS_MAP", port_);
    const Fields* classes = follow(qos, "dscp_to_tc_map", "DSCP_TO_TC_MAP");
    if (classes == nullptr)
      classes = follow(db_.find("PORT_QOS_MAP", "global"), "dscp_to_tc_map", "DSCP_TO_TC_MAP");
    if (classes == nullptr && !text(qos, "dot1p_to_tc_map").empty()) {
      draft_.assume(
          "a priority is the VLAN tag's, since the port has only a dot1p_to_tc_map; the NICs add a tag");
      draft_.set("nic", "vlan", "0");
      return draft_.set_text("switch", "trust", "pcp");
    }
    if (classes == nullptr) return assume("DSCP_TO_TC_MAP", "a priority is the DSCP divided by 8");
    const Fields* const queues = follow(qos, "tc_to_queue_map", "TC_TO_QUEUE_MAP");
    if (queues == nullptr) assume("TC_TO_QUEUE_MAP", "each traffic class has the queue of its number");
    const Fields* const groups = follow(qos, "tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP");
    std::vector<std::int64_t> queue_of;
    std::string map = "[";
    for (int dscp = 0; dscp < 64; ++dscp) {
      const std::int64_t traffic_class = number(classes, std::to_string(dscp), 0, 63).value_or(0);
      const std::int64_t queue = number(queues, std::to_string(traffic_class), 0, 63).value_or(traffic_class);
      const std::int64_t group = number(groups, std::to_string(traffic_class), 0, 63).value_or(queue);
      if (queue > kPriorityKind.max)
        draft_.not_carried_over(
            fmt::format("queue {} is beyond Sluice's eight, so its frames take queue 0", queue));
      if (group != queue && std::ranges::count(lossless_, group) + std::ranges::count(lossless_, queue) > 0)
        draft_.not_carried_over(fmt::format("class {} has queue {} but priority group {}; here both are {}",
                                            traffic_class, queue, group, queue));
      queue_of.push_back(queue > kPriorityKind.max ? 0 : queue);
      map += fmt::format("{}[{}, {}],", dscp % 8 == 0 ? "\n  " : " ", dscp, queue_of.back());
    }
    draft_.set("switch", "dscp_map", map + "\n]");
    mark_as_the_switch_expects(queue_of);
  }

  void mark_as_the_switch_expects(const std::vector<std::int64_t>& queue_of) {
    const NicSettings usual;
    const unsigned usual_dscp = usual.dscp_for(static_cast<Priority>(priority_));
    const auto fitting = std::ranges::find(queue_of, priority_);
    if (queue_of[usual_dscp] != priority_ && fitting != queue_of.end()) {
      draft_.set("nic", "dscp", std::to_string(fitting - queue_of.begin()));
      draft_.note(
          fmt::format("the switch puts RoCE's usual DSCP {} in queue {}, so the NICs send with DSCP {}",
                      usual_dscp, queue_of[usual_dscp], fitting - queue_of.begin()));
    }
    draft_.set("nic", "cnp_priority", std::to_string(queue_of[static_cast<std::size_t>(usual.cnp_dscp)]));
  }

  [[nodiscard]] const Fields* lossless_profile() const {
    const Fields* const own = least_profile(port_, lossless_);
    return own != nullptr ? own
                          : db_.find(ConfigDb::kLookup,
                                     fmt::format("{}|{}", loop_.rate.in_bps() / 1'000'000, cable_of(port_)));
  }

  /// SONiC's pool is what is left to share, and its `xoff` is the size of the headroom.
  void read_buffers() {
    const Fields* const profile = lossless_profile();
    if (profile == nullptr && !lossless_.empty())
      assume("BUFFER_PG", "headroom, reserve and alpha are Sluice's defaults");
    const std::optional<Bytes> headroom =
        profile != nullptr ? std::optional(number(profile, "xoff").value_or(0)) : std::nullopt;
    if (headroom == 0)
      draft_.not_carried_over(db_.name_of(profile) +
                              " is for a lossless priority but has no xoff, so there is no headroom");
    // With a shared headroom pool, the size leaves the headroom out.
    const std::optional<Bytes> size = number(profile, "size");
    const Bytes reserved =
        size ? *size - (size >= headroom ? headroom.value_or(0) : 0) : BufferSettings{}.reserved;
    if (size && size < headroom)
      draft_.not_carried_over("the ports share a headroom pool; here each has all of its xoff");
    if (headroom) draft_.set_size("switch", "headroom", *headroom);
    if (size) draft_.set_size("switch", "reserved", reserved);
    if (const auto offset = number(profile, "xon_offset")) draft_.set_size("switch", "xon_offset", *offset);
    if (profile != nullptr) set_alpha("alpha", profile);
    if (text(follow(profile, "pool", "BUFFER_POOL"), "mode") == "static")
      draft_.not_carried_over("a static pool: thresholds here are dynamic");
    for (const auto& [queue, entry] : db_.of_port("BUFFER_QUEUE", port_)) {
      const Fields* const lossy = follow(entry, "profile", "BUFFER_PROFILE");
      if (lossy == nullptr || std::ranges::count(lossless_, queue) > 0) continue;
      set_alpha("lossy_alpha", lossy);
      draft_.not_carried_over(
          "lossy queues have no pool or reserve of their own: they share the lossless pool");
      break;
    }
    const Fields* pool = follow(profile, "pool", "BUFFER_POOL");
    if (pool == nullptr) pool = db_.find("BUFFER_POOL", "ingress_lossless_pool");
    const std::optional<Bytes> shared = number(pool, "size");
    if (!shared) assume("BUFFER_POOL", "the ports share " + format_size(BufferSettings{}.size));
    const Bytes each = reserved + headroom.value_or(headroom_needed(loop_, nic_.largest_frame()));
    draft_.set_size(
        "switch", "buffer",
        shared.value_or(BufferSettings{}.size) + static_cast<Bytes>(port_count_ * lossless_.size()) * each);
  }

  void set_alpha(const char* key, const Fields* profile) {
    const std::optional<std::int64_t> power = number(profile, "dynamic_th", -10, 10);
    if (!power)
      return draft_.not_carried_over(
          fmt::format("a profile has no dynamic_th, so {} is Sluice's default", key));
    draft_.set("switch", key, Value{std::ldexp(1.0, static_cast<int>(*power))}.literal());
  }

  void read_ecn() {
    auto queues = db_.of_port("QUEUE", port_);
    const Fields* const profile = follow(queues[priority_], "wred_profile", "WRED_PROFILE");
    const auto kmin = number(profile, "green_min_threshold");
    const auto kmax = number(profile, "green_max_threshold");
    const std::string colours = text(profile, "ecn");
    if (!kmin || !kmax || (colours != "ecn_all" && colours.find("green") == std::string::npos)) {
      assume(queues[priority_] == nullptr ? "QUEUE" : "WRED_PROFILE", "ECN is off");
      return draft_.set("switch", "ecn.enabled", "false");
    }
    if (const std::string enabled = lower_case(text(profile, "wred_green_enable")); enabled != "true") {
      draft_.note(
          fmt::format("in {}, wred_green_enable is {}, so ECN is off", db_.name_of(profile),
                      enabled.empty() ? "missing, which the switch takes for false" : excerpt(enabled)));
      return draft_.set("switch", "ecn.enabled", "false");
    }
    draft_.set_size("switch", "ecn.kmin", *kmin);
    draft_.set_size("switch", "ecn.kmax", *kmax);
    draft_.set_text("switch", "ecn.pmax",
                    fmt::format("{}%", number(profile, "green_drop_probability", 0, 100).value_or(100)));
    for (const auto& [queue, entry] : queues) {
      const Fields* const other = follow(entry, "wred_profile", "WRED_PROFILE");
      if (other == nullptr || *other != *profile)
        draft_.not_carried_over(fmt::format("every queue marks as queue {} does", priority_));
    }
  }

  void read_schedulers() {
    std::vector<int> strict;
    std::vector<std::int64_t> weights(kPriorities);
    std::map<std::string, std::vector<std::string>> rates;
    auto queues = db_.of_port("QUEUE", port_);
    for (Priority queue = 0; queue < kPriorities; ++queue) {
      const Fields* const scheduler = follow(queues[static_cast<int>(queue)], "scheduler", "SCHEDULER");
      if (scheduler == nullptr)
        assume(queues.at(static_cast<int>(queue)) == nullptr ? "QUEUE" : "SCHEDULER",
               db_.table("SCHEDULER").empty() || db_.table("QUEUE").empty()
                   ? "every weight is 1"
                   : fmt::format("the weight of queue {} is 1", queue));
      if (text(scheduler, "type") == "STRICT") strict.push_back(static_cast<int>(queue));
      if (text(scheduler, "type") == "WRR")
        draft_.not_carried_over("WRR counts packets; here its weights count bytes");
      weights[queue] = std::max<std::int64_t>(number(scheduler, "weight", 0, 1000).value_or(1), 1);
      for (const auto& [field, key] : {std::pair("cir", "min_rates"), std::pair("pir", "max_rates")}) {
        const std::int64_t bytes = number(scheduler, field).value_or(0);
        if (bytes > 0 && text(scheduler, "meter_type") == "packets")
          draft_.not_carried_over("rates in packets a second are left out");
        else if (bytes > 0)
          rates[key].push_back(
              fmt::format(R"([{}, "{}"])", queue, format_rate(std::max(Rate::bps(8 * bytes), kSlowestLink))));
      }
    }
    draft_.set("switch", "strict", fmt::format("[{}]", fmt::join(strict, ", ")));
    draft_.set("switch", "weights", fmt::format("[{}]", fmt::join(weights, ", ")));
    for (const auto& [key, list] : rates)
      draft_.set("switch", key, fmt::format("[{}]", fmt::join(list, ", ")));
  }

  void read_watchdog() {
    const Fields* entry = db_.entry_of("PFC_WD", port_);
    if (entry == nullptr) entry = db_.entry_of("PFC_WD_TABLE", port_);
    if (entry == nullptr) return assume("PFC_WD", "the watchdog is off");
    draft_.set_text("switch", "watchdog.action",
                    text(entry, "action").empty() ? "drop" : text(entry, "action"));
    for (const auto& [field, key] : {std::pair("detection_time", "watchdog.detect"),
                                     std::pair("restoration_time", "watchdog.restore")}) {
      if (const auto milliseconds = number(entry, field, 1, 60'000))
        draft_.set("switch", key, *milliseconds * 1ms);
    }
  }

  const ConfigDb& db_;
  ScenarioDraft& draft_;
  std::string port_;
  std::size_t port_count_ = 0;
  PauseLoop loop_{kSlowestLink, {}};
  NicSettings nic_;
  std::vector<int> lossless_;
  int priority_ = 3;
};

}  // namespace

Import import_sonic(const std::vector<std::string>& paths) {
  if (paths.empty()) throw InputError("expected sluice import sonic CONFIG_DB...");
  ScenarioDraft draft;
  ConfigDb db;
  for (const std::string& path : paths) db.read(path, draft);
  std::string source = fmt::format("{}", fmt::join(paths, ", "));
  placing_errors([&] { return source; }, [&] { SonicImporter(db, draft).run(); });
  return draft.finish(source);
}

}  // namespace sluice

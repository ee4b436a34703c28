// SONiC's config_db.json, by its YANG models: table, key, field, and every value is text.
#include <nlohmann/json.hpp>

#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

class SonicTables {
 public:
  SonicTables(const ExportRequest& request, Sheet& sheet)
      : sheet_(sheet),
        own_(request, sheet, [](PortId port) { return fmt::format("Ethernet{}", 4 * port); }) {}

  void write() && {
    sheet_.note("the ports' MTU and headroom are for RoCE's frames; larger frames need more of both");
    add_maps();
    add_pools();
    for (const ExportedSwitch::PortKind& kind : own_.kinds) {
      add_profiles(kind);
      for (Priority queue = 0; queue < kPriorities; ++queue) add_scheduler(kind, queue);
      for (const std::string& port : kind.ports) add_port(kind, port);
    }
    sheet_.line("{}", tables_.dump(2));
  }

 private:
  using PortKind = ExportedSwitch::PortKind;

  template <class Type>
  void set(const char* table, const std::string& key, const std::string& field, const Type& value) {
    tables_[table][key][field] = fmt::to_string(value);
  }

  [[nodiscard]] std::string lossless_list() const { return fmt::to_string(fmt::join(own_.lossless, ",")); }

  void add_maps() {
    for (Priority priority = 0; priority < kPriorities; ++priority) {
      const std::string own = std::to_string(priority);
      if (own_.trusts_dscp()) {
        for (const unsigned dscp : own_.dscps_of[priority])
          set("DSCP_TO_TC_MAP", "sluice", std::to_string(dscp), priority);
      } else {
        set("DOT1P_TO_TC_MAP", "sluice", own, priority);
      }
      set("TC_TO_QUEUE_MAP", "sluice", own, priority);
      set("MAP_PFC_PRIORITY_TO_QUEUE", "sluice", own, priority);
      set("TC_TO_PRIORITY_GROUP_MAP", "sluice", own, own_.is_lossless(priority) ? priority : lossy_group());
    }
  }

  [[nodiscard]] Priority lossy_group() const {
    return static_cast<Priority>(std::countr_one(own_.plan.lossless));
  }

  /// A frame counts in an ingress pool and in an egress pool. Each is given all that is shared.
  void add_pools() {
    for (const auto& [name, type] :
         {std::pair("ingress_lossless_pool", "ingress"), std::pair("egress_lossy_pool", "egress")}) {
      set("BUFFER_POOL", name, "type", type);
      set("BUFFER_POOL", name, "mode", "dynamic");
      set("BUFFER_POOL", name, "size", own_.plan.shared);
    }
    sheet_.note("the pools have the scenario's size; a chip takes no more than it has");
    set("BUFFER_PROFILE", "sluice_lossy", "pool", "egress_lossy_pool");
    set("BUFFER_PROFILE", "sluice_lossy", "size", 0);
    set("BUFFER_PROFILE", "sluice_lossy", "dynamic_th",
        sheet_.exponent("switch.lossy_alpha", own_.plan.lossy_alpha, -8, 7));
  }

  void add_profiles(const PortKind& kind) {
    if (!own_.lossless.empty()) {
      set("BUFFER_PROFILE", kind.name, "pool", "ingress_lossless_pool");
      set("BUFFER_PROFILE", kind.name, "size", own_.plan.reserved + kind.headroom);
      set("BUFFER_PROFILE", kind.name, "xon", own_.plan.reserved);
      set("BUFFER_PROFILE", kind.name, "xoff", kind.headroom);
      set("BUFFER_PROFILE", kind.name, "xon_offset", own_.plan.xon_offset);
      set("BUFFER_PROFILE", kind.name, "dynamic_th", sheet_.exponent("switch.alpha", own_.plan.alpha, -8, 7));
    }
    if (!kind.ecn) return;
    set("WRED_PROFILE", kind.name, "ecn", "ecn_all");
    for (const std::string colour : {"green", "yellow", "red"}) {
      set("WRED_PROFILE", kind.name, "wred_" + colour + "_enable", "true");
      set("WRED_PROFILE", kind.name, colour + "_min_threshold", kind.ecn->kmin);
      set("WRED_PROFILE", kind.name, colour + "_max_threshold", kind.ecn->kmax);
      set("WRED_PROFILE", kind.name, colour + "_drop_probability",
          sheet_.percent("switch.ecn.pmax", kind.ecn->pmax, kind.ecn->pmax > 0 ? 1 : 0));
    }
  }

  void add_scheduler(const PortKind& kind, Priority queue) {
    const SchedulerSettings& scheduler = own_.settings.scheduler;
    const std::string name = fmt::format("{}.{}", kind.name, queue);
    set("SCHEDULER", name, "type", own_.is_strict(queue) ? "STRICT" : "DWRR");
    if (!own_.is_strict(queue))
      set("SCHEDULER", name, "weight",
          std::ranges::max(scheduler.weights) <= 100 ? scheduler.weights[queue]
                                                     : sheet_.shares(scheduler)[queue]);
    for (const auto& [field, rates] :
         {std::pair("cir", &scheduler.min_rates), std::pair("pir", &scheduler.max_rates)}) {
      for (const ClassRate& rate : *rates) {
        if (rate.priority != queue) continue;
        set("SCHEDULER", name, "meter_type", "bytes");
        set("SCHEDULER", name, field,
            sheet_.rounded("a queue's rate", rate.at(kind.rate).as_double() / 8, "B/s", 1,
                           kFastestLink.in_bps()));
      }
    }
  }

  void add_port(const PortKind& kind, const std::string& port) {
    set("PORT", port, "speed",
        sheet_.rounded("a port's rate", kind.rate.as_double() / 1e6, "Mb/s", 1, kFastestLink.in_bps()));
    set("PORT", port, "mtu", interface_mtu(own_.payload, sheet_));
    set("CABLE_LENGTH", "AZURE", port, fmt::format("{}m", kind.metres));
    for (const char* const map : {own_.trusts_dscp() ? "dscp_to_tc_map" : "dot1p_to_tc_map",
                                  "tc_to_queue_map", "tc_to_pg_map", "pfc_to_queue_map"})
      set("PORT_QOS_MAP", port, map, "sluice");
    if (!own_.lossless.empty()) set("PORT_QOS_MAP", port, "pfc_enable", lossless_list());
    for (Priority queue = 0; queue < kPriorities; ++queue) {
      const std::string key = fmt::format("{}|{}", port, queue);
      set("QUEUE", key, "scheduler", fmt::format("{}.{}", kind.name, queue));
      if (kind.ecn && own_.is_marked(queue)) set("QUEUE", key, "wred_profile", kind.name);
      own_.is_lossless(queue) ? set("BUFFER_PG", key, "profile", kind.name)
                              : set("BUFFER_QUEUE", key, "profile", "sluice_lossy");
    }
    if (own_.has_watchdog()) add_watchdog(port);
  }

  void add_watchdog(const std::string& port) {
    const WatchdogSettings& watchdog = own_.settings.watchdog;
    set("PORT_QOS_MAP", port, "pfcwd_sw_enable", lossless_list());
    set("PFC_WD", "GLOBAL", "POLL_INTERVAL", 100);
    set("PFC_WD", port, "action", own_.watchdog_action());
    set("PFC_WD", port, "detection_time",
        sheet_.rounded("switch.watchdog.detect", to_us(watchdog.detect) / 1e3, "ms", 100, 5000));
    set("PFC_WD", port, "restoration_time",
        sheet_.rounded("switch.watchdog.restore", to_us(watchdog.restore) / 1e3, "ms", 100, 60'000));
  }

  Sheet& sheet_;
  ExportedSwitch own_;
  nlohmann::json tables_;
};

}  // namespace

void write_sonic(const ExportRequest& request, Sheet& sheet) { SonicTables(request, sheet).write(); }

}  // namespace sluice

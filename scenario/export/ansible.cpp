// Variables in YAML, for the user's own templates. Each name ends in its unit, and nothing of the switch is
// rounded.
#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

void write_yaml_scheduler(const SchedulerSettings& scheduler, Sheet& sheet) {
  sheet.line("  strict_priorities: [{}]\n  weights: [{}]", fmt::join(scheduler.strict, ", "),
             fmt::join(scheduler.weights, ", "));
}

void write_yaml_rates(const SchedulerSettings& scheduler, Rate port, std::string_view indent, Sheet& sheet) {
  for (const auto& [key, rates] :
       {std::pair("min", &scheduler.min_rates), std::pair("max", &scheduler.max_rates)}) {
    std::vector<std::string> items;
    for (const ClassRate& rate : *rates)
      items.push_back(fmt::format("{}: {}", rate.priority, rate.at(port).in_bps()));
    sheet.line("{}{}_rates_bps: {{{}}}", indent, key, fmt::join(items, ", "));
  }
}

/// YAML 1.1 takes 1e-05 for text.
std::string yaml_number(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find('e') == std::string::npos ? text : fmt::format("{:.15f}", number);
}

void write_yaml_switch(const ExportRequest& request, Sheet& sheet) {
  const ExportedSwitch own(request, sheet, [](PortId port) { return fmt::format("port{}", port); });
  sheet.line("sluice_switch:\n  name: \"{}\"\n  trust: {}",
             plain_name(request.experiment.topology.name_of(own.node)), own.trusts_dscp() ? "dscp" : "pcp");
  sheet.line("  priority_of_dscp: [{}]", fmt::join(own.settings.classifier().priority_of_dscp, ", "));
  sheet.line("  lossless_priorities: [{}]\n  ecn_queues: [{}]", fmt::join(own.lossless, ", "),
             fmt::join(own.marked, ", "));
  write_yaml_scheduler(own.settings.scheduler, sheet);
  sheet.line("  shared_buffer_bytes: {}\n  reserved_bytes: {}\n  xon_offset_bytes: {}", own.plan.shared,
             own.plan.reserved, own.plan.xon_offset);
  sheet.line("  alpha: {}\n  lossy_alpha: {}", yaml_number(own.plan.alpha),
             yaml_number(own.plan.lossy_alpha));
  sheet.line("  watchdog: {{action: \"{}\", detect_us: {}, restore_us: {}}}", own.watchdog_action(),
             yaml_number(to_us(own.settings.watchdog.detect)),
             yaml_number(to_us(own.settings.watchdog.restore)));
  sheet.line("  port_groups:");
  for (const ExportedSwitch::PortKind& kind : own.kinds) {
    sheet.line("    - ports: [\"{}\"]\n      rate_bps: {}\n      cable_m: {}\n      headroom_bytes: {}",
               fmt::join(kind.ports, "\", \""), kind.rate.in_bps(), kind.metres, kind.headroom);
    sheet.line("      ecn: {}", kind.ecn
                                    ? fmt::format("{{kmin_bytes: {}, kmax_bytes: {}, pmax: {}}}",
                                                  kind.ecn->kmin, kind.ecn->kmax, yaml_number(kind.ecn->pmax))
                                    : "null");
    write_yaml_rates(own.settings.scheduler, kind.rate, "      ", sheet);
  }
}

}  // namespace

void write_ansible(const ExportRequest& request, Sheet& sheet) {
  write_yaml_switch(request, sheet);
  const ExportedNic nic(request, sheet,
                        {"mtu", "vlan", "qps", "timeout", "retry_limit", "cnp_priority", "cnp_dscp",
                         "cnp_interval", "strict", "weights", "min_rates", "max_rates"});
  const NicSettings& settings = nic.profile->settings;
  sheet.line("sluice_nic:\n  name: \"{}\"\n  mtu_bytes: {}",
             plain_name(request.experiment.topology.name_of(nic.host)), settings.mtu);
  sheet.line("  priority: {}\n  dscp: {}\n  tos: {}", nic.priority, nic.dscp, nic.type_of_service());
  sheet.line("  cnp_priority: {}\n  cnp_dscp: {}", settings.cnp_priority, settings.cnp_dscp);
  sheet.line("  vlan: {}\n  qps: {}\n  retry_limit: {}\n  timeout_us: {}",
             settings.vlan ? std::to_string(*settings.vlan) : "null", settings.qps, settings.retry_limit,
             settings.timeout ? yaml_number(to_us(*settings.timeout)) : "null");
  write_yaml_scheduler(*nic.scheduler, sheet);
  write_yaml_rates(*nic.scheduler, nic.rate, "  ", sheet);
  sheet.line("  dcqcn:");
  for (const DcqcnKnob& knob : dcqcn_knobs(nic, sheet)) sheet.line("    {}: {}", knob.name, knob.value);
}

}  // namespace sluice

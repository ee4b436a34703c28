// Cumulus Linux 5, in NVUE's commands.
#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

void write_cumulus_queues(const ExportedSwitch& own, Sheet& sheet) {
  sheet.line("nv set qos mapping default-global trust {}", own.trusts_dscp() ? "l3" : "l2");
  const PerPriority<int> shares = sheet.shares(own.settings.scheduler);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    if (own.trusts_dscp() && !own.dscps_of[priority].empty())
      sheet.line("nv set qos mapping default-global dscp {} switch-priority {}",
                 fmt::join(own.dscps_of[priority], ","), priority);
    sheet.line("nv set qos egress-queue-mapping default-global switch-priority {0} traffic-class {0}",
               priority);
    sheet.line("nv set qos egress-scheduler default-global traffic-class {} mode {}", priority,
               own.is_strict(priority) ? "strict" : "dwrr");
    if (!own.is_strict(priority))
      sheet.line("nv set qos egress-scheduler default-global traffic-class {} bw-percent {}", priority,
                 shares[priority]);
  }
}

void write_cumulus_marking(const ExportedSwitch& own, const ExportedSwitch::PortKind& kind, Sheet& sheet) {
  const std::string start =
      fmt::format("nv set qos congestion-control {} traffic-class {}", kind.name, fmt::join(own.marked, ","));
  if (kind.ecn) {
    sheet.line("{} min-threshold {}", start, kind.ecn->kmin);
    sheet.line("{} max-threshold {}", start, kind.ecn->kmax);
    sheet.line("{} probability {}", start,
               sheet.percent("switch.ecn.pmax", kind.ecn->pmax, kind.ecn->pmax > 0 ? 1 : 0));
  }
  sheet.line("{} ecn {}", start, kind.ecn ? "enable" : "disable");
  sheet.line("nv set interface {} qos congestion-control profile {}", fmt::join(kind.ports, ","), kind.name);
}

void write_cumulus_pfc(const ExportedSwitch& own, const ExportedSwitch::PortKind& kind, Sheet& sheet) {
  sheet.line("nv set qos pfc {} switch-priority {}", kind.name, fmt::join(own.lossless, ","));
  sheet.line("nv set qos pfc {} tx enable", kind.name);
  sheet.line("nv set qos pfc {} rx enable", kind.name);
  sheet.line("nv set qos pfc {} cable-length {}", kind.name,
             sheet.rounded("a cable", static_cast<double>(kind.metres), "m", 1, 100'000));
  sheet.line("nv set interface {} qos pfc profile {}", fmt::join(kind.ports, ","), kind.name);
  if (own.has_watchdog()) sheet.line("nv set interface {} qos pfc-watchdog", fmt::join(kind.ports, ","));
}

void write_cumulus_shaper(const SchedulerSettings& scheduler, const ExportedSwitch::PortKind& kind,
                          Sheet& sheet) {
  for (const auto& [key, rates] :
       {std::pair("min-rate", &scheduler.min_rates), std::pair("max-rate", &scheduler.max_rates)}) {
    for (const ClassRate& rate : *rates)
      sheet.line("nv set qos egress-shaper {} traffic-class {} {} {}", kind.name, rate.priority, key,
                 sheet.rounded("a queue's rate", rate.at(kind.rate).as_double() / 1e3, "kb/s", 1,
                               std::numeric_limits<std::int32_t>::max()));
  }
  if (!scheduler.min_rates.empty() || !scheduler.max_rates.empty())
    sheet.line("nv set interface {} qos egress-shaper profile {}", fmt::join(kind.ports, ","), kind.name);
}

}  // namespace

void write_cumulus(const ExportRequest& request, Sheet& sheet) {
  const ExportedSwitch own(request, sheet, [](PortId port) { return fmt::format("swp{}", port + 1); });
  sheet.line("nv set qos roce mode {}", own.lossless.empty() ? "lossy" : "lossless");
  own.leave_out_mtu(sheet);
  write_cumulus_queues(own, sheet);
  for (const ExportedSwitch::PortKind& kind : own.kinds) {
    write_cumulus_marking(own, kind, sheet);
    if (!own.lossless.empty()) write_cumulus_pfc(own, kind, sheet);
    write_cumulus_shaper(own.settings.scheduler, kind, sheet);
  }
  if (!own.lossless.empty()) {
    const int power = sheet.exponent("switch.alpha", own.plan.alpha, -7, 6);
    sheet.line(
        "nv set qos advance-buffer-config default-global ingress-lossless-buffer shared-alpha alpha_{}{}",
        power < 0 ? "1_" : "", 1 << std::abs(power));
  }
  sheet.left_out(
      "switch.buffer, headroom, reserved, xon_offset and lossy_alpha; the switch works its headroom out from "
      "the cable");
  if (own.has_watchdog()) {
    sheet.line("nv set qos pfc-watchdog polling-interval 100");
    sheet.line("nv set qos pfc-watchdog robustness {}",
               sheet.rounded("switch.watchdog.detect", to_us(own.settings.watchdog.detect) / 1e5,
                             "polls of 100 ms", 1, 1000));
    sheet.left_out("switch.watchdog.action and restore, which this switch fixes");
  }
  sheet.line("nv config apply");
}

}  // namespace sluice

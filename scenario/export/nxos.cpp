// Cisco NX-OS on a Nexus 9000, with eight queues.
#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

std::string nxos_queue(Priority priority) { return priority == 0 ? "-default" : std::to_string(priority); }

void write_nxos_classes(const ExportedSwitch& own, Sheet& sheet) {
  std::string policy = "policy-map type qos sluice-in";
  for (Priority priority = 1; priority < kPriorities; ++priority) {
    if (own.trusts_dscp() && own.dscps_of[priority].empty()) continue;
    sheet.line("class-map type qos match-any sluice-{}", priority);
    own.trusts_dscp() ? sheet.line("  match dscp {}", fmt::join(own.dscps_of[priority], ","))
                      : sheet.line("  match cos {}", priority);
    policy += fmt::format("\n  class sluice-{0}\n    set qos-group {0}", priority);
  }
  sheet.line("{}\npolicy-map type network-qos sluice-nq", policy);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    sheet.line("  class type network-qos c-8q-nq{}\n    mtu 9216", nxos_queue(priority));
    if (own.is_lossless(priority)) sheet.line("    pause pfc-cos {}", priority);
  }
}

void write_nxos_queuing(const ExportedSwitch& own, const ExportedSwitch::PortKind& kind, Sheet& sheet) {
  // Priority levels run from the top queue down, without a gap.
  SchedulerSettings scheduler = own.settings.scheduler;
  const int levels = std::min(std::countl_one(static_cast<std::uint8_t>(mask_of(scheduler.strict))), 7);
  if (std::erase_if(scheduler.strict, [levels](int queue) { return queue < 8 - levels; }) > 0)
    sheet.left_out("strict queues below a weighted one; they have their weights");
  const PerPriority<int> shares = sheet.shares(scheduler);
  sheet.line("policy-map type queuing {}-out", kind.name);
  for (Priority queue = kPriorities; queue-- > 0;) {
    sheet.line("  class type queuing c-out-8q-q{}", nxos_queue(queue));
    shares[queue] == 0 ? sheet.line("    priority level {}", kPriorities - queue)
                       : sheet.line("    bandwidth remaining percent {}", shares[queue]);
    if (!kind.ecn || !own.is_marked(queue)) continue;
    const std::int64_t kmin =
        sheet.rounded("switch.ecn.kmin", static_cast<double>(kind.ecn->kmin) / kKiB, "kbytes", 1, kGiB);
    const std::int64_t kmax =
        sheet.rounded("switch.ecn.kmax", static_cast<double>(kind.ecn->kmax) / kKiB, "kbytes", 1, kGiB);
    sheet.note("a kbyte is taken to be 1024 B");
    sheet.line(
        "    random-detect minimum-threshold {} kbytes maximum-threshold {} kbytes drop-probability {} "
        "weight 0 ecn",
        kmin, kmax, sheet.percent("switch.ecn.pmax", kind.ecn->pmax, 1));
  }
}

}  // namespace

void write_nxos(const ExportRequest& request, Sheet& sheet) {
  const ExportedSwitch own(request, sheet, [](PortId port) { return fmt::format("Ethernet1/{}", port + 1); });
  own.leave_out_buffers(sheet);
  own.leave_out_rates(sheet);
  write_nxos_classes(own, sheet);
  for (const ExportedSwitch::PortKind& kind : own.kinds) write_nxos_queuing(own, kind, sheet);
  sheet.line(
      "system qos\n  service-policy type network-qos sluice-nq\n  service-policy type queuing output "
      "sluice-out");
  if (own.has_watchdog()) {
    sheet.line("priority-flow-control watch-dog-interval on");
    sheet.left_out("the watchdog's action and times; it has the switch's own");
  }
  for (const ExportedSwitch::PortKind& kind : own.kinds) {
    for (const std::string& port : kind.ports) {
      sheet.line("interface {}\n  service-policy type qos input sluice-in", port);
      if (&kind != &own.kinds.front()) sheet.line("  service-policy type queuing output {}-out", kind.name);
      sheet.line("  priority-flow-control mode {}", own.lossless.empty() ? "off" : "on");
      if (own.has_watchdog()) sheet.line("  priority-flow-control watch-dog-interval on");
    }
  }
}

}  // namespace sluice

// Arista EOS, in the forms that Arista's AVD generates.
#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

void write_eos_profile(const ExportedSwitch& own, const ExportedSwitch::PortKind& kind, Sheet& sheet) {
  constexpr std::int64_t kMostThreshold = 256'000'000;
  sheet.line("!\nqos profile {}\n   qos trust {}", kind.name, own.trusts_dscp() ? "dscp" : "cos");
  if (!own.lossless.empty()) sheet.line("   priority-flow-control on");
  for (const Priority priority : own.lossless)
    sheet.line("   priority-flow-control priority {} no-drop", priority);
  const PerPriority<int> shares = sheet.shares(own.settings.scheduler);
  for (Priority queue = 0; queue < kPriorities; ++queue) {
    sheet.line("   !\n   tx-queue {}", queue);
    own.is_strict(queue) ? sheet.line("      priority strict")
                         : sheet.line("      no priority\n      bandwidth percent {}", shares[queue]);
    if (!kind.ecn || !own.is_marked(queue)) continue;
    const std::int64_t kmin =
        sheet.rounded("switch.ecn.kmin", static_cast<double>(kind.ecn->kmin), "B", 1, kMostThreshold);
    const std::int64_t kmax =
        sheet.rounded("switch.ecn.kmax", static_cast<double>(kind.ecn->kmax), "B", 1, kMostThreshold);
    sheet.line(
        "      random-detect ecn minimum-threshold {} bytes maximum-threshold {} bytes max-mark-probability "
        "{} weight 0",
        kmin, kmax, sheet.percent("switch.ecn.pmax", kind.ecn->pmax, 1));
  }
  for (const std::string& port : kind.ports)
    sheet.line("!\ninterface {}\n   service-profile {}", port, kind.name);
}

}  // namespace

void write_eos(const ExportRequest& request, Sheet& sheet) {
  const ExportedSwitch own(request, sheet, [](PortId port) { return fmt::format("Ethernet{}", port + 1); });
  sheet.note("some platforms call a tx-queue uc-tx-queue");
  own.leave_out_buffers(sheet);
  own.leave_out_rates(sheet);
  own.leave_out_mtu(sheet);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    if (!own.trusts_dscp()) sheet.line("qos map cos {0} to traffic-class {0}", priority);
    if (own.trusts_dscp() && !own.dscps_of[priority].empty())
      sheet.line("qos map dscp {} to traffic-class {}", fmt::join(own.dscps_of[priority], " "), priority);
    sheet.line("qos map traffic-class {0} to tx-queue {0}", priority);
    if (priority > 0 && own.is_strict(priority - 1) && !own.is_strict(priority))
      sheet.left_out("strict queues below a weighted one, which EOS makes weighted too");
  }
  if (own.has_watchdog()) {
    const WatchdogSettings& watchdog = own.settings.watchdog;
    const auto seconds = [&](const char* key, Time time) {
      return static_cast<double>(sheet.rounded(key, to_us(time) / 1e4, "hundredths of a second", 1, 6000)) /
             100;
    };
    sheet.line("priority-flow-control pause watchdog default timeout {:.2f}",
               seconds("switch.watchdog.detect", watchdog.detect));
    sheet.line("priority-flow-control pause watchdog default recovery-time {:.2f}",
               seconds("switch.watchdog.restore", watchdog.restore));
    sheet.line("priority-flow-control pause watchdog action drop");
    if (own.watchdog_action() != "drop")
      sheet.left_out("switch.watchdog.action = " + own.watchdog_action() + "; this one drops");
  }
  for (const ExportedSwitch::PortKind& kind : own.kinds) write_eos_profile(own, kind, sheet);
}

}  // namespace sluice

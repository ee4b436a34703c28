// Junos on a QFX, in the forms of Juniper's validated design for AI fabrics.
#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

constexpr std::string_view kJunosStart = "set class-of-service";

void write_junos_class(const ExportedSwitch& own, Priority priority, Sheet& sheet) {
  const std::string_view field = own.trusts_dscp() ? "dscp" : "ieee-802.1";
  std::vector<std::string> code_points{fmt::format("{:03b}", priority)};
  if (own.trusts_dscp()) {
    code_points.clear();
    for (const unsigned dscp : own.dscps_of[priority]) code_points.push_back(fmt::format("{:06b}", dscp));
  }
  sheet.line("{0} forwarding-classes class sluice-{1} queue-num {1}{2}", kJunosStart, priority,
             own.is_lossless(priority) ? fmt::format(" no-loss pfc-priority {}", priority) : "");
  for (const std::string& point : code_points) {
    sheet.line("{} classifiers {} sluice forwarding-class sluice-{} loss-priority low code-points {}",
               kJunosStart, field, priority, point);
    if (own.is_lossless(priority))
      sheet.line("{} congestion-notification-profile sluice input {} code-point {} pfc", kJunosStart, field,
                 point);
  }
  if (own.is_lossless(priority))
    sheet.line(
        "{0} congestion-notification-profile sluice output ieee-802.1 code-point {1:03b} flow-control-queue "
        "{1}",
        kJunosStart, priority);
}

/// Its thresholds are in percent of what a queue can hold.
void write_junos_curve(const ExportedSwitch& own, const std::string& name, const EcnProfile& ecn,
                       Sheet& sheet) {
  const Bytes buffer = std::max<Bytes>(own.plan.xoff(1), 1);
  sheet.note(
      fmt::format("a fill level is a share of the queue's buffer, taken to be {} B as in the scenario. For "
                  "another buffer, scale the levels",
                  buffer));
  const auto level_of = [&](const char* key, Bytes depth, std::int64_t least, std::int64_t most) {
    return sheet.rounded(key, 100 * static_cast<double>(depth) / static_cast<double>(buffer), "%", least,
                         most);
  };
  // A curve that goes on past the buffer keeps its slope.
  const bool is_cut = ecn.kmin < buffer && buffer < ecn.kmax;
  const double reached =
      is_cut ? static_cast<double>(buffer - ecn.kmin) / static_cast<double>(ecn.kmax - ecn.kmin) : 1;
  if (is_cut) sheet.left_out("the part of the ECN curve that lies beyond that buffer");
  const std::int64_t low = level_of("switch.ecn.kmin", ecn.kmin, 0, 99);
  const std::int64_t high = level_of("switch.ecn.kmax", is_cut ? buffer : ecn.kmax, low + 1, 100);
  sheet.line("{} drop-profiles {} interpolate fill-level [ {} {} ] drop-probability [ 0 {} ]", kJunosStart,
             name, low, high, sheet.percent("switch.ecn.pmax", ecn.pmax * reached, 1));
}

void write_junos_ports(const ExportedSwitch& own, const ExportedSwitch::PortKind& kind, Sheet& sheet) {
  if (kind.ecn) write_junos_curve(own, kind.name, *kind.ecn, sheet);
  const PerPriority<int> shares = sheet.shares(own.settings.scheduler);
  for (Priority queue = 0; queue < kPriorities; ++queue) {
    const std::string scheduler = fmt::format("{} schedulers {}-{}", kJunosStart, kind.name, queue);
    own.is_strict(queue) ? sheet.line("{} priority strict-high", scheduler)
                         : sheet.line("{} transmit-rate percent {}", scheduler, shares[queue]);
    if (kind.ecn && own.is_marked(queue)) {
      sheet.line("{} drop-profile-map loss-priority any protocol any drop-profile {}", scheduler, kind.name);
      sheet.line("{} explicit-congestion-notification", scheduler);
    }
    sheet.line("{0} scheduler-maps {1} forwarding-class sluice-{2} scheduler {1}-{2}", kJunosStart, kind.name,
               queue);
  }
  for (const std::string& port : kind.ports) {
    if (!own.lossless.empty())
      sheet.line("{} interfaces {} congestion-notification-profile sluice", kJunosStart, port);
    sheet.line("{} interfaces {} scheduler-map {}", kJunosStart, port, kind.name);
    sheet.line("{} interfaces {} unit 0 classifiers {} sluice", kJunosStart, port,
               own.trusts_dscp() ? "dscp" : "ieee-802.1");
  }
}

}  // namespace

void write_junos(const ExportRequest& request, Sheet& sheet) {
  const ExportedSwitch own(request, sheet, [](PortId port) { return fmt::format("et-0/0/{}", port); });
  own.leave_out_buffers(sheet);
  own.leave_out_rates(sheet);
  own.leave_out_mtu(sheet);
  for (Priority priority = 0; priority < kPriorities; ++priority) write_junos_class(own, priority, sheet);
  if (own.has_watchdog()) {
    sheet.line("{} congestion-notification-profile sluice pfc-watchdog", kJunosStart);
    sheet.left_out("the watchdog's action and times; it has the switch's own");
  }
  for (const ExportedSwitch::PortKind& kind : own.kinds) write_junos_ports(own, kind, sheet);
}

}  // namespace sluice

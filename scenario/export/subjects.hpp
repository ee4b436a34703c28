// The switch and the NIC that are exported, with every automatic value worked out.
#pragma once

#include "scenario/export/sheet.hpp"

namespace sluice {

/// What an interface needs for RoCE's payload, with its headers. It is rounded to one that NICs have.
Bytes interface_mtu(Bytes payload, Sheet& sheet);

struct ExportedNic {
  /// `carried` are the keys of [nic] that the syntax has; any other that is set gets a note. Throws
  /// InputError.
  ExportedNic(const ExportRequest& request, Sheet& sheet, std::initializer_list<std::string_view> carried);

  const Job* job = nullptr;  ///< the first that it has a part in
  HostId host = 0;
  const NicProfile* profile = nullptr;
  const SchedulerSettings* scheduler = nullptr;
  Priority priority = JobSettings{}.priority;
  unsigned dscp = 0;
  PriorityMask lossless = 0;
  Rate rate;

  /// DSCP and ECT(0), as verbs and NCCL take it.
  [[nodiscard]] unsigned type_of_service() const { return 4 * dscp + 2; }
};

struct ExportedSwitch {
  /// Ports that have the same settings.
  struct PortKind {
    std::string name;  ///< for the profiles that they share
    Rate rate;
    std::int64_t metres;
    Bytes headroom;
    std::optional<EcnProfile> ecn;
    std::vector<std::string> ports{};
  };

  /// `usual_name` is the device's for a port. Throws InputError.
  ExportedSwitch(const ExportRequest& request, Sheet& sheet,
                 const std::function<std::string(PortId)>& usual_name);

  NodeId node;
  const SwitchSettings& settings;
  BufferPlan plan;
  std::vector<Priority> lossless;
  std::vector<Priority> marked;                 ///< the queues that RoCE takes
  PerPriority<std::vector<unsigned>> dscps_of;  ///< all 64
  std::vector<PortKind> kinds;
  Bytes payload = 0;  ///< the largest nic.mtu

  [[nodiscard]] bool trusts_dscp() const { return settings.trust == Trust::kDscp; }
  [[nodiscard]] bool is_strict(Priority priority) const {
    return contains(mask_of(settings.scheduler.strict), priority);
  }
  [[nodiscard]] bool is_lossless(Priority priority) const { return contains(plan.lossless, priority); }
  [[nodiscard]] bool is_marked(Priority priority) const { return std::ranges::count(marked, priority) > 0; }
  [[nodiscard]] bool has_watchdog() const {
    return settings.watchdog.action != WatchdogSettings::Action::kOff && !lossless.empty();
  }
  [[nodiscard]] std::string watchdog_action() const;

  // For a syntax that has no lines for these.
  void leave_out_buffers(Sheet& sheet) const;
  void leave_out_rates(Sheet& sheet) const;
  void leave_out_mtu(Sheet& sheet) const;
};

/// DCQCN's parameters on NVIDIA's NICs, by their names in its driver. Only the receiver's if the NIC has
/// another controller.
struct DcqcnKnob {
  const char* side;  ///< rp for the sender, or np for the receiver
  const char* name;
  std::int64_t value;
};
std::vector<DcqcnKnob> dcqcn_knobs(const ExportedNic& nic, Sheet& sheet);

/// Each component's keys with their values now.
template <class Declared>
std::map<std::string, Value> values_of(Declared& component) {
  Settings settings;
  component.declare(settings);
  std::map<std::string, Value> values;
  for (const Setting& setting : settings.all()) {
    if (const std::optional<Value> value = setting.write()) values.emplace(setting.key, *value);
  }
  return values;
}

void write_ansible(const ExportRequest& request, Sheet& sheet);
void write_cumulus(const ExportRequest& request, Sheet& sheet);
void write_dcb(const ExportRequest& request, Sheet& sheet);
void write_eos(const ExportRequest& request, Sheet& sheet);
void write_junos(const ExportRequest& request, Sheet& sheet);
void write_nccl(const ExportRequest& request, Sheet& sheet);
void write_nvidia_nic(const ExportRequest& request, Sheet& sheet);
void write_nxos(const ExportRequest& request, Sheet& sheet);
void write_sonic(const ExportRequest& request, Sheet& sheet);

}  // namespace sluice

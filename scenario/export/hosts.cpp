// Shell commands for a host: NVIDIA's tools and driver, iproute2's dcb, and NCCL's variables.
#include <boost/algorithm/string/case_conv.hpp>

#include "core/quantity.hpp"
#include "scenario/export/subjects.hpp"
#include "traffic-gen/lowering/nccl/nccl_settings.hpp"

namespace sluice {
namespace {

std::string for_each_class(std::string_view separator, const std::function<std::string(Priority)>& text_of) {
  PerPriority<std::string> texts;
  std::ranges::transform(kOwnLanes, texts.begin(), text_of);
  return fmt::to_string(fmt::join(texts, separator));
}

const char* selection_of(const ExportedNic& nic, Priority priority) {
  return contains(mask_of(nic.scheduler->strict), priority) ? "strict" : "ets";
}

void start_script(const ExportRequest& request, const ExportedNic& nic, Sheet& sheet) {
  if (request.experiment.leaf_settings(nic.host).trust != Trust::kDscp)
    sheet.left_out(
        "switch.trust = pcp, which takes a VLAN interface that maps the priority; these lines set the DSCP");
  sheet.line(R"(: "${{IF:?set IF to the interface, such as eth0}}")");
  sheet.line(R"(ip link set dev "$IF" mtu {})", interface_mtu(nic.profile->settings.mtu, sheet));
}

ExportedNic nic_alone(const ExportRequest& request, Sheet& sheet,
                      std::initializer_list<std::string_view> carried) {
  if (!request.ports.empty()) throw InputError("--ports is for a switch, and this is for a host");
  ExportedNic nic(request, sheet, carried);
  const Topology& topology = request.experiment.topology;
  if (request.node && topology.require(*request.node) != nic.host &&
      topology.require(*request.node) != topology.peer_of({nic.host, 0}).node)
    throw InputError("--node: this is for a host, and that switch has none");
  return nic;
}

/// As NCCL spells them.
std::string nccl_value(const std::string& key, const Value& value) {
  if (const bool* const flag = value.as<bool>()) return *flag ? "1" : "0";
  if (key == "buffsize" || key == "p2p_net_chunksize")
    return value.as<std::int64_t>() != nullptr ? value.text() : std::to_string(parse_size(value.text()));
  std::string text = value.text();
  std::erase(text, '-');
  return text;
}

}  // namespace

void write_nvidia_nic(const ExportRequest& request, Sheet& sheet) {
  const ExportedNic nic = nic_alone(
      request, sheet, {"mtu", "cnp_priority", "cnp_dscp", "cnp_interval", "strict", "weights", "max_rates"});
  const NicSettings& settings = nic.profile->settings;
  sheet.note("the files under /sys are those of NVIDIA's own driver, and do not outlast a reboot");
  sheet.line(R"(: "${{DEV:?set DEV to the RDMA device, such as mlx5_0}}")");
  start_script(request, nic, sheet);
  sheet.line(R"(mlnx_qos -i "$IF" --trust dscp)");
  sheet.line(R"(mlnx_qos -i "$IF" --dscp2prio set,{},{})", nic.dscp, nic.priority);
  sheet.line(R"(mlnx_qos -i "$IF" --dscp2prio set,{},{})", settings.cnp_dscp, settings.cnp_priority);
  sheet.line(R"(mlnx_qos -i "$IF" --pfc {})",
             for_each_class(",", [&](Priority each) { return contains(nic.lossless, each) ? "1" : "0"; }));
  sheet.line(R"(mlnx_qos -i "$IF" --prio_tc {} --tsa {} --tcbw {})", fmt::join(kOwnLanes, ","),
             for_each_class(",", [&](Priority each) { return selection_of(nic, each); }),
             fmt::join(sheet.shares(*nic.scheduler), ","));
  if (!nic.scheduler->max_rates.empty()) {
    sheet.line(R"(mlnx_qos -i "$IF" --ratelimit {})", for_each_class(",", [&](Priority each) {
                 const Rate most = nic.scheduler->ceiling(each, nic.rate);
                 return std::to_string(
                     most < nic.rate
                         ? sheet.rounded("nic.max_rates", most.as_double() / 1e9, "Gb/s", 1, 12'800)
                         : 0);
               }));
  }
  sheet.line(R"(cma_roce_tos -d "$DEV" -t {})", nic.type_of_service());
  sheet.line(R"(echo {} > "/sys/class/infiniband/$DEV/tc/1/traffic_class")", nic.type_of_service());
  for (const DcqcnKnob& knob : dcqcn_knobs(nic, sheet))
    sheet.line(R"(echo {} > "/sys/class/net/$IF/ecn/roce_{}/{}")", knob.value, knob.side, knob.name);
  for (const char* const side : {"rp", "np"})
    sheet.line(R"(echo {:d} > "/sys/class/net/$IF/ecn/roce_{}/enable/{}")", settings.cc_name() != "none",
               side, nic.priority);
}

void write_dcb(const ExportRequest& request, Sheet& sheet) {
  const ExportedNic nic =
      nic_alone(request, sheet, {"mtu", "cnp_priority", "cnp_dscp", "strict", "weights", "max_rates"});
  const NicSettings& settings = nic.profile->settings;
  if (settings.cc_name() != "none")
    sheet.left_out("the congestion controller, which dcb does not set; see nvidia-nic");
  start_script(request, nic, sheet);
  const PerPriority<int> shares = sheet.shares(*nic.scheduler);
  std::string paused;
  for_each_priority(nic.lossless, [&](Priority each) { paused += fmt::format(" {}:on", each); });
  sheet.line(R"(dcb dcbx set dev "$IF" host ieee)");
  sheet.line(R"(dcb pfc set dev "$IF" prio-pfc all:off{})", paused);
  sheet.line(R"(dcb app replace dev "$IF" dscp-prio {}:{} {}:{})", nic.dscp, nic.priority, settings.cnp_dscp,
             settings.cnp_priority);
  sheet.line(
      R"(dcb ets set dev "$IF" prio-tc {} tc-tsa {} tc-bw {})",
      for_each_class(" ", [](Priority each) { return fmt::format("{0}:{0}", each); }),
      for_each_class(" ", [&](Priority each) { return fmt::format("{}:{}", each, selection_of(nic, each)); }),
      for_each_class(" ", [&](Priority each) { return fmt::format("{}:{}", each, shares[each]); }));
  for (const ClassRate& rate : nic.scheduler->max_rates)
    sheet.line(R"(dcb maxrate set dev "$IF" tc-maxrate {}:{}Mbit)", rate.priority,
               sheet.rounded("nic.max_rates", rate.at(nic.rate).as_double() / 1e6, "Mb/s", 1, 12'800'000));
}

void write_nccl(const ExportRequest& request, Sheet& sheet) {
  const ExportedNic nic = nic_alone(request, sheet, {"timeout", "retry_limit", "qps"});
  const NicSettings& settings = nic.profile->settings;
  sheet.left_out("PFC and the congestion controller, which are the NIC's; see nvidia-nic");
  std::map<std::string, std::string> variables{{"ib_tc", std::to_string(nic.type_of_service())},
                                               {"ib_sl", std::to_string(nic.priority)}};
  variables["ib_retry_cnt"] =
      std::to_string(sheet.rounded("nic.retry_limit", settings.retry_limit, "retries", 0, 7));
  if (settings.timeout)
    variables["ib_timeout"] = std::to_string(
        sheet.exponent("nic.timeout, in units of 4.096 us,", to_us(*settings.timeout) / 4.096, 1, 31));
  if (request.experiment.nccl) {
    nccl::NcclSettings usual;
    nccl::NcclSettings own = request.experiment.nccl->settings;
    const std::map<std::string, Value> defaults = values_of(usual);
    for (const auto& [key, value] : values_of(own)) {
      if (value.text() == defaults.at(key).text()) continue;
      // The others describe the hardware.
      if (key.ends_with("time") || key.ends_with("speed") || key.ends_with("latency")) continue;
      variables[key] = nccl_value(key, value);
    }
  }
  if (settings.qps > 1 && !variables.contains("ib_qps_per_connection")) {
    variables["ib_qps_per_connection"] = std::to_string(settings.qps);
    variables["ib_split_data_on_qps"] = "1";
  } else if (settings.qps > 1) {
    sheet.left_out("nic.qps, beside nccl.ib_qps_per_connection");
  }
  for (const auto& [key, value] : variables)
    sheet.line("export NCCL_{}={}", boost::to_upper_copy(key), value);
}

}  // namespace sluice

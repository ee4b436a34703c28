#include "wire/format/lldp_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace sluice {
namespace {

std::vector<Priority> priorities_in(PriorityMask mask) {
  std::vector<Priority> priorities;
  for_each_priority(mask, [&](Priority each) { priorities.push_back(each); });
  return priorities;
}

std::string selector_name(ApplicationPriority::Selector selector) {
  constexpr std::array kNames{"reserved", "ethertype", "tcp", "udp", "port", "dscp", "reserved", "reserved"};
  return kNames[static_cast<std::size_t>(selector)];
}

std::vector<std::string> algorithm_names_of(const EtsTables& tables) {
  constexpr std::array kNames{"strict", "credit-shaper", "ets"};
  std::vector<std::string> names;
  for (const std::uint8_t each : tables.algorithm)
    names.emplace_back(each < kNames.size() ? kNames[each] : "vendor");
  return names;
}

std::string describe_ets(const EtsTables& tables) {
  std::vector<std::string> shares = algorithm_names_of(tables);
  for (std::size_t each = 0; each < shares.size(); ++each) {
    if (tables.algorithm[each] == EtsTables::kWeighted)
      shares[each] = fmt::format("{}%", tables.percent[each]);
  }
  return fmt::format("priorities in classes {}; classes get {}", fmt::join(tables.class_of_priority, " "),
                     fmt::join(shares, " "));
}

nlohmann::ordered_json ets_json(const std::optional<EtsTables>& tables) {
  if (!tables) return {};
  return {{"classes", tables->class_of_priority},
          {"percent", tables->percent},
          {"algorithms", algorithm_names_of(*tables)}};
}

}  // namespace

std::string describe_priorities(PriorityMask priorities) {
  if (priorities == 0) return "no priority";
  return fmt::format("{} {}", std::has_single_bit(priorities) ? "priority" : "priorities",
                     fmt::join(priorities_in(priorities), ", "));
}

std::string describe_sender(const Lldpdu& pdu) {
  return fmt::format(R"("{}", port "{}")", pdu.name(), pdu.port_id);
}

std::string lldp_details(const Lldpdu& pdu) {
  std::string text;
  const auto add = [&text](std::string_view name, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {}: {}\n", name, value);
  };
  const auto willingness = [](bool is_willing) { return is_willing ? "; willing" : "; not willing"; };
  const Dcbx& dcbx = pdu.dcbx;
  add("chassis", pdu.chassis_id);
  add("system", pdu.system_description);
  add("port", pdu.port_description);
  if (dcbx.pfc) add("PFC", describe_priorities(dcbx.pfc->enabled) + willingness(dcbx.pfc->is_willing));
  if (dcbx.ets) add("ETS", describe_ets(*dcbx.ets) + willingness(dcbx.is_ets_willing));
  if (dcbx.recommended_ets) add("recommended ETS", describe_ets(*dcbx.recommended_ets));
  std::vector<std::string> entries;
  entries.reserve(dcbx.applications.size());
  for (const ApplicationPriority& each : dcbx.applications)
    entries.push_back(fmt::format("{} {} in {}", selector_name(each.selector), each.protocol, each.priority));
  add("priorities", fmt::format("{}", fmt::join(entries, ", ")));
  return text;
}

nlohmann::ordered_json lldp_json(const Lldpdu& pdu) {
  using Json = nlohmann::ordered_json;
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  const Dcbx& dcbx = pdu.dcbx;
  Json json{{"system_name", text(pdu.system_name)},
            {"system_description", text(pdu.system_description)},
            {"chassis_id", pdu.chassis_id},
            {"port_id", pdu.port_id},
            {"port_description", text(pdu.port_description)},
            {"ttl_s", pdu.time_to_live / 1s},
            {"pfc", nullptr},
            {"ets", ets_json(dcbx.ets)},
            {"recommended_ets", ets_json(dcbx.recommended_ets)},
            {"applications", Json::array()}};
  if (dcbx.pfc)
    json["pfc"] = {{"willing", dcbx.pfc->is_willing},
                   {"capability", dcbx.pfc->capability},
                   {"priorities", priorities_in(dcbx.pfc->enabled)}};
  if (dcbx.ets) json["ets"]["willing"] = dcbx.is_ets_willing;
  for (const ApplicationPriority& each : dcbx.applications)
    json["applications"].push_back({{"selector", selector_name(each.selector)},
                                    {"protocol", each.protocol},
                                    {"priority", each.priority}});
  return json;
}

}  // namespace sluice

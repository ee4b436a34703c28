// One device's neighbours, from `lldpctl -f json` or `-f json0`. The first writes a list of one as that one,
// and puts an element under its name. The second always writes lists. Neither names the device, so its file
// does.
#include <fmt/format.h>

#include <filesystem>

#include "core/shallow_json.hpp"
#include "core/text_file.hpp"
#include "scenario/import/cabling/cabling.hpp"

namespace sluice {
namespace {

using LldpJson = nlohmann::json;

const LldpJson& first_of(const LldpJson& value) {
  return value.is_array() && !value.empty() ? value.front() : value;
}

const LldpJson& member_of(const LldpJson& value, const char* key) {
  static const LldpJson none;
  return first_of(value).contains(key) ? first_of(value)[key] : none;
}

std::string text_of(const LldpJson& value) {
  const LldpJson& inner = first_of(value).is_object() ? member_of(value, "value") : first_of(value);
  return inner.is_string() ? inner.get<std::string>() : "";
}

/// An element with its name, which is empty if it has none.
using LldpElement = std::pair<std::string, const LldpJson*>;

/// `sign` is a key that every such element has.
std::vector<LldpElement> elements_in(const LldpJson& value, const char* sign) {
  std::vector<LldpElement> elements;
  const auto add = [&](const LldpJson& item) {
    if (item.contains(sign))
      return static_cast<void>(elements.emplace_back(text_of(member_of(item, "name")), &item));
    if (!item.is_object()) return;
    for (const auto& named : item.items()) elements.emplace_back(named.key(), &named.value());
  };
  if (value.is_array()) std::ranges::for_each(value, add);
  if (!value.is_array()) add(value);
  return elements;
}

/// One end may have a device's whole domain name, and the other not.
std::size_t lldp_device(Cabling& cabling, const std::string& name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
  return cabling.device(is_address ? name : name.substr(0, name.find('.', 1)));
}

Cabling::Role role_by_capability(const LldpJson& chassis) {
  for (const auto& [name, capability] : elements_in(member_of(chassis, "capability"), "type")) {
    if (member_of(*capability, "type") == "Bridge" && member_of(*capability, "enabled") == true)
      return Cabling::Role::kSwitch;
  }
  return member_of(chassis, "capability").is_null() ? Cabling::Role::kUnknown : Cabling::Role::kHost;
}

/// A MAU type, such as "100GbaseCR4 - 100GBASE-CR4 ..." or "1000BaseTFD".
std::optional<Rate> mau_rate(const std::string& type) {
  const std::size_t digits = type.find_first_not_of("0123456789");
  const std::int64_t number = integer_in(type.substr(0, digits)).value_or(0);
  if (digits == std::string::npos || number < 1 || number > 10'000 ||
      (type[digits] != 'G' && type[digits] != 'B'))
    return std::nullopt;
  return type[digits] == 'G' ? Rate::gbps(number) : Rate::mbps(number);
}

void add_neighbour(Cabling& cabling, const Cabling::End& own, const LldpJson& neighbour,
                   const ImportReport::Place& place) {
  const std::vector<LldpElement> found = elements_in(member_of(neighbour, "chassis"), "id");
  if (found.empty()) return cabling.report.skipped("neighbours without a chassis", place);
  const auto& [name, chassis] = found.front();
  const std::size_t device =
      name.empty() ? cabling.device(text_of(member_of(*chassis, "id"))) : lldp_device(cabling, name);
  cabling.devices[device].likely_role = role_by_capability(*chassis);
  const LldpJson& port = member_of(neighbour, "port");
  const std::string id = text_of(member_of(port, "id"));
  const std::string description = text_of(member_of(port, "descr"));
  // Linux gives its MAC address as the id, and the interface's name as the description.
  const bool is_mac = member_of(member_of(port, "id"), "type") == "mac" && !description.empty() &&
                      !contains(description, " ");
  cabling.connect(own, {device, is_mac ? description : id},
                  mau_rate(text_of(member_of(member_of(port, "auto-negotiation"), "current"))), place);
  if (!neighbour.is_object()) return;
  for (const auto& field : neighbour.items()) {
    if (!is_among(field.key(), {"name", "via", "rid", "age", "chassis", "port"}))
      cabling.report.unused("fields", field.key(), {});
  }
}

}  // namespace

void read_lldpctl(const std::string& text, const std::string& path, Cabling& cabling) {
  // A shell's prompt may have been saved with it.
  const std::size_t start = std::min(text.find('{'), text.size());
  const LldpJson all = placing_errors(
      [&] { return path; }, [&] { return parse_shallow_json(std::string_view(text).substr(start)); });
  // SONiC adds the device's own chassis.
  const std::vector<LldpElement> local =
      elements_in(member_of(member_of(member_of(all, "lldp_loc_chassis"), "local-chassis"), "chassis"), "id");
  const bool names_itself = !local.empty() && !local.front().first.empty();
  if (!names_itself)
    cabling.report.assume("each of lldpctl's files is from one device, and is named after it");
  const std::size_t own =
      lldp_device(cabling, names_itself ? local.front().first : std::filesystem::path(path).stem().string());
  for (const LldpElement& each : elements_in(member_of(member_of(all, "lldp"), "interface"), "chassis"))
    add_neighbour(cabling, {own, each.first}, *each.second,
                  [&] { return fmt::format("{}: {}", path, excerpt(each.first)); });
}

}  // namespace sluice

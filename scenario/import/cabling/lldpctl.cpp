// One device's neighbours, from `lldpctl -f json` or `-f json0`. The first writes a list of one as that one,
// and puts an element under its name. The second always writes lists. Neither names the device, so its file
// does.
#include <fmt/format.h>

#include <filesystem>

#include "core/shallow_json.hpp"
#include "core/spelling.hpp"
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

std::string string_in(const LldpJson& value) {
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
      return static_cast<void>(elements.emplace_back(string_in(member_of(item, "name")), &item));
    if (!item.is_object()) return;
    for (const auto& named : item.items()) elements.emplace_back(named.key(), &named.value());
  };
  if (value.is_array()) std::ranges::for_each(value, add);
  if (!value.is_array()) add(value);
  return elements;
}

/// Without its domain.
std::string short_name(const std::string& name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? name : name.substr(0, name.find('.', 1));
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

class LldpReader {
 public:
  explicit LldpReader(Cabling& cabling) : cabling_(cabling) {}

  void read(const CablingFile& file) {
    // A shell's prompt may have been saved with it.
    const std::string_view text =
        std::string_view(file.text).substr(std::min(file.text.find('{'), file.text.size()));
    const LldpJson all = placing_errors([&] { return file.path; }, [&] { return parse_shallow_json(text); });
    // SONiC adds the device's own chassis.
    const std::vector<LldpElement> local = elements_in(
        member_of(member_of(member_of(all, "lldp_loc_chassis"), "local-chassis"), "chassis"), "id");
    const bool names_itself = !local.empty() && !local.front().first.empty();
    if (!names_itself)
      cabling_.report.assume("each of lldpctl's files is from one device, and is named after it");
    View& view = views_.emplace_back(View{
        file.path, names_itself ? local.front().first : std::filesystem::path(file.path).stem().string()});
    for (const auto& [port, neighbour] :
         elements_in(member_of(member_of(all, "lldp"), "interface"), "chassis"))
      add_neighbour(view, port, *neighbour);
  }

  void finish() && {
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> seen;  // cables from one device to another
    const std::size_t announced = cabling_.devices.size();
    std::set<std::size_t> with_files;
    for (View& view : views_) {
      with_files.insert(view.device = device_of(view));
      for (const Neighbour& each : view.neighbours) ++seen[{view.device, each.end.device}];
    }
    if (views_.size() > 1 && *with_files.rbegin() >= announced)
      cabling_.report.assume(
          fmt::format("{} is none of the neighbours in the other files; if it is, give its file the name "
                      "that they have for it",
                      excerpt(cabling_.devices[*with_files.rbegin()].name)));
    for (const auto& [name, devices] : devices_called_) {
      if (devices.size() == 1)
        cabling_.devices[*devices.begin()].name = short_name(cabling_.devices[*devices.begin()].name);
    }
    for (const View& view : views_) {
      for (const Neighbour& each : view.neighbours) {
        // A device may announce a port by another name than its own, so only one end's list counts.
        const std::pair there(view.device, each.end.device);
        const std::pair back(each.end.device, view.device);
        if (std::tie(seen[there], there) < std::tie(seen[back], back)) continue;
        if (seen[back] < seen[there] && with_files.contains(each.end.device))
          cabling_.report.assume(fmt::format(
              "the cables from {} to {} are there, though the latter's file lacks some",
              excerpt(cabling_.devices[view.device].name), excerpt(cabling_.devices[each.end.device].name)));
        cabling_.connect({view.device, each.port}, each.end, each.rate, place_of(view, each.port));
      }
    }
  }

 private:
  struct Neighbour {
    std::string port;
    Cabling::End end;
    std::optional<Rate> rate;
  };

  /// One file.
  struct View {
    std::string path;
    std::string name;
    std::vector<Neighbour> neighbours{};
    std::size_t device = 0;
  };

  static ImportReport::Place place_of(const View& view, const std::string& port) {
    return [&] { return fmt::format("{}: {}", view.path, excerpt(port)); };
  }

  void add_neighbour(View& view, const std::string& own_port, const LldpJson& neighbour) {
    const std::vector<LldpElement> found = elements_in(member_of(neighbour, "chassis"), "id");
    if (found.empty())
      return cabling_.report.skipped("neighbours without a chassis", place_of(view, own_port));
    const auto& [name, chassis] = found.front();
    const bool is_nameless = name.empty() || lower_case(name).starts_with("localhost");
    const std::size_t device = device_called(is_nameless ? string_in(member_of(*chassis, "id")) : name);
    cabling_.devices[device].likely_role = role_by_capability(*chassis);
    const LldpJson& port = member_of(neighbour, "port");
    const std::string description = string_in(member_of(port, "descr"));
    // Linux gives its MAC address as the id, and the interface's name as the description.
    const bool is_mac = member_of(member_of(port, "id"), "type") == "mac" && !description.empty() &&
                        !contains(description, " ");
    view.neighbours.push_back(
        {own_port,
         {device, is_mac ? description : string_in(member_of(port, "id"))},
         mau_rate(string_in(member_of(member_of(port, "auto-negotiation"), "current")))});
    if (!neighbour.is_object()) return;
    for (const auto& field : neighbour.items()) {
      if (!is_among(field.key(), {"name", "via", "rid", "age", "chassis", "port"}))
        cabling_.report.unused("fields", field.key(), {});
    }
  }

  std::size_t device_called(const std::string& name) {
    const std::size_t device = cabling_.device(lower_case(name));
    cabling_.devices[device].name = name;
    devices_called_[lower_case(short_name(name))].insert(device);
    return device;
  }

  /// Its name may have the domain or not, and say what it is, as lldp_leaf0.json does.
  std::size_t device_of(const View& view) {
    std::vector<std::string_view> words;
    split_words(view.name, "_-.", words);
    std::erase_if(words, [](std::string_view word) { return lower_case(word).starts_with("lldp"); });
    const std::string name =
        words.empty() ? view.name : std::string(words.front().begin(), words.back().end());
    for (const std::string& each : {view.name, name}) {
      const auto known = devices_called_.find(lower_case(short_name(each)));
      if (known == devices_called_.end()) continue;
      for (const std::size_t device : known->second) {
        const std::string announced = lower_case(cabling_.devices[device].name);
        if (announced == lower_case(each) ||
            (known->second.size() == 1 && (short_name(each) == each || short_name(announced) == announced)))
          return device;
      }
    }
    return device_called(name);
  }

  Cabling& cabling_;
  std::vector<View> views_;
  std::map<std::string, std::set<std::size_t>> devices_called_;  // by short name, in lower case
};

}  // namespace

void read_lldpctl(std::span<const CablingFile> files, Cabling& cabling) {
  LldpReader reader(cabling);
  for (const CablingFile& file : files) reader.read(file);
  std::move(reader).finish();
}

}  // namespace sluice

#include "scenario/import/config_db.hpp"

#include <fmt/format.h>

#include <set>

#include "core/error.hpp"
#include "core/shallow_json.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

std::string field_text(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.dump();
  std::string text;
  for (const nlohmann::json& item : value) text += (text.empty() ? "" : ",") + field_text(item);
  return text;
}

bool has_ports(const nlohmann::json& tables) {
  return tables.contains("PORT") || tables.contains("PORT_QOS_MAP");
}

/// A switch with several ASICs has the tables of each under its name.
const nlohmann::json& tables_in(const nlohmann::json& all, const std::string& path, ImportReport& report) {
  const auto inner = has_ports(all) ? all.end() : std::find_if(all.begin(), all.end(), has_ports);
  if (inner == all.end()) return all;
  for (const auto& other : all.items()) {
    if (other.key() != inner.key()) report.unused("sets of tables", other.key(), [&] { return path; });
  }
  return *inner;
}

/// A dump of Redis has them under "value", and marks lists with @.
void take_fields(const nlohmann::json& entry, ConfigDb::Fields& fields) {
  const bool is_dump = entry.contains("value") && entry["value"].is_object();
  for (const auto& field : (is_dump ? entry["value"] : entry).items())
    fields[field.key().substr(0, field.key().find('@'))] = field_text(field.value());
}

}  // namespace

std::vector<int> indices_in(const std::string& text) {
  std::vector<std::string_view> parts;
  split_words(text, ", ", parts);
  std::vector<int> indices;
  for (const std::string_view part : parts) {
    const std::size_t dash = part.find('-');
    const std::int64_t first = integer_in(part.substr(0, dash)).value_or(-1);
    const std::int64_t last =
        dash == std::string_view::npos ? first : integer_in(part.substr(dash + 1)).value_or(-1);
    if (first < 0 || last < first || last > 63)
      throw InputError(
          fmt::format("expected numbers from 0 to 63, such as 3,4 or 3-4, not {}", excerpt(text)));
    for (auto index = static_cast<int>(first); index <= last; ++index) indices.push_back(index);
  }
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

void ConfigDb::read(const std::string& path, ImportReport& report) {
  const std::string text = read_plain_text(path, 64 * kMiB);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) throw InputError(path + ": the file is empty");
  text[first] == '#' || std::isdigit(static_cast<unsigned char>(text[first])) != 0
      ? read_lookup(text, path)
      : read_json(text, path, report);
}

void ConfigDb::read_json(const std::string& text, const std::string& path, ImportReport& report) {
  const auto place = [&] { return path; };
  const nlohmann::json all = placing_errors(place, [&] { return parse_shallow_json(text); });
  if (!all.is_object()) throw InputError(path + R"(: expected SONiC's tables, such as {"PORT": {...}})");
  for (const auto& table : tables_in(all, path, report).items()) {
    const std::string& name = table.key();
    if (!table.value().is_object()) {
      report.unused("tables", name, {});
    } else if (const std::size_t bar = name.find('|'); bar != std::string::npos) {
      take_fields(table.value(), tables_[name.substr(0, bar)][name.substr(bar + 1)]);
    } else {
      for (const auto& entry : table.value().items()) {
        if (entry.value().is_object()) take_fields(entry.value(), tables_[name][entry.key()]);
        if (!entry.value().is_object()) report.skipped("entries that have no fields", place);
      }
    }
  }
}

void ConfigDb::report_all_but(const UsedFields& used, ImportReport& report) const {
  for (const auto& [name, entries] : tables_) {
    const auto known = used.find(name);
    if (known == used.end()) report.unused("tables", name, {}, std::ssize(entries));
    if (known == used.end() || known->second.empty()) continue;
    for (const auto& entry : entries) {
      for (const auto& field : entry.second) {
        if (!known->second.contains(field.first)) report.unused("fields", name + "." + field.first, {});
      }
    }
  }
}

void ConfigDb::read_lookup(const std::string& text, const std::string& path) {
  std::vector<std::string_view> words;
  for_each_line(text, path, [&](std::string_view line, std::size_t /*number*/) {
    split_words(line.substr(0, line.find('#')), " \t", words);
    if (words.empty()) return;
    if (words.size() < 6)
      throw InputError("expected speed, cable, size, xon, xoff and threshold, as in pg_profile_lookup.ini");
    Fields& profile = tables_[kLookup][fmt::format("{}|{}", words[0], lower_case(words[1]))];
    const std::array names{"size", "xon", "xoff", "dynamic_th", "xon_offset"};
    for (std::size_t index = 2; index < std::min(words.size(), names.size() + 2); ++index)
      profile[names[index - 2]] = words[index];
  });
}

const ConfigDb::Table& ConfigDb::table(const std::string& name) const {
  static const Table none;
  const auto found = tables_.find(name);
  return found == tables_.end() ? none : found->second;
}

const ConfigDb::Fields* ConfigDb::find(const std::string& table_name, std::string reference) const {
  if (reference.starts_with("[" + table_name) && reference.ends_with(']') &&
      reference.size() > table_name.size() + 2)
    reference = reference.substr(table_name.size() + 2, reference.size() - table_name.size() - 3);
  const auto found = table(table_name).find(reference);
  return found == table(table_name).end() ? nullptr : &found->second;
}

std::string ConfigDb::name_of(const Fields* entry) const {
  for (const auto& [name, entries] : tables_) {
    for (const auto& [key, fields] : entries) {
      if (&fields == entry) return fmt::format("{} {}", name, excerpt(key));
    }
  }
  return "an entry";
}

const ConfigDb::PortEntries& ConfigDb::entries_of(const std::string& table_name,
                                                  const std::string& port) const {
  const auto [known, is_new] = by_port_.try_emplace(table_name);
  if (!is_new) return known->second[port];
  std::vector<std::string_view> parts;
  std::vector<std::string_view> ports;
  for (const auto& entry : table(table_name)) {
    split_words(entry.first, "|", parts);
    if (parts.empty()) continue;
    split_words(parts[std::max<std::size_t>(parts.size(), 2) - 2], ", ", ports);
    const std::vector<int> indices =
        parts.size() == 1 ? std::vector{-1}
                          : placing_errors([&] { return table_name + " " + excerpt(entry.first); },
                                           [&] { return indices_in(std::string(parts.back())); });
    for (const std::string_view name : ports) {
      PortEntries& own = known->second[std::string(name)];
      // An entry for this port alone outranks one for a list of ports.
      for (const int index : indices) {
        if (ports.size() == 1 || !own.are_its_own.contains(index)) own.by_index[index] = &entry.second;
        if (ports.size() == 1) own.are_its_own.insert(index);
      }
    }
  }
  return known->second[port];
}

std::map<int, const ConfigDb::Fields*> ConfigDb::of_port(const std::string& table_name,
                                                         const std::string& port) const {
  const auto& entries = entries_of(table_name, port).by_index;
  return {entries.lower_bound(0), entries.end()};
}

const ConfigDb::Fields* ConfigDb::entry_of(const std::string& table_name, const std::string& port) const {
  const auto& entries = entries_of(table_name, port).by_index;
  return entries.contains(-1) ? entries.at(-1) : nullptr;
}

}  // namespace sluice

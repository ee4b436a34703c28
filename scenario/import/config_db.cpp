#include "scenario/import/config_db.hpp"

#include <fmt/format.h>

#include <set>

#include "core/error.hpp"
#include "core/shallow_json.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

bool names_port(std::string_view list, const std::string& port) {
  std::vector<std::string_view> ports;
  split_words(list, ", ", ports);
  return std::ranges::count(ports, port) > 0;
}

std::string field_text(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.dump();
  std::string text;
  for (const nlohmann::json& item : value) text += (text.empty() ? "" : ",") + field_text(item);
  return text;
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

void ConfigDb::read(const std::string& path) {
  const std::string text = read_plain_text(path, 64 * kMiB);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) throw InputError(path + ": the file is empty");
  text[first] == '#' || std::isdigit(static_cast<unsigned char>(text[first])) != 0 ? read_lookup(text, path)
                                                                                   : read_json(text, path);
}

void ConfigDb::read_json(const std::string& text, const std::string& path) {
  nlohmann::json all;
  try {
    all = parse_shallow_json(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path, error.what()));
  }
  if (!all.is_object()) throw InputError(path + R"(: expected SONiC's tables, such as {"PORT": {...}})");
  for (const auto& table : all.items()) {
    if (!table.value().is_object()) continue;
    for (const auto& entry : table.value().items()) {
      if (!entry.value().is_object()) continue;
      Fields& fields = tables_[table.key()][entry.key()];
      for (const auto& field : entry.value().items()) fields[field.key()] = field_text(field.value());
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

std::map<int, const ConfigDb::Fields*> ConfigDb::of_port(const std::string& table_name,
                                                         const std::string& port) const {
  std::map<int, const Fields*> entries;
  std::set<int> alone;
  for (const auto& [key, fields] : table(table_name)) {
    const std::size_t bar = key.rfind('|');
    if (bar == std::string::npos || !names_port(std::string_view(key).substr(0, bar), port)) continue;
    try {
      // An entry for this port alone outranks one for a list of ports.
      for (const int index : indices_in(key.substr(bar + 1))) {
        if (bar == port.size() || !alone.contains(index)) entries[index] = &fields;
        if (bar == port.size()) alone.insert(index);
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{} {}: {}", table_name, excerpt(key), error.what()));
    }
  }
  return entries;
}

const ConfigDb::Fields* ConfigDb::entry_of(const std::string& table_name, const std::string& port) const {
  if (const Fields* const own = find(table_name, port)) return own;
  for (const auto& [key, fields] : table(table_name)) {
    if (names_port(key, port)) return &fields;
  }
  return nullptr;
}

}  // namespace sluice

#include "scenario/document.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <sstream>
#include <unordered_map>

#include "cc/registry.hpp"
#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/toml_limits.hpp"
#include "switch/policy/algorithm_choice.hpp"

namespace sluice {
namespace {

constexpr Bytes kLargestFile = 64 * kMiB;
// Keys are found by walking their table.
constexpr std::size_t kMostKeys = 100'000;

/// [cc.DCQCN] must be the same table as [cc.dcqcn].
std::string usual_spelling(const std::string& table, std::string_view key) {
  std::vector<std::string> names;
  if (table == "cc") names = algorithm_names();
  if (table == "paths") names = path_algorithm_names();
  if (table == "receiver") names = receiver_algorithm_names();
  if (std::ranges::count(kAlgorithmKeys, table, &AlgorithmKey::name) > 0) names = switch_algorithm_names();
  for (const std::string& name : names) {
    if (same_name(name, key)) return name;
  }
  return std::string(key);
}

/// Turns toml++'s tree into ours.
class Converter {
 public:
  explicit Converter(std::function<std::string(const toml::source_region&)> origin_of)
      : origin_of_(std::move(origin_of)) {}

  [[nodiscard]] Entry entry(std::string key, const toml::node& node, int depth = 0) const {
    Entry result{.key = std::move(key), .origin = origin_of_(node.source())};
    if (depth > kDeepestNesting)
      throw InputError(
          fmt::format("{}: tables and lists can nest at most {} deep", result.origin, kDeepestNesting));
    if (const toml::table* table = node.as_table()) {
      if (table->size() > kMostKeys)
        throw InputError(fmt::format("{}: a table can have at most {} keys", result.origin, kMostKeys));
      // toml++ sorts keys, but the order of jobs and variants matters.
      std::vector<std::pair<std::string, const toml::node*>> children;
      for (const auto& [name, child] : *table) {
        const std::string usual = usual_spelling(result.key, name.str());
        children.emplace_back(table->contains(usual) ? name.str() : usual, &child);
      }
      std::ranges::stable_sort(children, [](const auto& left, const auto& right) {
        return left.second->source().begin < right.second->source().begin;
      });
      for (const auto& [name, child] : children) result.children.push_back(entry(name, *child, depth + 1));
    } else if (node.is_array_of_tables()) {
      result.is_list = true;
      for (const toml::node& item : *node.as_array()) {
        result.children.push_back(entry(std::to_string(result.children.size()), item, depth + 1));
      }
    } else {
      result.value = value(node);
    }
    return result;
  }

 private:
  [[nodiscard]] Value value(const toml::node& node) const {
    if (const auto* flag = node.as_boolean()) return {flag->get()};
    if (const auto* integer = node.as_integer()) return {integer->get()};
    if (const auto* number = node.as_floating_point()) return {number->get()};
    if (const auto* text = node.as_string()) return {text->get()};
    if (!node.is_array()) {
      throw InputError(origin_of_(node.source()) +
                       ": expected a number, text, true, false or a list of those");
    }
    Value::List list;
    list.reserve(node.as_array()->size());
    for (const toml::node& item : *node.as_array()) list.push_back(value(item));
    return {std::move(list)};
  }

  std::function<std::string(const toml::source_region&)> origin_of_;
};

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number)
    text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find_first_of("\r\n"));
}

/// The commonest slip is a quantity or a name without its quotes.
std::string hint_for(std::string_view line) {
  const std::size_t equals = line.find('=');
  if (equals == std::string_view::npos) return "";
  const std::string_view written = trim(line.substr(equals + 1, line.find('#', equals) - equals - 1));
  if (written.find("\u201C") != std::string_view::npos || written.find("\u201E") != std::string_view::npos)
    return R"(; it has typographic quotes, where TOML needs plain ones: ")";
  if (written.find(',') != std::string_view::npos &&
      written.find_first_not_of("0123456789,.") == std::string_view::npos)
    return "; the comma could be a decimal mark or a separator. Write 1.5, 1500, or a list as [1, 500]";
  if (written.find('\\') != std::string_view::npos && trim(line).starts_with("file"))
    return "; write a path with / in place of \\";
  const std::string guess = fmt::format("{} = \"{}\"", trim(line.substr(0, equals)), written);
  const auto parses = [](std::string_view candidate) {
    try {
      require_modest_toml(candidate, "the line");
      return !toml::parse(candidate).empty();
    } catch (const toml::parse_error&) {
      return false;
    }
  };
  const bool plain = !written.empty() && written.find_first_of("[{'") == std::string_view::npos;
  return plain && !parses(line) && parses(guess) ? fmt::format("; did you mean {}?", guess) : "";
}

/// On a command line, [leaf0,spine1] needs no quotes either.
Value bare_value(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('[') || !text.ends_with(']')) return {std::string(text)};
  Value::List list;
  std::istringstream items{std::string(text.substr(1, text.size() - 2))};
  for (std::string item; std::getline(items, item, ',');) list.push_back({std::string(trim(item))});
  return {list};
}

bool is_number(const std::string& key) { return key.find_first_not_of("0123456789") == std::string::npos; }

}  // namespace

const Entry* Entry::find(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Entry::key);
  return found == children.end() ? nullptr : &*found;
}

Entry* Entry::find(std::string_view child) {
  const auto found = std::ranges::find(children, child, &Entry::key);
  return found == children.end() ? nullptr : &*found;
}

std::optional<Entry> Entry::take(std::string_view child) {
  const auto found = std::ranges::find(children, child, &Entry::key);
  if (found == children.end()) return std::nullopt;
  Entry taken = std::move(*found);
  children.erase(found);
  return taken;
}

void Entry::merge(const Entry& overlay) { merge_all(std::array{&overlay}); }

void Entry::merge_all(std::span<const Entry* const> overlays) {
  // A value replaces all that came before it, and whatever follows replaces the value.
  std::size_t first = 0;
  for (std::size_t index = 0; index < overlays.size(); ++index) {
    if (overlays[index]->value || (index == 0 ? value : overlays[index - 1]->value)) first = index + 1;
  }
  const std::optional<Value> replaced = first > 1 ? overlays[first - 2]->value : value;
  if (first > 0) *this = *overlays[first - 1];
  // A model's shape only amends its name.
  if (key == "model" && first > 0 && replaced && !value && find("name") == nullptr)
    children.push_back({"name", origin, replaced});
  if (first == overlays.size()) return;

  std::unordered_map<std::string, std::size_t> place_of;
  for (std::size_t place = 0; place < children.size(); ++place) place_of.emplace(children[place].key, place);
  std::map<std::size_t, std::vector<const Entry*>> overlays_at;
  for (const Entry* overlay : overlays.subspan(first)) {
    for (const Entry& child : overlay->children) {
      const bool is_appended = overlay->is_list && is_list && is_number(child.key);
      const std::string child_key = is_appended ? std::to_string(children.size()) : child.key;
      const auto [entry, is_new] = place_of.try_emplace(child_key, children.size());
      if (is_new || is_appended) {
        children.emplace_back(child).key = child_key;
      } else {
        overlays_at[entry->second].push_back(&child);
      }
    }
  }
  for (const auto& [place, own] : overlays_at) children[place].merge_all(own);
}

Entry parse_document(std::string_view text, const std::string& file_name) {
  require_modest_toml(text, file_name);
  try {
    Entry document = Converter([&](const toml::source_region& source) {
                       return fmt::format("{}:{}", file_name, source.begin.line);
                     }).entry("", toml::parse(text));
    document.origin = file_name;
    return document;
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    if (lower_case(error.description()).find("utf-8") != std::string::npos)
      throw InputError(
          fmt::format("{}:{}: this is not UTF-8; save the file in that encoding", file_name, line));
    throw InputError(fmt::format("{}:{}: this is not valid TOML: {}{}", file_name, line, error.description(),
                                 hint_for(line_of(text, line))));
  }
}

Entry read_document(const std::string& path) { return parse_document(read_utf8(path, kLargestFile), path); }

Entry parse_assignment(const std::string& assignment, const std::string& flag) {
  const auto parse = [&](const std::string& text) -> std::optional<Entry> {
    require_modest_toml(text, flag);
    try {
      return Converter([&](const toml::source_region&) { return flag + " " + assignment; })
          .entry("", toml::parse(text));
    } catch (const toml::parse_error&) {
      return std::nullopt;
    }
  };
  // A quoted name in the key may itself hold an equals sign.
  for (std::size_t equals = assignment.find('='); equals != std::string::npos;
       equals = assignment.find('=', equals + 1)) {
    std::optional<Entry> document = parse(assignment.substr(0, equals) + "=0");
    if (!document || document->children.empty()) continue;
    if (std::optional<Entry> as_toml = parse(assignment)) return *as_toml;
    Entry* leaf = &*document;
    while (!leaf->children.empty()) leaf = &leaf->children.front();
    leaf->value = bare_value(assignment.substr(equals + 1));
    return *document;
  }
  throw InputError(fmt::format("{} {}: expected KEY=VALUE, such as switch.ecn.kmin=100KB", flag, assignment));
}

}  // namespace sluice

#include "scenario/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/spelling.hpp"

namespace sluice {
namespace {

constexpr std::size_t kLongestName = 100;
constexpr std::size_t kMostJobs = 10'000;
constexpr std::size_t kMostVariants = 1000;
constexpr const char* kOnlyVariant = "default";

std::vector<std::string> keys_of(const Entry* table) {
  std::vector<std::string> keys;
  if (table == nullptr) return keys;
  keys.reserve(table->children.size());
  for (const Entry& child : table->children) keys.push_back(child.key);
  return keys;
}

/// Turns [[job]] with name = "train" into job.train, so that a dotted path can reach it.
void key_by_name(Entry& parent, const std::string& list_key, std::size_t most) {
  Entry* const list = parent.find(list_key);
  if (list == nullptr) return;
  if (list->children.size() > most)
    throw InputError(
        fmt::format("{}: {}: there can be at most {}", list->children[most].origin, list_key, most));
  std::set<std::string> names;
  for (Entry& item : list->children) {
    const std::optional<Entry> name = list->is_list ? item.take("name") : std::nullopt;
    const auto refuse = [&](std::string_view problem) {
      throw InputError(fmt::format("{}: {}.name: {}", name ? name->origin : item.origin, list_key, problem));
    };
    if (name && (!name->value || name->value->as<Value::List>() != nullptr)) refuse("expected some text");
    if (list->is_list) item.key = name ? name->value.value().text() : list_key + item.key;
    const bool printable =
        std::ranges::none_of(item.key, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; });
    if (item.key.empty() || item.key.size() > kLongestName || !printable) {
      refuse(fmt::format("expected 1 to {} bytes of text, with no control characters", kLongestName));
    }
    if (!names.insert(item.key).second)
      refuse(fmt::format("\"{}\" is used twice; give each its own name", item.key));
  }
  list->is_list = false;
}

/// A dotted path to a job that does not exist is a slip, unless it also says what kind of job to add.
void require_known_jobs(const Entry& document, const Entry& overlay) {
  const Entry* const jobs = overlay.find("job");
  if (jobs == nullptr || jobs->is_list) return;
  const std::vector<std::string> known = keys_of(document.find("job"));
  const std::set<std::string_view> names(known.begin(), known.end());
  for (const Entry& job : jobs->children) {
    if (job.value || job.find("pattern") != nullptr || names.contains(job.key)) continue;
    throw InputError(fmt::format("{}: job.{}: there is no such job; {}", job.origin, key_literal(job.key),
                                 suggest(job.key, known)));
  }
}

void lay_over(Entry& document, Entry overlay) {
  require_known_jobs(document, overlay);
  key_by_name(overlay, "job", kMostJobs);
  document.merge(overlay);
}

Entry merged_assignments(const std::vector<std::string>& assignments) {
  std::vector<Entry> parsed(assignments.size());
  std::vector<const Entry*> overlays;
  for (std::size_t index = 0; index < assignments.size(); ++index)
    overlays.push_back(&(parsed[index] = parse_assignment(assignments[index])));
  Entry merged;
  merged.merge_all(overlays);
  return merged;
}

/// Whether the error is there without any variant too.
bool fails_alike(Entry document, const Entry& command_line, const InputError& error, const Purpose& purpose) {
  try {
    Warnings ignored;
    lay_over(document, command_line);
    resolve(document, ignored, purpose);
    return false;
  } catch (const InputError& other) {
    return std::string_view(other.what()) == error.what();
  }
}

void warn_of_overridden(const Entry& variant, const Entry& command_line, const std::string& name,
                        Warnings& warnings) {
  std::map<std::string_view, const Entry*> entries;
  for (const Entry& entry : variant.children) entries.emplace(entry.key, &entry);
  for (const Entry& given : command_line.children) {
    if (!entries.contains(given.key)) continue;
    const Entry* const own = entries.at(given.key);
    if (given.value && own->value && given.value->text() != own->value->text()) {
      warnings.add(
          fmt::format("{}: this overrides what variant \"{}\" sets at {}", given.origin, name, own->origin));
    }
    warn_of_overridden(*own, given, name, warnings);
  }
}

std::vector<Entry> choose_variants(const Entry& all, const std::vector<std::string>& wanted) {
  if (wanted.empty()) return all.children;
  std::vector<Entry> chosen;
  for (const std::string& name : wanted) {
    const Entry* const variant = all.find(name);
    if (variant == nullptr) {
      throw InputError(
          fmt::format("--variant {}: there is no such variant; {}", name, suggest(name, keys_of(&all))));
    }
    if (std::ranges::find(chosen, name, &Entry::key) == chosen.end()) chosen.push_back(*variant);
  }
  return chosen;
}

/// Variants can differ in anything, even in which keys exist, so each is written out whole.
std::string to_toml(const std::vector<ResolvedTable>& tables, const std::optional<std::string>& variant) {
  std::string text = variant ? fmt::format("\n[[variant]]\nname = {}\n", Value{*variant}.literal()) : "";
  for (const ResolvedTable& table : tables) {
    const std::string path = (variant ? "variant." : "") + table.path;
    if (!table.path.empty())
      text += table.is_list_item ? fmt::format("\n[[{}]]\n", path) : fmt::format("\n[{}]\n", path);
    for (const auto& [key, value] : table.values) text += fmt::format("{} = {}\n", key, value.literal());
  }
  return text;
}

/// Those about variants that were not chosen are left out.
void read_expectations(Scenario& scenario, const Section& root, const std::vector<std::string>& all_variants,
                       const Purpose& purpose) {
  std::vector<ResolvedTable> tables;
  const std::vector<Section> sections = root.items("expect");
  if (sections.empty()) return;
  std::map<std::string, FigureCheck> runs;
  for (const Experiment& experiment : scenario.experiments)
    runs.emplace(
        experiment.variant,
        purpose.figure_check ? purpose.figure_check(experiment) : [](const std::string&) {});
  for (const Section& section : sections) {
    Expectation expectation;
    Settings settings;
    expectation.declare(settings);
    section.read(settings);
    if (!section.placing_errors("", [&] { return expectation.fits(runs, all_variants); })) continue;
    tables.push_back({"expect", true, current_values(settings)});
    scenario.expectations.push_back(expectation);
  }
  scenario.resolved += to_toml(tables, std::nullopt);
}

}  // namespace

Scenario load_scenario(Entry document, const std::vector<std::string>& assignments,
                       const std::vector<std::string>& only_variants, const Purpose& purpose) {
  Warnings warnings;
  key_by_name(document, "job", kMostJobs);
  key_by_name(document, "variant", kMostVariants);
  (void)Section(document, warnings).items("variant");  // refuses [variant] for [[variant]]
  Entry variants = document.take("variant").value_or(Entry{});
  const bool has_variants = !variants.children.empty();
  if (!has_variants) variants.children.push_back({.key = kOnlyVariant});

  Entry command_line = merged_assignments(assignments);
  if (const std::optional<Entry> for_variants = command_line.take("variant")) {
    const std::vector<std::string> known = keys_of(&variants);
    const auto is_known = [&](const Entry& each) {
      return !each.value && variants.find(each.key) != nullptr;
    };
    if (for_variants->value || !std::ranges::all_of(for_variants->children, is_known)) {
      throw InputError(fmt::format("{}: expected variant.NAME.KEY, where NAME is one of {}",
                                   for_variants->origin, fmt::join(known, ", ")));
    }
    variants.merge(*for_variants);
  }

  Scenario scenario{
      .experiments = {}, .warnings = {}, .resolved = "# Every setting of these runs, defaults included.\n"};
  for (const Entry& variant : choose_variants(variants, only_variants)) {
    try {
      if (const Entry* const nested = variant.find("variant"))
        throw InputError(nested->origin + ": variant: variants cannot nest");
      if (const Entry* const own = variant.find("expect"))
        throw InputError(own->origin +
                         R"(: expect: write it as [[expect]], and name its variant with variant = "NAME")");
      Entry merged = document;
      lay_over(merged, variant);
      lay_over(merged, command_line);
      warn_of_overridden(variant, command_line, variant.key, warnings);
      ResolvedVariant resolved = resolve(std::move(merged), warnings, purpose);
      resolved.experiment.variant = variant.key;
      scenario.experiments.push_back(std::move(resolved.experiment));
      scenario.resolved += to_toml(resolved.tables, has_variants ? std::optional(variant.key) : std::nullopt);
    } catch (const InputError& error) {
      if (!has_variants || fails_alike(document, command_line, error, purpose)) throw;
      throw InputError(fmt::format("{} (in variant \"{}\")", error.what(), variant.key));
    }
  }
  if (const Entry* const given = command_line.find("expect")) document.merge({.children = {*given}});
  read_expectations(scenario, Section(document, warnings), keys_of(&variants), purpose);
  scenario.warnings = warnings.all();
  return scenario;
}

}  // namespace sluice

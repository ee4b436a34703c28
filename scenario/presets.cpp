#include "scenario/presets.hpp"

#include <algorithm>
#include <array>

#include "core/spelling.hpp"

namespace sluice {
namespace {

struct Preset {
  const char* name;
  const char* toml;
};

constexpr std::array<Preset, 3> kPresets{{
    {"roce", ""},
    // It stands in for TCP and iWARP: no pauses, selective resending, and DCTCP's step marking.
    {"lossy-dctcp", R"(
nic = { transport = "rc-ooo", cc = "dctcp" }
switch.flow_control = "none")"},
    {"mrc", R"(
nic.transport = "mrc"
switch = { flow_control = "none", trim = true})"},
}};

std::string text_at(const Entry& table, std::initializer_list<std::string_view> path,
                    const std::string& otherwise) {
  const Entry* entry = &table;
  for (const std::string_view key : path) entry = entry != nullptr ? entry->find(key) : nullptr;
  return entry != nullptr && entry->value ? entry->value->text() : otherwise;
}

/// `job` may be any table without a transport of its own.
bool uses_mrc(const Entry& job, const Entry& document) {
  return same_name(text_at(job, {"nic", "transport"}, text_at(document, {"nic", "transport"}, "rc")), "mrc");
}

bool all_use_mrc(const Entry& document) {
  const Entry* const jobs = document.find("job");
  if (jobs == nullptr || jobs->children.empty()) return uses_mrc({}, document);
  return std::ranges::all_of(jobs->children, [&](const Entry& job) { return uses_mrc(job, document); });
}

/// Adds what `document` lacks. All of its own entries keep their places and origins.
void fill_in(Entry& document, const Entry& defaults, const std::string& origin) {
  for (const Entry& child : defaults.children) {
    if (document.find(child.key) == nullptr) document.children.push_back({child.key, origin, child.value});
    if (Entry& own = *document.find(child.key); !own.value && !own.is_list) fill_in(own, child, origin);
  }
}

/// Whether the scenario asks for flow control, or changes how priorities are told apart or served.
bool arranges_priorities(const Entry& table) {
  static const Entry kUsual = parse_document(R"(
      flow_control = "none"
      lossless = [3]
      trust = "dscp"
      dscp_map = []
      dscp = "auto"
      strict = [6, 7]
      weights = [1, 1, 1, 1, 1, 1, 1, 1]
      min_rates = []
      max_rates = []
      high = []
      low = [])",
                                             "mrc");
  return std::ranges::any_of(table.children, [](const Entry& child) {
    if (!child.value) return child.key != "cc" && arranges_priorities(child);
    const Entry* const usual = kUsual.find(child.key);
    return usual != nullptr && lower_case(child.value->literal()) != usual->value.value().literal();
  });
}

/// Beside standard RoCE, MRC gets a lossy class with trimming, so that each runs as it would by itself.
void give_mrc_its_own_class(Entry& document) {
  Entry* const jobs = document.find("job");
  if (jobs == nullptr) return;
  const Entry priority = parse_document(arranges_priorities(document) ? "" : "priority = 2", "mrc");
  bool any = false;
  for (Entry& job : jobs->children) {
    if (job.value || !uses_mrc(job, document)) continue;
    fill_in(job, priority, document.origin);
    any = true;
  }
  if (any) fill_in(document, parse_document("switch.trim = true", "mrc"), document.origin);
}

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> names(kPresets.size());
  std::ranges::transform(kPresets, names.begin(), &Preset::name);
  return names;
}

Entry with_preset(Entry document) {
  std::string name = text_at(document, {"preset"}, "auto");
  if (name == "auto" && all_use_mrc(document)) name = "mrc";
  if (name == "auto") give_mrc_its_own_class(document);
  for (const Preset& preset : kPresets) {
    if (same_name(preset.name, name))
      fill_in(document, parse_document(preset.toml, preset.name), document.origin);
  }
  return document;
}

}  // namespace sluice

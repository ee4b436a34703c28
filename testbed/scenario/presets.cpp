#include "testbed/scenario/presets.hpp"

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
switch = { flow_control = "none", ecn.profile = "dctcp" })"},
    {"mrc", R"(
nic.transport = "mrc"
switch = { flow_control = "none", trim = true, ecn.profile = "nscc" })"},
}};

std::string text_at(const Entry& table, std::initializer_list<std::string_view> path,
                    const std::string& otherwise) {
  const Entry* entry = &table;
  for (const std::string_view key : path) entry = entry != nullptr ? entry->find(key) : nullptr;
  return entry != nullptr && entry->value ? entry->value->text() : otherwise;
}

bool all_use_mrc(const Entry& document) {
  const std::string usual = text_at(document, {"nic", "transport"}, "rc");
  const Entry* const jobs = document.find("job");
  if (jobs == nullptr || jobs->children.empty()) return same_name(usual, "mrc");
  return std::ranges::all_of(jobs->children, [&](const Entry& job) {
    return same_name(text_at(job, {"nic", "transport"}, usual), "mrc");
  });
}

/// Adds what `document` lacks. All of its own entries keep their places and origins.
void fill_in(Entry& document, const Entry& defaults, const std::string& origin) {
  for (const Entry& child : defaults.children) {
    if (document.find(child.key) == nullptr) document.children.push_back({child.key, origin, child.value});
    if (Entry& own = *document.find(child.key); !own.value && !own.is_list) fill_in(own, child, origin);
  }
}

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> names(kPresets.size());
  std::ranges::transform(kPresets, names.begin(), &Preset::name);
  return names;
}

Entry with_preset(Entry document) {
  std::string name = text_at(document, {"preset"}, "auto");
  if (name == "auto") name = all_use_mrc(document) ? "mrc" : "roce";
  for (const Preset& preset : kPresets) {
    if (same_name(preset.name, name))
      fill_in(document, parse_document(preset.toml, preset.name), document.origin);
  }
  return document;
}

}  // namespace sluice

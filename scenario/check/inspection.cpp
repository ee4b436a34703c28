#include "scenario/check/inspection.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

namespace sluice {
namespace {

const char* safety_name(Safety safety) {
  constexpr std::array<const char*, 3> kNames{"ok", "warning", "unsafe"};
  return kNames[static_cast<std::size_t>(safety)];
}

std::string place_of(const Remark& remark) {
  constexpr std::size_t kMostNamed = 3;
  if (remark.switches.empty()) return "";
  if (remark.switches.size() <= kMostNamed) return fmt::format("{}: ", fmt::join(remark.switches, ", "));
  return fmt::format("{} and {} more: ", remark.switches.front(), remark.switches.size() - 1);
}

}  // namespace

void Inspection::add(std::string_view check, Safety safety, const std::string& text,
                     const std::string& at_switch) {
  const auto [entry, is_new] = place_of_text.try_emplace(text, remarks.size());
  if (is_new) remarks.push_back({std::string(check), safety, text});
  Remark* const same = &remarks[entry->second];
  if (!at_switch.empty() && (same->switches.empty() || same->switches.back() != at_switch))
    same->switches.push_back(at_switch);
}

Safety Inspection::safety() const {
  return remarks.empty() ? Safety::kOk : std::ranges::max(remarks, {}, &Remark::safety).safety;
}

std::vector<SenderKind> senders_of(const Experiment& experiment) {
  std::vector<SenderKind> senders;
  const auto add = [&](const std::string& name, const auto& nics, Priority priority) {
    std::set<const NicProfile*> seen{nullptr};
    for (const auto& nic : nics) {
      if (seen.insert(nic.get()).second) senders.push_back({name, nic.get(), priority});
    }
  };
  for (const Job& job : experiment.jobs)
    add("job " + Value{job.name}.literal(), job.nics, job.settings.priority);
  if (senders.empty()) add("RoCE", experiment.nics, JobSettings{}.priority);
  return senders;
}

Inspection inspect(const Experiment& experiment) {
  Inspection inspection{experiment.variant, {}};
  for (const auto part :
       {inspect_buffers, inspect_classes, inspect_dependencies, inspect_hazards, inspect_cabling})
    part(experiment, inspection);
  return inspection;
}

std::string inspections_text(std::span<const Inspection> inspections) {
  std::string text;
  for (const Inspection& inspection : inspections) {
    const auto count = [&](Safety safety) {
      return std::ranges::count(inspection.remarks, safety, &Remark::safety);
    };
    const auto warnings = count(Safety::kWarning);
    text += fmt::format("{}{}: {}, with {} warning{}\n", text.empty() ? "" : "\n", inspection.variant,
                        count(Safety::kUnsafe) > 0 ? "UNSAFE" : "safe", warnings, warnings == 1 ? "" : "s");
    for (const Remark& remark : inspection.remarks) {
      text += fmt::format("  {:<9}{:<18}{}{}\n",
                          remark.safety == Safety::kUnsafe ? "UNSAFE" : safety_name(remark.safety),
                          remark.check, place_of(remark), remark.text);
    }
  }
  return text;
}

std::string inspections_json(std::span<const Inspection> inspections, std::span<const std::string> warnings) {
  using Json = nlohmann::ordered_json;
  const auto is_safe = [](const Inspection& each) { return each.safety() != Safety::kUnsafe; };
  Json all{{"format", 1},
           {"version", SLUICE_VERSION},
           {"safe", std::ranges::all_of(inspections, is_safe)},
           {"warnings", warnings},
           {"variants", Json::array()}};
  for (const Inspection& inspection : inspections) {
    Json checks = Json::array();
    for (const Remark& remark : inspection.remarks)
      checks.push_back({{"check", remark.check},
                        {"verdict", safety_name(remark.safety)},
                        {"switches", remark.switches},
                        {"text", remark.text}});
    all["variants"].push_back(
        {{"variant", inspection.variant}, {"safe", is_safe(inspection)}, {"checks", checks}});
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sluice

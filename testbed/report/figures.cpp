#include "testbed/report/figures.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "testbed/report/findings.hpp"
#include "testbed/report/summary_json.hpp"

namespace sluice {
namespace {

void add_figures(std::map<std::string, std::optional<Value>>& values, const std::string& name,
                 const nlohmann::ordered_json& json) {
  if (json.is_object()) {
    for (const auto& entry : json.items())
      add_figures(values, name + (name.empty() ? "" : ".") + entry.key(), entry.value());
  }
  if (json.is_null()) values[name];
  if (json.is_boolean()) values[name].emplace().held = json.get<bool>();
  if (json.is_number()) values[name].emplace().held = json.get<double>();
  if (name == "seed") values[name].emplace().held = json.get<std::int64_t>();  // a double would round it
  if (json.is_string()) values[name].emplace().held = json.get<std::string>();
}

/// It has the optional parts whose figures may be asked for.
RunResult specimen_of(const Experiment& experiment) {
  RunResult run;
  run.live = LiveResult{};
  run.deadlock = DeadlockResult{};
  for (const Job& job : experiment.jobs) {
    JobResult& result = run.jobs.emplace_back();
    result.name = job.name;
    result.iteration = result.latency = LapTimes{};
    result.step = StepResult{};
    result.gap = GapResult{};
    result.alone = AloneResult{{}, {}, LapTimes{}};
  }
  return run;
}

}  // namespace

std::optional<double> number_of(const std::optional<Value>& figure) {
  if (figure && figure->as<std::int64_t>() != nullptr)
    return static_cast<double>(*figure->as<std::int64_t>());
  return figure && figure->as<double>() != nullptr ? std::optional(*figure->as<double>()) : std::nullopt;
}

Figures::Figures(const RunResult& run) : Figures(of_summary(summary_json({&run, 1}, {})).at(0)) {}

std::vector<Figures> Figures::of_summary(const std::string& json) {
  std::vector<Figures> all;
  try {
    const auto summary = nlohmann::ordered_json::parse(json);
    for (const auto& run : summary.at("runs")) {
      Figures figures;
      add_figures(figures.values_, "", run);
      for (const auto& job : run.at("jobs"))
        add_figures(figures.values_, "job." + job.at("name").get<std::string>(), job);
      for (const std::string_view kind : kFindingKinds) {
        const auto count = std::ranges::count_if(
            run.at("findings"), [&](const auto& finding) { return finding.at("kind") == kind; });
        figures.values_[fmt::format("finding.{}", kind)].emplace().held = static_cast<double>(count);
      }
      all.push_back(std::move(figures));
    }
  } catch (const nlohmann::json::exception&) {
    all.clear();
  }
  return all;
}

bool Figures::ended_as_asked() const {
  const std::string status = text("status");
  return status == status_name(Status::kCompleted) || status == status_name(Status::kInterrupted);
}

std::vector<std::string> Figures::numeric_names() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : values_) {
    if (number_of(value)) names.push_back(name);
  }
  return names;
}

std::optional<Value> Figures::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::nullopt : found->second;
}

void Figures::require(const std::string& name, const Experiment& experiment) {
  const Figures all(specimen_of(experiment));
  if (all.values_.contains(name)) return;
  std::vector<std::string> names;
  names.reserve(all.values_.size());
  for (const auto& entry : all.values_) names.push_back(entry.first);
  const auto within = all.values_.lower_bound(name);
  const std::string closest = within != all.values_.end() && within->first.starts_with(name)
                                  ? within->first
                                  : closest_name(name, names);
  throw InputError(fmt::format(
      "there is no figure {}; {}", Value{name}.literal(),
      closest.empty()
          ? "figures are named as in --json, such as status, totals.drops, job.NAME.time_us or finding.KIND"
          : fmt::format("did you mean \"{}\"?", closest)));
}

}  // namespace sluice

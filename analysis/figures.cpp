#include "analysis/figures.hpp"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "analysis/findings/findings.hpp"
#include "analysis/report/summary_json.hpp"
#include "core/error.hpp"
#include "core/spelling.hpp"

namespace sluice {
namespace {

void add_figures(std::map<std::string, std::optional<Value>>& values, const std::string& name,
                 const nlohmann::ordered_json& json) {
  if (json.is_object()) {
    for (const auto& entry : json.items())
      add_figures(values, name + (name.empty() ? "" : ".") + entry.key(), entry.value());
  }
  if (json.is_array() && name.ends_with(".by_size.buckets")) {
    for (std::size_t index = 0; index < json.size(); ++index)
      add_figures(values, fmt::format("{}.{}", name, index), json[index]);
  }
  if (json.is_array() && name.ends_with(".scaling")) {
    for (const auto& point : json)
      add_figures(values, fmt::format("{}.{}", name, point.at("gpus").get<std::size_t>()), point);
  }
  if (json.is_null()) values[name];
  if (json.is_boolean()) values[name].emplace().held = json.get<bool>();
  if (json.is_number()) values[name].emplace().held = json.get<double>();
  if (name == "seed") values[name].emplace().held = json.get<std::int64_t>();  // a double would round it
  if (json.is_string()) values[name].emplace().held = json.get<std::string>();
}

/// The flow engine looks for no others.
constexpr auto kFindingKindsOfRates = std::to_array<std::string_view>(
    {"ecmp-collision", "oversubscription", "slow-link", "incast", "idle-planes", "straggler"});

/// It has the optional parts whose figures may be asked for. Its jobs have no name, and one bucket of sizes.
RunResult specimen_run() {
  RunResult run;
  run.live = LiveRecord{};
  run.fluid = FluidRecord{};
  run.deadlock = DeadlockResult{};
  run.queues = QueueResults{.busiest = {QueueDistribution{}}};
  JobResult& job = run.jobs.emplace_back();
  job.by_size = SizeResults{.short_up_to = 0, .buckets = {SizeBucket{}}};
  job.incasts = IncastResults{};
  job.iteration = job.latency = LatencyTimes{};
  job.step.emplace().model = ModelStepResult{};
  job.scaling = {ScalingPoint{0, job.step, {}}};
  job.gap = GapResult{};
  job.streams = StreamResults{};
  job.alone = AloneResult{{}, {}, LatencyTimes{}};
  job.unfinished = UnfinishedJob{};
  run.jobs.push_back(job);
  run.jobs.back().unfinished.value().has_requests = true;
  return run;
}

/// Where job.NAME ends in a figure's name, or 0. A job's name may have dots of its own.
std::size_t end_of_job(std::string_view name,
                       const std::function<bool(std::string_view job, std::string_view figure)>& fits) {
  for (std::size_t dot = name.rfind('.'); dot != std::string::npos && dot > 0;
       dot = name.rfind('.', dot - 1)) {
    if (fits(name.substr(0, dot), name.substr(dot + 1))) return dot;
  }
  return 0;
}

/// Whether a job's figure only grows as its work goes on.
bool is_count_of_work(std::string_view figure) {
  return figure == "fabric_bytes" || figure == "inside_bytes" || figure == "wrong" ||
         figure.starts_with("flows_") || figure.ends_with("_us.count") ||
         (figure.starts_with("stream.") && figure.find('_') == std::string_view::npos);
}

/// The same figure with 0 for the number after `list`, and that number, or else 0.
std::pair<std::string, std::int64_t> in_first_of(std::string_view list, std::string figure) {
  const std::size_t place = figure.rfind(list);
  if (place == std::string::npos) return {figure, 0};
  const std::size_t first = place + list.size();
  std::uint32_t number = 0;
  std::from_chars(figure.data() + first, figure.data() + figure.size(), number);
  const std::string digits = std::to_string(number);
  if (figure.compare(first, digits.size(), digits) == 0) figure.replace(first, digits.size(), "0");
  return {figure, number};
}

/// As the specimen has it, and the number of the bucket of sizes that it named.
std::pair<std::string, std::int64_t> in_first_bucket(std::string figure) {
  return in_first_of("by_size.buckets.", in_first_of("scaling.", std::move(figure)).first);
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
      const bool is_interrupted = run.at("status") == status_name(Status::kInterrupted);
      figures.was_cut_off_ = run.at("jobs").empty() && run.at("status") != status_name(Status::kCompleted);
      for (const auto& job : run.at("jobs")) {
        const std::string name = "job." + job.at("name").get<std::string>();
        add_figures(figures.values_, name, job);
        const bool has_finished = figures.has_finished_[name] = !job.at("time_us").is_null();
        figures.was_cut_off_ |= !has_finished;
        figures.is_steady_ |= is_interrupted && !has_finished && !job.at("steady_gbps").is_null();
      }
      const bool is_of_flow_engine = run.contains("engine") && run.at("engine") == "flow";
      for (const std::string_view kind : kFindingKinds) {
        const auto count = std::ranges::count_if(
            run.at("findings"), [&](const auto& finding) { return finding.at("kind") == kind; });
        std::optional<Value>& value = figures.values_[fmt::format("finding.{}", kind)];
        if (!is_of_flow_engine || std::ranges::count(kFindingKindsOfRates, kind) > 0)
          value.emplace().held = static_cast<double>(count);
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

std::vector<std::string> Figures::jobs() const {
  std::vector<std::string> names;
  names.reserve(has_finished_.size());
  for (const auto& entry : has_finished_) names.push_back(entry.first);
  return names;
}

std::optional<FigureRange> Figures::range(const std::string& name) const {
  const std::optional<Value> found = find(name);
  const std::optional<double> value = number_of(found);
  if (found && !value) return std::nullopt;
  const std::size_t dot = end_of_job(
      name, [this](std::string_view job, std::string_view) { return has_finished_.contains(job); });
  if (dot > 0 && !has_finished_.at(name.substr(0, dot)))
    return range_in_job(name.substr(0, dot), name.substr(dot + 1));
  // Such as a job's time alone, if that run was cut off.
  if (!value)
    return text("status") == status_name(Status::kCompleted) ? std::nullopt : std::optional(FigureRange{});

  if (was_cut_off_ && (name == "duration_us" || name.starts_with("cost."))) return FigureRange{*value};
  if (was_cut_off_ && !is_steady_) {
    if (name == "totals.queue_p99_bytes" || (name.starts_with("queues.") && name.ends_with("_bytes")))
      return FigureRange{};
    if (name.starts_with("totals.") || name.starts_with("replay.") ||
        (name.starts_with("finding.") && *value == 0))
      return FigureRange{*value};
  }
  return FigureRange{*value, *value};
}

/// The job has not finished.
FigureRange Figures::range_in_job(const std::string& job, const std::string& figure) const {
  if (const std::optional<double> value = number(job + "." + figure))
    return {*value, is_count_of_work(figure) && !is_steady_ ? HUGE_VAL : *value};
  return {number(job + ".unfinished.at_least." + figure).value_or(0),
          number(job + ".unfinished.at_most." + figure).value_or(HUGE_VAL)};
}

FigureNames::FigureNames(const Experiment& experiment) : size_buckets_(experiment.run.size_buckets) {
  constexpr std::string_view kSpecimenJob = "job..";
  const Figures specimen(specimen_run());
  for (const auto& entry : specimen.values_) {
    if (entry.first.starts_with(kSpecimenJob)) {
      of_job_.insert(entry.first.substr(kSpecimenJob.size()));
    } else {
      of_run_.insert(entry.first);
    }
  }
  for (const Job& job : experiment.jobs) jobs_.insert("job." + job.name);
}

void FigureNames::require(const std::string& name) const {
  const auto is_of_job = [this](std::string_view job, std::string_view figure) {
    return jobs_.contains(job) && of_job_.contains(in_first_bucket(std::string(figure)).first);
  };
  if (of_run_.contains(name)) return;
  if (const std::size_t dot = end_of_job(name, is_of_job); dot > 0) {
    if (in_first_bucket(name.substr(dot)).second < size_buckets_) return;
    throw InputError(fmt::format("there is no figure {}; run.size_buckets is {}, and buckets count from 0",
                                 Value{name}.literal(), size_buckets_));
  }
  const std::string closest = closest_to(name);
  throw InputError(fmt::format(
      "there is no figure {}; {}", Value{name}.literal(),
      closest.empty()
          ? "figures are named as in --json, such as status, totals.drops, job.NAME.time_us or finding.KIND"
          : fmt::format("did you mean \"{}\"?", closest)));
}

std::string FigureNames::closest_to(const std::string& name) const {
  std::vector<std::string> names(of_run_.begin(), of_run_.end());
  for (const std::string& job : jobs_) {
    for (const std::string& figure : of_job_) names.push_back(fmt::format("{}.{}", job, figure));
  }
  std::ranges::sort(names);
  const auto within = std::ranges::lower_bound(names, name);
  return within != names.end() && within->starts_with(name) ? *within : closest_name(name, names);
}

}  // namespace sluice

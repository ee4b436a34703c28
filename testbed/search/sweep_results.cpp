#include "testbed/search/sweep_results.hpp"

#include <fmt/format.h>

#include "analysis/report/csv_tables.hpp"

namespace sluice {
namespace {

/// A job's time is among them even if no run measured it, since that is news too.
std::vector<std::string> usual_figures(const Figures& run) {
  std::vector<std::string> names;
  for (const std::string& job : run.jobs()) {
    for (const char* const figure : {".busbw_gbps", ".latency_us.p99", ".steady_gbps", ".step.time_us"}) {
      if (run.number(job + figure) || run.number(job + ".unfinished.at_least" + figure))
        names.push_back(job + figure);
    }
    if (run.number(job + ".time_us") || !run.number(job + ".steady_gbps")) names.push_back(job + ".time_us");
  }
  for (const char* const total : {"totals.drops", "totals.pauses", "totals.queue_p99_bytes"}) {
    if (run.number(total)) names.emplace_back(total);
  }
  return names;
}

std::string csv_row(const std::vector<std::string>& texts) {
  std::string row;
  for (const std::string& text : texts) row += csv_text(text) + ",";
  row.pop_back();
  return row;
}

std::string csv_number(std::optional<double> number) { return number ? fmt::format(",{}", *number) : ","; }

std::string html_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text)
    escaped += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  return escaped;
}

std::string html_cells(const char* tag, const std::vector<std::string>& texts) {
  std::string cells;
  for (const std::string& text : texts) cells += fmt::format("<{0}>{1}</{0}>", tag, html_text(text));
  return cells;
}

/// A bar from 0 to the mean, and a line over the interval.
std::string bar_of(const Estimate& estimate, double full_scale) {
  const auto x = [&](double value) { return full_scale > 0 ? std::max(320 * value / full_scale, 0.0) : 0; };
  const double half = estimate.half_width.value_or(0);
  return fmt::format(
      R"(<svg width="322" height="16"><rect y="2" height="12" width="{:.1f}" fill="#56b4e9"/><path d="M{:.1f} 4v8m0-4H{:.1f}m0-4v8" stroke="{}" fill="none"/></svg>)",
      x(estimate.mean), x(estimate.mean - half), x(estimate.mean + half), half > 0 ? "#000" : "none");
}

}  // namespace

SweepResults::SweepResults(const Grid& grid, const PointStore& store, const std::vector<std::string>& figures)
    : grid_(grid), store_(store) {
  for (const std::string& figure : figures) {
    if (std::ranges::count(figures_, figure) == 0) figures_.push_back(figure);
  }
  for (const Grid::Axis& axis : grid.axes()) {
    if (axis.key != "seed") label_names_.push_back(axis.key);
  }
  label_names_.emplace_back("variant");
  find_columns(figures_.empty());
  std::vector<std::pair<std::size_t, std::size_t Group::*>> without_runs;
  for (std::size_t point = 0; point < grid.size(); ++point) {
    const std::optional<ChildResult> result = store.find(grid.assignments_at(point));
    if (!result) {
      ++missing_;
      without_runs.emplace_back(point, &Group::missing);
      continue;
    }
    if (result->runs.empty()) {
      problems_.push_back(fmt::format("{}: {}", fmt::join(grid.assignments_at(point), " "), result->error));
      without_runs.emplace_back(point, &Group::failed);
    }
    for (const Figures& run : result->runs) add_run(point, run);
  }
  for (const auto& [point, count] : without_runs) add_point_without_runs(point, count);
}

/// Before any run is counted, since the first may be one that was cut off before it had some figure.
void SweepResults::find_columns(bool takes_usual) {
  std::set<std::string> known;
  for (std::size_t point = 0; point < grid_.size(); ++point) {
    const std::optional<ChildResult> result = store_.find(grid_.assignments_at(point));
    if (!result) continue;
    for (const Figures& run : result->runs) {
      for (std::string& name : run.numeric_names()) columns_.insert(std::move(name));
      if (!takes_usual) continue;
      for (const std::string& name : usual_figures(run)) {
        if (known.insert(name).second) figures_.push_back(name);
      }
    }
  }
  columns_.erase("seed");
}

const SeedFigures* SweepResults::Group::samples_of(const std::string& figure) const {
  return failed + missing == 0 && samples.contains(figure) ? &samples.at(figure) : nullptr;
}

std::optional<Estimate> SweepResults::Group::estimate(const std::string& figure) const {
  const SeedFigures* const own = samples_of(figure);
  return own != nullptr ? own->estimate() : std::nullopt;
}

std::size_t SweepResults::Group::measured(const std::string& figure) const {
  return samples.contains(figure) ? samples.at(figure).ranges.size() - samples.at(figure).cut_off() : 0;
}

std::string SweepResults::Group::mean_csv(const std::string& figure) const {
  const std::optional<Estimate> mean = estimate(figure);
  const SeedFigures* const own = samples_of(figure);
  const FigureRange bounds = own != nullptr && !mean ? own->bounds() : FigureRange{};
  return fmt::format("{},{}{}{},{},{}{}{}", runs, measured(figure), mean ? csv_number(mean->mean) : ",",
                     mean && mean->half_width ? csv_number(mean->mean - *mean->half_width) +
                                                    csv_number(mean->mean + *mean->half_width)
                                              : ",,",
                     samples.contains(figure) ? samples.at(figure).cut_off() : 0, failed,
                     bounds.least > 0 ? csv_number(bounds.least) : ",",
                     std::isfinite(bounds.most) ? csv_number(bounds.most) : ",");
}

std::string SweepResults::Group::mean_text(const std::string& figure, const char* plus_minus) const {
  if (failed > 0) return fmt::format("{} of {} failed", failed, runs);
  if (missing > 0) return fmt::format("{} of {} not run", missing, runs);
  const SeedFigures* const own = samples_of(figure);
  if (own == nullptr) return "-";
  const std::string text = own->text(plus_minus);
  if (own->cut_off() > 0) return fmt::format("{} ({} of {} cut off)", text, own->cut_off(), runs);
  return own->ranges.size() < runs ? fmt::format("{} ({} of {})", text, own->ranges.size(), runs) : text;
}

std::vector<std::string> SweepResults::labels_at(std::size_t point, const std::string& variant) const {
  std::vector<std::string> labels;
  const std::vector<std::string> values = grid_.values_at(point);
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (grid_.axes()[axis].key != "seed") labels.push_back(values[axis]);
  }
  labels.push_back(variant);
  return labels;
}

void SweepResults::add_run(std::size_t point, const Figures& run) {
  const auto [entry, is_new] =
      group_with_labels_.try_emplace(labels_at(point, run.text("variant")), groups_.size());
  if (is_new) groups_.push_back({entry->first});
  Group& group = groups_[entry->second];
  ++group.runs;
  if (run.ended_as_asked()) {
    if (run.was_cut_off()) ++at_limit_;
    for (const std::string& figure : figures_) {
      if (const std::optional<FigureRange> range = run.range(figure))
        group.samples[figure].ranges.push_back(*range);
    }
    return;
  }
  // Even a job that finished has had an easier time, if another gave up.
  ++group.failed;
  problems_.push_back(fmt::format("{}, variant {}: {}: {}", fmt::join(grid_.assignments_at(point), " "),
                                  run.text("variant"), run.text("status"), run.text("reason")));
}

/// It counts against every variant that its other seeds have.
void SweepResults::add_point_without_runs(std::size_t point, std::size_t Group::*count) {
  const std::vector<std::string> labels = labels_at(point, "");
  for (auto entry = group_with_labels_.lower_bound(labels);
       entry != group_with_labels_.end() &&
       std::equal(labels.begin(), labels.end() - 1, entry->first.begin());
       ++entry) {
    ++groups_[entry->second].runs;
    ++(groups_[entry->second].*count);
  }
}

std::string SweepResults::remark_on_limit() const {
  if (at_limit_ == 0) return "";
  return fmt::format(
      "run.limit stopped {} run{} with work undone. A figure that depends on the rest has no mean.",
      at_limit_, at_limit_ == 1 ? "" : "s");
}

std::string SweepResults::runs_csv() const {
  std::vector<std::string> heads = label_names_;
  heads.insert(heads.end(), {"seed", "status", "reason"});
  heads.insert(heads.end(), columns_.begin(), columns_.end());
  std::string text = csv_row(heads) + "\n";
  const auto seed_axis = std::ranges::find(grid_.axes(), "seed", &Grid::Axis::key);
  for (std::size_t point = 0; point < grid_.size(); ++point) {
    const std::optional<ChildResult> result = store_.find(grid_.assignments_at(point));
    if (!result) continue;
    const std::string seed =
        seed_axis != grid_.axes().end()
            ? grid_.values_at(point)[static_cast<std::size_t>(seed_axis - grid_.axes().begin())]
            : "";
    if (result->runs.empty())
      text += fmt::format("{},{}{}\n", csv_row(labels_at(point, "")), csv_row({seed, "error", result->error}),
                          std::string(columns_.size(), ','));
    for (const Figures& run : result->runs) {
      text += csv_row(labels_at(point, run.text("variant"))) + "," +
              csv_row({seed.empty() ? run.text("seed") : seed, run.text("status"), run.text("reason")});
      for (const std::string& column : columns_) text += csv_number(run.number(column));
      text += '\n';
    }
  }
  return text;
}

std::string SweepResults::means_csv() const {
  std::string text = csv_row(label_names_) +
                     ",figure,runs,measured,mean,ci95_low,ci95_high,cut_off,failed,at_least,at_most\n";
  for (const Group& group : groups_) {
    for (const std::string& figure : figures_) {
      if (group.samples.contains(figure) || group.failed > 0)
        text += fmt::format("{},{},{}\n", csv_row(group.labels), csv_text(figure), group.mean_csv(figure));
    }
  }
  return text;
}

std::string SweepResults::means_text() const {
  constexpr std::size_t kMostFigures = 4;
  constexpr std::size_t kMostRows = 100;
  const std::span shown = std::span(figures_).first(std::min(figures_.size(), kMostFigures));
  std::vector<std::vector<std::string>> rows{label_names_};
  rows.front().insert(rows.front().end(), shown.begin(), shown.end());
  for (const Group& group : std::span(groups_).first(std::min(groups_.size(), kMostRows))) {
    std::vector<std::string>& row = rows.emplace_back(group.labels);
    for (const std::string& figure : shown) row.push_back(group.mean_text(figure, "+/-"));
  }
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows)
    std::ranges::transform(row, widths, widths.begin(), [](const std::string& cell, std::size_t width) {
      return std::max(cell.size(), width);
    });
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      text += column < label_names_.size() ? fmt::format("{:<{}}  ", row[column], widths[column])
                                           : fmt::format("  {:>{}}", row[column], widths[column]);
    text += '\n';
  }
  return text +
         (groups_.size() > kMostRows ? fmt::format("and {} more rows\n", groups_.size() - kMostRows) : "");
}

std::string SweepResults::table_html(const std::string& figure) const {
  constexpr std::size_t kMostRows = 2000;
  const std::span shown = std::span(groups_).first(std::min(groups_.size(), kMostRows));
  double full_scale = 0;
  for (const Group& group : shown) {
    if (const auto estimate = group.estimate(figure))
      full_scale = std::max(full_scale, estimate->mean + estimate->half_width.value_or(0));
  }
  std::string text =
      fmt::format("<h2>{}</h2>\n<table>\n<tr>{}<th>runs</th><th>mean</th><th>0 to {}</th></tr>\n",
                  html_text(figure), html_cells("th", label_names_), Estimate({full_scale}).text());
  for (const Group& group : shown) {
    const std::optional<Estimate> estimate = group.estimate(figure);
    text += fmt::format("<tr>{}<td>{} of {}</td><td>{}</td><td>{}</td></tr>\n",
                        html_cells("td", group.labels), group.measured(figure), group.runs,
                        group.mean_text(figure, "&plusmn;"), estimate ? bar_of(*estimate, full_scale) : "");
  }
  return text + "</table>\n" + (groups_.size() > kMostRows ? "<p>means.csv has the rest.</p>\n" : "");
}

std::string SweepResults::means_html(const std::string& title) const {
  constexpr std::size_t kMostProblems = 100;
  std::string text = fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>Sluice sweep</title>
<link rel="icon" href="data:,">
<style>
body{{font:14px system-ui,sans-serif;margin:2em}}
table{{border-collapse:collapse}}
svg{{display:block}}
td,th{{padding:2px 12px;text-align:left;white-space:nowrap;border-bottom:1px solid #ddd}}
</style>
<h1>Sweep of {}</h1>
<p>Means over seeds, with 95% confidence intervals. They are in means.csv, and every run is in sweep.csv.</p>
)",
      html_text(title));
  if (missing_ > 0)
    text += fmt::format("<p><b>{} of {} points have not been run.</b></p>\n", missing_, grid_.size());
  if (at_limit_ > 0) text += fmt::format("<p><b>{}</b></p>\n", remark_on_limit());
  for (const std::string& problem : std::span(problems_).first(std::min(problems_.size(), kMostProblems)))
    text += fmt::format("<p><b>Failed:</b> {}</p>\n", html_text(problem));
  for (const std::string& figure : figures_) text += table_html(figure);
  return text + "</html>\n";
}

}  // namespace sluice

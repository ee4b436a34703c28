// A table with a column for each run.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "analysis/results.hpp"

namespace sluice::run_table {

/// Nothing stands for a figure that was not measured.
using Cell = std::optional<std::string>;

inline Cell decimal(std::optional<double> value, int places, double scale = 1) {
  return value ? Cell(fmt::format("{:.{}f}", *value * scale, places)) : std::nullopt;
}

inline Cell gigabits(std::optional<double> rate) { return decimal(rate, rate < 1.0 ? 4 : 1); }
inline Cell microseconds(std::optional<Time> time) { return time ? decimal(to_us(*time), 1) : std::nullopt; }
inline Cell count(std::optional<std::int64_t> value) {
  return value ? Cell(std::to_string(*value)) : std::nullopt;
}

inline Cell bounded(const char* words, const Cell& bound) {
  return bound ? Cell(words + *bound) : std::nullopt;
}

/// A run that left work undone has fewer drops and pauses for that, unless it was meant to be measured up to
/// its limit.
inline bool has_partial_totals(const RunResult& run) {
  const auto is_steady = [](const JobResult& job) { return job.unfinished && job.steady_gbps; };
  return std::ranges::any_of(run.jobs, [](const JobResult& job) { return job.unfinished.has_value(); }) &&
         (run.status != Status::kInterrupted || std::ranges::none_of(run.jobs, is_steady));
}

inline std::size_t columns_of(const std::string& utf8) {
  return static_cast<std::size_t>(
      std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

class Table {
 public:
  explicit Table(std::span<const RunResult> runs) : runs_(runs) {}

  void heading(std::string text) { rows_.push_back({std::move(text), {}}); }

  void drop_empty_heading() {
    if (rows_.back().cells.empty()) rows_.pop_back();
  }

  /// Left out if no run has the figure.
  void row(std::string label, const std::function<Cell(const RunResult&)>& cell_of) {
    Row row{std::move(label), {}};
    bool any = false;
    for (const RunResult& run : runs_) {
      const Cell cell = cell_of(run);
      any |= cell.has_value();
      row.cells.push_back(cell.value_or("-"));
    }
    if (any) rows_.push_back(std::move(row));
  }

  /// Left out if the count is 0 in every run.
  void row_if_any(std::string label, const std::function<std::int64_t(const RunResult&)>& count_of) {
    if (std::ranges::any_of(runs_, [&](const RunResult& run) { return count_of(run) > 0; }))
      row(std::move(label), [&](const RunResult& run) { return count(count_of(run)); });
  }

  /// Marks the cells since the last heading, in the runs where they are only of a part of the work.
  void mark_partial_totals() {
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      if (!has_partial_totals(runs_[run])) continue;
      for (auto row = rows_.rbegin(); !row->cells.empty(); ++row) {
        if (row->cells[run] != "-") row->cells[run] += " so far";
      }
    }
  }

  [[nodiscard]] std::vector<std::vector<std::string>> cells() const {
    std::vector<std::vector<std::string>> all;
    for (const Row& row : rows_) {
      all.push_back({row.label});
      all.back().insert(all.back().end(), row.cells.begin(), row.cells.end());
    }
    return all;
  }

  [[nodiscard]] std::string text() const {
    std::size_t label_width = 0;
    std::vector<std::size_t> widths(runs_.size());
    for (const Row& row : rows_) {
      if (!row.cells.empty()) label_width = std::max(label_width, row.label.size());
      for (std::size_t run = 0; run < row.cells.size(); ++run)
        widths[run] = std::max(widths[run], columns_of(row.cells[run]));
    }
    std::string text;
    for (const Row& row : rows_) {
      text += row.cells.empty() ? "\n" + row.label : fmt::format("{:<{}}", row.label, label_width);
      for (std::size_t run = 0; run < row.cells.size(); ++run)
        text += fmt::format("   {:>{}}", row.cells[run], widths[run]);
      text += '\n';
    }
    return text;
  }

 private:
  struct Row {
    std::string label;
    std::vector<std::string> cells;  // none in a heading
  };

  std::span<const RunResult> runs_;
  std::vector<Row> rows_;
};

/// A heading and rows for each job that any of the runs has.
void add_jobs(Table& table, std::span<const RunResult> runs);

}  // namespace sluice::run_table

#include "testbed/report/comparison_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/quantity.hpp"

namespace sluice {
namespace {

constexpr std::size_t kMostColumns = 6;

/// Nothing stands for a figure that was not measured.
using Cell = std::optional<std::string>;

Cell decimal(std::optional<double> value, int places, double scale = 1) {
  return value ? Cell(fmt::format("{:.{}f}", *value * scale, places)) : std::nullopt;
}

Cell gigabits(std::optional<double> rate) { return decimal(rate, rate < 1.0 ? 4 : 1); }
Cell microseconds(std::optional<Time> time) { return time ? decimal(to_us(*time), 1) : std::nullopt; }
Cell count(std::optional<std::int64_t> value) { return value ? Cell(std::to_string(*value)) : std::nullopt; }
Cell count_if_any(std::int64_t value) { return value > 0 ? count(value) : std::nullopt; }

std::size_t columns_of(const std::string& utf8) {
  return static_cast<std::size_t>(
      std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

class Table {
 public:
  explicit Table(std::span<const RunResult> runs) : runs_(runs) {}

  void heading(std::string text) { rows_.push_back({std::move(text), {}}); }

  /// Left out if no run has the figure.
  void row(std::string label, const std::function<Cell(const RunResult&)>& cell_of,
           const char* absent = "-") {
    Row row{std::move(label), {}};
    bool any = false;
    for (const RunResult& run : runs_) {
      const Cell cell = cell_of(run);
      any |= cell.has_value();
      row.cells.push_back(cell.value_or(absent));
    }
    if (any) rows_.push_back(std::move(row));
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

void add_job_rows(Table& table, const std::string& name) {
  const auto row = [&](const char* label, const std::function<Cell(const JobResult&)>& cell_of) {
    table.row(label, [&](const RunResult& run) {
      const auto job = std::ranges::find(run.jobs, name, &JobResult::name);
      return job == run.jobs.end() ? std::nullopt : cell_of(*job);
    });
  };
  const auto fct_row = [&](const char* label, Time CompletionTimes::*which) {
    row(label, [&](const JobResult& job) { return job.fct ? microseconds(*job.fct.*which) : std::nullopt; });
  };
  table.heading("job " + Value{name}.literal());
  row("  time (us)", [](const JobResult& job) { return microseconds(job.time).value_or("unfinished"); });
  row("  bus bandwidth (Gb/s)", [](const JobResult& job) { return gigabits(job.busbw_gbps); });
  row("  goodput (Gb/s)",
      [](const JobResult& job) { return job.busbw_gbps ? std::nullopt : gigabits(job.goodput_gbps); });
  row("  share of ideal (%)", [](const JobResult& job) { return decimal(job.share_of_ideal, 1, 100); });
  fct_row("  message time p50 (us)", &CompletionTimes::p50);
  fct_row("  message time p99 (us)", &CompletionTimes::p99);
  row("  slowdown p99", [](const JobResult& job) {
    return job.slowdown && !job.busbw_gbps ? decimal(job.slowdown->p99, 2) : std::nullopt;
  });
  row("  fairness (Jain)", [](const JobResult& job) { return decimal(job.fairness, 3); });
  row("  wrong elements", [](const JobResult& job) { return count(job.wrong); });
}

void add_fabric(Table& table) {
  table.heading("fabric");
  table.row("  worst queue p99 (KB)",
            [](const RunResult& run) { return decimal(run.totals.queue_p99, 1, 1.0 / kKB); });
  table.row("  pauses", [](const RunResult& run) { return count(run.totals.pauses); });
  table.row(
      "    lapsed", [](const RunResult& run) { return count_if_any(run.totals.pause_lapses); }, "0");
  table.row("  ECN marks", [](const RunResult& run) { return count(run.totals.ecn_marks); });
  table.row("  CNPs", [](const RunResult& run) { return count(run.totals.nics.cnps); });
  table.row(
      "  trims", [](const RunResult& run) { return count_if_any(run.totals.trims); }, "0");
  table.row("  drops", [](const RunResult& run) { return count(run.totals.drops); });
  for (std::size_t cause = 0; cause < kDropCauseNames.size(); ++cause) {
    table.row(
        fmt::format("    {}", kDropCauseNames[cause]),
        [&](const RunResult& run) { return count_if_any(run.totals.drops_by_cause[cause]); }, "0");
  }
  table.row("  retransmits", [](const RunResult& run) { return count(run.totals.nics.retransmits); });
  table.row(
      "  timeouts", [](const RunResult& run) { return count_if_any(run.totals.nics.timeouts); }, "0");
  table.row("  packet-hops", [](const RunResult& run) { return count(run.totals.packet_hops); });
}

void add_convergence(Table& table, std::span<const RunResult> runs) {
  if (std::ranges::none_of(runs, [](const RunResult& run) { return run.dynamics.has_value(); })) return;
  table.heading("as flows join and leave");
  const auto row = [&](const char* label, const std::function<Cell(const std::vector<Epoch>&)>& cell_of) {
    table.row(label, [&](const RunResult& run) {
      std::vector<Epoch> shared;
      if (run.dynamics)
        std::ranges::copy_if(run.dynamics->epochs, std::back_inserter(shared),
                             [](const Epoch& epoch) { return epoch.flows > 1; });
      return run.dynamics ? cell_of(shared) : std::nullopt;
    });
  };
  row("  became fair", [](const std::vector<Epoch>& epochs) {
    return fmt::format(
        "{} of {}",
        std::ranges::count_if(epochs, [](const Epoch& epoch) { return epoch.convergence.has_value(); }),
        epochs.size());
  });
  row("  slowest of those (us)", [](const std::vector<Epoch>& epochs) {
    return epochs.empty() ? std::nullopt
                          : microseconds(std::ranges::max(epochs, {}, &Epoch::convergence).convergence);
  });
}

void add_clock(Table& table, const std::optional<LiveResult>& live) {
  if (!live) {
    table.heading("virtual clock");
  } else {
    table.heading(live->dilation == 1 ? "live clock"
                                      : fmt::format("live clock, dilated {} times", live->dilation));
    table.row("  kept up",
              [](const RunResult& run) { return run.live.value().timing.kept_up() ? "yes" : "NO"; });
    table.row("  worst poll gap (us)",
              [](const RunResult& run) { return microseconds(run.live.value().timing.worst_poll_gap); });
  }
  table.row("  wall time (s)", [](const RunResult& run) { return decimal(run.cost.wall_s, 2); });
}

void add_device(Table& table, const VerbsResult& verbs) {
  table.heading(fmt::format(
      "{} at {}: {}", verbs.device, verbs.gid,
      verbs.hardware_counters.empty() ? "it has no hardware counters" : "hardware counters that changed"));
  for (const auto& entry : verbs.hardware_counters)
    table.row("  " + entry.first, [&](const RunResult&) { return count_if_any(entry.second); });
}

std::string table_of(std::span<const RunResult> runs) {
  Table table(runs);
  table.row("variant", [](const RunResult& run) { return run.variant; });
  table.row("status", [](const RunResult& run) { return std::string(status_name(run.status)); });
  std::vector<std::string> jobs;
  for (const RunResult& run : runs) {
    for (const JobResult& job : run.jobs) {
      if (std::ranges::find(jobs, job.name) == jobs.end()) add_job_rows(table, jobs.emplace_back(job.name));
    }
  }
  if (runs.front().verbs) {
    add_device(table, *runs.front().verbs);
  } else {
    add_convergence(table, runs);
    add_fabric(table);
    add_clock(table, runs.front().live);
  }
  return table.text();
}

std::string remarks_on(const RunResult& run) {
  std::string text;
  if (run.status != Status::kCompleted) {
    text += fmt::format("\n{}: {} at {}: {}.\n", run.variant, status_name(run.status),
                        approximate_time(run.duration), run.reason);
  }
  for (const std::string& line : run.waiting) text += fmt::format("  {}\n", line);
  for (const Finding& finding : run.findings) text += fmt::format("\n{}: {}\n", run.variant, finding.text);
  return text;
}

}  // namespace

std::string comparison_table(std::span<const RunResult> runs) {
  std::string text;
  for (std::size_t first = 0; first < runs.size(); first += kMostColumns) {
    if (first > 0) text += '\n';
    text += table_of(runs.subspan(first, std::min(kMostColumns, runs.size() - first)));
  }
  for (const RunResult& run : runs) text += remarks_on(run);
  return text;
}

}  // namespace sluice

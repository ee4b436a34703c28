#include <unordered_map>

#include "analysis/report/distribution_rows.hpp"
#include "analysis/report/run_table.hpp"

namespace sluice::run_table {
namespace {

/// The rows of one job, which some runs may lack.
class JobRows {
 public:
  /// `jobs` is by run.
  JobRows(Table& table, std::span<const RunResult> runs, const std::string& name,
          std::span<const JobResult* const> jobs)
      : table_(table), runs_(runs), name_(name), jobs_(jobs) {}

  void add() {
    table_.heading("job " + Value{name_}.literal());
    row("  controller", [](const JobResult& job) { return job.cc; });
    add_choices();
    row("  time (us)", [](const JobResult& job) { return microseconds(job.time).value_or("unfinished"); });
    row("  bus bandwidth (Gb/s)", [](const JobResult& job) { return gigabits(job.busbw_gbps); });
    row("  goodput (Gb/s)",
        [](const JobResult& job) { return job.busbw_gbps ? std::nullopt : gigabits(job.goodput_gbps); });
    row("  steady goodput (Gb/s)", [](const JobResult& job) { return gigabits(job.steady_gbps); });
    row("  share of ideal (%)", [](const JobResult& job) { return decimal(job.share_of_ideal, 1, 100); });
    add_gap();
    row("  rests on packets (%)", [](const JobResult& job) {
      return job.trust ? decimal(job.trust->packet_share, 0, 100) : std::nullopt;
    });
    row("  likely error (%)", [](const JobResult& job) {
      return job.trust ? run_table::bounded("+/- ", decimal(job.trust->likely_error, 0, 100)) : std::nullopt;
    });
    row_of("  time alone (us)", &JobResult::alone,
           [](const AloneResult& alone) { return microseconds(alone.time); });
    row_of("  slowdown against alone", &JobResult::alone,
           [](const AloneResult& alone) { return decimal(alone.slowdown, 2); });
    add_steps();
    add_requests();
    add_streams();
    add_bytes();
    add_messages();
    row("  fairness (Jain)", [](const JobResult& job) { return decimal(job.fairness, 3); });
    row("  wrong elements", [](const JobResult& job) { return count(job.wrong); });
    for (const JobRow& each : distribution_rows()) row(each.label, each.cell_of);
  }

 private:
  [[nodiscard]] const JobResult* job_in(const RunResult& run) const {
    return jobs_[static_cast<std::size_t>(&run - runs_.data())];
  }

  void row(std::string label, const std::function<Cell(const JobResult&)>& cell_of) {
    table_.row(std::move(label), [&](const RunResult& run) {
      return job_in(run) != nullptr ? cell_of(*job_in(run)) : std::nullopt;
    });
  }

  template <class Part, class CellOf>
  void row_of(const char* label, std::optional<Part> JobResult::*part, CellOf cell_of) {
    row(label, [&](const JobResult& job) { return job.*part ? cell_of(*(job.*part)) : std::nullopt; });
  }

  template <class Part, class Owner>
  void time_row(const char* label, std::optional<Part> JobResult::*part, Time Owner::*figure) {
    row_of(label, part, [figure](const Part& figures) { return microseconds(figures.*figure); });
  }

  /// The figure, or else the least that it would have been.
  template <class Part, class Owner>
  void time_row(const char* label, std::optional<Part> JobResult::*part, Time Owner::*figure,
                const std::function<std::optional<double>(const UnfinishedJob&)>& least_us) {
    row(label, [&](const JobResult& job) {
      if (job.*part) return microseconds(*(job.*part).*figure);
      return shows_bounds(job) ? bounded("at least ", decimal(least_us(*job.unfinished), 1)) : std::nullopt;
    });
  }

  /// Flows that are measured up to a limit are meant to be unfinished.
  static bool shows_bounds(const JobResult& job) {
    return job.unfinished && (!job.steady_gbps || job.flows_finished > 0);
  }

  void add_messages() {
    row("  messages under way", [](const JobResult& job) {
      return shows_bounds(job) && job.unfinished->flows > 0 ? count(job.unfinished->flows) : std::nullopt;
    });
    time_row("  message time p50 (us)", &JobResult::fct, &CompletionTimes::p50,
             [](const UnfinishedJob& job) { return job.fct_us.p50; });
    time_row("  message time p99 (us)", &JobResult::fct, &CompletionTimes::p99,
             [](const UnfinishedJob& job) { return job.fct_us.p99; });
    // A collective's chunks wait for each other by design. Only a run that finished tells that it is one.
    const auto has_chunks = [](const JobResult* job) {
      return job != nullptr && (job->busbw_gbps || job->step);
    };
    row("  slowdown p99", [&](const JobResult& job) -> Cell {
      if (job.slowdown) return has_chunks(&job) ? std::nullopt : decimal(job.slowdown->p99, 2);
      if (!shows_bounds(job) || std::ranges::any_of(jobs_, has_chunks)) return std::nullopt;
      return bounded("at least ", decimal(job.unfinished->slowdown.p99, 2));
    });
  }

  /// Only parts that cost some run a hundredth of its time.
  void add_gap() {
    using Part = std::pair<const char*, Time GapResult::*>;
    for (const Part& part : {Part{"    paused (us)", &GapResult::paused},
                             Part{"    rate-limited (us)", &GapResult::rate_limited},
                             Part{"    retransmitting (us)", &GapResult::retransmitting},
                             Part{"    waiting for a peer (us)", &GapResult::waiting},
                             Part{"    skipped (us)", &GapResult::skipped}}) {
      const auto matters = [&](const RunResult& run) {
        const JobResult* const job = job_in(run);
        return job != nullptr && job->gap && *job->gap.*part.second > job->time.value() / 100;
      };
      if (std::ranges::any_of(runs_, matters)) time_row(part.first, &JobResult::gap, part.second);
    }
  }

  void add_model_step() {
    const auto model_row = [this](const std::string& label,
                                  const std::function<Cell(const ModelStepResult&)>& cell_of) {
      row(label, [&](const JobResult& job) {
        return job.step && job.step->model ? cell_of(*job.step->model) : std::nullopt;
      });
    };
    for (std::size_t kind = 0; kind < kParallelismNames.size(); ++kind) {
      model_row(fmt::format("      {} (us)", kParallelismNames[kind]), [kind](const ModelStepResult& model) {
        return model.plan.buffers[kind] > 0 ? microseconds(model.exposed[kind]) : std::nullopt;
      });
    }
    model_row("    tokens a second",
              [](const ModelStepResult& model) { return decimal(model.tokens_per_s, 0); });
    model_row("    MFU (%)", [](const ModelStepResult& model) { return decimal(model.mfu, 1, 100); });
  }

  /// For each operation, what NCCL chose for the calls that have most of its bytes between servers, or else
  /// inside.
  void add_choices() {
    for (std::size_t index = 0; const std::string& name : operation_names()) {
      row("  " + name + " by", [operation = static_cast<Operation>(index++)](const JobResult& job) -> Cell {
        const auto weight = [operation](const CollectiveChoice& each) {
          return std::tuple(each.operation == operation, each.servers > 1,
                            static_cast<double>(each.size) * static_cast<double>(each.calls));
        };
        const auto most = std::ranges::max_element(job.collectives, {}, weight);
        return most != job.collectives.end() && most->operation == operation ? Cell(most->text())
                                                                             : std::nullopt;
      });
    }
  }

  void add_steps() {
    row("  iteration time (us)", [](const JobResult& job) {
      const bool repeats =
          job.iteration && !job.step && job.iteration->count > static_cast<std::int64_t>(job.ranks);
      return repeats ? microseconds(job.iteration->mean) : std::nullopt;
    });
    time_row("  step time (us)", &JobResult::step, &StepResult::time);
    time_row("    compute (us)", &JobResult::step, &StepResult::compute);
    time_row("    exposed communication (us)", &JobResult::step, &StepResult::exposed);
    add_model_step();
    row_of("    slowest rank", &JobResult::step,
           [](const StepResult& step) { return count(step.slowest_rank); });
    std::set<std::size_t> sizes;
    for (const RunResult& run : runs_) {
      if (job_in(run) == nullptr) continue;
      for (const ScalingPoint& point : job_in(run)->scaling) sizes.insert(point.gpus);
    }
    for (const std::size_t gpus : sizes) {
      row(fmt::format("  efficiency on {} GPUs (%)", gpus), [gpus](const JobResult& job) {
        const auto point = std::ranges::find(job.scaling, gpus, &ScalingPoint::gpus);
        return point != job.scaling.end() ? decimal(point->efficiency, 1, 100) : std::nullopt;
      });
    }
  }

  void add_requests() {
    row("  requests", [](const JobResult& job) -> Cell {
      if (job.latency) return count(job.latency->count);
      if (!job.unfinished || !job.unfinished->has_requests) return std::nullopt;
      return fmt::format("{} so far", job.unfinished->timed_finished);
    });
    const auto least = [](std::optional<double> LowerBounds::*figure) {
      return [figure](const UnfinishedJob& job) {
        return job.has_requests ? job.latency_us.*figure : std::nullopt;
      };
    };
    time_row("    latency p50 (us)", &JobResult::latency, &LatencyTimes::p50, least(&LowerBounds::p50));
    time_row("    latency p99 (us)", &JobResult::latency, &LatencyTimes::p99, least(&LowerBounds::p99));
    time_row("    latency p99.9 (us)", &JobResult::latency, &LatencyTimes::p999, least(&LowerBounds::p999));
    row_of("    p99 alone (us)", &JobResult::alone, [](const AloneResult& alone) {
      return alone.latency ? microseconds(alone.latency->p99) : std::nullopt;
    });
    row("    within target (%)", [](const JobResult& job) {
      if (job.latency) return decimal(job.latency->share_met, 2, 100);
      return job.unfinished ? bounded("at most ", decimal(job.unfinished->most_share_met, 2, 100))
                            : std::nullopt;
    });
  }

  void add_streams() {
    const auto stream_row = [this](const char* label,
                                   const std::function<Cell(const StreamFigures&)>& cell_of) {
      row_of(label, &JobResult::streams,
             [&](const StreamResults& streams) { return cell_of(streams.total); });
    };
    using Count = std::pair<const char*, std::optional<std::int64_t> StreamFigures::*>;
    for (const Count& each :
         {Count{"  frames sent", &StreamFigures::sent}, Count{"  frames received", &StreamFigures::received},
          Count{"    reordered", &StreamFigures::reordered}, Count{"    marked", &StreamFigures::marked},
          Count{"  duplicates", &StreamFigures::duplicates}, Count{"  frames lost", &StreamFigures::lost}})
      stream_row(each.first, [&](const StreamFigures& stream) { return count(stream.*each.second); });
    stream_row("  rate sent (Gb/s)",
               [](const StreamFigures& stream) { return decimal(stream.sent_gbps, 3); });
    stream_row("  rate received (Gb/s)",
               [](const StreamFigures& stream) { return decimal(stream.received_gbps, 3); });
    using Percentile = std::pair<const char*, int>;
    for (const Percentile& each :
         {Percentile{"  latency p50 (us)", 500}, Percentile{"  latency p99 (us)", 990}}) {
      stream_row(each.first, [&](const StreamFigures& stream) {
        return stream.timestamps ? decimal(to_us(stream.latencies.percentile(each.second)), 2) : std::nullopt;
      });
    }
    stream_row("    timestamps", [](const StreamFigures& stream) {
      return stream.timestamps ? Cell(timestamps_name(*stream.timestamps)) : std::nullopt;
    });
  }

  void add_bytes() {
    const auto has_inside = [this](const RunResult& run) {
      return job_in(run) != nullptr && job_in(run)->inside_bytes > 0;
    };
    if (std::ranges::none_of(runs_, has_inside)) return;
    const auto megabytes = [](Bytes JobResult::*bytes) {
      return [bytes](const JobResult& job) {
        return decimal(job.*bytes, 3, 1.0 / kMB).value() + (job.unfinished ? " so far" : "");
      };
    };
    row("  across the fabric (MB)", megabytes(&JobResult::fabric_bytes));
    row("  inside servers (MB)", megabytes(&JobResult::inside_bytes));
  }

  Table& table_;
  std::span<const RunResult> runs_;
  const std::string& name_;
  std::span<const JobResult* const> jobs_;
};

}  // namespace

void add_jobs(Table& table, std::span<const RunResult> runs) {
  std::vector<const std::string*> names;
  std::unordered_map<std::string_view, std::vector<const JobResult*>> jobs_by_run;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const JobResult& job : runs[run].jobs) {
      const auto [entry, is_new] = jobs_by_run.try_emplace(job.name, runs.size());
      if (is_new) names.push_back(&job.name);
      if (entry->second[run] == nullptr) entry->second[run] = &job;
    }
  }
  for (const std::string* name : names) JobRows(table, runs, *name, jobs_by_run.at(*name)).add();
}

}  // namespace sluice::run_table

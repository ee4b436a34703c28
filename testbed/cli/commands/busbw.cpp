// A size sweep that prints the table of nccl-tests. Each size is a run of its own.
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <cctype>

#include "core/quantity.hpp"
#include "core/spelling.hpp"
#include "scenario/import/nccl_tests_log.hpp"
#include "testbed/cli/clock_choice.hpp"
#include "testbed/cli/interrupts.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/cli/terminal_observer.hpp"
#include "traffic-gen/lowering/collective.hpp"

namespace sluice {
namespace {

constexpr std::size_t kMostSizes = 10'000;

/// K, M and G alone are binary, as in nccl-tests.
Bytes sweep_size(const char* flag, std::string text) {
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0) text += "B";
  if (!text.empty() && std::string_view("kKmMgG").find(text.back()) != std::string_view::npos) text += "iB";
  return parse_option(flag, kind::Size{0, kTiB}, text);
}

std::vector<Bytes> sweep_sizes(const BusbwArguments& arguments, const std::optional<NcclTestsLog>& log) {
  const Bytes least = sweep_size("-b", arguments.least.value_or(log ? "0" : "32M"));
  const Bytes most = arguments.most ? sweep_size("-e", *arguments.most) : std::max(least, 32 * kMiB);
  if (least > most) throw InputError(fmt::format("-b is {} B, which is more than -e, {} B", least, most));
  std::vector<Bytes> sizes;
  if (log && !arguments.factor && !arguments.step) {
    for (const auto& row : log->rows) {
      if (row.first >= least && row.first <= most) sizes.push_back(row.first);
    }
    if (sizes.empty()) throw InputError("--compare: the log has no size from -b to -e");
    if (!arguments.most && log->rows.rbegin()->first > most)
      spdlog::warn("the log's sizes above {} are left out; -e {} takes them all", format_size(most),
                   log->rows.rbegin()->first);
    return sizes;
  }
  const Bytes step = std::max<Bytes>(sweep_size("-i", arguments.step.value_or("1M")), 1);
  const std::int64_t factor = arguments.factor.value_or(1);
  for (Bytes size = least; size <= most;
       size = factor > 1 ? std::max<Bytes>(size * factor, 1) : size + step) {
    if (sizes.size() == kMostSizes)
      throw InputError(fmt::format("that makes over {} sizes; use -f 2, or a larger -i", kMostSizes));
    sizes.push_back(size);
  }
  return sizes;
}

/// Seven columns wide, with as many decimals as fit.
std::string time_cell(double microseconds) {
  return fmt::format("{:7.{}f}", microseconds, microseconds >= 10'000 ? 0 : (microseconds >= 100 ? 1 : 2));
}

class SizeSweep {
 public:
  explicit SizeSweep(const BusbwArguments& arguments)
      : arguments_(arguments),
        document_(arguments.scenario.empty() ? parse_document("", "the default scenario")
                                             : read_document(arguments.scenario)) {
    choose_job();
    const Scenario scenario = load(32 * kMiB);
    for (const std::string& warning : scenario.warnings) spdlog::warn("{}", warning);
    for (const Experiment& experiment : scenario.experiments) variants_.push_back(experiment.variant);
  }

  /// One table for each variant. Returns false if a run did not complete.
  bool run(const std::vector<Bytes>& sizes, const std::optional<NcclTestsLog>& log, ClockChoice& clock) {
    // This refuses too large a job at once.
    (void)load(std::max(sizes.back() / kElementSize * kElementSize, kElementSize));
    Engine& engine = clock.start();
    catch_interrupts();
    return std::ranges::all_of(variants_, [&](const std::string& variant) {
      const bool completed = print_table(variant, sizes, engine);
      if (log) print_comparison(*log);
      return completed;
    });
  }

 private:
  /// The scenario's first collective lends its settings. If it has none, there is a new job on all hosts.
  void choose_job() {
    const std::vector<std::string> names = operation_names();
    std::size_t index = 0;
    if (const Entry* const jobs = document_.find("job")) {
      for (const Entry& job : jobs->children) {
        const Entry* const pattern = job.find("pattern");
        const std::string written =
            pattern != nullptr && pattern->value ? pattern->value->text() : names.front();
        const Entry* const name = job.find("name");
        const std::string unnamed = jobs->is_list ? fmt::format("job{}", index++) : job.key;
        if (std::ranges::none_of(names, [&](const std::string& each) { return same_name(written, each); }))
          continue;
        job_ = name != nullptr && name->value ? name->value->text() : unnamed;
        operation_ = written;
        break;
      }
    }
    operation_ = parse_option("--op", kind::Name{names}, arguments_.operation.value_or(operation_));
  }

  [[nodiscard]] Scenario load(Bytes size, const std::optional<std::string>& variant = {}) const {
    const std::string job = "job." + key_literal(job_);
    std::vector<std::string> assignments{fmt::format("{}.pattern={}", job, operation_)};
    assignments.insert(assignments.end(), arguments_.assignments.begin(), arguments_.assignments.end());
    assignments.insert(assignments.end(), {fmt::format("{}.size={}B", job, size),
                                           fmt::format("{}.iterations={}", job, arguments_.iterations),
                                           fmt::format("{}.warmup={}", job, arguments_.warmup)});
    if (arguments_.check) assignments.push_back(fmt::format("{}.verify={}", job, *arguments_.check > 0));
    return sluice::load(document_, assignments, variant ? std::vector{*variant} : arguments_.variants);
  }

  [[nodiscard]] std::size_t job_index(const Experiment& experiment) const {
    return static_cast<std::size_t>(std::ranges::find(experiment.jobs, job_, &Job::name) -
                                    experiment.jobs.begin());
  }

  void print_heading(const Experiment& experiment, const std::vector<Bytes>& sizes) {
    const Job& job = experiment.jobs[job_index(experiment)];
    ranks_ = job.hosts.size();
    fmt::print("# Sluice {} {}, variant {}. In place and out of place are one measurement.\n", SLUICE_VERSION,
               operation_, Value{experiment.variant}.literal());
    const std::int64_t factor = arguments_.factor.value_or(1);
    fmt::print(
        "# nThread 1 nGpus 1 minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: 1 "
        "validation: {:d} graph: 0\n#\n# Using devices\n",
        sizes.front(), sizes.back(), factor > 1 ? factor : sweep_size("-i", arguments_.step.value_or("1M")),
        factor > 1 ? "factor" : "bytes", arguments_.warmup, arguments_.iterations, job.settings.verify);
    const HostId gpus = experiment.servers.gpus;
    for (Rank rank = 0; rank < ranks_; ++rank) {
      fmt::print("#  Rank {:2} Group  0 Pid      0 on {:>10} device {:2} [0x00] Sluice\n", rank,
                 fmt::format("server{}", job.hosts[rank] / gpus), job.hosts[rank] % gpus);
    }
    fmt::print("#\n#{:62}out-of-place{:23}in-place\n", "", "");
    fmt::print("#{0:>11}  {1:>12}  {2:>8}  {3:>6}  {4:>6}  {5}  {5}\n", "size", "count", "type", "redop",
               "root", "   time   algbw   busbw #wrong");
    fmt::print("#{0:>11}  {1:>12}{2:26}  {3}{2:7}  {3}\n", "(B)", "(elements)", "",
               "   (us)  (GB/s)  (GB/s)");
  }

  bool print_table(const std::string& variant, const std::vector<Bytes>& sizes, Engine& engine) {
    TerminalObserver observer;
    print_heading(load(kElementSize, variant).experiments.front(), sizes);
    const auto operation = static_cast<Operation>(kind::Name{operation_names()}.index_of({operation_}));
    const bool has_shares = operation == Operation::kAllGather || operation == Operation::kReduceScatter ||
                            operation == Operation::kAllToAll;
    const Bytes unit = kElementSize * (has_shares ? static_cast<Bytes>(ranks_) : 1);
    rows_.clear();
    std::int64_t wrong = 0;
    double busbw_sum = 0;
    for (const Bytes wanted : sizes) {
      const Bytes size = wanted / unit * unit;
      if (size == 0 || rows_.contains(size)) continue;
      const Experiment experiment = std::move(load(size, variant).experiments.front());
      const RunResult result =
          sluice::run(experiment, {.engine = &engine, .observer = &observer, .adds_side_runs = false});
      const JobResult& job = result.jobs[job_index(experiment)];
      if (result.live && !result.live->timing.kept_up())
        spdlog::warn("at {} B, the live clock did not keep up; try --dilate", size);
      // If another job gave up, this one had more of the fabric than it should. Wrong data has its own
      // column.
      const bool broke_down = result.status != Status::kCompleted && result.status != Status::kInterrupted &&
                              job.wrong.value_or(0) == 0;
      if (!job.time || !job.iteration || broke_down || was_interrupted()) {
        spdlog::error("at {} B, the run {}: {}", size, status_name(result.status), result.reason);
        return false;
      }
      print_row(operation, size, size / unit, job, experiment.jobs[job_index(experiment)]);
      wrong += job.wrong.value_or(0);
      busbw_sum += rows_.at(size).busbw;
    }
    if (rows_.empty())
      throw InputError(fmt::format("no size reaches {} B, which is one element{}", unit,
                                   has_shares ? " for each rank" : ""));
    fmt::print("# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} \n#\n", wrong,
               wrong == 0 ? "OK" : "FAILED", busbw_sum / static_cast<double>(rows_.size()));
    return wrong == 0;
  }

  void print_row(Operation operation, Bytes size, std::int64_t count, const JobResult& result,
                 const Job& job) {
    const double time = to_us(result.iteration.value().mean);
    const double algbw = static_cast<double>(size) / time / 1e3;
    const NcclTestsLog::Row& row = rows_[size] = {time, algbw * bus_factor(operation, ranks_)};
    const bool sums = operation == Operation::kAllReduce || operation == Operation::kReduceScatter ||
                      operation == Operation::kReduce || operation == Operation::kSendReceive;
    fmt::print("{0:12}  {1:12}  {2:>8}  {3:>6}  {4:6}  {5}  {5}\n", size, count, "float",
               sums ? "sum" : "none", job.root ? std::int64_t{*job.root} : -1,
               fmt::format("{}  {:6.2f}  {:6.2f}  {:>5}", time_cell(time), algbw, row.busbw,
                           result.wrong ? std::to_string(*result.wrong) : "N/A"));
    (void)std::fflush(stdout);
  }

  /// As comments, which parsers pass over. For one collective on as many ranks, the ratio of times is that of
  /// bus bandwidths, and the log gives it with more digits.
  void print_comparison(const NcclTestsLog& log) const {
    if (log.ranks != 0 && log.ranks != ranks_)
      spdlog::warn("the log is of {} ranks, and this job has {}", log.ranks, ranks_);
    fmt::print("# Beside {}, with {} torn rows skipped\n", Value{arguments_.compare.value()}.literal(),
               log.torn_rows);
    constexpr const char* kRow = "#{:>11}  {:>12}  {:>12}  {:>12}  {:>14}  {:>19}\n";
    fmt::print(kRow, "bytes", "ours (us)", "theirs (us)", "ours (GB/s)", "theirs (GB/s)",
               "their time / ours");
    const auto two_places = [](double value) { return fmt::format("{:.2f}", value); };
    if (std::ranges::none_of(rows_, [&](const auto& row) { return log.rows.contains(row.first); }))
      spdlog::warn("the log has none of these sizes, which are rounded down to whole elements for each rank");
    for (const auto& [size, ours] : rows_) {
      const auto theirs = log.rows.find(size);
      if (theirs == log.rows.end()) continue;
      fmt::print(kRow, size, two_places(ours.time_us), two_places(theirs->second.time_us),
                 two_places(ours.busbw), two_places(theirs->second.busbw),
                 two_places(theirs->second.time_us / ours.time_us));
    }
  }

  const BusbwArguments& arguments_;
  Entry document_;
  std::string job_ = "busbw";
  std::string operation_ = "all-reduce";
  std::vector<std::string> variants_;
  std::size_t ranks_ = 0;
  std::map<Bytes, NcclTestsLog::Row> rows_;
};

}  // namespace

int busbw_command(const BusbwArguments& arguments) {
  ClockChoice clock(arguments);
  const std::optional<NcclTestsLog> log =
      arguments.compare ? std::optional(NcclTestsLog::read(*arguments.compare)) : std::nullopt;
  const std::vector<Bytes> sizes = sweep_sizes(arguments, log);
  return SizeSweep(arguments).run(sizes, log, clock) ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice

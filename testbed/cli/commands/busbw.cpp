// A size sweep that prints the table of nccl-tests. Each size is a run of its own.
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <cctype>

#include "analysis/report/output_folder.hpp"
#include "core/quantity.hpp"
#include "core/text_file.hpp"
#include "testbed/cli/busbw/cluster_fit.hpp"
#include "testbed/cli/busbw/perftest_comparison.hpp"
#include "testbed/cli/busbw/shortfalls.hpp"
#include "testbed/cli/busbw/size_sweep.hpp"
#include "testbed/cli/clock_choice.hpp"
#include "testbed/cli/interrupts.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/cli/terminal_observer.hpp"

namespace sluice {
namespace {

constexpr std::size_t kMostSizes = 10'000;

/// K, M and G alone are binary, as in nccl-tests.
Bytes sweep_size(const char* flag, std::string text) {
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0) text += "B";
  if (!text.empty() && std::string_view("kKmMgG").find(text.back()) != std::string_view::npos) text += "iB";
  return parse_option(flag, kind::Size{0, kTiB}, text);
}

/// Of a log's sizes: the last whose traffic takes about a minute or less.
Bytes usual_largest(const SizeSweep& sweep, const NcclTestsLog& log) {
  const std::size_t ranks = sweep.job_in(sweep.sample()).hosts.size();
  const std::size_t senders = sweep.operation() == Operation::kAllToAll
                                  ? ranks
                                  : 2 * std::max<std::size_t>(ranks / sweep.sample().servers.gpus, 1);
  return std::max(256 * kGiB / static_cast<Bytes>(senders) / (sweep.iterations() + sweep.warmup()),
                  log.rows.begin()->first);
}

template <class Row>
std::vector<Bytes> sizes_between(Bytes least, Bytes most, const std::map<Bytes, Row>& rows) {
  std::vector<Bytes> sizes;
  for (const auto& row : rows) {
    if (row.first >= least && row.first <= most) sizes.push_back(row.first);
  }
  if (sizes.empty()) throw InputError("--compare: the log has no size from -b to -e");
  return sizes;
}

std::vector<Bytes> sweep_sizes(const BusbwArguments& arguments, const SizeSweep& sweep,
                               const std::optional<NcclTestsLog>& log) {
  const Bytes least = sweep_size("-b", arguments.least.value_or(log ? "0" : "32M"));
  const Bytes most = arguments.most ? sweep_size("-e", *arguments.most)
                                    : std::max(least, log && !arguments.factor && !arguments.step
                                                          ? usual_largest(sweep, *log)
                                                          : 32 * kMiB);
  if (least > most) throw InputError(fmt::format("-b is {} B, which is more than -e, {} B", least, most));
  std::vector<Bytes> sizes;
  if (log && !arguments.factor && !arguments.step) {
    sizes = sizes_between(least, most, log->rows);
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

/// Parsers of the table pass over these.
void print_comments(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) fmt::print("# {}\n", line);
  if (!lines.empty()) fmt::print("#\n");
  (void)std::fflush(stdout);
}

class SweepPrinter {
 public:
  SweepPrinter(const BusbwArguments& arguments, const SizeSweep& sweep, Engine& engine)
      : arguments_(arguments), sweep_(sweep), engine_(engine) {}

  /// Returns false if a run did not complete.
  bool print(const std::string& variant, const std::vector<Bytes>& sizes,
             const std::optional<NcclTestsLog>& log) {
    const bool completed = print_table(variant, sizes);
    if (!log) return completed;
    std::vector<ComparedSize> compared;
    for (const auto& [size, ours] : rows_) {
      if (log->rows.contains(size)) compared.push_back({size, ours, log->rows.at(size)});
    }
    print_comparison(variant, compared, *log);
    if (arguments_.fits && completed && !compared.empty()) print_fit(variant, compared);
    return completed;
  }

 private:
  void print_heading(const Experiment& experiment, const std::vector<Bytes>& sizes) {
    const Job& job = sweep_.job_in(experiment);
    ranks_ = job.hosts.size();
    fmt::print("# Sluice {} {}, variant {}. In place and out of place are one measurement.\n", SLUICE_VERSION,
               name_of(sweep_.operation()), Value{experiment.variant}.literal());
    const std::int64_t factor = arguments_.factor.value_or(1);
    fmt::print(
        "# nThread 1 nGpus 1 minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: 1 "
        "validation: {:d} graph: 0\n#\n# Using devices\n",
        sizes.front(), sizes.back(), factor > 1 ? factor : sweep_size("-i", arguments_.step.value_or("1M")),
        factor > 1 ? "factor" : "bytes", sweep_.warmup(), sweep_.iterations(), job.settings.verify);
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

  RunResult run_at(Bytes size, const Experiment& experiment) {
    RunResult result =
        sluice::run(experiment, {.engine = &engine_, .observer = &observer_, .adds_side_runs = false});
    if (result.status == Status::kRefused) throw InputError(fmt::format("at {} B, {}", size, result.reason));
    if (!result.has_figures()) throw RunError(fmt::format("at {} B, {}", size, result.reason));
    if (result.live && !result.live->timing.kept_up())
      spdlog::warn("at {} B, the live clock did not keep up; try --dilate", size);
    return result;
  }

  bool print_table(const std::string& variant, const std::vector<Bytes>& sizes) {
    print_heading(sweep_.load(kElementSize, variant), sizes);
    const auto operation = sweep_.operation();
    const bool has_shares = operation == Operation::kAllGather || operation == Operation::kReduceScatter ||
                            operation == Operation::kAllToAll;
    const Bytes unit = kElementSize * (has_shares ? static_cast<Bytes>(ranks_) : 1);
    rows_.clear();
    std::vector<std::string> choices;
    std::string last_choice;
    std::int64_t wrong = 0;
    double busbw_sum = 0;
    std::optional<double> likely_error;
    for (const Bytes wanted : sizes) {
      const Bytes size = wanted / unit * unit;
      if (size == 0 || rows_.contains(size)) continue;
      const Experiment experiment = sweep_.load(size, variant);
      const RunResult result = run_at(size, experiment);
      const JobResult& job = result.jobs[sweep_.job_index(experiment)];
      // If another job gave up, this one had more of the fabric than it should. Wrong data has its own
      // column.
      const bool broke_down = result.status != Status::kCompleted && result.status != Status::kInterrupted &&
                              job.wrong.value_or(0) == 0;
      if (!job.time || !job.iteration || broke_down || was_interrupted()) {
        spdlog::error("at {} B, the run {}: {}", size, status_name(result.status), result.reason);
        return false;
      }
      print_row(operation, size, size / unit, job, sweep_.job_in(experiment));
      crosses_fabric_ = job.fabric_bytes > 0;
      if (!job.collectives.empty() &&
          std::exchange(last_choice, job.collectives.front().text()) != job.collectives.front().text())
        choices.push_back(fmt::format("From {}: {}", size_label(size), last_choice));
      wrong += job.wrong.value_or(0);
      if (job.trust) likely_error = std::max(likely_error.value_or(0), job.trust->likely_error);
      busbw_sum += rows_.at(size).busbw;
    }
    if (rows_.empty())
      throw InputError(fmt::format("no size reaches {} B, which is one element{}", unit,
                                   has_shares ? " for each rank" : ""));
    fmt::print("# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} \n#\n", wrong,
               wrong == 0 ? "OK" : "FAILED", busbw_sum / static_cast<double>(rows_.size()));
    if (likely_error)
      choices.push_back(
          fmt::format("These are the flow engine's times, and likely within {:.0f}% of the packet engine's.",
                      100 * *likely_error));
    print_comments(choices);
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

  void print_comparison(const std::string& variant, std::span<const ComparedSize> sizes,
                        const NcclTestsLog& log) const {
    if (sizes.empty())
      spdlog::warn("the log has none of these sizes, which are rounded down to whole elements for each rank");
    if (sizes.size() > 1) print_comments(curves_as_text(sizes));
    if (arguments_.plot && variant == sweep_.variants().front()) {
      if (sizes.size() < 2) throw InputError("--plot: a curve takes at least two of the log's sizes");
      write_whole_file(
          *arguments_.plot,
          curves_as_svg(sizes, fmt::format("{} on {} ranks", name_of(sweep_.operation()), ranks_)));
    }
    // The textbook's times are no measure of what hardware should give.
    const bool is_alike = log.ranks == 0 || log.ranks == ranks_;
    if (sweep_.sample().nccl && !sizes.empty() && is_alike)
      print_comments(describe_shortfalls(sizes, crosses_fabric_));

    fmt::print("# Beside {}\n", Value{arguments_.compare.value()}.literal());
    if (!is_alike)
      fmt::print("# There is no ratio: the log is of {} ranks, and this job has {}.\n", log.ranks, ranks_);
    if (log.ranks == 0)
      fmt::print("# The log does not tell its ranks; the ratio holds if it had {} too.\n", ranks_);
    constexpr const char* kRow = "#{:>11}  {:>12}  {:>12}  {:>12}  {:>14}  {:>19}\n";
    fmt::print(kRow, "bytes", "ours (us)", "theirs (us)", "ours (GB/s)", "theirs (GB/s)",
               "their time / ours");
    const auto two_places = [](double value) { return fmt::format("{:.2f}", value); };
    for (const ComparedSize& each : sizes) {
      fmt::print(kRow, each.size, two_places(each.ours.time_us), two_places(each.theirs.time_us),
                 two_places(each.ours.busbw), two_places(each.theirs.busbw),
                 is_alike ? two_places(each.their_time_over_ours()) : "-");
    }
  }

  void print_fit(const std::string& variant, std::span<const ComparedSize> sizes) {
    const Experiment usual = sweep_.load(kElementSize, variant);
    if (!usual.nccl) return;
    Observer quiet;
    const auto time_of = [&](Bytes size, const std::vector<std::string>& assignments) {
      const Experiment experiment = sweep_.load(size, variant, assignments);
      const RunResult result =
          sluice::run(experiment, {.engine = &engine_, .observer = &quiet, .adds_side_runs = false});
      if (was_interrupted()) throw RunError(Outcome::kBySignal);
      if (result.status != Status::kCompleted)
        throw RunError(
            fmt::format("--fit: at {} B, a run {}: {}", size, status_name(result.status), result.reason));
      return to_us(result.jobs[sweep_.job_index(experiment)].iteration.value().mean);
    };
    fmt::print("#\n");
    print_comments(fit_to_log(*usual.nccl, sizes, time_of));
  }

  const BusbwArguments& arguments_;
  const SizeSweep& sweep_;
  Engine& engine_;
  TerminalObserver observer_;
  // Of the variant under way.
  std::size_t ranks_ = 0;
  bool crosses_fabric_ = true;
  NcclTestsLog::Rows rows_;
};

void show_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) spdlog::info("{}", note);
}

int run_beside(const PerftestLog& log, const BusbwArguments& arguments, ClockChoice& clock) {
  if (arguments.fits || arguments.plot || arguments.operation || arguments.factor || arguments.step)
    throw InputError("--fit, --plot, --op, -f and -i are for collectives, and this log is perftest's");
  show_notes(log.notes);
  const std::vector<Bytes> sizes =
      sizes_between(sweep_size("-b", arguments.least.value_or("0")),
                    sweep_size("-e", arguments.most.value_or("1024G")), log.rows);
  Engine& engine = clock.start();
  catch_interrupts();
  return compare_with_perftest(arguments, log, sizes, engine) ? kExitFinished : kExitUnfinished;
}

}  // namespace

int busbw_command(const BusbwArguments& arguments) {
  ClockChoice clock(arguments);
  std::optional<NcclTestsLog> log;
  if (arguments.compare) {
    const std::string text = read_plain_text(*arguments.compare, kGiB);
    if (const auto perftest = PerftestLog::read(text, *arguments.compare, arguments.table))
      return run_beside(*perftest, arguments, clock);
    log = NcclTestsLog::read(text, *arguments.compare, arguments.table);
    show_notes(log->notes);
  }
  const SizeSweep sweep(arguments, log);
  if (arguments.fits && !sweep.sample().nccl)
    throw InputError("--fit: the constants are a server model's; add --set server.model=h100, say");
  const std::vector<Bytes> sizes = sweep_sizes(arguments, sweep, log);
  // This refuses too large a job at once.
  for (const std::string& variant : sweep.variants())
    (void)sweep.load(std::max(sizes.back() / kElementSize * kElementSize, kElementSize), variant);
  SweepPrinter printer(arguments, sweep, clock.start());
  catch_interrupts();
  const bool completed = std::ranges::all_of(
      sweep.variants(), [&](const std::string& variant) { return printer.print(variant, sizes, log); });
  return completed ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice

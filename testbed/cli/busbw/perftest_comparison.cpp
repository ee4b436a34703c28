#include "testbed/cli/busbw/perftest_comparison.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "core/spelling.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/cli/terminal_observer.hpp"

namespace sluice {
namespace {

/// A log does not tell its link's rate.
std::string two_hosts_for(const PerftestLog& log) {
  constexpr std::array kUsualGbps{10, 25, 40, 50, 100, 200, 400, 800, 1600};
  const double fastest =
      std::ranges::max_element(log.rows, {}, &std::pair<const Bytes, double>::second)->second /
      (log.is_bidirectional ? 2 : 1);
  const int gbps =
      log.is_latency ? 100 : *std::lower_bound(kUsualGbps.begin(), kUsualGbps.end() - 1, fastest);
  spdlog::info(
      "without a scenario, this is two hosts on one switch, at {}Gbps unless --set topology.host_rate says "
      "otherwise",
      gbps);
  return fmt::format("{}\ntopology = {{ hosts = 2, host_rate = \"{}Gbps\" }}",
                     log.is_infiniband ? R"(preset = "infiniband")" : "", gbps);
}

std::int64_t likely_count(std::int64_t count) { return std::clamp<std::int64_t>(count, 1, 1000); }

class PerftestRuns {
 public:
  PerftestRuns(const BusbwArguments& arguments, const PerftestLog& log, Engine& engine)
      : arguments_(arguments),
        log_(log),
        engine_(engine),
        document_(arguments.scenario.empty() ? parse_document(two_hosts_for(log), "the default scenario")
                                             : read_document(arguments.scenario)) {
    document_.take("job");
    document_.take("expect");
  }

  [[nodiscard]] Scenario fabrics() const {
    return load(document_, arguments_.assignments, arguments_.variants);
  }

  /// In the log's own measure. Nothing if the run did not complete.
  std::optional<double> figure_at(Bytes size, const Experiment& fabric) {
    // Enough to hide the start, and no more than take a second or so.
    const std::int64_t count =
        log_.is_latency ? 4
                        : arguments_.iterations.value_or(std::clamp<std::int64_t>(kGiB / size, 4, 20'000));
    std::vector<std::string> assignments = test_keys();
    assignments.insert(assignments.end(),
                       {"pattern=perftest", fmt::format("hosts=[0, {}]", fabric.topology.host_count() - 1),
                        fmt::format("size={}B", size), fmt::format("messages={}", count)});
    for (std::string& each : assignments) each.insert(0, "job.perftest.");
    if (log_.mtu) assignments.push_back(fmt::format("nic.mtu={}", *log_.mtu));
    if (log_.reads)
      assignments.push_back(fmt::format(
          "nic.max_reads={}",
          std::min<std::int64_t>(likely_count(*log_.reads) * likely_count(log_.qps.value_or(1)), 255)));
    assignments.insert(assignments.end(), arguments_.assignments.begin(), arguments_.assignments.end());
    const Scenario scenario = load(document_, assignments, {fabric.variant});
    const RunResult result = run(scenario.experiments.front(),
                                 {.engine = &engine_, .observer = &observer_, .adds_side_runs = false});
    if (result.status != Status::kCompleted) {
      spdlog::error("at {} B, the run {}: {}", size, status_name(result.status), result.reason);
      return std::nullopt;
    }
    const JobResult& job = result.jobs.front();
    if (!log_.is_latency) return static_cast<double>(job.total_bytes) * 8 / to_us(job.time.value()) / 1e3;
    const auto [first, latest] = std::ranges::minmax(job.flows, {}, &FlowResult::start);
    return to_us(latest.start - first.start) / static_cast<double>(job.flows.size() - 1);
  }

 private:
  [[nodiscard]] std::vector<std::string> test_keys() const {
    // perftest gives a READ's whole round trip, which is as long as that of a WRITE and its ACK.
    if (log_.is_latency && log_.operation == RdmaOperation::kRead) return {"depth=1"};
    const std::string operation = "operation=" + lower_case(title_of(log_.operation));
    if (log_.is_latency) return {operation, "test=latency"};
    return {
        operation, log_.is_bidirectional ? "test=bidirectional" : "test=bandwidth",
        fmt::format("depth={}", likely_count(log_.depth.value_or(128)) * likely_count(log_.qps.value_or(1)))};
  }

  const BusbwArguments& arguments_;
  const PerftestLog& log_;
  Engine& engine_;
  Entry document_;
  TerminalObserver observer_;
};

}  // namespace

bool compare_with_perftest(const BusbwArguments& arguments, const PerftestLog& log,
                           std::span<const Bytes> sizes, Engine& engine) {
  PerftestRuns runs(arguments, log, engine);
  const char* const unit = log.is_latency ? "us" : "Gb/s";
  for (const Experiment& fabric : runs.fabrics().experiments) {
    fmt::print("# {} {}{} from {} to {}, variant {}, beside {}\n", title_of(log.operation),
               log.is_latency ? "latency" : "bandwidth", log.is_bidirectional ? " both ways" : "",
               fabric.topology.name_of(0), fabric.topology.name_of(fabric.topology.host_count() - 1),
               Value{fabric.variant}.literal(), Value{arguments.compare.value()}.literal());
    fmt::print(
        "# Sluice's NIC takes no time for PCIe or for a message, so a real one is slower with small "
        "messages.\n");
    fmt::print("#{:>11}  {:>14}  {:>14}  {:>14}\n", "bytes", fmt::format("ours ({})", unit),
               fmt::format("theirs ({})", unit), "theirs / ours");
    for (const Bytes size : sizes) {
      const std::optional<double> ours = runs.figure_at(size, fabric);
      if (!ours) return false;
      fmt::print("{:12}  {:14.2f}  {:14.2f}  {:14.2f}\n", size, *ours, log.rows.at(size),
                 log.rows.at(size) / *ours);
    }
  }
  return true;
}

}  // namespace sluice

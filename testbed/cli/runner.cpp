#include "testbed/cli/runner.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "engine/live/live_clock.hpp"
#include "engine/packet/eal.hpp"
#include "engine/packet/huge_heap.hpp"
#include "engine/packet/virtual_clock.hpp"
#include "testbed/cli/interrupts.hpp"
#include "testbed/cli/progress_line.hpp"
#include "testbed/cli/scenario_command.hpp"

namespace sluice {
namespace {

std::optional<double> dilation_of(const ClockArguments& arguments) {
  if (!arguments.dilate) return arguments.live ? std::optional(1.0) : std::nullopt;
  return parse_option("--dilate", kind::Number{1, 100'000}, *arguments.dilate);
}

/// The last ones, since the kernel favours the first with its own work.
std::vector<unsigned> live_cpus() {
  const std::vector<unsigned> cpus = usable_cpus();
  if (cpus.size() < kLiveLcores) {
    throw InputError(fmt::format(
        "the live clock needs {} CPUs, and this process may use {}; leave out --live and --dilate to "
        "run on the virtual clock",
        kLiveLcores, cpus.size()));
  }
  return {cpus.end() - kLiveLcores, cpus.end()};
}

/// It is enough to make the same side runs from.
RunResult without_figures(const Experiment& experiment) {
  RunResult result;
  for (const Job& job : experiment.jobs) result.jobs.emplace_back().ranks = job.hosts.size();
  return result;
}

}  // namespace

FabricRunner::FabricRunner(const RunArguments& arguments, MpiPlace place)
    : dilation_(dilation_of(arguments)),
      cpus_(dilation_ ? live_cpus() : std::vector<unsigned>{}),
      cores_(arguments.cores),
      place_(place) {
  if (arguments.tries_all) trying_ = Trying::kAlways;
  if (arguments.tries_none) trying_ = Trying::kNone;
  if (place.size > 1 && trying_ == Trying::kAlways)
    throw InputError("--try runs in one process; use --cores in place of mpirun");
  if (place.size > 1 && dilation_) throw InputError("only the virtual clock can be split over MPI ranks");
  if (place.size * cores_ > 1 && !arguments.captures.empty())
    throw InputError(
        "--capture needs the whole fabric on one core; the results are the same without --cores and mpirun");
  if (const std::size_t cpus = usable_cpus().size(); cores_ > cpus)
    spdlog::warn("--cores {} is more than the {} that this process may use, and so will be slower", cores_,
                 cpus);
}

void FabricRunner::start() {
  if (place_.size > 1) {
    peers_ = join_mpi_peers();
    if (peers_->rank() != place_.rank || peers_->size() != place_.size)
      throw InputError(
          fmt::format("the environment makes this rank {} of {}, but MPI makes it rank {} of {}; start it "
                      "with the mpirun of the Open MPI that it was built with",
                      place_.rank, place_.size, peers_->rank(), peers_->size()));
  }
  EalOptions eal;
  for (const unsigned cpu : cpus_) eal.workers.push_back({cpu});
  eal.workers.insert(eal.workers.end(), cores_ - 1, usable_cpus());
  start_eal(eal);
}

void FabricRunner::require_same(const std::string& scenario) const {
  if (!peers_) return;
  const std::vector<std::size_t> hashes = peers_->gather(std::hash<std::string>{}(SLUICE_VERSION + scenario));
  if (std::ranges::count(hashes, hashes.front()) != std::ssize(hashes))
    throw InputError("the ranks have read different scenarios; give every machine the same build and files");
}

bool FabricRunner::must_stop() const { return peers_ ? peers_->any(was_interrupted()) : was_interrupted(); }

std::optional<RunResult> FabricRunner::run_trial(const Experiment& experiment) const {
  if (was_interrupted()) return std::nullopt;
  RunResult result;
  if (trying_ == Trying::kAlways) {
    result = run(experiment);
  } else {
    Fabric fabric(experiment);
    result = measure(fabric, run_on_virtual_clock(
                                 fabric, {.observer = [](const Progress&) { return !was_interrupted(); }}));
  }
  return was_interrupted() ? std::nullopt : std::optional(std::move(result));
}

RunResult FabricRunner::run(const Experiment& experiment, FabricOptions options) const {
  std::optional<ProgressLine> line;
  if (is_first()) line.emplace(experiment);
  const ProgressObserver observer = [&line](const Progress& progress) {
    if (line) line->update(progress);
    return !was_interrupted();
  };
  if (!dilation_) {
    std::tie(options.cores, options.processes, options.process) =
        std::tuple(cores_, place_.size, place_.rank);
    constexpr Bytes kHeapForALink = 32 * kKiB;
    const Bytes heap =
        kHeapForALink * std::ssize(experiment.topology.links()) / static_cast<Bytes>(place_.size);
    if (heap > 4 * kMiB) reserve_huge_heap(heap);
    Fabric fabric(experiment, std::move(options));
    const Outcome outcome = run_on_virtual_clock(fabric, {.observer = observer, .peers = peers_.get()});
    return is_first() ? measure(fabric, outcome) : without_figures(experiment);
  }
  options.shortest_timeout = shortest_live_timeout(experiment, *dilation_);
  Fabric fabric(experiment, std::move(options));
  const LiveOutcome live = run_on_live_clock(fabric, {*dilation_, observer});
  return measure(fabric, live.outcome, LiveResult{*dilation_, live.timing});
}

}  // namespace sluice

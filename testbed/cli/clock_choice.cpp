#include "testbed/cli/clock_choice.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "engine/live/live_engine.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "engine/packet/virtual_engine.hpp"
#include "testbed/cli/interrupts.hpp"

namespace sluice {
namespace {

std::optional<double> dilation_of(const ClockArguments& arguments) {
  if (!arguments.dilate) return arguments.live ? std::optional(1.0) : std::nullopt;
  return parse_option("--dilate", kind::Number{1, 100'000}, *arguments.dilate);
}

}  // namespace

ClockChoice::ClockChoice(const RunArguments& arguments, MpiPlace place)
    : dilation_(dilation_of(arguments)), cores_(arguments.cores), place_(place) {
  if (dilation_) (void)LiveEngine::choose_cpus();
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

Engine& ClockChoice::start(const std::string& scenario) {
  if (place_.size > 1) join_peers(scenario);
  if (dilation_) {
    engine_ = std::make_unique<LiveEngine>(*dilation_);
  } else {
    engine_ = std::make_unique<VirtualEngine>(VirtualOptions{cores_, peers_.get()});
  }
  return *engine_;
}

void ClockChoice::join_peers(const std::string& scenario) {
  peers_ = join_mpi_peers();
  if (peers_->rank() != place_.rank || peers_->size() != place_.size)
    throw InputError(
        fmt::format("the environment makes this rank {} of {}, but MPI makes it rank {} of {}; start it with "
                    "the mpirun of the Open MPI that it was built with",
                    place_.rank, place_.size, peers_->rank(), peers_->size()));
  const std::string own = std::to_string(std::hash<std::string>{}(SLUICE_VERSION + scenario));
  if (std::cmp_not_equal(std::ranges::count(peers_->gather(own), own), peers_->size()))
    throw InputError("the ranks have read different scenarios; give every machine the same build and files");
}

int run_and_report(ScenarioCommand& command, ClockChoice& clock) {
  for (const Experiment& experiment : command.experiments()) command.require_jobs(experiment);
  Engine& engine = clock.start(command.resolved());
  for (const Experiment& experiment : command.experiments()) {
    const Reloader reload = std::bind_front(&ScenarioCommand::reload, &command, experiment.variant);
    command.run(experiment, {.engine = &engine, .reload = reload, .trying = clock.trying()});
    if (engine.holds_in_any_process(was_interrupted())) break;
  }
  const int status = clock.is_first() ? command.report() : kExitFinished;
  (void)std::fflush(stdout);  // mpirun may end this rank as soon as it has left MPI
  return status;
}

}  // namespace sluice
